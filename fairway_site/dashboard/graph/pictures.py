"""The three graphs: a task's neighbours, the tasks of a parent or a track, and the queue."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from fairway_site.dashboard.charts import Part, stacked_rows
from fairway_site.dashboard.graph.drawing import Drawing, draw
from fairway_site.dashboard.graph.folding import SMALL, folded, in_columns
from fairway_site.dashboard.graph.nodes import Node
from notifications.reports.progress import FINISHED, Progress, Standing, standings_of
from tasks.core.structs import Listing
from tasks.models import Task
from tasks.records.backlog import Card, cards
from tasks.records.relations import Neighbourhood
from tasks.store.connection import among
from tasks.verdict.queue import Queue


class Picture(NamedTuple):
    drawing: Drawing
    rows: list[Node]


class PlanPicture(NamedTuple):
    drawing: Drawing | None  # None if every task is left out
    rows: list[Node]  # the tasks that have boxes, each with all its needs
    left_out: dict[Standing, int]
    folds: dict[str, list[str]]
    bar: list[Part]  # each state's share


def neighbours_picture(task: Task, around: Neighbourhood) -> Picture | None:
    if not around.links:
        return None
    found = [card for step in (*around.needs[::-1], *around.needed_by) for card in step.items]
    titles = {card.id: card.title for card in found} | {task.id: task.title}
    standings = standings_of(titles)
    rows = [
        Node(key, title, standings[key], [first for first, then in around.links if then == key])
        for key, title in titles.items()
    ]
    before = [*_rest_of(task.id, around.needs, "needed_by")]
    after = [
        fold._replace(needs=[task.id]) for fold in _rest_of(task.id, around.needed_by, "needs")
    ]
    *others, own = rows
    own = own._replace(needs=[*own.needs, *(fold.id for fold in before)])
    folds: dict[str, list[str]] = {fold.id: [] for fold in (*before, *after)}
    graph = in_columns([*others, own, *before, *after])._replace(folds=folds)
    return Picture(draw(graph), sorted(rows, key=lambda node: graph.columns[node.id]))


def _rest_of(task_id: str, steps: list[Listing[Card]], relation: str) -> Iterator[Node]:
    """Yield a fold for each step away from the task that has more tasks than were read."""
    nearer = task_id
    for step in steps:
        if step.truncated:
            address = f"/tasks/?{relation}={nearer}&status=all"
            title = f"and {step.total - len(step.items):,} more"
            further = "" if nearer == task_id else ", further off"
            yield Node(address, title + further, None, address=address)
        nearer = ",".join(card.id for card in step.items)


def plan_picture(progress: Progress, address: str) -> PlanPicture:
    """Draw a plan, whose list is at `address`.

    A large one leaves out what is finished and then, if it is still large, what waits to land.
    """
    tasks = progress.tasks
    for settled in (FINISHED, (Standing.PASSED,)):
        if len(tasks) > SMALL:
            tasks = [task for task in tasks if task.state not in settled]
    kept = Counter(task.state for task in tasks)
    nodes = [
        Node(task.id, task.title, task.state, task.needs, task.on_chain, task.is_aside)
        for task in tasks
    ]
    graph = folded(nodes, lambda fold: f"{address}?fold={quote(fold)}#tasks")
    by_id = {node.id: node for node in nodes}
    bars = stacked_rows([*progress.counts], [("", [*progress.counts.values()])]).bars
    return PlanPicture(
        drawing=draw(graph) if nodes else None,
        rows=[by_id[node.id] for node in graph.nodes if node.state],
        left_out={state: count for state, count in progress.counts.items() if not kept[state]},
        folds=graph.folds,
        bar=[part for bar in bars for part in bar.parts],
    )


def stack_drawing(queue: Queue) -> Drawing | None:
    """Draw which task is built on which. One that has no part in a stack is left out."""
    nodes = [Node(item.task_id, item.title, item.state, item.needs) for item in queue.items]
    if not (needed := {other for node in nodes for other in node.needs}):
        return None
    nodes = [node for node in nodes if node.needs or node.id in needed]
    if outside := needed - {node.id for node in nodes}:
        standings = standings_of(outside)
        nodes += [
            Node(card.id, card.title, standings[card.id], is_aside=True)
            for card in cards(Task.objects.filter(id__in=among(outside)))
        ]
    return draw(folded(nodes, lambda _fold: "#queued"))
