"""The questions that Fairway asks Linear.

Linear refuses a query of over 10,000 points. Each object that it might return is one point, and
each of its fields a tenth. That sets the sizes of the pages here.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from msgspec import convert

from notifications.trackers.api import MORE, Api, Node, to_the_end, web_address
from tasks.core.errors import warn
from tasks.core.text import one_line
from tasks.records.trackers import Issue
from tasks.workspace.config import Linear

COMMENTS = 10
_CANCELLED = ["canceled", "duplicate"]
_NO_PRIORITY = 2

_REF = "id identifier title trashed archivedAt state { name type }"
_NESTED = {
    "labels": "name",
    "children": _REF,
    "inverseRelations": f"type issue {{ {_REF} }}",
    "comments": "id createdAt body user { displayName app }",
}
_WHOLE = f"{_REF} url description priority team {{ key }} parent {{ {_REF} }} " + " ".join(
    f"{name}(first: 8) {{ nodes {{ {fields} }} {MORE} }}" for name, fields in _NESTED.items()
)
# An issue's own time does not show every change to what hangs from it.
_SHORT = "id identifier updatedAt trashed archivedAt " + " ".join(
    f"{name}(first: 1, orderBy: updatedAt) {{ nodes {{ id updatedAt }} }}"
    for name in ("children", "inverseRelations", "comments")
)
_ISSUES = """query($filter: IssueFilter, $after: String) {
  issues(filter: $filter, first: %d, after: $after, includeArchived: true) { nodes { %s } %s }
}"""
_NAMES = """query($teams: [String!], $label: String) {
  teams(filter: {key: {in: $teams}}, first: 250) { nodes { key } }
  issueLabels(filter: {name: {eqIgnoreCase: $label}}, first: 1) { nodes { id } }
}"""


def short_answers(
    api: Api, settings: Linear, ids: Collection[str], identifiers: Collection[str]
) -> list[Node]:
    """Of these issues and of the open ones with the label, enough to tell that one has changed."""
    numbers = defaultdict(list)
    for identifier in sorted(identifiers):
        team, _, number = identifier.partition("-")
        numbers[team].append(int(number))
    wanted: list[Any] = [
        {"and": [{"team": {"key": {"eq": team}}}, {"number": {"in": some}}]}
        for team, some in numbers.items()
    ]
    if settings.teams:
        labelled = [
            {"team": {"key": {"in": [team.upper() for team in settings.teams]}}},
            {"labels": {"some": {"name": {"eqIgnoreCase": settings.label}}}},
            {"state": {"type": {"nin": ["completed", *_CANCELLED]}}},
            {"archivedAt": {"null": True}},
        ]
        wanted.append({"and": labelled})
    wanted += [{"id": {"in": sorted(ids)}}] if ids else []
    return _issues(api, {"or": wanted}, _SHORT, 250) if wanted else []


def whole_issues(api: Api, ids: Collection[str]) -> list[Node]:
    nodes = _issues(api, {"id": {"in": sorted(ids)}}, _WHOLE, 100)
    return [node | {name: _nested(api, node, name) for name in _NESTED} for node in nodes]


def check_names(api: Api, settings: Linear) -> None:
    """A misspelt team or label is no error to Linear. It only matches nothing."""
    teams = [team.upper() for team in settings.teams]
    found = api.ask(_NAMES, teams=teams, label=settings.label)
    for team in sorted({*teams} - {node["key"] for node in found["teams"]["nodes"]}):
        warn(f"Linear shows this token no team with the key {team}.")
    if teams and not found["issueLabels"]["nodes"]:
        warn(f"Linear has no label {settings.label!r}.")


def issue_from(node: Node, first_names: Mapping[str, str]) -> Issue:
    """`first_names` has, by Linear's id, the identifier that Fairway knows an issue by."""

    def ref(one: Node) -> Node:
        kind = one["state"]["type"]
        # Linear archives finished issues by itself, which changes nothing about them.
        is_shelved = one["archivedAt"] and kind not in ("completed", *_CANCELLED)
        gone = "deleted" if one["trashed"] else "archived" if is_shelved else ""
        return {
            "id": one["id"],
            "identifier": first_names.get(one["id"], one["identifier"]),
            "title": one_line(one["title"]),
            "state": gone or one_line(one["state"]["name"]),
            "is_done": kind == "completed",
            "is_cancelled": kind in _CANCELLED or bool(gone),
        }

    def refs(some: list[Node]) -> list[Node]:
        return sorted(map(ref, some), key=lambda one: (len(one["identifier"]), one["identifier"]))

    # One with no user came in through an integration, from somebody outside the workspace.
    by_people = (one for one in node["comments"] if one["user"] and not one["user"]["app"])
    newest = sorted(by_people, key=lambda one: (one["createdAt"], one["id"]), reverse=True)
    comments = [
        {
            "id": one["id"],
            "author": one_line(one["user"]["displayName"]),
            "created_at": one["createdAt"],
            "text": one["body"],
        }
        for one in newest[:COMMENTS]
    ]
    blockers = [one["issue"] for one in node["inverseRelations"] if one["type"] == "blocks"]
    fields = {
        "url": web_address(node["url"]),
        "team": node["team"]["key"],
        "state_type": node["state"]["type"],
        "description": node["description"] or "",
        "priority": int(node["priority"]) - 1 if 1 <= node["priority"] <= 4 else _NO_PRIORITY,
        "labels": sorted(one["name"] for one in node["labels"]),
        "parent": node["parent"] and ref(node["parent"]),
        "blockers": refs(blockers),
        "children": refs(node["children"]),
        "comments": comments[::-1],
    }
    return convert(ref(node) | fields, Issue)


def _issues(api: Api, wanted: Node, fields: str, size: int) -> list[Node]:
    def page(after: str | None) -> Any:
        return api.ask(_ISSUES % (size, fields, MORE), filter=wanted, after=after)["issues"]

    return to_the_end(page(None), page)


def _nested(api: Api, issue: Node, name: str) -> list[Node]:
    fields = f"{name}(first: 250, after: $after) {{ nodes {{ {_NESTED[name]} }} {MORE} }}"
    query = f"query($id: String!, $after: String) {{ issue(id: $id) {{ {fields} }} }}"
    return to_the_end(
        issue[name], lambda at: api.ask(query, id=issue["id"], after=at)["issue"][name]
    )
