"""`fairway land`: the one action that moves the main branch."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from tasks import git
from tasks.actions.closing import already_reported
from tasks.actions.guards import is_coordinator
from tasks.actions.queue import (
    Tester,
    Trial,
    main_to_land_on,
    named_with_needs,
    one_run_at_a_time,
    record_run,
)
from tasks.actions.queue_commits import Committer, Link, merge_in_order
from tasks.actions.sync import sync, withdraw_lapsed_pass
from tasks.core.errors import Refusal, ShellCommand, suggest
from tasks.core.git_process import GitError, find_tips
from tasks.core.graphs import leading_to
from tasks.core.text import a_few
from tasks.git.branches import fetch_if_asked, push_command
from tasks.git.changes import uncommitted
from tasks.git.checkouts import checkouts
from tasks.git.unsaved import operation_in
from tasks.models import Checkpoint
from tasks.models.landing import Queued
from tasks.records.backlog import get_task, is_finished
from tasks.store.transaction import write
from tasks.verdict.queue import Candidate, Pass, Queue, QueueItem, queue_candidates, queue_of
from tasks.verdict.recorded import last_merge_state
from tasks.verdict.results import stored_results
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_config


class LandedTask(Struct):
    task_id: str
    title: str
    commit: str  # that brought it in; empty in a dry run
    warnings: list[str]
    closed: bool = False
    kept_open_by: list[str] = []  # the gates that a landed task has yet to meet


class Landed(Struct):
    branch: str
    commit: str  # where that branch is now; empty if it has not moved
    landed: list[LandedTask]  # in a dry run, those that would land if the checks pass
    left: list[QueueItem]
    dry_run: bool = False
    runs: int = 0  # of the checks
    flaky: list[str] = []
    untested: list[str] = []  # the required checks that only GitHub runs, on each task alone
    main_failure: str = ""
    push: str = ""  # the command, if the branch is ahead of its upstream


def land(
    actor: Actor,
    task_ids: Sequence[str] = (),
    *,
    without: Sequence[str] = (),
    squash: bool = False,
    dry_run: bool = False,
    branch: str = "",
) -> Landed:
    """Test the queue unless its last result holds, move main to what passed, and close the tasks.

    With a `branch`, a new branch gets the commits, and main stays where it is.
    """
    _refuse_early(actor, branch)
    config = current_config()
    target = branch or config.fairway.main_branch
    with one_run_at_a_time():
        # 1. Choose the tasks.
        fetch_if_asked()
        with git.cached():
            main, before = main_to_land_on(), git.branch_head(target)
            standing = queue_of(candidates := queue_candidates(afresh=True))
            candidates = _apart_from(named_with_needs(candidates, task_ids), without)
            _keep_out_known_failures(candidates, standing)
            tester = Tester(main, candidates)
        if dry_run:
            links, unmerged = merge_in_order(main, tester.free, tester.earlier)
            would = [_landed_task(link._replace(commit="")) for link in links]
            return Landed(target, "", would, [*tester.left_out, *unmerged], dry_run=True)

        # 2. Test them together, and commit what passed as the user's own git would.
        tester.test(_trial_of(list(tester.earlier.values())) if standing.commit else None)
        links = record_run(actor, tester, Committer(main, squash=squash, as_user=True))
        result = Landed(target, "", [], tester.left_out, runs=tester.runs)
        result.flaky = sorted({*standing.flaky, *tester.flaky})
        result.main_failure = tester.main_failure
        if not links:
            return result

        # 3. Look at each verdict once more, and move the branch.
        result.commit = links[-1].commit
        if withdraw_lapsed_pass(afresh=True) != result.commit or git.branch_head(target) != before:
            message = f"{main.name} or a task changed meanwhile, so nothing has landed."
            raise Refusal(
                "changed_meanwhile",
                message,
                suggest("land", *task_ids, without=",".join(without), squash=squash, branch=branch),
            )
        _fast_forward(target, before, result.commit)

    # 4. Record the landings. If this is cut short, the next `sync` does it.
    result.landed = [_landed_task(link) for link in links]
    if branch:
        _record_branch(actor, links, branch)
    else:
        warnings = {(task.task_id, text) for task in result.landed for text in task.warnings}
        with already_reported(warnings):
            sync(actor)
        for task in result.landed:
            _note_outcome(task)
    result.untested = [check.name for check in config.checks if not check.run]
    result.push = push_command(find_tips(git.git, config.fairway.main_branch), branch)
    return result


def _refuse_early(actor: Actor, branch: str) -> None:
    if not is_coordinator(actor):
        message = "Only the coordinator may land, from outside every agent's worktree."
        raise Refusal("not_coordinator", message)
    if not git.check_ref(branch, "branch"):
        return
    if not git.git("check-ref-format", "--normalize", f"refs/heads/{branch}", ok=(0, 1)):
        raise Refusal("invalid_ref", f"{branch!r} is not a valid branch.")
    if git.branch_head(branch) or branch == current_config().fairway.main_branch:
        raise Refusal("branch_exists", f"The branch {branch} exists. Name a new one.")


def _apart_from(candidates: list[Candidate], task_ids: Sequence[str]) -> list[Candidate]:
    """Return the candidates without the named tasks, and without those that need one of them."""
    needs = {candidate.task.id: candidate.needs for candidate in candidates}
    held_back = leading_to([get_task(task_id).id for task_id in task_ids], needs)
    return [candidate for candidate in candidates if candidate.task.id not in held_back]


def _keep_out_known_failures(candidates: list[Candidate], standing: Queue) -> None:
    """Spare the checks each task that the queue has left out, if nothing has changed since."""
    items = {item.task_id: item for item in standing.items}
    for candidate in candidates:
        item = items[candidate.task.id]
        if item.state not in (Queued.UNTESTED, Queued.PASSED) and not item.outdated:
            candidate.obstacle = item


def _trial_of(passes: list[Pass]) -> Trial:
    return Trial(passes[-1].tree, frozenset[str]().union(*(row.commands for row in passes)))


def _fast_forward(branch: str, before: str, commit: str) -> None:
    """Move the branch, with the files of a worktree that has it checked out, or change nothing."""
    folder = checkouts().get(branch)
    if folder and (operation := operation_in(folder)):
        message = f"{folder} is in the middle of {operation}, so nothing has landed."
        raise Refusal("checkout_busy", message, ShellCommand(["git", "-C", str(folder), "status"]))
    # These overrule every setting that could stash, squash, or replace an ignored file.
    options = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--quiet")
    try:
        if folder:
            git.git("merge", *options, commit, cwd=folder)
        else:
            git.git("update-ref", "-m", "fairway land", f"refs/heads/{branch}", commit, before)
    except GitError as error:
        cause = f"{error.message} Once that is mended"
        if folder and (files := _files_in_the_way(folder, commit)):
            cause = (
                f"It would overwrite what is not committed in {folder}: {a_few(files)}. "
                "Once you have stashed, moved or committed that"
            )
        raise Refusal("not_moved", f"Nothing has landed. {cause}, run `land` again.") from None


def _files_in_the_way(folder: Path, commit: str) -> list[str]:
    """Return the checkout's edited, untracked and ignored files that the commit would replace."""
    arriving = git.listed_by("diff-tree", "-r", "--name-only", "-z", "HEAD", commit, cwd=folder)
    tracked = {*git.files_in(git.head_of(folder))}
    edited = {file.path for file in uncommitted(folder)}
    return [
        path
        for path in arriving
        if path in edited or (path not in tracked and (folder / path).is_file())
    ]


def _record_branch(actor: Actor, links: list[Link], branch: str) -> None:
    with write(actor) as writer:
        for link in links:
            task_id, head = link.candidate.task.id, link.candidate.head
            writer.append(
                Checkpoint.put_on_a_branch(
                    task_id, head=head, branch=branch, commit=link.commit, by=actor.role
                )
            )


def _landed_task(link: Link) -> LandedTask:
    candidate = link.candidate
    return LandedTask(candidate.task.id, candidate.task.title, link.commit, candidate.warnings)


def _note_outcome(landed: LandedTask) -> None:
    landed.closed = is_finished(task := get_task(landed.task_id))
    if not landed.closed and (state := last_merge_state(task)):
        landed.kept_open_by = [str(gate) for gate in stored_results(state.checks) if not gate.ok]
