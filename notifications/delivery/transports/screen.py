"""Reading a pane's screen: whether an agent's input is empty, and whether it holds a prompt."""

import re
from itertools import accumulate, takewhile
from typing import NamedTuple

from rich.cells import set_cell_size
from rich.style import Style
from rich.text import Text

# What starts an input: `>`, Claude Code's and Codex's arrows, or a word such as `architect>`.
# In their shell modes it is `!`.
_MARK = r"[\w-]*[>❯›»→]"
_FOLDED = r"(?i:\[Pasted[^]]*\])"  # such as [Pasted text #1 +8 lines]
_RULE = r"\s*[╰└]?(?:[─━═▀]{3}|-{8})"
_WORKING = r"(?i:esc to (?:interrupt|cancel))"
_QUESTION = (
    r"(?im)\S\?|[\[(]y(?:es)?\W{0,3}/\W{0,3}no?\b|\b(?:yes|press|confirm|allow|deny)\b|:\s*\Z"
)
# A small pane shows only the end of a long input. This much of it is no coincidence.
_ENOUGH_OF_ITS_END = 20


class Screen(NamedTuple):
    before: list[str]  # the lines up to the cursor, of which the last is cut there
    after: list[str]  # the rest of that line without its faint hint, and the lines below

    @property
    def mark(self) -> str | None:
        """Return what starts the input, if it is empty and nothing else is going on, or None.

        A program that draws no input, and only reads lines, has the mark "".
        """
        *above, line = self.before
        if not self._nothing_else():
            return None
        if not re.fullmatch(_MARK, _squeezed(line)):
            draws_inputs = any(map(_starts_input, above))
            return None if line or draws_inputs or _asks(self.before) else ""
        boxed = list(takewhile(lambda text: not re.match(_RULE, text), reversed(above)))
        # A draft's further lines are indented, and one of them may well start with `>`.
        in_a_draft = any(_indent(text) < _indent(line) for text in boxed if _starts_input(text))
        # A dialog on a plain terminal has its question right above the same kind of mark.
        return (
            None if in_a_draft or _asks([*takewhile(str.strip, boxed)][::-1]) else _squeezed(line)
        )

    def holds(self, text: str) -> bool:
        """Return whether the input holds all of `text`, as an earlier attempt may have left it."""
        return any(
            re.fullmatch(_MARK + re.escape(_squeezed(text)), typed) for typed in self._inputs()
        )

    def took(self, text: str, earlier: "Screen") -> bool:
        """Return whether `text`, and nothing else, has come into the input that was empty."""
        mark, wanted = earlier.mark, _squeezed(text)
        if mark is None:
            return False
        if not mark:
            # The program's own output may be mixed with the echo of the lines.
            echoed = _squeezed(text.partition("\n")[0]) in _squeezed("".join(self.before))
            return echoed and self != earlier and self._nothing_else() and not _asks(self.before)
        inputs = self._inputs() or [""]
        # The mark may have scrolled out of a small input, with the start of the text.
        typed = next((held for held in inputs if held.startswith(mark)), inputs[-1]).removeprefix(
            mark
        )
        is_its_end = len(typed) >= _ENOUGH_OF_ITS_END and wanted.endswith(typed)
        return typed == wanted or is_its_end or re.fullmatch(_FOLDED, typed) is not None

    def _inputs(self) -> list[str]:
        """Return what the input would hold for each line that it may begin on, shortest first."""
        if not self.before[-1] or not self._nothing_else():
            return []
        upward = takewhile(lambda line: not re.match(_RULE, line), reversed(self.before))
        return list(accumulate(map(_squeezed, upward), lambda typed, line: line + typed))

    def _nothing_else(self) -> bool:
        """Return whether no text follows the cursor in the input, and the agent is not at work.

        An agent at work may open a dialog at any moment, such as just before the Enter.
        """
        rest, *below = self.after
        end = next((n for n, line in enumerate(below) if re.match(_RULE, line)), None)
        if end is None:  # With no rule below the input, its further lines are the indented ones.
            end = 1 if below and re.match(r"  \w", below[0]) else 0
        return not _squeezed("".join([rest, *below[:end]])) and not (
            any(re.search(rf"\(.*{_WORKING}", line) for line in self.before[-6:])
            or any(re.search(_WORKING, line) for line in below)
        )


def read_screen(captured: str, column: int, row: int, *, cursor_shown: bool) -> Screen:
    """Split a captured pane at its cursor. `captured` has the escape sequences of its styles."""
    lines = list(Text.from_ansi(captured).split("\n", allow_blank=True))
    lines += [Text()] * (row + 1 - len(lines))
    place = row, len(set_cell_size(lines[row].plain, column))
    # Some programs hide the cursor, and draw their own as a reversed cell.
    drawn = [
        (number, span.start)
        for number, line in enumerate(lines)
        for span in line.spans
        if isinstance(span.style, Style) and span.style.reverse and span.end - span.start == 1
    ]
    row, start = drawn[-1] if drawn and not cursor_shown else place
    plain = [line.plain for line in lines]
    return Screen(
        [*plain[:row], plain[row][:start].ljust(start)],
        [_without_hint(lines[row], start), *plain[row + 1 :]],
    )


def _asks(lines: list[str]) -> bool:
    """Return whether the last of these lines look like a question or a menu."""
    return bool(re.search(_QUESTION, "\n".join([line for line in lines if line.strip()][-6:])))


def _starts_input(line: str) -> bool:
    return bool(re.match(f"{_MARK}|!", _squeezed(line)[:40]))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" │┃▌"))


def _without_hint(line: Text, start: int) -> str:
    """Return the line from `start` on, without the faint hint that an empty input shows.

    A drawn cursor may cover the hint's first letter.
    """
    letters = list(line.plain)
    for span in line.spans:
        if isinstance(span.style, Style) and _is_faint(span.style):
            covered = span.start == start + 1 and line.plain[span.start : span.end].strip()
            first = start if covered else span.start
            letters[first : span.end] = " " * (span.end - first)
    return "".join(letters[start:])


def _is_faint(style: Style) -> bool:
    shades = set(style.color.get_truecolor()) if style.color else set()
    return bool(style.dim) or (len(shades) == 1 and 80 < shades.pop() < 176)


def _squeezed(text: str) -> str:
    """Return the text without what a program adds to wrap it, scroll it or draw a box around it."""
    return re.sub(r"[\s│┃▌↑]", "", text)
