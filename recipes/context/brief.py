"""What a builder is told: a task's brief, where it stands, what must change, and what was sent."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from notifications.waits.facts import TaskFacts
from notifications.waits.merging import failed_checks, merge_state, queue_failure
from recipes.context.reading import TaskContext
from recipes.markdown import without_gaps
from tasks import git
from tasks.actions.stacking import NoBase, refused_bases, restack
from tasks.actions.take_over import copy_from_last_holder, saved_copies
from tasks.actions.worktrees.kept import saved_work
from tasks.core.errors import ShellCommand, suggest
from tasks.core.git_process import GitError
from tasks.core.privacy import mask
from tasks.core.suggestions import Suggestion
from tasks.core.templates import render_text
from tasks.core.text import a_few, counted
from tasks.git.changes import count_commits
from tasks.git.checkouts import checkouts, git_on
from tasks.git.unsaved import operation_in
from tasks.models import Event, Holding, RecordedPacket, Step, Task
from tasks.models.event import BRIEFED
from tasks.models.proof import Merging
from tasks.records.backlog import get_task
from tasks.records.contract import Difference, acceptance_to_revise, asked_of
from tasks.records.facts import counted_evidence, latest_results, recorded_packs
from tasks.records.holders import describe_holder
from tasks.store.transaction import write
from tasks.work.commits import find_work
from tasks.workspace.actors import Actor, StepActor, next_command, suggest_as
from tasks.workspace.current import current_config, current_workspace, holding_the_config

_APPLY_AGAIN = ("cherry-pick", "-x", "--mainline", "1")  # The last is for a merge.


@git.cached()
@holding_the_config()
def builder_brief(
    actor: Actor, facts: TaskFacts, folder: Path | None, left_out: set[int], revision: str = ""
) -> str:
    """Return a task's brief, without the questions in `left_out`, which are shown beside it.

    A `revision` is what must change, for a new holder of a task that was sent back.
    """
    context = TaskContext(task := get_task(facts.id), facts, actor)
    revert = context.revert
    # Each step of the crew is a new conversation, so each gets the whole brief.
    is_later_step = isinstance(actor, StepActor) and has_its_brief(task.id)
    packs = recorded_packs(task) if context.has(RecordedPacket) else []
    siblings = Event.objects.filter(kind=BRIEFED, task__parent=task.parent_id or "")
    return render_brief(
        "start",
        context=context,
        task=task,
        place=_place_text(task, folder),
        packs=[suggest_as(actor, "regression-pack", "show", pack) for pack in packs],
        parent=task.parent,
        parent_asked=task.parent and asked_of(task.parent),
        parent_detail=suggest("task-detail", task.parent_id),
        knows_parent=task.parent
        and siblings.filter(seat__in=actor.seats).exclude(task=task).exists(),
        has_parts=context.has_parts,
        split_from=context.split_from[:1],
        questions=[
            question
            for question in context.questions
            if question.is_answered and question.id not in left_out
        ],
        progress=_progress(context) if is_later_step or not _is_untouched(task) else [],
        copies=[str(copy) for copy in saved_copies(task)],
        restore=_restore_command(task, folder),
        saved=_saved_by_the_crew(actor, task, folder) if context.has(Step) else [],
        revision=revision,
        apply_again=revert and git_on(task.branch, checkouts(), *_APPLY_AGAIN, *revert.commits),
    )


@git.cached()
def where_it_stands(actor: Actor, facts: TaskFacts, folder: Path | None) -> str:
    context = TaskContext(task := get_task(facts.id), facts, actor)
    return render_brief(
        "continue",
        context=context,
        task=task,
        place=_place_text(task, folder),
        progress=_progress(context) or ["Nothing has been changed yet."],
    )


def what_must_change(
    actor: Actor,
    facts: TaskFacts,
    folder: Path | None,
    unmet: list[str],
    obstacle: str = "",
    *,
    stands_alone: bool = False,
) -> str:
    """Return why a task is back with its builder. `obstacle` is why it has no folder.

    Unless it `stands_alone`, it is a part of the whole brief, which has the place and the rules.
    """
    task, state = get_task(facts.id), merge_state(facts, Merging.CONFLICT)
    conflict, base = state.base if state else "", None
    if state or queue_failure(facts):
        with suppress(NoBase, GitError):  # Merging main is then the best that it can do.
            base = restack(actor, task)
    source = base.commit[:12] if base else conflict or current_config().fairway.main_branch
    return render_brief(
        "revise",
        context=TaskContext(task, facts, actor),
        task=task,
        place=obstacle or _place_text(task, folder),
        stands_alone=stands_alone,
        conflict=facts.merge_states[-1] if conflict else None,
        base=base,
        dropped=refused_bases(task) if base else [],
        merge="" if obstacle else git_on(task.branch, checkouts(), "merge", "--no-edit", source),
        operation=folder and operation_in(folder),
        unmet=unmet,
        acceptance_change=changed_acceptance(facts),
        failed_checks=failed_checks(facts),
        left_out=None if conflict else queue_failure(facts),
        can_submit=not obstacle,
    )


def moved_text(actor: Actor, tasks: list[Task]) -> str:
    """Return what an agent is told of the tasks that were taken over from it."""
    moves = [(task, describe_holder(task)) for task in tasks]
    return render_brief("moved", moves=moves, next=next_command(actor))


def changed_acceptance(facts: TaskFacts) -> Difference | None:
    """Return the lines that made an approval lapse, until the task is submitted again."""
    has_lapsed = any(review.lapsed for review in facts.reviews)
    return acceptance_to_revise(get_task(facts.id), facts.reviews) if has_lapsed else None


def has_its_brief(task_id: str) -> bool:
    """Return whether the task's holder has had its brief since the last claim."""
    kinds = (BRIEFED, Holding.event_kind)
    last = Event.objects.filter(task=task_id, kind__in=kinds).order_by("id").last()
    return last is not None and last.kind == BRIEFED


def note_briefed(actor: Actor, task_id: str) -> None:
    with write(actor) as writer:
        writer.log(BRIEFED, task_id=task_id)


def render_brief(template: str, **values: Any) -> str:
    return mask(without_gaps(render_text(f"briefs/{template}.md", values)))


def _place_text(task: Task, folder: Path | None) -> str:
    if not folder or not task.branch:
        return ""
    is_here = folder == current_workspace().worktree.resolve()
    return f"Work {'here' if is_here else f'in {folder}'}, on the branch {task.branch}."


def _restore_command(task: Task, folder: Path | None) -> str:
    """Return the command that brings in the saved files. Later it could overwrite newer work."""
    copy = copy_from_last_holder(task)
    if not (copy and folder) or has_its_brief(task.id):
        return ""
    return ShellCommand(["cp", "-RP", f"{copy}/.", str(folder)])


def _saved_by_the_crew(actor: Actor, task: Task, folder: Path | None) -> list[Suggestion]:
    """Return a command for each piece of work that a step of the crew did not commit."""
    saved = saved_work(task)
    found = [
        Suggestion("To see what a step left elsewhere", f"git log --stat -3 {commit}")
        for commit in saved.elsewhere
    ]
    # The crew puts it back for its own steps. Later it could overwrite newer work.
    if saved.latest and folder and not isinstance(actor, StepActor) and not has_its_brief(task.id):
        restore = ShellCommand(["git", "-C", str(folder), "restore", "--source", saved.latest, "."])
        found.append(Suggestion("To bring in the last step's, before you change anything", restore))
    return found


def _is_untouched(task: Task) -> bool:
    """Return whether the task is on its first claim, and its branch is where that began."""
    claims = list(Holding.objects.filter(task=task).values_list("commit", flat=True)[:2])
    return claims == [git.branch_head(task.branch)]


def _progress(context: TaskContext) -> list[str]:
    """Describe what has been done on the task so far, by anybody."""
    task, lines = context.task, []
    try:
        changes = work.changes if (work := find_work(task)) else None
    except GitError as error:
        changes, lines = None, [error.message]
    if changes and changes.committed:
        commits = counted(count_commits(changes.head, since=changes.merge_base), "commit")
        paths = [
            file.path for file in changes.files if file.added is not None or not file.uncommitted
        ]
        lines.append(f"Committed, in {commits}: {a_few(paths)}")
    if changes and (paths := [file.path for file in changes.files if file.uncommitted]):
        lines.append(f"Not committed: {a_few(paths)}")
    failing = [row for row in latest_results(counted_evidence(task)) if row.failed]
    lines += [f"Failed when last run: {row.command_text}" for row in failing[:3]]
    if context.checkpoint:
        lines.append(f"Last checkpoint: {context.checkpoint.summary}")
    return lines
