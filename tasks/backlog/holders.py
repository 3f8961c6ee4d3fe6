"""Who holds a task, and whether they are still heard from."""

from datetime import datetime

from django.db.models import OuterRef, Q, QuerySet, Subquery

from tasks.actors import SESSION_SEAT, Actor
from tasks.backlog.structs import Claim
from tasks.config import IN_PROGRESS
from tasks.facts.dating import Dates
from tasks.models import Event, Session, Task
from tasks.names import OPERATOR
from tasks.workspace import current_config


def holds(actor: Actor, role: str, *, owner: str, seat: str) -> bool:
    """Whether `actor`, as `role`, is a claim's holder. An imported claim has no seat."""
    return current_config().same(role, owner) and seat in ("", actor.seat)


def claims(tasks: QuerySet[Task], now: datetime) -> list[Claim]:
    """The claims on those of `tasks` that are in progress, least recently heard from first."""
    return holders(tasks.filter(status=IN_PROGRESS), now)


def holders(tasks: QuerySet[Task], now: datetime) -> list[Claim]:
    """Likewise, whatever the status."""
    # A person who claims without --as holds the task in its role's name.
    by_holder = Q(actor=OuterRef("owner")) | Q(actor=OPERATOR)
    facts = Event.objects.filter(by_holder, task=OuterRef("id"), seat=OuterRef("seat"))
    held = (
        tasks.exclude(owner="")
        .annotate(last_fact=Subquery(facts.order_by("-id").values("created_at")[:1]))
        .values_list(
            "id", "title", "owner", "seat", "lane", "claimed_at", "updated_at", "last_fact"
        )
    )
    dates = Dates(now)
    heartbeats = _heartbeats(dates)
    stale_before = now - current_config().sessions.stale_after
    found = []
    for task_id, title, owner, seat, lane, claimed_at, updated_at, last_fact in held:
        since = dates.written(claimed_at or updated_at)
        seen = max(since, dates.written(last_fact or since), heartbeats.get((owner, seat), since))
        found.append(Claim(task_id, title, owner, seat, lane, since, seen, seen < stale_before))
    return sorted(found, key=lambda claim: claim.last_seen_at)


def _heartbeats(dates: Dates) -> dict[tuple[str, str], datetime]:
    sessions = Session.objects.filter(ended_at=None).values_list(
        "id", "role", "seat", "last_seen_at"
    )
    return {
        (role, seat): dates.written(seen)
        for id_, role, worktree, seen in sorted(sessions, key=lambda one: dates.written(one[3]))
        for seat in (SESSION_SEAT + id_, worktree)
    }
