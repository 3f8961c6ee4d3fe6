"""The order in which ready tasks are handed out, and which would change the same files."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

from django.db.models import QuerySet

from tasks import git
from tasks.core.errors import Refusal
from tasks.core.git_process import GitError
from tasks.core.patterns import as_file_and_folder, fixed_start, matching, takes_out
from tasks.core.structs import DEFAULT_LIMIT, Listing
from tasks.git.branches import main_branch
from tasks.models import Dependency, Task
from tasks.models.proof import Merging
from tasks.records.backlog import ID_ORDER, QUEUE_ORDER, TaskRow, get_task, listing_of, unfinished
from tasks.records.escalations import escalated_tasks
from tasks.records.landings import latest_merge_states
from tasks.records.questions import tasks_awaiting_an_answer
from tasks.records.readiness import ready_tasks
from tasks.records.relations import stored_links
from tasks.records.stacks import passed_tasks
from tasks.store.connection import among
from tasks.work.commits import find_work
from tasks.workspace.config import BLOCKED, TODO

Entries = tuple[str, ...]
Paths = dict[str, list[str]]  # by task


class Overlap(NamedTuple):
    task_id: str  # the other task
    path: str  # one that both match

    def __str__(self) -> str:
        return f"shares {self.path} with {self.task_id}, which is under way"


class ReadyTask(NamedTuple):
    id: str
    priority: int
    target_paths: list[str]


class Overlaps:
    """The work under way. Git is asked only about entries that could meet, and only once."""

    def __init__(self) -> None:
        self._asks_git = True
        self._files: Paths = {}  # changed by each task; under "", those on main
        self._matches: dict[tuple[Entries, str], set[str]] = {}

    @cached_property
    def _under_way(self) -> dict[Entries, list[str]]:
        landed = latest_merge_states().filter(state=Merging.LANDED).values("task")
        tasks = unfinished().exclude(status=TODO).exclude(owner="").exclude(id__in=landed)
        # A task locks no paths once it has passed the queue, nor while it waits for a person.
        unlocked = [*passed_tasks(), *tasks_awaiting_an_answer(), *escalated_tasks()]
        return _by_entries(tasks.exclude(status=BLOCKED).exclude(id__in=among(unlocked)))

    def without_git(self) -> "Overlaps":
        """Return a copy for a write, which reads the store again and keeps what git has said."""
        again = copy(self)
        again._asks_git = False
        vars(again).pop("_under_way", None)
        return again

    def add(self, task_id: str, entries: Sequence[str]) -> None:
        """Count a task as under way that is only about to be."""
        self._under_way.setdefault(tuple(entries), []).append(task_id)

    def first_of(self, task_id: str, entries: Sequence[str]) -> Overlap | None:
        """Return the first overlap with work under way, apart from that of the task's ancestors."""
        return next(self._overlaps(task_id, entries, self._under_way), None) if entries else None

    def sharing(
        self, task_id: str, entries: Sequence[str], others: Collection[str], changed: Paths
    ) -> list[str]:
        """Return those of the other tasks that share a file with these entries.

        `changed` has the paths that some of them have changed, so git need not be asked.
        """
        self._files |= {other: changed[other] for other in changed.keys() & others}
        found = _by_entries(Task.objects.filter(id__in=among(others))) if entries else {}
        return [overlap.task_id for overlap in self._overlaps(task_id, entries, found)]

    def _overlaps(
        self, task_id: str, entries: Sequence[str], tasks: dict[Entries, list[str]]
    ) -> Iterator[Overlap]:
        for theirs, others in tasks.items():
            if _may_meet(entries, theirs):
                for other in others:
                    path = other != task_id and self._shared(tuple(entries), theirs, other)
                    if path and not _is_ancestor(other, task_id):
                        yield Overlap(other, path)

    def _shared(self, ours: Entries, theirs: Entries, other: str) -> str:
        for inner, outer in ((ours, theirs), (theirs, ours)):
            for entry in _owning(inner):
                if _matching(outer, as_file_and_folder(entry)):
                    return entry
        for source in ("", other):
            if both := self._matched(ours, source) & self._matched(theirs, source):
                return min(both)
        return ""

    def _matched(self, entries: Entries, source: str) -> set[str]:
        if source not in self._files and self._asks_git:
            self._files[source] = _changed_by(source) if source else _files_on_main()
        if (entries, source) not in self._matches:
            self._matches[entries, source] = {*_matching(entries, self._files.get(source, []))}
        return self._matches[entries, source]


def in_handout_order(ready: QuerySet[Task]) -> list[ReadyTask]:
    """Return the tasks by priority, and then by how long a chain of tasks waits behind each."""
    found = [
        ReadyTask(*row) for row in ready.order_by(*QUEUE_ORDER).values_list(*ReadyTask._fields)
    ]
    chains = _chain_lengths() if len(found) > 1 else {}
    return sorted(found, key=lambda task: (task.priority, -chains.get(task.id, 0)))


def ready_in_parallel(role: str = "", *, limit: int = DEFAULT_LIMIT) -> Listing[TaskRow]:
    """Return the ready tasks that share no path with work under way, or with an earlier one."""
    overlaps, ids = Overlaps(), []
    for task in in_handout_order(ready_tasks(role)):
        if not overlaps.first_of(task.id, task.target_paths):
            overlaps.add(task.id, task.target_paths)
            ids.append(task.id)
    return listing_of(ids, limit)


def _chain_lengths() -> dict[str, int]:
    """Return the longest chain that waits behind each task, or behind its parent."""
    behind: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for child, parent in unfinished().exclude(parent=None).values_list("id", "parent"):
        behind[child][parent] = 0
    links = Dependency.objects.filter(task__in=unfinished(), depends_on__closed_at=None)
    for needed, waiting in links.values_list("depends_on", "task"):
        behind[needed][waiting] = 1
    lengths: dict[str, int] = {}
    for task_id in TopologicalSorter(behind).static_order():
        steps = behind.get(task_id, {}).items()
        lengths[task_id] = max((lengths[other] + step for other, step in steps), default=0)
    return lengths


def _by_entries(tasks: QuerySet[Task]) -> dict[Entries, list[str]]:
    found: dict[Entries, list[str]] = {}
    for task_id, entries in tasks.order_by(ID_ORDER).values_list("id", "target_paths"):
        found.setdefault(tuple(entries), []).append(task_id)
    return found


def _may_meet(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    stems = [fixed_start(entry) for entry in _owning(theirs)]
    return any(
        stem.startswith(other) or other.startswith(stem)
        for stem in map(fixed_start, _owning(ours))
        for other in stems
    )


def _owning(entries: Iterable[str]) -> list[str]:
    return [entry for entry in entries if not takes_out(entry)]


def _matching(entries: Entries, paths: list[str]) -> list[str]:
    with suppress(Refusal):  # `scope check` tells a task's holder of an entry that is no pattern.
        return matching(entries, paths)
    return []


def _is_ancestor(other: str, task_id: str) -> bool:
    line = [task_id]
    while line := stored_links(line[0], "parent"):
        if line[0] == other:
            return True
    return False


def _files_on_main() -> list[str]:
    with suppress(GitError):
        return git.files_in(main_branch().commit)
    return []


def _changed_by(task_id: str) -> list[str]:
    with suppress(GitError):
        if (task := get_task(task_id)).branch and (work := find_work(task)):
            return work.changes.paths
    return []
