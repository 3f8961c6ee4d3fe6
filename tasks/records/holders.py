"""A task's current holder: who that is, and whether they are still heard from."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from django.db.models import OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact
from msgspec import Struct

from tasks.actors import Actor
from tasks.backlog.selectors import is_role, unfinished
from tasks.backlog.structs import Absence, Claim
from tasks.config import IN_PROGRESS
from tasks.contract.holders import holdings_of
from tasks.facts.dating import Dates
from tasks.lanes.checkouts import worktree_path
from tasks.models import Event, Holding, MergeState, Session, Task
from tasks.models.event import LEFT, NOTIFIED
from tasks.names import OPERATOR
from tasks.sessions.links import Claimed, by_holder, session_of
from tasks.sessions.panes import Pane
from tasks.store.prepared import prepared_rows
from tasks.workspace import current_config, current_workspace


class _Held(Struct):
    id: str
    title: str
    owner: str
    seat: str
    caller: str
    lane: str
    claimed_at: datetime | None
    updated_at: datetime
    last_fact: datetime | None  # its holder's
    last_kind: str | None  # of that fact, or of the holder's leaving
    worktree: str | None
    clone: str | None  # the one that the worktree is in


def holds(actor: Actor, task: Claimed, role: str = "") -> bool:
    """Return whether the actor is the task's holder, under its own role or else under `role`.

    An imported claim has no seat, so any agent of its role holds it.
    """
    has_its_role = current_config().same(role or actor.role, task.owner)
    return has_its_role and (not task.seat or bool({task.seat, task.caller} & actor.seats))


def tasks_held_by(actor: Actor) -> list[Task]:
    """Return the unfinished tasks that the actor holds, apart from imported claims."""
    of_its_role = unfinished().filter(is_role("owner", actor.role)).exclude(seat="")
    return [task for task in of_its_role if holds(actor, task)]


def latest_holding(task: Task) -> Holding | None:
    """Return the fact that the task's last claim recorded."""
    return next(reversed(holdings_of(task)), None)


def panes_of(tasks: Sequence[Claimed]) -> list[Pane | None]:
    """Return the tmux pane of each task's holder, where an open session has one."""
    if not tasks:
        return []
    config = current_config()
    in_panes = Session.objects.filter(ended_at=None).exclude(pane="").order_by("started_at")
    sessions = by_holder(config, in_panes)
    found = (session_of(config, sessions, task) for task in tasks)
    return [Pane(session.pane, session.pane_server) if session else None for session in found]


def claims(tasks: QuerySet[Task], now: datetime) -> list[Claim]:
    """Return the claims on those of `tasks` that are in progress."""
    return claims_on(tasks.filter(status=IN_PROGRESS).values_list("id", flat=True), now)


def claims_on(task_ids: Iterable[str], now: datetime) -> list[Claim]:
    """Return the claims on these tasks, least recently heard from first."""
    if not (held := _held(task_ids)):
        return []
    config, dates, this_clone = current_config(), Dates(now), current_workspace().clone
    sessions = sorted(
        Session.objects.filter(ended_at=None),
        key=lambda session: dates.written(session.last_seen_at),
    )
    open_sessions, found = by_holder(config, sessions), []
    for row in held:
        session = session_of(config, open_sessions, row)
        since = dates.written(row.claimed_at or row.updated_at)
        last_fact = row.last_fact and dates.written(row.last_fact)
        seen = max(
            since, last_fact or since, dates.written(session.last_seen_at) if session else since
        )
        absence = None
        if row.worktree and row.clone == this_clone and not worktree_path(row.worktree):
            absence = Absence.WORKTREE_GONE
        elif row.last_kind == LEFT and not session:
            absence = Absence.SESSION_ENDED
        elif seen < now - config.sessions.stale_after:
            absence = Absence.SILENT
        found.append(
            Claim(
                row.id,
                row.title,
                row.owner,
                row.seat,
                row.lane,
                since,
                seen,
                bool(absence),
                absence,
                last_fact,
                row.caller,
            )
        )
    return sorted(found, key=lambda claim: claim.last_seen_at)


def _with_signs_of_life(task_ids: RawSQL) -> QuerySet[Task]:
    latest = Holding.objects.filter(task=OuterRef("id")).order_by("-id")
    signs = Event.objects.filter(task=OuterRef("id")).order_by("-id")
    return (
        Task.objects.filter(id__in=task_ids)
        .exclude(owner="")
        .alias(claimer=Subquery(latest.values("actor")[:1]))
        .annotate(
            last_fact=Subquery(signs.filter(_by_holder()).values("created_at")[:1]),
            last_kind=Subquery(signs.filter(_by_holder() | Q(kind=LEFT)).values("kind")[:1]),
            worktree=Subquery(latest.values("worktree")[:1]),
            clone=Subquery(latest.values("clone")[:1]),
        )
    )


_held = prepared_rows(_Held, _with_signs_of_life)


def _by_holder() -> Q:
    """The events that show a task's holder to be alive."""
    # A person who claims without --as holds the task in its role's name. What a tick that they
    # run records is not work on the task.
    in_person = Q(Exact(Coalesce(OuterRef("claimer"), Value(OPERATOR)), OPERATOR), actor=OPERATOR)
    in_person &= ~Q(kind__in=[NOTIFIED, MergeState.event_kind])
    return (Q(actor=OuterRef("owner")) | in_person) & (
        Q(seat=OuterRef("seat")) | (Q(seat=OuterRef("caller")) & ~Q(seat=""))
    )
