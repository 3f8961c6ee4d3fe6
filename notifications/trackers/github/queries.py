"""The questions that Fairway asks GitHub."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from notifications.trackers.api import MORE, Api, Forbidden, Node, TooSlow, to_the_end
from tasks.errors import warn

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
_SAID = "id body createdAt author { login }"
_CHECK = """__typename
  ... on StatusContext { context state targetUrl }
  ... on CheckRun {
    name conclusion startedAt url checkSuite { workflowRun { event workflow { name } } }
  }"""
_LINE_COMMENT = (
    f"{_SAID} state originalCommit {{ oid }} pullRequestReview {{ id authorCanPushToRepository }}"
)
_THREAD = f"""id path originalLine diffSide isResolved
  comments(first: 10) {{ nodes {{ {_LINE_COMMENT} }} {MORE} }}"""
# By the type that has each connection, and its name.
_NESTED = {
    (
        "PullRequest",
        "reviews",
    ): f"{_SAID} state submittedAt authorCanPushToRepository commit {{ oid }}",
    ("PullRequest", "reviewThreads"): _THREAD,
    ("PullRequest", "comments"): _SAID,
    ("StatusCheckRollup", "contexts"): _CHECK,
    ("PullRequestReviewThread", "comments"): _LINE_COMMENT,
}


def short_answers(api: Api, repo: str, branches: Sequence[str]) -> dict[str, list[Node]]:
    """Each branch's pull requests, newest first. A fork may have a branch of the same name."""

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
    """A review says whether its author may push, and a comment does not."""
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
    """With each connection as the list of all its nodes."""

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
