"""GitHub, as its schema and its documentation describe it."""

import itertools
from collections import Counter
from datetime import timedelta

import graphql
import pytest

from tasks.core import times
from tests.support.cli import ROOT
from tests.support.graphql_server import Service, is_connection, now, schema_at, serving

SCHEMA = ROOT / "tests/clients/node_modules/@octokit/graphql-schema/schema.graphql"
TOKEN = "plain-github-token"
PERMISSIONS = {"Maintainer": "MAINTAIN", "colleague": "WRITE", "reader": "READ"}


def _may_push(login):
    return PERMISSIONS.get(login) in ("MAINTAIN", "WRITE")


class Pull(dict):
    """Only what GitHub counts as a change to the pull request itself changes `updatedAt`."""

    def __init__(self, service, branch, head, tree, fork):
        self._service, number = service, len(service.pulls) + 1
        super().__init__(
            service.node("PullRequest"),
            number=number,
            url=f"https://github.com/shop/shop/pull/{number}",
            headRefName=branch,
            baseRefName="main",
            isCrossRepository=fork,
            state="OPEN",
            reviews=[],
            reviewThreads=[],
            comments=[],
        )
        service.nodes[self["id"]] = self
        self.push(head, tree)

    def push(self, head, tree):
        self._commit = {"oid": head, "tree": {"oid": tree}}
        self._change(headRefOid=head, statusCheckRollup=None)

    def check(self, name, conclusion, *, workflow="CI", event="push", url=None):
        run = self._service.node("CheckRun", name=name, conclusion=conclusion)
        run["startedAt"], run["url"] = run["createdAt"], url or f"{self['url']}/checks/{run['id']}"
        run["checkSuite"] = {"workflowRun": {"event": event, "workflow": {"name": workflow}}}
        self._add(run)

    def status(self, name, state):
        self._add(self._service.node("StatusContext", context=name, state=state))

    def review(self, state, body="", author="Maintainer"):
        review = self._said("PullRequestReview", body, author, state=state, commit=self._commit)
        review |= {"submittedAt": now(), "authorCanPushToRepository": _may_push(author)}
        self["reviews"].append(review)
        return review

    def dismiss(self, review):
        review["state"] = "DISMISSED"
        self._change()

    def thread(self, review, path, line, body, side="RIGHT"):
        place = {"path": path, "originalLine": line, "diffSide": side, "isResolved": False}
        thread = self._service.node("PullRequestReviewThread", comments=[], **place)
        self["reviewThreads"].append(thread)
        self.reply(thread, review, body)
        return thread

    def reply(self, thread, review, body):
        comment = self._said("PullRequestReviewComment", body, review["author"]["login"])
        state = "PENDING" if review["state"] == "PENDING" else "SUBMITTED"
        comment |= {"state": state, "originalCommit": self._commit, "pullRequestReview": review}
        thread["comments"].append(comment)

    def comment(self, body, author="colleague"):
        self["comments"].append(self._said("IssueComment", body, author))

    def close(self, merged_as=None):
        state, commit = ("MERGED", {"oid": merged_as}) if merged_as else ("CLOSED", None)
        self._change(state=state, closedAt=now(), mergeCommit=commit)

    def _add(self, context):
        rollup = self["statusCheckRollup"] or self._service.node(
            "StatusCheckRollup", commit=self._commit, contexts=[], state="PENDING"
        )
        rollup["contexts"].append(context)
        runs = Counter(one["conclusion"] or "QUEUED" for one in rollup["contexts"] if "name" in one)
        statuses = Counter(one["state"] for one in rollup["contexts"] if "context" in one)
        rollup["counts"] = {
            f"{name}CountsByState": [{"state": k, "count": n} for k, n in counts.items()]
            for name, counts in (("checkRun", runs), ("statusContext", statuses))
        }
        self["statusCheckRollup"] = rollup

    def _said(self, kind, body, author, **fields):
        self._change()
        author = {"__typename": "User", "login": author}
        return self._service.node(kind, body=body, author=author, **fields)

    def _change(self, **fields):
        self.update(fields, updatedAt=self._service.node("Tick")["createdAt"])


class GitHub(Service):
    authorization = f"Bearer {TOKEN}"

    def __init__(self, schema):
        super().__init__(schema)
        self.pulls, self.nodes, self._ticks, self.lists_collaborators = (
            [],
            {},
            itertools.count(),
            True,
        )
        self.root = {
            "repository": self._repository,
            "node": lambda id: self.nodes[id],
            "nodes": lambda ids: [self.nodes[one] for one in ids],
        }

    def open(self, branch, head, tree="0" * 40, *, fork=False):
        self.pulls.append(Pull(self, branch, head, tree, fork))
        return self.pulls[-1]

    def node(self, kind, **fields):
        tick = next(self._ticks)
        made = {"__typename": kind, "id": f"N{tick}", "createdAt": f"{now()[:19]}.{tick:06}Z"}
        return self.nodes.setdefault(made["id"], made | fields)

    def refusals(self, operation):
        sizes = []

        def nodes(kind, size, inside):
            if not is_connection(kind):
                return inside
            sizes.append(size or 0)
            return (size or 0) * (1 + inside)

        total = self.weigh(operation.selection_set, self.schema.query_type, nodes)
        total *= len(self.requests[-1]["variables"].get("ids", [0]))
        is_within = all(1 <= size <= 100 for size in sizes) and total <= 500_000
        return [] if is_within else [f"Pages of {sizes}, and {total} nodes"]

    def bad_token(self):
        return 401, {}, {"message": "Bad credentials"}

    def rate_limit(self):
        reset = int((times.now() + timedelta(minutes=10)).timestamp())
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": reset}
        return 200, headers, {"errors": [{"type": "RATE_LIMITED", "message": "No"}]}

    def secondary_rate_limit(self):
        return 403, {"retry-after": 600}, {"message": "You have exceeded a secondary rate limit."}

    def secondary_rate_limit_with_no_time(self):
        return 403, {}, self.secondary_rate_limit()[2]

    def gave_up(self):
        return 502, {}, {"errors": [{"message": "This may be the result of a timeout."}]}

    def _repository(self, owner, name, followRenames):
        if (owner, name) != ("shop", "shop"):
            raise graphql.GraphQLError(
                f"No repository {owner}/{name}", extensions={"type": "NOT_FOUND"}
            )
        return {"id": "R", "pullRequests": self._of_branch, "collaborators": self._collaborators}

    def _of_branch(self, headRefName, orderBy):
        found = [one for one in self.pulls if one["headRefName"] == headRefName]
        return found[::-1] if orderBy["direction"] == "DESC" else found

    def _collaborators(self, login):
        if not self.lists_collaborators:
            raise graphql.GraphQLError("Must have push access", extensions={"type": "FORBIDDEN"})
        return [{"permission": PERMISSIONS[login]}] if login in PERMISSIONS else []


@pytest.fixture
def github(configure, monkeypatch):
    if not SCHEMA.exists():
        pytest.skip("Install GitHub's schema with: make clients")
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    with serving(GitHub(schema_at(SCHEMA))) as service:
        configure(f'[github]\napi_url = "{service.url}"\nrepo = "shop/shop"')
        configure('[github.reviewers]\nMaintainer = "reviewer"\nreader = "reviewer"')
        yield service


def pull_of(shop, github):
    """Opens a pull request of the builder's branch, as it is now."""
    return github.open(shop.tree.git("branch", "--show-current"), *head_of(shop))


def head_of(shop):
    return shop.tree.git("rev-parse", "HEAD", "HEAD^{tree}").split()
