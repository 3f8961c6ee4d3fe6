"""Each client's files, and what Fairway puts into them. Nothing here grants trust."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from cli.setup.documents import Table, change, edit_json, edit_toml, has_section, with_section
from recipes.library.finding import FOLDER as RECIPES
from tasks.store.location import store_location
from tasks.workspace.current import Workspace, is_postgres

# From a file's text and whether Fairway is wanted in it, to its new text.
Rewrite = Callable[[str, bool], str]

_SERVER = {"command": "fairway", "args": ["mcp", "--allow-writes"]}
_CODEX_SERVER = _SERVER | {
    "required": True,  # Otherwise Codex gives it one second to start.
    # The last is part of who acts, in a Codex that Claude Code has started.
    "env_vars": [
        "FAIRWAY_ROLE",
        "FAIRWAY_SESSION",
        "FAIRWAY_DATABASE_URL",
        "CLAUDE_CODE_SESSION_ID",
    ],
}
# Each event, and how many seconds its hook may take.
_EVENTS = {
    "SessionStart": 60,
    "UserPromptSubmit": 30,
    "PreToolUse": 30,
    "PostToolUse": 30,
    "PermissionRequest": 30,
    "Stop": 60,
    "SessionEnd": 3,  # the most that Codex allows
}
# Where git keeps branches and their logs, in each of its two formats.
_REF_FILES, _REFTABLE = ("refs/heads", "logs"), ("reftable",)


class Client(NamedTuple):
    title: str
    hooks_file: str
    files: Callable[[Workspace], dict[str, Rewrite]]
    trust: str  # what its person must still do
    start: str  # the command that starts it in an agent's worktree


def _claude_files(workspace: Workspace) -> dict[str, Rewrite]:
    def settings(table: Table, wanted: bool) -> None:
        events = _EVENTS | {"PostToolUseFailure": 30, "StopFailure": 30}
        _edit_hooks("claude", events, "Edit|Write|MultiEdit|NotebookEdit", table, wanted)
        _edit_paths(
            ["sandbox", "filesystem", "allowWrite"], store_folders(workspace), table, wanted
        )

    def guide(text: str, wanted: bool) -> str:
        """Import AGENTS.md into CLAUDE.md, which Claude Code reads, unless it does so already."""
        is_there = re.search(r"(?m)^@(\./)?AGENTS\.md", text) and not has_section(text)
        return text if is_there else with_section(text, "@AGENTS.md" if wanted else "")

    return {
        ".claude/settings.json": partial(edit_json, settings),
        ".mcp.json": partial(edit_json, partial(_edit_server, "mcpServers", _SERVER)),
        "CLAUDE.md": guide,
    }


def _codex_files(workspace: Workspace) -> dict[str, Rewrite]:
    def config(table: Table, wanted: bool) -> None:
        _edit_server("mcp_servers", _CODEX_SERVER, table, wanted)
        keys, needed = ["sandbox_workspace_write", "writable_roots"], commit_folders(workspace)
        _edit_paths(keys, [*store_folders(workspace), *needed], table, wanted)
        # A repository can change how it keeps refs, and the sandbox fails to start on a file.
        git_dir = workspace.git_dir
        of_any_format = [git_dir / name for name in (*_REF_FILES, *_REFTABLE) if git_dir]
        unneeded = [folder for folder in of_any_format if folder not in needed]
        _edit_paths(keys, unneeded, table, wanted=False)

    hooks = partial(_edit_hooks, "codex", _EVENTS | {"Interrupt": 3}, "apply_patch")
    return {
        ".codex/hooks.json": partial(edit_json, hooks),
        ".codex/config.toml": partial(edit_toml, config),
    }


CLIENTS = {
    "claude": Client(
        "Claude Code",
        ".claude/settings.json",
        _claude_files,
        "trust the folder, and then the MCP server `fairway`",
        "claude",
    ),
    "codex": Client(
        "Codex",
        ".codex/hooks.json",
        _codex_files,
        "trust the folder, and then Fairway's hooks under /hooks. Until then it skips them",
        # A shared daemon has the first agent's variables. A worktree's index is in that folder.
        'codex --no-daemon --add-dir "$(git rev-parse --git-dir | grep /worktrees/ || pwd)"',
    ),
}


def clients_set_up_in(folder: Path) -> list[str]:
    files = {name: folder / client.hooks_file for name, client in CLIENTS.items()}
    return [
        name
        for name, file in files.items()
        if file.is_file() and f"fairway hook {name}".encode() in file.read_bytes()
    ]


def store_folders(workspace: Workspace) -> list[Path]:
    """Return the folders where commands write, outside an agent's own worktree."""
    location = store_location(workspace)
    store = [] if is_postgres(location) else [Path(location).parent]
    packs = workspace.path(workspace.config.packs.dir)
    return [*dict.fromkeys([workspace.safe_folder, *store, workspace.path(RECIPES), packs])]


def commit_folders(workspace: Workspace) -> list[Path]:
    """Return where a commit writes in git's common folder. Its hooks and config are in none."""
    if not (git_dir := workspace.git_dir):
        return []
    refs = _REFTABLE if (git_dir / "reftable").is_dir() else _REF_FILES
    return [git_dir / name for name in ("objects", *refs)]


def _edit_hooks(
    client: str, events: dict[str, int], edits: str, table: Table, wanted: bool
) -> None:
    """Add or remove Fairway's hooks. An existing hook keeps its owner's changes."""
    call = f"fairway hook {client}"
    # Teammates without Fairway get these hooks too, and some clients deny a tool whose hook fails.
    command = f"command -v fairway >/dev/null && {call}; exit 0"

    def is_ours(hook: Any) -> bool:
        return isinstance(hook, dict) and call in str(hook.get("command"))

    def update(event: str, groups: list[Any]) -> list[Any]:
        if not all(
            isinstance(group, dict) and isinstance(group.get("hooks"), list) for group in groups
        ):
            raise ValueError(f"each entry under {event} needs a list of hooks")
        ours = [group for group in groups if any(map(is_ours, group["hooks"]))]
        if wanted:
            for hook in (hook for group in ours for hook in group["hooks"] if is_ours(hook)):
                if hook["command"] == call:  # as an earlier release wrote it
                    hook["command"] = command
            hook = {"type": "command", "command": command, "timeout": events[event]}
            matcher = {"matcher": edits} if event == "PreToolUse" else {}
            return groups if ours else [*groups, matcher | {"hooks": [hook]}]
        kept = []
        for group in groups:
            others = [hook for hook in group["hooks"] if not is_ours(hook)]
            if others or group not in ours:
                kept.append(group | {"hooks": others})
        return kept

    for event in events:
        change(table, ["hooks", event], list, partial(update, event))


def _edit_server(key: str, server: dict[str, Any], table: Table, wanted: bool) -> None:
    change(table, [key, "fairway"], dict, lambda own: (own or server) if wanted else {})


def _edit_paths(keys: list[str], folders: list[Path], table: Table, wanted: bool) -> None:
    """Add or remove this clone's folders. Another's stay, since a client skips missing ones."""
    own = list(map(str, folders))

    def update(listed: list[Any]) -> list[Any]:
        for folder in own:  # In place, which keeps a list's layout and comments.
            if wanted and folder not in listed:
                listed.append(folder)
            elif not wanted and folder in listed:
                listed.remove(folder)
        return listed

    change(table, keys, list, update)
