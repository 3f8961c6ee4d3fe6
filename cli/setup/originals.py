"""The repository as `setup` found it, which `--remove` gives back byte for byte."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from tasks.actions.init import REPORT
from tasks.core.files import read_json, write_json
from tasks.core.modes import PRIVATE
from tasks.workspace.current import Workspace

# Named like the store's own files, which git is told to ignore.
_RECORD = "state.db-originals"


class Originals(Struct):
    files: dict[str, str] = {}  # the text of each that was there, by its path in the checkout
    folders: list[str] = []  # those that were there, of the ones that `setup` would make
    exclude: bytes | None = None  # git's `info/exclude`, if there was one


def load_originals(workspace: Workspace) -> Originals:
    """Return the record, which is empty if `setup` ran in another clone or kept none."""
    return read_json(workspace.safe_folder / _RECORD, Originals) or Originals()


def save_originals(workspace: Workspace, originals: Originals) -> None:
    # A client's settings may hold a token.
    write_json(workspace.safe_folder / _RECORD, originals, PRIVATE)


def forget_originals(workspace: Workspace) -> None:
    (workspace.safe_folder / _RECORD).unlink(missing_ok=True)


def folders_up_to(root: Path, folders: Iterable[Path]) -> dict[str, Path]:
    """Return the folders below `root` with their parents, by path from there, innermost first."""
    every = {above for folder in folders for above in (folder, *folder.parents)}
    inside = sorted((folder for folder in every if root in folder.parents), reverse=True)
    return {str(folder.relative_to(root)): folder for folder in inside}


def remove_new_folders(root: Path, folders: Iterable[Path], originals: Originals) -> None:
    """Remove those of the folders and their parents that `setup` made, and that are empty."""
    for name, folder in folders_up_to(root, folders).items():
        if name not in originals.folders:
            with suppress(OSError):
                folder.rmdir()


def read_exclude(workspace: Workspace) -> bytes | None:
    file = _exclude(workspace)
    return file.read_bytes() if file and file.is_file() else None


def restore_exclude(workspace: Workspace, originals: Originals) -> None:
    """Take out the line for a check's report, unless it was there before."""
    line, file, original = f"/{REPORT}\n".encode(), _exclude(workspace), originals.exclude
    lines = (read_exclude(workspace) or b"").splitlines(keepends=True)
    if not file or line not in lines or line in (original or b""):
        return
    rest = b"".join(other for other in lines if other != line)
    if original is not None and rest == original + b"\n":
        rest = original
    if rest or original is not None:
        file.write_bytes(rest)
    else:
        file.unlink()


def _exclude(workspace: Workspace) -> Path | None:
    return workspace.git_dir / "info" / "exclude" if workspace.git_dir else None
