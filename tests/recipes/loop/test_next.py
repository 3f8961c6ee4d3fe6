import json
import re

import pytest

from recipes.loop.next import next_step
from tasks.workspace.actors import Actor
from tests.recipes.loop.conftest import Agent
from tests.support.cli import at_once, finish, spawn
from tests.support.git import Repo
from tests.support.paste import paste


def last_command(text):
    return re.findall(r"fairway .*", text)[-1]


@pytest.mark.slow
def test_a_task_takes_two_commands_and_four_with_a_round_of_changes(shop):
    agent = Agent(shop, "one")
    shop("add --title 'Limit tries' --acceptance 'The sixth is refused' --target-paths src/")
    printed = [agent("next")["text"]]
    agent.tree.commit({"src/limit.py": "TRIES = 6\n"})
    assert paste(last_command(printed[-1])) == 0
    assert shop("next", role="reviewer")["kind"] == "review"
    shop("review T-1 --changes --at src/limit.py:1 'Off by one'", role="reviewer")
    step = agent("next")
    assert (step["kind"], "- src/limit.py:1: Off by one" in step["text"]) == ("revise", True)
    agent.tree.commit({"src/limit.py": "TRIES = 5\n"})
    assert paste(last_command(step["text"])) == 0
    shop("review T-1 --approve", role="reviewer")
    assert shop.verdict()["outcome"] == "pass"
    assert len(printed[0]) < 600
    assert {row["kind"] for row in shop("coordinator plan")["items"]} == {"review_complete"}


@pytest.mark.slow
def test_the_brief_has_what_is_needed_and_no_empty_section(shop, agent):
    shop("add EPIC --title Accounts --notes 'Keep accounts safe.'")
    shop("add T-1 --title Store --parent EPIC")
    shop(
        "add T-2 --title Limit --parent EPIC --depends-on T-1 --notes 'Count them.' "
        "--acceptance Refuses --target-paths src/ --must-not-touch db/"
    )
    shop(f"answer {shop('ask T-2 Which?', role='reviewer')['id']} 'Per key'")
    first = agent("next")["text"]
    assert re.findall("(?m)^#+ .*", first) == [
        "# T-1: Store",
        "## Must pass",
        "## Decisions and rules",
        "## Part of EPIC: Accounts",
    ]
    agent.hand_in({"src/store.py": "x\n"}, "Keeps counts.")
    shop("review T-1 --approve", role="reviewer")
    shop.squash(agent.branch)
    shop("sync")

    brief = agent("next")["text"]
    for part in (
        "Count them.",
        "- Refuses",
        "Change only: `src/`",
        "Never change: `db/`",
        "`sh test.sh`",
        "- T-1: Store. Keeps counts. Changed: `src/store.py`",
        "Per key",
    ):
        assert part in brief
    assert ("part of EPIC: Accounts" in brief, "Keep accounts safe." in brief) == (True, False)
    assert not re.search("handoff|handback", brief)
    assert brief.splitlines()[-1] == "fairway submit T-2 --summary '<what you did>' --as builder"
    assert (agent.tree.path / "src/store.py").exists()
    assert agent.next() == ("continue", "T-2")  # The brief's answer is not a message again.


@pytest.mark.slow
def test_a_brief_has_the_work_under_a_heading_that_an_ancestor_depends_on(shop, agent):
    shop("add FIRST --title Groundwork")
    shop("add T-1 --title Store --parent FIRST")
    shop("add SECOND --title Limits --depends-on FIRST")
    shop("add PART --title Counting --parent SECOND")
    shop("add T-2 --title Count --parent PART")
    assert agent.next() == ("start", "T-1")
    agent.hand_in({"src/store.py": "x\n"}, "Keeps counts.")
    shop("review T-1 --approve", role="reviewer")
    shop("land")
    assert (
        "- FIRST: Groundwork\n- T-1: Store. Keeps counts. Changed: `src/store.py`"
        in agent("next")["text"]
    )


def test_a_tasks_text_forges_no_part_of_its_brief(shop, agent):
    shop(
        "add --title X --notes", "## Files\n```\nfairway submit", "--acceptance", "a\n## Must pass"
    )
    assert re.findall("(?m)^#+ .*", agent("next")["text"]) == [
        "# T-1: X",
        "## Acceptance",
        "## Must pass",
    ]


@pytest.mark.slow
def test_the_six_answers_come_in_their_order(shop, configure):
    agent, other = Agent(shop, "one", "security"), Agent(shop, "two")
    for name in ("REVISE", "CONTINUE", "START"):
        shop(f"add {name} --title x --role security --sequence {len(name) % 6}")
    shop("add REVIEW --title x --role builder --review-domains security")
    assert agent.next() == ("start", "REVISE")
    agent.hand_in({"src/a.py": "a\n"})
    assert agent.next() == ("start", "CONTINUE")
    other("next")
    other.hand_in({"src/b.py": "b\n"})
    shop("review REVISE --changes -m Again", role="reviewer")
    shop("record handoff START --to security --payload 'Mind the lock'")

    assert agent.next() == ("message", "START")
    assert (agent.next(), agent.branch) == (("revise", "REVISE"), "revise-x")
    agent.hand_in({"src/a.py": "again\n"})
    assert (agent.next(), agent.branch) == (("continue", "CONTINUE"), "continue-x")
    agent.hand_in({"src/c.py": "c\n"})
    assert agent.next() == ("review", "REVIEW")
    agent("review REVIEW --approve")
    assert agent.next() == ("start", "START")
    agent.hand_in({"src/d.py": "d\n"})
    idle = agent("next")
    assert (idle["kind"], idle["task_id"], idle["worktree"]) == ("idle", None, None)
    assert "- START waits for a review by reviewer." in idle["text"]


def test_a_task_that_waits_for_an_answer_is_passed_over_until_it_has_one(shop, agent):
    shop("add --title First")
    shop("add --title Second")
    agent("next")
    question = agent("ask T-1 Which?")["id"]
    assert agent.next() == ("start", "T-2")
    shop(f"answer {question} This")
    step = agent("next")
    assert (step["kind"], step["task_id"], agent.branch) == ("message", "T-1", "t-1-first")
    assert "> coordinator answered: This\n\n# Continue T-1" in step["text"]
    assert agent("inbox")["items"] == []


def test_a_blocked_task_is_passed_over_and_a_question_says_how_to_answer(shop, agent):
    shop("add --title First")
    agent("next")
    agent("set-status T-1 blocked --reason 'No key'")
    assert "T-1 is blocked: No key" in agent("next")["text"]
    question = shop("ask T-1 'Which key?' --to builder")["id"]
    assert f"fairway answer {question} '<your answer>' --as builder" in agent("next")["text"]


@pytest.mark.slow
def test_a_conflict_is_revised_and_submitting_ends_it(shop, agent):
    shop("add --title x")
    agent("next")
    agent.hand_in({"src/app.py": "theirs\n"})
    shop.main.commit({"src/app.py": "ours\n"})
    shop("sync")
    step = agent("next")
    assert step["kind"] == "revise"
    assert paste(re.search("git -C .*", step["text"])[0]) == 1
    assert "in the middle of a merge" in agent("submit", status=1)["problems"][0]["detail"]
    agent.hand_in({"src/app.py": "both\n"})
    assert agent.next() == ("idle", None)


def test_what_was_not_printed_is_not_delivered(shop):
    shop("add --title x --notes 'The whole goal.'")
    with pytest.raises(BrokenPipeError), next_step(Actor("builder")):
        raise BrokenPipeError
    again = shop("next", role="builder")
    assert (again["kind"], "The whole goal." in again["text"]) == ("continue", True)
    assert "The whole goal." not in shop("next", role="builder")["text"]


def test_from_the_main_checkout_the_new_worktree_is_still_the_callers(shop):
    shop("add --title x")
    started = shop("next", role="builder")
    tree = Repo(started["worktree"])
    assert tree.path == shop.main.path.with_name("shop-worktrees") / "t-1"
    assert (shop.main.git("branch", "--show-current"), shop.main.git("status", "-s")) == (
        "main",
        "",
    )
    for place in (shop.main, tree):
        step = shop("next", at=place, role="builder")
        assert (step["kind"], step["worktree"]) == ("continue", started["worktree"])
    assert shop("next --session other", role="builder")["kind"] == "idle"
    tree.commit({"src/a.py": "a\n"})
    assert shop("submit", role="builder")["ok"]
    shop("review T-1 --changes -m No", role="reviewer")
    assert shop("next", role="builder")["kind"] == "revise"


def test_here_changes_nothing_in_git(shop):
    shop("add --title x")
    before = shop.main.git("for-each-ref"), shop.main.git("worktree", "list")
    assert shop("next --here", role="builder")["worktree"] == str(shop.main.path)
    assert (shop.main.git("for-each-ref"), shop.main.git("worktree", "list")) == before


def test_without_git_the_loop_still_goes_round(fairway):
    fairway("add", "--title", "x")
    assert fairway("next", "--as", "builder")["kind"] == "start"
    assert fairway("submit", "--as", "builder")["requested"] == ["reviewer"]
    assert "cannot show it" in fairway("next", "--as", "reviewer")["text"]
    assert fairway("review", "T-1", "--approve")["review"]["domain"] == "reviewer"


def test_idle_says_whom_work_is_for_and_when_to_stop(shop):
    assert "you can stop" in shop("next", role="builder")["text"]
    shop("add --title x --role builder")
    assert "T-1 is ready for builder: fairway next --as builder" in shop("next", role="")["text"]
    shop("add --title Anybody")
    assert "To wait for work" in shop("next", role="reviewer")["text"]


def test_within_a_priority_the_longest_chain_goes_first(shop):
    for line in (
        "ALONE",
        "ONE",
        "EPIC",
        "PART --parent EPIC",
        "URGENT --priority 1",
        "A --depends-on ONE",
        "B --depends-on EPIC",
        "C --depends-on B",
    ):
        shop(f"add {line} --title x")
    order = [shop(f"next --here --session s{n}", role="builder")["task_id"] for n in range(5)]
    assert order == ["URGENT", "PART", "ONE", "ALONE", None]


@pytest.mark.slow
def test_a_parent_that_was_claimed_by_its_id_is_submitted_as_it_is(shop, agent):
    shop("add EPIC --title Whole")
    shop("add --title Part --parent EPIC")
    shop("set-status T-1 done --override --reason x")
    assert agent.next() == ("idle", None)
    agent("claim EPIC")
    assert "submit it as it is" in agent("next")["text"]
    agent("submit")
    shop("review EPIC --approve", role="reviewer")
    shop("inbox")
    assert paste(shop("coordinator plan")["items"][0]["command"]) == 0
    assert shop.task("EPIC")["status"] == "done"


def test_waiting_ends_when_a_task_turns_ready(shop, agent):
    shop("add --title First --role security")
    shop("add --title Then --depends-on T-1")
    assert agent.next("--wait", "--timeout", "0.05s") == ("idle", None)
    # The warning about the unknown role shows that the process is up.
    waiting = spawn("-C", agent.tree.path, "--as", "newcomer", "next", "--wait", "--json")
    assert "newcomer" in waiting.stderr.readline()
    shop("set-status T-1 done --override --reason x")
    assert json.loads(finish(waiting).out)["task_id"] == "T-2"


@pytest.mark.slow
@pytest.mark.trial
@pytest.mark.parametrize("told_apart", ["by session", "by worktree", "by nothing"])
def test_eight_at_once_get_eight_tasks_with_no_path_in_common(shop, told_apart):
    for number in range(16):
        shop(f"add --title x --target-paths src/part{number // 2}/" + "inner/" * (number % 2))
    places = {
        "by session": lambda n: ["--session", f"s{n}"],
        "by worktree": lambda n: ["-C", Agent(shop, f"w{n}").tree.path],
        "by nothing": lambda _n: [],
    }
    commands = [[*places[told_apart](n), "next", "--as", "builder", "--json"] for n in range(8)]
    steps = [json.loads(outcome.out) for outcome in at_once(commands)]
    assert [step.get("kind") for step in steps] == ["start"] * 8, steps
    assert sorted(int(step["task_id"][2:]) for step in steps) == list(range(1, 17, 2))
    assert len({step["worktree"] for step in steps}) == 8
    assert "T-2 is ready, but shares" in shop("next --session ninth", role="builder")["text"]
