"""The file or folder that is imported, and parsing it as JSON."""

import json
from collections import Counter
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
from tasks.core.text import MIB, MOST_VALUES, check_values, too_large, too_many
from tasks.importers.record import loose

IMPORT_LIMIT = 256 * MIB
MOST_RECORDS = 200_000
DEFAULT_ENCODING = "utf-8-sig"
_SCANNED = 1000  # for credentials, on each side of an excerpt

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

    def prefixed(self, number: str) -> str:
        return f"{self.prefix}-{number}" if self.prefix else number

    def explains(self, status: str) -> bool:
        """Return whether `--status` says what this word means."""
        return loose(status) in {loose(word) for word, _state in self.statuses}

    def command_with(self, flag: str, *values: str) -> str:
        """Return the import command as it was typed, but with these values for one option."""
        return self._command({flag: [word for value in values for word in (flag, value)]})

    def command_with_flags(self, *flags: str) -> str:
        """Return the import command as it was typed, and with these flags."""
        return self._command({flag: [flag] for flag in flags})

    def _command(self, changed: dict[str, list[str]]) -> str:
        options = self.typed | changed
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
        self.check_count(len(found))
        return found

    def check_count(self, records: int) -> None:
        if records > MOST_RECORDS:
            raise too_many(str(self.path), MOST_RECORDS, "records")

    @property
    def unix_text(self) -> str:
        return self.text.replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def document(self) -> Any:
        return self.parse_json(self.text)

    def parse_json(self, text: str, first_line: int = 1) -> Any:
        try:
            return _JSON.decode(text)
        except json.JSONDecodeError as error:
            near = excerpt(text, error.pos)
            cause = f"not valid JSON ({error.msg.removesuffix(' at')}), near {near}"
            raise self.unreadable(cause, first_line + error.lineno - 1) from None
        except ValueError as error:
            raise self.unreadable(str(error), first_line if first_line > 1 else 0) from None

    def unreadable(self, cause: str, line: int = 0) -> Refusal:
        where = f"{self.path}, line {line}" if line else self.path
        return Refusal("invalid_import", f"{where}: {cause}.")

    def not_a(self, cause: str) -> Refusal:
        """Return the refusal of a source that is not in the format that it was read as."""
        return self.unreadable(f"{cause}. The formats are {', '.join(Format)}")


def in_natural_order(files: Iterable[Path]) -> list[Path]:
    return sorted(files, key=lambda file: (natural_prefix(ascii(file.name)), str(file)))


def check_total_size(source: Source, files: list[Path]) -> None:
    if sum(file.stat().st_size for file in files) > IMPORT_LIMIT:
        raise too_large(str(source.path), IMPORT_LIMIT)


def excerpt(text: str, place: int) -> str:
    """Return some of the line at `place`, with tabs and odd spaces spelled out."""
    start = max(0, place - _SCANNED)
    before = mask(text[start:place].rpartition("\n")[2])
    after = mask(text[place : place + _SCANNED].partition("\n")[0])
    return repr(before[-30:] + after[:30])


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(name, _count)] = Counter(name for name, _value in pairs).most_common(1)
        raise ValueError(f"the key {name!r} is given twice in one object")
    return found


# Numbers stay text, since the id 2.10 is not 2.1. But 2.0 is how some programs write 2.
_JSON = json.JSONDecoder(
    parse_int=str,
    parse_float=lambda number: number.removesuffix(".0"),
    object_pairs_hook=_unique_keys,
)
