"""The command line of each client, with the least that a step needs, and an agent's environment."""

import json
import os
import shlex
from pathlib import Path

from django.conf import settings

from cli.setup.clients import commit_folders, store_folders
from cli.up.supervisor import python_running
from tasks.core.files import write_file
from tasks.core.git_process import without_hook_variables
from tasks.records.crew import crew_folder
from tasks.workspace.actors import without_conversation
from tasks.workspace.config import ClientName, CrewAgent, GitHub, Linear
from tasks.workspace.current import current_config, current_workspace
from tasks.workspace.worktree_record import variables_of


def command_line(agent: CrewAgent, git_folder: Path, most_usd: float) -> list[str]:
    """Return what runs the agent in a worktree, for which git keeps `git_folder`."""
    if agent.client == ClientName.CLAUDE:
        return [*_claude(most_usd), *agent.args]
    if agent.client == ClientName.CODEX:
        return [*_codex(git_folder), *agent.args]
    return ["/bin/sh", "-c", agent.run]


def _claude(most_usd: float) -> list[str]:
    sandbox = {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "autoAllowBashIfSandboxed": True,
        "filesystem": {"allowWrite": [*map(str, store_folders(current_workspace()))]},
    }
    return [
        *("claude", "-p", "--output-format", "stream-json", "--verbose"),
        *("--permission-mode", "acceptEdits", "--strict-mcp-config"),
        *("--settings", json.dumps({"sandbox": sandbox, "disableAllHooks": True})),
        *("--max-budget-usd", f"{max(most_usd, 0.0001):.4f}"),
    ]


def _codex(git_folder: Path) -> list[str]:
    workspace = current_workspace()
    folders = [*store_folders(workspace), *commit_folders(workspace), git_folder]
    return [
        *("codex", "exec", "--json", "--sandbox", "workspace-write"),
        *(word for folder in folders for word in ("--add-dir", str(folder))),
    ]


def forget_tokens() -> None:
    """Take Fairway's own tokens out of this process's environment, before it runs agents' code."""
    config = current_config()
    trackers = (config.github, config.linear, GitHub(), Linear())
    names = [settings.DASHBOARD_TOKEN_VARIABLE, *(own.token_env for own in trackers if own)]
    for notifier in config.external_notifiers:
        names += [notifier.target_env, notifier.token_env, notifier.secret_env]
    for name in filter(None, names):
        os.environ.pop(name, None)


def environment_with(folder: Path, **variables: str) -> dict[str, str]:
    """Return an agent's environment, in which `fairway` is this very installation."""
    environment = without_conversation(without_hook_variables())
    for name in ("FAIRWAY_PID", "TMUX", "TMUX_PANE"):  # These are of the crew's own terminal.
        environment.pop(name, None)
    path = os.pathsep.join([str(_commands_folder()), *os.get_exec_path()])
    return environment | variables_of(folder) | variables | {"PATH": path, "PWD": str(folder)}


def install_fairway_command() -> None:
    """Write the `fairway` that agents run. The crew may have been started by its full path."""
    command = shlex.join(python_running("fairway_site.launch"))
    write_file(file := _commands_folder() / "fairway", f'#!/bin/sh\nexec {command} "$@"\n')
    file.chmod(0o700)


def _commands_folder() -> Path:
    (folder := crew_folder() / "bin").mkdir(exist_ok=True)
    return folder
