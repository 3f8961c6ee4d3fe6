"""Telling cheaply that a file has changed, so that git need not be asked again until it has."""

import os
import time
import zlib
from contextlib import suppress
from functools import lru_cache
from io import FileIO

# The coarsest clock of a file system. A file as young as this can change and keep its time.
_TICK_NS = 2 * 10**9
_SMALL_BYTES = 4096


def stamp_of(path: str) -> str:
    """Return something that differs whenever the file does."""
    try:
        stat = os.stat(path)  # noqa: PTH116 (It is called very often, and pathlib is slow.)
    except (OSError, ValueError):
        return ""
    stamp = f"{stat.st_ino} {stat.st_mtime_ns} {stat.st_size}"
    # A young file is told by its bytes. A small one always is, so that ageing does not change it.
    if time.time_ns() - stat.st_mtime_ns < _TICK_NS:
        return _with_checksum.__wrapped__(path, stamp)
    return _with_checksum(path, stamp) if stat.st_size <= _SMALL_BYTES else stamp


@lru_cache(maxsize=64)
def _with_checksum(path: str, stamp: str) -> str:
    with suppress(OSError), FileIO(path) as file:
        return f"{stamp} {zlib.crc32(file.readall())}"
    return stamp
