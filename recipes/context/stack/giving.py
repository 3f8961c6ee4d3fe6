"""Giving a session its stack. What is returned is read from what was stored, so the two agree."""

from collections.abc import Sequence

from msgspec import to_builtins

from recipes.context.packs.refresh import refresh_pack
from recipes.context.packs.stored import PackRef
from recipes.context.packs.tree import layers_of
from recipes.context.stack.client_files import loaded_by
from recipes.context.stack.fitting import Limit, Opening, stack_parts
from recipes.context.stack.held import Stack, Stale, held_versions, stack_of, stale_packs
from recipes.models.packs import Level, PackType, PackVersion, SessionStack
from tasks.actions.lanes import join_lane
from tasks.actions.sessions import give_pane, touch_session
from tasks.core.errors import Refusal, suggest
from tasks.core.names import check_name
from tasks.core.templates import render_text
from tasks.core.text import printable
from tasks.git import cached
from tasks.models import Session
from tasks.records.backlog import get_task
from tasks.records.lanes import working_branch
from tasks.store.transaction import write
from tasks.workspace.actors import Actor, Pane, StepActor, role_name
from tasks.workspace.current import current_workspace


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
    opening: Opening | None = None,
) -> Stack:
    """Start a session, and return its whole stack.

    With no id it is the actor's session, unless that has had its stack, and else a new one.
    """
    role = role_name(role)
    actor = actor._replace(named_role=actor.named_role or role)
    if session_id and _has_stack(check_name(session_id, "session id")):
        raise Refusal(
            "session_started",
            f"Session {session_id} has its context already. For newer packs, start a new one.",
            suggest("session", "context", session_id),
        )
    if not session_id and not _has_stack(actor.session):
        session_id = actor.session
    session = _register(actor, session_id, role, provider, task_id, lane, pane)
    return _give(actor, session, opening, _fresh_packs(actor, session), level)


def open_conversation(
    actor: Actor, session_id: str, client: str, opening: Opening, limit: Limit, *, goes_on: bool
) -> Stack:
    """Return the stack for a client's conversation, which is new or `goes_on`.

    One that goes on keeps its packs, unless it has moved to another task.
    """
    last = SessionStack.objects.filter(session=session_id).order_by("id").last()
    level = Level(last.level) if last else Level.STANDARD
    if last and goes_on and opening.brief_of in ("", last.brief_of or last.session.task_id):
        versions, stale = held_versions(last), stale_packs([last])[last.id]
        return _give(actor, last.session, opening, versions, level, limit, stale)
    session = _register(actor, session_id, actor.role, client, opening.brief_of)
    return _give(actor, session, opening, _fresh_packs(actor, session), level, limit)


def _has_stack(session_id: str) -> bool:
    return SessionStack.objects.filter(session=session_id).exists()


def _register(
    actor: Actor,
    session_id: str,
    role: str,
    provider: str,
    task_id: str,
    lane: str = "",
    pane: Pane | None = None,
) -> Session:
    branch = working_branch()
    if lane:
        check_name(lane, "lane")
    with write(actor) as writer:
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
    return session


@cached()
def _fresh_packs(actor: Actor, session: Session) -> list[PackVersion]:
    return [refresh_pack(actor, *key)[0] for key in layers_of(session.lane)]


def _give(
    actor: Actor,
    session: Session,
    opening: Opening | None,
    versions: Sequence[PackVersion],
    level: Level,
    limit: Limit | None = None,
    stale: Sequence[Stale] = (),
) -> Stack:
    context = {"session": session, "names_task": not opening, "stale": stale}
    preamble = render_text("packs/stack.md", context)
    opening = opening or Opening("")
    # A reviewer's brief quotes files, which may hold what the store refuses.
    opening = opening._replace(text=printable(opening.text.encode(errors="replace").decode()))
    # The crew starts a client without the project's settings, and then it loads no document.
    client = "" if isinstance(actor, StepActor) else session.provider
    loaded = loaded_by(client, current_workspace().worktree)
    refs = [
        PackRef(PackType(version.pack.type), version.pack.name, version.version)
        for version in versions
    ]
    row = SessionStack(session=session, level=level, brief_of=opening.brief_of)
    row.packs = to_builtins(refs)
    row.parts = stack_parts(opening, preamble, versions, level, loaded, limit)
    with write(actor) as writer:
        return stack_of(writer.append(row))
