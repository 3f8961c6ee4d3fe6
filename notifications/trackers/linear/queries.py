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
    """Ask just enough to tell what changed, of these issues and the open ones with the label."""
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
    """Warn of a team or label that Linear lacks. To Linear, a misspelt name is no error."""
    teams = [team.upper() for team in settings.teams]
    found = api.ask(_NAMES, teams=teams, label=settings.label)
    for team in sorted({*teams} - {node["key"] for node in found["teams"]["nodes"]}):
        warn(f"Linear shows this token no team with the key {team}.")
    if teams and not found["issueLabels"]["nodes"]:
        warn(f"Linear has no label {settings.label!r}.")


def issue_from(node: Node, first_names: Mapping[str, str]) -> Issue:
    """Return Linear's answer as an Issue.

    `first_names` has, by Linear's id, the identifier that Fairway knows an issue by.
    """

    def ref(issue: Node) -> Node:
        kind = issue["state"]["type"]
        # Linear archives finished issues by itself, which changes nothing about them.
        is_shelved = issue["archivedAt"] and kind not in ("completed", *_CANCELLED)
        gone = "deleted" if issue["trashed"] else "archived" if is_shelved else ""
        return {
            "id": issue["id"],
            "identifier": first_names.get(issue["id"], issue["identifier"]),
            "title": one_line(issue["title"]),
            "state": gone or one_line(issue["state"]["name"]),
            "is_done": kind == "completed",
            "is_cancelled": kind in _CANCELLED or bool(gone),
        }

    def refs(issues: list[Node]) -> list[Node]:
        return sorted(
            map(ref, issues), key=lambda issue: (len(issue["identifier"]), issue["identifier"])
        )

    # A comment with no user came through an integration, from outside the workspace.
    by_people = (item for item in node["comments"] if item["user"] and not item["user"]["app"])
    newest = sorted(by_people, key=lambda item: (item["createdAt"], item["id"]), reverse=True)
    comments = [
        {
            "id": item["id"],
            "author": one_line(item["user"]["displayName"]),
            "created_at": item["createdAt"],
            "text": item["body"],
        }
        for item in newest[:COMMENTS]
    ]
    blockers = [link["issue"] for link in node["inverseRelations"] if link["type"] == "blocks"]
    fields = {
        "url": web_address(node["url"]),
        "team": node["team"]["key"],
        "state_type": node["state"]["type"],
        "description": node["description"] or "",
        "priority": int(node["priority"]) - 1 if 1 <= node["priority"] <= 4 else _NO_PRIORITY,
        "labels": sorted(label["name"] for label in node["labels"]),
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
