"""Creating a workspace."""

import click

from cli.command import command
from cli.follow_ups import follow_up
from cli.global_options import chosen_workspace
from cli.options import names_option, solo_option
from cli.setup.advice import about_the_config, commit_step
from cli.setup.services import create_workspace
from tasks.initialise import Initialised
from tasks.workspace import current_workspace


def _text(result: Initialised) -> str:
    lead = "Created the workspace" if result.created else "Nothing to do for the workspace"
    workspace = current_workspace()
    lines = [
        f"{lead} {result.name}.\n  config  {result.config}\n  store   {result.store}",
        *about_the_config(workspace, is_new=result.new_config),
        commit_step(workspace, [], with_config=result.new_config),
        f'Next: {follow_up("add")} --title "The first task"',
    ]
    return "\n".join(filter(None, lines))


@command(
    "init",
    schema="init",
    text=_text,
    store=False,
    example="fairway init --name shop --role coordinator,builder,security",
)
@click.option("--name", default="", help="The project's name (default: the folder's).")
@names_option("--role", "roles", help="Roles (default: coordinator, builder, reviewer).")
@solo_option
@click.option("--strict", is_flag=True, expose_value=False, help="The default. It changes nothing.")
def init(name: str, roles: list[str], solo: bool) -> Initialised:
    """Create the config, with a first check, and the store.

    All worktrees of the repository share them. Running it again changes nothing.
    """
    return create_workspace(chosen_workspace(must_exist=False), name=name, roles=roles, solo=solo)
