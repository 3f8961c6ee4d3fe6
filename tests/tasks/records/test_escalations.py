"""What counts as a round, and when the rounds come to the coordinator."""

import pytest

from tasks.actions.status import allow_more_rounds
from tasks.models import CrewEscalation, QueueResult, QueueRun, Review, Submission
from tasks.records.backlog import get_task
from tasks.records.escalations import escalated_tasks, escalation_of
from tasks.store.transaction import write
from tasks.workspace.actors import Actor


def rounds_after(story):
    """Record steps such as `ui changes a`, and return who objected in each round, if escalated."""
    task = get_task("T-1")
    with write(Actor("coordinator")) as writer:
        for step in story.split(", "):
            match step.split():
                case ["submit"]:
                    writer.append(Submission(task=task))
                case ["allow"]:
                    allow_more_rounds(writer, task, "Go on.")
                case ["queue" | "broken-main" as who, state, commit]:
                    failure = "main itself fails" if who == "broken-main" else ""
                    run = writer.append(QueueRun(main="0" * 40, main_failure=failure))
                    writer.append(QueueResult(task=task, run=run, state=state, commit=commit * 40))
                case [domain, verdict, commit]:
                    said = {"reviewer": domain, "domain": domain, "verdict": verdict}
                    writer.append(Review(task=task, commit=commit * 40, **said))
    found = escalation_of(task)
    assert escalated_tasks() == (["T-1"] if found else [])
    return found and ["+".join(row.by for row in objections) for objections in found.rounds]


@pytest.fixture(autouse=True)
def task(fairway):
    fairway("add", "T-1", "--title", "Work", "--review-domains", "ui,db")


TWO = "ui changes a, ui changes b"


@pytest.mark.parametrize(
    ("story", "rounds"),
    [
        (TWO, None),
        (f"{TWO}, ui changes c", ["ui", "ui", "ui"]),
        ("ui reject a", ["ui"]),
        ("ui reject a, ui changes a", ["ui+ui"]),
        ("ui reject a, db approve a", ["ui"]),
        ("ui reject a, ui approve a", None),
        # Any number of objections to one commit are one round, also if one comes late.
        (f"{TWO}, db changes b, db changes a, ui changes b", None),
        ("queue failed a, queue failed a, queue conflict a", None),
        (
            "ui changes a, db changes a, queue failed b, queue conflict c",
            ["ui+db", *["the queue"] * 2],
        ),
        ("ui changes a, submit, ui changes a, submit, ui changes a", ["ui", "ui", "ui"]),
        (f"{TWO}, queue held c", None),
        (f"{TWO}, broken-main failed c", None),
        (f"{TWO}, queue failed c, queue passed c", None),
        (f"{TWO}, adviser changes c", None),
        (f"{TWO}, ui changes c, ui approve d", None),
        ("ui reject a, allow, db changes a, ui changes b, ui changes c", None),
        (f"ui reject f, allow, {TWO}, ui changes c", ["ui"] * 4),
        ("ui reject a, allow, ui reject b", ["ui", "ui"]),
    ],
)
def test_which_rounds_escalate_a_task(story, rounds):
    assert rounds_after(story) == rounds


def test_the_limit_is_a_setting_and_a_finished_task_is_not_escalated(fairway, configure):
    configure("[coordinator]\nmax_rounds = 1")
    assert rounds_after("ui changes a") == ["ui"]
    fairway("set-status", "T-1", "cancelled")
    assert escalated_tasks() == []


def test_a_task_that_only_the_crew_gave_up_on_is_escalated(fairway):
    with write(Actor("coordinator")) as writer:
        writer.append(CrewEscalation(task=get_task("T-1"), reason="It failed twice."))
    assert escalated_tasks() == ["T-1"]
    assert escalation_of(get_task("T-1")).cause.reason == "It failed twice."


def test_a_person_who_asks_for_review_again_allows_more_rounds(fairway):
    rounds_after("ui reject a")
    fairway("route", "review", "T-1")
    assert escalated_tasks() == []
