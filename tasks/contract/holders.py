"""A task's contributors, who may not judge it or loosen its contract."""

from collections.abc import Iterable
from itertools import pairwise
from math import inf
from typing import NamedTuple

from django.db.models import Q

from tasks.actors import Actor, is_session_seat, worktree_id
from tasks.config import REVIEW
from tasks.models import Event, FieldChange, Holding, StatusChange, Submission, Task
from tasks.models.event import TAKEN_UP, UNTOUCHED
from tasks.names import OPERATOR
from tasks.store.prepared import prepared_facts
from tasks.workspace import current_config

_WORK = (Holding.event_kind, TAKEN_UP, Submission.event_kind)

holdings_of = prepared_facts(Holding)
_changes_of_hands = prepared_facts(FieldChange, Q(field__in=["owner", "seat"]))
_work_events = prepared_facts(
    Event,
    Q(kind__in=_WORK)
    | Q(kind=StatusChange.event_kind, subject=REVIEW)
    | Q(kind=FieldChange.event_kind, subject="commit"),
)


class Contributors(NamedTuple):
    """Every role, seat, worktree and conversation by which a contributor can be recognised."""

    roles: frozenset[str]
    seats: frozenset[str]
    worktrees: frozenset[str]  # only linked ones: everybody uses the main checkout
    since: float  # the id of the first claim
    conversations: frozenset[str]

    def include(self, actor: Actor) -> bool:
        return self._match(actor.role, actor.seat, actor.worktree, actor.conversation)

    def has_role(self, role: str) -> bool:
        return current_config().canonical(role) in self.roles

    def work_at(self, seat: str, worktree: str) -> bool:
        is_its_own = bool(worktree) or is_session_seat(seat)
        return worktree in self.worktrees or (is_its_own and seat in self.seats)

    def authors_among(self, fact_ids: Iterable[int]) -> set[int]:
        """Return those of the facts that a contributor recorded."""
        if not (self.roles and (ids := list(fact_ids))):
            return set()
        events = Event.objects.filter(id__in=ids)
        authors = events.values_list("id", "actor", "seat", "worktree", "conversation")
        return {fact_id for fact_id, *author in authors if self._match(*author)}

    def editors_among(self, fact_ids: Iterable[int]) -> set[int]:
        """Return `authors_among`, without what a person drafted before the first claim."""
        ids = set(fact_ids)
        early = {fact_id for fact_id in ids if fact_id < self.since}
        return self.authors_among(ids - early) | self.before_the_claim().authors_among(early)

    def before_the_claim(self) -> "Contributors":
        """Return those whose earlier edits count. A person who writes a task is only drafting."""
        return self._replace(roles=self.roles - {OPERATOR}, since=0)

    def _match(self, role: str, seat: str, worktree: str, conversation: str) -> bool:
        return (
            conversation in self.conversations
            or self.has_role(role)
            or self.work_at(seat, worktree)
        )


def contributors_of(task: Task) -> Contributors:
    """Return who holds the task or ever did, unless they left it without committing."""
    claims = holdings_of(task)
    cleared = {claim.clears_id for claim in claims}
    idle = [range(claim.id, later.id) for claim, later in pairwise(claims) if claim.id in cleared]
    # The history has the claims of the first release and of imports too, which made no Holding.
    names = {"owner": {task.owner}, "seat": {task.seat}}
    since = claims[0].id if claims else inf
    for edit in _changes_of_hands(task):
        if not claims or edit.id < claims[0].id:
            names[edit.field].add(edit.old or "")
        if not any(edit.id in span for span in idle):
            names[edit.field].add(edit.new or "")
        since = min(since, edit.id)
    counted = [claim for claim in claims if claim.id not in cleared]
    owners = filter(None, [*names["owner"], *(claim.owner for claim in counted)])
    roles = frozenset(map(current_config().canonical, owners))
    return Contributors(
        roles=roles,
        seats=frozenset(filter(None, names["seat"])),
        worktrees=frozenset(worktree_id(claim.clone, claim.worktree) for claim in counted) - {""},
        since=0 if task.owner and since == inf else since,
        conversations=_conversations(task, roles, idle) if roles else frozenset(),
    )


def _conversations(task: Task, roles: frozenset[str], idle: list[range]) -> frozenset[str]:
    """Return those that claimed the task, took it up, or sent it in as their work."""
    earlier, of_this_claim = set[str](), set[str]()
    for event in _work_events(task):
        if any(event.id in span for span in idle):
            continue
        if event.kind == Holding.event_kind:
            earlier, of_this_claim = earlier | of_this_claim, set()
        elif (event.kind, event.subject) == (TAKEN_UP, UNTOUCHED):
            of_this_claim = set()  # They only claimed it on this one's behalf.
        # Anybody may ask for a review of another's work, under a role of their own.
        if event.kind in _WORK or current_config().canonical(event.actor) in roles:
            of_this_claim.add(event.conversation)
    return frozenset(earlier | of_this_claim) - {""}
