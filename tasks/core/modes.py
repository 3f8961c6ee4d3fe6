"""Who can read what Fairway makes: nobody who cannot read what it came from."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700


class ModeLimit(NamedTuple):
    """The most that a folder may allow. A file is allowed the same, but for running it."""

    mode: int
    group: int = -1  # whom the mode's bits for a group are meant for


PRIVATE = ModeLimit(PRIVATE_FOLDER)


def limit_for(path: Path, sources: Sequence[Path]) -> ModeLimit | None:
    """Return what keeps `path` from those who cannot read every source. None if all can."""
    closed = [*_closed_on_the_way(path, sources)]
    if not closed:
        return None
    group = closed[0][0].st_gid
    if any(found.st_gid != group or ~found.st_mode & (need << 3) for found, need in closed):
        return PRIVATE
    found = [source.stat() for source in sources if source.exists()]
    may_write = any(source.st_gid == group and source.st_mode & stat.S_IWGRP for source in found)
    return ModeLimit(stat.S_ISGID | (0o770 if may_write else 0o750), group)


def create_file(path: Path, limit: ModeLimit | None) -> None:
    """Create an empty file and its folder, never more open than the limit. What is there stays."""
    create_folder(path.parent, limit)
    with suppress(FileExistsError):
        path.touch(PRIVATE_FILE if limit else 0o666, exist_ok=False)
        if limit:
            set_mode(path, limit.mode & 0o666, limit.group)


def create_folder(path: Path, limit: ModeLimit | None) -> None:
    """Create a folder, never more open than the limit. An existing folder stays as it is."""
    with suppress(FileExistsError):
        path.mkdir(PRIVATE_FOLDER if limit else 0o777, parents=True)
        if limit:
            set_mode(path, limit.mode, limit.group)


def narrow(path: Path, limit: ModeLimit | None) -> None:
    """Take from a file or folder what the limit does not allow, if it is this user's own."""
    with suppress(OSError):
        if limit and (found := path.stat()).st_uid == os.geteuid():
            mode = stat.S_IMODE(found.st_mode) & limit.mode
            if mode != stat.S_IMODE(found.st_mode) or limit.group not in (-1, found.st_gid):
                set_mode(path, mode, limit.group)


def keep_private(folder: Path) -> None:
    """Create or close a folder of private files. A group that can write beside it can add some."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    parent = folder.parent.stat()
    limit = (
        ModeLimit(stat.S_ISGID | 0o770, parent.st_gid) if parent.st_mode & stat.S_IWGRP else PRIVATE
    )
    create_folder(folder, limit)
    narrow(folder, limit)


def set_mode(path: Path, mode: int, group: int) -> None:
    """Give `path` the mode and the group. If it cannot have that group, no other gains by it."""
    try:
        if group not in (-1, path.stat().st_gid):
            os.chown(path, -1, group)
    except OSError:
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):  # Some disks, such as a FAT stick, keep no modes.
        path.chmod(mode)


def _closed_on_the_way(path: Path, sources: Sequence[Path]) -> Iterator[tuple[os.stat_result, int]]:
    """Yield each source, or folder above one, that keeps somebody out, with the bits it takes."""
    guarding_both = path.resolve().parents
    for source in map(Path.resolve, sources):
        for step in (source, *source.parents):
            if step not in guarding_both and step.exists():
                need = 0o1 if step != source else 0o5 if step.is_dir() else 0o4
                if ~(found := step.stat()).st_mode & (need << 3 | need):
                    yield found, need
