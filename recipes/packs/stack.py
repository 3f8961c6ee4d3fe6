"""Starting a session: its stack of packs, in priority order, kept as it was given."""

from django.template.loader import render_to_string
from msgspec import to_builtins

from recipes.models.packs import Level, PackType, SessionStack
from recipes.packs.drafting import layers_of
from recipes.packs.selectors import pack_parts, session_stack
from recipes.packs.services import refresh
from recipes.packs.structs import PackRef, Stack
from tasks.actors import Actor, role_name
from tasks.backlog.selectors import get_task
from tasks.errors import Refusal, suggest
from tasks.git import remembering
from tasks.lanes.selectors import working_branch
from tasks.lanes.services import join_lane
from tasks.names import check_name
from tasks.sessions.panes import Pane
from tasks.sessions.services import give_pane, touch_session
from tasks.store.transaction import write


def start_session(
    actor: Actor,
    *,
    role: str,
    session_id: str = "",
    lane: str = "",
    provider: str = "",
    task_id: str = "",
    level: Level = Level.STANDARD,
    pane: Pane | None = None,
) -> Stack:
    """With no id it is the actor's session, unless that has had its stack, and else a new one."""
    role, branch = role_name(role), working_branch()
    if lane:
        check_name(lane, "lane")
    actor = actor._replace(named_role=actor.named_role or role)
    with write(actor) as writer:
        if session_id:
            _refuse_second_stack(check_name(session_id, "session id"))
        elif not _has_stack(actor.session):
            session_id = actor.session
        task = get_task(task_id) if task_id else None
        if lane or branch:
            lane = join_lane(writer, lane, branch)
        elif task and (task.lane or task.branch):
            lane = join_lane(writer, task.lane, task.branch)
        session = touch_session(
            writer, session_id, role, lane=lane, provider=provider, task_id=task_id
        )
        if pane:
            give_pane(writer, session, pane)

    with remembering():
        versions = [refresh(actor, *key)[0] for key in layers_of(session.lane)]
    refs = [PackRef(PackType(one.pack.type), one.pack.name, one.version) for one in versions]
    parts: list[str] = [render_to_string("packs/stack.md", {"session": session}, using="text")]
    for version in versions:
        parts += ["\n", *pack_parts(version, level)]
    with write(actor) as writer:
        _refuse_second_stack(session.id)
        writer.append(
            SessionStack(session=session, level=level, packs=to_builtins(refs), parts=parts)
        )
    return session_stack(session.id)


def _has_stack(session_id: str) -> bool:
    return SessionStack.objects.filter(session=session_id).exists()


def _refuse_second_stack(session_id: str) -> None:
    if _has_stack(session_id):
        raise Refusal(
            "session_started",
            f"Session {session_id} has its context already. For newer packs, start a new one.",
            suggest("session", "context", session_id),
        )
