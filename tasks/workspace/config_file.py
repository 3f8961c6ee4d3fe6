"""Reading `config.toml`: a wrong value or a misspelt key is an error, and other keys are unused."""

import re
import tomllib
from collections.abc import Iterator
from functools import lru_cache
from types import UnionType
from typing import Any, NamedTuple, get_args

from msgspec import Struct, ValidationError, convert, field

from tasks.core.errors import Refusal, suggest, validation_cause
from tasks.core.privacy import mask
from tasks.core.text import MIB, TEXT_LIMIT
from tasks.core.times import parse_duration
from tasks.workspace.config import Config, Duration, Gates, ReviewPolicy

# tomllib takes memory in the square of the number of parts in a key such as `a.b.c`.
_MOST_KEY_PARTS = 16
_KEY_PART = r"""(?:\.[ \t]*+(?:[\w-]++|"(?>(?:[^"\\\n]|\\.)*)"|'[^'\n]*+')[ \t]*+)"""
_DEEP_KEY = rf"(?m)^(?![ \t]*#).*?{_KEY_PART}{{{_MOST_KEY_PARTS}}}"
_A_NAME = "a name of up to 64 letters, digits, dots, dashes and underscores"


class ConfigFile(NamedTuple):
    config: Config
    unknown_keys: list[str]


class ConfigText(NamedTuple):
    name: str  # where it is from, for messages
    text: str
    in_repository: bool = True


# Keys that an earlier release wrote, which are converted as they are read.
class _OlderGates(Struct):
    strict: bool = False
    dismiss_stale_approvals: bool = False
    allow_self_review: bool = False
    require_review_before_done: bool = True


class _OlderConfig(Struct):
    gates: _OlderGates = field(default_factory=_OlderGates)


OLDER_KEYS = _OlderGates.__struct_fields__


def parse_config(source: ConfigText) -> ConfigFile:
    try:
        written = settings_in(source.text)
        raw = with_current_keys(written, in_repository=source.in_repository)
        unknown = list(_unknown_keys(raw, Config, ""))
        config = convert(raw, Config, dec_hook=_duration, strict=False)
    except (ValueError, RecursionError, ValidationError) as error:
        cause = re.sub(
            r"`str` matching regex '\^\[A-Za-z0-9\]\[.*", _A_NAME, validation_cause(error)
        )
        message = mask(f"{source.name}: {cause}.")
        raise Refusal("invalid_config", message, suggest("config", "validate")) from None
    return ConfigFile(config, unknown)


def settings_in(text: str) -> dict[str, Any]:
    """Return the settings as they are written, with keys in lower case. Raises ValueError."""
    settings: dict[str, Any] = _lower_keys(_parse_toml(text))
    return settings


def with_current_keys(settings: dict[str, Any], *, in_repository: bool) -> dict[str, Any]:
    """Return the settings in today's keys. Raises ValidationError for a wrong older value."""
    older = convert(settings, _OlderConfig, strict=False).gates
    gates = {key: item for key, item in settings.get("gates", {}).items() if key not in OLDER_KEYS}
    if not (older.require_review_before_done or older.strict):
        gates.setdefault("review", ReviewPolicy.NONE.value)
    elif older.allow_self_review:
        gates.setdefault("review", ReviewPolicy.SELF.value)
    if not in_repository:
        gates.setdefault("git", False)
    return settings | {"gates": gates}


def older_keys(settings: dict[str, Any]) -> list[str]:
    """Return the keys under [gates] that `with_current_keys` takes out."""
    return [key for key in settings.get("gates", {}) if key in OLDER_KEYS]


@lru_cache(maxsize=1)  # The file and its committed copy usually have the same text.
def _parse_toml(text: str) -> dict[str, Any]:
    if len(text) > TEXT_LIMIT:
        raise ValueError(f"it is over the limit of {TEXT_LIMIT // MIB} MiB")
    if deep := re.search(_DEEP_KEY, text):
        line = text.count("\n", 0, deep.start()) + 1
        raise ValueError(f"the key at line {line} has over {_MOST_KEY_PARTS} parts")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # The character at fault is often one that an editor does not show as it is.
        if at := re.search(r"line (\d+), column (\d+)", str(error)):
            found = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1]
            raise ValueError(f"{error}: found {repr(found) if found else 'no more text'}") from None
        raise


def _duration(_type: type, value: object) -> Duration:
    span = parse_duration(str(value))
    if not span:
        raise ValueError("a duration must be longer than zero")
    return Duration(seconds=span.total_seconds())


def _lower_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {}
    for key, item in value.items():
        if key.lower() in lowered:
            raise ValueError(f"`{key}` is given twice, in different letter case")
        lowered[key.lower()] = _lower_keys(item)
    return lowered


def _unknown_keys(raw: Any, shape: Any, path: str) -> Iterator[str]:
    if isinstance(shape, UnionType):  # a table that may be left out
        yield from _unknown_keys(raw, get_args(shape)[0], path)
    elif isinstance(raw, list) and get_args(shape):
        for index, item in enumerate(raw):
            yield from _unknown_keys(item, get_args(shape)[0], f"{path}[{index}]")
    elif isinstance(raw, dict) and hasattr(shape, "__struct_fields__"):
        for key, value in raw.items():
            here = f"{path}.{key}".lstrip(".")
            if key in shape.__struct_fields__:
                yield from _unknown_keys(value, shape.__annotations__[key], here)
            elif meant := _intended_key(key, shape):
                right = f"{path}.{meant}".lstrip(".")
                raise ValueError(f"`{here}` is not a known key. The right spelling is `{right}`")
            else:
                yield here


def _intended_key(key: str, shape: Any) -> str:
    """Return the known key that `key` is a typing mistake for, or ""."""
    known = (*shape.__struct_fields__, *(OLDER_KEYS if shape is Gates else ()))
    return next((name for name in known if _is_typo(key.replace("-", "_"), name)), "")


def _is_typo(typed: str, known: str) -> bool:
    """Return whether at most one letter is added, missing, wrong, or swapped with the next."""
    while typed and typed[:1] == known[:1]:
        typed, known = typed[1:], known[1:]
    is_swap = typed[:2] == known[:2][::-1] and typed[2:] == known[2:]
    return is_swap or typed[1:] in (known, known[1:]) or typed == known[1:]
