"""Claude Code as a step runs it: in its sandbox, and with no setting that could widen that."""

import json
import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from cli.crew.options import open_folders, overridden, values_of
from tasks import git
from tasks.core.errors import Refusal
from tasks.core.files import write_file
from tasks.core.git_folders import under_worktrees
from tasks.records.crew import crew_folder
from tasks.workspace.current import current_config, current_workspace

Settings = dict[str, Any]

# What is taken from the user's settings: how to sign in, and which model to ask.
_OF_THE_USER = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
    *("model", "modelOverrides", "effortLevel", "attribution"),
)
# What is taken from the project's as well, since it can only forbid.
_FORBIDDING = (
    "permissions.deny",
    "sandbox.filesystem.denyRead",
    "sandbox.filesystem.denyWrite",
    "sandbox.network.deniedDomains",
)
# Its sandbox opens all of git's folder to a worktree, apart from the hooks and the config.
_CLOSED_IN_GIT = ("HEAD", "index", "info", "modules", "refs/fairway")
# While a command runs, its sandbox puts a stub at each of these that the worktree does not have.
_STUBS = (
    *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".ripgreprc"),
    *(".gitconfig", ".gitmodules", ".idea", ".vscode", ".mcp.json", ".claude/*"),
)
_UNRESTRICTED = ("--setting-sources", "--dangerously-skip-permissions")
TO_REACH_POSTGRES = ("--settings", '{"sandbox": {"network": {"allowAllUnixSockets": true}}}')


def command_line(args: Sequence[str], git_folder: Path, most_usd: float) -> list[str]:
    # It reads only the last --settings, so the user's alone would turn the sandbox off.
    given, args = values_of("--settings", args)
    settings = reduce(_merged, [_inherited(), _confining(git_folder), *map(_parsed, given)])
    options = {
        ("-p", "--print"): [],
        ("--output-format",): ["stream-json"],
        ("--verbose",): [],
        # This reads no settings file, and keeps the file tools in the worktree.
        ("--restricted", *_UNRESTRICTED): [],
        ("--setting-sources",): [""],
        ("--strict-mcp-config",): [],
        ("--tools",): ["Bash,Read,Edit,Write,Glob,Grep,NotebookEdit"],
        ("--permission-mode", "--dangerously-skip-permissions"): ["acceptEdits"],
        ("--max-budget-usd",): [f"{max(most_usd, 0.0001):.4f}"],
    }
    if "bypassPermissions" in values_of("--permission-mode", args)[0]:  # It refuses the two.
        del options["--restricted", *_UNRESTRICTED]
    return ["claude", "--settings", json.dumps(settings), *overridden(options, args)]


def _confining(git_folder: Path) -> Settings:
    git_dir = git_folder.parent.parent
    # Only what will stay is named, because it puts a stub where a closed path is missing.
    others = [*under_worktrees(git_dir, "crew-*"), *(git_dir / name for name in _CLOSED_IN_GIT)]
    closed = [crew_folder(), *(path for path in others if path != git_folder and path.exists())]
    return {
        "sandbox": {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {
                "allowWrite": [*map(str, open_folders())],
                "denyWrite": sorted(map(str, closed)),
            },
        },
        # Without this it refuses a command that it cannot foresee, even inside the sandbox.
        "permissions": {"allow": ["Bash"]},
        "disableAllHooks": True,
        "autoMemoryEnabled": False,  # A builder could leave words there for its reviewer.
    }


def _inherited() -> Settings:
    user, project = _user_settings(), current_workspace().root / ".claude"
    files = [user, _read(project / "settings.json"), _read(project / "settings.local.json")]
    parts = [_only(user, key) for key in _OF_THE_USER]
    return reduce(_merged, parts + [_only(file, key) for file in files for key in _FORBIDDING])


def _user_settings() -> Settings:
    return _read(Path(os.getenv("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json"))


def _read(file: Path) -> Settings:
    """Return a file's settings. Claude Code ignores a malformed one too."""
    with suppress(OSError, ValueError):
        if isinstance(settings := json.loads(file.read_bytes()), dict):
            return settings
    return {}


def _parsed(given: str) -> Settings:
    """Return the settings that follow --settings: JSON, or a file from the main checkout."""
    with suppress(OSError, ValueError):
        is_json = given.lstrip().startswith("{")
        text = given if is_json else (current_workspace().root / given).read_text()
        if isinstance(settings := json.loads(text), dict):
            return settings
    message = "In `crew.agents.args`, --settings needs a JSON object, or a file that holds one."
    raise Refusal("invalid_config", message)


def _only(settings: object, dotted: str) -> Settings:
    key, _, rest = dotted.partition(".")
    if not isinstance(settings, dict) or key not in settings:
        return {}
    value = _only(settings[key], rest) if rest else settings[key]
    return {key: value} if value else {}


def _merged(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: _merged(first.get(key), value) for key, value in second.items()}
    return first + second if isinstance(first, list) and isinstance(second, list) else second


def _sandbox_in(args: Sequence[str]) -> Settings:
    given: Settings = reduce(_merged, map(_parsed, values_of("--settings", args)[0]), {})
    return sandbox if isinstance(sandbox := given.get("sandbox"), dict) else {}


def reaches_postgres(args: Sequence[str]) -> bool:
    sandbox = _sandbox_in(args)
    return sandbox.get("enabled") is False or "UnixSockets" in str(sandbox.get("network"))


def sandbox_trial(args: Sequence[str]) -> list[str]:
    """Return a command that fails if its sandbox cannot start. It only looks for the programs."""
    sandbox = _sandbox_in(args)
    if sys.platform != "linux" or sandbox.get("enabled") is False:
        return []
    proc = [] if sandbox.get("enableWeakerNestedSandbox") else ["--proc", "/proc"]
    return ["bwrap", "--ro-bind", "/", "/", "--unshare-net", "--unshare-pid", *proc, "true"]


def variables() -> dict[str, str]:
    """Return what it needs in its environment. The user's `env` may hold a key, so it goes here."""
    own = _user_settings().get("env")
    number = int(os.getenv("GIT_CONFIG_COUNT") or 0)
    # After two minutes it would move a `fairway submit` to the background, and end without it.
    longest = str(int(current_config().crew.step_timeout.total_seconds() * 1000))
    return {
        **({name: str(value) for name, value in own.items()} if isinstance(own, dict) else {}),
        "BASH_DEFAULT_TIMEOUT_MS": longest,
        "BASH_MAX_TIMEOUT_MS": longest,
        "GIT_CONFIG_COUNT": str(number + 1),
        f"GIT_CONFIG_KEY_{number}": "includeIf.gitdir:**/worktrees/crew-*.path",
        f"GIT_CONFIG_VALUE_{number}": str(_config_that_ignores_stubs()),
    }


def _config_that_ignores_stubs() -> Path:
    """Write a git config under which `git add -A` works. It would fail on a stub."""
    usual = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    named = git.git("config", "--type=path", "core.excludesFile", ok=(0, 1)).strip()
    patterns = "".join(f"/{name}\n" for name in _STUBS)
    with suppress(OSError, UnicodeError):
        patterns += Path(named or usual).read_text()
    write_file(ignored := crew_folder() / "stubs.ignore", patterns)
    quoted = json.dumps(str(ignored), ensure_ascii=False)
    write_file(config := crew_folder() / "stubs.config", f"[core]\nexcludesFile = {quoted}\n")
    return config


def remove_stubs(folder: Path) -> None:
    """Remove the empty, read-only files that its sandbox leaves if it is killed."""
    git_dir = Path(current_workspace().git_dir or "")
    # A command can plant this, to bring in another config. Claude Code deletes it after each.
    with suppress(OSError):
        (git_dir / "commondir").unlink()
    for path in (git_dir / "config.lock", *folder.glob(".*"), *folder.glob(".claude/*")):
        with suppress(OSError):
            found = path.lstat()
            is_stub = (found.st_mode, found.st_size) == (stat.S_IFREG | 0o444, 0)
            if is_stub and not path.parent.is_symlink():
                path.unlink()
