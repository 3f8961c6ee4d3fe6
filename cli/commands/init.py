"""Creating a workspace."""

import click

from cli.command import command
from cli.follow_ups import for_caller
from cli.global_options import chosen_workspace
from cli.options import names_option
from tasks.initialise import Initialised, initialise
from tasks.workspace import current_config


def _text(result: Initialised) -> str:
    lead = "Created the workspace" if result.created else "Nothing to do for the workspace"
    config = current_config()
    needs_check = config.gates.strict and not config.checks
    advice = "No change can be done until the config has [[checks]]. It has an example.\n"
    return (
        f"{lead} {result.name}.\n  config  {result.config}\n  store   {result.store}\n"
        f"{advice if needs_check else ''}"
        + for_caller('Next: fairway add --title "The first task"')
    )


@command(
    "init",
    schema="init",
    text=_text,
    store=False,
    example="fairway init --strict --name shop --role coordinator,builder,security",
)
@click.option("--name", default="", help="The project's name (default: the folder's).")
@names_option("--role", "roles", help="Roles (default: coordinator, builder, reviewer).")
@click.option("--strict", is_flag=True, help="Refuse whatever is not proven. Recommended.")
def init(name: str, roles: list[str], strict: bool) -> Initialised:
    """Create the config and the store.

    All worktrees of the repository share them. Running it again changes nothing.
    """
    return initialise(chosen_workspace(must_exist=False), name=name, roles=roles, strict=strict)
