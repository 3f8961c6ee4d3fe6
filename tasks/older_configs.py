"""Configs that an earlier release wrote, converted as they are read."""

from typing import Any

from msgspec import Struct, convert, field

from tasks.config import ReviewPolicy


class _OlderGates(Struct):
    strict: bool = False
    dismiss_stale_approvals: bool = False
    allow_self_review: bool = False
    require_review_before_done: bool = True


class _OlderConfig(Struct):
    gates: _OlderGates = field(default_factory=_OlderGates)


OLDER_KEYS = _OlderGates.__struct_fields__


def converted(settings: dict[str, Any], *, in_repository: bool) -> dict[str, Any]:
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
    """Return the keys under [gates] that `converted` takes out."""
    return [key for key in settings.get("gates", {}) if key in OLDER_KEYS]
