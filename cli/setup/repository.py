"""What `setup` would change in the repository's files. Every file is read before any is written."""

from pathlib import Path
from typing import Literal, NamedTuple

from django.template.loader import render_to_string
from tomlkit.exceptions import TOMLKitError

from cli.setup.clients import CLIENTS, Rewrite, clients_set_up_in
from cli.setup.documents import has_section, with_section
from cli.setup.originals import load_originals
from tasks.errors import Refusal
from tasks.files import read_file
from tasks.git import git
from tasks.workspace import Workspace

_BOM = "\ufeff"


class Rewritten(NamedTuple):
    name: str
    path: Path  # with its links followed
    before: str | None  # None where there is no file
    text: str | None
    is_first: bool  # whether `setup` has yet to be run for it

    @property
    def change(self) -> Literal["created", "changed", "deleted", "unchanged"]:
        if self.text == self.before:
            return "unchanged"
        return "deleted" if self.text is None else "created" if self.before is None else "changed"


def checkout_of(workspace: Workspace) -> Path:
    """A bare repository has no files but its worktrees'."""
    return workspace.worktree if workspace.root == workspace.git_dir else workspace.root


def rewrites(workspace: Workspace, clients: list[str], *, wanted: bool) -> list[Rewritten]:
    root, guide = checkout_of(workspace).resolve(), render_to_string("agent-guide.md", using="text")
    if root == workspace.git_dir:
        message = "A bare repository has no files to set up. Run this in one of its worktrees."
        raise Refusal("bare_repository", message, "git worktree list")
    set_up, originals = clients_set_up_in(root), load_originals(workspace).files
    keeps_guide = wanted or bool({*set_up} - {*clients})
    files: list[tuple[str, Rewrite, str]] = [
        ("AGENTS.md", lambda text, is_wanted: with_section(text, guide if is_wanted else ""), "")
    ]
    for client in clients:
        files += [(*file, client) for file in CLIENTS[client].files(workspace).items()]
    planned: dict[Path, Rewritten] = {}
    for link, rewrite, client in files:
        if not (path := (root / link).resolve()).is_relative_to(root):
            raise Refusal("outside_repository", f"{link} leads outside the repository, to {path}.")
        if path in planned:  # CLAUDE.md is often a link to AGENTS.md.
            continue
        name, is_wanted = str(path.relative_to(root)), wanted if client else keeps_guide
        before = read_file(path, encoding="utf-8") if path.exists() else None
        text = _rewritten(path, before, rewrite, is_wanted)
        if not is_wanted and _is_unedited(path, before, originals.get(name), rewrite):
            text = originals[name]
        is_first = client not in set_up if client else not has_section(before or "")
        planned[path] = Rewritten(name, path, before, text, is_first)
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


def _is_unedited(path: Path, now: str | None, original: str | None, rewrite: Rewrite) -> bool:
    """Return whether a file differs from its original only by what `setup` puts there."""
    if original is None or now is None:
        return False

    def without(text: str | None) -> str | None:
        return _rewritten(path, text, rewrite, False)

    set_up = _rewritten(path, original, rewrite, True)
    # Another release may have written other hooks, or another guide.
    return set_up == now or (without(original) == original and without(set_up) == without(now))


def _rewritten(path: Path, saved: str | None, rewrite: Rewrite, wanted: bool) -> str | None:
    """Return a file's new text, or None if it is left with nothing."""
    old = saved or ""
    before = old.removeprefix(_BOM).replace("\r\n", "\n")
    try:
        after = rewrite(before, wanted)
        after.encode()  # JSON can spell half of a character, which UTF-8 cannot hold.
    except (ValueError, TOMLKitError, RecursionError) as error:
        message = f"{path} cannot be edited: {str(error).rstrip('.')}. Nothing was changed."
        raise Refusal("malformed_settings", message) from None
    if after == before:
        return saved
    if not after:
        return None
    text = after.replace("\n", "\r\n") if "\r\n" in old else after
    return _BOM + text if old.startswith(_BOM) else text
