"""What `setup` would change in the repository's files. Every file is read before any is written."""

from pathlib import Path
from typing import Literal, NamedTuple

from django.template.loader import render_to_string
from tomlkit.exceptions import TOMLKitError

from cli.setup.clients import CLIENTS, Rewrite, clients_set_up_in
from cli.setup.documents import with_section
from tasks.errors import Refusal
from tasks.files import read_file
from tasks.git import git
from tasks.workspace import Workspace

_BOM = "\ufeff"


class Rewritten(NamedTuple):
    name: str
    path: Path  # with its links followed
    text: str  # empty for a file that is left with nothing
    change: Literal["created", "changed", "deleted", "unchanged"]


def checkout_of(workspace: Workspace) -> Path:
    """A bare repository has no files but its worktrees'."""
    return workspace.worktree if workspace.root == workspace.git_dir else workspace.root


def rewrites(workspace: Workspace, clients: list[str], *, wanted: bool) -> list[Rewritten]:
    root, guide = checkout_of(workspace).resolve(), render_to_string("agent-guide.md", using="text")
    if root == workspace.git_dir:
        message = "A bare repository has no files to set up. Run this in one of its worktrees."
        raise Refusal("bare_repository", message, "git worktree list")
    keeps_guide = wanted or bool({*clients_set_up_in(root)} - {*clients})
    files: dict[str, Rewrite] = {
        "AGENTS.md": lambda text, _: with_section(text, guide if keeps_guide else "")
    }
    for client in clients:
        files |= CLIENTS[client].files(workspace)
    planned: dict[Path, Rewritten] = {}
    for name, rewrite in files.items():
        if not (path := (root / name).resolve()).is_relative_to(root):
            raise Refusal("outside_repository", f"{name} leads outside the repository, to {path}.")
        if path not in planned:  # CLAUDE.md is often a link to AGENTS.md.
            planned[path] = _rewritten(str(path.relative_to(root)), path, rewrite, wanted)
    return list(planned.values())


def ignored_among(workspace: Workspace, names: list[str]) -> list[str]:
    if not (workspace.git_dir and names):
        return []
    options = ("-z", "--others", "--ignored", "--exclude-standard", "--", *names)
    return git("ls-files", *options, cwd=checkout_of(workspace)).split("\0")[:-1]


def to_copy(workspace: Workspace, ignored: list[str]) -> str:
    """The advice for ignored files that a new worktree would lack, if there are any."""
    copied = workspace.config.worktrees.copy
    lacking = [name for name in ignored if not any(map(Path(name).is_relative_to, copied))]
    advice = f"Git ignores {', '.join(lacking)}. For worktrees to get them, list them under"
    return f"{advice} [worktrees] copy" if lacking else ""


def _rewritten(name: str, path: Path, rewrite: Rewrite, wanted: bool) -> Rewritten:
    saved = read_file(path, encoding="utf-8") if path.exists() else ""
    before = saved.removeprefix(_BOM).replace("\r\n", "\n")
    try:
        after = rewrite(before, wanted)
        after.encode()  # JSON can spell half of a character, which UTF-8 cannot hold.
    except (ValueError, TOMLKitError, RecursionError) as error:
        message = f"{path} cannot be edited: {str(error).rstrip('.')}. Nothing was changed."
        raise Refusal("malformed_settings", message) from None
    if after == before:
        return Rewritten(name, path, saved, "unchanged")
    if not after:
        return Rewritten(name, path, "", "deleted")
    text = after.replace("\n", "\r\n") if "\r\n" in saved else after
    mark = _BOM if saved.startswith(_BOM) else ""
    return Rewritten(name, path, mark + text, "changed" if path.exists() else "created")
