"""Fitting a pack's sections into each level's budget."""

import re
from collections.abc import Mapping

from recipes.models.packs import Level

TOKENS = {Level.LITE: 800, Level.STANDARD: 2800, Level.DEEP: 8000}
CHARACTERS_A_TOKEN = 4
HEADER_ROOM = 160  # a header with the longest id

DEEP_ONLY = ("annotations", "history")
# Least important first. Each is cut to a quarter of the budget, then to a tenth, then to nothing.
CUT_ORDER = (
    *DEEP_ONLY,
    *("diff-summary", "touched-files", "architecture", "active-work", "conventions"),
    *("comments", "sub-issues"),
    *("lanes", "conflicts", "decisions", "resolution", "next-steps", "intent"),
)
CUT_LAST = ("boundaries", "criteria")


def fit(sections: Mapping[str, str], level: Level, more: Mapping[str, str]) -> list[str]:
    """The level's sections, each under its marker. `more` says where to get all of each."""
    budget = TOKENS[level] * CHARACTERS_A_TOKEN - HEADER_ROOM
    names = [name for name in sections if level == Level.DEEP or name not in DEEP_ONLY]
    fitted = {name: sections[name] for name in (["intent"] if level == Level.LITE else names)}
    cuts = [(name, budget // share) for share in (4, 10) for name in CUT_ORDER]
    cuts += [(name, 0) for name in CUT_ORDER if name != "intent"]
    cuts += [(name, budget // 3) for name in CUT_LAST]
    for name, floor in cuts:
        excess = sum(map(len, _marked(fitted))) - budget
        if excess > 0 and len(fitted.get(name, "")) > floor:
            cut = _cut(sections[name], max(floor, len(fitted[name]) - excess), more[name])
            fitted[name] = min(fitted[name], cut, key=len)
    return _marked(fitted)


def _marked(sections: Mapping[str, str]) -> list[str]:
    return [f"\n<!-- section: {name} -->\n{text}\n" for name, text in sections.items()]


def _cut(text: str, size: int, more: str) -> str:
    """The first lines of `text` and a note on the rest, in `size` characters if the note fits."""
    lines = text.split("\n")

    def note(count: int) -> str:
        return f"[{count} of {len(lines)} lines left out. See {more}.]"

    room = size - len(note(len(lines))) - 2
    kept: list[str] = []
    fence = ""  # what must close the code block that the kept lines end in
    for line in lines:
        ticks = re.match("`{3,}(?=[a-z]*$)", line)
        following = ("" if fence else f"\n{ticks[0]}") if ticks else fence
        if len(line) + len(following) >= room:
            break
        kept.append(line)
        room, fence = room - len(line) - 1, following
    note_text = note(len(lines) - len(kept))
    if room - len(fence) > size // 2:
        # A paragraph on one line may be longer than the whole budget. Its start beats nothing.
        kept.append(lines[len(kept)][: room - len(fence) - 1] + "…")
    shown = "\n".join(kept).rstrip() + fence
    return f"{shown}\n\n{note_text}".lstrip()
