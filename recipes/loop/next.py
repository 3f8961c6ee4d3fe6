"""`fairway next`: the one thing that an agent should do now."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from django.db.models import Q, QuerySet
from msgspec import Struct

from notifications.delivery.inbox import InboxItem, inbox_item, record_shown, unread
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.handbacks import generic_waits
from notifications.waits.kinds import waits_of
from notifications.waits.ledger import facts_of, load, waiting_tasks
from notifications.waits.merging import is_approved, is_sent_back, merge_obstacle, merge_state
from notifications.waits.messages import Message
from notifications.waits.reviews import review_waits
from notifications.waits.structs import Action, Kind, MessageKind
from recipes.context.brief import (
    builder_brief,
    changed_acceptance,
    has_its_brief,
    next_command,
    note_briefed,
    open_findings,
    render,
    what_must_change,
    where_it_stands,
)
from recipes.loop.review import review_brief
from recipes.markdown import excerpt, inline
from tasks import git
from tasks.actions.claim import claim, take_up
from tasks.actions.guards import may_approve
from tasks.actions.submit import left_to_submit
from tasks.actions.worktrees.folders import one_at_a_time, reserved, reserving
from tasks.actions.worktrees.making import NOT_SWITCHED, place_to_resume, place_to_start
from tasks.actions.worktrees.setting_up import set_up
from tasks.core import times
from tasks.core.errors import Refusal, suggest
from tasks.core.git_process import without_hooks
from tasks.core.text import status_words
from tasks.git.checkouts import checkouts
from tasks.models import Task
from tasks.models.proof import Merging
from tasks.records.backlog import QUEUE_ORDER, get_task, is_role, unfinished
from tasks.records.holders import holds, tasks_held_by
from tasks.records.readiness import obstacle_of, ready_tasks
from tasks.records.reviews import FindingRow
from tasks.store.opening import wait_for
from tasks.work.overlaps import Overlap, Overlaps, queue
from tasks.workspace.actors import Actor
from tasks.workspace.config import BLOCKED, REVIEW, TODO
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
_SHOWN = 5
# By the kind of an open wait on a task, what that task waits for.
_AWAITED = {
    Kind.QUESTION: "an answer from {}",
    Kind.REVIEW_WAIT: "a review by {}",
    Kind.REVIEW_COMPLETE: "the {} to merge it",
    Kind.AWAITING_MERGE: "the {} to merge it",
    Kind.LANDED_OPEN: "the {} to close it",
    Kind.WAIT: "what `wait add` named",
}


class NextKind(StrEnum):
    MESSAGE = "message"
    REVISE = "revise"
    CONTINUE = "continue"
    REVIEW = "review"
    START = "start"
    IDLE = "idle"


# MERGED
# `fairway next`: the one thing that an agent should do now.


class _Step(NamedTuple):
    kind: NextKind
    text: str
    task: TaskFacts | None = None
    folder: Path | None = None
    told: tuple[Message, ...] = ()  # what its text says in its own words
    quoted: tuple[Message, ...] = ()  # what is shown above its text
    briefs: bool = False


class Next(Struct):
    kind: NextKind
    task_id: str | None
    worktree: str | None  # where that task's work is to be done
    text: str
    items: list[InboxItem]  # the inbox items that it delivers
    findings: list[FindingRow]  # for `revise`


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
        findings=open_findings(step.task) if step.task and step.kind == NextKind.REVISE else [],
    )
    record_shown(actor, [*quoted, *step.told])
    if step.task and step.briefs:
        note_briefed(actor, step.task.id)


class _Turn:
    """One look at the store, and the first thing in it that is the actor's to do."""

    def __init__(self, actor: Actor, here: bool, may_run: bool, called_at: datetime) -> None:
        self.actor, self.here, self.may_run, self.context = actor, here, may_run, RuleContext.read()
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
        answers = {one.wait.source_id or 0 for one in quoted}
        asks_something = any(one.kind == MessageKind.QUESTION for one in quoted)
        freed = None if asks_something else self._revise(about) or self._continue(about, answers)
        rest = _Step(NextKind.MESSAGE, f"Then: {next_command(self.actor)}", quoted[0].task)
        return (freed or rest)._replace(kind=NextKind.MESSAGE, quoted=quoted)

    def _revise(self, among: list[TaskFacts] | None = None) -> _Step | None:
        for task in self.mine if among is None else among:
            if not is_free(task, self.context):
                continue
            conflict = merge_state(task, Merging.CONFLICT)
            sent_back = is_sent_back(task, self.context)
            is_handed_in = task.status == REVIEW and not sent_back
            gates = left_to_submit(get_task(task.id)) if is_handed_in else []
            unmet = [str(gate) for gate in gates]
            if sent_back or unmet or changed_acceptance(task):
                folder, obstacle = self._resume(task)
                text = what_must_change(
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
            if has_its_brief(task.id):
                return _Step(
                    NextKind.CONTINUE,
                    where_it_stands(self.actor, task, folder),
                    task,
                    folder,
                )
            text = builder_brief(self.actor, task, folder, shown or set())
            return _Step(NextKind.CONTINUE, text, task, folder, briefs=True)
        return None

    def _review(self) -> _Step | None:
        config, role = self.context.config, self.actor.role
        awaited = [
            (not wait.notification_blocked, wait.since, task)
            for task in self.tasks
            if task.status != BLOCKED and not task.finished and not config.same(task.owner, role)
            if any(config.same(domain, role) for domain in task.review_domains)
            for wait in review_waits(task, self.context)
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
        text = builder_brief(self.actor, task, folder, set())
        return _Step(NextKind.START, text, task, folder, told, briefs=True)

    def _resume(self, task: TaskFacts) -> tuple[Path | None, str]:
        """Its folder, or else why this worktree could not be switched to it."""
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
        return tuple(one for one in self.inbox if one.task.id == task.id and one.kind in kinds)

    def _is_mine(self, task: TaskFacts, called_at: datetime) -> bool:
        actor = self.actor
        if task.finished or not task.seat or not holds(actor, task):
            return False
        # A task that was started from here while this call ran is another process's.
        return task.seat == actor.seat or (get_task(task.id).claimed_at or called_at) <= called_at

    def _is_at_work(self, task: TaskFacts) -> bool:
        config = self.context.config
        # Where there is no such state as `review`, only its waits say that it is in review.
        is_sent = task.status == REVIEW or (
            REVIEW not in config.states.allowed and review_waits(task, self.context)
        )
        # Two worktrees that were made from one checkout may each have an agent.
        is_next_door = (
            bool(self.actor.worktree)
            and task.seat != self.actor.seat
            and bool(task.caller)
            and task.caller != self.actor.seat
        )
        return is_free(task, self.context) and not is_sent and not is_next_door


# MERGED
# Taking the best ready task that shares no file with other work, and giving it a worktree.


class Started(NamedTuple):
    task_id: str  # empty if there was none to start
    folder: Path | None
    passed_over: dict[str, Overlap]


def ready_for(actor: Actor) -> QuerySet[Task]:
    """The usual reviewer takes no task that is for anybody, since nobody could then review it."""
    config, tasks = current_config(), ready_tasks(actor.role)
    return (
        tasks.exclude(role="")
        if config.same(actor.role, config.fairway.default_review_domain)
        else tasks
    )


def start_next(actor: Actor, *, here: bool, may_run: bool) -> Started:
    """The claim comes last, so a set-up that fails or is killed leaves none."""
    overtaken: set[str] = set()
    while True:
        with ExitStack() as stack:
            with one_at_a_time():
                overlaps, passed_over = Overlaps(), dict[str, Overlap]()
                if not (task := _choose(actor, overlaps, overtaken, passed_over)):
                    return Started("", None, passed_over)
                stack.enter_context(reserving(task.id))
                folder = None if here else _place(actor, task, may_run)
            if folder:
                set_up(folder, may_run=may_run)
            try:
                _claim(actor, task, folder, overlaps)
                return Started(task.id, folder, passed_over)
            except Refusal as refusal:
                if refusal.code not in _OVERTAKEN:
                    raise
                overtaken.add(task.id)


def _choose(
    actor: Actor, overlaps: Overlaps, skipped: set[str], passed_over: dict[str, Overlap]
) -> Task | None:
    starting = reserved()
    for task_id, entries in Task.objects.filter(id__in=starting).values_list("id", "target_paths"):
        overlaps.add(task_id, entries)
    with git.cached():
        for one in queue(ready_for(actor).exclude(id__in=starting | skipped)):
            if not (overlap := overlaps.first_of(one.id, one.target_paths)):
                return get_task(one.id)
            passed_over[one.id] = overlap
    return None


def _place(actor: Actor, task: Task, may_run: bool) -> Path:
    with nullcontext() if may_run else without_hooks():
        return place_to_start(actor, task)


def _claim(actor: Actor, task: Task, folder: Path | None, overlaps: Overlaps) -> None:
    with one_at_a_time(), working_in(folder) if folder else nullcontext():
        record = None if actor.session else record_of(current_workspace().worktree)
        claim(actor, task.id, caller=record.caller if record else "", overlaps=overlaps)


# MERGED
# Which tasks are an agent's own, and which of those it can work on.


def own_tasks(actor: Actor) -> list[TaskFacts]:
    """Return the facts of each task that the actor holds."""
    ids = [task.id for task in tasks_held_by(actor)]
    return load(Task.objects.filter(id__in=ids)) if ids else []


def is_free(task: TaskFacts, context: RuleContext) -> bool:
    """Whether nothing keeps its holder from working on it."""
    same = context.config.same
    asking = (one for one in task.questions if not one.answer_id and not same(one.to, task.owner))
    return (
        task.status != BLOCKED
        and not any(asking)
        and not any(wait.open for wait in generic_waits(task, context))
    )


# MERGED
# What an agent with nothing to do is waiting for.


def idle_text(
    actor: Actor, mine: list[TaskFacts], passed_over: dict[str, Overlap], not_switched: str
) -> str:
    reasons = [_what_it_waits_for(task) for task in mine[:_SHOWN]]
    reasons += [
        f"{task_id} is ready, but {inline(str(overlap))}."
        for task_id, overlap in [*passed_over.items()][:_SHOWN]
    ]
    reasons += [inline(not_switched)] if not_switched else _not_ready(actor)
    lines = [f"Nothing to do now for {actor.role}.", *(f"- {reason}" for reason in reasons)]
    other = not actor.named_role and ready_tasks().exclude(role="").order_by(*QUEUE_ORDER).first()
    if other:
        lines.append(f"{other.id} is ready for {other.role}: {suggest('next', as_=other.role)}")
    elif reasons or _may_be_asked_to_review(actor):
        lines.append(f"To wait for work: {next_command(actor, wait=True)}")
    else:
        lines.append("No task is left for you, so you can stop.")
    return "\n".join(lines)


def _may_be_asked_to_review(actor: Actor) -> bool:
    config, named = current_config(), list(unfinished().values_list("review_domains", flat=True))
    usual = [config.fairway.default_review_domain, *(one.reviewer for one in config.review_routes)]
    return any(config.same(actor.role, name) for names in named for name in (*names, *usual))


def _what_it_waits_for(task: TaskFacts) -> str:
    waits = [row for row in waits_of(task, RuleContext.read()) if row.open and row.kind in _AWAITED]
    if task.unmet_gates and is_approved(task, RuleContext.read()):
        return f"{task.id} waits for the coordinator. {inline(merge_obstacle(task.unmet_gates))}"
    others = (row for row in waits if row.action != Action.ADDRESS_REVIEW)
    if awaited := dict.fromkeys(_AWAITED[row.kind].format(row.owner) for row in others):
        return f"{task.id} waits for {' and '.join(awaited)}."
    why = f": {inline(excerpt(task.moves[-1].reason, 200))}" if task.status == BLOCKED else "."
    return f"{task.id} is {status_words(task.status)}{why}"


def _not_ready(actor: Actor) -> Iterator[str]:
    tasks = unfinished().filter(status=TODO).filter(is_role("role", actor.role) | Q(role=""))
    leaves = tasks.exclude(id__in=unfinished().exclude(parent=None).values("parent"))
    for task in leaves.order_by(*QUEUE_ORDER)[:3]:
        if obstacle := obstacle_of(task):
            yield f"{task.id} is not ready: {obstacle.cause}."
