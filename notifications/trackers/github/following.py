"""Which pull request is each task's, and which of them have changed since they were last read."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from notifications.trackers.api import Api, Node
from notifications.trackers.github import queries
from notifications.trackers.github.answers import author_of, pull_from
from notifications.trackers.github.recording import record_pull
from notifications.trackers.github.repository import repository_of
from notifications.trackers.github.unreported import unreported_checks
from tasks.actors import Outsider
from tasks.backlog.selectors import ID_ORDER, unfinished
from tasks.config import GitHub
from tasks.facts.standing import signature
from tasks.landing.structs import Synced
from tasks.models import Finding, PullRequest, Task
from tasks.models.trackers import PullState, Service
from tasks.store.transaction import write
from tasks.trackers.selectors import latest_pull_requests, pull_request_of
from tasks.workspace import current_config

_SETTLED = {"SUCCESS", "SKIPPED", "NEUTRAL"}


def follow_pull_requests(api: Api, settings: GitHub, digests: dict[str, str]) -> Iterator[Synced]:
    """Each batch is recorded as it comes, so a sync that fails halfway leaves less for the next."""
    repo = repository_of(settings)
    followed = unfinished().exclude(branch__in=["", current_config().fairway.main_branch])
    tasks = list(followed.order_by(ID_ORDER).only("branch", "claimed_at", "created_at"))
    known = latest_pull_requests(PullRequest.objects.filter(task__in=followed))
    stored = {one.task_id: one for one in known}
    for task_id in digests.keys() - stored.keys():
        del digests[task_id]
    listed = queries.short_answers(api, repo, sorted({task.branch for task in tasks}))

    due, short = defaultdict(list), {}
    for task in tasks:
        last = stored.get(task.id)
        if node := _its_own(task, listed[task.branch], last):
            short[node["id"]] = node
            if _may_hide_news(node, last) or digests.get(task.id) != _digest(node, last, settings):
                due[node["id"]].append(task.id)

    for nodes in queries.whole_pulls(api, list(due)):
        authors = {author_of(one) for node in nodes for one in node["comments"]} - {""}
        writers = queries.writers_among(api, repo, authors)
        pulls = {node["id"]: pull_from(node, writers) for node in nodes}
        with write(Outsider(Service.GITHUB)) as writer:
            pairs = [(key, task_id) for key in pulls for task_id in due[key]]
            news = [
                one for key, its in pairs for one in record_pull(writer, its, pulls[key], settings)
            ]
            read = {its: _digest(short[key], pull_request_of(its), settings) for key, its in pairs}
        digests |= read
        yield from news


def _its_own(task: Task, nodes: list[Node], last: PullRequest | None) -> Node | None:
    """An open one, or else the newest. One that ended before the task began was another task's."""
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
    states = {one["state"] for some in counts for one in some or () if one["count"]}
    facts = list(filter(None, last.recorded.values()))
    return Finding.objects.filter(id__in=facts).exists() or (
        len(states) > 1 and not states <= _SETTLED
    )


def _digest(node: Node, last: PullRequest | None, settings: GitHub) -> str:
    """It changes too if the store was put back to a backup."""
    return signature(node, last and (last.id, last.created_at.timestamp()), settings)
