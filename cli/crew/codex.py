"""Codex as a step runs it: in its sandbox, and with no setting that could widen that."""

import json
import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from cli.crew.options import is_given, open_folders, overridden, values_of
from cli.setup.clients import commit_folders
from tasks.git.checkouts import worktrees_root
from tasks.workspace.current import current_workspace

_NO_SANDBOX = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")
# These act outside the sandbox. A snapshot of the shell would also put a step's secret in a file.
_FEATURES_OFF = ("hooks", "plugins", "apps", "browser_use", "computer_use", "shell_snapshot")
TO_REACH_POSTGRES = ("-c", "sandbox_workspace_write.network_access=true")


def command_line(args: Sequence[str], git_folder: Path) -> list[str]:
    workspace, own = current_workspace(), _user_config()
    folders = [*open_folders(), *commit_folders(workspace), git_folder]
    worktree = (worktrees_root() / git_folder.name).resolve()
    settings = {
        "approval_policy": "never",  # Whatever would need approval is refused.
        "sandbox_workspace_write": {
            "writable_roots": [*map(str, folders)],
            "network_access": False,
            "exclude_slash_tmp": True,  # The queue's checkouts are there. It has its own TMPDIR.
        },
        # A worktree inherits the main checkout's trust, with which .codex/ could start programs.
        "projects": {str(worktree): {"trust_level": "untrusted"}},
        "mcp_servers": {name: {"enabled": False} for name in _table(own, "mcp_servers")},
        "notify": [],
        "features": dict.fromkeys((*_FEATURES_OFF, "unbounded_connection_retries"), False),
        "agents": {"enabled": False},  # It does not count a subagent's tokens.
        "allow_login_shell": False,  # That would set the PATH anew.
        "shell_environment_policy": _passing_ours(_table(own, "shell_environment_policy")),
    }
    options = {
        ("--json",): [],
        ("--ignore-rules",): [],  # A command that a rule allows runs outside the sandbox.
        ("--sandbox", "-s", "--approve-for-me", *_NO_SANDBOX): ["workspace-write"],
    }
    pairs = (word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}"))
    return ["codex", "exec", *pairs, *overridden(options, args)]


def _passing_ours(policy: dict[str, Any]) -> dict[str, Any]:
    """Return a policy under which commands get Fairway's variables, and none that the user hid."""
    filters = _table(policy, "filters")
    hidden = [*policy.get("exclude", []), *(key for key in filters if filters[key] == "exclude")]
    only = [*policy.get("include_only", []), *(key for key in filters if filters[key] == "include")]
    if policy.get("ignore_default_excludes") is False:
        hidden += ["*KEY*", "*SECRET*", "*TOKEN*"]
    if policy.get("inherit", "all") != "all":
        only = ["HOME", "SHELL", "USER", "LOGNAME", "LANG", "LC_*"]
    ours = ["FAIRWAY_*", "PATH", "TMPDIR", "SHLVL"]
    names = [name for name in os.environ if _matches(name, hidden) and not _matches(name, ours)]
    return {
        "inherit": "all",
        "ignore_default_excludes": True,
        "exclude": sorted(names),
        "include_only": only and [*only, *ours, *_table(policy, "set")],
    }


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name.upper(), str(pattern).upper()) for pattern in patterns)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(own)}" for key, own in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _home() -> Path:
    return Path(os.getenv("CODEX_HOME") or Path.home() / ".codex")


def _user_config() -> dict[str, Any]:
    with suppress(OSError, ValueError):  # Codex itself says what is wrong with it.
        return tomllib.loads((_home() / "config.toml").read_text())
    return {}


def _table(config: dict[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := config.get(key), dict) else {}


def _has_no_sandbox(args: Sequence[str]) -> bool:
    modes = values_of("--sandbox", args)[0] + values_of("-s", args)[0]
    return is_given(_NO_SANDBOX, args) or "danger-full-access" in modes


def reaches_postgres(args: Sequence[str]) -> bool:
    return _has_no_sandbox(args) or "network_access=true" in "".join(args).replace(" ", "")


def sandbox_trial(args: Sequence[str]) -> list[str]:
    """Return a command that fails if its sandbox cannot start. It would only tell the model."""
    trial = ["codex", "sandbox", "-c", 'sandbox_mode="read-only"', "--", "true"]
    return [] if _has_no_sandbox(args) else trial


def record_of(thread_id: str) -> Iterator[bytes]:
    """Yield the lines of its own record of a conversation, which no sandbox is open to."""
    for file in _home().glob(f"sessions/*/*/*/rollout-*-{thread_id}.jsonl"):
        with suppress(OSError), file.open("rb") as lines:
            yield from lines
