"""Making a repository ready, in one command."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from cli.command import command
from cli.follow_ups import follow_up
from cli.global_options import changed_folder, chosen_workspace
from cli.setup.clients import CLIENTS
from cli.setup.planning import ignored_among, to_copy
from cli.setup.services import SetUp, set_up
from tasks.workspace import HOME, current_workspace


def _text(result: SetUp) -> str:
    changed = [file for file in result.files if file.change != "unchanged"]
    if not changed and not result.created:
        lines = ["Nothing to change."]
    elif result.dry_run:
        lines = [f"Nothing was written. In {result.root}, it would have:"]
    else:
        lines = [f"In {result.root}:"]
    if result.created:
        lines.append(f"  created  a strict workspace, in {current_workspace().home}")
    lines += [f"  {file.change:8} {file.path}" for file in changed]
    if result.removed:
        return "\n".join([*lines, "The workspace and its store stay."])
    parts = ["\n".join(lines), "\n".join(_advice(result))]
    if not result.dry_run:
        parts += _steps(result)
    return "\n\n".join(filter(None, parts))


def _advice(result: SetUp) -> Iterator[str]:
    config, path = current_workspace().config, current_workspace().config_path
    if result.check and result.created:
        yield f"The required check is `{result.check}`. If that is wrong, edit {path}."
    elif not config.checks:
        yield f"Nothing counts as proof until you add a check to {path}:"
        yield f'  [[checks]]\n  name = "tests"\n  run = "{result.check or "make test"}"'
    if not result.created and not config.gates.strict:
        yield f"To refuse work that is not proven, set strict = true under [gates] in {path}."
    if not result.clients:
        naming = follow_up("setup", "claude")
        yield f"Neither Claude Code nor Codex was found. To name one: {naming}"


def _steps(result: SetUp) -> Iterator[str]:
    workspace = current_workspace()
    names = [file.path for file in result.files if file.change != "unchanged"]
    ignored = ignored_among(workspace, names)
    if advice := to_copy(workspace, ignored):
        yield f"{advice} in {workspace.config_path}."
    names = [name for name in names if name not in ignored]
    names += [HOME] if result.created and workspace.home.name == HOME else []
    if names and workspace.git_dir:
        is_at_root = Path(result.root) == Path.cwd() and not changed_folder()
        place = [] if is_at_root else ["-C", result.root]
        add = shlex.join(["git", *place, "add", *names])
        commit = shlex.join(["git", *place, "commit", "-m", "Set up Fairway", *names])
        yield f"Commit these files, so that every worktree has them:\n  {add} &&\n  {commit}"
    yield (
        "Make a worktree for each agent. This prints how to start the agent there:\n"
        f"  {follow_up('worktree', 'add', 'builder', role='builder')}"
    )
    if result.trust:
        yield "\n  ".join(["Fairway grants no trust, so that is left to you:", *result.trust])
    if result.trust and (result.check or workspace.config.checks):
        yield (
            "An agent with no shell can submit only if its MCP server has --allow-checks, which "
            "runs the checks outside the agent's sandbox."
        )
    yield f"Start the dashboard, and all else that should keep running:\n  {follow_up('up')}"


@command("setup", schema="setup", text=_text, store=False, example="fairway setup claude codex")
@click.argument(
    "clients",
    metavar="[claude] [codex]",
    nargs=-1,
    type=click.Choice(list(CLIENTS), case_sensitive=False),
)
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@click.option("--remove", is_flag=True, help="Take out what it added. The workspace stays.")
def setup(clients: list[str], dry_run: bool, remove: bool) -> SetUp:
    """Make this repository ready for agents.

    It creates a strict workspace with a first check, and adds the guide to AGENTS.md. For each
    client that you name, or that is found, it adds Fairway's hooks, its MCP server and the
    sandbox's access to the store. Running it again changes nothing.
    """
    return set_up(chosen_workspace(must_exist=False), clients, dry_run=dry_run, remove=remove)
