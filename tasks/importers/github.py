"""GitHub issues, as `gh issue list --json …` prints them or the REST API returns them."""

from collections.abc import Iterator
from typing import Any

from tasks.importers.record import (
    Record,
    as_list,
    by_plain_name,
    comments,
    entries,
    plain,
    record_of,
    text_of,
)
from tasks.importers.source import Source

_HANDLED = {"number", "parent", "blockedby", "milestone", "comments"}
# A node's id, and what repeats the state or the other end of a link.
_IGNORED = {"id", "closed", "blocking", "subissues", "subissuessummary", "reactiongroups"}
# The REST API's counts and addresses. It also gives the first assignee twice.
_REST_IGNORED = {"nodeid", "assignee", "reactions", "issuedependenciessummary", "score"}


def recognises(source: Source) -> bool:
    return any("number" in by_plain_name(issue) for issue in _issues(source.document) or ())


def read(source: Source) -> Iterator[Record]:
    if (issues := _issues(source.document)) is None:
        raise source.unreadable("expected the list that `gh issue list --json` prints")
    if issues and not recognises(source):
        raise source.unreadable("no issue has a `number`; ask `gh` for that field too")
    for place, given in enumerate(issues, 1):
        keys = by_plain_name(given)
        if keys.get("pullrequest") or keys.keys() >= {"head", "base"}:
            yield Record(f"issue {place}", skipped="pull request")
            continue
        issue = _as_gh_prints(given) if "htmlurl" in keys else given
        keys = by_plain_name(issue)
        record = record_of(f"issue {place}", entries(issue), _HANDLED | _IGNORED)
        if number := text_of(keys.get("number")):
            record.fields["id"] = [f"GH-{number}"]
        if "state" not in keys and keys.get("closed"):
            record.fields["status"] = ["closed"]
        for key, link in (("parent", "parent"), ("blockedby", "dependencies")):
            if key in keys:
                others = as_list(by_plain_name(keys[key]).get("nodes", keys[key]))
                record.fields[link] = [
                    _linked_id(other, text_of(keys.get("url"))) for other in others
                ]
        milestone = keys.get("milestone")
        record.extra.append(("Milestone", by_plain_name(milestone).get("title", milestone)))
        if not text_of(keys.get("comments")).isdigit():
            record.extra += comments(keys.get("comments"))
        yield record


def _issues(document: Any) -> list[Any] | None:
    """Return the issues of a list, of the pages that `gh api --slurp` joins, or of a search."""
    keys = by_plain_name(document)
    if "incompleteresults" in keys:
        return as_list(keys.get("items"))
    if not isinstance(document, list):
        return None
    return [issue for page in document for issue in (page if isinstance(page, list) else [page])]


def _as_gh_prints(issue: dict[str, Any]) -> dict[str, Any]:
    """Convert an issue from the REST API, whose `url` is the API's and not the page's."""
    keys = by_plain_name(issue)
    kept = {
        name: value
        for name, value in issue.items()
        if plain(name) not in _REST_IGNORED and not plain(name).endswith("url")
    }
    kept["url"] = keys.get("htmlurl")
    kept.setdefault("assignees", keys.get("assignee"))
    if parent := text_of(keys.get("parentissueurl")):
        folder, _, number = parent.rpartition("/")
        kept["parent"] = (
            number if text_of(keys.get("url")).startswith(f"{folder}/") else {"url": parent}
        )
    return kept


def _linked_id(issue: Any, own_url: str) -> str:
    """Return the issue's id, or its URL if it is in another repository, where numbers differ."""
    keys = by_plain_name(issue)
    url = text_of(keys.get("url"))
    if url and own_url and url.rpartition("/")[0] != own_url.rpartition("/")[0]:
        return url
    return f"GH-{text_of(keys.get('number', issue))}"
