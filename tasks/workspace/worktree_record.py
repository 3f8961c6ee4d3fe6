"""What Fairway remembers of a worktree that it made.

The record is kept in git's own folder for the worktree, so it moves and goes with it.
"""

from itertools import count
from pathlib import Path

from msgspec import Struct

from tasks.core.files import read_json, write_json
from tasks.core.git_folders import own_git_dir, under_worktrees
from tasks.workspace.current import current_workspace

_PORT_STEP = 10  # A project often has a few ports that are next to each other.
_RECORD = "fairway.json"


class Record(Struct):
    role: str
    port_offset: int
    task_id: str = ""  # for which `next` made it
    caller: str = ""  # the seat that `next` was called from
    is_set_up: bool = False
    set_up_with: str = ""  # a digest of what its last set-up depended on
    is_scratch: bool = False


def record_of(worktree: Path) -> Record | None:
    is_linked = (worktree / ".git").is_file()
    return read_json(own_git_dir(worktree) / _RECORD, Record) if is_linked else None


def save_record(worktree: Path, record: Record) -> None:
    write_json(own_git_dir(worktree) / _RECORD, record)


def free_port_offset() -> int:
    files = under_worktrees(Path(current_workspace().git_dir or ""), f"*/{_RECORD}")
    taken = {record.port_offset for file in files if (record := read_json(file, Record))}
    return next(offset for offset in count(_PORT_STEP, _PORT_STEP) if offset not in taken)


def variables_of(worktree: Path) -> dict[str, str]:
    """Return the environment variables for the commands that Fairway runs in a worktree."""
    record = record_of(worktree)
    return {"FAIRWAY_PORT_OFFSET": str(record.port_offset)} if record else {}
