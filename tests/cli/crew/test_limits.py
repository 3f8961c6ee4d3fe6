"""When the crew stops with a run, a task or a client, on steps that the test makes up."""

from datetime import timedelta

import pytest

from cli.crew.limits import (
    dollars_left,
    end_of_pause,
    limit_reached,
    reason_to_drop,
    reason_to_give_up,
)
from recipes.loop.steps import step_to_start
from tasks.actions.crew import end_step, escalate, pause_client, start_run, start_step
from tasks.core import times
from tasks.models import CrewRun, Step, StepStart
from tasks.records.crew import step_rows
from tasks.workspace.actors import Actor
from tasks.workspace.config import Crew


@pytest.fixture
def add(fairway):
    """Records a step for each `task ending outcome`, and returns all that there are."""
    for _ in range(3):
        fairway("add", "--title", "Work")
    run = start_run(CrewRun(agents=[], budget_usd=1, max_tokens=1))

    def record(*steps, client="sh", **fields):
        for words in steps:
            task, ending, outcome, *_ = [*words.split(), "nothing"]
            start = StepStart(run=run, task_id=f"T-{task}", kind="continue", client=client)
            start_step(Actor("builder"), start)
            end_step(Actor("builder"), Step(start=start, ending=ending, outcome=outcome, **fields))
        return step_rows(Step.objects.all())

    record.run = run
    return record


def test_a_run_stops_at_its_dollars_its_tokens_or_its_steps(add):
    steps = add("1 exited", "2 exited", cost_usd=1, output_tokens=30, cached_tokens=900)
    assert limit_reached(Crew(budget_usd=2.01, max_tokens=61, max_steps=3), steps, 2) is None
    limits = (Crew(budget_usd=2), Crew(max_tokens=60), Crew(max_steps=2))
    assert [limit_reached(own, steps, 2)[0] for own in limits] == ["budget", "budget", "max_steps"]
    assert [dollars_left(Crew(budget_usd=usd), steps, "T-1") for usd in (3, 25)] == [1, 4]


def test_a_step_of_claude_code_that_was_cut_off_counts_as_its_cap_against_the_run(add):
    add("1 silent", client="codex")
    add("1 timed_out", client="claude", cost_usd=1)
    steps = add("2 silent", "3 timed_out", "3 crashed", client="claude")
    assert limit_reached(Crew(budget_usd=12), steps, 5) is None
    assert dollars_left(Crew(budget_usd=12), steps, "T-2") == 1
    assert limit_reached(Crew(budget_usd=11), steps, 5) == (
        "budget",
        "The run's budget of $11.00 may be spent. Claude Code was ended before it gave a cost in "
        "2 steps, and such a step counts as $5.00.",
    )
    assert reason_to_give_up(Crew(), "T-2") == ""


def test_an_escalation_says_what_went_wrong(add):
    add(*["1 exited"] * 3)
    add(*["2 not_started"] * 3, detail="The set-up failed.")
    assert [reason_to_give_up(Crew(), task) for task in ("T-1", "T-2")] == [
        "3 steps in a row got nowhere. The last stopped without submitting.",
        "it could not be started: The set-up failed.",
    ]


@pytest.mark.parametrize(
    ("steps", "gives_up"),
    [
        (["1 crashed", "1 silent", "1 timed_out"], True),
        (["1 exited", "1 limited", "1 not_started", "1 exited asked", "1 exited"], True),
        (["1 crashed", "1 crashed", "2 crashed"], False),
        (["1 exited asked", "1 exited answered"] * 3, False),
        (["1 exited asked", "1 exited answered"] * 4, True),
        (["1 exited", "1 exited", "1 crashed submitted", "1 exited"], False),
        (["1 exited", "1 exited", "1 limited", "1 interrupted", "1 unusable", "1 capped"], False),
    ],
)
def test_three_attempts_in_a_row_are_the_last(add, steps, gives_up):
    add(*steps)
    assert bool(reason_to_give_up(Crew(), "T-1")) == gives_up


def test_the_failures_of_a_dropped_client_are_no_attempts(add):
    add(*["1 crashed"] * 3)
    pause_client(add.run, "sh", None, "It is broken.")
    assert reason_to_give_up(Crew(), "T-1") == ""


def test_an_escalated_task_that_never_started_goes_on_after_an_ack(add, fairway, repo):
    add("1 not_started", cost_usd=5)
    reason = reason_to_give_up(Crew(), "T-1")
    assert reason == "its steps cost $5.00, and its budget is $5.00."
    assert [escalate("T-1", reason), escalate("T-1", reason)] == [True, False]

    def first():
        return step_to_start(lambda _role: "builder", set(), set()).task_id

    assert first() == "T-2"
    [row] = fairway.items("coordinator", "plan", "--kind", "escalated")
    fairway(*row["commands"][0]["command"].split()[1:])
    assert (first(), reason_to_give_up(Crew(), "T-1")) == ("T-1", "")


def test_a_review_that_ends_an_escalation_gives_new_attempts(add, fairway):
    add(*["1 crashed"] * 3)
    escalate("T-1", "It got nowhere.")
    fairway("record", "review", "T-1", "--verdict", "changes", "--as", "reviewer")
    assert reason_to_give_up(Crew(), "T-1") == ""


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (["1 crashed"] * 3, ""),
        (["1 crashed", "2 crashed"] * 2, "on every task it crashed"),
        (["1 crashed", "2 silent"] * 2, ""),
        (["3 exited submitted", *["1 crashed", "2 crashed"] * 2], ""),
        (["3 exited asked", *["1 silent", "2 silent", "3 silent"] * 2], "on every task it went"),
        (["1 exited", "2 exited"] * 2, ""),
        (["1 exited", "2 exited", "3 exited"] * 2, "on every task it ended with nothing done"),
        (["3 exited asked", *["1 timed_out", "2 timed_out", "3 timed_out"] * 2], ""),
    ],
)
def test_a_client_that_fails_alike_on_every_task_is_dropped(add, steps, reason):
    found = reason_to_drop(Crew(), add(*steps))
    assert (found.startswith(reason), bool(found)) == (True, bool(reason))


def test_a_pause_ends_when_the_client_says_or_else_grows(clock, add):
    def seconds(steps):
        return (end_of_pause(steps) - times.now()).total_seconds()

    assert [seconds(add("1 limited")) for _ in range(9)] == [
        *(15, 30, 60, 120, 240, 480, 960, 1800, 1800)
    ]
    assert seconds(add("1 exited", "1 limited", resets_at=times.now())) == 15
    assert seconds(add("1 limited", resets_at=times.now() + timedelta(hours=2))) == 7200
