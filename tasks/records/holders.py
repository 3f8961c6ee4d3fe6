"""Who holds a task and whether they are still heard from, and who has contributed to it.

A contributor holds the task or once did, and may not judge it or loosen its contract.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from functools import cache
from itertools import pairwise
from math import inf
from typing import NamedTuple, Protocol

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact
from msgspec import Struct

from tasks.core.names import OPERATOR
from tasks.core.processes import has_died
from tasks.git.checkouts import worktree_path
from tasks.models import (
    Event,
    FieldChange,
    Holding,
    MergeState,
    Session,
    StatusChange,
    Submission,
    Task,
)
from tasks.models.event import (
    BRIEFED,
    LEFT,
    NOTIFIED,
    RETURNED,
    TAKEN_OVER,
    TAKEN_UP,
    TOLD_OF_MOVE,
    UNTOUCHED,
    WORKTREE_LOST,
)
from tasks.records.backlog import is_role, unfinished
from tasks.records.dates import Dates
from tasks.store.prepared import instances, prepared_facts, prepared_rows, prepared_whole
from tasks.workspace.actors import Actor, Pane, is_session_seat, session_seat, worktree_id
from tasks.workspace.config import IN_PROGRESS, REVIEW, Config
from tasks.workspace.current import current_config, current_workspace

Holder = tuple[str, str]  # a role, as roles are compared, and a seat
_WORK = (Holding.event_kind, TAKEN_UP, Submission.event_kind)
_DEPARTURES = (LEFT, WORKTREE_LOST)
_holdings = prepared_facts(Holding)
_holder_edits = prepared_facts(FieldChange, Q(field__in=["owner", "seat"]))
_work_events = prepared_facts(
    Event,
    Q(kind__in=_WORK)
    | Q(kind=StatusChange.event_kind, subject=REVIEW)
    | Q(kind=FieldChange.event_kind, subject="commit"),
)
_unended_sessions = prepared_whole(
    lambda: Session.objects.filter(ended_at=None).order_by("last_seen_at", "id").values_list()
)


class Absence(StrEnum):
    SILENT = "silent"
    SESSION_ENDED = "session_ended"
    WORKTREE_GONE = "worktree_gone"

    def sentence(self, holder: str) -> str:
        return {
            Absence.SILENT: f"No fact or heartbeat from {holder}.",
            Absence.SESSION_ENDED: f"The session of {holder} has ended.",
            Absence.WORKTREE_GONE: f"The worktree of {holder} is gone.",
        }[self]


class Claim(Struct):
    task_id: str
    title: str
    owner: str
    seat: str
    lane: str
    claimed_at: datetime
    last_seen_at: datetime
    stale: bool
    absence: Absence | None  # why it is stale
    last_fact_at: datetime | None
    caller: str  # the seat for which `next` made its worktree
    gone_since: datetime | None  # None for a holder that is only silent, or not yet found gone


class Claimed(Protocol):
    """A task, or a row about one, that names its holder."""

    @property
    def owner(self) -> str: ...
    @property
    def seat(self) -> str: ...
    @property
    def caller(self) -> str: ...  # the seat for which `next` made its worktree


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
    last_at: datetime | None  # when that was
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


def has_lost(actor: Actor, task: Task) -> bool:
    """Return whether the actor is an agent that once held the task, and another holds it now."""
    if not (actor.named_role and task.seat) or holds(actor, task):
        return False
    return _claims_by(actor).filter(task=task).exists()


def lost_tasks(actor: Actor) -> list[Task]:
    """Return the unfinished tasks that were taken over from the actor."""
    moves = Event.objects.filter(task=OuterRef("id"), kind=TAKEN_OVER)
    moved = unfinished().exclude(seat="").filter(Exists(moves))
    return [task for task in moved if has_lost(actor, task)] if actor.named_role else []


def untold_losses(actor: Actor) -> list[Task]:
    """Return those of `lost_tasks` that the actor has yet to hear of."""
    news = _claims_by(actor, TOLD_OF_MOVE)
    return [
        task
        for task in lost_tasks(actor)
        if news.filter(task=task).latest("id").kind != TOLD_OF_MOVE
    ]


def _claims_by(actor: Actor, *other_kinds: str) -> QuerySet[Event]:
    """Return the actor's claims. Only its brief has the seat from which `next` made a worktree."""
    kinds = [Holding.event_kind, BRIEFED, *other_kinds]
    return Event.objects.filter(is_role("actor", actor.role), kind__in=kinds, seat=actor.seat)


def take_over_reason(task: Task) -> str:
    """Return why the task's holder has it in another's place, or "" if it was free."""
    seats = [edit for edit in _holder_edits(task) if edit.field == "seat"]
    return seats[-1].reason if seats and seats[-1].old and seats[-1].new else ""


def describe_holder(task: Claimed) -> str:
    return f"{task.owner} ({task.seat})" if task.seat else task.owner


def latest_holding(task: Task) -> Holding | None:
    """Return the fact that the task's last claim recorded."""
    return next(reversed(_holdings(task)), None)


def is_over(session: Session) -> bool:
    """Return whether a session has ended, or its process has died and that is yet to be noted."""
    return bool(session.ended_at or (session.process and has_died(session.process)))


def open_sessions() -> list[Session]:
    """Return the sessions that are not over, least recently seen first."""
    return [session for session in instances(Session, _unended_sessions()) if not is_over(session)]


def panes_of(tasks: Sequence[Claimed]) -> list[Pane | None]:
    """Return the tmux pane of each task's holder, where an open session has one."""
    if not tasks:
        return []
    config = current_config()
    in_panes = (session for session in open_sessions() if session.pane)
    sessions = sessions_by_holder(config, sorted(in_panes, key=lambda session: session.started_at))
    found = (session_of(config, sessions, task) for task in tasks)
    return [Pane(session.pane, session.pane_server) if session else None for session in found]


def seats_of(session: Session) -> tuple[str, str]:
    """Return the seats whose claims belong to a session: its own, and its worktree's."""
    return session_seat(session.id), session.seat


def sessions_by_holder(config: Config, sessions: Iterable[Session]) -> dict[Holder, Session]:
    """Index sessions for `session_of`. Of several in one worktree, the last one given counts."""
    return {
        (config.canonical(session.role), seat): session
        for session in sessions
        for seat in seats_of(session)
    }


def session_of(config: Config, sessions: dict[Holder, Session], task: Claimed) -> Session | None:
    """Return the session of the task's holder, if it is among these."""
    role = config.canonical(task.owner)
    found = (sessions.get((role, seat)) for seat in (task.seat, task.caller) if seat)
    return next(filter(None, found), None)


def claims_in_progress(tasks: QuerySet[Task], now: datetime) -> list[Claim]:
    """Return the claims on those of `tasks` that are in progress."""
    return claims_on(tasks.filter(status=IN_PROGRESS).values_list("id", flat=True), now)


def claims_on(task_ids: Iterable[str], now: datetime) -> list[Claim]:
    """Return the claims on these tasks, least recently heard from first."""
    if not (held := _held(task_ids)):
        return []
    config, dates, this_clone = current_config(), Dates(now), current_workspace().clone
    sessions = instances(Session, _unended_sessions())
    dead = {session.id for session in sessions if is_over(session)}
    sessions.sort(key=lambda session: (session.id not in dead, dates.written(session.last_seen_at)))
    by_holder, found = sessions_by_holder(config, sessions), []
    folder_of = cache(worktree_path)  # One worktree may hold a whole night's tasks.
    for row in held:
        session = session_of(config, by_holder, row)
        since = dates.written(row.claimed_at or row.updated_at)
        last_fact = row.last_fact and dates.written(row.last_fact)
        heartbeat = dates.written(session.last_seen_at) if session else since
        seen = max(since, last_fact or since, heartbeat)
        absence = None
        if row.worktree and row.clone == this_clone and not folder_of(row.worktree):
            absence = Absence.WORKTREE_GONE
        elif session.id in dead if session else row.last_kind == LEFT:
            absence = Absence.SESSION_ENDED
        elif seen < now - config.sessions.stale_after:
            absence = Absence.SILENT
        task = (row.id, row.title, row.owner, row.seat, row.lane)
        is_gone = absence not in (None, Absence.SILENT) and row.last_kind in _DEPARTURES
        gone = max(seen, dates.written(row.last_at)) if is_gone and row.last_at else None
        found.append(Claim(*task, since, seen, bool(absence), absence, last_fact, row.caller, gone))
    return sorted(found, key=lambda claim: claim.last_seen_at)


def _with_signs_of_life(task_ids: RawSQL) -> QuerySet[Task]:
    latest = Holding.objects.filter(task=OuterRef("id")).order_by("-id")
    signs = Event.objects.filter(task=OuterRef("id")).order_by("-id")
    comings_and_goings = signs.filter(_is_holders_event() | Q(kind__in=[*_DEPARTURES, RETURNED]))
    return (
        Task.objects.filter(id__in=task_ids)
        .exclude(owner="")
        .alias(claimer=Subquery(latest.values("actor")[:1]))
        .annotate(
            last_fact=Subquery(signs.filter(_is_holders_event()).values("created_at")[:1]),
            last_kind=Subquery(comings_and_goings.values("kind")[:1]),
            last_at=Subquery(comings_and_goings.values("created_at")[:1]),
            worktree=Subquery(latest.values("worktree")[:1]),
            clone=Subquery(latest.values("clone")[:1]),
        )
    )


_held = prepared_rows(_Held, _with_signs_of_life)


def _is_holders_event() -> Q:
    """Select the events that show a task's holder to be alive."""
    # A person who claims without --as holds the task in its role's name. What a tick that they
    # run records is not work on the task.
    in_person = Q(Exact(Coalesce(OuterRef("claimer"), Value(OPERATOR)), OPERATOR), actor=OPERATOR)
    in_person &= ~Q(kind__in=[NOTIFIED, MergeState.event_kind])
    return (Q(actor=OuterRef("owner")) | in_person) & (
        Q(seat=OuterRef("seat")) | (Q(seat=OuterRef("caller")) & ~Q(seat=""))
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
    claims = _holdings(task)
    cleared = {claim.clears_id for claim in claims}
    idle = [range(claim.id, later.id) for claim, later in pairwise(claims) if claim.id in cleared]
    # The history has the claims of the first release and of imports too, which made no Holding.
    names = {"owner": {task.owner}, "seat": {task.seat}}
    since = claims[0].id if claims else inf
    for edit in _holder_edits(task):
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
