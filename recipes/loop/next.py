"""`fairway next`: the one thing that an agent should do now.

In order: read a message, revise what was sent back, continue a task, review one, take one over from
an agent that has gone, or start one.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from notifications.delivery.inbox import InboxItem, inbox_item, record_shown, unread
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.ledger import facts_of, load_facts, waiting_tasks
from notifications.waits.messages import Message
from notifications.waits.structs import MessageKind
from recipes.context.brief import (
    builder_brief,
    has_its_brief,
    moved_text,
    note_briefed,
    render_brief,
    what_must_change,
    where_it_stands,
)
from recipes.context.reading import open_findings
from recipes.loop.choosing import (
    abandoned_claims,
    awaited_reviews,
    first_to_start,
    is_handed_in,
    is_unfinished_work,
    to_mend,
)
from recipes.loop.idle import idle_text
from tasks import git
from tasks.actions.claim import claim, take_up
from tasks.actions.guards import may_approve
from tasks.actions.sessions import note_present, notice_departures
from tasks.actions.take_over import can_take_over, note_told_of_move, take_over
from tasks.actions.worktrees.folders import one_at_a_time, reserving
from tasks.actions.worktrees.making import NOT_SWITCHED, place_to_resume, place_to_start
from tasks.actions.worktrees.setting_up import set_up
from tasks.core import times
from tasks.core.errors import Refusal
from tasks.core.git_process import without_hooks
from tasks.git.checkouts import checkouts
from tasks.models import StackBase, StepStart, Task
from tasks.models.crew import StepKind
from tasks.records.backlog import get_task
from tasks.records.escalations import released_from
from tasks.records.holders import Claim, holds, tasks_held_by, untold_losses
from tasks.records.readiness import ready_tasks
from tasks.records.reviews import FindingRow
from tasks.store.opening import wait_for
from tasks.work.overlaps import Overlaps
from tasks.workspace.actors import Actor, StepActor, next_command
from tasks.workspace.current import (
    current_config,
    current_workspace,
    holding_the_config,
    working_in,
)
from tasks.workspace.worktree_record import record_of

MESSAGES = 5  # The rest come with the next call.
_FOR_THE_AGENT = (
    MessageKind.ANSWER,
    MessageKind.QUESTION,
    MessageKind.HANDOFF,
    MessageKind.COMPLETION_HANDBACK,
    MessageKind.REVERTED,
)
# How a claim fails when another machine, or `claim`, was quicker.
OVERTAKEN = ("already_claimed", "task_not_ready", "task_finished")
# The messages that `next` answers with `revise`.
SENT_BACK = (
    MessageKind.CHANGES_REQUESTED,
    MessageKind.CONFLICT,
    MessageKind.QUEUE_FAILED,
    MessageKind.UNMET_GATES,
    MessageKind.PULL_REQUEST_FAILED,
)


class NextKind(StrEnum):
    MESSAGE = "message"
    REVISE = "revise"
    CONTINUE = "continue"
    REVIEW = "review"
    START = "start"
    IDLE = "idle"


class Next(Struct):
    kind: NextKind
    task_id: str | None
    worktree: str | None  # where that task's work is to be done
    text: str
    items: list[InboxItem]  # the inbox items that it delivers
    findings: list[FindingRow]  # for `revise`


class _Step(NamedTuple):
    kind: NextKind
    text: str
    task: TaskFacts | None = None
    folder: Path | None = None
    covered: tuple[Message, ...] = ()  # messages that its text gives in its own words
    quoted: tuple[Message, ...] = ()  # messages that are shown above its text
    is_brief: bool = False
    lost: tuple[Task, ...] = ()  # the tasks that its text says have moved to another agent


@contextmanager
def next_step(
    actor: Actor,
    *,
    wait: timedelta | None = None,
    here: bool = False,
    may_run: bool = True,
    called_at: datetime | None = None,
) -> Iterator[Next]:
    """Yield the actor's next step, which counts as delivered only if the block ends well.

    Without `may_run`, none of the project's programs is run.
    """
    if isinstance(actor, StepActor):
        yield _own_step(actor)
        return
    here = here or not current_workspace().git_dir
    called_at, turns = called_at or times.now(), list[_Turn]()

    def look() -> list[_Step]:
        notice_departures(actor)
        turns[:] = [turn := _Turn(actor, here, may_run, called_at)]
        return [step] if (step := turn.first_step()) else []

    note_present(actor)
    # No event says that a process has died, or that a holder has now been gone for long enough.
    pause = min(max(current_config().sessions.take_over_after.total_seconds(), 1), 15)
    found = look() if wait is None else wait_for(look, wait, every=pause)
    if not turns:  # The store could not be reached.
        found = look()
    turn = turns[0]
    step = found[0] if found else turn.idle()
    if step.task and step.folder and step.kind != NextKind.REVIEW:
        take_up(actor, step.task.id)
    approvals = [message for message in turn.inbox if message.kind == MessageKind.APPROVAL]
    quoted = [*approvals[:MESSAGES], *step.quoted]
    items = [inbox_item(message) for message in quoted]
    above = render_brief("messages", items=items) if items else ""
    yield Next(
        kind=step.kind,
        task_id=step.task.id if step.task else None,
        worktree=str(step.folder) if step.folder else None,
        text=f"{above}\n\n{step.text}".strip(),
        items=[*items, *map(inbox_item, step.covered)],
        findings=open_findings(step.task) if step.task and step.kind == NextKind.REVISE else [],
    )
    record_shown(actor, [*quoted, *step.covered])
    note_told_of_move(actor, [*step.lost])
    if step.task and step.is_brief:
        note_briefed(actor, step.task.id)


def _own_step(actor: StepActor) -> Next:
    """Return the one thing that a step of the crew was started for. It gets no other work."""
    start = StepStart.objects.filter(conversation=actor.conversation, end=None).last()
    if not start:
        return Next(NextKind.IDLE, None, None, "This step of the crew is over, so stop.", [], [])
    what = f"{StepKind(start.kind).label} {start.task_id}"
    text = f"The crew started you to {what}, as your prompt says. When that is done, stop."
    return Next(
        NextKind(start.kind), start.task_id, str(current_workspace().worktree), text, [], []
    )


class _Turn:
    """One look at the store, and the first thing in it that is the actor's to do."""

    @holding_the_config()
    def __init__(self, actor: Actor, here: bool, may_run: bool, called_at: datetime) -> None:
        self.actor, self.here, self.may_run = actor, here, may_run
        self.context = RuleContext.read()
        self.tasks = load_facts(waiting_tasks())
        self.inbox = unread(actor, actor.role, self.tasks)
        self.mine = [task for task in self.tasks if self._is_mine(task, called_at)]
        self.passed_over: dict[str, str] = {}  # why each ready task was not started
        self.not_switched = ""  # why this worktree cannot take the task that is ready
        self.abandoned: list[Claim] = []  # those that the actor can soon take over

    def first_step(self) -> _Step | None:
        return (
            self._moved()
            or self._message()
            or self._revise(self.mine)
            or self._continue(self.mine, set())
            or self._review()
            or self._new_work()
        )

    def idle(self) -> _Step:
        text = idle_text(self.actor, self.mine, self.passed_over, self.not_switched, self.abandoned)
        return _Step(NextKind.IDLE, text)

    def _moved(self) -> _Step | None:
        if not (lost := untold_losses(self.actor)):
            return None
        text = moved_text(self.actor, lost)
        return _Step(NextKind.MESSAGE, text, facts_of(lost[0]), lost=tuple(lost))

    def _message(self) -> _Step | None:
        messages = [message for message in self.inbox if message.kind in _FOR_THE_AGENT]
        if not (quoted := tuple(messages[:MESSAGES])):
            return None
        about = [task for task in self.mine if task.id in {message.task.id for message in quoted}]
        answers = {message.wait.source_id or 0 for message in quoted}
        asks_something = any(message.kind == MessageKind.QUESTION for message in quoted)
        resumed = None if asks_something else self._revise(about) or self._continue(about, answers)
        fallback = _Step(NextKind.MESSAGE, f"Then: {next_command(self.actor)}", quoted[0].task)
        return (resumed or fallback)._replace(kind=NextKind.MESSAGE, quoted=quoted)

    def _revise(self, tasks: list[TaskFacts]) -> _Step | None:
        with git.cached():  # A builder may hold a whole night's passed tasks.
            gates = [(task, to_mend(task, self.context)) for task in tasks]
        for task, unmet in gates:
            if unmet is not None:
                folder, obstacle = self._resume(task)
                text = what_must_change(
                    self.actor, task, folder, unmet, obstacle, stands_alone=True
                )
                return _Step(NextKind.REVISE, text, task, folder, self._unread(task, *SENT_BACK))
        return None

    def _continue(self, tasks: list[TaskFacts], shown: set[int]) -> _Step | None:
        """Go on with one of the tasks. Its brief leaves out the questions that are `shown`."""
        at_work = filter(self._is_at_work, tasks)
        branch = git.current_branch() if self.mine and not self.here else ""
        for task in sorted(at_work, key=lambda task: task.branch != branch):
            folder, obstacle = self._resume(task)
            if obstacle:
                return _Step(NextKind.CONTINUE, obstacle, task)
            if has_its_brief(task.id):
                text = where_it_stands(self.actor, task, folder)
                return _Step(NextKind.CONTINUE, text, task, folder)
            text = builder_brief(self.actor, task, folder, shown)
            return _Step(NextKind.CONTINUE, text, task, folder, is_brief=True)
        return None

    def _review(self) -> _Step | None:
        config, role = self.context.config, self.actor.role
        for_role = partial(config.same, role)
        named = (task for task in self.tasks if any(map(for_role, task.review_domains)))
        awaited = awaited_reviews(named, self.context)
        in_turn = (task for task, domain in awaited if for_role(domain))
        reviewable = (
            task for task in in_turn if may_approve(self.actor, get_task(task.id), role, role)
        )
        if not (task := next(reviewable, None)):
            return None
        from recipes.loop.review import review_brief  # A builder never needs it.

        text = review_brief(self.actor, task).text
        requests = self._unread(task, MessageKind.REVIEW_REQUEST)
        return _Step(NextKind.REVIEW, text, task, checkouts().get(task.branch), requests)

    def _new_work(self) -> _Step | None:
        try:
            started = self._take_over() or self._claim_next()
        except Refusal as refusal:
            # An agent that stopped halfway to ask something must be able to wait for the answer.
            if refusal.code != NOT_SWITCHED or not self.mine:
                raise
            self.not_switched, self.passed_over = refusal.message, {}
            return None
        if not started:
            return None
        task_id, folder = started
        task, folder = facts_of(get_task(task_id)), folder or current_workspace().worktree
        unmet = to_mend(task, self.context) if is_handed_in(task, self.context) else None
        revision = "" if unmet is None else what_must_change(self.actor, task, None, unmet)
        # Its brief has the answers and the requested changes that are waiting for its holder.
        said = (MessageKind.ANSWER, *(SENT_BACK if revision else [MessageKind.CHANGES_REQUESTED]))
        inbox = unread(self.actor, task.owner, [task])
        covered = tuple(message for message in inbox if message.kind in said)
        text = builder_brief(self.actor, task, folder, set(), revision)
        kind = NextKind.REVISE if revision else NextKind.START
        return _Step(kind, text, task, folder, covered, is_brief=True)

    def _take_over(self) -> tuple[str, Path] | None:
        """Take a task whose holder has been gone for long enough. Return its id and its folder."""
        config, now = self.context
        others = [
            task
            for task in self.tasks
            if config.same(task.owner, self.actor.role) and not holds(self.actor, task)
        ]
        for held, free_at in abandoned_claims(others, self.context):
            if now < free_at:
                if can_take_over(get_task(held.task_id), here=self.here):
                    self.abandoned.append(held)
            elif folder := take_over(self.actor, held, here=self.here, may_run=self.may_run):
                return held.task_id, folder
        return None

    def _claim_next(self) -> tuple[str, Path | None] | None:
        """Give the best ready task a worktree, claim it, and return its id and that folder.

        The claim comes last, so a set-up that fails or is killed leaves none.
        """
        overtaken: set[str] = set()
        while True:
            with ExitStack() as stack:
                with one_at_a_time():
                    overlaps = Overlaps()
                    if not (chosen := self._choose(overlaps, overtaken)):
                        return None
                    task, base = chosen
                    start = base.commit if base else ""
                    stack.enter_context(reserving(task.id))
                    with without_hooks(unless=self.may_run):
                        folder = None if self.here else place_to_start(self.actor, task, start)
                if folder:
                    set_up(folder, may_run=self.may_run)
                try:
                    self._claim(task, folder, overlaps, base)
                    return task.id, folder
                except Refusal as refusal:
                    if refusal.code not in OVERTAKEN:
                        raise
                    overtaken.add(task.id)

    def _choose(
        self, overlaps: Overlaps, skipped: set[str]
    ) -> tuple[Task, StackBase | None] | None:
        config, self.passed_over = current_config(), {}
        with git.cached(), holding_the_config():
            ready = ready_tasks(self.actor.role).exclude(id__in=skipped)
            ready = ready.exclude(id__in=released_from(self.actor.seats))
            if not config.takes_any_task(self.actor.role):
                ready = ready.exclude(role="")
            return first_to_start(ready, overlaps, self.passed_over, set())

    def _claim(
        self, task: Task, folder: Path | None, overlaps: Overlaps, base: StackBase | None
    ) -> None:
        with one_at_a_time(), working_in(folder) if folder else nullcontext():
            record = None if self.actor.session else record_of(current_workspace().worktree)
            caller = record.caller if record else ""
            claim(self.actor, task.id, caller=caller, overlaps=overlaps, base=base)

    def _resume(self, task: TaskFacts) -> tuple[Path | None, str]:
        """Return the task's folder, or else why this worktree could not be switched to it."""
        if self.here:
            return checkouts().get(task.branch) or current_workspace().worktree, ""
        try:
            with one_at_a_time(), without_hooks(unless=self.may_run):
                folder = place_to_resume(self.actor, get_task(task.id))
        except Refusal as refusal:
            if refusal.code != NOT_SWITCHED:
                raise
            return None, refusal.message
        if folder:
            set_up(folder, may_run=self.may_run)
        return folder or current_workspace().worktree, ""

    def _unread(self, task: TaskFacts, *kinds: MessageKind) -> tuple[Message, ...]:
        about = (message for message in self.inbox if message.task.id == task.id)
        return tuple(message for message in about if message.kind in kinds)

    def _is_mine(self, task: TaskFacts, called_at: datetime) -> bool:
        actor = self.actor
        if task.finished or not task.seat or not holds(actor, task):
            return False
        # A task that was started from here while this call ran is another process's.
        return task.seat == actor.seat or (get_task(task.id).claimed_at or called_at) <= called_at

    def _is_at_work(self, task: TaskFacts) -> bool:
        # Two worktrees that were made from one checkout may each have an agent.
        is_a_neighbours = (
            bool(self.actor.worktree)
            and task.seat != self.actor.seat
            and bool(task.caller)
            and task.caller != self.actor.seat
        )
        return is_unfinished_work(task, self.context) and not is_a_neighbours


def own_tasks(actor: Actor) -> list[TaskFacts]:
    """Return the facts of each task that the actor holds."""
    return load_facts(task.id for task in tasks_held_by(actor))
