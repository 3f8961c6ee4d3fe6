"""Getting a step of the crew ready in its worktree, and reading from the facts what it did."""

from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path

from notifications.delivery.inbox import inbox_item, record_shown, unread
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds import waits_of
from notifications.waits.ledger import facts_of
from notifications.waits.messages import messages
from notifications.waits.structs import MessageKind
from recipes.context.brief import builder_brief, note_briefed, render_brief, what_must_change
from recipes.context.stack.client_files import guides_for_a_step
from recipes.context.stack.fitting import Opening
from recipes.context.stack.giving import start_session
from recipes.loop.choosing import can_be_worked_on, is_handed_in, to_mend
from recipes.loop.next import OVERTAKEN
from recipes.loop.review import review_brief
from recipes.loop.steps import DueStep, steps_to_finish
from tasks import git
from tasks.actions.claim import claim
from tasks.actions.take_over import take_over
from tasks.actions.worktrees.folders import one_at_a_time, reserving
from tasks.actions.worktrees.kept import put_back, restore_settings, saved_work
from tasks.actions.worktrees.making import place_to_resume, place_to_start
from tasks.actions.worktrees.setting_up import SetUpFailed, set_up
from tasks.actions.worktrees.submodules import switch
from tasks.core.errors import Refusal, ShellCommand, suggest
from tasks.core.suggestions import Placeholder
from tasks.git.changes import missing_branch
from tasks.models import Answer, Event, Review, Step, StepStart, Task
from tasks.models.crew import BUILDING, StepEnding, StepKind, StepOutcome
from tasks.records.backlog import get_task
from tasks.records.contract import asked_of
from tasks.records.crew import StepRow, step_rows
from tasks.work.overlaps import Overlaps
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_config

_MOST_FILES = 20
# A brief gives the other kinds in its own words.
_QUOTED = (MessageKind.HANDOFF, MessageKind.COMPLETION_HANDBACK, MessageKind.REVERTED)
# These are read only by the kind of step that they call for.
_CALLS_FOR = {MessageKind.QUESTION: StepKind.MESSAGE, MessageKind.REVIEW_REQUEST: StepKind.REVIEW}


def get_ready(
    actor: Actor, due: DueStep, folder: Path, main: str, trusted: str, client: str
) -> str:
    """Bring the step's work into this clean worktree, and return its prompt.

    Its settings are those of the commit `trusted`, since an agent can move main. Return "" if
    another agent has taken the task meanwhile.
    """
    task, broken_set_up = get_task(due.task_id), ""
    if not _go_to_the_work(actor, due, task, folder, main):
        return ""
    try:
        set_up(folder)
    except SetUpFailed as failure:  # The task's own change may be the cause, so it goes on.
        if failure.interrupted:
            raise
        broken_set_up = failure.message
    task, builds = get_task(task.id), due.kind in BUILDING
    saved = saved_work(task).latest if builds else ""
    if saved:
        put_back(folder, saved)
    hidden = restore_settings(folder, trusted)

    facts, context = facts_of(task), RuleContext.read()
    said = messages(facts, waits_of(facts, context))
    quoted = [m for m in said if m.kind in _QUOTED and context.config.same(m.to, actor.role)]
    prompt = render_brief(
        "step",
        ask=suggest("ask", task.id, Placeholder.QUESTION),
        builds=builds,
        attempt=_last_attempt(due),
        is_put_back=bool(saved),
        hidden=hidden,
        guides=guides_for_a_step(folder),  # Its client loads none of them.
        unhide=ShellCommand(
            ["git", "update-index", "--no-skip-worktree", "--", *hidden[:_MOST_FILES]],
            ["git", "restore", "--", *hidden[:_MOST_FILES]],
        ),
        broken_set_up=broken_set_up,
        items=[inbox_item(message) for message in quoted],
    )
    with git.cached():
        brief = _brief(actor, due, facts, context, folder)
        # Before the packs are made, or they would say that nobody has told this agent.
        shown = unread(actor, actor.role, [facts])
        record_shown(actor, [m for m in shown if _CALLS_FOR.get(m.kind, due.kind) == due.kind])
        opening = Opening(f"{prompt}\n\n{brief}", task.id, is_a_step=True)
        stack = start_session(
            actor, role=actor.role, provider=client, task_id=task.id, opening=opening
        )
    if builds:
        note_briefed(actor, task.id)
    return stack.text


def _go_to_the_work(actor: Actor, due: DueStep, task: Task, folder: Path, main: str) -> bool:
    """Switch the worktree to the step's work, and return whether the task is still to be had."""
    if due.abandoned:
        return take_over(actor, due.abandoned, here=False, may_run=True) is not None
    if due.kind == StepKind.START:
        return _start(actor, due, task, folder)
    if due.kind in BUILDING:
        with one_at_a_time():
            _refuse_another_folder(task, place_to_resume(actor, task), folder)
        return True
    # A review is of what was submitted, and a question of the latest work.
    commits = [git.resolve(task.commit) if task.commit else "", git.branch_head(task.branch)]
    commit = next(filter(None, commits if due.kind == StepKind.REVIEW else commits[::-1]), main)
    switch(folder, commit, "--detach", commit)
    return True


def _start(actor: Actor, due: DueStep, task: Task, folder: Path) -> bool:
    """Claim the task last, so that a set-up that fails leaves it to be started."""
    with ExitStack() as stack:
        with one_at_a_time():
            stack.enter_context(reserving(task.id))
            place = place_to_start(actor, task, due.base.commit if due.base else "")
        _refuse_another_folder(task, place, folder)
        set_up(folder)
        try:
            with one_at_a_time():
                claim(actor, task.id, overlaps=Overlaps(), base=due.base)
        except Refusal as refusal:
            if refusal.code not in OVERTAKEN:
                raise
            return False
    return True


def _refuse_another_folder(task: Task, place: Path | None, folder: Path) -> None:
    if not place:
        raise missing_branch(task.branch, task.id)
    if place.resolve() != folder.resolve():
        raise Refusal("worktree_busy", f"The branch of {task.id} is checked out in {place}.")


def _brief(actor: Actor, due: DueStep, task: TaskFacts, context: RuleContext, folder: Path) -> str:
    if due.kind == StepKind.REVIEW:
        return review_brief(actor, task).text
    if due.kind == StepKind.MESSAGE:
        questions = [
            (question, suggest("answer", question.id, Placeholder.ANSWER))
            for question in task.open_questions
            if context.config.same(question.to, actor.role)
        ]
        asked = asked_of(get_task(task.id))
        return render_brief("answer", task=task, asked=asked, questions=questions)
    unmet = to_mend(task, context)
    revision = "" if unmet is None else what_must_change(actor, task, folder, unmet)
    return builder_brief(actor, task, folder, set(), revision)


def _last_attempt(due: DueStep) -> StepRow | None:
    """Return the task's last step, if that was for the same thing and left it undone."""
    earlier = step_rows(
        Step.objects.filter(task=due.task_id).exclude(ending=StepEnding.NOT_STARTED)
    )
    fruitless = takewhile(lambda step: step.outcome == StepOutcome.NOTHING, reversed(earlier))
    return next((step for step in fruitless if _is_alike(step.kind, step.actor, due)), None)


def _is_alike(kind: str, role: str, due: DueStep) -> bool:
    is_that_kind = due.kind in BUILDING if kind in BUILDING else due.kind == kind
    return is_that_kind and current_config().same(role, due.role)


def outcome_of(start: StepStart) -> StepOutcome:
    """Return what a step did. Whatever it ran, it did nothing if the same step is still due."""
    task, context = facts_of(get_task(start.task_id)), RuleContext.read()
    events = Event.objects.filter(task=task.id, id__gt=start.id, conversation=start.conversation)
    kinds = dict(events.values_list("id", "kind"))
    is_still_due = any(
        _is_alike(start.kind, start.actor, due) for due in steps_to_finish([task], context)
    )
    if not is_still_due:
        if start.kind == StepKind.REVIEW and Review.event_kind in kinds.values():
            return StepOutcome.REVIEWED
        if start.kind == StepKind.MESSAGE and Answer.event_kind in kinds.values():
            return StepOutcome.ANSWERED
    if any(question.id in kinds and not question.withdrawn for question in task.questions):
        return StepOutcome.ASKED
    if is_still_due or task.finished:
        return StepOutcome.NOTHING
    if not can_be_worked_on(task, context):
        return StepOutcome.BLOCKED
    is_submitted = start.kind in BUILDING and is_handed_in(task, context)
    return StepOutcome.SUBMITTED if is_submitted else StepOutcome.NOTHING
