"""What the links of drafts point to, and which of them cannot be stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from tasks.importers.draft import Draft
from tasks.importers.record import quoted
from tasks.models import Dependency, Task
from tasks.records.relations import MAX_DEPTH, Link, Moment, waits_for

_NOUNS = {"parent": "parent", "dependencies": "dependency"}
LOOP = "it would make tasks wait on each other for ever"
TOO_DEEP = f"parents can be nested at most {MAX_DEPTH} deep"


class Edge(NamedTuple):
    task_id: str
    link: Link  # its parent, or one of its dependencies
    other: str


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
        if earlier := [of_record[record] for record in draft.record.after if record in of_record]:
            given = wanted.get((draft.id, "dependencies"), [])
            ordered = (Edge(draft.id, "dependencies", other) for other in earlier)
            wanted[draft.id, "dependencies"] = list(dict.fromkeys([*given, *ordered]))
    edges = dict.fromkeys(edge for group in wanted.values() for edge in group)
    kept = dict.fromkeys(
        edge for edge in _stored_edges() if edge in edges or (edge.task_id, edge.link) not in wanted
    )
    dropped = unfit_edges(list(kept), [edge for edge in edges if edge not in kept])

    by_id = {draft.id: draft for draft in changing}
    for (task_id, name), group in wanted.items():
        others = [edge.other for edge in group if edge not in dropped]
        by_id[task_id].definition[name] = next(iter(others), None) if name == "parent" else others
        for edge in filter(dropped.__contains__, group):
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
    message = f"The {_NOUNS[name]} {quoted(other)} was dropped: {why}."
    draft.warn_and_note(message, draft.record.lines.get(other, 0))


def _stored_edges() -> Iterator[Edge]:
    for task_id, parent in Task.objects.exclude(parent=None).values_list("id", "parent"):
        yield Edge(task_id, "parent", parent)
    for task_id, other in Dependency.objects.order_by("id").values_list("task", "depends_on"):
        yield Edge(task_id, "dependencies", other)


def unfit_edges(kept: list[Edge], new: list[Edge]) -> dict[Edge, str]:
    """Return the new edges that would close a loop or nest too deep, each with the reason.

    `kept` holds no loop, and none of it is dropped. The time taken is about linear.
    """
    kept_parents = [edge for edge in kept if edge.link == "parent"]
    new_parents = [edge for edge in new if edge.link == "parent"]
    dropped = dict.fromkeys(_loop_closers(kept_parents, new_parents), LOOP)
    deep = _too_deep(kept_parents, [edge for edge in new_parents if edge not in dropped])
    dropped |= dict.fromkeys(deep, TOO_DEEP)
    remaining = [edge for edge in new if edge not in dropped]
    return dropped | dict.fromkeys(_loop_closers(kept, remaining), LOOP)


def _loop_closers(kept: list[Edge], new: list[Edge]) -> set[Edge]:
    """Return the new edges to drop so that no loop is left.

    It is one depth-first search, which drops an edge at each loop and goes on from just before it.
    """
    others: dict[tuple[str, Link], list[str]] = defaultdict(list)
    for task_id, link, other in (*kept, *new):
        others[task_id, link].append(other)
        if link == "parent":
            others[other, "children"].append(task_id)

    def links(task_id: str, link: Link) -> Iterable[str]:
        return others.get((task_id, link), ())

    droppable, dropped = set(new), set[Edge]()
    unexplored: dict[Moment, list[Moment]] = {}  # empty once a moment is known to lead to no loop
    for first in new:
        path = [Moment(first.task_id, end=True)]
        places = {path[0]: 0}
        while path:
            moment = path[-1]
            if moment not in unexplored:
                unexplored[moment] = list(waits_for(moment, links))
            if not (ahead := unexplored[moment]):
                del places[path.pop()]
            elif unexplored.get(ahead[-1]) == [] or _edge(moment, ahead[-1]) in dropped:
                ahead.pop()
            elif ahead[-1] not in places:
                places[ahead[-1]] = len(path)
                path.append(ahead[-1])
            else:
                path.append(ahead[-1])
                place, edge = _weakest(path, places[path[-1]], droppable)
                dropped.add(edge)
                path.pop()
                while len(path) > place + 1:
                    del places[path.pop()]
    return dropped


def _weakest(path: list[Moment], start: int, droppable: set[Edge]) -> tuple[int, Edge]:
    """Return the last new dependency in the loop from `start` on, or else its last new parent."""
    parents = []
    for place in reversed(range(start, len(path) - 1)):
        if (edge := _edge(path[place], path[place + 1])) in droppable:
            if edge.link == "dependencies":
                return place, edge
            parents.append((place, edge))
    return parents[0]


def _edge(moment: Moment, awaited: Moment) -> Edge:
    """Return the link that makes `moment` wait for `awaited`."""
    if not moment.end:
        return Edge(moment.task_id, "dependencies" if awaited.end else "parent", awaited.task_id)
    # An end's wait for its own start comes from no link, so it gets an edge that no task has.
    return Edge(awaited.task_id, "parent" if awaited.end else "children", moment.task_id)


def _too_deep(kept: list[Edge], new: list[Edge]) -> list[Edge]:
    children = defaultdict(list)
    for edge in (*kept, *new):
        children[edge.other].append(edge)
    droppable = set(new)

    def kept_levels(task_id: str) -> int:
        below = (edge.task_id for edge in children.get(task_id, ()) if edge not in droppable)
        return 1 + max(map(kept_levels, below), default=0)

    dropped = []
    stack = [(root, 1) for root in children.keys() - {edge.task_id for edge in (*kept, *new)}]
    while stack:
        task_id, depth = stack.pop()
        for edge in children.get(task_id, ()):
            if cut := edge in droppable and depth + kept_levels(edge.task_id) > MAX_DEPTH:
                dropped.append(edge)
            stack.append((edge.task_id, 1 if cut else depth + 1))
    return dropped
