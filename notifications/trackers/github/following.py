"""Which pull request is each task's, and which of them have changed since they were last read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import urlsplit

from notifications.trackers.api import Api, Node
from notifications.trackers.github import queries
from notifications.trackers.github.queries import author_of, pull_from
from notifications.trackers.github.recording import record_pull, unreported_checks
from tasks import git
from tasks.core.errors import Refusal
from tasks.core.git_process import GitError
from tasks.models import Finding, PullRequest, Task
from tasks.models.trackers import PullState, Service
from tasks.records.backlog import ID_ORDER, unfinished
from tasks.records.crew import running_crew
from tasks.records.landings import Synced
from tasks.records.reviews import signature
from tasks.records.trackers import latest_pull_requests, pull_request_of
from tasks.store.transaction import write
from tasks.workspace.actors import Outsider
from tasks.workspace.config import GITHUB_API, GitHub
from tasks.workspace.current import current_config

_SETTLED = {"SUCCESS", "SKIPPED", "NEUTRAL"}
_REMOTE = re.compile(
    r"""(?x) (?: [\w+]+:// (?:[^/]*@)? (?P<host>[\w.-]+|\[[\w:]+\]) (?::\d*)? /
    | (?:[^/:]*@)? (?P<scp_host>[\w.-]+) : (?!//) /? ) (?P<path>.*?) (?:\.git)? /?"""
)
_THIS_MACHINE = ("127.0.0.1", "localhost", "::1")


def follow_pull_requests(api: Api, settings: GitHub, digests: dict[str, str]) -> Iterator[Synced]:
    """Read the pull requests that have changed, record them, and yield what that did.

    Each batch is recorded as it comes, so a sync that fails halfway leaves less for the next.
    """
    repo = repository_of(settings)
    followed = unfinished().exclude(branch__in=["", current_config().fairway.main_branch])
    tasks = list(followed.order_by(ID_ORDER).only("branch", "claimed_at", "created_at"))
    known = latest_pull_requests(PullRequest.objects.filter(task__in=followed))
    stored = {pull.task_id: pull for pull in known}
    for task_id in digests.keys() - stored.keys():
        del digests[task_id]
    listed = queries.short_answers(api, repo, sorted({task.branch for task in tasks}))

    due, short, in_a_run = defaultdict(list), {}, running_crew() is not None
    for task in tasks:
        last = stored.get(task.id)
        if node := _own_pull_request(task, listed[task.branch], last):
            short[node["id"]] = node
            digest = _digest(node, last, settings, in_a_run)
            if _may_hide_news(node, last) or digests.get(task.id) != digest:
                due[node["id"]].append(task.id)

    for nodes in queries.whole_pulls(api, list(due)):
        authors = {author_of(comment) for node in nodes for comment in node["comments"]} - {""}
        writers = queries.writers_among(api, repo, authors)
        pulls = {node["id"]: pull_from(node, writers) for node in nodes}
        with write(Outsider(Service.GITHUB)) as writer:
            pairs = [(key, task_id) for key in pulls for task_id in due[key]]
            news: list[Synced] = []
            for key, task_id in pairs:
                news += record_pull(writer, task_id, pulls[key], settings)
            read = {
                task_id: _digest(short[key], pull_request_of(task_id), settings, in_a_run)
                for key, task_id in pairs
            }
        digests |= read
        yield from news


def _own_pull_request(task: Task, nodes: list[Node], last: PullRequest | None) -> Node | None:
    """Return the task's open pull request, or else its newest.

    A pull request that ended before the task began was another task's.
    """
    began = task.claimed_at or task.created_at
    own = [
        node
        for node in nodes
        if not node["closedAt"]
        or node["number"] == (last and last.number)
        or datetime.fromisoformat(node["closedAt"]) >= began.replace(microsecond=0)
    ]
    return min(own, key=lambda node: node["state"] != "OPEN", default=None)


def _may_hide_news(node: Node, last: PullRequest | None) -> bool:
    """Return whether there may be news that leaves the short answer the same.

    A comment is resolved or reopened, two checks swap results, or the time for a check runs out.
    """
    if last and last.unreported != unreported_checks(
        last.task_id, last.number, last.head, last.running
    ):
        return True
    if not last or last.state != PullState.OPEN:
        return False
    counts = node["statusCheckRollup"]["contexts"].values() if node["statusCheckRollup"] else []
    states = {row["state"] for rows in counts for row in rows or () if row["count"]}
    facts = list(filter(None, last.recorded.values()))
    return Finding.objects.filter(id__in=facts).exists() or (
        len(states) > 1 and not states <= _SETTLED
    )


def _digest(node: Node, last: PullRequest | None, settings: GitHub, in_a_run: bool) -> str:
    """Return a digest of the short answer, which changes too if a backup is restored.

    So it does when a crew ends, since the approvals that it kept out then count.
    """
    read = last and (last.id, last.created_at.timestamp())
    return signature(node, read, settings, in_a_run)


# Which repository on GitHub this is, and whether its token may be sent to the API's host.


def repository_of(settings: GitHub) -> str:
    """Return `owner/name`. Refuses if that is unknown, or if the token may be another host's."""
    host, path = _origin()
    if mismatch := _mismatch(host, settings):
        raise Refusal("invalid_config", mismatch)
    if not (settings.repo or re.fullmatch(r"[\w.-]+/[\w.-]+", path)):
        advice = 'Commit repo = "owner/name" under [github].'
        raise Refusal("invalid_config", f"The remote origin names no repository. {advice}")
    return settings.repo or path


def _origin() -> tuple[str, str]:
    """Return origin's host and path, after any `insteadOf`. Both are empty for a folder."""
    try:
        found = _REMOTE.fullmatch(git.git("remote", "get-url", "origin").strip())
    except GitError:
        found = None
    if not found:
        return "", ""
    return (found["host"] or found["scp_host"]).lower().rstrip("."), found["path"]


def _mismatch(host: str, settings: GitHub) -> str:
    """Return why the token is not sent, or nothing if it may be."""
    own_api, api_host = _api_run_by_github(host), urlsplit(settings.endpoint).hostname
    if own_api and api_host in (urlsplit(own_api).hostname, *_THIS_MACHINE):
        return ""
    # Any other name may be a server's or an ssh alias, so only the config can say where its API is.
    if not own_api and settings.api_url:
        return ""
    where = f"is on {host}" if host else "names no host"
    advice = f'Commit api_url = "{own_api}" under [github].'
    if not own_api:
        advice = (
            f'Under [github], commit api_url = "https://{host or "<host>"}/api/graphql" for '
            f'GitHub Enterprise, or api_url = "{GITHUB_API}" if the repository is on github.com.'
        )
    return f"The remote origin {where}, so {settings.token_env} is not sent to {api_host}. {advice}"


def _api_run_by_github(host: str) -> str:
    """Return the API of github.com or of a site under ghe.com, and nothing for any other host."""
    site = re.fullmatch(r"(?:ssh\.|www\.)?(github\.com|[\w-]+\.ghe\.com)", host)
    return f"https://api.{site[1]}/graphql" if site else ""
