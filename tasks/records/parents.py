"""Parents whose children are finished, and which of them only the coordinator may close."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from tasks.core.text import a_few
from tasks.models import Event, FieldChange, Holding, StatusChange, Task
from tasks.models.trackers import Service
from tasks.records.backlog import is_a_person, unfinished
from tasks.records.readiness import is_heading, without_obstacles
from tasks.store.connection import among
from tasks.workspace.config import BLOCKED, CANCELLED, REVIEW

_DEMANDS = ("acceptance", "checks", "review_domains")


class _Child(NamedTuple):
    id: str
    status: str


class _AgentsActs(NamedTuple):
    """What agents did to some parents and their children. Each dict is by a task's id."""

    placed: dict[str, str]  # the agent that added the task, or gave it its parent
    moved: set[str]  # the tasks whose present status an agent set
    taken_out: dict[str, list[str]]  # the children that a parent lost
    dropped: dict[str, str]  # a field of a parent that lost an entry


def finished_headings() -> QuerySet[Task]:
    """Return the open headings that wait for no child, and for no other task."""
    headings = unfinished().filter(has_children_done()).exclude(status__in=[BLOCKED, REVIEW])
    # Usually there is none, and the search for obstacles is slow to build.
    return without_obstacles(headings).order_by("key") if headings.exists() else headings.none()


def has_children_done() -> Q:
    """Select the headings that have no unfinished child."""
    return is_heading() & ~Q(Exists(unfinished().filter(parent=OuterRef("id"))))


def reasons_to_decide(parents: Sequence[Task]) -> dict[str, str]:
    """Return why the coordinator must close each of these tasks, for those where that is so.

    A reason is a clause, such as "it has acceptance of its own". A task with no children has none.
    """
    children = defaultdict[str, list[_Child]](list)
    found = Task.objects.filter(parent__in=among(parent.id for parent in parents)).order_by("key")
    for parent_id, child_id, status in found.values_list("parent", "id", "status"):
        children[parent_id].append(_Child(child_id, status))
    if not children:
        return {}
    acts = _agents_acts([*children], [child.id for own in children.values() for child in own])
    reasons = {
        parent.id: ", and ".join(_reasons(parent, children[parent.id], acts))
        for parent in parents
        if parent.id in children
    }
    return {task_id: reason for task_id, reason in reasons.items() if reason}


def _reasons(parent: Task, children: list[_Child], acts: _AgentsActs) -> Iterator[str]:
    if parent.acceptance:
        yield "it has acceptance of its own"
    if parent.checks:
        yield "it has checks of its own, which no change has run"
    if field := acts.dropped.get(parent.id):
        yield f"an agent took something out of its {field}"
    cancelled = [child.id for child in children if child.status == CANCELLED]
    if by_agents := [child_id for child_id in cancelled if child_id in acts.moved]:
        yield f"an agent cancelled {a_few(by_agents)}"
    elif len(cancelled) == len(children):
        yield "each of its children was cancelled"
    if gone := acts.taken_out.get(parent.id):
        yield f"an agent moved {a_few(gone)} out of it"
    # A task does not become a mere heading because an agent hung something under it.
    planners = ("", acts.placed.get(parent.id))
    if not any(acts.placed.get(child.id, "") in planners for child in children):
        yield "its only children are those that agents gave it"


def _agents_acts(parent_ids: list[str], child_ids: list[str]) -> _AgentsActs:
    acts = _AgentsActs({}, set(), defaultdict(list), {})
    family = among([*parent_ids, *child_ids])
    moves = StatusChange.objects.filter(task__in=family).annotate(by_agent=is_by_an_agent())
    for move in moves.order_by("id"):
        if not move.old and move.by_agent:
            acts.placed[move.task_id] = move.actor
        (acts.moved.add if move.by_agent else acts.moved.discard)(move.task_id)
    # A child that was moved out is no longer in the family.
    of_interest = Q(field="parent") | Q(task__in=among(parent_ids), field__in=_DEMANDS)
    edits = FieldChange.objects.filter(of_interest).annotate(by_agent=is_by_an_agent())
    for edit in edits.order_by("id"):
        if edit.field == "parent":
            acts.placed[edit.task_id] = edit.actor if edit.by_agent else ""
            if edit.task_id in acts.taken_out[edit.new]:
                acts.taken_out[edit.new].remove(edit.task_id)
            if edit.by_agent:
                acts.taken_out[edit.old].append(edit.task_id)
        elif edit.by_agent and {*edit.old} - {*edit.new}:
            acts.dropped[edit.task_id] = edit.field
    return acts


def is_by_an_agent() -> Exists:
    """Select whether a fact came from an agent's role, a linked worktree or a builder's client."""
    by_people = is_a_person("actor") | Q(actor=Service.LINEAR)
    claims = Event.objects.filter(kind=Holding.event_kind, conversation=OuterRef("conversation"))
    has_built = Q(Exists(claims.exclude(by_people))) & ~Q(conversation="")
    own = Event.objects.filter(id=OuterRef("id"))
    return Exists(own.filter(~by_people | ~Q(worktree="") | has_built))
