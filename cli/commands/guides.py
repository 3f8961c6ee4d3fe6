"""What agents are told about Fairway: its instructions, and the contract of its JSON."""

import click
from msgspec import Struct

from cli.command import Group, command
from cli.contracts import Contract, contracts
from cli.global_options import format_option
from cli.output import Block, table
from tasks.core.structs import Listing, listing
from tasks.core.templates import render_text

contract = Group("contract", "Describe the JSON output.")


class AgentGuide(Struct):
    text: str


@command(
    "agent-guide",
    schema="agent-guide",
    text=lambda guide: guide.text,
    store=False,
    example="fairway agent-guide >> AGENTS.md",
)
def agent_guide() -> AgentGuide:
    """Print instructions for agents, to paste into AGENTS.md."""
    return AgentGuide(render_text("agent-guide.md").strip() + "\n")


def _contracts_text(found: Listing[Contract]) -> list[Block]:
    if len(found.items) > 1:
        more = "\n--schema NAME shows one. --json adds each one's JSON Schema."
        return [table(found.items, "schema", "commands"), more]
    shown = found.items[0]
    sections = {
        "Commands": shown.commands,
        "Required fields": [", ".join(shown.required_fields)],
        "Fields of each item": [", ".join(shown.item_fields)],
        "Enums": [f"{path}: {', '.join(map(str, values))}" for path, values in shown.enums.items()],
        "Compatibility": shown.compatibility,
        "Privacy exclusions": shown.privacy_exclusions,
        "Authority limits": shown.authority_limits,
    }
    return [
        shown.schema,
        *("\n  ".join([f"\n{title}", *lines]) for title, lines in sections.items() if any(lines)),
    ]


@contract.command(
    "agent-output",
    schema="agent-output-contracts",
    text=_contracts_text,
    store=False,
    params=[format_option("text")],
    example="fairway contract agent-output --schema ready-queue --format json",
)
@click.option("--schema", "name", default="", metavar="NAME", help="Only this schema.")
def agent_output(name: str) -> Listing[Contract]:
    """List every JSON output, with its JSON Schema. It needs no workspace."""
    return listing(contracts(name))
