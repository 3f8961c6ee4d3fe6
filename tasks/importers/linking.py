"""Placing drafts among the stored tasks: which task each one is, and what its links point to."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import count
from typing import cast

from tasks.backlog.editing import next_task_id
from tasks.backlog.graph import Link
from tasks.importers.draft import Draft
from tasks.importers.loops import Edge, unfit_edges
from tasks.importers.values import quoted
from tasks.models import Dependency, Task
from tasks.names import NAME_LENGTH

_NOUNS = {"parent": "parent", "dependencies": "dependency"}


def assign_ids(drafts: list[Draft], stored: dict[str, str]) -> None:
    """Give each draft an id of its own, and the same one at each import of the same source.

    `stored` holds each stored task's title by its id.
    """
    taken = {draft.id.lower() for draft in drafts}
    seen = Counter[str]()
    for draft in drafts:
        first = draft.id
        seen[first.lower()] += 1
        if first and seen[first.lower()] > 1:
            draft.id = free_id(suffixed_ids(first, seen[first.lower()]), taken)
            draft.misfit(f"The id {first} is repeated, so this one is {draft.id}.")

    by_title = defaultdict[str, deque[str]](deque)
    for task_id, title in stored.items():
        if task_id.lower() not in taken:
            by_title[title].append(task_id)
    spelling = {task_id.lower(): task_id for task_id in stored}
    numbered = next_ids()
    for draft in drafts:
        if draft.id:
            draft.id = spelling.get(draft.id.lower(), draft.id)
        elif same_title := by_title.get(draft.definition["title"]):
            draft.id = same_title.popleft()
        else:
            draft.id = free_id(numbered, taken)


def next_ids() -> Iterator[str]:
    prefix, _, start = next_task_id().rpartition("-")
    return (f"{prefix}-{number}" for number in count(int(start)))


def suffixed_ids(task_id: str, start: int) -> Iterator[str]:
    suffixes = (f"-{number}" for number in count(start))
    return (task_id[: NAME_LENGTH - len(end)] + end for end in suffixes)


def free_id(candidates: Iterator[str], taken: set[str]) -> str:
    found = next(one for one in candidates if one.lower() not in taken)
    taken.add(found.lower())
    return found


def link(changing: list[Draft], drafts: list[Draft], stored: dict[str, str]) -> None:
    """Put in each changing draft's definition those of its links that can be stored."""
    # Later names win, so an id in the source goes before an alias, and that before the store.
    ids = {task_id.lower(): task_id for task_id in stored}
    ids |= {draft.record.alias.lower(): draft.id for draft in drafts}
    ids |= {draft.id.lower(): draft.id for draft in drafts if draft.source_id}
    ids |= {draft.source_id.lower(): draft.id for draft in reversed(drafts)}
    ids.pop("", None)
    of_record = {draft.record: draft.id for draft in drafts}

    wanted = {}
    for draft in changing:
        for name, others in draft.links.items():
            wanted[draft.id, name] = _resolve(draft, cast(Link, name), others, ids)
        if draft.record.nested_in and (parent := of_record.get(draft.record.nested_in)):
            wanted[draft.id, "parent"] = [Edge(draft.id, "parent", parent)]
        if earlier := [of_record[one] for one in draft.record.after if one in of_record]:
            given = wanted.get((draft.id, "dependencies"), [])
            ordered = (Edge(draft.id, "dependencies", other) for other in earlier)
            wanted[draft.id, "dependencies"] = list(dict.fromkeys([*given, *ordered]))
    edges = dict.fromkeys(edge for some in wanted.values() for edge in some)
    kept = dict.fromkeys(
        edge for edge in _stored_edges() if edge in edges or (edge.task_id, edge.link) not in wanted
    )
    dropped = unfit_edges(list(kept), [edge for edge in edges if edge not in kept])

    by_id = {draft.id: draft for draft in changing}
    for (task_id, name), some in wanted.items():
        others = [edge.other for edge in some if edge not in dropped]
        by_id[task_id].definition[name] = next(iter(others), None) if name == "parent" else others
        for edge in filter(dropped.__contains__, some):
            _drop(by_id[task_id], name, edge.other, dropped[edge])


def _resolve(draft: Draft, name: Link, others: list[str], ids: dict[str, str]) -> list[Edge]:
    found: dict[str, None] = {}
    for other in others:
        if not (task_id := ids.get(other.lower()) or ids.get(other.lower().lstrip("#"))):
            _drop(draft, name, other, "there is no such task")
        elif name == "parent" and found and task_id not in found:
            _drop(draft, name, other, "a task has one parent")
        else:
            found[task_id] = None
    return [Edge(draft.id, name, other) for other in found]


def _drop(draft: Draft, name: str, other: str, why: str) -> None:
    draft.misfit(f"The {_NOUNS[name]} {quoted(other)} was dropped: {why}.")


def _stored_edges() -> Iterator[Edge]:
    for task_id, parent in Task.objects.exclude(parent=None).values_list("id", "parent"):
        yield Edge(task_id, "parent", parent)
    for task_id, other in Dependency.objects.order_by("id").values_list("task", "depends_on"):
        yield Edge(task_id, "dependencies", other)
