"""Whether an edit is about to touch what a task forbids."""

import os
from collections.abc import Iterator
from pathlib import Path

from django.db.models import Q

from tasks.actors import Actor, as_reader
from tasks.backlog.selectors import unfinished
from tasks.config import IN_PROGRESS
from tasks.lanes.checkouts import checkouts
from tasks.lanes.scope import boundaries
from tasks.models import Task
from tasks.patterns import matching
from tasks.placeholders import Placeholder
from tasks.workspace import current_workspace


def objection_to(actor: Actor, files: list[Path]) -> str:
    """Empty if there is none. A link counts both by its own name and by what it leads to."""
    spellings = (one for file in files for one in (Path(os.path.normpath(file)), file.resolve()))
    for file in dict.fromkeys(spellings):
        for task, path in _tasks_over(actor, file):
            for limit in boundaries(task):
                if limit.must_not_touch and matching(limit.must_not_touch, [path]):
                    ask = as_reader(actor, "ask", task.id, Placeholder.QUESTION)
                    return (
                        f"{task.id} must not touch {path}, so Fairway stopped this edit. Do not "
                        f"change the file in another way. If the task needs it, run: {ask}"
                    )
    return ""


def _tasks_over(actor: Actor, file: Path) -> Iterator[tuple[Task, str]]:
    """The tasks whose boundaries apply to a file, each with the file's path in its checkout.

    They are the tasks on that checkout's branch or, if it has none, the agent's own.
    """
    workspace = current_workspace()
    branches = {folder.resolve(): branch for branch, folder in checkouts().items()}
    roots = {*branches, workspace.root.resolve(), workspace.worktree.resolve()}
    if not (root := next((folder for folder in file.parents if folder in roots), None)):
        return
    on_its_branch = list(unfinished().filter(branch=branches[root])) if root in branches else []
    seats = Q(seat__in=actor.seats) | Q(caller__in=actor.seats)
    own = unfinished().filter(seats, owner__iexact=actor.role, status=IN_PROGRESS)
    for task in on_its_branch or own:
        yield task, file.relative_to(root).as_posix()
