"""What a tool is, the tools outside the agent's loop, and replies that fit its context."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, field, json, structs, to_builtins

from cli.mcp.records import ACTIONS, Record
from notifications.delivery.inbox import open_inbox
from notifications.waits.detail import task_detail
from notifications.waits.plan import coordinator_plan
from recipes.context.packets import context_packet
from recipes.context.packs.refresh import show_pack
from recipes.models.packs import Level, PackType
from tasks.actions.claim import claim
from tasks.actions.status import set_status
from tasks.core.errors import Refusal, suggest
from tasks.records.backlog import search
from tasks.records.readiness import ready
from tasks.verdict.table import merge_ready
from tasks.workspace.actors import Actor

Limit = Annotated[int, Meta(ge=0, le=1000)]
DEFAULT_ROWS = 20
# Under 30,000 characters with the warnings that may follow.
REPLY_LIMIT = 28_000
FEWEST_ITEMS = 10
# Ever harder cuts: the characters of any one text, and the items of any one list.
_CUTS = ((8000, 1000), (2000, 200), (1000, 50), (400, 30), (200, 15), (100, FEWEST_ITEMS), (80, 1))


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


def tool(
    *arguments: type[Struct], writes: bool = False
) -> Callable[[Callable[[Call, Any], str]], Tool]:
    """Make a tool of a function, whose docstring describes it. `TOOLS` in server.py lists all."""
    return lambda run: Tool(
        run.__name__, " ".join(str(run.__doc__).split()), arguments, run, writes
    )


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
def fairway_task(_call: Call, given: GetTask) -> str:
    """Get a task's facts or, with `verdict`, what it must meet to merge."""
    if given.verdict:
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


@tool(*ACTIONS, writes=True)
def fairway_record(call: Call, given: Record) -> str:
    """Record a fact that you saw, for ever, on task `id`. It sends nothing. By `kind`:"""
    action, schema = ACTIONS[type(given)]
    return json_reply(schema, action(call.actor, given.id, **_options(given)))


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


def json_reply(schema: str, result: Struct) -> str:
    """Return what the CLI prints with --json. A long reply is shortened, and has the key `cut`."""
    whole = {"schema": f"fairway.{schema}.v1", **to_builtins(result, enc_hook=str)}
    text = json.encode(whole).decode()
    for characters, items in _CUTS:
        if len(text) <= REPLY_LIMIT:
            break
        # A listing has its best first, and a task's facts their newest last.
        cut = {
            key: _shortened(value[-items:] if _is_facts(key, value) else value, characters, items)
            for key, value in whole.items()
        }
        if len(whole.get("items", ())) > items:
            cut["truncated"] = True
        cut["cut"] = (
            f"This reply was cut to fit: texts to {characters} characters, and lists to {items} "
            "items. The fairway command gives all of it."
        )
        text = json.encode(cut).decode()
    return text


def text_reply(text: str, command: str, *, room: int = REPLY_LIMIT) -> str:
    if len(text) <= room:
        return text
    return f"{text[: room - 200]}…\n\n[This reply was cut to fit. `{command}` gives all of it.]\n"


def _is_facts(key: str, value: object) -> bool:
    return isinstance(value, list) and key != "items"


def _shortened(value: Any, characters: int, items: int) -> Any:
    if isinstance(value, str) and len(value) > characters:
        return value[:characters] + "…"
    if isinstance(value, list | tuple):
        return [_shortened(item, characters, items) for item in value[:items]]
    if isinstance(value, dict):
        return {key: _shortened(item, characters, items) for key, item in value.items()}
    return value
