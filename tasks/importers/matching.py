"""Recognising a plan's stored tasks after its items were inserted, moved or renumbered."""

from collections import defaultdict, deque
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from tasks.importers.draft import Draft


class Known(NamedTuple):
    id: str
    title: str
    reference: str
    parent: str | None


class _Traits(NamedTuple):
    number: str
    title: str
    reference: str  # which names the headings above it
    parent_title: str


_PLACE = ("title", "reference", "parent_title")


def match(drafts: list[Draft], tasks: list[Known], by_title: bool) -> dict[Draft, Known]:
    """The stored task of each draft that has one. The surest likeness is tried first."""
    pairs = _Pairs(drafts, tasks)
    if by_title:
        pairs.by(drafts, "number", *_PLACE)
        # Two headings may be alike in all but their items, so those go first.
        parents = {draft.record.nested_in for draft in drafts}
        pairs.by((draft for draft in drafts if draft.record not in parents), *_PLACE)
        pairs.by_children(same_title=True)
        for traits in (_PLACE, ("title", "number"), ("title", "parent_title"), ("title",)):
            pairs.by(drafts, *traits)
    pairs.by(drafts, "number")
    pairs.by_children(same_title=False)
    return pairs.found


class _Pairs:
    def __init__(self, drafts: list[Draft], tasks: list[Known]) -> None:
        self.found: dict[Draft, Known] = {}
        self._free = {task.id: task for task in tasks}
        self._drafts = {draft.record: draft for draft in drafts}

        titles: dict[object, str] = {task.id: task.title for task in tasks}
        titles |= {draft.record: draft.definition["title"] for draft in drafts}
        self._traits: dict[Draft | Known, _Traits] = {
            task: _Traits(task.id.lower(), task.title, task.reference, titles.get(task.parent, ""))
            for task in tasks
        }
        for draft in drafts:
            self._traits[draft] = _Traits(
                draft.id.lower(),
                draft.definition["title"],
                draft.definition["external_ref"],
                titles.get(draft.record.nested_in, ""),
            )

    def by(self, drafts: Iterable[Draft], *traits: str) -> None:
        key = attrgetter(*traits)
        alike = defaultdict[object, deque[Known]](deque)
        for task in self._free.values():
            alike[key(self._traits[task])].append(task)
        for draft in drafts:
            if draft not in self.found and (tasks := alike.get(key(self._traits[draft]))):
                self.found[draft] = self._free.pop(tasks.popleft().id)

    def by_children(self, *, same_title: bool) -> None:
        """Pair a parent with the stored parent of its children."""
        for child in reversed(self._drafts.values()):
            if child not in self.found or not child.record.nested_in:
                continue
            draft = self._drafts.get(child.record.nested_in)
            task = self._free.get(self.found[child].parent or "")
            if not draft or not task or draft in self.found:
                continue
            if not same_title or draft.definition["title"] == task.title:
                self.found[draft] = self._free.pop(task.id)
