"""The tools: each one's arguments, description, and the selector or service that it calls."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, field, structs

from cli.mcp.records import SERVICES, Record
from cli.mcp.replies import FEWEST_ITEMS, json_reply, text_reply
from notifications.delivery.inbox import open_inbox
from notifications.plan.selectors import coordinator_plan
from notifications.waits.selectors import task_detail
from recipes.models.packs import Level, PackType
from recipes.packets.context import context_packet
from recipes.packs.services import show_pack
from tasks.actors import Actor
from tasks.backlog.claims import claim
from tasks.backlog.readiness import ready
from tasks.backlog.status import set_status
from tasks.errors import Refusal, suggest
from tasks.search.selectors import search
from tasks.verdict.table import merge_ready

Limit = Annotated[int, Meta(ge=0, le=1000)]
DEFAULT_ROWS = 20


class Call(NamedTuple):
    actor: Actor
    once_sent: ExitStack  # closed when the reply has been written, and never if it was not
    may_run: bool = False  # the project's checks, its set-up and its git hooks


class Tool(NamedTuple):
    name: str
    description: str
    arguments: tuple[type[Struct], ...]  # with several, `kind` chooses
    run: Callable[[Call, Any], str]
    writes: bool


TOOLS: list[Tool] = []
Run = Callable[[Call, Any], str]


def tool(*arguments: type[Struct], writes: bool = False) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        description = " ".join(str(run.__doc__).split())
        TOOLS.append(Tool(run.__name__, description, arguments, run, writes))
        return run

    return register


class Arguments(Struct, forbid_unknown_fields=True):
    pass


class OneTask(Arguments):
    id: str


class GetPack(Arguments):
    type: PackType
    id: str = ""
    level: Level = field(default=Level.STANDARD, name="exportLevel")


@tool(GetPack)
def ade_get_pack(call: Call, given: GetPack) -> str:
    """Get a context pack. `id` is a lane (lane, conflict), task (feature) or track (mission)."""
    return show_pack(call.actor, given.type, given.id, given.level).text


class Ready(Arguments):
    role: str = ""
    limit: Limit = DEFAULT_ROWS


@tool(Ready)
def fairway_ready(_call: Call, given: Ready) -> str:
    """List the tasks that can be started."""
    return json_reply("ready-queue", ready(given.role, limit=given.limit))


class GetTask(OneTask):
    verdict: bool = False


@tool(GetTask)
def fairway_task(_call: Call, given: OneTask) -> str:
    """Get a task's facts or, with `verdict`, what it must meet to merge."""
    if isinstance(given, GetTask) and given.verdict:
        return json_reply("merge-ready", merge_ready(given.id))
    return json_reply("task-detail", task_detail(given.id))


class Search(Arguments):
    query: str
    limit: Limit = DEFAULT_ROWS


@tool(Search)
def fairway_search(_call: Call, given: Search) -> str:
    """Find tasks by their words."""
    return json_reply("task-search", search(given.query, limit=given.limit))


class Plan(Arguments):
    id: str = ""
    limit: Limit = DEFAULT_ROWS


@tool(Plan)
def fairway_plan(_call: Call, given: Plan) -> str:
    """List who is waiting on whom."""
    return json_reply("coordinator-plan", coordinator_plan(given.id, limit=given.limit))


@tool(OneTask)
def fairway_packet(_call: Call, given: OneTask) -> str:
    """Get a task's goal, boundary and rules."""
    packet = context_packet(given.id)
    return text_reply(packet.text, suggest("packet", "context", packet.task_id))


class Claim(Arguments):
    id: str = ""
    lane: str = ""
    take_over: bool = False
    reason: str = ""
    fresh: bool = False


@tool(Claim, writes=True)
def fairway_claim(call: Call, given: Claim) -> str:
    """Start a ready task. `take_over` needs `id` and `reason`."""
    if given.take_over and not given.id:
        raise Refusal("usage", "take_over needs an id.")
    return json_reply("task", claim(call.actor, given.id, **_options(given)))


@tool(*SERVICES, writes=True)
def fairway_record(call: Call, given: Record) -> str:
    """Record a fact that you saw, for ever, on task `id`. It sends nothing. By `kind`:"""
    service, schema = SERVICES[type(given)]
    return json_reply(schema, service(call.actor, given.id, **_options(given)))


class SetStatus(Arguments):
    id: str
    status: str
    reason: str = ""
    commit: str = ""
    reopen: bool = False
    override: bool = False


@tool(SetStatus, writes=True)
def fairway_set_status(call: Call, given: SetStatus) -> str:
    """Move a task: todo, in_progress, review, blocked (with `reason`), done, cancelled."""
    return json_reply("task", set_status(call.actor, given.id, **_options(given)))


class Inbox(Arguments):
    peek: bool = False


@tool(Inbox, writes=True)
def fairway_inbox(call: Call, given: Inbox) -> str:
    """Read your messages, once each. Repeat while `truncated`."""
    # No more items than a reply always has room for: one that was cut would count as delivered.
    inbox = open_inbox(call.actor, peek=given.peek, limit=FEWEST_ITEMS)
    return json_reply("inbox", call.once_sent.enter_context(inbox))


def _options(given: Struct) -> dict[str, Any]:
    return {name: value for name, value in structs.asdict(given).items() if name != "id"}
