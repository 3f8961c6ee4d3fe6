"""The files that differ between two trees."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tasks import git

_ABSENT = "000000"
_SUBMODULE = "160000"
_GENERATED = re.compile(
    r"(?:.*[.-]lock(?:\.json|\.yaml|b)?|go\.sum|npm-shrinkwrap\.json|.*\.min\.(?:js|css)|.*\.map"
    r"|.*(?:\.pb\.go|_pb2\.pyi?|\.snap|\.generated\.\w+))"
)


class Span(NamedTuple):
    old: str  # a commit, or a tree that is only in `objects`
    new: str
    objects: Path | None = None
    has_conflicts: bool = False  # `old` has conflict markers, so the diff shows their resolution.

    def git(self, *args: str, stdin: str = "") -> str:
        return git.git(*args, stdin=stdin, objects=self.objects)

    def command(self, paths: Sequence[str]) -> str:
        """For a person to read it with, from any folder of the repository."""
        named = (f":(top,literal){path}" for path in paths)
        return shlex.join(["git", "diff", self.old[:12], self.new[:12], "--", *named])


class FileDiff(NamedTuple):
    path: str
    old_path: str  # the same, unless it was renamed
    modes: tuple[str, str]
    blobs: tuple[str, str]
    added: int | None  # None for a binary file
    removed: int | None

    @property
    def is_generated(self) -> bool:
        return _GENERATED.fullmatch(PurePosixPath(self.path).name) is not None

    @property
    def is_new(self) -> bool:
        return self.modes[0] == _ABSENT

    @property
    def is_submodule(self) -> bool:
        return _SUBMODULE in self.modes

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys([self.old_path, self.path]))

    @property
    def size(self) -> int:
        """How many lines it adds and removes."""
        return (self.added or 0) + (self.removed or 0)

    @property
    def is_deleted(self) -> bool:
        return self.modes[1] == _ABSENT

    @property
    def has_text(self) -> bool:
        return self.size > 0 and not self.is_submodule

    @property
    def notes(self) -> list[str]:
        """What its lines do not show."""
        old, new = self.modes
        commits = " to ".join(one[:12] for one in self.blobs if one.strip("0"))
        kinds = {
            "new": self.is_new,
            "deleted": self.is_deleted,
            f"renamed from {self.old_path}": self.old_path != self.path,
            f"mode {old} to {new}": old != new and _ABSENT not in self.modes,
            "binary": self.added is None,
            "symbolic link": new == "120000",
            f"submodule, {commits}": self.is_submodule,
        }
        return [words for words, holds in kinds.items() if holds]


def changed_files(span: Span, *paths: str) -> list[FileDiff]:
    """All of them, or those at and below `paths`."""
    # Git prints a `:modes hashes status` record for each file, and then a line count for each.
    options = ("-r", "-z", "-M", "--raw", "--numstat", "--ignore-submodules=none")
    fields = iter(
        span.git("diff-tree", *options, span.old, span.new, "--", *paths).split("\0")[:-1]
    )
    records, counts = [], []
    for entry in fields:
        if entry.startswith(":"):
            old_mode, new_mode, old, new, status = entry[1:].split()
            old_path = next(fields)
            path = next(fields) if status.startswith("R") else old_path
            records.append((path, old_path, (old_mode, new_mode), (old, new)))
        else:
            added, removed, path = entry.split("\t", 2)
            if not path:
                _ = next(fields), next(fields)
            counts.append((None, None) if added == "-" else (int(added), int(removed)))
    return [FileDiff(*record, *count) for record, count in zip(records, counts, strict=True)]


def size_of(span: Span, file: FileDiff) -> int:
    """In bytes, of the larger side of a file that has text."""
    blobs = "".join(f"{blob}\n" for blob in file.blobs if blob.strip("0"))
    return max(map(int, span.git("cat-file", "--batch-check=%(objectsize)", stdin=blobs).split()))
