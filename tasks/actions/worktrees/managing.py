"""Adding, listing and pruning worktrees, and pruning the work that was saved from them."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from tasks import git
from tasks.actions.worktrees.folders import left_folder, one_at_a_time, replaced_folder, reserved
from tasks.actions.worktrees.kept import saved_refs
from tasks.actions.worktrees.making import discard_half_made, half_made, make_worktree
from tasks.actions.worktrees.own_files import own_files
from tasks.actions.worktrees.setting_up import set_up, tear_down
from tasks.actions.worktrees.submodules import (
    relink_submodules,
    rescue_submodules,
    unpushed_submodules,
)
from tasks.core.errors import Refusal, suggest
from tasks.core.git_folders import own_git_dir
from tasks.core.git_process import GitError
from tasks.core.names import check_name
from tasks.core.structs import Listing, listing
from tasks.core.text import a_few
from tasks.git.branches import main_branch
from tasks.git.checkouts import is_ours, worktrees_root
from tasks.git.submodules import rescued_folder
from tasks.git.unsaved import unsaved_work
from tasks.models import Holding, Session, Step
from tasks.records.backlog import ID_ORDER, unfinished
from tasks.records.sessions import session_rows
from tasks.work.landing import arrival
from tasks.workspace.actors import role_name, worktree_seat
from tasks.workspace.current import current_workspace
from tasks.workspace.worktree_record import record_of


class WorktreeRow(Struct):
    name: str
    path: str
    branch: str  # empty on a detached head
    role: str
    made_by_fairway: bool
    port_offset: int | None
    task_id: str | None  # the unfinished task whose branch it has
    task_ids: list[str]  # with the others that are held from there
    set_up: Literal["done", "unfinished", ""]  # empty unless Fairway made it


class Pruned(Struct):
    path: str
    removed: bool
    reason: str  # why it was kept
    ignored_files: list[str]  # those that git does not show, and no set-up or check made


def add_worktree(name: str, role: str) -> WorktreeRow:
    """Add a worktree on no branch, at main's head. `next` gives it each task's branch."""
    folder, role = worktrees_root() / check_name(name, "worktree name"), role_name(role)
    with one_at_a_time():
        discard_half_made()
        record = record_of(folder)
        if not (record and record.role == role and not record.is_set_up):
            if folder.exists():
                message = f"{folder} exists already. Choose another name."
                raise Refusal("worktree_exists", message, suggest("worktree", "list"))
            make_worktree(folder, "", main_branch().commit, role)
    set_up(folder)
    return _row(folder, "")


def list_worktrees() -> Listing[WorktreeRow]:
    """Return the worktrees, and mend the links of their submodules if a move broke those."""
    found = {path: branch for path, branch in git.worktrees().items() if is_ours(path)}
    for path in found:
        relink_submodules(path)
    return listing([_row(path, branch) for path, branch in found.items()])


def prune_worktrees(*, force: bool = False, dry_run: bool = False) -> Listing[Pruned]:
    """Remove the worktrees that Fairway made and nobody needs. Their branches stay."""
    with one_at_a_time():
        starting, stopped = reserved(), [str(folder) for folder in half_made()]
        if not dry_run:
            discard_half_made()
        pruned = [Pruned(path, True, "", []) for path in stopped]
        for row in list_worktrees().items:
            if row.made_by_fairway and row.path not in stopped:
                pruned.append(_prune(row, starting, force=force, dry_run=dry_run))
        return listing(pruned)


def _row(path: Path, branch: str) -> WorktreeRow:
    record, tasks = record_of(path), unfinished().order_by(ID_ORDER).values_list("id", flat=True)
    on_branch = list(tasks.filter(branch=branch)) if branch else []
    return WorktreeRow(
        name=path.name,
        path=str(path),
        branch=branch,
        role=record.role if record else "",
        made_by_fairway=record is not None,
        port_offset=record.port_offset if record else None,
        set_up="" if not record else "done" if record.is_set_up else "unfinished",
        task_id=next(iter(on_branch), None),
        task_ids=list(dict.fromkeys([*on_branch, *tasks.filter(seat=worktree_seat(path))])),
    )


def _prune(row: WorktreeRow, starting: set[str], *, force: bool, dry_run: bool) -> Pruned:
    path = Path(row.path)
    if reason := _why_it_stays(row, starting):
        return Pruned(row.path, False, f"It {reason}.", [])
    # With nothing uncommitted, git's status has only what is in Fairway's own folders.
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules")
    status = git.listed_by("status", *options, cwd=path)
    files = sorted({*own_files(path), *(entry[3:] for entry in status)})
    if (unpushed := unpushed_submodules(path)) and not force:
        reason = f"It has unpushed commits in the submodule {a_few(unpushed)}."
        return Pruned(row.path, False, f"{reason} Push them, or use --force.", files)
    if files and not force:
        reason = "It has new or edited files that git does not show, which only --force deletes."
        return Pruned(row.path, False, reason, files)
    try:
        if not dry_run:
            tear_down(path)
            if unpushed:
                rescue_submodules(path)
            # Unforced, git refuses any worktree that has submodules.
            git.git("worktree", "remove", "--force", row.path)
    except GitError as error:
        return Pruned(row.path, False, error.message, files)
    return Pruned(row.path, True, "", files)


def _why_it_stays(row: WorktreeRow, starting: set[str]) -> str:
    path, workspace = Path(row.path), current_workspace()
    made_for = record.task_id if (record := record_of(path)) else ""
    claims = Holding.objects.filter(clone=workspace.clone, worktree=own_git_dir(path).name)
    sessions = session_rows([*Session.objects.filter(seat=worktree_seat(path), ended_at=None)])
    if path == workspace.worktree.resolve():
        return "is the one that this command runs in"
    if path in git.worktree_locks():
        return "is locked, until `git worktree unlock`"
    if any(other != path and other.is_relative_to(path) for other in git.worktrees()):
        return "has another worktree inside it"
    if row.task_ids or made_for in starting:
        return f"has unfinished work: {', '.join(row.task_ids) or made_for}"
    if live := [session.id for session in sessions if session.status == "active"]:
        return f"has the live session {live[0]}"
    if not made_for and not claims.exists():
        return "has yet to be given a task, so only `git worktree remove` takes it away"
    if unsaved := unsaved_work(path):
        return unsaved
    head, main = git.head_of(path), main_branch()
    if not main.has(head) and not arrival(head, main):
        return "has commits that have not landed"
    return ""


# The copies that Fairway made of work which would have been lost


def saved_folders() -> list[Path]:
    """Return each saved copy. An agent can write there, so no link is followed."""
    places = (left_folder(), replaced_folder(), rescued_folder())
    found = (path for place in places if not place.is_symlink() for path in sorted(place.glob("*")))
    return [path for path in found if path.is_dir() and not path.is_symlink()]


def prune_saved(*, force: bool = False, dry_run: bool = False) -> Listing[Pruned]:
    """Delete the copies whose task is finished, or whose worktree has gone."""
    pruned = []
    for folder in saved_folders():
        reason, files = _why_a_copy_stays(folder, force=force), sorted(_files_in(folder))
        if not (reason or dry_run):
            shutil.rmtree(folder)
        pruned.append(Pruned(str(folder), not reason, reason, files))
    return listing([*pruned, *_prune_saved_by_the_crew(force=force, dry_run=dry_run)])


def _prune_saved_by_the_crew(*, force: bool, dry_run: bool) -> Iterator[Pruned]:
    for ref, commit in saved_refs().items():
        task_ids = Step.objects.filter(saved=commit).values_list("task", flat=True)
        reason = next(filter(None, map(_why_its_task_keeps_it, task_ids)), "")
        if not (task_ids or force):
            reason = "It is no task's work, and may be a person's. Only --force deletes it."
        files = git.listed_by("diff-tree", "-r", "-z", "--name-only", f"{ref}^", ref, "--")
        if not (reason or dry_run):
            git.git("update-ref", "-d", ref)
        yield Pruned(ref, not reason, reason, files)


def _why_its_task_keeps_it(task_id: str) -> str:
    is_open = unfinished().filter(id=task_id).exists()
    return f"It is work on {task_id}, which is not finished." if is_open else ""


def _why_a_copy_stays(folder: Path, *, force: bool) -> str:
    if folder.parent == left_folder():
        return _why_its_task_keeps_it(folder.name)
    if folder.parent == replaced_folder():
        name = folder.name.rpartition("-")[0]
        is_in_use = any(path.name == name for path in git.worktrees())
        return f"It is from the worktree {name}, which is still there." if is_in_use else ""
    if force:
        return ""
    return "It has commits of submodules that main may point at. Push them, and then use --force."


def _files_in(folder: Path) -> Iterator[str]:
    """Yield the saved files by their paths in the worktree. A submodule's repository has none."""
    if folder.parent == rescued_folder():
        return
    # A task has a copy from each of its earlier holders.
    for top in folder.iterdir() if folder.parent == left_folder() else [folder]:
        yield from (str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir())
