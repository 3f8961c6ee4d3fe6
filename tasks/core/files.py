"""Files: reading up to a limit, writing whole or not at all, locks, stamps and scratch folders."""

import fcntl
import os
import shutil
import stat
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import FileIO
from pathlib import Path
from typing import BinaryIO, TypeVar

from msgspec import DecodeError, json

from tasks.core.errors import Refusal
from tasks.core.modes import PRIVATE, ModeLimit, create_file, set_mode
from tasks.core.text import TEXT_LIMIT, too_large

_FIRST_READ_BYTES = 65536
# The coarsest clock of a file system. A file as young as this can change and keep its time.
_TICK_NS = 2 * 10**9
_ALWAYS_CHECKSUMMED_BYTES = 4096
_SCRATCH_PREFIX = "fairway-scratch-"

Saved = TypeVar("Saved")


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        # Linux remembers its name. Elsewhere only the shell does.
        link = Path("/proc/self/cwd")
        name = str(link.readlink()) if link.is_symlink() else os.environ.get("PWD", "")
        message = f"The current folder, {name.removesuffix(' (deleted)')}, has been deleted."
        raise Refusal("folder_deleted", f"{message} Change to another, or use -C.") from None


def typed_path(typed: str | Path) -> Path:
    """Return the path with `~` expanded. Unlike `Path.expanduser`, accept an unknown `~name`."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def read_bytes(stream: BinaryIO, name: str, limit: int) -> bytes:
    data = stream.read(_FIRST_READ_BYTES)
    # A read reserves all that it asks for, which is slow for a high limit.
    if len(data) == _FIRST_READ_BYTES:
        data += stream.read(max(0, limit + 1 - _FIRST_READ_BYTES))
    if len(data) > limit:
        raise too_large(name, limit)
    return data


def read_stream(
    stream: BinaryIO, name: str, *, limit: int = TEXT_LIMIT, encoding: str = "utf-8-sig"
) -> str:
    data = read_bytes(stream, name, limit)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refusal(
            "invalid_encoding", f"{name}, line {line}: this is not {error.encoding.upper()} text."
        ) from None


def read_file(path: Path, *, limit: int = TEXT_LIMIT, encoding: str = "utf-8-sig") -> str:
    try:
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > limit:
                raise too_large(str(path), limit)
            return read_stream(stream, str(path), limit=limit, encoding=encoding)
    except OSError as error:
        raise Refusal("unreadable_file", f"Cannot read {path}: {error.strerror}.") from None


def write_file(path: Path, text: str, limit: ModeLimit | None = None) -> None:
    with replacing(path, limit) as draft:
        draft.write_bytes(text.encode())


def read_json(path: Path, shape: type[Saved]) -> Saved | None:
    """Return what `write_json` saved, or None if the file is missing or damaged."""
    with suppress(OSError, DecodeError, UnicodeError):
        return json.decode(path.read_bytes(), type=shape)
    return None


def write_json(path: Path, value: object, limit: ModeLimit | None = None) -> None:
    write_file(path, json.encode(value).decode(), limit)


@contextmanager
def replacing(path: Path, limit: ModeLimit | None = None) -> Iterator[Path]:
    """Yield a new file, which takes the place of `path` once it is complete and on disk.

    The new file keeps the mode of the file that it replaces, as far as the limit allows.
    A link is replaced, not followed. Resolve a path that the user typed.
    """
    draft = path.parent / f".{path.name}.{os.urandom(4).hex()}.tmp"
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is not a file")
        old = path.stat() if path.exists() else None
        create_file(draft, PRIVATE if old else limit)
        try:
            yield draft
            _sync(draft)
            if old:
                mode = stat.S_IMODE(old.st_mode) & (limit.mode if limit else 0o777)
                set_mode(draft, mode, limit.group if limit else old.st_gid)
            draft.replace(path)
            _sync(path.parent)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise Refusal("unwritable_file", f"Cannot write {path}: {cause}.") from None


def _sync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    """Yield a descriptor of a file or of a folder, which `open` would refuse."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[int]:
    """Lock a folder, and yield the descriptor that holds the lock.

    Without `wait`, raise OSError if another process has the lock.
    """
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield descriptor


def is_locked(path: Path) -> bool:
    """Return whether a folder or a file is `locked`. Two that ask do not see each other."""
    with suppress(FileNotFoundError), _opened(path) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def stamp_of(path: str) -> str:
    """Return text that changes whenever the file does, so that git need not be asked sooner."""
    try:
        found = os.stat(path)  # noqa: PTH116 (This runs very often, and pathlib is slow.)
    except (OSError, ValueError):
        return ""
    stamp = f"{found.st_ino} {found.st_mtime_ns} {found.st_size}"
    # A young file is told by its bytes. A small one always is, so that ageing does not change it.
    if time.time_ns() - found.st_mtime_ns < _TICK_NS:
        return _with_checksum.__wrapped__(path, stamp)
    return _with_checksum(path, stamp) if found.st_size <= _ALWAYS_CHECKSUMMED_BYTES else stamp


@lru_cache(maxsize=64)
def _with_checksum(path: str, stamp: str) -> str:
    with suppress(OSError), FileIO(path) as file:
        return f"{stamp} {zlib.crc32(file.readall())}"
    return stamp


def is_scratch(folder: Path) -> bool:
    return folder.name.startswith(_SCRATCH_PREFIX)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder, after clearing any that a killed command left."""
    for left in Path(tempfile.gettempdir()).glob(f"{_SCRATCH_PREFIX}*"):
        # Its maker locks it before putting anything in it, and the lock ends with the process.
        with suppress(OSError):
            if any(left.iterdir()):
                with locked(left, wait=False):
                    shutil.rmtree(left)
    made = tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, ignore_cleanup_errors=True)
    with made as name, locked(Path(name)):
        yield Path(name)
