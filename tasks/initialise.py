"""`fairway init`: the config, the store, and the ignore file that keeps the store out of git."""

from collections.abc import Sequence

from django.template.loader import render_to_string
from msgspec import Struct, json

from tasks import git
from tasks.config import Config
from tasks.errors import Refusal, warn
from tasks.files import write_file
from tasks.names import check_name
from tasks.store.connection import connect
from tasks.store.keeping import ignore_the_store, keep, lost_store
from tasks.store.location import describe, store_location
from tasks.store.upgrade import upgrade
from tasks.store.version import applied_migrations
from tasks.text import clean
from tasks.workspace import Workspace, activate


class Initialised(Struct):
    name: str
    root: str
    config: str
    store: str
    created: bool


def initialise(
    workspace: Workspace,
    *,
    name: str = "",
    roles: Sequence[str] = (),
    strict: bool = False,
    check: str = "",
) -> Initialised:
    """Create whatever is missing, and leave alone whatever is there.

    `check` is the command of a new config's first required check.
    """
    activate(workspace)
    text = _missing_config(workspace, name, roles, strict, check)
    if not text and (name or roles):
        warn(f"--name and --role are for a new config. Edit {workspace.config_path}.")
    if not text and strict and not workspace.config.gates.strict:
        message = f"{workspace.config_path} exists. Set strict = true under [gates] there."
        raise Refusal("config_exists", message)
    connect(workspace)
    if not applied_migrations() and (lost := lost_store(workspace)):
        warn(f"{lost.message} The new one is empty, and its ids start again.")
    migrated = upgrade()
    if text:
        write_file(workspace.config_path, text)
    ignore_the_store(workspace)
    keep(workspace)
    return Initialised(
        name=workspace.name,
        root=str(workspace.root),
        config=str(workspace.config_path),
        store=describe(store_location(workspace)),
        created=bool(text or migrated),
    )


def _missing_config(
    workspace: Workspace, name: str, roles: Sequence[str], strict: bool, check: str
) -> str:
    """Empty if there is one. One that git removed comes back, unless a new one is described."""
    if workspace.config_path.exists():
        return ""
    is_described = name or roles or (strict and not workspace.config.gates.strict)
    if workspace.config_source.exists() and not is_described:
        return workspace.config_source.read_bytes().decode() or "\n"
    return _config_text(workspace, name, roles, strict, check)


def _config_text(
    workspace: Workspace, name: str, roles: Sequence[str], strict: bool, check: str
) -> str:
    roles = [check_name(role, "role") for role in roles] or [role.name for role in Config().roles]
    usual = filter(git.branch_heads().get, ("main", "master", "trunk", "develop"))
    main = git.default_branch() or next(usual, "")
    context = {
        "name": _toml_string(clean(name or workspace.root.name.removesuffix(".git"), "name")),
        "main_branch": _toml_string(main or git.current_branch() or "main"),
        "strict": strict,
        "check": check and _toml_string(check),
        "roles": dict.fromkeys(roles),
    }
    return render_to_string("config.toml", context, using="text")


def _toml_string(text: str) -> str:
    # TOML's basic strings are JSON's, except that DEL must be escaped too.
    return json.encode(text).decode().replace("\x7f", r"\u007f")
