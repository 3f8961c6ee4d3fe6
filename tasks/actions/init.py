"""`fairway init`: writing the config, the store and the ignore files."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, json

from tasks import git
from tasks.core.errors import Refusal, warn
from tasks.core.files import write_file
from tasks.core.names import check_name
from tasks.core.templates import render_text
from tasks.core.text import clean
from tasks.store.connection import connect
from tasks.store.keeping import ignore_the_store, lost_store, protect_workspace
from tasks.store.location import shown_location
from tasks.store.upgrade import upgrade
from tasks.store.version import applied_migrations
from tasks.workspace.committed import USUAL_BRANCHES
from tasks.workspace.config import Config, RequiredCheck, ReviewPolicy
from tasks.workspace.current import HOME, Workspace, activate

# Where a guessed check writes its report, in whichever checkout it runs.
REPORT = f"{HOME}/junit.xml"


class Initialised(Struct):
    name: str
    root: str
    config: str
    store: str
    created: bool
    new_config: bool = False  # whether it wrote one from the template


def initialise(
    workspace: Workspace,
    *,
    name: str = "",
    roles: Sequence[str] = (),
    solo: bool = False,
    check: RequiredCheck | None = None,
    worktree_setup: str = "",
) -> Initialised:
    """Create whatever is missing, and leave alone whatever is there.

    The options describe a new config. One that git removed comes back, unless a new one is
    described by a name or by roles. One that the main branch has always comes back.
    """
    activate(workspace)
    is_missing, is_described = not workspace.config_path.exists(), bool(name or roles)
    committed = workspace.config_place.committed()
    was_kept = workspace.config_source.exists() and not is_described
    is_new = is_missing and not (committed or was_kept)
    if solo and not is_new:
        require_solo(workspace)
    text = ""
    if is_new:
        text = _config_text(workspace, name, roles, solo, check, worktree_setup)
    elif is_missing:
        text = workspace.config_source.read_bytes().decode() if was_kept else ""
        text = text or (committed.text if committed else "") or "\n"
    if is_described and not is_new:
        warn(f"--name and --role are for a new config. Edit {workspace.config_path}.")
    connect(workspace)
    if not applied_migrations() and (lost := lost_store(workspace)):
        warn(f"{lost.message} The new one is empty, and its ids start again.")
    migrated = upgrade()
    if text:
        write_file(workspace.config_path, text)
    ignore_the_store(workspace)
    _ignore_the_report(workspace)
    protect_workspace(workspace)
    return Initialised(
        name=workspace.name,
        root=str(workspace.root),
        config=str(workspace.config_path),
        store=shown_location(workspace),
        created=bool(text or migrated),
        new_config=is_new,
    )


def require_solo(workspace: Workspace) -> None:
    """Refuse `--solo` for a config that is there and says otherwise."""
    if workspace.config.gates.review != ReviewPolicy.SELF:
        raise Refusal(
            "config_exists",
            "--solo is for a new config, and this workspace has one. "
            f'Set review = "self" under [gates] in {workspace.config_path}, and commit it.',
        )


def check_table(check: RequiredCheck) -> str:
    """Return a check as the config spells it."""
    lines = ["[[checks]]", f"name = {_toml_string(check.name)}", f"run = {_toml_string(check.run)}"]
    if check.junit:
        lines.append(f"junit = {_toml_string(check.junit)}")
    if check.tests:
        lines.append(f"tests = [{', '.join(map(_toml_string, check.tests))}]")
    return "\n".join(lines)


def _ignore_the_report(workspace: Workspace) -> None:
    """Have git ignore the report, also in a worktree whose commit lacks the home's ignore file."""
    if any(check.junit == REPORT for check in workspace.config.checks):
        _add_line(workspace.home / ".gitignore", REPORT.removeprefix(HOME))
        if workspace.git_dir:
            _add_line(workspace.git_dir / "info" / "exclude", f"/{REPORT}")


def _add_line(file: Path, line: str) -> None:
    before = file.read_bytes() if file.exists() else b""
    if line.encode() not in before.splitlines():
        file.parent.mkdir(exist_ok=True)
        with file.open("a") as stream:
            stream.write(f"{line}\n" if before[-1:] in b"\n" else f"\n{line}\n")


def _config_text(
    workspace: Workspace,
    name: str,
    roles: Sequence[str],
    solo: bool,
    check: RequiredCheck | None,
    worktree_setup: str,
) -> str:
    roles = [check_name(role, "role") for role in roles] or [role.name for role in Config().roles]
    usual = filter(git.branch_heads().get, USUAL_BRANCHES)
    main = git.default_branch() or next(usual, "")
    context = {
        "name": _toml_string(clean(name or workspace.root.name.removesuffix(".git"), "name")),
        "main_branch": _toml_string(main or git.current_branch() or "main"),
        "review": ReviewPolicy.SELF if solo else ReviewPolicy.INDEPENDENT,
        "git": bool(workspace.git_dir),
        "check": check,
        "check_table": check and check_table(check),
        "worktree_setup": _toml_string(worktree_setup),
        "roles": dict.fromkeys(roles),
    }
    return render_text("config.toml", context)


def _toml_string(text: str) -> str:
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"  # A command is easier to read and to edit with no backslashes.
    # TOML's basic strings are JSON's, except that DEL must be escaped too.
    return json.encode(text).decode().replace("\x7f", r"\u007f")
