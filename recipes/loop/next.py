"""`fairway next`: the one thing that an agent should do now."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from notifications.delivery.inbox import inbox_item, record_shown, unread
from notifications.delivery.messages import Message
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.ledger import facts_of, load, waiting_tasks
from notifications.waits.merging import is_sent_back, merge_state
from notifications.waits.reviews import review_waits
from notifications.waits.structs import MessageKind
from recipes.briefs import building
from recipes.briefs.idling import idle_text
from recipes.briefs.own import SENT_BACK, is_free
from recipes.briefs.rendering import next_command, render
from recipes.briefs.reviewing import review_brief
from recipes.briefs.starting import start_next
from recipes.briefs.structs import Next, NextKind
from tasks import git, times
from tasks.actors import Actor
from tasks.backlog.claims import take_up
from tasks.backlog.holders import holds
from tasks.backlog.overlaps import Overlap
from tasks.backlog.selectors import get_task
from tasks.checks.submitting import left_to_submit
from tasks.config import BLOCKED, REVIEW
from tasks.contract.guards import may_approve
from tasks.errors import Refusal
from tasks.lanes.checkouts import checkouts
from tasks.models.proof import Merging
from tasks.store.waiting import wait_for
from tasks.workspace import current_workspace
from tasks.worktrees.locks import one_at_a_time
from tasks.worktrees.places import NOT_SWITCHED, place_to_resume
from tasks.worktrees.setting_up import set_up

MESSAGES = 5  # The rest come with the next call.
_FOR_THE_AGENT = (
    MessageKind.ANSWER,
    MessageKind.QUESTION,
    MessageKind.HANDOFF,
    MessageKind.COMPLETION_HANDBACK,
    MessageKind.REVERTED,
)


class _Step(NamedTuple):
    kind: NextKind
    text: str
    task: TaskFacts | None = None
    folder: Path | None = None
    told: tuple[Message, ...] = ()  # what its text says in its own words
    quoted: tuple[Message, ...] = ()  # what is shown above its text
    briefs: bool = False


@contextmanager
def next_step(
    actor: Actor,
    *,
    wait: timedelta | None = None,
    here: bool = False,
    may_run: bool = True,
    called_at: datetime | None = None,
) -> Iterator[Next]:
    """What it gives counts as delivered only if the block ends well.

    Without `may_run`, it runs none of the project's programs.
    """
    here = here or not current_workspace().git_dir
    called_at, turns = called_at or times.now(), list[_Turn]()

    def look() -> list[_Step]:
        turns[:] = [turn := _Turn(actor, here, may_run, called_at)]
        return [step] if (step := turn.first_step()) else []

    found = look() if wait is None else wait_for(look, wait)
    if not turns:  # The store could not be reached.
        found = look()
    turn = turns[0]
    step = found[0] if found else turn.idle()
    if step.task and step.folder and step.kind != NextKind.REVIEW:
        take_up(actor, step.task.id)
    quoted = [
        *[one for one in turn.inbox if one.kind == MessageKind.APPROVAL][:MESSAGES],
        *step.quoted,
    ]
    above = render("messages", items=[inbox_item(one) for one in quoted]) if quoted else ""
    yield Next(
        kind=step.kind,
        task_id=step.task.id if step.task else None,
        worktree=str(step.folder) if step.folder else None,
        text=f"{above}\n\n{step.text}".strip(),
        items=[inbox_item(one) for one in (*quoted, *step.told)],
        findings=building.open_findings(step.task)
        if step.task and step.kind == NextKind.REVISE
        else [],
    )
    record_shown(actor, [*quoted, *step.told])
    if step.task and step.briefs:
        building.note_briefed(actor, step.task.id)


class _Turn:
    """One look at the store, and the first thing in it that is the actor's to do."""

    def __init__(self, actor: Actor, here: bool, may_run: bool, called_at: datetime) -> None:
        self.actor, self.here, self.may_run, self.clock = actor, here, may_run, Clock.read()
        self.tasks = load(waiting_tasks())
        self.inbox = unread(actor, actor.role, self.tasks)
        self.mine = [task for task in self.tasks if self._is_mine(task, called_at)]
        self.passed_over: dict[str, Overlap] = {}
        self.not_switched = ""  # why this worktree cannot take the task that is ready

    def first_step(self) -> _Step | None:
        return (
            self._message() or self._revise() or self._continue() or self._review() or self._start()
        )

    def idle(self) -> _Step:
        text = idle_text(self.actor, self.mine, self.passed_over, self.not_switched)
        return _Step(NextKind.IDLE, text)

    def _message(self) -> _Step | None:
        if not (
            quoted := tuple(one for one in self.inbox if one.kind in _FOR_THE_AGENT)[:MESSAGES]
        ):
            return None
        about = [task for task in self.mine if task.id in {one.task.id for one in quoted}]
        answers = {one.concern.source_id or 0 for one in quoted}
        asks_something = any(one.kind == MessageKind.QUESTION for one in quoted)
        freed = None if asks_something else self._revise(about) or self._continue(about, answers)
        rest = _Step(NextKind.MESSAGE, f"Then: {next_command(self.actor)}", quoted[0].task)
        return (freed or rest)._replace(kind=NextKind.MESSAGE, quoted=quoted)

    def _revise(self, among: list[TaskFacts] | None = None) -> _Step | None:
        for task in self.mine if among is None else among:
            if not is_free(task, self.clock):
                continue
            conflict = merge_state(task, Merging.CONFLICT)
            sent_back = is_sent_back(task, self.clock)
            is_handed_in = task.status == REVIEW and not sent_back
            gates = left_to_submit(get_task(task.id)) if is_handed_in else []
            unmet = [str(gate) for gate in gates]
            if sent_back or unmet or building.changed_acceptance(task):
                folder, obstacle = self._resume(task)
                text = building.what_must_change(
                    self.actor, task, folder, conflict.base if conflict else "", obstacle, unmet
                )
                return _Step(NextKind.REVISE, text, task, folder, self._unread(task, *SENT_BACK))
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
            if building.has_its_brief(task.id):
                return _Step(
                    NextKind.CONTINUE,
                    building.where_it_stands(self.actor, task, folder),
                    task,
                    folder,
                )
            text = building.brief(self.actor, task, folder, shown or set())
            return _Step(NextKind.CONTINUE, text, task, folder, briefs=True)
        return None

    def _review(self) -> _Step | None:
        config, role = self.clock.config, self.actor.role
        awaited = [
            (not wait.notification_blocked, wait.since, task)
            for task in self.tasks
            if task.status != BLOCKED and not task.finished and not config.same(task.owner, role)
            if any(config.same(domain, role) for domain in task.review_domains)
            for wait in review_waits(task, self.clock)
            if wait.blocking
            and wait.action != Action.ADDRESS_REVIEW
            and config.same(wait.domain, role)
        ]
        # Those that nobody has read come first, so that two reviewers take two tasks.
        in_turn = (task for *_, task in sorted(awaited, key=lambda one: one[:2]))
        others = (
            task for task in in_turn if may_approve(self.actor, get_task(task.id), role, role)
        )
        if not (task := next(others, None)):
            return None
        text = review_brief(self.actor, task).text
        folder = checkouts().get(task.branch)
        return _Step(
            NextKind.REVIEW, text, task, folder, self._unread(task, MessageKind.REVIEW_REQUEST)
        )

    def _start(self) -> _Step | None:
        try:
            started = start_next(self.actor, here=self.here, may_run=self.may_run)
        except Refusal as refusal:
            # An agent that stopped halfway to ask something must be able to wait for the answer.
            if refusal.code != NOT_SWITCHED or not self.mine:
                raise
            self.not_switched = refusal.message
            return None
        self.passed_over = started.passed_over
        if not started.task_id:
            return None
        task = facts_of(get_task(started.task_id))
        folder = started.folder or current_workspace().worktree
        # Its brief has the answers and the requested changes that are waiting for its holder.
        said = (MessageKind.ANSWER, MessageKind.CHANGES_REQUESTED)
        told = tuple(one for one in unread(self.actor, task.owner, [task]) if one.kind in said)
        text = building.brief(self.actor, task, folder, set())
        return _Step(NextKind.START, text, task, folder, told, briefs=True)

    def _resume(self, task: TaskFacts) -> tuple[Path | None, str]:
        """Its folder, or else why this worktree could not be switched to it."""
        if self.here:
            return checkouts().get(task.branch) or current_workspace().worktree, ""
        try:
            with one_at_a_time(), nullcontext() if self.may_run else git.without_hooks():
                folder = place_to_resume(self.actor, get_task(task.id))
        except Refusal as refusal:
            if refusal.code != NOT_SWITCHED:
                raise
            return None, refusal.message
        if folder:
            set_up(folder, may_run=self.may_run)
        return folder or current_workspace().worktree, ""

    def _unread(self, task: TaskFacts, *kinds: MessageKind) -> tuple[Message, ...]:
        return tuple(one for one in self.inbox if one.task.id == task.id and one.kind in kinds)

    def _is_mine(self, task: TaskFacts, called_at: datetime) -> bool:
        actor = self.actor
        if task.finished or not task.seat or not holds(actor, task):
            return False
        # A task that was started from here while this call ran is another process's.
        return task.seat == actor.seat or (get_task(task.id).claimed_at or called_at) <= called_at

    def _is_at_work(self, task: TaskFacts) -> bool:
        config = self.clock.config
        # Where there is no such state as `review`, only its waits say that it is in review.
        is_sent = task.status == REVIEW or (
            REVIEW not in config.states.allowed and review_waits(task, self.clock)
        )
        # Two worktrees that were made from one checkout may each have an agent.
        is_next_door = (
            bool(self.actor.worktree)
            and task.seat != self.actor.seat
            and bool(task.caller)
            and task.caller != self.actor.seat
        )
        return is_free(task, self.clock) and not is_sent and not is_next_door
