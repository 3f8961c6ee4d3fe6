"""A pack as rendered from its template, and fitting it into each level's budget."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from django.db.models import QuerySet

from notifications.waits.plan import open_waits_among, urgency
from notifications.waits.structs import Wait
from recipes.markdown import code, utc
from recipes.models.packs import Level, PackType
from tasks.core.privacy import mask
from tasks.core.templates import render_text
from tasks.core.text import one_line
from tasks.models import Event, Task
from tasks.records.lanes import LaneRow, active_lanes
from tasks.store.connection import last_event_id
from tasks.work.conflicts import Prediction, predict_conflicts

HISTORY_LIMIT = 50
PREVIEW_LENGTH = 200
TOKENS = {Level.LITE: 800, Level.STANDARD: 2800, Level.DEEP: 8000}
CHARACTERS_A_TOKEN = 4
HEADER_ROOM = 160  # a header with the longest id
DEEP_ONLY = ("annotations", "history")
# Least important first. Each is cut to a quarter of the budget, then to a tenth, then to nothing.
CUT_ORDER = (
    *DEEP_ONLY,
    *("diff-summary", "touched-files", "architecture", "active-work", "conventions"),
    *("background", "comments", "sub-issues"),
    *("lanes", "conflicts", "decisions", "resolution", "next-steps", "intent"),
)
CUT_LAST = ("boundaries", "criteria")


class Draft(NamedTuple):
    """A pack's values for its template, before it is rendered and cut to size."""

    type: PackType
    id: str
    intent: str  # in a sentence
    context: dict[str, Any]  # for the type's template
    more: dict[str, str]  # by section, the command that shows all of it; under "", for the rest
    topics: Iterable[str]
    branches: Iterable[str] = ()

    @property
    def preview(self) -> str:
        return one_line(_safe(self.intent))[:PREVIEW_LENGTH]

    def levels(self) -> dict[str, list[str]]:
        """Return each level's sections."""
        text = render_text(f"packs/{self.type}.md", self.context)
        # The template's filters keep users' text from forging a marker.
        _, *pieces = re.split("(?m)^<!-- section: ([a-z-]+) -->$", text)
        sections = dict(zip(pieces[::2], map(_safe, pieces[1::2]), strict=True))
        more = {name: code(self.more.get(name, self.more[""])[:250]) for name in sections}
        return {level.value: fit(sections, level, more) for level in Level}


class Overview:
    """What the packs of all active lanes, or of one lane, share. Each part is read on first use."""

    def __init__(self, lane: LaneRow | None = None) -> None:
        self._lane = lane
        self.seen_event = last_event_id()  # Nothing in it is older than this event.

    @cached_property
    def lanes(self) -> dict[str, LaneRow]:
        return {lane.id: lane for lane in active_lanes()}

    @cached_property
    def prediction(self) -> Prediction:
        """Return the predicted conflicts. Raises GitError without a repository."""
        return predict_conflicts(self._lane)

    @cached_property
    def waits(self) -> defaultdict[str | None, list[Wait]]:
        """Return each task's rows of the plan, most urgent first."""
        lanes = [self._lane] if self._lane else self.lanes.values()
        ids = [task.id for lane in lanes for task in lane.tasks if not task.finished]
        by_task = defaultdict[str | None, list[Wait]](list)
        for row in sorted(open_waits_among(ids), key=urgency):
            by_task[row.task_id].append(row)
        return by_task


def timeline(tasks: QuerySet[Task]) -> list[str]:
    """Describe the tasks' latest events, newest first, with similar ones on one line."""
    shown = Event.objects.filter(task__in=tasks).exclude(kind="task.updated", subject="seat")
    lines = []
    for words, events in groupby(shown.order_by("-id")[:HISTORY_LIMIT], _event_words):
        subjects = ", ".join(dict.fromkeys(event.subject for event in events if event.subject))
        lines.append(f"{words} ({subjects})" if subjects else words)
    return lines


def _event_words(event: Event) -> str:
    what = re.sub("[._]", " ", event.kind.removeprefix("task."))
    return f"{utc(event.created_at)}, {event.task_id}, {event.actor}: {what}"


def _safe(text: str) -> str:
    return re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", mask(text)).strip()


def fit(sections: Mapping[str, str], level: Level, more: Mapping[str, str]) -> list[str]:
    """Return the level's sections, cut to its budget. `more` says where to get all of each."""
    budget = TOKENS[level] * CHARACTERS_A_TOKEN - HEADER_ROOM
    names = [name for name in sections if level == Level.DEEP or name not in DEEP_ONLY]
    fitted = {name: sections[name] for name in (["intent"] if level == Level.LITE else names)}
    cuts = [(name, budget // share) for share in (4, 10) for name in CUT_ORDER]
    cuts += [(name, 0) for name in CUT_ORDER if name != "intent"]
    cuts += [(name, budget // 3) for name in CUT_LAST]
    for name, floor in cuts:
        excess = sum(map(len, _marked(fitted))) - budget
        if excess > 0 and len(fitted.get(name, "")) > floor:
            cut = cut_text(sections[name], max(floor, len(fitted[name]) - excess), more[name])
            fitted[name] = min(fitted[name], cut, key=len)
    return _marked(fitted)


def _marked(sections: Mapping[str, str]) -> list[str]:
    return [f"\n<!-- section: {name} -->\n{text}\n" for name, text in sections.items()]


def cut_text(text: str, size: int, more: str) -> str:
    """Return the first lines of `text` and a note on the rest, in `size` characters if possible."""
    lines = text.split("\n")

    def note(count: int) -> str:
        return f"[{count} of {len(lines)} lines left out. See {more}.]"

    room = size - len(note(len(lines))) - 2
    kept: list[str] = []
    fence = ""  # what must close the code block that the kept lines end in
    for line in lines:
        following = fence
        if ticks := re.match(r" {0,2}`{3,}(?=[\w+#.-]*$)", line):
            following = ("" if f"\n{line}" == fence else fence) if fence else f"\n{ticks[0]}"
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
