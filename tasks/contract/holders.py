"""Who has worked on a task, and so may not judge it or loosen its contract."""

from collections.abc import Iterable
from itertools import pairwise
from math import inf
from typing import NamedTuple

from tasks.actors import Actor, is_session_seat, worktree_id
from tasks.models import Event, FieldChange, Holding, Task
from tasks.names import OPERATOR
from tasks.workspace import current_config


class Holders(NamedTuple):
    """Those who hold a task or ever did, apart from any who left it without committing."""

    roles: frozenset[str]
    seats: frozenset[str]
    worktrees: frozenset[str]  # only linked ones: everybody uses the main checkout
    since: float  # the id of the first claim

    def include(self, actor: Actor) -> bool:
        return self.has_role(actor.role) or self.work_at(actor.seat, actor.worktree)

    def has_role(self, role: str) -> bool:
        return current_config().canonical(role) in self.roles

    def work_at(self, seat: str, worktree: str) -> bool:
        is_its_own = bool(worktree) or is_session_seat(seat)
        return worktree in self.worktrees or (is_its_own and seat in self.seats)

    def authors_among(self, fact_ids: Iterable[int]) -> set[int]:
        """Those of the facts that a holder recorded."""
        ids = list(fact_ids) if self.roles else []
        events = Event.objects.filter(id__in=ids).values_list("id", "actor", "seat", "worktree")
        return {id_ for id_, role, *place in events if self.has_role(role) or self.work_at(*place)}

    def editors_among(self, fact_ids: Iterable[int]) -> set[int]:
        """Return `authors_among`, without what a person drafted before the first claim."""
        ids = set(fact_ids)
        early = {fact_id for fact_id in ids if fact_id < self.since}
        return self.authors_among(ids - early) | self.before_the_claim().authors_among(early)

    def before_the_claim(self) -> "Holders":
        """Return those whose earlier edits count. A person who writes a task is only drafting."""
        return self._replace(roles=self.roles - {OPERATOR}, since=0)


def holders_of(task: Task) -> Holders:
    claims = list(Holding.objects.filter(task=task).order_by("id"))
    cleared = {claim.clears_id for claim in claims}
    idle = [range(one.id, later.id) for one, later in pairwise(claims) if one.id in cleared]
    # The history has the claims of the first release and of imports too, which made no Holding.
    edits = FieldChange.objects.filter(task=task, field__in=["owner", "seat"]).order_by("id")
    names = {"owner": {task.owner}, "seat": {task.seat}}
    since = claims[0].id if claims else inf
    for id_, field, old, new in edits.values_list("id", "field", "old", "new"):
        if not claims or id_ < claims[0].id:
            names[field].add(old or "")
        if not any(id_ in span for span in idle):
            names[field].add(new or "")
        since = min(since, id_)
    counted = [claim for claim in claims if claim.id not in cleared]
    roles = filter(None, [*names["owner"], *(claim.owner for claim in counted)])
    return Holders(
        roles=frozenset(map(current_config().canonical, roles)),
        seats=frozenset(filter(None, names["seat"])),
        worktrees=frozenset(worktree_id(one.clone, one.worktree) for one in counted) - {""},
        since=0 if task.owner and since == inf else since,
    )


def latest_holding(task: Task) -> Holding | None:
    return Holding.objects.filter(task=task).order_by("id").last()
