"""Reading a span's files, and each file's lines. No program of the project's is run."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from tasks.diffs.spans import Span

_ABSENT = "000000"
_SUBMODULE = "160000"
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)")
_GENERATED = re.compile(
    r"(?:.*[.-]lock(?:\.json|\.yaml|b)?|go\.sum|npm-shrinkwrap\.json|.*\.min\.(?:js|css)|.*\.map"
    r"|.*(?:\.pb\.go|_pb2\.pyi?|\.snap|\.generated\.\w+))"
)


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
    def is_deleted(self) -> bool:
        return self.modes[1] == _ABSENT

    @property
    def has_text(self) -> bool:
        return bool(self.added or self.removed) and _SUBMODULE not in self.modes

    @property
    def notes(self) -> list[str]:
        """What its lines do not show."""
        old, new = self.modes
        kinds = {
            "new": old == _ABSENT,
            "deleted": self.is_deleted,
            f"renamed from {self.old_path}": self.old_path != self.path,
            f"mode {old} to {new}": old != new and _ABSENT not in self.modes,
            "binary": self.added is None,
            "symbolic link": new == "120000",
            f"submodule, {self.blobs[0][:12]} to {self.blobs[1][:12]}": _SUBMODULE in self.modes,
        }
        return [words for words, holds in kinds.items() if holds]


class Line(NamedTuple):
    mark: Literal[" ", "+", "-"]
    old: int | None  # its number on each side
    new: int | None
    text: str


class Hunk(NamedTuple):
    heading: str  # such as the function that it is in
    lines: list[Line]


def changed_files(span: Span) -> list[FileDiff]:
    # Git prints a `:modes hashes status` record for each file, and then a line count for each.
    options = ("-r", "-z", "-M", "--raw", "--numstat", "--ignore-submodules=none")
    fields = iter(span.git("diff-tree", *options, span.old, span.new, "--").split("\0")[:-1])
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


def hunks_of(span: Span, file: FileDiff, *, context: int = 3) -> list[Hunk]:
    """Nothing in them is masked yet."""
    paths = dict.fromkeys([file.old_path, file.path])
    options = ("-r", "-M", f"-U{context}", "--no-ext-diff", "--no-textconv", "--no-color")
    return list(_parsed(span.git("diff-tree", *options, span.old, span.new, "--", *paths)))


def _parsed(patch: str) -> Iterator[Hunk]:
    hunk, old, new = None, 0, 0
    for text in patch.split("\n"):
        if header := _HUNK.fullmatch(text):
            yield from [hunk] if hunk else []
            hunk, old, new = Hunk(header[5], []), int(header[1]), int(header[3])
        elif text.startswith("diff --git "):  # A file that changed its type has two parts.
            yield from [hunk] if hunk else []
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
    yield from [hunk] if hunk else []
