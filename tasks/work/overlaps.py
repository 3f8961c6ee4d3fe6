"""Whether two tasks would change the same files, going by their `target_paths`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from tasks import git
from tasks.backlog.graph import stored_links
from tasks.backlog.selectors import ID_ORDER, get_task, unfinished
from tasks.config import TODO
from tasks.errors import Refusal
from tasks.lanes.branches import main_branch
from tasks.lanes.work import find_work
from tasks.models import MergeState
from tasks.models.proof import Merging
from tasks.patterns import as_file_and_folder, fixed_start, matching, takes_out

Entries = tuple[str, ...]


class Overlap(NamedTuple):
    task_id: str  # the other task
    path: str  # one that both match

    def __str__(self) -> str:
        return f"shares {self.path} with {self.task_id}, which is under way"


class Overlaps:
    """The work under way. Git is asked only about entries that could meet, and only once."""

    def __init__(self) -> None:
        self._asks_git = True
        self._files: dict[str, list[str]] = {}  # changed by each task; under "", those on main
        self._matches: dict[tuple[Entries, str], set[str]] = {}

    @cached_property
    def _under_way(self) -> dict[Entries, list[str]]:
        states = MergeState.objects.filter(task=OuterRef("task"), id__gt=OuterRef("id"))
        landed = MergeState.objects.filter(~Exists(states), state=Merging.LANDED).values("task")
        tasks = unfinished().exclude(status=TODO).exclude(owner="").exclude(id__in=landed)
        found: dict[Entries, list[str]] = {}
        for task_id, entries in tasks.order_by(ID_ORDER).values_list("id", "target_paths"):
            found.setdefault(tuple(entries), []).append(task_id)
        return found

    def without_git(self) -> "Overlaps":
        """For a write: the store as it is now, and what git has said so far."""
        again = copy(self)
        again._asks_git = False
        vars(again).pop("_under_way", None)
        return again

    def add(self, task_id: str, entries: Sequence[str]) -> None:
        """Count a task as under way that is only about to be."""
        self._under_way.setdefault(tuple(entries), []).append(task_id)

    def first_of(self, task_id: str, entries: Sequence[str]) -> Overlap | None:
        """A parent's paths take in those of its children, so it is no obstacle to them."""
        for theirs, others in self._under_way.items() if entries else ():
            if _may_meet(entries, theirs):
                for other in others:
                    path = other != task_id and self._shared(tuple(entries), theirs, other)
                    if path and not _is_above(other, task_id):
                        return Overlap(other, path)
        return None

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
            self._files[source] = _changed_by(source) if source else _on_main()
        if (entries, source) not in self._matches:
            self._matches[entries, source] = {*_matching(entries, self._files.get(source, []))}
        return self._matches[entries, source]


def _may_meet(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    stems = [fixed_start(entry) for entry in _owning(theirs)]
    return any(
        one.startswith(other) or other.startswith(one)
        for one in map(fixed_start, _owning(ours))
        for other in stems
    )


def _owning(entries: Iterable[str]) -> list[str]:
    return [entry for entry in entries if not takes_out(entry)]


def _matching(entries: Entries, paths: list[str]) -> list[str]:
    with suppress(Refusal):  # `scope check` tells a task's holder of an entry that is no pattern.
        return matching(entries, paths)
    return []


def _is_above(other: str, task_id: str) -> bool:
    line = [task_id]
    while line := stored_links(line[0], "parent"):
        if line[0] == other:
            return True
    return False


def _on_main() -> list[str]:
    with suppress(git.GitError):
        listed = git.git("ls-tree", "-r", "-z", "--name-only", "--full-tree", main_branch().commit)
        return listed.split("\0")[:-1]
    return []


def _changed_by(task_id: str) -> list[str]:
    with suppress(git.GitError):
        if (task := get_task(task_id)).branch and (work := find_work(task)):
            return work.changes.paths
    return []
