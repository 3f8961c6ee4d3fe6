from datetime import date, timedelta

import pytest

from fairway_site.dashboard.charts import columns, cost_columns, span_rows
from tasks.records.crew import Spend


def days(*values):
    return [(date(2026, 3, 1) + timedelta(days=n), one) for n, one in enumerate(values)]


@pytest.mark.parametrize(("highest", "top"), [(1, 2), (3, 4), (10, 10), (17, 20), (101, 120)])
def test_the_scale_ends_on_a_round_number(highest, top):
    assert columns(["done"], days([highest]), levels=False).scale == [f"{top}", f"{top // 2}", "0"]


def test_series_are_stacked():
    [bar] = columns(["todo", "review", "blocked"], days([2, 0, 1]), levels=True).bars
    assert bar.parts == [("todo", "0.00%", "50.00%"), ("blocked", "50.00%", "25.00%")]


@pytest.mark.parametrize(("levels", "figure"), [(False, 7), (True, 4)])
def test_a_long_period_sums_counts_and_samples_levels(levels, figure):
    bars = columns(["done"], days(*[[3], [4]] * 60), levels=levels).bars
    assert (len(bars), bars[0].summary) == (60, f"2026-03-01 to 2026-03-02: {figure} done")


def test_a_cost_that_is_not_known_is_not_drawn_as_none():
    period = [day for day, _ in days(*range(4))]
    spends = [Spend(2, 0, 0, 0.3, 0), Spend(2, 0, 0, 0.15, 1), Spend(1, 0, 0, None, 1)]

    chart = cost_columns(period, dict(zip(period, spends, strict=False)))

    assert chart.scale == ["$0.30", "$0.15", ""]
    assert [(bar.summary[12:], bar.parts, bar.is_unknown) for bar in chart.bars] == [
        ("$0.30 · 2 steps", [("whole cost", "0.00%", "100.00%")], False),
        ("$0.15 or more · 2 steps", [("at least", "0.00%", "50.00%")], False),
        ("not reported · 1 step", [], True),
        ("no steps", [], False),
    ]


def test_spans_of_no_time_draw_nothing():
    assert span_rows([("reviewer", 0, 0)]).bars[0][:3] == ("reviewer", "0s · 0s", [])
