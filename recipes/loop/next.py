"""`fairway next`: the one thing that an agent should do now.

In order: read a message, revise what was sent back, continue a task, review one, take one over from
an agent that has gone, or start one.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from notifications.delivery.inbox import InboxItem, inbox_item, record_shown, unread
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.handbacks import generic_waits
from notifications.waits.ledger import facts_of, load_facts, waiting_tasks
from notifications.waits.merging import is_sent_back, merge_state, queue_failure
from notifications.waits.messages import Message
from notifications.waits.reviews import review_waits
from notifications.waits.structs import Action, MessageKind
from recipes.context.brief import (
    builder_brief,
    changed_acceptance,
    has_its_brief,
    moved_text,
    next_command,
    note_briefed,
    open_findings,
    render_brief,
    what_must_change,
    where_it_stands,
)
from recipes.loop.idle import idle_text
from recipes.loop.review import review_brief
from tasks import git
from tasks.actions.claim import claim, take_up
from tasks.actions.guards import may_approve
from tasks.actions.sessions import note_present, notice_departures
from tasks.actions.stacking import NoBase, base_to_start_from, restack
from tasks.actions.submit import left_to_submit
from tasks.actions.take_over import can_take_over, note_told_of_move, take_over
from tasks.actions.worktrees.folders import one_at_a_time, reserved, reserving
from tasks.actions.worktrees.making import NOT_SWITCHED, place_to_resume, place_to_start
from tasks.actions.worktrees.setting_up import set_up
from tasks.core import times
from tasks.core.errors import Refusal
from tasks.core.git_process import GitError, without_hooks
from tasks.git.checkouts import checkouts
from tasks.models import StackBase, Task
from tasks.models.proof import Merging
from tasks.records.backlog import get_task
from tasks.records.escalations import released_from
from tasks.records.holders import Claim, claims_on, holds, tasks_held_by, untold_losses
from tasks.records.readiness import ready_tasks
from tasks.records.reviews import FindingRow
from tasks.store.opening import wait_for
from tasks.work.overlaps import Overlaps, in_handout_order
from tasks.workspace.actors import Actor
from tasks.workspace.config import BLOCKED, REVIEW
from tasks.workspace.current import current_config, current_workspace, working_in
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
_OVERTAKEN = ("already_claimed", "task_not_ready", "task_finished")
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
    above = (
        render_brief("messages", items=[inbox_item(message) for message in quoted])
        if quoted
        else ""
    )
    yield Next(
        kind=step.kind,
        task_id=step.task.id if step.task else None,
        worktree=str(step.folder) if step.folder else None,
        text=f"{above}\n\n{step.text}".strip(),
        items=[inbox_item(message) for message in (*quoted, *step.covered)],
        findings=open_findings(step.task) if step.task and step.kind == NextKind.REVISE else [],
    )
    record_shown(actor, [*quoted, *step.covered])
    note_told_of_move(actor, [*step.lost])
    if step.task and step.is_brief:
        note_briefed(actor, step.task.id)


class _Turn:
    """One look at the store, and the first thing in it that is the actor's to do."""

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
            or self._revise()
            or self._continue()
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

    def _revise(self, among: list[TaskFacts] | None = None) -> _Step | None:
        for task in self.mine if among is None else among:
            if (unmet := self._to_mend(task)) is not None:
                folder, obstacle = self._resume(task)
                text = self._revision(task, folder, obstacle, unmet)
                return _Step(NextKind.REVISE, text, task, folder, self._unread(task, *SENT_BACK))
        return None

    def _to_mend(self, task: TaskFacts) -> list[str] | None:
        """Return None if the task needs no revision, and else the gates that call for one."""
        if not can_be_worked_on(task, self.context):
            return None
        sent_back = is_sent_back(task, self.context)
        is_handed_in = task.status == REVIEW and not sent_back
        gates = left_to_submit(get_task(task.id)) if is_handed_in else []
        unmet = [str(gate) for gate in gates]
        return unmet if sent_back or unmet or changed_acceptance(task) else None

    def _revision(
        self, task: TaskFacts, folder: Path | None, obstacle: str, unmet: list[str]
    ) -> str:
        conflict = merge_state(task, Merging.CONFLICT)
        base = self._current_base(task) if conflict or queue_failure(task) else None
        return what_must_change(
            self.actor, task, folder, conflict.base if conflict else "", obstacle, unmet, base
        )

    def _current_base(self, task: TaskFacts) -> StackBase | None:
        try:
            return restack(self.actor, get_task(task.id))
        except (NoBase, GitError):  # Merging main is then the best that it can do.
            return None

    def _continue(
        self, among: list[TaskFacts] | None = None, shown: set[int] | None = None
    ) -> _Step | None:
        at_work = filter(self._is_at_work, self.mine if among is None else among)
        branch = git.current_branch() if self.mine and not self.here else ""
        for task in sorted(at_work, key=lambda task: task.branch != branch):
            folder, obstacle = self._resume(task)
            if obstacle:
                return _Step(NextKind.CONTINUE, obstacle, task)
            if has_its_brief(task.id):
                text = where_it_stands(self.actor, task, folder)
                return _Step(NextKind.CONTINUE, text, task, folder)
            text = builder_brief(self.actor, task, folder, shown or set())
            return _Step(NextKind.CONTINUE, text, task, folder, is_brief=True)
        return None

    def _review(self) -> _Step | None:
        config, role = self.context.config, self.actor.role
        awaited = [
            (not wait.notification_blocked, wait.since, task)
            for task in self.tasks
            if task.status != BLOCKED and not task.finished and not config.same(task.owner, role)
            if not task.escalation
            if any(config.same(domain, role) for domain in task.review_domains)
            for wait in review_waits(task, self.context)
            if wait.blocking
            and wait.action != Action.ADDRESS_REVIEW
            and config.same(wait.domain, role)
        ]
        # Those that nobody has read come first, so that two reviewers take two tasks.
        in_turn = (task for *_, task in sorted(awaited, key=lambda row: row[:2]))
        reviewable = (
            task for task in in_turn if may_approve(self.actor, get_task(task.id), role, role)
        )
        if not (task := next(reviewable, None)):
            return None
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
        unmet = self._to_mend(task) if self._is_handed_in(task) else None
        revision = "" if unmet is None else self._revision(task, None, "", unmet)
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
        others = {
            task.id: task
            for task in self.tasks
            if task.seat and not task.finished and config.same(task.owner, self.actor.role)
            if not holds(self.actor, task)
        }
        for held in claims_on(others, now) if others else ():
            if not held.gone_since or not self._needs_a_holder(others[held.task_id]):
                continue
            if now < held.gone_since + config.sessions.take_over_after:
                if can_take_over(get_task(held.task_id), here=self.here):
                    self.abandoned.append(held)
            elif folder := take_over(self.actor, held, here=self.here, may_run=self.may_run):
                return held.task_id, folder
        return None

    def _needs_a_holder(self, task: TaskFacts) -> bool:
        is_at_work = can_be_worked_on(task, self.context) and not self._is_handed_in(task)
        return is_at_work or self._to_mend(task) is not None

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
                    with nullcontext() if self.may_run else without_hooks():
                        folder = None if self.here else place_to_start(self.actor, task, start)
                if folder:
                    set_up(folder, may_run=self.may_run)
                try:
                    self._claim(task, folder, overlaps, base)
                    return task.id, folder
                except Refusal as refusal:
                    if refusal.code not in _OVERTAKEN:
                        raise
                    overtaken.add(task.id)

    def _choose(
        self, overlaps: Overlaps, skipped: set[str]
    ) -> tuple[Task, StackBase | None] | None:
        """Return the first ready task that shares no file with work under way, and its base."""
        config, starting = current_config(), reserved()
        being_started = Task.objects.filter(id__in=starting)
        for task_id, paths in being_started.values_list("id", "target_paths"):
            overlaps.add(task_id, paths)
        self.passed_over = {}
        with git.cached():
            ready = ready_tasks(self.actor.role).exclude(id__in=starting | skipped)
            ready = ready.exclude(id__in=released_from(self.actor.seats))
            if config.same(self.actor.role, config.fairway.default_review_domain):
                # If the usual reviewer took a task that is for anybody, nobody could review it.
                ready = ready.exclude(role="")
            for row in in_handout_order(ready):
                if overlap := overlaps.first_of(row.id, row.target_paths):
                    self.passed_over[row.id] = str(overlap)
                    continue
                try:
                    return (task := get_task(row.id)), base_to_start_from(task, overlaps)
                except NoBase as refusal:
                    self.passed_over[row.id] = refusal.message
        return None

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
            with one_at_a_time(), nullcontext() if self.may_run else without_hooks():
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

    def _is_handed_in(self, task: TaskFacts) -> bool:
        # Where there is no such state as `review`, only its waits say that it is in review.
        has_no_state = REVIEW not in self.context.config.states.allowed
        return task.status == REVIEW or (has_no_state and bool(review_waits(task, self.context)))

    def _is_at_work(self, task: TaskFacts) -> bool:
        is_sent = self._is_handed_in(task)
        # Two worktrees that were made from one checkout may each have an agent.
        is_a_neighbours = (
            bool(self.actor.worktree)
            and task.seat != self.actor.seat
            and bool(task.caller)
            and task.caller != self.actor.seat
        )
        return can_be_worked_on(task, self.context) and not is_sent and not is_a_neighbours


def own_tasks(actor: Actor) -> list[TaskFacts]:
    """Return the facts of each task that the actor holds."""
    ids = [task.id for task in tasks_held_by(actor)]
    return load_facts(Task.objects.filter(id__in=ids)) if ids else []


def can_be_worked_on(task: TaskFacts, context: RuleContext) -> bool:
    """Return whether nothing keeps the task's holder from working on it."""
    same = context.config.same
    askees = (question.to for question in task.questions if not question.answer_id)
    if (
        task.status == BLOCKED
        or task.escalation
        or any(not same(role, task.owner) for role in askees)
    ):
        return False
    return not any(wait.open for wait in generic_waits(task, context))
