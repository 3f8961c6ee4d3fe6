"""The lines in which two values of a field differ, and how to say them."""

from collections import Counter
from itertools import zip_longest
from typing import NamedTuple

from tasks.text import one_line

Value = str | list[str]

SHOWN = 200  # characters of what was removed, and as many of what was added
_LEAD_IN = 40


class Difference(NamedTuple):
    removed: list[str]
    added: list[str]

    def __bool__(self) -> bool:
        return bool(self.removed or self.added)

    def __str__(self) -> str:
        """Return the words that follow "changed the notes"."""
        removed, added = (one_line(", ".join(lines)) for lines in self)
        if not (removed and added):
            verb = "removing" if removed else "adding"
            return f"by {verb} {shown(removed or added)}" if self else "by rearranging the lines"
        # In a long line, the part that differs must be in what is shown.
        pairs = enumerate(zip_longest(removed, added))
        if (same := next((at for at, (was, now) in pairs if was != now), 0)) > SHOWN // 2:
            removed, added = (f"…{text[same - _LEAD_IN :]}" for text in (removed, added))
        return f"by replacing {shown(removed)} with {shown(added)}"


def difference(old: Value, new: Value) -> Difference:
    """Return the lines that only one of the values has. Order and blank lines do not count."""
    before, after = (Counter(filter(str.strip, lines_of(value))) for value in (old, new))
    return Difference([*(before - after).elements()], [*(after - before).elements()])


def lines_of(value: Value) -> list[str]:
    return value.splitlines() if isinstance(value, str) else value


def shown(value: Value) -> str:
    text = one_line(value if isinstance(value, str) else ", ".join(value))
    return f"`{text[:SHOWN]}{'…' if text[SHOWN:] else ''}`" if text else "nothing"
