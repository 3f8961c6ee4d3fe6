"""The files and lines that differ between two trees. No program of the project's is run."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from tasks import git
from tasks.core.errors import ShellCommand
from tasks.core.git_process import LARGEST_FILE, TOO_LARGE
from tasks.git.submodules import GITLINK

MOST_CHANGED_LINES = 20_000  # of one file, if each is to be read
_ABSENT = "000000"
_GENERATED = re.compile(
    r"(?:.*[.-]lock(?:\.json|\.yaml|b)?|go\.sum|npm-shrinkwrap\.json|.*\.min\.(?:js|css)|.*\.map"
    r"|.*(?:\.pb\.go|_pb2\.pyi?|\.snap|\.generated\.\w+))"
)
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)")


class Span(NamedTuple):
    old: str  # a commit, or a tree that is only in `objects`
    new: str
    objects: Path | None = None
    has_conflicts: bool = False  # `old` has conflict markers, so the diff shows their resolution.

    def git(self, *args: str, stdin: str = "") -> str:
        return git.git(*args, stdin=stdin, objects=self.objects)

    def command(self, paths: Sequence[str]) -> str:
        """Return a command that shows a person this diff, from any folder of the repository."""
        named = (f":(top,literal){path}" for path in paths)
        return ShellCommand(["git", "diff", self.old[:12], self.new[:12], "--", *named])


class FileDiff(NamedTuple):
    path: str
    old_path: str  # the same, unless it was renamed
    modes: tuple[str, str]
    blobs: tuple[str, str]
    added: int | None  # None for a binary file, and a large one
    removed: int | None
    is_large: bool = False  # on either side, so that it is not read

    @property
    def is_generated(self) -> bool:
        return _GENERATED.fullmatch(PurePosixPath(self.path).name) is not None

    @property
    def is_new(self) -> bool:
        return self.modes[0] == _ABSENT

    @property
    def is_submodule(self) -> bool:
        return GITLINK in self.modes

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys([self.old_path, self.path]))

    @property
    def has_utf8_name(self) -> bool:
        """Return whether the name was decoded exactly, so that git can be asked for it."""
        return not any("\ufffd" in path for path in self.paths)

    @property
    def size(self) -> int:
        """Return how many lines are added and removed."""
        return (self.added or 0) + (self.removed or 0)

    @property
    def is_deleted(self) -> bool:
        return self.modes[1] == _ABSENT

    @property
    def has_text(self) -> bool:
        return self.size > 0 and not self.is_submodule

    @property
    def notes(self) -> list[str]:
        """Return the changes that the file's lines do not show, such as a rename."""
        old, new = self.modes
        commits = " to ".join(blob[:12] for blob in self.blobs if blob.strip("0"))
        kinds = {
            "new": self.is_new,
            "deleted": self.is_deleted,
            f"renamed from {self.old_path}": self.old_path != self.path,
            f"mode {old} to {new}": old != new and _ABSENT not in self.modes,
            "binary": self.added is None and not self.is_large,
            f"{TOO_LARGE}, not read": self.is_large,
            "symbolic link": new == "120000",
            f"submodule, {commits}": self.is_submodule,
        }
        return [words for words, holds in kinds.items() if holds]


class Line(NamedTuple):
    mark: Literal[" ", "+", "-"]
    old: int | None  # its number on each side
    new: int | None
    text: str
    unended: bool = False  # It is the last, and no newline follows it.


class Hunk(NamedTuple):
    heading: str  # such as the function that it is in
    lines: list[Line]


def changed_files(span: Span, *paths: str) -> list[FileDiff]:
    """Return all the files that differ, or those at and below `paths`."""
    # Git prints a `:modes hashes status` record for each file, and then a line count for each.
    options = ("-r", "-z", "-M", "--raw", "--numstat", "--ignore-submodules=none")
    listed = span.git("diff-tree", *options, span.old, span.new, "--", *paths)
    fields = iter(listed.split("\0")[:-1])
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
    files = [FileDiff(*record, *count) for record, count in zip(records, counts, strict=True)]
    sizes = sizes_of(span, [file for file in files if file.added is None])
    return [file._replace(is_large=sizes.get(file, 0) > LARGEST_FILE) for file in files]


def files_changing(span: Span, pattern: str, *options: str, paths: Sequence[str] = ()) -> list[str]:
    """Return the files in which an added or removed line matches a regular expression."""
    search = ("-r", "-z", "--name-only", "--no-ext-diff", "--no-textconv", f"-G{pattern}", *options)
    return span.git("diff-tree", *search, span.old, span.new, "--", *paths).split("\0")[:-1]


def sizes_of(span: Span, files: Sequence[FileDiff]) -> dict[FileDiff, int]:
    """Return the bytes in the larger side of each file."""
    blobs = "".join(f"{blob}\n" for file in files for blob in file.blobs if blob.strip("0"))
    listed = blobs and span.git("cat-file", "--batch-check", stdin=blobs)
    sizes = {blob: int(size) for blob, size in re.findall(r"(?m)^(\w+) blob (\d+)$", listed)}
    return {file: max(sizes.get(blob, 0) for blob in file.blobs) for file in files}


def hunks_of(span: Span, file: FileDiff, *, context: int = 3) -> list[Hunk]:
    """Return a file's hunks, in which nothing is masked yet."""
    return _parse_hunks(patch_of(span, file, context=context))


def patch_of(span: Span, file: FileDiff, *, context: int) -> str:
    options = ("-r", "-M", f"-U{context}", "--no-ext-diff", "--no-textconv", "--no-color")
    return span.git("diff-tree", *options, span.old, span.new, "--", *file.paths)


def _parse_hunks(patch: str) -> list[Hunk]:
    hunks, hunk, old, new = [], None, 0, 0
    for text in patch.split("\n"):
        if header := _HUNK.fullmatch(text):
            hunk, old, new = Hunk(header[5], []), int(header[1]), int(header[3])
            hunks.append(hunk)
        elif text.startswith("diff --git "):  # A file that changed its type has two parts.
            hunk = None
        elif hunk and text[:1] == "+":
            hunk.lines.append(Line("+", None, new, text[1:]))
            new += 1
        elif hunk and text[:1] == "-":
            hunk.lines.append(Line("-", old, None, text[1:]))
            old += 1
        elif hunk and text[:1] == " ":
            hunk.lines.append(Line(" ", old, new, text[1:]))
            old, new = old + 1, new + 1
        elif hunk and text[:1] == "\\":
            hunk.lines[-1] = hunk.lines[-1]._replace(unended=True)
    return hunks
