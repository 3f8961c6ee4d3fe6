"""The decisions and rules that a task is held to, besides its own text.

A contributor can add to them, under its name. It cannot take any away.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Q

from recipes.library.recipe import RecipeBody
from tasks.models import Answer, FieldChange, Memory, MemoryRevision, RecordedPacket, Task
from tasks.models.memory import MemoryAction, MemoryState
from tasks.records.backlog import tasks_in
from tasks.records.holders import Contributors
from tasks.records.memory import stored_memory
from tasks.records.parents import is_by_an_agent
from tasks.store.prepared import prepared_facts

ANSWERS = 20  # from other tasks


class RuleKind(StrEnum):
    """What a brief calls each kind of rule. The most important is first."""

    FORBIDDEN = "Forbidden"
    STOP = "Stop and ask if"
    NON_GOAL = "Not a goal"
    GATE = "Must hold"
    DEVIATION = "Rule"
    CLOSEOUT = "Before you hand in"
    DECISION = "Decided"
    BLOCKER = "Blocker"
    RISK = "Risk"
    OPEN_QUESTION = "Open question"
    ANSWER = "Answered"


PACKET_RULES = {
    "stop_conditions": RuleKind.STOP,
    "non_goals": RuleKind.NON_GOAL,
    "deviation_rules": RuleKind.DEVIATION,
    "risks": RuleKind.RISK,
}
_MEMORY_RULES = {
    "decisions": RuleKind.DECISION,
    "blockers": RuleKind.BLOCKER,
    "open_questions": RuleKind.OPEN_QUESTION,
}


class Rule(NamedTuple):
    kind: RuleKind
    text: str
    contributor: str = ""  # who added it, if that was one

    @property
    def signed(self) -> str:
        """Return the text, after the name of the contributor that added it."""
        return self._signature + self.text

    @property
    def line(self) -> str:
        """Return the rule as a line of a list that mixes the kinds."""
        return f"{self._signature}{self.kind}: {self.text}"

    @property
    def _signature(self) -> str:
        return self.contributor and f"(Added by {self.contributor}, a contributor) "


class Place(NamedTuple):
    """Where a task stands among the others."""

    track: str
    parent_id: str


_packets = prepared_facts(RecordedPacket)
_moves = prepared_facts(FieldChange, Q(field__in=["track", "parent"]))


def by_importance(rules: Iterable[Rule]) -> list[Rule]:
    """Sort the rules by kind. Contributors' come last, so that they crowd out no other."""
    return sorted(rules, key=lambda rule: (bool(rule.contributor), [*RuleKind].index(rule.kind)))


def place_of(task: Task, contributors: Contributors) -> Place:
    """Return the task's parent and its `track_of`, as they were before its contributors' moves.

    So a contributor that moves its task does not leave the old place's decisions behind.
    """
    track, parent_id = place = _own_place(task, contributors)
    seen = {task.id}
    while not track and parent_id and parent_id not in seen:
        seen.add(parent_id)
        track, parent_id = _own_place(Task.objects.get(id=parent_id), contributors)
    return Place(track or task.track, place.parent_id or task.parent_id or "")


def _own_place(task: Task, contributors: Contributors) -> Place:
    values, moves = {"track": task.track, "parent": task.parent_id}, _moves(task)
    own, settled = contributors.editors_among(move.id for move in moves), set[str]()
    for move in reversed(moves):
        if move.id not in own:
            settled.add(move.field)
        elif move.field not in settled:
            values[move.field] = move.old
    return Place(values["track"] or "", values["parent"] or "")


def recipe_rules(recipe: RecipeBody) -> Iterator[Rule]:
    yield from (Rule(RuleKind.FORBIDDEN, text) for text in recipe.forbidden_actions)
    yield from (Rule(RuleKind.GATE, text) for text in recipe.validation_gates)
    yield from (Rule(RuleKind.CLOSEOUT, text) for text in recipe.closeout_rules)


def packet_rules(tasks: Sequence[tuple[Task, Contributors]]) -> Iterator[Rule]:
    """Yield each list from the latest packet that set it, and what a contributor added since.

    A task comes after those that it was split from, whose packets hold for it too.
    """
    packets = [packet for task, _ in tasks for packet in _packets(task) if packet.rules]
    ids = [packet.id for packet in packets]
    own = {fact_id for _, contributors in tasks for fact_id in contributors.editors_among(ids)}
    for name, kind in PACKET_RULES.items():
        given: list[str] = []
        added: list[Rule] = []
        for packet in (packet for packet in packets if name in packet.rules):
            if packet.id in own:
                added = [Rule(kind, text, packet.actor) for text in packet.rules[name]]
            else:
                given, added = packet.rules[name], []
        yield from (Rule(kind, text) for text in given)
        yield from (rule for rule in added if rule.text not in given)


def track_rules(track: str, contributors: Contributors) -> Iterator[Rule]:
    """Yield the decisions, blockers and open questions of an active memory, newest first."""
    if not (memory := stored_memory(track) if track else None):
        return
    revisions = list(MemoryRevision.objects.filter(memory=memory).order_by("id"))
    own = contributors.editors_among(revision.id for revision in revisions)
    for name, kind in _MEMORY_RULES.items():
        authors = _entries(memory, name, revisions, own)
        yield from (Rule(kind, text, author) for text, author in reversed(authors.items()))


def _entries(
    memory: Memory, name: str, revisions: list[MemoryRevision], own: set[int]
) -> dict[str, str]:
    """Return the entries of one list that stand, each with the contributor that added it.

    What contributors did in the revisions `own` is settled once somebody else reviews the memory.
    """
    authors: dict[str, str] = {}
    settled: list[str] = []
    is_active = was_active = True
    for revision in revisions:
        changes, is_own = revision.changes, revision.id in own
        is_append = revision.action == MemoryAction.APPEND
        if name in changes:
            texts = [*authors, *changes[name]] if is_append else changes[name]
            authors = {text: authors.get(text, revision.actor if is_own else "") for text in texts}
        if "state" in changes:
            is_active = changes["state"] == MemoryState.ACTIVE
            if is_own and not was_active:  # It brings back what somebody else had ended.
                authors = dict.fromkeys(authors, revision.actor)
        if is_own:
            continue
        if is_append:
            settled += changes.get(name, [])
        elif {name, "review_by"} & changes.keys() or revision.action == MemoryAction.DISPOSITION:
            authors, settled, was_active = dict.fromkeys(authors, ""), [*authors], is_active
    # Only the end of a decision asks for less. Anybody may say that a blocker is gone.
    kept = settled if was_active and name == "decisions" else []
    now = {text: authors.get(text, "") for text in getattr(memory, name) if is_active}
    return dict.fromkeys(kept, "") | {text: by for text, by in now.items() if text not in kept}


def answers_nearby(task: Task, place: Place, contributors: Contributors) -> Iterator[Rule]:
    """Yield what a person answered on other tasks of the track or the parent, newest first."""
    if not any(place):
        return
    nearby = Q()
    if place.track:
        nearby |= Q(task__in=tasks_in(place.track))
    if place.parent_id:
        nearby |= Q(task=place.parent_id) | Q(task__parent=place.parent_id)
    answers = Answer.objects.filter(nearby, ~is_by_an_agent(), withdrawn=False).exclude(task=task)
    found = list(answers.select_related("question").order_by("-id")[:ANSWERS])
    own = contributors.editors_among(answer.id for answer in found)
    for answer in found:
        text = f'"{answer.question.text}" on {answer.task_id}, by {answer.actor}: {answer.text}'
        yield Rule(RuleKind.ANSWER, text, answer.actor if answer.id in own else "")
