"""GitHub's answer about a pull request, in Fairway's terms."""

from collections.abc import Collection, Iterator

from msgspec import convert

from notifications.trackers.api import Node, web_address
from notifications.trackers.github.structs import Pull
from tasks.facts.runs import NO_RESULT
from tasks.models.facts import RanOn, Result, Verdict
from tasks.text import one_line

# Only a success is a pass. GitHub itself lets a skipped check satisfy a rule.
_RESULTS = {
    "SUCCESS": Result.PASS,
    **dict.fromkeys(["FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"], Result.FAIL),
    **dict.fromkeys(["SKIPPED", "NEUTRAL"], Result.SKIPPED),
    **dict.fromkeys(["CANCELLED", "ACTION_REQUIRED", "STALE"], Result.BLOCKED),
}
# Of several checks with one name, the first of these stands. None is one that is still running.
_WORST_FIRST = (Result.FAIL, None, Result.BLOCKED, Result.PASS, Result.SKIPPED)
# By the event that started a workflow, what GitHub gives it to check out.
_RAN_ON = {
    "pull_request": RanOn.MERGE,
    "pull_request_review": RanOn.MERGE,
    "pull_request_review_comment": RanOn.MERGE,
    "pull_request_target": RanOn.BASE,
}
_VERDICTS = {"APPROVED": Verdict.APPROVE, "CHANGES_REQUESTED": Verdict.CHANGES}


def author_of(node: Node) -> str:
    """Empty if the account is gone."""
    return one_line(node["author"]["login"]) if node["author"] else ""


def pull_from(node: Node, writers: Collection[str]) -> Pull:
    """`writers` are those among the authors of its plain comments who may push."""
    rollup = node["statusCheckRollup"]
    is_of_head = rollup and _commit(rollup, "commit") == node["headRefOid"]
    reviews: list[Node] = [
        _remark(one)
        | {
            "at": one["submittedAt"] or one["createdAt"],
            "verdict": _VERDICTS.get(one["state"]),
            "is_dismissed": one["state"] == "DISMISSED",
            "commit": _commit(one, "commit"),
        }
        for one in node["reviews"]
        # A pending review is a draft, which the token's own user can see.
        if one["authorCanPushToRepository"] and one["state"] != "PENDING"
    ]
    fields = {
        "number": node["number"],
        "url": web_address(node["url"]),
        "state": node["state"].lower(),
        "head": node["headRefOid"],
        "tree": rollup["commit"]["tree"]["oid"] if is_of_head else "",
        "base": node["baseRefName"],
        "merge_commit": _commit(node, "mergeCommit") if node["state"] == "MERGED" else "",
        "checks": _checks(rollup["contexts"]) if is_of_head else [],
        "reviews": sorted(reviews, key=lambda one: one["at"]),
        "line_comments": [
            one for thread in node["reviewThreads"] for one in _line_comments(thread)
        ],
        "comments": [_remark(one) for one in node["comments"] if author_of(one) in writers],
    }
    return convert(fields, Pull)


def _remark(node: Node) -> Node:
    return {
        "id": node["id"],
        "author": author_of(node),
        "text": node["body"],
        "at": node["createdAt"],
    }


def _commit(node: Node, name: str) -> str:
    return str(node[name]["oid"]) if node[name] else ""


def _line_comments(thread: Node) -> Iterator[Node]:
    for one in thread["comments"]:
        review = one["pullRequestReview"]
        if review and review["authorCanPushToRepository"] and one["state"] != "PENDING":
            yield _remark(one) | {
                "review": review["id"],
                "commit": _commit(thread["comments"][0], "originalCommit"),
                "path": thread["path"],
                "line": thread["originalLine"] if thread["diffSide"] == "RIGHT" else None,
                "is_resolved": thread["isResolved"],
            }


def _checks(contexts: list[Node]) -> list[Node]:
    """A later run of a job replaces an earlier one, unless it was skipped or cancelled.

    A job of another workflow replaces none.
    """
    runs: dict[tuple[str, str], Node] = {}
    failed = {}
    # One that has not started is the latest.
    for one in sorted(contexts, key=lambda one: one.get("startedAt") or "~"):
        if one["__typename"] == "CheckRun":
            job, name = repr(one["checkSuite"]["workflowRun"]), one["name"]
            word, url = one["conclusion"], one["url"]
            ran_on = str(_RAN_ON.get((one["checkSuite"]["workflowRun"] or {}).get("event", ""), ""))
        else:
            job, name, word, url = "status", one["context"], one["state"], one["targetUrl"]
            ran_on = ""
        name, result = one_line(name)[:500], _RESULTS.get(word)
        before = runs.get((name, job))
        if before and result in NO_RESULT and before["result"] not in NO_RESULT:
            continue
        if before and before["result"] == Result.FAIL:
            failed[name] = before
        runs[name, job] = {
            "name": name,
            "result": result,
            "url": web_address(url),
            "ran_on": ran_on,
        }
    # Among equal results, the last stands, so a run on the base gives way to one on the change.
    best_first = sorted(
        runs.values(),
        key=lambda run: (-_WORST_FIRST.index(run["result"]), run["ran_on"] != RanOn.BASE),
    )
    worst = {one["name"]: one for one in best_first}
    passed = {run["name"]: run for run in best_first if run["result"] == Result.PASS}
    return [
        {"name": name, "run": worst[name], "failed": failed.get(name), "passed": passed.get(name)}
        for name in sorted(worst)
    ]
