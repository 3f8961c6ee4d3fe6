"""The file or folder that is imported, and parsing it as JSON or YAML."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from tasks.core.errors import Refusal, suggest
from tasks.core.files import read_file
from tasks.core.names import natural_prefix
from tasks.core.privacy import mask
from tasks.core.text import MIB, MOST_VALUES, check_values, too_large, too_many, unique_keys
from tasks.core.yaml_text import Loader, YamlError
from tasks.importers.record import loose
from tasks.workspace.current import current_workspace

IMPORT_LIMIT = 256 * MIB
MOST_RECORDS = 200_000
DEFAULT_ENCODING = "utf-8-sig"
_ALIAS_GROWTH = 20  # YAML's aliases may stand for this many times the file's own text
_SCANNED = 1000  # for credentials, on each side of an excerpt
_COLOUR = re.compile(r"\x1b\[[\d;]*+m")
_WRAPPER = re.compile(r"(?i)\s*+(`{3,}+|~{3,}+)(?:markdown|md|jsonc?|ya?ml)?[ \t]*+\n")
_NOT_JSON = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|//.*|,(?=(?:\s|//.*+)*+[]}])')

Item = TypeVar("Item")


class Format(StrEnum):
    FAIRWAY = "fairway"
    CSV = "csv"
    BEADS = "beads"
    BACKLOG_MD = "backlog-md"
    TASKMASTER = "taskmaster"
    GITHUB = "github"
    MARKDOWN = "markdown"
    CLAUDE_TASKS = "claude-tasks"
    RALPH = "ralph"
    BMAD = "bmad"


@dataclass
class Source:
    path: Path
    encoding: str = DEFAULT_ENCODING
    include_ephemeral: bool = False
    prefix: str = ""
    in_order: bool | None = None  # None leaves it to the kind of plan.
    columns: tuple[tuple[str, str], ...] = ()  # each a field, and the column that fills it
    statuses: tuple[tuple[str, str], ...] = ()  # each a word, and the state that it means
    typed: dict[str, list[str]] = field(default_factory=dict)  # each option's words, by its flag
    warnings: list[tuple[int, str]] = field(default_factory=list)  # about no record, by line

    def warn(self, line: int, message: str) -> None:
        self.warnings.append((line, message))

    @cached_property
    def origin(self) -> str:
        """Return the path from the top of its checkout, the same in every worktree and clone."""
        if not (self.path.is_file() or self.path.is_dir()):
            return str(self.path)  # A pipe resolves to another name each time.
        path, workspace = self.path.resolve(), current_workspace()
        tops = (workspace.worktree.resolve(), workspace.root.resolve())
        inside = next((path.relative_to(top) for top in tops if path.is_relative_to(top)), path)
        return mask(str(inside)).replace("#", "%23")

    def prefixed(self, number: str) -> str:
        return f"{self.prefix}-{number}" if self.prefix else number

    def explains(self, status: str) -> bool:
        """Return whether `--status` says what this word means."""
        return loose(status) in {loose(word) for word, _state in self.statuses}

    def command_with(self, flag: str, *values: str) -> str:
        """Return the import command as it was typed, but with these values for one option."""
        options = self.typed | {flag: [word for value in values for word in (flag, value)]}
        return suggest("import", self.path, *(word for words in options.values() for word in words))

    @cached_property
    def text(self) -> str:
        try:
            text = read_file(self.path, limit=IMPORT_LIMIT, encoding=self.encoding)
        except Refusal as refusal:
            if refusal.code == "invalid_encoding":
                refusal.message += " Name its encoding, such as cp1252 or utf-16, with --encoding."
            raise
        if max(map(text.count, "\n\r")) > MOST_VALUES:
            raise too_many(str(self.path), MOST_VALUES, "lines")
        return check_values(text, str(self.path))

    def limited(self, records: Iterable[Item]) -> list[Item]:
        """Return the records, or refuse as soon as they are too many."""
        found = list(islice(records, MOST_RECORDS + 1))
        self._check_count(len(found))
        return found

    def _check_count(self, records: int) -> None:
        if records > MOST_RECORDS:
            raise too_many(str(self.path), MOST_RECORDS, "records")

    @cached_property
    def unix_text(self) -> str:
        """Return the text with plain line ends, without what a terminal or chat put around it."""
        return _unwrapped(_COLOUR.sub("", self.text.replace("\r\n", "\n").replace("\r", "\n")))

    @cached_property
    def document(self) -> Any:
        try:
            return self.parse_json(self.text)
        except Refusal:
            # People and chats write JSON with comments, last commas and a fence.
            return self.parse_json(_NOT_JSON.sub(_blank_unless_a_string, self.unix_text))

    def parse_json(self, text: str, first_line: int = 1) -> Any:
        try:
            return _JSON.decode(text)
        except json.JSONDecodeError as error:
            near = _text_near(text, error.pos)
            cause = f"not valid JSON ({error.msg.removesuffix(' at')}), near {near}"
            raise self.unreadable(cause, first_line + error.lineno - 1) from None
        except ValueError as error:
            raise self.unreadable(str(error), first_line if first_line > 1 else 0) from None

    def parse_yaml(self, text: str, first_line: int = 1) -> Any:
        most_repeated = min(IMPORT_LIMIT, max(MIB, _ALIAS_GROWTH * len(text)))
        try:
            return Loader(text, most_repeated, self._check_count).document()
        except YamlError as error:
            near = "" if error.place is None else f", near {_text_near(text, error.place)}"
            cause = f"not valid YAML ({error.problem}){near}"
            raise self.unreadable(cause, first_line + error.line) from None

    def unreadable(self, cause: str, line: int = 0) -> Refusal:
        where = f"{self.path}, line {line}" if line else self.path
        return Refusal("invalid_import", f"{where}: {cause}.")

    def not_a(self, cause: str) -> Refusal:
        """Return the refusal of a source that is not in the format that it was read as."""
        return self.unreadable(f"{cause}. The formats are {', '.join(Format)}")


def _unwrapped(text: str) -> str:
    """Blank a fence that is around the whole text, and keep the lines' numbers."""
    found, body = _WRAPPER.match(text), text.rstrip()
    if not found or not body.endswith(f"\n{found[1]}"):
        return text
    inside = body[found.end() : -len(found[1])]
    first = next((line for line in inside.split("\n") if line.startswith(found[1])), "")
    is_closed_early = first.strip() == found[0].strip() == found[1]
    return text if is_closed_early else "\n" * found[0].count("\n") + inside


def _blank_unless_a_string(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith('"') else " " * len(found[0])


def in_natural_order(files: Iterable[Path]) -> list[Path]:
    return sorted(files, key=lambda file: (natural_prefix(ascii(file.name)), str(file)))


def check_total_size(source: Source, files: list[Path]) -> None:
    if sum(file.stat().st_size for file in files) > IMPORT_LIMIT:
        raise too_large(str(source.path), IMPORT_LIMIT)


def _text_near(text: str, place: int) -> str:
    """Return some of the line at `place`, with tabs and odd spaces spelled out."""
    start = max(0, place - _SCANNED)
    before = mask(text[start:place].rpartition("\n")[2])
    after = mask(text[place : place + _SCANNED].partition("\n")[0])
    return repr(before[-30:] + after[:30])


# Numbers stay text, since the id 2.10 is not 2.1. But 2.0 is how some programs write 2.
_JSON = json.JSONDecoder(
    parse_int=str,
    parse_float=lambda number: number.removesuffix(".0"),
    object_pairs_hook=unique_keys,
)
