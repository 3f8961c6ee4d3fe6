"""Asking GitHub about pull requests, and reading its answers in Fairway's terms."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct, convert

from notifications.trackers.api import MORE, Api, Forbidden, Node, TooSlow, to_the_end, web_address
from tasks.core.errors import warn
from tasks.core.text import one_line
from tasks.models.facts import RanOn, Result, Verdict
from tasks.models.trackers import PullState
from tasks.records.facts import NO_RESULT

Sha = Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})?\Z")]
BRANCHES, PULLS = 100, 50  # in one request
_WRITERS = ("WRITE", "MAINTAIN", "ADMIN")
# A check that ends does not change its pull request's time.
_SHORT = f"""{{ nodes {{
  id number state isCrossRepository updatedAt closedAt headRefOid
  statusCheckRollup {{ state contexts(first: 1) {{
    checkRunCountsByState {{ state count }} statusContextCountsByState {{ state count }}
  }} }}
}} {MORE} }}"""
_OF_BRANCH = "pullRequests(headRefName: $%s, orderBy: {field: CREATED_AT, direction: DESC}, %s)"
_REMARK = "id body createdAt author { login }"
_CHECK = """__typename
  ... on StatusContext { context state targetUrl }
  ... on CheckRun {
    name conclusion startedAt url checkSuite { workflowRun { event workflow { name } } }
  }"""
_REVIEW = f"{_REMARK} state submittedAt authorCanPushToRepository commit {{ oid }}"
_LINE_COMMENT = (
    f"{_REMARK} state originalCommit {{ oid }} pullRequestReview {{ id authorCanPushToRepository }}"
)
_THREAD = f"""id path originalLine diffSide isResolved
  comments(first: 10) {{ nodes {{ {_LINE_COMMENT} }} {MORE} }}"""
# By the type that has each connection, and its name.
_NESTED = {
    ("PullRequest", "reviews"): _REVIEW,
    ("PullRequest", "reviewThreads"): _THREAD,
    ("PullRequest", "comments"): _REMARK,
    ("StatusCheckRollup", "contexts"): _CHECK,
    ("PullRequestReviewThread", "comments"): _LINE_COMMENT,
}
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


class CheckRun(Struct):
    result: Result | None  # None while it runs
    url: str
    ran_on: str  # a RanOn, or empty for the pull request's own commit


class CheckResult(Struct):
    name: str
    run: CheckRun  # the worst of the jobs with this name
    failed: CheckRun | None  # an earlier run that failed
    passed: CheckRun | None  # a job of this name that passed


class Remark(Struct):
    id: str
    author: str
    text: str
    at: datetime


class PullReview(Remark):
    verdict: Verdict | None  # None if it only comments
    is_dismissed: bool
    commit: Sha


class LineComment(Remark):
    review: str  # the id of the review that it is a part of
    commit: Sha
    path: str
    line: int | None  # None for the whole file, or for a line that the change removes
    is_resolved: bool


class Pull(Struct):
    number: int
    url: str
    state: PullState
    head: Sha
    tree: Sha
    base: str
    merge_commit: Sha
    checks: list[CheckResult]
    reviews: list[PullReview]
    line_comments: list[LineComment]
    comments: list[Remark]


def short_answers(api: Api, repo: str, branches: Sequence[str]) -> dict[str, list[Node]]:
    """Return each branch's pull requests, newest first, without those of a fork's branch."""

    def ask(batch: Sequence[str]) -> dict[str, Node]:
        named = {f"b{n}": branch for n, branch in enumerate(batch)}
        fields = [f"{key}: {_OF_BRANCH % (key, 'first: 3')} {_SHORT}" for key in named]
        answer = _of_repository(api, repo, fields, named)
        return {branch: answer[key] for key, branch in named.items()}

    if not branches:
        ask([])  # It still tries the token.
    found = {}
    for pages in _in_batches(branches, BRANCHES, ask):
        for branch, page in pages.items():
            nodes = to_the_end(page, partial(_older, api, repo, branch))
            found[branch] = [node for node in nodes if not node["isCrossRepository"]]
    return found


def whole_pulls(api: Api, ids: Sequence[str]) -> Iterator[list[Node]]:
    """Yield these pull requests in full, in batches."""
    fields = " ".join(_page(*key, 30) for key in _NESTED if key[0] == "PullRequest")
    query = f"""query($ids: [ID!]!) {{ nodes(ids: $ids) {{ ... on PullRequest {{
      id number url state headRefOid baseRefName mergeCommit {{ oid }} {fields}
      statusCheckRollup {{
        id commit {{ oid tree {{ oid }} }} {_page("StatusCheckRollup", "contexts", 100)}
      }}
    }} }} }}"""
    for answer in _in_batches(ids, PULLS, lambda batch: api.ask(query, ids=batch)):
        yield [_completed(api, node) for node in answer["nodes"]]


def writers_among(api: Api, repo: str, logins: Collection[str]) -> set[str]:
    """Return those of the logins who may push. A review says so itself, and a comment does not."""
    named = {f"u{n}": login for n, login in enumerate(sorted(logins))}
    fields = [
        f"{key}: collaborators(login: ${key}, first: 1) {{ edges {{ permission }} }}"
        for key in named
    ]
    with suppress(Forbidden):
        answer = _of_repository(api, repo, fields, named) if named else {}
        return {
            login
            for key, login in named.items()
            if any(edge["permission"] in _WRITERS for edge in answer[key]["edges"])
        }
    warn("This token may not list GitHub's collaborators, so only comments in reviews are read.")
    return set()


def _in_batches(
    items: Sequence[str], size: int, ask: Callable[[Sequence[str]], Node]
) -> Iterator[Node]:
    """Yield each batch's answer. When GitHub gives up on a query, the batches are made smaller."""
    while items:
        try:
            answer = ask(items[:size])
        except TooSlow:
            if (tried := min(size, len(items))) == 1:
                raise
            size = max(tried // 4, 1)
        else:
            yield answer
            items = items[size:]


def _of_repository(api: Api, repo: str, fields: list[str], texts: dict[str, str]) -> Any:
    owner, name = repo.split("/")
    declared = ", ".join(f"${key}: String!" for key in ("owner", "name", *texts))
    body = f"repository(owner: $owner, name: $name) {{ id {' '.join(fields)} }}"
    return api.ask(f"query({declared}) {{ {body} }}", owner=owner, name=name, **texts)["repository"]


def _older(api: Api, repo: str, branch: str, cursor: str) -> Any:
    field = f"{_OF_BRANCH % ('branch', 'first: 100, after: $after')} {_SHORT}"
    return _of_repository(api, repo, [field], {"branch": branch, "after": cursor})["pullRequests"]


def _page(kind: str, name: str, size: int, after: str = "") -> str:
    return f"{name}(first: {size}{after}) {{ nodes {{ {_NESTED[kind, name]} }} {MORE} }}"


def _completed(api: Api, pull: Node) -> Node:
    """Return the pull request with each connection as the list of all its nodes."""

    def complete(kind: str, node: Node, name: str) -> None:
        field = _page(kind, name, 100, ", after: $after")
        query = (
            f"query($id: ID!, $after: String) {{ node(id: $id) {{ ... on {kind} {{ {field} }} }} }}"
        )
        node[name] = to_the_end(
            node[name], lambda at: api.ask(query, id=node["id"], after=at)["node"][name]
        )

    for name in ("reviews", "reviewThreads", "comments"):
        complete("PullRequest", pull, name)
    for thread in pull["reviewThreads"]:
        complete("PullRequestReviewThread", thread, "comments")
    if pull["statusCheckRollup"]:
        complete("StatusCheckRollup", pull["statusCheckRollup"], "contexts")
    return pull


# GitHub's answer in Fairway's terms. What people without write access said is left out.


def author_of(node: Node) -> str:
    """Return the author's login, or nothing if the account is gone."""
    return one_line(node["author"]["login"]) if node["author"] else ""


def pull_from(node: Node, writers: Collection[str]) -> Pull:
    """Return GitHub's answer as a Pull. `writers` are the commenters who may push."""
    rollup = node["statusCheckRollup"]
    is_of_head = rollup and _commit(rollup, "commit") == node["headRefOid"]
    reviews: list[Node] = [
        _remark(review)
        | {
            "at": review["submittedAt"] or review["createdAt"],
            "verdict": _VERDICTS.get(review["state"]),
            "is_dismissed": review["state"] == "DISMISSED",
            "commit": _commit(review, "commit"),
        }
        for review in node["reviews"]
        # A pending review is a draft, which the token's own user can see.
        if review["authorCanPushToRepository"] and review["state"] != "PENDING"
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
        "reviews": sorted(reviews, key=lambda review: review["at"]),
        "line_comments": [
            item for thread in node["reviewThreads"] for item in _line_comments(thread)
        ],
        "comments": [_remark(item) for item in node["comments"] if author_of(item) in writers],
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
    for comment in thread["comments"]:
        review = comment["pullRequestReview"]
        if review and review["authorCanPushToRepository"] and comment["state"] != "PENDING":
            yield _remark(comment) | {
                "review": review["id"],
                "commit": _commit(thread["comments"][0], "originalCommit"),
                "path": thread["path"],
                "line": thread["originalLine"] if thread["diffSide"] == "RIGHT" else None,
                "is_resolved": thread["isResolved"],
            }


def _checks(contexts: list[Node]) -> list[CheckResult]:
    """Return one result for each check's name.

    A later run of a job replaces an earlier one, unless it was skipped or cancelled. A job of
    another workflow replaces none.
    """
    runs: dict[tuple[str, str], CheckRun] = {}
    failed = {}
    # A check that has not started is the latest.
    for node in sorted(contexts, key=lambda node: node.get("startedAt") or "~"):
        if node["__typename"] == "CheckRun":
            workflow = node["checkSuite"]["workflowRun"]
            job, name, word, url = repr(workflow), node["name"], node["conclusion"], node["url"]
            ran_on = str(_RAN_ON.get((workflow or {}).get("event", ""), ""))
        else:
            job, name, word, url = "status", node["context"], node["state"], node["targetUrl"]
            ran_on = ""
        name, result = one_line(name)[:500], _RESULTS.get(word)
        before = runs.get((name, job))
        if before and result in NO_RESULT and before.result not in NO_RESULT:
            continue
        if before and before.result == Result.FAIL:
            failed[name] = before
        runs[name, job] = CheckRun(result, web_address(url), ran_on)
    # Among equal results, the last stands, so a run on the base gives way to one on the change.
    best_first = sorted(
        [(name, run) for (name, _job), run in runs.items()],
        key=lambda pair: (-_WORST_FIRST.index(pair[1].result), pair[1].ran_on != RanOn.BASE),
    )
    worst = dict(best_first)
    passed = {name: run for name, run in best_first if run.result == Result.PASS}
    return [
        CheckResult(name, worst[name], failed.get(name), passed.get(name)) for name in sorted(worst)
    ]
