"""Temporary folders that a later command clears, if the one that made them was killed."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tasks.files import locked

_PREFIX = "fairway-scratch-"


def is_scratch(folder: Path) -> bool:
    return folder.name.startswith(_PREFIX)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    for left in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        # Its maker locks it before putting anything in it, and the lock ends with the process.
        with suppress(OSError):
            if any(left.iterdir()):
                with locked(left, wait=False):
                    shutil.rmtree(left)
    made = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
    with made as name, locked(Path(name)):
        yield Path(name)
