"""The options that every command takes, before or after its name."""

import os
from contextlib import chdir, suppress
from datetime import datetime
from pathlib import Path

import click

from cli.follow_ups import FOLLOW_UP_FOLDER, FOLLOW_UP_OPTIONS
from tasks.core.errors import Refusal
from tasks.core.files import current_folder
from tasks.core.names import check_name
from tasks.store.keeping import relink
from tasks.store.location import printable_location
from tasks.workspace.actors import STEP_SECRET, Actor, StepActor, current_conversation, role_name
from tasks.workspace.current import Workspace, current_config, current_workspace, find_workspace
from tasks.workspace.worktree_record import record_of

_CALLERS_WORKSPACE = "fairway.callers_workspace"


def global_options(*, hidden: bool = True) -> list[click.Parameter]:
    def option(*names: str, help: str, **settings: object) -> click.Option:
        settings = {"callback": remember, **settings}
        return click.Option(names, help=help, hidden=hidden, expose_value=False, **settings)  # type: ignore[arg-type]

    return [
        option("--json", is_flag=True, help="Print one JSON object, on failure too."),
        option(
            "--as",
            metavar="ROLE",
            help="Act as this role (the worktree's, FAIRWAY_ROLE, or operator).",
        ),
        option("--session", metavar="ID", help="Act in this session (FAIRWAY_SESSION)."),
        option(
            "-C",
            metavar="DIR",
            help="Run as if started in this folder.",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            is_eager=True,  # so that @file is read from there
            callback=_change_folder,
        ),
        option("--config", metavar="PATH", help="Use this config file (FAIRWAY_CONFIG)."),
        option("--db", metavar="PATH_OR_URL", help="Use this store (FAIRWAY_DATABASE_URL)."),
    ]


def remember(context: click.Context, option: click.Parameter, value: object) -> object:
    """Keep an option's value for `given`. All contexts share `meta`, so the last value wins."""
    if value:
        context.meta[f"fairway.{option.name}"] = value
    return value


def given(name: str) -> str:
    return str(click.get_current_context().meta.get(f"fairway.{name}", ""))


def wants_json() -> bool:
    return bool(given("json")) or given("format") == "json"


def actor() -> Actor:
    if secret := os.environ.get(STEP_SECRET):
        return _step_actor(secret)
    role = given("as") or _role_of_this_worktree() or os.environ.get("FAIRWAY_ROLE", "")
    session = given("session") or os.environ.get("FAIRWAY_SESSION", "")
    return Actor(
        role and role_name(role),
        session and check_name(session, "session id"),
        current_conversation(),
        called_from=_callers_worktree(),
    )


def _callers_worktree() -> Workspace | None:
    """Return the linked worktree of this workspace in which `-C` was given, if any."""
    caller: Workspace | None = click.get_current_context().meta.get(_CALLERS_WORKSPACE)
    is_linked = caller and caller.worktree_name and caller.home == current_workspace().home
    return caller if is_linked else None


def _step_actor(secret: str) -> Actor:
    step = StepActor.of(secret)
    role = given("as") or os.environ.get("FAIRWAY_ROLE") or step.role
    if not current_config().same(role, step.role):
        message = f"This step of the crew is {step.role}, and cannot act as {role[:64]}."
        raise Refusal("wrong_role", message)
    return step


def _role_of_this_worktree() -> str:
    record = record_of(current_workspace().worktree)
    return record.role if record else ""


def called_at() -> datetime | None:
    """Return when this command line began to run, which is before Django was loaded."""
    return click.get_current_context().find_object(datetime)


def chosen_workspace(*, must_exist: bool = True) -> Workspace:
    workspace = find_workspace(config=given("config"), db=given("db"), must_exist=must_exist)
    relink(workspace)
    options = ["--config", str(workspace.config_path)] if given("config") else []
    options += ["--db", printable_location(workspace.db)] if given("db") else []
    click.get_current_context().meta[FOLLOW_UP_OPTIONS] = options
    return workspace


def pass_on_workspace() -> None:
    """Give `--db` and `--config` to the processes that this starts, where nobody else can read."""
    workspace = current_workspace()
    if workspace.db:
        os.environ["FAIRWAY_DATABASE_URL"] = workspace.db
    if given("config") or os.environ.get("FAIRWAY_CONFIG"):
        os.environ["FAIRWAY_CONFIG"] = str(workspace.config_path)


def _change_folder(context: click.Context, _option: click.Parameter, folder: Path | None) -> None:
    if not folder:
        return
    caller = context.meta.setdefault(_CALLERS_WORKSPACE, _workspace_from("."))
    with suppress(FileNotFoundError):  # A folder that was deleted cannot be gone back to.
        context.find_root().with_resource(chdir("."))
    os.chdir(folder)
    is_same_workspace = caller and caller.home == home_from(".")
    context.meta[FOLLOW_UP_FOLDER] = "" if is_same_workspace else str(current_folder())


def changed_folder() -> bool:
    """Return whether `-C` was given, so that the current folder may not be the caller's."""
    return _CALLERS_WORKSPACE in click.get_current_context().meta


def home_from(folder: str) -> Path | None:
    """Return the home of the workspace that a command would find from a folder, if any."""
    return workspace.home if (workspace := _workspace_from(folder)) else None


def _workspace_from(folder: str) -> Workspace | None:
    try:
        with chdir(folder):
            return find_workspace()
    except (Refusal, OSError):
        return None


def format_option(*formats: str) -> click.Option:
    """Declare `--format`, whose `json` means `--json`. The first format is the default."""
    return click.Option(
        ["--format"],
        type=click.Choice([*formats, "json"], case_sensitive=False),
        default=formats[0],
        expose_value=False,
        callback=remember,
        help="How to print the result.",
    )


def chosen_format() -> str:
    return "json" if wants_json() else given("format")
