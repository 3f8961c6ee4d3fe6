"""The config that holds: the file's settings, under the rules of the main branch."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tasks.core.errors import Refusal, suggest
from tasks.core.files import read_file
from tasks.workspace.committed import (
    Committed,
    Repository,
    committed_config,
    forget_committed,
    main_branch_in,
    to_commit,
)
from tasks.workspace.config import Config
from tasks.workspace.config_file import ConfigFile, ConfigText, parse_config
from tasks.workspace.rules import under_rules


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
        try:
            stat = path.stat() if path else None
        except (FileNotFoundError, NotADirectoryError):
            return None
        version = stat and (stat.st_ino, stat.st_mtime_ns, stat.st_size)
        return _load(path, bool(self.repository), version) if path else None


class Reading(NamedTuple):
    file: ConfigFile  # all that holds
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


def read_config(chosen: ConfigPlace, owners: Sequence[ConfigPlace]) -> Reading:
    """Return the settings of `chosen`, under the rules of the first owner that has a config."""
    place = next((owner for owner in owners if owner == chosen or owner.exists()), chosen)
    written = place.written()
    committed = place.committed(written)
    rules = _committed_rules(place, committed) if committed else written or _nothing(place)
    settings = written if place == chosen else chosen.written()
    is_stand_in = bool(committed and chosen.is_own and not (settings and settings.is_usable))
    if is_stand_in:
        settings = chosen.last_usable() or rules
    settings = settings or _nothing(chosen)
    settings.valid()
    config = rules.valid().config
    file = _combined(settings.source, rules.source)
    return Reading(file, config, rules.source, place, written, committed, is_stand_in)


def forget_configs() -> None:
    for memory in (_load, parsed, _combined):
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


def _nothing(place: ConfigPlace) -> Written:
    return parsed(ConfigText(str(place.path), "", bool(place.repository)))


@lru_cache(maxsize=4)
def _load(path: Path, in_repository: bool, _version: object) -> Written:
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
