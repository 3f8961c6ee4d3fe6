"""The files of a worktree that `git status` does not show, and that nothing could bring back.

Fairway notes the size and time of each ignored file that a set-up or a check produces. Any other
one, and one that has changed since, is somebody's own.
"""

import filecmp
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath

from tasks.actions.worktrees.folders import replaced_folder
from tasks.core.errors import Refusal, warn
from tasks.core.files import read_json, write_json
from tasks.core.git_folders import own_git_dir
from tasks.core.patterns import matching
from tasks.core.text import a_few
from tasks.git import cached, git, listed_by
from tasks.git.submodules import GITLINK, all_submodules, checkouts_in
from tasks.workspace.current import current_config, current_workspace
from tasks.workspace.worktree_record import record_of

_PRODUCTS = "fairway-products.json"
_NAMES_ONLY = "fairway-ignored"  # An earlier release wrote this once the set-up had run.
_MOST_SAVED, _LARGEST_SAVED = 200, 1 << 20

Stamp = tuple[int, int]


@cached()
def own_files(worktree: Path, inside: str = "") -> list[str]:
    """Return a worktree's own files, or those of the submodule whose paths start with `inside`."""
    top, found = worktree / inside, _not_produced(worktree, _ignored(worktree, inside))
    for prefix, folder in checkouts_in(top).items():
        found += [inside + prefix + path for path in _hidden_edits(folder)]
    for submodule in all_submodules(top):
        if not (submodule.folder / ".git").exists():  # Git never looks into such a folder.
            found += [str(file.relative_to(worktree)) for file in submodule.folder.glob("*")]
    return sorted(path for path in found if not _main_checkout_has(worktree, path))


@contextmanager
def producing(worktree: Path, *, by_a_check: bool = False) -> Iterator[None]:
    """Note the ignored files that the block makes. One that was somebody's own stays so."""
    record = record_of(worktree)
    if not record or record.is_scratch:
        yield
        return
    own = {*_not_produced(worktree, before := _ignored(worktree))}
    try:
        yield
    finally:
        with suppress(Refusal, OSError):  # With no note, the files are only kept.
            after = _ignored(worktree)
            if by_a_check:  # Somebody may have edited a copied file while it ran.
                changed = (path for path in after if after[path] != before.get(path))
                own |= {*matching(current_config().worktrees.copy, changed)}
            note_products(worktree, {path: after[path] for path in after.keys() - own})


def note_products(worktree: Path, stamps: dict[str, Stamp] | None = None) -> None:
    """Replace the note. By default, every ignored file that is there counts as produced."""
    noted = _ignored(worktree) if stamps is None else stamps
    write_json(own_git_dir(worktree) / _PRODUCTS, noted)


@contextmanager
def saving_own_files(worktree: Path) -> Iterator[None]:
    """Keep a copy of each small file of somebody's own that the block changes or deletes."""
    nearest = sorted(own_files(worktree), key=lambda path: path.count("/"))[:_MOST_SAVED]
    held = {}
    for path in nearest:
        with suppress(OSError):
            if (file := worktree / path).is_file() and file.stat().st_size <= _LARGEST_SAVED:
                held[path] = file.read_bytes()
    try:
        yield
    finally:
        for path, content in list(held.items()):
            with suppress(OSError):
                if (worktree / path).read_bytes() == content:
                    del held[path]
        if held:
            _save(worktree, held)


def _save(worktree: Path, contents: dict[str, bytes]) -> None:
    (parent := replaced_folder()).mkdir(exist_ok=True)
    saved = Path(tempfile.mkdtemp(prefix=f"{worktree.name}-", dir=parent))
    for path, content in contents.items():
        (saved / path).parent.mkdir(parents=True, exist_ok=True)
        (saved / path).write_bytes(content)
    warn(f"The set-up replaced {a_few(list(contents))}. What was there is in {saved}.")


def _hidden_edits(folder: Path) -> list[str]:
    """Return the edited files that are marked `--skip-worktree` or `--assume-unchanged`."""
    edited = []
    for entry in listed_by("ls-files", "-v", "--stage", "-z", cwd=folder):
        facts, _, path = entry.partition("\t")
        tag, mode, blob, _stage = facts.split()
        if not (tag.islower() or tag == "S") or mode == GITLINK:
            continue
        if (file := folder / path).is_symlink():
            now = git("hash-object", "--stdin", stdin=str(file.readlink()), cwd=folder)
        elif file.is_file():
            now = git("hash-object", "--", path, cwd=folder)
        else:
            continue
        if now.strip() != blob:
            edited.append(path)
    return edited


def _ignored(worktree: Path, inside: str = "") -> dict[str, Stamp]:
    stamps, options = {}, ("-z", "--others", "--ignored", "--exclude-standard")
    for prefix, folder in checkouts_in(worktree / inside).items():
        for path in listed_by("ls-files", *options, cwd=folder):
            stamps[inside + prefix + path] = _stamp(folder / path)
    return stamps


def _stamp(file: Path) -> Stamp:
    with suppress(OSError):
        # Git lists a repository as one folder, whose own time says nothing of what is in it.
        files = file.rglob("*") if file.is_dir() and not file.is_symlink() else [file]
        found = [path.lstat() for path in files]
        return sum(s.st_size for s in found), max((s.st_mtime_ns for s in found), default=0)
    return 0, 0


def _not_produced(worktree: Path, ignored: dict[str, Stamp]) -> list[str]:
    @cache
    def is_a_cache(folder: PurePosixPath) -> bool:
        if not folder.name:
            return False
        is_marked = folder.name == "__pycache__" or (worktree / folder / "CACHEDIR.TAG").exists()
        return is_marked or is_a_cache(folder.parent)

    products = _products(worktree, ignored)
    changed = (path for path, stamp in ignored.items() if products.get(path) != stamp)
    return [path for path in changed if not is_a_cache(PurePosixPath(path).parent)]


def _products(worktree: Path, ignored: dict[str, Stamp]) -> dict[str, Stamp]:
    git_dir = own_git_dir(worktree)
    if (noted := read_json(git_dir / _PRODUCTS, dict[str, Stamp])) is not None:
        return noted
    with suppress(OSError):
        names, written = (git_dir / _NAMES_ONLY).read_text(), _stamp(git_dir / _NAMES_ONLY)[1]
        known = ignored.keys() & names.split("\0")
        return {path: ignored[path] for path in known if ignored[path][1] <= written}
    return {}


def _main_checkout_has(worktree: Path, path: str) -> bool:
    root = current_workspace().root
    with suppress(OSError):
        is_another_file = not (root / path).resolve().is_relative_to(worktree.resolve())
        return is_another_file and filecmp.cmp(worktree / path, root / path, shallow=False)
    return False
