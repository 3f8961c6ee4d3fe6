"""Finding the most of the queue that passes together, in few runs of the checks."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from tasks import git
from tasks.checks.places import is_as_committed
from tasks.checks.process import new_log
from tasks.checks.running import prepared, run_to_its_end
from tasks.config import RequiredCheck
from tasks.files import write_file
from tasks.lanes.branches import Base
from tasks.models.facts import Result
from tasks.models.landing import Queued
from tasks.queue.lineup import Candidate
from tasks.queue.merging import Link, chain_of
from tasks.queue.structs import QueueItem
from tasks.text import a_few
from tasks.workspace import current_config
from tasks.worktrees.setting_up import SetUpFailed
from tasks.worktrees.submodules import SubmoduleFailed


class Failure(NamedTuple):
    what: str
    log: str


class Tester:
    """`passed` and `left_out` are its result, unless there is a `main_failure`."""

    def __init__(self, main: Base, candidates: list[Candidate], *, squash: bool) -> None:
        self.main, self._candidates, self._squash = main, candidates, squash
        self.passed: list[Link] = []
        self.left_out: list[QueueItem] = []
        self.failed_as: dict[str, str] = {}  # by task, the commit on which it failed
        self.main_failure = ""
        self._results: dict[tuple[str, tuple[str, ...]], Failure | None] = {}
        # The same on every commit, so that a check that fails on main is not blamed on a task.
        needed = {check for one in candidates for check in one.checks}
        self._shared = [check for check in current_config().checks if check in needed]

    @property
    def runs(self) -> int:
        return len(self._results)

    def test(self) -> None:
        failed: list[QueueItem] = []
        while True:
            rest = [one for one in self._candidates if one.task.id not in self.failed_as]
            links, unmerged = chain_of(self.main, rest, squash=self._squash)
            if not links or not self._failure(links):
                self.passed, self.left_out = links, [*failed, *unmerged]
                return
            count = self._shortest_that_fails(links)
            if count == 1 and (failure := self._failure([])):
                self.main_failure = (
                    f"{self.main.name} itself fails: {failure.what} See {failure.log}"
                )
                return
            failed.append(self._blame(links[:count]))

    def checks_for(self, links: Sequence[Link]) -> list[RequiredCheck]:
        own = (check for link in links for check in link.candidate.checks)
        by_command: dict[str, RequiredCheck] = {}
        for check in (*self._shared, *own):
            by_command.setdefault(check.run, check)
        return list(by_command.values())

    def _shortest_that_fails(self, links: list[Link]) -> int:
        """All of them fail. It starts after the most that are known to pass."""
        counts = range(len(links))
        known = [n for n in counts if self._results.get(self._key(links[:n]), True) is None]
        start = max(known, default=0) + 1
        return bisect_left(counts, True, start, key=lambda n: bool(self._failure(links[:n])))

    def _blame(self, links: list[Link]) -> QueueItem:
        *before, last = links
        failure, others = self._failure(links), [link.candidate.task.id for link in before]
        assert failure
        self.failed_as[last.candidate.task.id] = last.commit
        company = f" with {a_few(others, 12)}" if others else ""
        reason = f"merged onto {self.main.name}{company}, {failure.what}"
        return last.candidate.item(Queued.FAILED, reason.rstrip("."), tasks=others, log=failure.log)

    def _key(self, links: Sequence[Link]) -> tuple[str, tuple[str, ...]]:
        tree = links[-1].tree if links else git.tree_of(self.main.commit)
        return tree, tuple(check.run for check in self.checks_for(links))

    def _failure(self, links: Sequence[Link]) -> Failure | None:
        if (key := self._key(links)) not in self._results:
            commit = links[-1].commit if links else self.main.commit
            self._results[key] = _first_failure(commit, self.checks_for(links))
        return self._results[key]


def _first_failure(commit: str, checks: list[RequiredCheck]) -> Failure | None:
    try:
        with prepared(commit) as folder:
            for check in checks:
                if (run := run_to_its_end(folder, check, "queue")).result != Result.PASS:
                    return Failure(f"the check {check.name} fails. {run.notes}", run.log)
                if not is_as_committed(folder, commit):
                    return Failure(f"the check {check.name} changes tracked files.", run.log)
    except SetUpFailed as failure:
        return Failure("the set-up fails.", str(failure.log))
    except SubmoduleFailed as failure:
        write_file(log := new_log("queue-submodules"), failure.message)
        return Failure(f"the submodule {failure.path} cannot be checked out.", str(log))
    return None
