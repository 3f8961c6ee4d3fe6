"""How far a parent or a track has come: where each of its tasks stands, and what each waits for."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from django.db.models import QuerySet, TextChoices
from msgspec import Struct

from notifications.reports.decisions import plan_with_decisions
from notifications.waits.ledger import outlasting_among
from tasks.core.graphs import leading_to, reachable
from tasks.core.names import sort_key
from tasks.models import Dependency, Memory, Task
from tasks.records.backlog import QUEUE_ORDER, ids_of, is_open, track_of, unfinished
from tasks.records.landings import reverted_among, was_reverted
from tasks.records.readiness import is_heading, ready_tasks
from tasks.records.relations import Link, LinkMap, longest_chain
from tasks.records.stacks import passed_tasks
from tasks.store.connection import among
from tasks.workspace.config import BLOCKED, CANCELLED, REVIEW, TODO


class Standing(TextChoices):
    """Where a task stands, the furthest first."""

    DONE = "done", "Done"
    CANCELLED = "cancelled", "Cancelled"
    REVERTED = "reverted", "Reverted"
    PASSED = "passed", "Waits to land"
    IN_REVIEW = "in_review", "In review"
    UNDER_WAY = "under_way", "Under way"
    NEEDS_PERSON = "needs_person", "Needs you"
    BLOCKED = "blocked", "Blocked"
    READY = "ready", "Can start"
    WAITING = "waiting", "Not ready"


FINISHED = (Standing.DONE, Standing.CANCELLED)
_NO_WORK_LEFT = (*FINISHED, Standing.REVERTED, Standing.PASSED)


class PlannedTask(Struct):
    id: str
    title: str
    state: Standing
    needs: list[str]  # its dependencies, those of its ancestors, and its children
    is_aside: bool  # It is a heading or another plan's, and so is not counted.
    on_chain: bool = False


class Progress(NamedTuple):
    tasks: list[PlannedTask]  # those that need a person first, and those with no work left last
    standings: dict[str, Standing]  # of every task, with the headings that are not listed
    counts: dict[Standing, int]
    total: int
    finished: int
    ready: list[PlannedTask]
    chain: list[PlannedTask]  # the most tasks that must still be built one after another


class TrackRow(NamedTuple):
    name: str
    title: str  # of its memory
    total: int
    finished: int


def standings_of(task_ids: Collection[str]) -> dict[str, Standing]:
    """Return where each task stands. It reads the recorded verdicts, and does not ask git."""
    ids = among(task_ids)
    tasks = Task.objects.filter(id__in=ids).annotate(open=is_open())
    found = list(tasks.values_list("id", "status", "open"))
    statuses = {task_id: status for task_id, status, is_unfinished in found if is_unfinished}
    may_wait = {*statuses, *outlasting_among({*task_ids} - statuses.keys())}
    asking = plan_with_decisions(may_wait)[1] if may_wait else ()
    ready = {*ids_of(ready_tasks().filter(id__in=ids))} if TODO in statuses.values() else ()
    passed, reverted = passed_tasks(), reverted_among(task_ids)

    def standing(task_id: str, status: str, is_unfinished: bool) -> Standing:
        holds = {
            Standing.NEEDS_PERSON: task_id in asking,
            Standing.REVERTED: task_id in reverted,
            Standing.CANCELLED: status == CANCELLED,
            Standing.DONE: not is_unfinished,
            Standing.PASSED: task_id in passed,
            Standing.IN_REVIEW: status == REVIEW,
            Standing.BLOCKED: status == BLOCKED,
            Standing.READY: task_id in ready,
            Standing.WAITING: status == TODO,
        }
        return next(filter(holds.get, holds), Standing.UNDER_WAY)

    return {row[0]: standing(*row) for row in found}


def progress_of(tasks: QuerySet[Task]) -> Progress:
    """Return the progress of these tasks, with what they wait for elsewhere."""
    parents = dict(tasks.values_list("id", "parent"))
    members, links = {*parents}, _links_up_from(parents)
    needed = {other for task_id in members for other in links.needed_by(task_id)}
    standings = standings_of({*members, *needed})
    found = Task.objects.filter(id__in=among(standings)).annotate(heading=is_heading())
    planned, headings = {}, set()
    for task_id, title, heading in found.order_by(*QUEUE_ORDER).values_list(
        "id", "title", "heading"
    ):
        standing, is_member = standings[task_id], task_id in members
        if is_member and heading:
            headings.add(task_id)
        is_counted, is_quiet = is_member and not heading, standing in (*FINISHED, Standing.WAITING)
        # A heading that nothing waits for, and that asks for nothing, would only add arrows.
        is_needed = task_id in needed and (is_member or standing not in FINISHED)
        if is_counted or is_needed or not is_quiet:
            planned[task_id] = PlannedTask(task_id, title, standing, [], not is_counted)
    for task_id in members & planned.keys():
        needs = {*links.needed_by(task_id), *_parts_of(task_id, links, planned)}
        planned[task_id].needs = sorted(needs & planned.keys(), key=sort_key)
    chain = _mark_longest_chain(planned, members, headings, links, standings)
    own = [task for task in planned.values() if not task.is_aside]
    counts = Counter(task.state for task in own)
    return Progress(
        tasks=sorted(
            planned.values(),
            key=lambda t: (t.state != Standing.NEEDS_PERSON, t.state in _NO_WORK_LEFT),
        ),
        standings=standings,
        counts={standing: counts[standing] for standing in Standing if counts[standing]},
        total=len(own),
        finished=sum(counts[standing] for standing in FINISHED),
        ready=[task for task in own if task.state == Standing.READY],
        chain=chain,
    )


def _links_up_from(parents: dict[str, str]) -> LinkMap:
    """Return the links of some tasks, given with their parents, and of their ancestors."""
    while above := {*filter(None, parents.values())} - parents.keys():
        parents = parents | dict(
            Task.objects.filter(id__in=among(above)).values_list("id", "parent")
        )
    dependencies = Dependency.objects.filter(task__in=among(parents)).order_by("id")
    return LinkMap(
        sorted(parents.items(), key=lambda pair: sort_key(pair[0])),
        dependencies.values_list("task", "depends_on"),
    )


def _parts_of(task_id: str, links: LinkMap, listed: Collection[str]) -> Iterator[str]:
    """Yield a task's children. The children of one that is not `listed` stand for it."""
    for child in links.of(task_id, "children"):
        yield from [child] if child in listed else _parts_of(child, links, listed)


def _mark_longest_chain(
    planned: dict[str, PlannedTask],
    members: set[str],
    headings: set[str],
    links: LinkMap,
    standings: dict[str, Standing],
) -> list[PlannedTask]:
    """Return the longest chain of work, and mark its tasks and the parents that join them."""
    built = {task_id for task_id in standings if standings[task_id] in _NO_WORK_LEFT}

    def links_left(task_id: str, link: Link) -> list[str]:
        found = links.of(task_id, link)
        return [other for other in found if link != "dependencies" or other not in built]

    ends = sorted(members - built, key=sort_key)
    # A heading is no work, also if its children are all in another track.
    chain = longest_chain(ends, links_left, free=built | headings)
    needs = {task.id: task.needs for task in planned.values() if task.id not in built}
    if len(chain) > 1:
        for task_id in leading_to(chain, needs).intersection(reachable(chain, needs)):
            planned[task_id].on_chain = True
    return [planned[task_id] for task_id in chain]


def plans() -> QuerySet[Task]:
    """Return the unfinished headings that have no parent, such as those of an imported plan."""
    return unfinished().filter(is_heading(), parent=None).order_by("key").only("id", "title")


def tracks() -> list[TrackRow]:
    """Return each track that a task names or that has a memory, the unfinished first.

    No heading is counted.
    """
    titles = dict(Memory.objects.values_list("id", "title"))
    placed = Task.objects.exclude(track="", parent=None)
    marked = placed.annotate(heading=is_heading(), finished=~is_open() & ~was_reverted())
    found = list(marked.values_list(track_of(), "heading", "finished"))
    names = {name.lower(): name for name in (*(row[0] for row in found), *titles) if name}
    counts = Counter((track.lower(), finished) for track, heading, finished in found if not heading)
    rows = [
        TrackRow(
            name, titles.get(name, ""), counts[key, True] + counts[key, False], counts[key, True]
        )
        for key, name in names.items()
    ]
    return sorted(rows, key=lambda row: (row.finished == row.total, sort_key(row.name)))
