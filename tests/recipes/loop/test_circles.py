"""A task that goes round in circles stops, and its builder does other work."""

import pytest

from tests.recipes.loop.conftest import Agent
from tests.support.hooks import hook
from tests.support.paste import acting, paste

pytestmark = pytest.mark.slow


def plan(shop):
    return shop("coordinator plan --task T-1")["items"]


@pytest.fixture
def rejected(shop, agent):
    shop("add T-1 --title First --target-paths src/")
    agent("next")
    agent.hand_in({"src/new.py": "new\n"})
    said = shop("review T-1 --reject -m 'Wrong approach'", role="reviewer")["text"]
    assert said.startswith("T-1 is escalated.")
    [row] = plan(shop)
    return row


def test_the_third_round_goes_to_the_coordinator_and_the_builder_moves_on(shop, agent):
    shop("add T-1 --title First --target-paths src/")
    shop("add T-2 --title Second --target-paths src/")
    for reason in ("Slow", "Still slow", "Now wrong"):
        assert agent("next")["task_id"] == "T-1"
        agent.hand_in({"src/new.py": reason})
        shop("review T-1 --changes -m", reason, role="reviewer")
    [row] = plan(shop)
    assert (row["kind"], row["owner"], row["decision"]) == ("escalated", "coordinator", True)
    assert row["text"] == (
        "It was sent back 3 times. Round 1: reviewer (“Slow”). "
        "Round 2: reviewer (“Still slow”). Round 3: reviewer (“Now wrong”)."
    )
    agent.tree.commit({"src/new.py": "One more try"})
    assert hook("Stop", agent.tree.path) is None
    assert shop("next", role="reviewer")["kind"] == "idle"
    step = agent("next")
    assert (step["kind"], step["task_id"]) == ("start", "T-2")

    assert paste(row["command"]) == 0
    step = agent("next")
    assert (step["kind"], step["task_id"], "Now wrong" in step["text"]) == ("revise", "T-1", True)


def test_a_builder_cannot_give_itself_more_rounds(shop, agent, rejected):
    def refusal(line, role="builder"):
        return shop(line, at=agent.tree, role=role, status=1)["code"]

    assert "T-1 waits for the coordinator to decide" in agent("next")["text"]
    agent.tree.commit({"src/new.py": "again\n"})
    for line in (f"wait ack {rejected['id']}", "submit T-1", "route review T-1"):
        assert {refusal(line), refusal(line, "coordinator")} == {"not_coordinator"}
    agent("release T-1")
    assert refusal("claim T-1") == "task_not_ready"
    assert "T-1 is escalated to the coordinator" in agent("next")["text"]
    [row] = plan(shop)
    assert (row["id"], len(acting(row))) == (rejected["id"], 2)


def test_the_queue_can_escalate_an_approved_task(shop, configure):
    configure("[coordinator]\nmax_rounds = 1")
    shop.approved()
    shop.main.commit({"test.sh": "! ls src/new.py\n"})
    shop("queue test", status=1)
    [row] = plan(shop)
    assert "Round 1: the queue (“merged onto main, the check tests fails" in row["text"]
    assert paste(row["command"]) == 0
    assert shop.builder("next")["kind"] == "revise"


def test_a_release_gives_it_to_another_builder(shop, agent, rejected):
    assert paste(acting(rejected)[1]) == 0
    assert "T-1 was released for another builder" in agent("next")["text"]
    step = Agent(shop, "two")("next")
    assert (step["task_id"], "Wrong approach" in step["text"]) == ("T-1", True)


@pytest.mark.parametrize(
    ("line", "free"),
    [
        ("ask T-1 Which?", ["T-2"]),
        ("set-status T-1 blocked --reason 'No key'", ["T-2"]),
        ("ask T-1 Why? --to builder", []),
    ],
)
def test_a_task_that_waits_for_a_person_locks_no_paths(shop, line, free):
    shop.start("--target-paths", "src/")
    shop("add T-2 --title Second --target-paths src/")
    shop(line, role="reviewer")
    assert [row["id"] for row in shop("ready --parallel")["items"]] == free
