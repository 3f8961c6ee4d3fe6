"""A change's files as a tree."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from posixpath import commonpath, dirname
from typing import NamedTuple
from urllib.parse import urlencode

from tasks.core.privacy import mask
from tasks.git.diffs import FileDiff
from tasks.records.reviews import signature

DEEPEST = 6  # Deeper folders are indented no further.


class ListedFile(NamedTuple):
    diff: FileDiff
    verdict: str  # against the task's boundary

    @property
    def name(self) -> str:
        return mask(self.diff.path)

    @property
    def anchor(self) -> str:
        return anchor_of(self.diff.path)

    @property
    def version(self) -> str:
        """Changes with anything that its diff shows."""
        return signature(*self.diff)

    @property
    def notes(self) -> list[str]:
        return [mask(note) for note in self.diff.notes]

    @property
    def address(self) -> str:
        """The query that asks for it. Empty if that would leak a credential, or find nothing."""
        if not self.diff.has_utf8_name or any(mask(path) != path for path in self.diff.paths):
            return ""
        return urlencode(dict(zip(("path", "from"), self.diff.paths[::-1], strict=False)))

    @property
    def can_be_named(self) -> bool:
        """In a command. Once pasted, a control character could run what follows it."""
        return bool(self.address) and all(path.isprintable() for path in self.diff.paths)

    @property
    def height(self) -> int:
        """From 0 to 3, for the room that it takes until it has loaded."""
        return sum(self.diff.size > lines for lines in (0, 12, 40))


class Branch(NamedTuple):
    depth: int
    name: str
    file: ListedFile | None  # None for a folder


def anchor_of(path: str) -> str:
    return f"file-{signature(path)}"


def tree_order(path: str) -> list[tuple[bool, str]]:
    """A folder's own files come after its folders."""
    *folders, name = path.split("/")
    return [*((False, folder) for folder in folders), (True, name)]


def tree_of(files: Sequence[ListedFile], above: str = "", depth: int = 0) -> Iterator[Branch]:
    """`files` are in tree order. Folders that hold nothing but one folder share a row."""
    indent = min(depth, DEEPEST)
    for folder, group in groupby(files, lambda file: _first_folder(file.name[len(above) :])):
        members = list(group)
        if not folder:
            yield from (Branch(indent, file.name[len(above) :], file) for file in members)
            continue
        shared = commonpath([dirname(file.name) for file in members]) + "/"
        yield Branch(indent, shared[len(above) : -1], None)
        yield from tree_of(members, shared, depth + 1)


def _first_folder(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""
