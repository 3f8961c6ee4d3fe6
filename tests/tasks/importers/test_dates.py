import time
from datetime import UTC

import pytest

from tasks.importers.dates import AmbiguousDate, DateOrder, parse_date


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2026-01-05T09:00:00.123456789-08:00", "2026-01-05 17:00"),
        ("2026-1-5 9:30 UTC", "2026-01-05 09:30"),
        ("2026/01/05", "2026-01-05 00:00"),
        ("05/Jan/26 9:15 PM", "2026-01-05 21:15"),
        ("05/Jan/26 12:15 AM", "2026-01-05 00:15"),
        ("Mon Jan 05 2026 10:00:00 GMT+0100 (Central European Time)", "2026-01-05 09:00"),
        ("Monday, 5th January 2026", "2026-01-05 00:00"),
        ("January 5, 2026 14:00", "2026-01-05 14:00"),
        ("25.01.2026", "2026-01-25 00:00"),
        ("1/25/26 8:00", "2026-01-25 08:00"),
        ("02/02/2026", "2026-02-02 00:00"),
    ],
)
def test_spellings(text, moment):
    assert f"{parse_date(text, None, UTC):%Y-%m-%d %H:%M}" == moment


def test_day_and_month_are_never_guessed():
    with pytest.raises(AmbiguousDate):
        parse_date("01/02/2026", None, UTC)
    assert parse_date("01/02/2026", DateOrder.DMY, UTC).month == 2
    assert parse_date("01/02/2026", DateOrder.MDY, UTC).month == 1


@pytest.mark.parametrize(
    "text", ["soon", "46027", "31/31/2026", "2026-02-30", "9999-12-31T23:00-05"]
)
def test_what_is_no_date(text):
    with pytest.raises(ValueError, match="is not a date"):
        parse_date(text, None, UTC)


@pytest.mark.parametrize("others", [[], ["2026-01-25", "25/Jan/26"], ["25/01/2026", "01/25/2026"]])
def test_an_ambiguous_file_is_refused(load, stored, others):
    sheet = "title,due\n" + "".join(f"Work,{date}\n" for date in ["01/02/2026 12:00Z", *others])
    message = load(sheet, name="a.csv", status=1)["message"]
    assert message.startswith("a.csv, line 2: Its due, '01/02/2026 12:00Z', may have its day")
    assert ("--date-order dmy" in message, stored()) == (True, {})
    load(sheet, "--date-order", "mdy", name="a.csv")
    assert stored()["T-1"]["due"] == "2026-01-02T12:00:00Z"


@pytest.mark.parametrize(("other", "day"), [("25.01.2026", "02-01"), ("1/25/26 8:00", "01-02")])
def test_another_date_in_the_file_settles_the_order(load, stored, other, day):
    load([{"title": "A", "due": "01/02/2026 12:00Z"}, {"title": "B", "created": other}])
    assert stored()["T-1"]["due"] == f"2026-{day}T12:00:00Z"


@pytest.fixture
def in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("day", "due"),
    [
        ("2026-01-05", "2026-01-06T04:59:59Z"),
        ("2026-03-08", "2026-03-09T03:59:59Z"),  # It has 23 hours.
        ("2026-11-01", "2026-11-02T04:59:59Z"),  # It has 25.
    ],
)
def test_a_task_that_is_due_on_a_day_has_until_its_end(in_new_york, load, stored, day, due):
    load([{"title": "A", "due": day}])
    assert stored()["T-1"]["due"] == due


def test_a_day_that_ends_after_the_last_date_is_left_out(in_new_york, load, stored):
    [warning] = load([{"title": "A", "due": "9999-12-31"}])["warnings"]
    assert warning["message"].startswith("Its due was left out: '9999-12-31' is not a date")
    assert stored()["T-1"]["due"] is None
