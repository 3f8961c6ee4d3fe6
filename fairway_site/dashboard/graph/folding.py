"""Giving each task its column, and folding a large graph down to what can be read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from fairway_site.dashboard.graph.nodes import ALARMING, ICONS, Node
from tasks.core.graphs import reachable

SMALL = 24  # A graph of no more tasks is drawn whole.
PER_COLUMN = 7
MOST_COLUMNS = 6  # With the fold of all later tasks, these fit a laptop.
MOST_LOOSE = 12

_RANKS = {state: rank for rank, state in enumerate([*ICONS, None])}


class Graph(NamedTuple):
    nodes: list[Node]  # Each needs only nodes in earlier columns.
    columns: dict[str, int]  # A node with no arrow has none: it is loose.
    folds: dict[str, list[str]]  # by a fold's id, the tasks that it stands for


def in_columns(nodes: Sequence[Node]) -> Graph:
    """Put each node in the column after the last that it needs. Other needs are dropped."""
    by_id, columns = {node.id: node for node in nodes}, dict[str, int]()
    for key in reachable(by_id, {node.id: node.needs for node in nodes}):
        if key in by_id:
            # In a loop, which the queue can have, one need has no column yet.
            needs = [other for other in by_id[key].needs if other in columns]
            by_id[key] = by_id[key]._replace(needs=needs)
            columns[key] = max((columns[other] + 1 for other in needs), default=0)
    needed = {other for node in by_id.values() for other in node.needs}
    return Graph([*by_id.values()], {k: columns[k] for k in by_id if columns[k] or k in needed}, {})


def folded(nodes: Sequence[Node], address_of: Callable[[str], str]) -> Graph:
    """Return the graph without the arrows that others imply, and with its overflow in folds.

    `address_of` is given a fold's id, and returns where its tasks are listed.
    """
    whole = in_columns(nodes)
    groups = defaultdict[int | None, list[Node]](list)
    by_column = sorted(whole.nodes, key=lambda node: whole.columns.get(node.id, 0))
    # Before folding too, or a fold would have an arrow to all that its tasks lead to.
    for node in _without_implied_needs(by_column):
        column = whole.columns.get(node.id)
        is_cut = column and len(nodes) > SMALL
        groups[min(column or 0, MOST_COLUMNS) if is_cut else column].append(node)
    graph, fold_of = Graph([], {}, {}), dict[str, str]()
    for column in sorted(groups, key=lambda column: (column is None, column)):
        room = {None: MOST_LOOSE, MOST_COLUMNS: 1}.get(column, PER_COLUMN)
        shown = groups[column]
        if len(nodes) > SMALL and len(shown) > room:
            ranked = sorted(shown, key=lambda node: _claim_to_a_box(node, fold_of))
            # No task's id has a `+`.
            key, hidden = "+" if column is None else f"+{column}", ranked[room - 1 :]
            graph.folds[key] = [node.id for node in hidden]
            fold_of |= dict.fromkeys(graph.folds[key], key)
            fold = _fold(key, hidden, address_of(key), column)
            shown = [*ranked[: room - 1], fold]
        for node in shown:
            needs = dict.fromkeys(fold_of.get(other, other) for other in node.needs)
            graph.nodes.append(node._replace(needs=[*needs]))
            if column is not None:
                graph.columns[node.id] = column
    return graph._replace(nodes=_without_implied_needs(graph.nodes))


def _claim_to_a_box(node: Node, fold_of: dict[str, str]) -> tuple[bool, int, bool]:
    follows_a_fold = any(other in fold_of for other in node.needs)
    return not node.on_chain, _RANKS[node.state], follows_a_fold


def _fold(key: str, hidden: list[Node], address: str, column: int | None) -> Node:
    alarms = Counter(node.state for node in hidden if node.state in ALARMING)
    note = ", ".join(f"{state.label}: {count:,}" for state, count in alarms.items() if state)
    if column != MOST_COLUMNS:
        where = "with no link" if column is None else f"at level {column + 1}"
        return Node(key, f"and {len(hidden):,} more", None, address=address, note=note, where=where)
    # Only the longest chain has an arrow into a fold.
    chain = [node for node in hidden if node.on_chain]
    needs = {other for node in chain for other in node.needs} - {node.id for node in hidden}
    title = f"{len(hidden):,} later tasks"
    return Node(key, title, None, sorted(needs), bool(chain), address=address, note=note)


def _without_implied_needs(nodes: list[Node]) -> list[Node]:
    """Drop each need that another need has too, however indirectly. `nodes` are by column."""
    bits = {node.id: 1 << number for number, node in enumerate(nodes)}
    before: dict[str, int] = {}  # as bits, since sets would grow with the square of a long chain
    direct = []
    for node in nodes:
        implied = reduce(or_, (before[other] for other in node.needs), 0)
        before[node.id] = reduce(or_, (bits[other] for other in node.needs), implied)
        direct.append(node._replace(needs=[key for key in node.needs if not bits[key] & implied]))
    return direct
