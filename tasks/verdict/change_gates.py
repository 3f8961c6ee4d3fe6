"""The gates on a task's commits: what they change, and their way to the main branch."""

from collections.abc import Iterator

from tasks.core.errors import ShellCommand, suggest
from tasks.core.git_process import TOO_LARGE
from tasks.core.suggestions import Placeholder
from tasks.core.text import a_few
from tasks.git import same_commit
from tasks.git.checkouts import git_on, recorded_checkouts
from tasks.git.pointers import Direction
from tasks.models import Task
from tasks.models.proof import LandingMethod, Reverted
from tasks.models.trackers import PullState
from tasks.records.landings import reopen_reverted
from tasks.records.reviews import ask_for_review
from tasks.verdict.results import Mender, Ruling, Stage, met, off, unknown, unmet, warning
from tasks.verdict.snapshot import Snapshot
from tasks.workspace.current import CONFIG, HOME


def git(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the gates that need git are on."""
    if not snapshot.config.gates.git:
        yield off("the config has git = false, so no change, boundary, merge or landing is checked")


def branch(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether git can tell where the task's work is."""
    problem = snapshot.git.problem
    if problem and (snapshot.task.branch or problem.code == "branch_moved"):
        yield unknown(problem.message, problem.hint)
    elif snapshot.scope_problem:
        yield unknown(snapshot.scope_problem.message, snapshot.scope_problem.hint)


def head(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the branch is at the submitted commit. Other gates judge the head itself."""
    task, work, at = snapshot.task, snapshot.git.work, snapshot.git.head[:12]
    if not work or not work.branch or work.landing or snapshot.stage == Stage.SUBMIT:
        return
    name = f"the branch {work.branch}"
    if work.branch != task.branch:
        name += f" (once {task.branch or 'no branch'})"
    if newer := snapshot.git.newer_head:
        yield warning(f"{name} has moved on to {newer[:12]}, and these gates are of {at}")
    elif task.commit and same_commit(task.commit, snapshot.git.head):
        yield met(f"{name} is at the task's commit, {at}")
    elif task.commit in snapshot.git.same_change:
        yield met(f"{name} is at {at}, the same change as its commit {task.commit[:12]}")
    else:
        send = ask_for_review(snapshot.config, task.id, owner=task.owner, branch=work.branch)
        moved = f"has moved on from {task.commit[:12]} to" if task.commit else "is at"
        yield warning(f"{name} {moved} {at}, which nobody was asked to review", send)


def changes(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the task changes something, and only by commits of its own."""
    task, change = snapshot.task, snapshot.changes
    if snapshot.rests_on_children and snapshot.children_prove_nothing:
        detail = "it rests on its children, and each of them was closed without proof"
        yield warning(detail, suggest("tree", task.id), looks=True)
    elif snapshot.rests_on_children:
        yield met("it has no change of its own, and rests on its children")
    elif snapshot.needs_no_change and task.target_paths:
        yield warning(f"it changes nothing, though it has paths: {a_few(task.target_paths)}")
    elif snapshot.needs_no_change:
        yield met("it changes nothing, as it said when it asked for review")
    elif not change and snapshot.git.problem:
        yield unseen(snapshot)._replace(spares=(Stage.SUBMIT,))
    elif not change:
        detail = f"{unseen(snapshot).detail}. Commit its work on a branch, and name that branch"
        yield unknown(detail, suggest("update", task.id, branch=Placeholder.BRANCH))
    elif not change.committed and snapshot.stage == Stage.SUBMIT:
        yield unmet("no commit changes anything. If that is meant, add --no-change")
    elif not change.committed:
        detail = "no commit changes anything. If that is meant, as for research, say so"
        yield unmet(detail, suggest("route", "review", task.id, no_change=True))
    elif base := snapshot.git.stack.mixed_with:
        detail = "a rebase has mixed the work that it builds on with its own. Merge that again"
        merge = git_on(task.branch, recorded_checkouts(), "merge", "--no-edit", base[:12])
        yield unmet(detail, merge)
    elif base := snapshot.lane_base:
        yield unmet(
            f"it is stacked on {base}, whose commits it would bring along. Land {base} first",
            suggest("lane", "status", task.lane),
            looks=True,
            # It can be reviewed, and queued after the task that is its base.
            spares=(Stage.SUBMIT, Stage.QUEUE) if snapshot.needs else (Stage.SUBMIT,),
            mended_by=Mender.COORDINATOR,
        )
    elif f"{HOME}/{CONFIG}" in change.paths:
        detail = f"it changes {HOME}/{CONFIG}, which says how all work is judged"
        yield warning(detail, suggest("scope", "check", task.id), looks=True)
    else:
        yield met(f"it changes {a_few(change.paths)}")


def committed(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether all of the work is in commits, and they have no conflict marker."""
    if snapshot.unsaved:
        yield unmet(snapshot.unsaved)
    if files := list(snapshot.git.marked_files):
        yield unmet(f"conflict markers are left in {a_few(files)}. If one is meant, indent it")
    if files := list(snapshot.git.unsearched_files):
        cause = f"Fairway reads no file that is {TOO_LARGE}, or whose name is not UTF-8"
        yield warning(f"the search for conflict markers left out {a_few(files)}. {cause}")


def scope(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the task keeps its boundary."""
    work, change = snapshot.git.work, snapshot.changes
    if not (work and change and (work.branch or work.changed)) or snapshot.scope_problem:
        return
    look, paths = suggest("scope", "check", snapshot.task.id), {*change.paths}
    if forbidden := [path for path in snapshot.violations if path in paths]:
        yield unmet(f"it changed what it must not touch: {a_few(forbidden)}", look, looks=True)
    elif snapshot.violations:
        detail = "its worktree has uncommitted changes to what it must not touch"
        yield warning(f"{detail}: {a_few(snapshot.violations)}", look, looks=True)
    elif drift := [path for path in snapshot.drift if path in paths]:
        yield warning(f"it changed files outside its paths: {a_few(drift)}", look, looks=True)
    else:
        yield met("no forbidden file changed")


def clean_merge(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the change merges into the main branch with no conflict."""
    work, merges = snapshot.git.work, snapshot.git.merges
    if not (work and merges and (work.branch or work.changed)):
        return
    names = " and ".join(side.name for side, _merge in merges)
    diverged = f"{names} have diverged, and " if len(merges) > 1 else ""
    if snapshot.git.conflict:
        side, merge = snapshot.git.conflict
        fix = git_on(snapshot.task.branch, recorded_checkouts(), "merge", side.name)
        yield unmet(f"{diverged}it conflicts with {side.name}: {a_few(merge.files)}", fix)
    elif diverged:
        yield warning(f"{diverged}it merges cleanly into each")
    else:
        yield met(f"it merges cleanly into {names}")


def submodules(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether each moved submodule keeps what main had, and others can fetch it."""
    for move in snapshot.git.pointer_moves:
        name, old, new = f"the submodule {move.path}", move.old[:12], move.new[:12]
        if not move.has_url:
            yield warning(f".gitmodules has no URL for {name}, so no clone can fetch it")
        elif move.direction == Direction.UNKNOWN:
            yield warning(f"no copy of {name} here shows what it gains or loses at {new}")
        elif move.direction != Direction.FORWARDS:
            moved = f"it moves {name} {move.direction.value}, from {old} to {new}"
            yield warning(f"{moved}, which drops commits that the base has")
        elif move.is_unpushed:
            yield warning(f"it points {name} at {new}, which has not been pushed")
        else:
            yield met(f"it moves {name} forwards, to {new}" if old else f"it adds {name}, at {new}")


def dependencies(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the task's dependencies have landed, and the tasks whose commits it has."""
    can_land = snapshot.config.lets_the_queue_test(snapshot.task.checks)
    land, the_queue = suggest("land", snapshot.task.id) if can_land else "", (Stage.QUEUE,)
    if link := snapshot.cancelled_dependency:
        detail = f"it depends on {link.depends_on_id}, which was cancelled. It can be tried alone"
        yield unmet(detail, suggest("update", link.task_id, remove_dependency=link.depends_on_id))
    if other := snapshot.reverted_dependency:
        detail = f"it builds on {other}, which was reverted"
        yield unmet(detail, suggest("task-detail", other), looks=True, spares=the_queue)
    if needs := [need for need in snapshot.needs if need != other]:
        detail = f"it needs {a_few(needs)}, which must pass the queue with it or land first"
        yield unmet(detail, land, spares=the_queue)
    if dropped := [base for base in snapshot.dropped_bases if base not in needs]:
        detail = (
            f"it has commits of {a_few(dropped)} that must not reach main. `land` leaves them out"
        )
        yield unmet(detail, land, spares=the_queue)
    for other in snapshot.git.brings_cancelled:
        detail = f"it brings along the commits of {other}, which was cancelled"
        yield warning(detail, suggest("task-detail", other), looks=True)


def queue(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the queue has not left this change out."""
    if result := snapshot.left_out:
        yield unmet(f"it is still left out of the queue: {result.reason}", suggest("queue", "test"))


def pull_request(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the task's open pull request is at the commit that is judged."""
    pull, commit = snapshot.pull_request, snapshot.commit
    if not (snapshot.config.github and pull and commit) or snapshot.git.landing:
        return
    if pull.state == PullState.OPEN and not same_commit(pull.head, commit):
        detail = (
            f"#{pull.number} was last seen at {pull.head[:12]}, and not at {commit[:12]}. "
            "Push the branch, or pull what was added to it on GitHub"
        )
        yield warning(detail, push_command(snapshot.task))


def landed(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the change is on the main branch. Only closing the task needs that."""
    landing, main = snapshot.git.landing, snapshot.config.fairway.main_branch
    task, revert, is_closing = snapshot.task, snapshot.revert, snapshot.stage == Stage.DONE
    if revert and revert.is_gone:
        reopen = reopen_reverted(snapshot.config, task.id, task.status)
        yield unmet(f"it was {revert.words}", reopen, waivable=False)
    elif landing and landing.how == LandingMethod.REPORTED:
        detail = f"it is said to be in {landing.commit[:12]}, where git does not show this change"
        if snapshot.closer_contributed:
            yield unmet(f"{detail}. So a contributor cannot close it")
        else:
            yield warning(detail, f"git show {landing.commit[:12]}", looks=True)
    elif landing:
        yield met(
            f"it reached {main} in {landing.commit[:12]}, by {LandingMethod(landing.how).label}"
        )
    elif revert and revert.state == Reverted.REOPENED and (is_closing or snapshot.needs_no_change):
        yield unmet(f"it was reverted, and its new change is not on {main}")
    elif is_closing and not snapshot.needs_no_change:
        if snapshot.changes:
            yield unmet(f"its change is not on {main}. Merge it first")
        elif snapshot.git.problem:
            yield unseen(snapshot)
        else:
            yield unknown(f"nothing of it is on {main}")


def unseen(snapshot: Snapshot) -> Ruling:
    """Return the ruling that says why git has not shown the task's change."""
    if problem := snapshot.git.problem:
        return unknown(problem.message.rstrip("."), problem.hint)
    return unknown("it has no branch, so Fairway cannot tell what it changed")


def push_command(task: Task) -> str:
    return task.branch and ShellCommand(["git", "push", "origin", task.branch])
