"""`fairway setup`: the workspace, a first check, the guide and each client's settings."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent
from typing import Literal, NamedTuple

from msgspec import Struct
from tomlkit.exceptions import TOMLKitError

from cli.global_options import changed_folder
from cli.setup.checks import likely_check, likely_worktree_setup
from cli.setup.clients import CLIENTS, Rewrite, clients_set_up_in, commit_folders, store_folders
from cli.setup.documents import has_section, with_section
from cli.setup.originals import (
    folders_up_to,
    forget_originals,
    load_originals,
    read_exclude,
    remove_new_folders,
    restore_exclude,
    save_originals,
)
from tasks.actions.init import Initialised, check_table, initialise, require_solo
from tasks.core.errors import Refusal
from tasks.core.files import read_file, write_file
from tasks.core.templates import render_text
from tasks.git import listed_by
from tasks.workspace.config import ChecksPolicy, RequiredCheck, ReviewPolicy
from tasks.workspace.current import CONFIG, HOME, Workspace, activate

_BOM = "\ufeff"


class FileChange(Struct):
    path: str  # from the checkout's root
    change: str  # created, changed, deleted or unchanged


class SetUp(Struct):
    root: str
    dry_run: bool
    removed: bool
    created: bool  # whether there was no workspace before
    clients: list[str]
    files: list[FileChange]
    check: str  # the command that is proposed, if the config had no check
    trust: list[str]  # what a person must still do, in each client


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


def create_workspace(
    workspace: Workspace, *, name: str = "", roles: Sequence[str] = (), solo: bool
) -> Initialised:
    """Create whatever is missing. A new config gets what the project's files suggest."""
    root = checkout_of(workspace)
    check, setup = likely_check(root), likely_worktree_setup(root)
    return initialise(
        workspace, name=name, roles=roles, solo=solo, check=check, worktree_setup=setup
    )


def set_up(
    workspace: Workspace, named: list[str], *, dry_run: bool, remove: bool, solo: bool
) -> SetUp:
    activate(workspace)
    root, is_new = checkout_of(workspace), not (remove or workspace.config_source.exists())
    if solo and not (is_new or remove):
        require_solo(workspace)
    found = [name for name in CLIENTS if shutil.which(name) or (root / f".{name}").is_dir()]
    clients = list(dict.fromkeys(named)) or (clients_set_up_in(root) if remove else found)
    planned = rewrites(workspace, clients, wanted=not remove)
    check = None if remove or workspace.config.checks else likely_check(root)
    if remove and not dry_run:
        _remove(workspace, planned)
    elif not dry_run:
        _add(workspace, planned, solo)
    return SetUp(
        root=str(root),
        dry_run=dry_run,
        removed=remove,
        created=is_new,
        clients=clients,
        files=[FileChange(file.name, file.change) for file in planned],
        check=check.run if check else "",
        trust=[
            f"In {CLIENTS[name].title}, {CLIENTS[name].trust}." for name in clients if not remove
        ],
    )


def _add(workspace: Workspace, planned: list[Rewritten], solo: bool) -> None:
    originals = load_originals(workspace)
    if planned[0].is_first:  # The guide comes first, and goes last.
        folders = folders_up_to(workspace.root, _folders_made(workspace))
        originals.folders = [name for name, folder in folders.items() if folder.exists()]
        originals.exclude = read_exclude(workspace)
    for file in (file for file in planned if file.is_first):
        originals.files.pop(file.name, None)
        if file.before is not None:
            originals.files[file.name] = file.before
    create_workspace(workspace, solo=solo)
    save_originals(workspace, originals)
    for folder in _writable_folders(workspace):  # A sandbox opens only folders that are there.
        if folder.is_relative_to(workspace.root):
            folder.mkdir(parents=True, exist_ok=True)
    for file in planned:
        _write(file)


def _remove(workspace: Workspace, planned: list[Rewritten]) -> None:
    originals, root = load_originals(workspace), checkout_of(workspace)
    for file in planned:
        _write(file)
    emptied = [file.path.parent for file in planned if file.change == "deleted"]
    remove_new_folders(root.resolve(), emptied, originals)
    if not (planned[0].is_first or clients_set_up_in(root)):
        restore_exclude(workspace, originals)
        remove_new_folders(workspace.root, _folders_made(workspace), originals)
        forget_originals(workspace)


def _writable_folders(workspace: Workspace) -> list[Path]:
    return [*store_folders(workspace), *commit_folders(workspace)]


def _folders_made(workspace: Workspace) -> list[Path]:
    """Return each folder that `setup` makes if it is missing."""
    settings = [(workspace.root / client.hooks_file).parent for client in CLIENTS.values()]
    git_dir = workspace.git_dir
    of_git = [git_dir / name for name in ("info", "logs") if git_dir]
    return [*settings, *store_folders(workspace), *of_git]


def _write(file: Rewritten) -> None:
    if file.change == "unchanged":
        return
    if file.text is None:
        file.path.unlink()
    else:
        write_file(file.path, file.text)


def checkout_of(workspace: Workspace) -> Path:
    """Return the checkout to set up: the main one or, in a bare repository, this worktree."""
    return workspace.worktree if workspace.root == workspace.git_dir else workspace.root


def rewrites(workspace: Workspace, clients: list[str], *, wanted: bool) -> list[Rewritten]:
    """Return what `setup` would change. Every file is read here, before any is written."""
    root, guide = checkout_of(workspace).resolve(), render_text("agent-guide.md")
    if root == workspace.git_dir:
        message = "A bare repository has no files to set up. Run this in one of its worktrees."
        raise Refusal("bare_repository", message, "git worktree list")
    present, originals = clients_set_up_in(root), load_originals(workspace).files
    keeps_guide = wanted or bool({*present} - {*clients})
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
        is_first = client not in present if client else not has_section(before or "")
        planned[path] = Rewritten(name, path, before, text, is_first)
    return list(planned.values())


def ignored_among(workspace: Workspace, names: list[str]) -> list[str]:
    if not (workspace.git_dir and names):
        return []
    options = ("-z", "--others", "--ignored", "--exclude-standard", "--", *names)
    return listed_by("ls-files", *options, cwd=checkout_of(workspace))


def to_copy(workspace: Workspace, ignored: list[str]) -> str:
    """Return the advice for ignored files that a new worktree would lack, if there are any."""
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

    added = _rewritten(path, original, rewrite, True)
    # Another release may have written other hooks, or another guide.
    return added == now or (without(original) == original and without(added) == without(now))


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


def about_the_config(workspace: Workspace, *, is_new: bool) -> Iterator[str]:
    """Say what a new config asks for, or which check an older one lacks."""
    config, path = workspace.config, workspace.config_path
    check = next(iter(config.checks), None) or likely_check(checkout_of(workspace))
    if is_new and check:
        yield f"The required check is `{check.run}`. If that is wrong, edit and commit {path}."
        if not check.junit:
            yield "It names no `junit` report, so dropped tests are not looked for."
    elif not config.checks and config.gates.checks == ChecksPolicy.REQUIRED:
        verb = "commit" if workspace.git_dir else "have"
        yield f"No change can be done until you {verb} a check in {path}:"
        yield indent(check_table(check or RequiredCheck("tests", "make test")), "  ")
    if is_new and config.worktrees.setup:
        yield f"Each new worktree is set up with `{config.worktrees.setup}`."
    if is_new and config.gates.review == ReviewPolicy.SELF:
        yield 'Whoever worked on a task may approve it (review = "self").'
    if is_new and not workspace.git_dir:
        yield "This is no git repository, so the gates of git are off (git = false)."


def commit_step(workspace: Workspace, names: list[str], *, with_config: bool) -> str:
    """Return the advice to commit these files of the checkout, if git can take any."""
    root, own = checkout_of(workspace), f"{HOME}/{CONFIG}"
    if with_config and workspace.config_path == root / own and not ignored_among(workspace, [own]):
        names = [*names, HOME]
    if not (names and workspace.git_dir):
        return ""
    place = [] if root == Path.cwd() and not changed_folder() else ["-C", str(root)]
    add = shlex.join(["git", *place, "add", *names])
    commit = shlex.join(["git", *place, "commit", "-m", "Set up Fairway", *names])
    return f"Commit these files, so that every worktree has them:\n  {add} &&\n  {commit}"
