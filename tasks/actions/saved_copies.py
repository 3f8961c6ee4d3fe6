"""Seeing and clearing the copies that Fairway made of work which would have been lost."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from tasks import git
from tasks.actions.take_over import left_folder
from tasks.actions.worktrees.kept import saved_refs
from tasks.actions.worktrees.managing import Pruned
from tasks.actions.worktrees.own_files import replaced_folder
from tasks.core.structs import Listing, listing
from tasks.git.submodules import rescued_folder
from tasks.models import Step
from tasks.records.backlog import unfinished


def saved_folders() -> list[Path]:
    """Return each saved copy. An agent can write there, so no link is followed."""
    places = (left_folder(), replaced_folder(), rescued_folder())
    found = (path for place in places if not place.is_symlink() for path in sorted(place.glob("*")))
    return [path for path in found if path.is_dir() and not path.is_symlink()]


def prune_saved(*, force: bool = False, dry_run: bool = False) -> Listing[Pruned]:
    """Delete the copies whose task is finished, or whose worktree has gone."""
    pruned = []
    for folder in saved_folders():
        reason, files = _why_it_stays(folder, force=force), sorted(_files_in(folder))
        if not (reason or dry_run):
            shutil.rmtree(folder)
        pruned.append(Pruned(str(folder), not reason, reason, files))
    return listing([*pruned, *_prune_saved_by_the_crew(dry_run=dry_run)])


def _prune_saved_by_the_crew(*, dry_run: bool) -> Iterator[Pruned]:
    for ref, step in saved_refs(Step.objects.order_by("id")).items():
        reason = _why_its_task_keeps_it(step.task_id)
        files = git.listed_by("diff-tree", "-r", "-z", "--name-only", f"{ref}^", ref, "--")
        if not (reason or dry_run):
            git.git("update-ref", "-d", ref)
        yield Pruned(ref, not reason, reason, files)


def _why_its_task_keeps_it(task_id: str) -> str:
    is_open = unfinished().filter(id=task_id).exists()
    return f"It is work on {task_id}, which is not finished." if is_open else ""


def _why_it_stays(folder: Path, *, force: bool) -> str:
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
