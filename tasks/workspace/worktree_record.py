"""What Fairway remembers of a worktree that it made.

The record is kept in git's own folder for the worktree, so it moves and goes with it.
"""

from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec import DecodeError, Struct, json

from tasks.core.files import write_file
from tasks.core.git_folders import own_git_dir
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
    return _load(own_git_dir(worktree) / _RECORD) if (worktree / ".git").is_file() else None


def save_record(worktree: Path, record: Record) -> None:
    write_file(own_git_dir(worktree) / _RECORD, json.encode(record).decode())


def free_port_offset() -> int:
    records = map(_load, Path(current_workspace().git_dir or "").glob(f"worktrees/*/{_RECORD}"))
    taken = {record.port_offset for record in records if record}
    return next(offset for offset in count(_PORT_STEP, _PORT_STEP) if offset not in taken)


def variables_of(worktree: Path) -> dict[str, str]:
    """Return the environment variables for the commands that Fairway runs in a worktree."""
    record = record_of(worktree)
    return {"FAIRWAY_PORT_OFFSET": str(record.port_offset)} if record else {}


def _load(file: Path) -> Record | None:
    with suppress(OSError, DecodeError):
        return json.decode(file.read_bytes(), type=Record)
    return None
