"""What runs an agent, in which environment, and what must hold for its client's sandbox."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cli.crew import claude, codex
from cli.crew.options import open_folders
from cli.up.supervisor import python_running
from tasks.actions.logged_runs import environment_for_agents
from tasks.core.child import Child
from tasks.core.errors import Refusal, suggest
from tasks.core.files import scratch_folder, write_file
from tasks.core.text import excerpt
from tasks.records.crew import crew_folder
from tasks.store.location import STORE, store_location
from tasks.workspace.config import ClientName, CrewAgent
from tasks.workspace.current import current_workspace, is_postgres
from tasks.workspace.worktree_record import variables_of

_CLIENTS = {ClientName.CLAUDE: claude, ClientName.CODEX: codex}
_TRIAL_SECONDS = 120


def command_line(agent: CrewAgent, git_folder: Path, most_usd: float) -> list[str]:
    """Return what runs the agent in a worktree, for which git keeps `git_folder`."""
    if agent.client == ClientName.CLAUDE:
        return claude.command_line(agent.args, git_folder, most_usd)
    if agent.client == ClientName.CODEX:
        return codex.command_line(agent.args, git_folder)
    return ["/bin/sh", "-c", agent.run]


def refuse_a_store_out_of_reach(agent: CrewAgent) -> None:
    """Refuse a store that the client's sandbox cannot be opened to, or not to that alone."""
    if not agent.client:
        return
    workspace, client = current_workspace(), _CLIENTS[agent.client]
    store = store_location(workspace)
    if not client.reaches_postgres(agent.args) and is_postgres(store):
        socket = ", and connect through a Unix socket" * (client is claude)
        raise Refusal(
            "store_out_of_reach",
            f"The sandbox of `{agent.client}` has no network, so it cannot reach PostgreSQL. To "
            f"open it, give each such agent under [[crew.agents]] in {workspace.config_path} "
            f"`args = {json.dumps(client.TO_REACH_POSTGRES)}`{socket}.",
        )
    for folder in open_folders():
        if workspace.config_path.resolve().is_relative_to(folder.resolve()):
            raise Refusal(
                "store_out_of_reach",
                f"An agent must write in {folder}, and so could rewrite {workspace.config_path}. "
                "Give the store (`fairway.db_path`) and the packs (`packs.dir`) their own folders.",
                suggest("db", "move") if store == str(workspace.home / STORE) else "",
            )


def why_no_sandbox(agent: CrewAgent, environment: dict[str, str]) -> str:
    """Return why the client's sandbox cannot start, or "" if it can or the agent has none."""
    if not (trial := agent.client and _CLIENTS[agent.client].sandbox_trial(agent.args)):
        return ""
    said = bytearray()
    try:
        with Child(trial, stdout=said.extend, cwd=Path("/"), env=environment) as child:
            child.wait(_TRIAL_SECONDS)
    except OSError:
        return f"its sandbox cannot start: {trial[0]} is not installed"
    cause = said.decode(errors="replace").strip().rpartition("\n")[2]
    return f"its sandbox cannot start: {excerpt(cause) or 'it fails'}" if child.status else ""


@contextmanager
def client_variables(agent: CrewAgent) -> Iterator[dict[str, str]]:
    """Yield what the agent's client needs in its environment for one step."""
    if agent.client == ClientName.CODEX:
        with scratch_folder() as folder:
            # Its input is a socket, so a top-level bash would read ~/.bashrc, and lose the PATH.
            yield {"TMPDIR": str(folder), "SHLVL": "1"}
    else:
        yield claude.variables() if agent.client else {}


def environment_with(folder: Path, **variables: str) -> dict[str, str]:
    """Return an agent's environment, in which `fairway` is this very installation."""
    environment = environment_for_agents()
    for name in ("FAIRWAY_PID", "TMUX", "TMUX_PANE"):  # These are of the crew's own terminal.
        environment.pop(name, None)
    environment |= variables_of(folder) | variables
    path = os.pathsep.join([str(_commands_folder()), *os.get_exec_path(environment)])
    return environment | {"PATH": path, "PWD": str(folder)}


def install_fairway_command() -> None:
    """Write the `fairway` that agents run. The crew may have been started by its full path."""
    command = shlex.join(python_running("fairway_site.launch"))
    write_file(file := _commands_folder() / "fairway", f'#!/bin/sh\nexec {command} "$@"\n')
    file.chmod(0o700)


def _commands_folder() -> Path:
    (folder := crew_folder() / "bin").mkdir(exist_ok=True)
    return folder
