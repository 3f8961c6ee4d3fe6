"""Telling whose verdict may have changed, with no question to git about each task."""

from hashlib import sha256

from django.db.models import Exists, Max, OuterRef, Q, QuerySet, Subquery

from tasks import git
from tasks.git.branches import main_branch
from tasks.git.checkouts import ask_worktrees, checkouts
from tasks.models import (
    Checkpoint,
    Dependency,
    Event,
    Holding,
    Landing,
    Lane,
    MergeState,
    Revert,
    Review,
    Task,
)
from tasks.models.event import NOTIFIED
from tasks.models.facts import CheckpointKind, Verdict
from tasks.records.backlog import unfinished
from tasks.records.landings import latest_merge_states
from tasks.records.relations import LinkMap
from tasks.store.connection import among, last_event_id
from tasks.verdict.recorded import UNREAD_EVENTS
from tasks.work.commits import head_at
from tasks.workspace.config import CANCELLED
from tasks.workspace.current import current_config, current_workspace


def verdict_digests(tasks: QuerySet[Task]) -> dict[str, str]:
    """Return a digest of all that each task's verdict depends on, apart from uncommitted files.

    It takes a fixed number of queries and git processes, however many tasks there are.
    """
    main, heads, folders = main_branch(), git.branch_heads(), checkouts()
    last_revert = Revert.objects.aggregate(last=Max("id"))["last"]
    shared = _digest(current_config(), current_workspace().uncommitted_rules, last_revert)
    landed = Exists(Landing.objects.filter(task=OuterRef("id")))
    claimed = Exists(Holding.objects.filter(task=OuterRef("id")))
    # Git has nothing to say of any other task, wherever main is.
    tasks = tasks.annotate(in_git=~Q(branch="", commit="") | Q(claimed) | Q(landed))
    columns = ("id", "branch", "lane", landed, "in_git", "commit", "status", "created_at")
    rows = list(tasks.order_by("key").values_list(*columns, _last_event(MergeState.event_kind)))
    ids = [row[0] for row in rows]
    bases = {lane.lower(): base for lane, base in Lane.objects.values_list("id", "base") if base}
    places, others = _places(ids, heads), _states_of_others(ids, heads)
    # Any fact or branch may be what keeps a landed task open.
    everything, branches = _digest(last_event_id(), heads), _digest(sorted(heads))
    return {
        task_id: _digest(
            (shared, in_git and main, own, branch, heads.get(branch) or (branch and branches)),
            (heads.get(bases.get(lane.lower(), "")), folders.get(branch), places.get(task_id)),
            everything if has_landed else others[task_id],
        )
        for task_id, branch, lane, has_landed, in_git, *own in rows
    }


def _last_event(but: str) -> Subquery:
    events = Event.objects.filter(task=OuterRef("id")).exclude(kind__in=[*UNREAD_EVENTS, but])
    events = events.exclude(kind=Checkpoint.event_kind, subject=CheckpointKind.PROGRESS)
    return Subquery(events.order_by("-id").values("id")[:1])


def _places(task_ids: list[str], heads: dict[str, str]) -> dict[str, object]:
    """Return where each task's worktree stands, unless it has gone on to another task."""
    claims = Holding.objects.filter(task__in=among(task_ids)).order_by("id")
    holdings = {holding.task_id: holding for holding in claims}
    since = Holding.objects.filter(id__gte=min((row.id for row in holdings.values()), default=0))
    latest = since.values("clone", "worktree").annotate(last=Max("id"))
    last_claims = {*latest.values_list("last", flat=True)} if holdings else ()
    places, worktrees = dict[str, object](), ask_worktrees()
    for task_id, holding in holdings.items():
        if holding.id in last_claims or not holding.branch:
            branch, detached_at = head_at(holding, worktrees)
            places[task_id] = (branch, detached_at, heads.get(branch))
    return places


def _states_of_others(task_ids: list[str], heads: dict[str, str]) -> dict[str, object]:
    """Return, for each task, how the other tasks stand that its verdict reads."""
    family = _Family()
    related = {task_id: family.related_to(task_id) for task_id in task_ids}
    on_stacks = []
    recorded = latest_merge_states().filter(task__in=among(task_ids))
    for task_id, bases, doubts in recorded.values_list("task", "builds_on", "checks"):
        related[task_id].update(bases)
        if any(doubt["name"] == "dependencies" for doubt in doubts):
            on_stacks.append(task_id)
    others = Task.objects.filter(id__in=among(set[str]().union(*related.values())))
    states = _states(others, heads) if any(related.values()) else {}
    # A verdict does not record which refused tasks have commits in the branch, so any may.
    rejected = Review.objects.filter(verdict=Verdict.REJECT, task__closed_at=None).values("task")
    refused = Task.objects.filter(Q(status=CANCELLED) | Q(id__in=rejected))
    refusals = dict.fromkeys(on_stacks, _digest(_states(refused, heads))) if on_stacks else {}
    return {
        task_id: ([(other, states.get(other)) for other in sorted(ids)], refusals.get(task_id))
        for task_id, ids in related.items()
    }


def _states(tasks: QuerySet[Task], heads: dict[str, str]) -> dict[str, object]:
    rows = tasks.order_by("key").values_list("id", "branch", _last_event(NOTIFIED))
    return {task_id: (heads.get(branch), event) for task_id, branch, event in rows}


class _Family:
    """The links of all the tasks that can keep another waiting, read at once."""

    def __init__(self) -> None:
        parents = unfinished().exclude(parent=None).values_list("id", "parent")
        links = Dependency.objects.filter(Q(task__closed_at=None) | Q(task__no_change=True))
        rows = list(links.values_list("task", "depends_on", "depends_on__no_change"))
        self._links = LinkMap(parents, (row[:2] for row in rows))
        self._without_change = {other for _task, other, no_change in rows if no_change}

    def related_to(self, task_id: str) -> set[str]:
        """Return the task's children, and all that `prerequisites` may look at for it."""
        links = self._links
        found, pending = {*links.of(task_id, "children")}, links.needed_by(task_id)
        while pending:
            if (other := pending.pop()) not in found:
                found.add(other)
                pending += links.of(other, "children")
                pending += links.needed_by(other) if other in self._without_change else []
        return found


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:16]
