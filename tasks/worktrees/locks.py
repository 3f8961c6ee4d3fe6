"""Taking turns among the processes of one machine. A lock ends with its process."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from tasks.files import locked
from tasks.workspace import current_workspace


def one_at_a_time() -> AbstractContextManager[None]:
    """Git can fail to read a worktree that another process is half-way through making."""
    return locked(_folder())


@contextmanager
def reserving(task_id: str) -> Iterator[None]:
    """Says that this process is getting a task's worktree ready. Take it inside `one_at_a_time`."""
    (mark := _folder() / task_id).mkdir(exist_ok=True)
    with locked(mark):
        yield


def reserved() -> set[str]:
    """The tasks that other processes are about to claim. Ask inside `one_at_a_time`."""
    for mark in _folder().iterdir():
        with suppress(BlockingIOError), locked(mark, wait=False):
            mark.rmdir()
    return {mark.name for mark in _folder().iterdir()}


def _folder() -> Path:
    (folder := current_workspace().safe_folder / "starting").mkdir(parents=True, exist_ok=True)
    return folder
