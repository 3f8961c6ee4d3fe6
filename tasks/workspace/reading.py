"""The config that holds: the file's settings, under the rules of the main branch."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from tasks.core.errors import Refusal, suggest
from tasks.core.files import read_file
from tasks.workspace.committed import (
    Committed,
    Repository,
    committed_config,
    forget_committed,
    main_branch_in,
    to_commit,
    to_compare,
    to_restore,
)
from tasks.workspace.config import Config
from tasks.workspace.config_file import ConfigFile, ConfigText, parse_config
from tasks.workspace.rules import differing_rules, under_rules


class Written(NamedTuple):
    """One version of a config, which is either parsed or has a fault."""

    source: ConfigText
    parsed: ConfigFile | None
    fault: str = ""
    main_branch: str = ""

    @property
    def is_usable(self) -> bool:
        return bool(self.parsed and self.source.text.strip())

    def valid(self) -> ConfigFile:
        if not self.parsed:
            raise Refusal("invalid_config", self.fault, suggest("config", "validate"))
        return self.parsed


class ConfigPlace(NamedTuple):
    path: Path
    copy: Path | None  # the file as it last was
    repository: Repository | None
    is_own: bool  # false for another file that `--config` names
    folder: Path  # for what is remembered of it

    def written(self) -> Written | None:
        """Return the file or, while it is missing, its copy."""
        return self._file(self.path) or self._file(self.copy)

    def committed(self, written: Written | None = None) -> Committed | None:
        written = written or self.written()
        named = written.main_branch if written else ""
        return committed_config(self.repository, named) if self.repository else None

    def exists(self) -> bool:
        return bool(self.written() or self.committed())

    def last_usable(self) -> Written | None:
        return copy if (copy := self._file(self.copy)) and copy.is_usable else None

    def _file(self, path: Path | None) -> Written | None:
        if not path:
            return None
        try:
            stat = path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        version = stat.st_ino, stat.st_mtime_ns, stat.st_size
        return _load_file(path, bool(self.repository), version)


class Reading(NamedTuple):
    """The config that holds, and where its parts came from."""

    file: ConfigFile  # the settings, under the rules
    rules: Config
    rules_source: ConfigText
    place: ConfigPlace  # whose rules they are
    written: Written | None  # that place's file
    committed: Committed | None
    is_stand_in: bool  # The file is missing, empty or wrong, so its last settings are used.

    @property
    def commit(self) -> str:
        return self.committed.commit if self.committed else ""

    @property
    def fault(self) -> str:
        return self.written.fault if self.written else ""


class UncommittedRules(Struct, frozen=True):
    keys: tuple[str, ...]  # empty if the file cannot be read
    detail: str
    command: str


def read_config(chosen: ConfigPlace, owners: Sequence[ConfigPlace]) -> Reading:
    """Return the settings of `chosen`, under the rules of the first owner that has a config."""
    place = next((owner for owner in owners if owner == chosen or owner.exists()), chosen)
    written = place.written()
    committed = place.committed(written)
    rules = _committed_rules(place, committed) if committed else written or _empty_config(place)
    settings = written if place == chosen else chosen.written()
    is_stand_in = bool(committed and chosen.is_own and not (settings and settings.is_usable))
    if is_stand_in:
        settings = chosen.last_usable() or rules
    settings = settings or _empty_config(chosen)
    settings.valid()
    config = rules.valid().config
    file = _combined(settings.source, rules.source)
    return Reading(file, config, rules.source, place, written, committed, is_stand_in)


def find_uncommitted(reading: Reading) -> UncommittedRules | None:
    """Return how the file's rules differ from the main branch's, and what to do, if they differ.

    Only an edit on the main branch gets a command that commits it. Any other file may be an older
    or an empty one, and committing that would drop checks.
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


def forget_configs() -> None:
    for memory in (_load_file, parsed, _combined):
        memory.cache_clear()
    forget_committed()


@lru_cache(maxsize=8)
def parsed(source: ConfigText) -> Written:
    try:
        file = parse_config(source)
    except Refusal as refusal:
        return Written(source, None, refusal.message, main_branch_in(source.text))
    return Written(source, file, "", file.config.fairway.main_branch)


def _committed_rules(place: ConfigPlace, committed: Committed) -> Written:
    assert place.repository
    name = f"{place.repository.path}, as it is committed on {committed.branch}"
    rules = parsed(ConfigText(name, committed.text))
    if rules.fault:
        message = f"{rules.fault} The rules come from there, so correct it and commit it there."
        raise Refusal("invalid_config", message, to_commit(place.repository, committed))
    return rules


def _empty_config(place: ConfigPlace) -> Written:
    return parsed(ConfigText(str(place.path), "", bool(place.repository)))


@lru_cache(maxsize=4)
def _load_file(path: Path, in_repository: bool, _version: object) -> Written:
    try:
        return parsed(ConfigText(str(path), read_file(path), in_repository))
    except Refusal as refusal:
        return Written(ConfigText(str(path), "", in_repository), None, refusal.message)


@lru_cache(maxsize=4)
def _combined(settings: ConfigText, rules: ConfigText) -> ConfigFile:
    file = parsed(settings).valid()
    if settings.text == rules.text and settings.in_repository == rules.in_repository:
        return file
    return file._replace(config=under_rules(file.config, parsed(rules).valid().config))
