"""Reading text files up to a limit, and writing files whole or not at all."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tasks.errors import Refusal
from tasks.modes import PRIVATE, Limit, create_file, set_mode
from tasks.text import TEXT_LIMIT, too_large

_SMALL = 65536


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
    """With `~` expanded. `Path.expanduser` would raise for a `~name` that is no user's."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def read_bytes(stream: BinaryIO, name: str, limit: int) -> bytes:
    data = stream.read(_SMALL)
    if len(data) == _SMALL:  # A read reserves all that it asks for, which is slow for a high limit.
        data += stream.read(max(0, limit + 1 - _SMALL))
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


def write_file(path: Path, text: str, limit: Limit | None = None) -> None:
    with replacing(path, limit) as draft:
        draft.write_bytes(text.encode())


@contextmanager
def replacing(path: Path, limit: Limit | None = None) -> Iterator[Path]:
    """Yields a new file, which takes the place of `path` once it is complete and on disk.

    It keeps the mode of the file that it replaces, as far as the limit allows.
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


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """One process at a time. Without `wait`, it raises OSError if another has the lock."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
