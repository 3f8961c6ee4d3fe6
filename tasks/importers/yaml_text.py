"""Parsing YAML so that each value stays as it was written: `1.10` is no number, `No` no boolean.

Values are built from the parser's events. PyYAML's own loader takes several times as long, lets a
repeated key hide the first, and puts no bound on what aliases expand to.
"""

from typing import Any

import yaml

from tasks.importers.source import IMPORT_LIMIT, Source, excerpt, unique_keys
from tasks.text import MIB

_NULLS = {"", "~", "null", "Null", "NULL"}
# Aliases may stand for this many times the file's own text, or for this much, whichever is more.
_ALIAS_GROWTH = 20
_ALIAS_ALLOWANCE = MIB
_MOST_MERGED = 100


def parse_yaml(source: Source, text: str, first_line: int = 1) -> Any:
    """The text's one document, as dicts, lists, strings and None."""
    try:
        return _Builder(source, text).document()
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        cause = f"not valid YAML ({error.problem}), near {excerpt(text, mark.index)}"
        raise source.unreadable(cause, first_line + mark.line) from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode().count(b"\n", 0, error.position)
        raise source.unreadable(f"not valid YAML ({error.reason})", line) from None


class _Builder:
    def __init__(self, source: Source, text: str) -> None:
        self._source = source
        self._events = iter(yaml.CSafeLoader(text).get_event, None)
        self._anchors: dict[str, tuple[Any, int]] = {}  # each value, and its size
        self._repeated = 0  # the characters that aliases have stood for so far
        self._most_repeated = min(IMPORT_LIMIT, max(_ALIAS_ALLOWANCE, _ALIAS_GROWTH * len(text)))

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event)
                if found and value:
                    raise _error(event, "a second document starts here")
                found = value if found is None else found
        return found

    def _value(self, event: Any) -> Any:
        repeated, last = self._repeated, event
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if event.value in _NULLS and not event.style else event.value
        elif isinstance(event, yaml.AliasEvent):
            return self._aliased(event)
        else:
            items = []
            while not isinstance(last := next(self._events), yaml.CollectionEndEvent):
                items.append(self._value(last))
                self._source.check_count(len(items))
            value = _mapping(event, items) if isinstance(event, yaml.MappingStartEvent) else items
        if event.anchor:
            size = last.end_mark.index - event.start_mark.index + self._repeated - repeated
            self._anchors[event.anchor] = value, size
        return value

    def _aliased(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _error(event, f"the alias {event.anchor!r} has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._repeated += size
        if self._repeated > self._most_repeated:
            raise _error(event, "its aliases repeat too much text")
        return value


def _mapping(start: Any, items: list[Any]) -> dict[str, Any]:
    try:
        mapping = unique_keys(list(zip(map(str, items[::2]), items[1::2], strict=True)))
    except ValueError as error:
        raise _error(start, str(error)) from None
    merged = mapping.pop("<<", [])
    merged = merged if isinstance(merged, list) else [merged]
    if len(merged) > _MOST_MERGED:
        raise _error(start, f"`<<` merges over {_MOST_MERGED} mappings")
    for other in merged:
        if not isinstance(other, dict):
            raise _error(start, "`<<` merges only mappings")
        mapping = other | mapping
    return mapping


def _error(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
