import time
from datetime import timedelta

import pytest

from tasks.core.times import parse_time, short_duration


@pytest.fixture
def in_amsterdam():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Amsterdam")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("typed", "utc"),
    [
        ("90s", "2026-03-02T09:01:30"),
        ("1H 30M", "2026-03-02T10:30:00"),
        ("7d", "2026-03-09T09:00:00"),
        ("2026-07-01T12:00", "2026-07-01T10:00:00"),
        ("2026-01-01", "2025-12-31T23:00:00"),
        ("2026-07-01 12:00z", "2026-07-01T12:00:00"),
        ("2026-07-01T12:00-04:00", "2026-07-01T16:00:00"),
    ],
)
def test_a_time_is_a_duration_from_now_or_local_unless_it_says(clock, in_amsterdam, typed, utc):
    assert parse_time(typed).isoformat() == f"{utc}+00:00"


@pytest.mark.parametrize(
    "typed", ["soon", "5", "2h soon", "01/02/2026", "999999999w", "0001-01-01"]
)
def test_anything_else_is_an_error_that_quotes_it(in_amsterdam, typed):
    with pytest.raises(ValueError, match=f"^'{typed}' is"):
        parse_time(typed)


def test_a_duration_shows_its_two_largest_units():
    spans = [0, 59, 3600, 3660, 90061, 86460]
    shown = [short_duration(timedelta(seconds=span)) for span in spans]
    assert shown == ["0s", "59s", "1h", "1h 1m", "1d 1h", "1d"]
