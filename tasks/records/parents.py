"""Which parents only the coordinator may close, and why."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q

from tasks.core.text import a_few
from tasks.models import Event, FieldChange, Holding, StatusChange, Task
from tasks.models.trackers import Service
from tasks.records.backlog import is_a_person
from tasks.store.connection import among
from tasks.workspace.config import CANCELLED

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


def reasons_to_decide(parents: Sequence[Task]) -> dict[str, str]:
    """Return why the coordinator must close each of these tasks, for those where that is so.

    A reason is a clause, such as "it has acceptance of its own". A task with no children has none.
    """
    if not (children := _children_of(parent.id for parent in parents)):
        return {}
    acts = _agents_acts(children)
    reasons = {
        parent.id: ", and ".join(_reasons(parent, children[parent.id], acts))
        for parent in parents
        if parent.id in children
    }
    return {task_id: reason for task_id, reason in reasons.items() if reason}


def cut_short(parent_ids: Iterable[str]) -> set[str]:
    """Return the parents whose children may not be all of their work, after what agents did."""
    children = _children_of(parent_ids)
    acts = _agents_acts(children)
    return {parent_id for parent_id, own in children.items() if any(_gaps(parent_id, own, acts))}


def _children_of(parent_ids: Iterable[str]) -> dict[str, list[_Child]]:
    children = defaultdict[str, list[_Child]](list)
    found = Task.objects.filter(parent__in=among(parent_ids)).order_by("key")
    for parent_id, child_id, status in found.values_list("parent", "id", "status"):
        children[parent_id].append(_Child(child_id, status))
    return children


def _reasons(parent: Task, children: list[_Child], acts: _AgentsActs) -> Iterator[str]:
    if parent.acceptance:
        yield "it has acceptance of its own"
    if parent.checks:
        yield "it has checks of its own, which no change has run"
    if field := acts.dropped.get(parent.id):
        yield f"an agent took something out of its {field}"
    yield from _gaps(parent.id, children, acts)


def _gaps(parent_id: str, children: list[_Child], acts: _AgentsActs) -> Iterator[str]:
    """Yield each reason why the children may not be all of their parent's work."""
    cancelled = [child.id for child in children if child.status == CANCELLED]
    if by_agents := [child_id for child_id in cancelled if child_id in acts.moved]:
        yield f"an agent cancelled {a_few(by_agents)}"
    elif len(cancelled) == len(children):
        yield "each of its children was cancelled"
    if gone := acts.taken_out.get(parent_id):
        yield f"an agent moved {a_few(gone)} out of it"
    # A task does not become a mere heading because an agent hung something under it.
    planners = ("", acts.placed.get(parent_id))
    if not any(acts.placed.get(child.id, "") in planners for child in children):
        yield "its only children are those that agents gave it"


def _agents_acts(children: dict[str, list[_Child]]) -> _AgentsActs:
    acts = _AgentsActs({}, set(), defaultdict(list), {})
    family = among([*children, *(child.id for own in children.values() for child in own)])
    moves = StatusChange.objects.filter(task__in=family).annotate(by_agent=is_by_an_agent())
    for move in moves.order_by("id"):
        if not move.old and move.by_agent:
            acts.placed[move.task_id] = move.actor
        (acts.moved.add if move.by_agent else acts.moved.discard)(move.task_id)
    # A child that was moved out is no longer in the family.
    of_interest = Q(field="parent") | Q(task__in=among(children), field__in=_DEMANDS)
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
