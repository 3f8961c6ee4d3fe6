"""The outline of a change that is recorded with its verdict, for readers who cannot ask git."""

from msgspec import Struct

from tasks.core.patterns import DEPENDENCY_FILES, matching
from tasks.core.text import counted
from tasks.git.changes import Changes

_MOST_NAMED = 20


class Size(Struct):
    files: int
    added: int  # lines
    removed: int

    def __str__(self) -> str:
        return f"{counted(self.files, 'file')}, +{self.added:,} -{self.removed:,}"


class ChangeOutline(Struct):
    size: Size
    dependency_files: list[str]  # the first that it changes, with the submodules that it moves


def outline_of(changes: Changes) -> ChangeOutline:
    files = changes.files
    size = Size(
        files=len(files),
        added=sum(file.added or 0 for file in files),
        removed=sum(file.removed or 0 for file in files),
    )
    named = {*matching(DEPENDENCY_FILES, changes.paths), *changes.submodules}
    dependency_files = [path for path in changes.paths if path in named]
    return ChangeOutline(size, dependency_files[:_MOST_NAMED])
