"""Ids and names: their pattern, and the key that finds and sorts them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

from tasks.core.errors import Refusal
from tasks.core.privacy import mask

NAME_LENGTH = 64
NAME_PATTERN = rf"[A-Za-z0-9][A-Za-z0-9._-]{{0,{NAME_LENGTH - 1}}}"

COORDINATOR = "coordinator"
OPERATOR = "operator"

# What configures Fairway or a client. A hook or a server that these name runs outside any sandbox.
SETTINGS = (".fairway", ".claude", ".codex", ".mcp.json")


def is_a_setting(path: str) -> bool:
    """Return whether a path in the repository is one of SETTINGS, or is in one, at any depth."""
    return any(part in SETTINGS for part in path.lower().split("/"))


def is_name(value: str) -> bool:
    return re.fullmatch(NAME_PATTERN, value) is not None


def refuse_credential(name: str, what: str) -> str:
    """Return `name`, unless it looks like a credential: a masked name would name nothing."""
    if mask(name) != name:
        raise Refusal("invalid_name", f"The {what} looks like a credential, so it is not stored.")
    return name


def check_name(value: str, what: str) -> str:
    """Return `value` if it can be the id of a task, role, domain, lane, track or recipe."""
    refuse_credential(value, what)
    if not is_name(value):
        raise Refusal(
            "invalid_name",
            f"{value[:80]!r} is not a valid {what}: use up to {NAME_LENGTH} letters, digits, "
            "dots, dashes and underscores, starting with a letter or digit.",
        )
    return value


def numbered(name: str, start: int = 1) -> Iterator[str]:
    """Yield the names to try in turn: `name`, `name-2`, `name-3` and so on."""
    return (name if number == 1 else f"{name}-{number}" for number in count(start))


def natural_prefix(name: str) -> bytes:
    """Return `name` in lower case, with each number as `0`, its length and its digits."""

    def by_size(match: re.Match[bytes]) -> bytes:
        digits = match[0].lstrip(b"0")
        return b"0" + bytes([len(digits)]) + digits

    return re.sub(rb"\d+", by_size, name.lower().encode())


@lru_cache(maxsize=4096)
def sort_key(name: str) -> bytes:
    """Return a key that ignores letter case, and is lower for `T-2` than for `T-10`.

    The key is bytes, because SQLite and PostgreSQL order those alike whatever the collation.
    """
    return natural_prefix(name) + b"\0" + name.lower().encode()
