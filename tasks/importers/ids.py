"""Which stored task each draft is, or else which id it gets.

A tracker's ids are taken as they are. A plan's items may have been inserted, moved or renumbered,
and every plan has a T001, so an item can only be a task that came from the same plan. A task's
`external_ref` names its plan and its headings: `docs/plan.md#gift-cards/paying`.
"""

import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import count
from operator import attrgetter
from typing import NamedTuple

from tasks.actions.edit import next_task_id
from tasks.core.errors import Refusal, warn
from tasks.core.names import NAME_LENGTH
from tasks.importers.draft import Draft
from tasks.importers.item_text import bare_title
from tasks.importers.record import as_name, quoted
from tasks.importers.source import Source
from tasks.models import FieldChange, StatusChange, Task
from tasks.models.task import IMPORTED
from tasks.workspace.config import DONE
from tasks.workspace.current import current_workspace

# A plan that has this share of the titles of one that is gone is that plan, under a new name.
_MOVED = 0.75
_COMMON_NAMES = ("tasks", "plan", "todo")
_SUGGESTED_LENGTH = 20
_PLACE = ("title", "reference", "parent_title")


class _Stored(NamedTuple):
    id: str
    title: str  # as the plan writes it, if it was renamed in Fairway
    reference: str
    parent: str | None


class _Traits(NamedTuple):
    number: str
    title: str
    reference: str  # which names the headings above it
    parent_title: str


def titles_before_renaming() -> dict[str, str]:
    """Return the title that each task had from its last import, if it was renamed since."""
    titles: dict[str, str] = {}
    changes = FieldChange.objects.filter(field="title").order_by("id")
    for task_id, old, reason in changes.values_list("task", "old", "reason"):
        if reason == IMPORTED:
            titles.pop(task_id, None)
        else:
            titles.setdefault(task_id, str(old))
    return titles


def assign_ids(drafts: list[Draft], stored: dict[str, str], former: dict[str, str]) -> None:
    """Give each draft an id of its own, and the same one at each import of the same source.

    `stored` holds each stored task's title by its id, and `former` those before a renaming.
    """
    taken = {draft.id.lower() for draft in drafts}
    seen = Counter[str]()
    for draft in drafts:
        first = draft.id
        seen[first.lower()] += 1
        if first and seen[first.lower()] > 1:
            draft.id = _free_id(_suffixed_ids(first, seen[first.lower()]), taken)
            draft.warn_and_note(f"The id {first} is repeated, so this one is {draft.id}.")

    by_title = defaultdict[str, deque[str]](deque)
    titles = {draft.definition["title"] for draft in drafts}
    for task_id, title in stored.items():
        if task_id.lower() not in taken:
            by_title[former[task_id] if former.get(task_id) in titles else title].append(task_id)
    spelling = {task_id.lower(): task_id for task_id in stored}
    numbered = _next_ids()
    for draft in drafts:
        if draft.id:
            draft.id = spelling.get(draft.id.lower(), draft.id)
        elif same_title := by_title.get(draft.definition["title"]):
            draft.id = same_title.popleft()
        else:
            draft.id = _free_id(numbered, taken)


def assign_plan_ids(
    source: Source, drafts: list[Draft], former: dict[str, str], *, by_title: bool
) -> dict[str, str]:
    """Give each draft its stored task's id, or a free id. Return remarks, by id.

    `former` holds the titles of tasks before they were renamed.
    `by_title` is for a source whose items may have no number, or may have been given another.
    """
    rows = Task.objects.order_by("key").values_list("id", "title", "external_ref", "parent")
    titles = {draft.definition["title"] for draft in drafts}
    stored = {}
    for task_id, title, its_reference, parent in rows:
        known = (name for name in spellings(title, former.get(task_id)) if name in titles)
        stored[task_id.lower()] = _Stored(task_id, next(known, title), its_reference, parent)
    start = source.prefixed("").lower()
    candidates = [task for key, task in stored.items() if key.startswith(start)]
    own = _from_this_plan(source, drafts, candidates)
    relinked = _relinked(drafts, candidates, own)
    planned = [task for task in candidates if task in own or task in relinked]
    found = _match(drafts, planned, by_title)
    _refuse_another_plan(source, drafts, found, stored, own)

    remarks = {}
    taken = {*stored, *(draft.id.lower() for draft in drafts)}
    used, unnumbered = set(stored), map(source.prefixed, _next_ids())
    for draft in drafts:
        number = draft.id
        if draft in found:
            draft.id = found[draft].id
            if found[draft] in relinked:
                del draft.definition["external_ref"]
        elif not number:
            draft.id = _free_id(unnumbered, taken)
        elif number.lower() in used:
            draft.id = _free_id(_suffixed_ids(number, 2), taken)
        used.add(draft.id.lower())
        if number and not f"-{draft.id}".lower().endswith(f"-{number}".lower()):
            remarks[draft.id] = f"It is {number} in the plan ({draft.record.where})."
    return remarks


def spellings(title: str, former: str | None) -> Iterator[str]:
    """Yield each title that a plan may have for a stored task, the likeliest first."""
    for name in filter(None, (former, title)):
        yield name
        yield bare_title(name)


def _from_this_plan(source: Source, drafts: list[Draft], tasks: list[_Stored]) -> set[_Stored]:
    origin, titles = source.origin, {draft.definition["title"] for draft in drafts}
    plans = defaultdict[str, set[_Stored]](set)
    for task in tasks:
        plans[_origin_in(task.reference)].add(task)
    own = plans.pop(origin, set())
    for other, its_tasks in plans.items():
        shared = sum(task.title in titles for task in its_tasks)
        if other and shared > max(1, _MOVED * len(its_tasks)) and _is_gone(other):
            warn(f"{other} is gone, and {origin} has its tasks, so it is taken for the same plan.")
            own |= its_tasks
    return own


def _relinked(drafts: list[Draft], tasks: list[_Stored], own: set[_Stored]) -> set[_Stored]:
    """Return the plan's tasks whose `external_ref` somebody changed, as to a tracker's issue."""
    titles = {draft.definition["title"] for draft in drafts}
    numbered = {(draft.id, draft.definition["title"]) for draft in drafts} if own else set()
    ids, parents = {task.id for task in own}, {task.parent for task in own}
    return {
        task
        for task in set(tasks) - own
        if (task.id, task.title) in numbered
        or (task.title in titles and (task.parent in ids or task.id in parents))
    }


def _refuse_another_plan(
    source: Source,
    drafts: list[Draft],
    found: dict[Draft, _Stored],
    stored: dict[str, _Stored],
    own: set[_Stored],
) -> None:
    foreign = stored.keys() - {task.id.lower() for task in own}
    clashes = [
        stored[draft.id.lower()]
        for draft in drafts
        if draft not in found and draft.id.lower() in foreign
    ]
    numbered = {draft: task for draft, task in found.items() if draft.id}
    reworded = [task for draft, task in numbered.items() if draft.definition["title"] != task.title]
    if len(reworded) > max(1, len(numbered) / 2):
        clashes += reworded  # The file now holds a new plan.
    if clashes:
        task = clashes[0]
        whence = f" from {_origin_in(task.reference)}" if task.reference else ""
        raise Refusal(
            "id_taken",
            f"{source.path} has {task.id}, but that is already {quoted(task.title)}{whence}. "
            "Give this plan ids of its own with --prefix, now and whenever you import it again.",
            source.command_with("--prefix", _free_prefix(source, stored)),
        )


def _free_prefix(source: Source, stored: dict[str, _Stored]) -> str:
    path = source.path.resolve()
    name = path.parent.name if path.stem.lower() in _COMMON_NAMES else path.stem
    name = as_name(name)[:_SUGGESTED_LENGTH].rstrip("._-") or "plan"
    names = (f"{name}{number}" if number > 1 else name for number in count(1))
    return next(
        prefix
        for prefix in names
        if not any(key.startswith(f"{prefix.lower()}-") for key in stored)
    )


def _match(drafts: list[Draft], tasks: list[_Stored], by_title: bool) -> dict[Draft, _Stored]:
    """Return the stored task of each draft that has one. The surest likeness is tried first."""
    pairs = _Pairs(drafts, tasks)
    if by_title:
        pairs.by(drafts, "number", *_PLACE)
        # Two headings may be alike in all but their items, so those go first.
        parents = {draft.record.nested_in for draft in drafts}
        pairs.by((draft for draft in drafts if draft.record not in parents), *_PLACE)
        pairs.by_children(same_title=True)
        pairs.by(drafts, *_PLACE)
        pairs.by((draft for draft in drafts if draft.id), "title", "number")
        # From here on it is a guess, and no guess may hide an open item behind a ticked one.
        ticked = StatusChange.objects.filter(new=DONE, reason=IMPORTED)
        pairs.keep_apart(
            {draft for draft in drafts if not draft.record.is_done and draft.record not in parents},
            {*ticked.values_list("task", flat=True)},
        )
        for traits in (("title", "parent_title"), ("title",)):
            pairs.by(drafts, *traits)
    pairs.by(drafts, "number")
    pairs.by_children(same_title=False)
    return pairs.found


class _Pairs:
    def __init__(self, drafts: list[Draft], tasks: list[_Stored]) -> None:
        self.found: dict[Draft, _Stored] = {}
        self._free = {task.id: task for task in tasks}
        self._open: set[Draft] = set()
        self._ticked: set[str] = set()
        self._drafts = {draft.record: draft for draft in drafts}

        titles: dict[object, str] = {task.id: task.title for task in tasks}
        titles |= {draft.record: draft.definition["title"] for draft in drafts}
        self._traits: dict[Draft | _Stored, _Traits] = {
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

    def keep_apart(self, open_drafts: set[Draft], ticked_ids: set[str]) -> None:
        """From now on, pair none of these drafts with any of these tasks."""
        self._open, self._ticked = open_drafts, ticked_ids

    def by(self, drafts: Iterable[Draft], *traits: str) -> None:
        key = attrgetter(*traits)
        alike = defaultdict[object, deque[_Stored]](deque)
        for task in self._free.values():
            alike[key(self._traits[task])].append(task)
        groups = defaultdict[object, list[Draft]](list)
        for draft in drafts:
            if draft not in self.found:
                groups[key(self._traits[draft])].append(draft)
        for likeness, group in groups.items():
            tasks = alike[likeness]
            if len(group) > len(tasks):  # One of them is new, and that is hardly a ticked one.
                group.sort(key=lambda draft: not draft.record.is_done)
            for draft in group:
                barred = self._ticked if draft in self._open else ()
                if match := next((task for task in tasks if task.id not in barred), None):
                    tasks.remove(match)
                    self.found[draft] = self._free.pop(match.id)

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


def _origin_in(external_ref: str) -> str:
    return external_ref.partition("#")[0]


def _is_gone(origin: str) -> bool:
    return not os.path.lexists(current_workspace().worktree / origin.replace("%23", "#"))


def _next_ids() -> Iterator[str]:
    prefix, _, start = next_task_id().rpartition("-")
    return (f"{prefix}-{number}" for number in count(int(start)))


def _suffixed_ids(task_id: str, start: int) -> Iterator[str]:
    suffixes = (f"-{number}" for number in count(start))
    return (task_id[: NAME_LENGTH - len(end)] + end for end in suffixes)


def _free_id(candidates: Iterator[str], taken: set[str]) -> str:
    found = next(task_id for task_id in candidates if task_id.lower() not in taken)
    taken.add(found.lower())
    return found
