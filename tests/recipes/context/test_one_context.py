"""The briefs, the packet and the lane pack all render one reading of a task."""

import re
import shlex

import pytest

from notifications.waits.ledger import facts_of
from recipes.context.brief import builder_brief
from recipes.context.reading import RULES_BUDGET, TaskContext
from recipes.loop.review import review_brief
from tasks.records.backlog import get_task
from tasks.workspace.actors import Actor, StepActor
from tests.recipes.loop.conftest import Agent
from tests.support.proof import shop

__all__ = ["shop"]

MEMORY = "memory update --track auth --owner coordinator --review-by 14d"
BY_BUILDER = "(Added by builder, a contributor) "


@pytest.fixture
def run(fairway):
    """Runs a command as a role. T-1 is a part of EPIC, whose track has one decision."""

    def run(line, role="coordinator"):
        return fairway("--as", role, *shlex.split(line))

    run(f"{MEMORY} --decision 'By account'")
    run("add EPIC --title Accounts --track auth")
    run("add T-1 --title Limit --parent EPIC --target-paths src/")
    return run


def rules(task_id="T-1"):
    return [rule.line for rule in TaskContext(get_task(task_id)).rules]


def brief():
    return builder_brief(Actor("builder"), facts_of(get_task("T-1")), None, set())


def review():
    return review_brief(Actor("reviewer"), facts_of(get_task("T-1"))).text


def commands_in(text):
    return set(
        re.findall(r"(?m)fairway (?:submit|check|run|route|record|scope|ask|add)[^`\n]*", text)
    )


@pytest.mark.slow
def test_the_brief_the_packet_and_the_pack_agree(shop):
    agent = Agent(shop, "one")
    shop(f"{MEMORY} --decision 'Limit by account, never by address' --decision 'Count in Redis'")
    shop("add T-1 --title 'Store the counts' --track auth")
    agent("next")
    agent.hand_in({"src/store.py": "x\n"}, "Keeps a count for each account, for ten minutes.")
    shop("review T-1 --approve", role="reviewer")
    shop.squash(agent.branch)
    shop("sync")
    own = ["Limit sign-ins", "Count the failures.", "The sixth try gets 429"]
    shop(
        "add T-2 --track auth --depends-on T-1 --target-paths src/ --must-not-touch db/",
        *["--title", own[0], "--notes", own[1], "--acceptance", own[2], "--check", "sh lint.sh"],
    )
    shop("packet context T-2 --owned src/app.py --stop-condition 'The schema changes' --record")

    start, again = agent("next")["text"], agent("next")["text"]
    packet = shop("packet context T-2")["text"]
    pack = shop("pack show lane", agent.branch)["text"]

    submit = "fairway submit T-2 --summary '<what you did>' --as builder"
    standard = [own[0], own[2], "Decided: Count in Redis", "The schema changes"]
    for text in (start, packet, pack):
        for part in (*standard, own[1], "`src/app.py`", "`db/`", "`sh test.sh`", "`sh lint.sh`"):
            assert part in text
        assert "`src/`" not in text
        assert "for ten minutes. Changed: `src/store.py`" in text
    assert commands_in(packet) == commands_in(start) >= commands_in(pack) == {submit}
    assert packet.endswith(f"```sh\n{submit}\n```\n")
    assert "None given" not in packet
    assert len(start) - len("".join(own)) < 2500

    agent.hand_in({"src/app.py": "x\n", "lint.sh": ""})
    reviewed = shop("review T-2", role="reviewer")["text"]
    shop("review T-2 --changes -m 'Off by one'", role="reviewer")
    revise = agent("next")["text"]
    for text in (again, reviewed):
        assert [part for part in standard if part not in text] == []
    assert "Decided: Count in Redis" in revise
    for text in (
        revise,
        shop("packet context T-2")["text"],
        shop("pack show lane", agent.branch)["text"],
    ):
        assert "Off by one" in text
        assert {command for command in commands_in(text) if "submit" in command} == {submit}


def test_what_the_crew_holds_is_handed_in_with_a_plain_submit(run):
    task = get_task("T-1")
    task.owner, task.seat = "builder", StepActor("builder", builds="T-1").seat

    assert TaskContext(task).commands.submit == "fairway submit T-1 --summary '<what you did>'"


def test_only_an_active_memory_counts_and_a_child_has_its_parents(run):
    run("memory append --track auth --blocker Legal --open-question Why? --decision Redis")
    assert rules() == [
        *["Decided: Redis", "Decided: By account", "Blocker: Legal", "Open question: Why?"]
    ]

    run("memory disposition --track auth --state archived --reason Over")
    assert rules() == []


def test_a_persons_answers_nearby_come_newest_first(run):
    run("add SIBLING --title S --parent EPIC --track other")
    run("add UNCLE --title U --track AUTH")
    run("add HEADING --title H --parent UNCLE")
    run("add COUSIN --title C --parent HEADING")
    run("add STRANGER --title X --parent UNCLE --track other")
    for task in ("SIBLING", "COUSIN", "STRANGER"):
        run(f"answer {run(f'ask {task} Which?', 'builder')['id']} 'For {task}'")
    run(f"answer {run('ask COUSIN How? --to reviewer', 'builder')['id']} Anyhow", "reviewer")

    assert rules()[1:] == [
        'Answered: "Which?" on COUSIN, by coordinator: For COUSIN',
        'Answered: "Which?" on SIBLING, by coordinator: For SIBLING',
    ]


def test_each_list_of_a_packet_stands_until_a_later_packet_sets_it(run):
    run("packet context T-1 --risk Old --non-goal UI --deviation-rule Ask --record")
    run("packet context T-1 --risk New --deviation-rule '' --record")
    run("packet context T-1 --risk Unrecorded")

    assert rules() == ["Not a goal: UI", "Decided: By account", "Risk: New"]
    assert run("packet context T-1")["risks"] == ["New"]


@pytest.mark.parametrize(
    ("line", "added"),
    [
        ("memory update --track auth --decision Skip --review-by 9d", "Decided: Skip"),
        ("memory append --track auth --decision Skip", "Decided: Skip"),
        ("memory disposition --track auth --state archived --reason x", ""),
        ("packet context T-1 --stop-condition Never --record", "Stop and ask if: Never"),
        ("packet context T-1 --stop-condition '' --owned src/ --record", ""),
        ("update T-1 --track mine", ""),
        ("update T-1 --parent ''", ""),
        ("update EPIC --track ''", ""),
    ],
)
def test_a_contributor_cannot_loosen_what_its_reviewer_is_shown(run, line, added):
    run("packet context T-1 --stop-condition Schema --owned src/a.py --record")
    run("claim T-1", "builder")

    run(line, "builder")

    standard = ["Stop and ask if: Schema", "Decided: By account"]
    assert rules() == standard + ([BY_BUILDER + added] if added else [])
    text = review()
    assert "".join(f"- {rule}\n" for rule in rules()) in text
    assert "Change only: `src/a.py`" in text
    assert ("What a contributor added excuses nothing." in text) == bool(added)


def test_an_answer_from_a_contributor_says_so(run):
    run("claim T-1", "builder")
    run(f"answer {run('ask T-1 Tests? --to builder', 'reviewer')['id']} None", "builder")

    assert "Answer from builder, a contributor: None" in review()


def test_a_review_of_the_memory_settles_what_a_contributor_did(run):
    run("claim T-1", "builder")
    run("memory update --track auth --decision Redis", "builder")
    run("memory update --track auth --review-by 30d")
    assert rules() == ["Decided: Redis"]

    run("memory disposition --track auth --state archived --reason Over")
    run("memory disposition --track auth --state active --reason Mine", "builder")
    assert rules() == [f"{BY_BUILDER}Decided: Redis"]


def test_what_does_not_fit_is_cut_from_the_least_important_end(run):
    run("packet context T-1 --stop-condition Schema --record")
    run("memory append --track auth " + " ".join(f"--decision {n}{'x' * 200}" for n in range(99)))
    run("claim T-1", "builder")
    run("memory append --track auth --decision Mine", "builder")

    shown = brief().partition("## Decisions and rules\n\n")[2].partition("\n\n")[0]

    assert shown.startswith("- Stop and ask if: Schema\n- Decided: 98x")
    assert shown.endswith("- 78 more are left out. Read all with `fairway packet context T-1`.")
    assert len(shown) < RULES_BUDGET + 100
    assert shown in review()
    packet = run("packet context T-1")["text"]
    assert [rule for rule in rules()[1:] if rule not in packet] == []


def test_a_plans_steps_reach_the_brief_whole_or_say_where_the_rest_is(run, fairway):
    step = "Step {0}\n\n```python\ndef step_{0}():\n    pass\n\n\nstep_{0}()\n```"
    notes = "\n\n".join(map(step.format, range(200)))
    fairway("update", "T-1", "--notes", notes)
    assert notes in brief()

    fairway("update", "T-1", "--notes", "\n\n".join(map(step.format, range(900))))
    assert "left out …] Read them with `fairway task-detail T-1`." in brief()
    assert "def step_450():" in fairway.text("task-detail", "T-1").out


def test_why_it_was_given_up_reaches_the_next_builder(run):
    run("claim T-1", "builder")
    run("set-status T-1 todo --reason 'The lock deadlocks'", "builder")

    for text in (brief(), run("packet context T-1")["text"]):
        assert "- builder moved it from in_progress to todo: The lock deadlocks" in text


def test_a_part_that_is_split_off_is_held_to_the_same_packet(run):
    run("packet context T-1 --stop-condition Schema --risk Load --record")
    run("claim T-1", "builder")
    run("add T-2 --split-from T-1 --title Half", "builder")
    run("add T-3 --split-from T-2 --title Quarter", "builder")
    run("packet context T-3 --stop-condition '' --record", "builder")
    run("packet context T-3 --risk Speed --record")
    assert rules("T-3") == ["Stop and ask if: Schema", "Decided: By account", "Risk: Speed"]


def test_a_brief_names_the_earlier_tasks_that_it_has_no_room_for(run):
    for number in range(1, 11):
        run(f"add P-{number} --title Part --parent T-1")
    assert (
        "- P-8 (todo): Part\n- Also P-9, P-10. Read one as in `fairway task-detail P-9`." in brief()
    )
