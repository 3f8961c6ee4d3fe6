"""Making a repository ready, and checking that it still is."""

from collections.abc import Iterator

import click
from msgspec import Struct

from cli.command import command
from cli.follow_ups import follow_up
from cli.global_options import chosen_workspace
from cli.options import names_option
from cli.output import checklist
from cli.setup.clients import CLIENTS
from cli.setup.repository import (
    SetUp,
    about_the_config,
    commit_step,
    create_workspace,
    ignored_among,
    set_up,
    to_copy,
)
from tasks.actions.init import Initialised
from tasks.core.structs import Check, Outcome
from tasks.core.suggestions import Placeholder
from tasks.workspace.current import current_workspace

_solo_option = click.option(
    "--solo", is_flag=True, help="In a new config, let whoever worked on a task approve it."
)


def _setup_text(result: SetUp) -> str:
    changed = [file for file in result.files if file.change != "unchanged"]
    if not changed and not result.created:
        lines = ["Nothing to change."]
    elif result.dry_run:
        lines = [f"Nothing was written. In {result.root}, it would have:"]
    else:
        lines = [f"In {result.root}:"]
    if result.created:
        lines.append(f"  created  a workspace, in {current_workspace().home}")
    lines += [f"  {file.change:8} {file.path}" for file in changed]
    if result.removed:
        return "\n".join([*lines, "The workspace and its store stay."])
    parts = ["\n".join(lines), *_advice(result)]
    if not result.dry_run:
        parts += _steps(result)
    return "\n\n".join(filter(None, parts))


def _advice(result: SetUp) -> Iterator[str]:
    yield "\n".join(about_the_config(current_workspace(), is_new=result.created))
    if not result.clients:
        naming = follow_up("setup", "claude")
        yield f"Neither Claude Code nor Codex was found. To name one: {naming}"


def _steps(result: SetUp) -> Iterator[str]:
    workspace = current_workspace()
    names = [file.path for file in result.files if file.change != "unchanged"]
    ignored = ignored_among(workspace, names)
    if advice := to_copy(workspace, ignored):
        yield f"{advice} in {workspace.config_path}, and commit it."
    names = [name for name in names if name not in ignored]
    gets_a_check = bool(names) and not workspace.config.checks  # The advice has asked for one.
    yield commit_step(workspace, names, with_config=result.created or gets_a_check)
    has_a_check = result.check or workspace.config.checks
    yield (
        "Add tasks from a Markdown checklist, a spreadsheet or another tool's backlog:\n"
        f"  {follow_up('import', Placeholder.PLAN)}"
    )
    if (result.clients or workspace.config.crew.agents) and has_a_check:
        yield (
            "The crew can then start the agents. This shows what it would do:\n"
            f"  {follow_up('crew', dry_run=True)}"
        )
    yield (
        "To start an agent yourself, make a worktree for it. This prints how to go on:\n"
        f"  {follow_up('worktree', 'add', 'builder', role='builder')}"
    )
    if result.trust:
        yield "\n  ".join(["Fairway grants no trust, so that is left to you:", *result.trust])
    if result.trust and has_a_check:
        yield (
            "An agent with no shell can submit only if its MCP server has --allow-checks, which "
            "runs the checks outside the agent's sandbox."
        )
    yield f"With no crew, this runs the dashboard and keeps the plan moving:\n  {follow_up('up')}"


@command(
    "setup", schema="setup", text=_setup_text, store=False, example="fairway setup claude codex"
)
@click.argument(
    "clients",
    metavar="[claude] [codex]",
    nargs=-1,
    type=click.Choice(list(CLIENTS), case_sensitive=False),
)
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@click.option("--remove", is_flag=True, help="Take out what it added. The workspace stays.")
@_solo_option
def setup(clients: list[str], dry_run: bool, remove: bool, solo: bool) -> SetUp:
    """Make this repository ready for agents.

    It creates a workspace with a first check, and adds the guide to AGENTS.md. For each
    client that you name, or that is found, it adds Fairway's hooks, its MCP server and the
    sandbox's access to the store. Running it again changes nothing.
    """
    workspace = chosen_workspace(must_exist=False)
    return set_up(workspace, clients, dry_run=dry_run, remove=remove, solo=solo)


def _init_text(result: Initialised) -> str:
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
    text=_init_text,
    store=False,
    example="fairway init --name shop --role coordinator,builder,security",
)
@click.option("--name", default="", help="The project's name (default: the folder's).")
@names_option("--role", "roles", help="Roles (default: coordinator, builder, reviewer).")
@_solo_option
@click.option("--strict", is_flag=True, expose_value=False, help="The default. It changes nothing.")
def init(name: str, roles: list[str], solo: bool) -> Initialised:
    """Create the config, with a first check, and the store.

    All worktrees of the repository share them. Running it again changes nothing.
    """
    return create_workspace(chosen_workspace(must_exist=False), name=name, roles=roles, solo=solo)


class Diagnosis(Struct):
    ok: bool
    checks: list[Check]


def _doctor_text(found: Diagnosis) -> str:
    heading = "Something is wrong."
    if found.ok:
        warned = any(check.outcome == Outcome.WARN for check in found.checks)
        heading = "Everything works, with warnings." if warned else "All is well."
    return checklist(heading, found.checks)


@command(
    "doctor",
    schema="doctor",
    text=_doctor_text,
    exit_status=lambda found: not found.ok,
    store=False,
    example="fairway doctor",
)
def doctor() -> Diagnosis:
    """Check the config, store, git, targets and notifiers."""
    from cli.doctor import examine  # It loads every transport and tracker.

    checks = list(examine(chosen_workspace()))
    return Diagnosis(all(check.ok for check in checks), checks)
