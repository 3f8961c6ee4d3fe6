"""Linear, as its schema and its documentation describe it."""

import itertools
import os
from datetime import timedelta
from pathlib import Path

import graphql
import pytest

from tasks.core import times
from tests.support.graphql_server import Service, is_connection, now, schema_at, serving

TOKEN = "lin_api_plain"
_STATES = {
    "Triage": "triage",
    "Backlog": "backlog",
    "Todo": "unstarted",
    "In Progress": "started",
    "Done": "completed",
    "Canceled": "canceled",
}
_COMPARISONS = {
    "eq": lambda value, other: value == other,
    "eqIgnoreCase": lambda value, other: value.lower() == other.lower(),
    "in": lambda value, others: value in others,
    "nin": lambda value, others: value not in others,
    "null": lambda value, wanted: (value is None) == wanted,
    "and": lambda value, filters: all(_matches(value, one) for one in filters),
    "or": lambda value, filters: any(_matches(value, one) for one in filters),
    "some": lambda values, wanted: any(_matches(one, wanted) for one in values),
}


def _matches(value, wanted):
    return all(
        _COMPARISONS[key](value, inner) if key in _COMPARISONS else _matches(value[key], inner)
        for key, inner in wanted.items()
    )


def _listed(nodes, filter=None, orderBy="createdAt", includeArchived=False):
    shown = (one for one in nodes if includeArchived or not one.get("archivedAt"))
    found = [one for one in shown if _matches(one, filter or {})]
    return sorted(found, key=lambda one: one.get(orderBy, ""), reverse=True)


class Linear(Service):
    authorization = TOKEN  # An API key has no "Bearer".

    def __init__(self, schema):
        super().__init__(schema)
        self.issues, self._ticks = {}, itertools.count()
        self.root = {
            "issues": lambda **given: _listed(self.issues.values(), **given),
            "issue": lambda id: next(one for one in self.issues.values() if one["id"] == id),
            "teams": lambda **given: _listed(
                [{"key": "ENG"}, {"key": "OPS"}, {"key": "3D"}], **given
            ),
            "issueLabels": lambda **given: _listed([{"id": "l", "name": "Agents"}], **given),
        }

    def add(self, identifier, title="Work", *, labels=("Agents",), **fields):
        issue = self.issues[identifier] = {
            **self._made(),
            "priority": 0,
            "parent": None,
            "archivedAt": None,
            "said": [],
            "relations": [],
            "children": lambda **given: _listed(
                [one for one in self.issues.values() if one["parent"] is issue], **given
            ),
            "comments": lambda **given: _listed(issue["said"], **given),
            "inverseRelations": lambda **given: _listed(issue["relations"], **given),
        }
        self.move(identifier, identifier)
        self.change(identifier, **{"title": title, "labels": labels, "state": "Todo"} | fields)

    def move(self, identifier, to):
        team, number = to.split("-")
        url = f"https://linear.app/shop/issue/{to}/some-words"
        self.change(identifier, identifier=to, team={"key": team}, number=int(number), url=url)

    def change(self, name, /, **fields):
        shapes = {
            "state": lambda state: {"name": state, "type": _STATES[state]},
            "labels": lambda labels: [{"name": label} for label in labels],
            "parent": self.issues.get,
        }
        for key, value in fields.items():
            self.issues[name][key] = shapes[key](value) if key in shapes else value
        self.issues[name]["updatedAt"] = self._made()["updatedAt"]

    def comment(self, identifier, body, author="lead", *, app=False):
        user = author and {"displayName": author, "app": app}
        self.issues[identifier]["said"].append(self._made() | {"body": body, "user": user})

    def relate(self, identifier, other, kind="blocks"):
        """`other` blocks `identifier`."""
        relation = self._made() | {"type": kind, "issue": self.issues[other]}
        self.issues[identifier]["relations"].append(relation)

    def refusals(self, operation):
        def points(kind, size, inside):
            if is_connection(kind):
                return (size or 50) * inside
            return 0.1 if graphql.is_leaf_type(kind) else 1 + inside

        total = self.weigh(operation.selection_set, self.schema.query_type, points)
        return [f"Query too complex: {total}"] if total > 10_000 else []

    def bad_token(self):
        error = {
            "message": "Authentication required",
            "extensions": {"code": "AUTHENTICATION_ERROR"},
        }
        return 400, {}, {"errors": [error]}

    def rate_limit(self):
        reset = int((times.now() + timedelta(minutes=10)).timestamp() * 1000)
        headers = {"X-RateLimit-Requests-Remaining": 0, "X-RateLimit-Requests-Reset": reset}
        return 400, headers, {"errors": [{"message": "No", "extensions": {"code": "RATELIMITED"}}]}

    def _made(self):
        tick = next(self._ticks)
        moment = f"{now()[:19]}.{tick:06}Z"
        return {"id": f"id-{tick}", "createdAt": moment, "updatedAt": moment}


@pytest.fixture
def linear(configure, monkeypatch):
    if not os.environ.get("LINEAR_SCHEMA"):
        pytest.skip("Set LINEAR_SCHEMA to a copy of Linear's schema.graphql.")
    monkeypatch.setenv("LINEAR_API_KEY", TOKEN)
    with serving(Linear(schema_at(Path(os.environ["LINEAR_SCHEMA"])))) as service:
        configure(f'[linear]\napi_url = "{service.url}"\nteams = ["eng"]')
        yield service
