"""Registering agents, their heartbeats, and their end, also where they did not announce it."""

import os

from tasks.core import times
from tasks.core.errors import Refusal, suggest
from tasks.core.names import check_name
from tasks.core.processes import declared_process, has_died
from tasks.git.checkouts import worktree_path
from tasks.models import Holding, Session
from tasks.models.agents import Activity
from tasks.models.event import LEFT, RETURNED, WORKTREE_LOST
from tasks.records.backlog import get_task, unfinished
from tasks.records.holders import (
    Absence,
    claims_on,
    is_over,
    session_of,
    sessions_by_holder,
    tasks_held_by,
)
from tasks.records.sessions import SessionRow, get_session, session_row
from tasks.store.connection import last_event_id
from tasks.store.transaction import Writer, write
from tasks.workspace.actors import Actor, Pane, role_name, worktree_seat
from tasks.workspace.current import current_config, current_workspace


def upsert_session(
    actor: Actor,
    *,
    role: str,
    session_id: str = "",
    lane: str = "",
    provider: str = "",
    task_id: str = "",
) -> SessionRow:
    """Register or update a session.

    With no id, that is the actor's session, or else the role's open one in this worktree.
    """
    role = role_name(role)
    with write(actor) as writer:
        here = Session.objects.filter(role=role, seat=worktree_seat(), ended_at=None)
        latest = here.order_by("-last_seen_at").values_list("id", flat=True).first()
        session_id = session_id or actor.session or latest or ""
        return session_row(
            touch_session(writer, session_id, role, lane=lane, provider=provider, task_id=task_id)
        )


def touch_session(
    writer: Writer,
    session_id: str,
    role: str,
    *,
    lane: str = "",
    provider: str = "",
    task_id: str = "",
) -> Session:
    """Create the session (with no id, under a new one), or note that it is alive."""
    session_id = check_name(session_id or f"s-{os.urandom(4).hex()}", "session id")
    session = Session.objects.filter(id=session_id).first()
    kind = "session.seen" if session else "session.started"
    session = session or Session(id=session_id, role=role, started_at=writer.now)
    if session.role != role:
        raise Refusal(
            "session_taken",
            f"Session {session.id} belongs to {session.role}.",
            suggest("session", "status", all=True),
        )
    session.lane = check_name(lane, "lane") if lane else session.lane
    session.process = declared_process() or ("" if is_over(session) else session.process)
    session.provider = provider or session.provider
    session.task_id = get_task(task_id).id if task_id else session.task_id
    session.seat, session.last_seen_at, session.ended_at = worktree_seat(), writer.now, None
    writer.save(session)
    writer.log(kind, subject=session.id)
    return session


def report_activity(
    actor: Actor,
    session_id: str,
    activity: Activity,
    *,
    provider: str,
    pane: Pane | None,
    asker: str = "",
    process: str = "",
    error: str = "",
) -> None:
    """Record a heartbeat that says what the agent is doing."""
    with write(actor) as writer:
        parent = Session.objects.filter(id=session_id).first() if asker else None
        session = touch_session(writer, session_id, actor.role, provider=provider)
        if parent:  # A subagent may have a worktree of its own.
            session.seat = parent.seat
        has_just_begun = not session.activity_since
        if session.activity != activity:
            session.activity, session.activity_since = activity, writer.now
        session.seen_event, session.asker = last_event_id(), asker
        session.process, session.error = process or declared_process(), error
        writer.save(session)
        if pane:
            give_pane(writer, session, pane)
        # Agents share the main checkout, and those that are given a session may share anything.
        if has_just_begun and actor.worktree and not (actor.session or asker):
            _end_predecessors(writer, session)


def _end_predecessors(writer: Writer, session: Session) -> None:
    """End the role's earlier conversations in this worktree that have no process of their own.

    Nothing else would ever show that they have gone. One that speaks again is open again.
    """
    here = Session.objects.filter(role=session.role, seat=session.seat, ended_at=None)
    unwatched = here.filter(process__in=["", session.process]).exclude(activity="")
    for earlier in unwatched.exclude(id=session.id):
        _end(writer, earlier)


def note_sent_back(actor: Actor, session_id: str, marks: str) -> None:
    with write(actor) as writer:
        Session.objects.filter(id=session_id).update(sent_back_for=marks)
        writer.log("session.sent_back", subject=session_id)


def give_pane(writer: Writer, session: Session, pane: Pane) -> None:
    """Give the pane to the session, and take it from any earlier one."""
    Session.objects.filter(pane=pane.id, pane_server=pane.server).update(pane="", pane_server="")
    session.pane, session.pane_server = pane
    writer.save(session)


def end_session(actor: Actor, session_id: str) -> SessionRow:
    with write(actor) as writer:
        session = get_session(session_id)
        if not session.ended_at:
            _end(writer, session)
        return session_row(session)


def _end(writer: Writer, session: Session) -> None:
    session.ended_at = writer.now
    session.activity = session.process = session.error = ""
    writer.save(session)
    writer.log("session.ended", subject=session.id)
    config = current_config()
    own, held = sessions_by_holder(config, [session]), unfinished().exclude(seat="")
    for task in held.only("owner", "seat", "caller"):
        if session_of(config, own, task):
            writer.log(LEFT, task_id=task.id, subject=session.id)


def notice_departures(actor: Actor) -> None:
    """End the sessions whose process has died, and record the claims whose worktree is gone.

    Nothing says when either happened, so a holder is gone from the moment that this finds it.
    """
    watched = Session.objects.filter(ended_at=None).exclude(process="")
    dead = [name for name in watched.values_list("process", flat=True) if has_died(name)]
    if dead or _newly_without_worktree():
        with write(actor) as writer:
            for session in watched.filter(process__in=dead):
                _end(writer, session)
            for task_id in _newly_without_worktree():
                writer.log(WORKTREE_LOST, task_id=task_id)


def _newly_without_worktree() -> list[str]:
    held = unfinished().exclude(seat="").values_list("id", flat=True)
    claims = Holding.objects.filter(task__in=held, clone=current_workspace().clone)
    if all(map(worktree_path, set(claims.values_list("worktree", flat=True)) - {""})):
        return []  # That is the usual case, and is spared the search for signs of life.
    return [
        claim.task_id
        for claim in claims_on(held, times.now())
        if claim.absence == Absence.WORKTREE_GONE and not claim.gone_since
    ]


def note_present(actor: Actor) -> None:
    """Record that an agent is here: give its declared process a session, and keep its claims."""
    if process := declared_process():
        own = Session.objects.filter(ended_at=None, process=process, role=actor.role)
        if not (own.filter(id=actor.session) if actor.session else own.filter(seat=actor.seat)):
            with write(actor) as writer:
                touch_session(writer, actor.session, actor.role)
    claims = claims_on([task.id for task in tasks_held_by(actor)], times.now())
    if given_up := [claim.task_id for claim in claims if claim.gone_since]:
        with write(actor) as writer:
            for task_id in given_up:
                writer.log(RETURNED, task_id=task_id)
