"""Making a stack's text: without what the agent has already, and cut to what its client shows."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from recipes.context.packs.draft import CUT_LAST, CUT_ORDER, cut_text, fit
from recipes.context.packs.stored import pack_header
from recipes.context.stack.client_files import without_the_loop
from recipes.markdown import code, code_block
from recipes.models.packs import Level, PackType, PackVersion
from tasks.core.errors import suggest
from tasks.core.privacy import mask

# Each piece may grow to one of these sizes before any grows to the next.
_SIZES = (400, 1500)
_SHORTEST_REPEAT = 80
_SECTION = re.compile(r"(?s)\n<!-- section: ([a-z-]+) -->\n(.*)\n")
_DOCUMENT = re.compile(r"(?ms)^From (`[^\n]+`):\n\n(`{3,})\n(.*?)…?\n\2$")
_IMPORTANCE = {name: rank for rank, name in enumerate((*CUT_ORDER, *CUT_LAST))}


class Limit(NamedTuple):
    """How much a client shows, by its own way of counting."""

    size: int
    measure: Callable[[str], int]


class Opening(NamedTuple):
    """What comes before the packs."""

    text: str
    brief_of: str = ""  # the task whose brief is in it
    more: str = ""  # the command that shows what a limit cuts from it
    is_a_step: bool = False  # of the crew


class _Piece(NamedTuple):
    """A section of a pack or of the brief. Only its text can be cut."""

    head: str
    text: str
    more: str  # the command that shows all of it
    rank: tuple[int, ...] = ()  # the lowest is given room first
    is_kept: bool = False  # its start is sent, however long the brief is

    def within(self, size: int) -> str:
        """Return it with `size` characters of text, or else with only the note on the rest."""
        if len(self.text) <= size:
            return f"{self.head}{self.text}\n"
        return f"{self.head}{min(self.text, cut_text(self.text, size, code(self.more)), key=len)}\n"

    @property
    def least(self) -> str:
        return self.within(_SIZES[0] if self.is_kept else 0)


def stack_parts(
    opening: Opening,
    preamble: str,
    versions: Sequence[PackVersion],
    level: Level,
    loaded: Sequence[str],
    limit: Limit | None,
) -> list[str]:
    """Return the parts of a stack's text. `loaded` are the documents that the client has read."""
    pieces = _pieces(versions, level, loaded, opening)

    def start(brief: str) -> list[str]:
        return [f"{brief}\n\n", preamble] if brief else [preamble]

    def within(room: int) -> list[str]:
        least = sum(len(piece.least) for piece in pieces)
        first = start(_cut_brief(opening, room - len(preamble) - least - 2))
        return [*first, *_share(pieces, room - sum(map(len, first)))]

    if not limit:
        return [*start(opening.text), *(piece.within(len(piece.text)) for piece in pieces)]
    # Room is in characters, and a client may count several units for one of them.
    for room in range(limit.size, 0, -200):
        if limit.measure("".join(parts := within(room))) <= limit.size:
            break
    return parts


def _share(pieces: Sequence[_Piece], room: int) -> list[str]:
    """Return the pieces in `room` characters. Short ones stay whole, and the rest goes by rank."""
    texts = [piece.least for piece in pieces]
    for size in (*_SIZES, room):
        for number, piece in sorted(enumerate(pieces), key=lambda pair: pair[1].rank):
            free = room - sum(map(len, texts)) + len(texts[number]) - len(piece.head) - 1
            texts[number] = max(texts[number], piece.within(min(size, free)), key=len)
    return texts


def _cut_brief(opening: Opening, room: int) -> str:
    """Return the brief with its longest sections cut. Its end says how to hand in, and stays."""
    if len(opening.text) <= room:
        return opening.text
    body, _, end = opening.text.rpartition("\n\n")
    bodies = [text.strip() for text in re.split("\n(?=## )", body)]
    sections = [_Piece("", text, opening.more, rank=(len(text),)) for text in bodies]
    texts = _share(sections, room - len(end) - len(sections))  # A blank line follows each.
    return "\n\n".join([*(text.strip() for text in texts), end]).strip()


def _pieces(
    versions: Sequence[PackVersion], level: Level, loaded: Sequence[str], opening: Opening
) -> list[_Piece]:
    pieces, other_level = [], "" if level == Level.STANDARD else level
    for place, version in enumerate(versions):
        pack, header = version.pack, f"\n{pack_header(version)}"
        is_project = pack.type == PackType.PROJECT
        more = suggest("pack", "show", pack.type, pack.name, level=other_level)
        sections = (
            _without_loaded(version, level, loaded, opening)
            if is_project
            else version.sections[level]
        )
        for name, text in _by_name(sections).items():
            if pack.type in (PackType.LANE, PackType.FEATURE):
                text = _without_repeats(text, opening.text)
            # The project's documents are the longest, and the easiest to read elsewhere.
            rank = (is_project, place, -_IMPORTANCE.get(name, len(_IMPORTANCE)))
            head, header = f"{header}\n<!-- section: {name} -->\n", ""
            is_kept = name == "intent" or pack.type == PackType.CONFLICT
            pieces.append(_Piece(head, text, more, rank, is_kept))
    return pieces


def _by_name(sections: Sequence[str]) -> dict[str, str]:
    return {found[1]: found[2] for found in map(_SECTION.fullmatch, sections) if found}


def _without_loaded(
    project: PackVersion, level: Level, loaded: Sequence[str], opening: Opening
) -> list[str]:
    """Return the project pack's sections, where the room of a loaded document goes to the others.

    Documents are compared by their text, because the worktree's copy may differ from main's.
    """
    known = tuple(code_block(mask(text).strip()).partition("\n")[2] for text in loaded)

    def shown(document: re.Match[str]) -> str:
        if any(text.startswith(document[3]) for text in known):
            return f"Your client has loaded {document[1]}."
        if not opening.is_a_step or (own := without_the_loop(document[3])) == document[3]:
            return document[0]
        return document[0].replace(document[3], own.strip("\n")) if own.strip() else ""

    deep = _by_name(project.sections[Level.DEEP])
    rest = {name: _DOCUMENT.sub(shown, text) for name, text in deep.items()}
    if rest == deep:
        return list(project.sections[level])
    rest = {name: text.strip("\n") or "None." for name, text in rest.items()}
    more = code(suggest("pack", "show", PackType.PROJECT, level=Level.DEEP))
    return fit(rest, level, dict.fromkeys(rest, more))


def _without_repeats(text: str, brief: str) -> str:
    """Return `text` with a pointer in place of each long run of paragraphs that the brief has."""
    runs = []
    for is_repeat, paragraphs in groupby(text.split("\n\n"), lambda words: words in brief):
        run = "\n\n".join(paragraphs)
        closes_its_fences = len(re.findall("(?m)^ *```", run)) % 2 == 0
        is_dropped = is_repeat and closes_its_fences and len(run) >= _SHORTEST_REPEAT
        runs.append("[As in the brief above.]" if is_dropped else run)
    return "\n\n".join(runs)
