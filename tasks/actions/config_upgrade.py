"""`fairway config upgrade`: rewriting an earlier release's keys, and keeping all else as it is."""

import re

import tomlkit
from msgspec import Struct
from tomlkit.items import InlineTable

from tasks.core.errors import Refusal, suggest
from tasks.core.files import write_file
from tasks.workspace.committed import to_commit
from tasks.workspace.config_file import older_keys, settings_in, with_current_keys
from tasks.workspace.current import Workspace

# What the releases wrote above the keys that are gone.
_TEMPLATE_COMMENTS = {
    "# Refuse whatever is not proven: a task is done once its checks pass, somebody else has "
    "approved",
    "# it, and it is on the main branch. Otherwise these are only warnings.",
    "# Let an approval lapse once the task's commit changes.",
}


class ConfigUpgrade(Struct):
    path: str
    changed: bool
    removed: list[str]  # keys
    added: list[str]  # lines
    command: str  # the next step towards committing it, if the main branch has a config


def upgrade_config(workspace: Workspace) -> ConfigUpgrade:
    """Rewrite the config file in today's keys. A file with no older key is left as it is."""
    place = workspace.config_place
    if not (place.path.exists() and (written := place.written())):
        raise Refusal("no_workspace", f"{place.path} is missing.", suggest("init"))
    written.valid()
    settings = settings_in(written.source.text)
    if not (removed := older_keys(settings)):
        return ConfigUpgrade(str(place.path), False, [], [], "")
    # `git = false` stays unwritten, so that the gates of git apply once there is a repository.
    wanted = with_current_keys(settings, in_repository=True)
    review = "" if "review" in settings["gates"] else wanted["gates"].get("review", "")
    text = _rewritten(written.source.text, removed, review)
    if {"gates": {}} | settings_in(text) != wanted:
        message = f"{place.path} is left as it is, since rewriting it would change its meaning."
        raise Refusal("invalid_config", message)
    write_file(place.path.resolve(), text)
    repository = place.repository if place.is_own else None
    committed = place.committed() if repository and repository.checkout else None
    return ConfigUpgrade(
        path=str(place.path),
        changed=True,
        removed=[f"gates.{key}" for key in removed],
        added=[f'review = "{review}"'] if review else [],
        command=to_commit(repository, committed) if repository and committed else "",
    )


def _rewritten(text: str, removed: list[str], review: str) -> str:
    """Return the config without the `removed` keys, and with `review` in their place.

    tomlkit drops a key's comment with the key. So each is marked, and those lines are edited.
    """
    document, mark = tomlkit.parse(text), "fairway-older-key"
    gates = next(table for name, table in document.items() if name.lower() == "gates")
    keys = [key for key in gates if key.lower() in removed]
    if isinstance(gates, InlineTable):
        kept = tomlkit.inline_table()
        kept.update({key: gates[key] for key in gates if key not in keys})
        kept.update({"review": review} if review else {})
        document[next(name for name in document if name.lower() == "gates")] = kept
        return tomlkit.dumps(document)
    for key in keys:
        gates[key] = mark
    marked = re.compile(rf"""(?s)([ \t]*)((?:[^#=]*\.\s*)?)["']?\w+["']?\s*=\s*"{mark}"(.*)""")
    lines = []
    for line in tomlkit.dumps(document).splitlines(keepends=True):
        if not (found := marked.fullmatch(line)):
            lines += [] if line.strip() in _TEMPLATE_COMMENTS else [line]
            continue
        indent, table, rest = found.groups()
        if review:
            lines.append(f'{indent}{table}review = "{review}"{rest}')
            review = ""
        elif rest.strip():
            lines.append(indent + rest.lstrip())
    return "".join(lines)
