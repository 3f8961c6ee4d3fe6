"""What the crew does beside its steps: testing the queue, and the rounds of `up`."""

from collections.abc import Callable
from datetime import timedelta

from cli.command import recording_verdicts
from cli.up.rounds import one_round, say
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.merging import is_approved, is_sent_back
from tasks.actions.queue import run_queue
from tasks.actions.sync import sync_if_possible
from tasks.core import times
from tasks.core.child import Forked
from tasks.core.errors import warn
from tasks.core.files import is_locked
from tasks.core.text import a_few
from tasks.records.stacks import passed_tasks
from tasks.store.keeping import up_lock
from tasks.workspace.actors import CREW

# No event tells of a deferral that ends, a holder that has now been gone for long, or a commit.
ROUND = timedelta(seconds=15)


class Chores:
    def __init__(self, fork: Callable[[Callable[[], object]], Forked]) -> None:
        self.faults = 0  # tests of the queue in a row that could not be made
        self._fork = fork
        self._round: Forked | None = None
        self._test: Forked | None = None
        self._next_round = times.now()
        self._has_had_its_last_round = False
        self._tried: set[object] = set()  # approvals, each as it stood at the last test
        self._main = ""

    @property
    def processes(self) -> list[Forked]:
        return [process for process in (self._round, self._test) if process]

    @property
    def round_is_due(self) -> bool:
        return times.now() >= self._next_round

    def collect(self) -> bool:
        """Return whether a chore has ended since the last call."""
        before = len(self.processes)
        if self._round and self._round.has_ended():
            self._round = None
        if self._test and self._test.has_ended():
            self.faults = self.faults + 1 if self._test.failed else 0
            self._tried = set() if self._test.failed else self._tried
            self._test = None
        return len(self.processes) < before

    def start_what_is_due(self, tasks: list[TaskFacts], context: RuleContext, main: str) -> None:
        """Start a round if one is due, and a test if an approval is new or main has moved."""
        if self.round_is_due and is_locked(up_lock()):  # `up` makes the rounds.
            self._next_round = times.now() + ROUND
        elif self.round_is_due:
            self._start_round()
        if self._test:
            return
        approved = [task for task in tasks if _awaits_the_queue(task, context)]
        approvals: set[object] = {_as_it_stands(task) for task in approved}
        has_moved = bool(self._main) and main != self._main and bool(approved or passed_tasks())
        if approvals - self._tried or has_moved:
            must_sync = has_moved or any(task.no_change for task in approved)
            self._test = self._fork(lambda: _test_the_queue(must_sync=must_sync))
            self.note_work()
        self._tried, self._main = approvals, main

    def note_work(self) -> None:
        self._has_had_its_last_round = False

    def start_a_last_round(self) -> bool:
        """Start a round unless the last work has had one, and return whether it was started.

        It may bring more work, such as a branch that was changed after its approval.
        """
        if self._has_had_its_last_round:
            return False
        self._has_had_its_last_round = True
        self._start_round()
        return True

    def _start_round(self) -> None:
        self._next_round = times.now() + ROUND
        self._round = self._round or self._fork(_make_a_round)


def _make_a_round() -> None:
    if is_locked(up_lock()):  # `up` does the rest.
        sync_if_possible(CREW)
    else:
        one_round()


def _awaits_the_queue(task: TaskFacts, context: RuleContext) -> bool:
    return is_approved(task, context) and not task.has_passed and not is_sent_back(task, context)


def _as_it_stands(task: TaskFacts) -> object:
    facts = (*task.reviews, *task.moves, *task.handoffs)
    gates = tuple(gate.name for gate in task.unmet_gates)
    return task.id, task.commit, max(fact.id for fact in facts), gates


def _test_the_queue(*, must_sync: bool) -> None:
    with recording_verdicts():
        if must_sync:  # That closes what has landed, and what has nothing to land.
            sync_if_possible(CREW)
        before, result = passed_tasks(), run_queue(CREW)
        if result.commit and not result.command:  # A task changed meanwhile, so none passed.
            result = run_queue(CREW)
    if new := [task_id for task_id in result.passed if task_id not in before]:
        say(f"{a_few(new, 12)} passed the queue")
    for item in result.failed:
        say(f"{item.task_id} was left out of the queue: {item.reason}")
    if result.main_failure:
        warn(result.main_failure)
