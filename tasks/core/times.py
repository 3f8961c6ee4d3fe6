"""Times and durations as people type and read them."""

import re
from datetime import UTC, datetime, timedelta

_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*([wdhms])\s*"
_LONGEST = timedelta(days=36500)


def now() -> datetime:
    return datetime.now(UTC)


def parse_duration(text: str) -> timedelta:
    """Parse `90s`, `2h`, `1h30m` or `7d`. Raises ValueError."""
    typed = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", typed):
        raise ValueError(f"{text!r} is not a duration such as 90s, 2h, 1h30m or 7d")
    seconds = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, typed))
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f"{text!r} is longer than 100 years")
    return timedelta(seconds=seconds)


def parse_time(text: str, *, past: bool = False) -> datetime:
    """Parse ISO 8601, local unless it has an offset, or a duration from now (ago, with `past`)."""
    if re.match(_PART, text.strip().lower()):
        return now() + parse_duration(text) * (-1 if past else 1)
    try:
        return datetime.fromisoformat(text.strip().upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!r} is not a time such as 2026-03-01T09:00 or a duration such as 2h"
        ) from None


def parse_deadline(text: str) -> datetime:
    """Parse a time as `parse_time` does, but let a bare date last until the end of its day."""
    moment = parse_time(text)
    is_a_day = re.fullmatch(r"\d{4}-\d\d-\d\d", text.strip())
    return parse_time(f"{text.strip()}T23:59:59") if is_a_day else moment


def parse_upcoming(text: str) -> datetime:
    """Parse a time as `parse_time` does, or a time of day such as `07:00` or `7am` as its next."""
    clock = re.fullmatch(r"(\d\d?)(?:[:.](\d\d))? ?([ap]m)?", text.strip().lower())
    if not (clock and (clock[2] or clock[3])):
        if (moment := parse_time(text)) <= now():
            raise ValueError(f"{text!r} is not in the future")
        return moment
    if int(clock[1]) > (12 if clock[3] else 23) or int(clock[2] or 0) > 59:
        raise ValueError(f"{text!r} is not a time of day, such as 07:00 or 7am")
    hour = int(clock[1]) % 12 + 12 * (clock[3] == "pm") if clock[3] else int(clock[1])
    # Without a zone, so that a night in which the clocks change still ends at that time of day.
    local = now().astimezone().replace(tzinfo=None)
    moment = local.replace(hour=hour, minute=int(clock[2] or 0), second=0, microsecond=0)
    return (moment if moment > local else moment + timedelta(days=1)).astimezone(UTC)


def short_duration(span: timedelta) -> str:
    """Return a span in its two largest units: `45s`, `3h`, `2d 4h`."""
    left = int(abs(span.total_seconds()))
    parts: list[str] = []
    for unit in "dhms":
        count, left = divmod(left, _UNITS[unit])
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0s"


def relative(moment: datetime) -> str:
    """Return a moment as `3h ago` or `in 2d`."""
    span = now() - moment
    return f"{short_duration(span)} ago" if span >= timedelta() else f"in {short_duration(span)}"
