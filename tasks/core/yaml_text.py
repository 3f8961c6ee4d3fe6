"""Parsing YAML so that each value stays as it was written: `1.10` is no number, `No` no boolean.

Values are built from the parser's events. PyYAML's own loader takes several times as long, lets a
repeated key hide the first, and puts no bound on what aliases expand to.
"""

from collections.abc import Callable
from typing import Any

import yaml

from tasks.core.text import unique_keys

_NULLS = {"", "~", "null", "Null", "NULL"}
_MOST_MERGED = 100


class YamlError(Exception):
    """Text that cannot be read. `line` counts from 0, and `place` in characters."""

    def __init__(self, problem: str, line: int, place: int | None = None) -> None:
        self.problem, self.line, self.place = problem, line, place


class Loader:
    """A parser of one text, whose aliases may stand for `most_repeated` characters in all."""

    too_much = "its aliases repeat too much text"

    def __init__(
        self, text: str, most_repeated: int, check_count: Callable[[int], object] = bool
    ) -> None:
        self._text, self._most_repeated, self._check_count = text, most_repeated, check_count
        self._events = iter(yaml.CSafeLoader(text).get_event, None)
        self._anchors: dict[str, tuple[Any, int]] = {}  # each value, and its size
        self._repeated = 0  # the characters that aliases have stood for so far

    def document(self) -> Any:
        """Return the text's one document, as dicts, lists, strings and None."""
        found = None
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent):
                    value = self._value(event)
                    if found and value:
                        raise _error(event, "a second document starts here")
                    found = value if value or found is None else found
        except yaml.MarkedYAMLError as error:
            mark: Any = error.problem_mark
            raise YamlError(str(error.problem), mark.line, mark.index) from None
        except yaml.reader.ReaderError as error:
            line = self._text.encode().count(b"\n", 0, error.position)
            raise YamlError(error.reason, line) from None
        return found

    def scalar(self, text: str, is_plain: bool) -> str | None:
        return None if is_plain and text in _NULLS else text

    def mapping(self, keys: list[Any], values: list[Any]) -> dict[str, Any]:
        """Return the mapping, with what `<<` merges into it. Raises ValueError."""
        mapping = unique_keys([*zip(map(str, keys), values, strict=True)])
        merged = mapping.pop("<<", [])
        merged = merged if isinstance(merged, list) else [merged]
        if len(merged) > _MOST_MERGED:
            raise ValueError(f"`<<` merges over {_MOST_MERGED} mappings")
        for other in merged:
            if not isinstance(other, dict):
                raise ValueError("`<<` merges only mappings")
            mapping = other | mapping
        return mapping

    def _value(self, event: Any) -> Any:
        repeated = self._repeated
        last: Any
        if isinstance(event, yaml.ScalarEvent):
            value, last = self.scalar(event.value, not event.style), event
        elif isinstance(event, yaml.AliasEvent):
            return self._aliased(event)
        else:
            value, last = self._collection(event)
        if event.anchor:
            size = last.end_mark.index - event.start_mark.index + self._repeated - repeated
            self._anchors[event.anchor] = value, size
        return value

    def _collection(self, start: Any) -> tuple[Any, Any]:
        """Return a list or a mapping, and the event that ends it."""
        items = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self._value(event))
            self._check_count(len(items))
        if isinstance(start, yaml.SequenceStartEvent):
            return items, event
        try:
            return self.mapping(items[::2], items[1::2]), event
        except ValueError as error:
            raise _error(start, str(error)) from None

    def _aliased(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _error(event, f"the alias {event.anchor!r} has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._repeated += size
        if self._repeated > self._most_repeated:
            raise _error(event, self.too_much)
        return value


def _error(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
