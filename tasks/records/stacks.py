"""Which tasks have passed the queue, and so free what waits for them, and what each builds on."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

from tasks.core.graphs import leading_to
from tasks.models import Dependency, Review, StackBase, StatusChange, Task
from tasks.models.facts import Verdict
from tasks.records.backlog import is_finished, lacks_a_commit, unfinished
from tasks.records.escalations import undecided_rejection
from tasks.records.facts import reviews_of
from tasks.records.landings import latest_merge_states
from tasks.records.parents import cut_short
from tasks.records.reviews import objections
from tasks.store.connection import among
from tasks.store.prepared import prepared, prepared_whole
from tasks.workspace.config import CANCELLED, TODO

Parts = dict[str, list[str]]  # by parent, its unfinished children


@prepared_whole
def _recorded_passes() -> QuerySet[Any, Any]:
    states = latest_merge_states().filter(passed=True, task__closed_at=None)
    return states.order_by("id").values_list("task", "builds_on")


def passed_tasks() -> dict[str, list[str]]:
    """Return the unfinished tasks that have passed the queue, each with those that it builds on.

    A task counts only while all that it builds on does too. This reads the recorded verdicts.
    """
    passed = dict(_recorded_passes())
    others = {base for bases in passed.values() for base in bases} - passed.keys()
    held = leading_to(_still_open(others), passed)
    return {
        task_id: [base for base in bases if base in passed]
        for task_id, bases in passed.items()
        if task_id not in held
    }


@prepared_whole
def _needed_parents() -> QuerySet[Any, Any]:
    is_a_parent = Exists(Task.objects.filter(parent=OuterRef("id")))
    is_needed = Exists(Dependency.objects.filter(depends_on=OuterRef("id")))
    return Task.objects.filter(is_a_parent, is_needed, closed_at=None, status=TODO).values_list(
        "id"
    )


def met_dependencies() -> list[str]:
    """Return the unfinished tasks that keep no dependant waiting.

    They have passed the queue, or are parents whose children are all done or have passed.
    """
    passed = passed_tasks().keys()
    parts = _open_parts([task_id for (task_id,) in _needed_parents()])

    def with_all_passed(parts: Parts) -> Parts:
        return {key: own for key, own in parts.items() if {*_leaves([key], parts)} <= passed}

    # Few parents get past the first look, so most calls need not ask what agents did.
    return [*passed, *with_all_passed(_whole(with_all_passed(parts)))]


def dependencies_along_the_line(task: Task) -> list[Dependency]:
    """Return the dependencies of the task and of its ancestors, with their targets."""
    line = [task]
    while parent := line[-1].parent:
        line.append(parent)
    if not (links := Dependency.objects.filter(task__in=line)).exists():
        return []  # Most tasks have none, and the join is slow to build.
    return list(links.select_related("depends_on").defer("depends_on__notes").order_by("id"))


def prerequisites(links: Iterable[Dependency]) -> list[str]:
    """Return the unfinished tasks that these dependencies name.

    Children stand for a parent. A task that closed with no change stands for what it needed.
    """
    pending, needed = [link.depends_on for link in links], []
    for other in pending:
        if not is_finished(other):
            needed.append(other.id)
        elif other.no_change and other.status != CANCELLED:
            further = (link.depends_on for link in dependencies_along_the_line(other))
            pending += [task for task in further if task not in pending]
    return _leaves(needed, _whole(_open_parts(needed)))


def builds_on(task_id: str) -> list[str]:
    """Return the unfinished tasks that a task rests on, as that was last recorded."""
    return _still_open(recorded_bases([task_id]).get(task_id, []))


@prepared
def _bases(ids: RawSQL) -> QuerySet[Any, Any]:
    given = StackBase.objects.filter(task__in=ids).values_list("id", "task", "tasks")
    judged = latest_merge_states().filter(task__in=ids).values_list("id", "task", "builds_on")
    return given.union(judged, all=True)


def recorded_bases(task_ids: Iterable[str]) -> dict[str, list[str]]:
    """Return what each of the tasks rested on, finished or not, as that was last recorded."""
    return {task_id: bases for _id, task_id, bases in sorted(map(tuple, _bases(task_ids)))}


def refused_among(task_ids: Collection[str]) -> set[str]:
    """Return the tasks that were cancelled or rejected, so that others go on without them."""
    was_rejected = Exists(Review.objects.filter(task=OuterRef("id"), verdict=Verdict.REJECT))
    suspects = Task.objects.filter(Q(status=CANCELLED) | Q(was_rejected), id__in=among(task_ids))
    return {task.id for task in suspects if _is_refused(task)} if task_ids else set()


def built_on_refusals(task_ids: Collection[str]) -> set[str]:
    """Return the judged, unfinished tasks built on one of these that was ever refused."""
    ids = among(task_ids)
    rejections = Review.objects.filter(task__in=ids, verdict=Verdict.REJECT).values_list("task")
    cancellations = StatusChange.objects.filter(task__in=ids, new=CANCELLED).values_list("task")
    if not (refused := {task_id for (task_id,) in rejections.union(cancellations)}):
        return set()
    judged = dict(
        latest_merge_states().filter(task__closed_at=None).values_list("task", "builds_on")
    )
    # A verdict no longer names a base once that is refused, and the refusal may be taken back.
    given = StackBase.objects.filter(task__in=among(judged)).values_list("task", "tasks")
    return {task_id for task_id, bases in (*judged.items(), *given) if refused & {*bases}}


def _is_refused(task: Task) -> bool:
    if task.status == CANCELLED:
        return True
    if any(review.verdict == Verdict.REJECT for review in objections(task).values()):
        return True
    return undecided_rejection(task, reviews_of([task.id])) is not None


def _still_open(task_ids: Collection[str]) -> list[str]:
    if not task_ids:
        return []
    tasks = unfinished().filter(id__in=among(task_ids)).order_by("key")
    return list(tasks.values_list("id", flat=True))


@prepared
def _children_of_unstarted(ids: RawSQL) -> QuerySet[Any, Any]:
    parents = Task.objects.filter(lacks_a_commit(), id__in=ids, status=TODO)
    children = Task.objects.filter(parent__in=parents).exclude(status=CANCELLED)
    return children.order_by("key").values_list("parent", "id", "closed_at")


def _open_parts(task_ids: list[str]) -> Parts:
    """Return the unfinished children of each unstarted parent among these tasks, and below them."""
    parts: Parts = {}
    while level := _children_of_unstarted(task_ids):
        for parent in {parent for parent, *_ in level}:
            parts[parent] = []
        for parent, child, closed_at in level:
            parts[parent] += [] if closed_at else [child]
        task_ids = [child for _parent, child, closed_at in level if not closed_at]
    return parts


def _whole(parts: Parts) -> Parts:
    """Return the parents that their children stand for. The others must be closed first."""
    short = cut_short(parts) if parts else ()
    return {parent: own for parent, own in parts.items() if parent not in short}


def _leaves(task_ids: Sequence[str], parts: Parts) -> list[str]:
    found = (_leaves(parts[key], parts) if key in parts else [key] for key in task_ids)
    return list(dict.fromkeys(leaf for leaves in found for leaf in leaves))
