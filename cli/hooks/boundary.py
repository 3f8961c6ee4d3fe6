"""Whether an edit is about to touch another's checkout, the config, or what a task forbids."""

import os
from collections.abc import Iterator
from pathlib import Path

from tasks.core.git_folders import own_git_dir
from tasks.core.patterns import matching
from tasks.core.suggestions import Placeholder
from tasks.git.checkouts import checkouts, record_worktrees
from tasks.models import Task
from tasks.records.backlog import unfinished
from tasks.records.holders import tasks_held_by
from tasks.work.scope import boundaries
from tasks.workspace.actors import Actor, suggest_as
from tasks.workspace.config import IN_PROGRESS
from tasks.workspace.current import CONFIG, HOME, current_workspace

_CONFIG = f"{HOME}/{CONFIG}"
_STOPPED = "so Fairway stopped this edit."


def objection_to(actor: Actor, files: list[Path]) -> str:
    """Return why the agent may not edit these files, or nothing if it may."""
    record_worktrees()  # so that the next edit need not ask git
    return next(_objections(actor, files), "")


def _objections(actor: Actor, files: list[Path]) -> Iterator[str]:
    for file in files:
        # A link counts both by its own name and by what it leads to.
        for spelling in dict.fromkeys([Path(os.path.normpath(file)), file.resolve()]):
            yield from _forbidden(actor, spelling)
        yield from _misplaced(actor, file.resolve())


def _forbidden(actor: Actor, file: Path) -> Iterator[str]:
    """Object for the tasks on the branch of the file's checkout, or else for the agent's own."""
    if not (root := _checkout_of(file)):
        return
    path = file.relative_to(root).as_posix()
    branches = [branch for branch, folder in checkouts().items() if folder.resolve() == root]
    tasks = list(unfinished().filter(branch__in=branches)) or [
        task for task in tasks_held_by(actor) if task.status == IN_PROGRESS
    ]
    for task in tasks:
        if any(matching(limit.must_not_touch, [path]) for limit in boundaries(task)):
            yield f"{task.id} must not touch {path}, {_STOPPED} {_advice_to_ask(actor, task)}"
    if path == _CONFIG and tasks and _own_checkouts(actor) and not any(map(_owns_config, tasks)):
        yield (
            f"{path} has the rules that judge {tasks[0].id}, and is not among its target paths, "
            f"{_STOPPED} {_advice_to_ask(actor, tasks[0])}"
        )


def _misplaced(actor: Actor, file: Path) -> Iterator[str]:
    """Object to an edit that would change the repository outside the agent's own worktrees."""
    workspace, root, own = current_workspace(), _checkout_of(file), _own_checkouts(actor)
    if not own or root in own:
        return
    if root:
        meant = own[0] / file.relative_to(root)
        if meant.resolve() != file:  # A worktree's set-up may link a file that all of them share.
            place = "the main checkout" if root == workspace.root.resolve() else "another worktree"
            yield f"{file} is in {place}, {_STOPPED} You work in {own[0]}. Edit {meant} instead."
    elif actor.named_role and file == workspace.config_path.resolve():
        yield f"{file} is the config that all agents share, {_STOPPED} Ask a person to change it."


def _own_checkouts(actor: Actor) -> list[Path]:
    """Return where the agent works, likeliest first, or nothing if that is the main checkout.

    An agent that was started there works in the worktree that `next` has made for its task.
    """
    workspace, folders = current_workspace(), checkouts()
    here = workspace.worktree.resolve()
    tasks = tasks_held_by(actor)
    places = {task.id: folders.get(task.branch, here).resolve() for task in tasks}
    at_work = [places[task.id] for task in tasks if task.status == IN_PROGRESS]
    if workspace.worktree_name:
        return [*([here] if here in at_work else at_work), here, *places.values()]
    is_elsewhere = actor.named_role and at_work and here not in places.values()
    return [*at_work, *places.values()] if is_elsewhere else []


def _checkout_of(file: Path) -> Path | None:
    """Return the innermost checkout of this repository that has the file. Git's own are in none."""
    workspace = current_workspace()
    git_dir, known = workspace.git_dir, {workspace.root.resolve(), workspace.worktree.resolve()}
    for folder in file.parents:
        if folder == git_dir:
            return None
        is_linked = git_dir and own_git_dir(folder).resolve().parent == git_dir / "worktrees"
        if folder in known or (is_linked and (folder / ".git").is_file()):
            return folder
    return None


def _owns_config(task: Task) -> bool:
    return any(matching(limit.owned, [_CONFIG]) for limit in boundaries(task))


def _advice_to_ask(actor: Actor, task: Task) -> str:
    ask = suggest_as(actor, "ask", task.id, Placeholder.QUESTION)
    return f"Do not change the file in another way. If the task needs it, run: {ask}"
