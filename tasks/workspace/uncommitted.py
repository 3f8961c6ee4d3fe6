"""Saying that the file's rules are not those that hold, and what to do about that."""

from pathlib import Path

from msgspec import Struct

from tasks.core.errors import suggest
from tasks.workspace.committed import to_commit, to_compare, to_restore
from tasks.workspace.reading import Reading
from tasks.workspace.rules import differing_rules


class UncommittedRules(Struct, frozen=True):
    keys: tuple[str, ...]  # empty if the file cannot be read
    detail: str
    command: str


def find_uncommitted(reading: Reading) -> UncommittedRules | None:
    """Only an edit on the main branch gets a command that commits it.

    Any other file may be an older or an empty one, and committing that would drop checks.
    """
    file, repository = reading.place.path, reading.place.repository
    written, committed = reading.written, reading.committed
    if not (repository and committed and written):
        return None
    main = committed.branch
    if not written.parsed:
        detail = f"the config file is not valid, and the rules on {main} hold"
        return UncommittedRules((), detail, suggest("config", "validate"))
    if not (keys := differing_rules(written.parsed.config, reading.rules)):
        return None

    command = to_commit(repository, committed)
    if not file.exists():
        advice, command = "the file is missing", to_restore(repository, committed, file, keep=False)
        command = command if file.parent.is_dir() else suggest("init")
    elif not written.is_usable:
        advice, command = "the file is empty", to_restore(repository, committed, file, keep=False)
    elif not repository.checkout:
        advice = (
            f"the repository is bare, so change a rule by committing {repository.path} on {main}, "
            "and then copy that file here"
        )
        command = to_restore(repository, committed, file, keep=True)
    elif not committed.checked_out_in:
        advice = f"the checkout is not on {main}, so switch to it, and commit any change there"
    elif Path(committed.checked_out_in) != repository.checkout:
        advice = f"change a rule in {committed.checked_out_in}, which has {main}, and commit it"
        command = to_compare(repository, committed)
    elif committed.newer_upstream:
        advice = f"{committed.newer_upstream} has a newer config, so bring {main} up to date"
    else:
        advice = "they count once they are committed"
    differ = f"the config file's rules ({', '.join(keys)}) differ from those on {main}, which hold"
    return UncommittedRules(keys, f"{differ}: {advice}", command)
