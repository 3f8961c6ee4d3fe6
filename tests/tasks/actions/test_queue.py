"""The merge queue, in real repositories."""

import os
import signal
from pathlib import Path

import pytest

from tests.fairway_site.conftest import read
from tests.support.cli import finish, spawn
from tests.support.paste import acting, paste
from tests.support.proof import shop
from tests.support.up import running
from tests.support.waiting import eventually

__all__ = ["read", "shop"]

# It fails if two files under src/ say CLASH, and waits while the file $RUNS.hold is there.
TEST = """\
echo run >> "$RUNS"
while [ -e "$RUNS.hold" ]; do sleep 0.05; done
! grep -rn BUG src && [ "$(grep -rl CLASH src | wc -l)" -lt 2 ]
"""


def approved(shop, task, files=None, *options, on=None):
    if (shop.main.path / "test.sh").read_text() != TEST:
        shop.main.commit({"test.sh": TEST})
    shop.start(*options, task=task, branch=task.lower())
    if on:
        shop.tree.git("reset", "--hard", on)
    shop.submit(files or {f"src/{task}.py": "new\n"}, task)
    shop.approve(task)
    return shop.tree


def states(shop):
    return {item["task_id"]: item["state"] for item in shop("queue")["items"]}


def users_own(shop):
    """Every branch, and each worktree's head, index and files."""
    listed = shop.main.git("worktree", "list", "--porcelain").split("\n\n")
    own = [one for one in listed if "fairway-scratch" not in one]
    folders = [one.splitlines()[0].removeprefix("worktree ") for one in own]
    status = [shop.main.git("-C", folder, "status", "--porcelain") for folder in folders]
    return shop.main.git("for-each-ref", "refs/heads", "refs/tags", "refs/remotes"), own, status


@pytest.mark.slow
@pytest.mark.parametrize("squash", [False, True], ids=["merge", "squash"])
def test_of_twelve_ten_pass_two_are_named_and_one_command_lands_them(shop, read, squash):
    odd = {3: {"src/a.py": "CLASH\n"}, 9: {"src/b.py": "CLASH\n"}, 5: {"x": "5\n"}, 7: {"x": "7\n"}}
    trees = {number: approved(shop, f"T-{number}", odd.get(number)) for number in range(1, 13)}
    trees[2].write({"half-done.txt": "Mine\n"})
    before, runs = users_own(shop), shop.runs
    assert set(states(shop).values()) == {"untested"}

    result = shop("queue test", *["--squash"] * squash, status=1)

    good = [f"T-{number}" for number in (1, 2, 3, 4, 5, 6, 8, 10, 11, 12)]
    named = [(one["task_id"], one["state"], one["tasks"], one["files"]) for one in result["failed"]]
    assert result["passed"] == good
    assert named == [("T-9", "failed", good[:7], []), ("T-7", "conflict", ["T-5"], ["x"])]
    assert shop.runs - runs == result["runs"] <= 11
    assert users_own(shop) == before
    assert shop.main.git("rev-parse", "refs/fairway/queue") == result["commit"]
    assert states(shop) == dict.fromkeys(good, "passed") | {"T-9": "failed", "T-7": "conflict"}
    assert result["command"] == "fairway land" + " --squash" * squash
    assert "fairway land" in read("/queue/states/")
    assert "Passed" not in read("/queue/")

    assert paste(result["command"]) == 0
    assert [task["id"] for task in shop("list --status done")["items"]] == good
    log = shop.main.git("log", "--first-parent", "-10", "--format=%s|%(trailers:separator=)|%p")
    commits = [line.split("|") for line in log.splitlines()]
    assert [one[:2] for one in commits] == [["Work", f"Fairway-Task: {one}"] for one in good[::-1]]
    assert {len(one[2].split()) for one in commits} == {1 if squash else 2}
    assert states(shop) == {"T-7": "conflict", "T-9": "failed"}


def test_the_queue_is_listed_whatever_its_options_values_are(shop):
    assert shop("queue", role="test")["items"] == []


@pytest.mark.slow
def test_a_task_that_is_left_out_goes_back_to_its_holder_until_it_is_sent_in_again(shop):
    approved(shop, "T-1", {"src/a.py": "CLASH\n"})
    tree = approved(shop, "T-2", {"src/b.py": "CLASH\n"})
    assert paste(shop("queue test", status=1)["command"]) == 0

    step = shop.builder("next")
    assert (step["kind"], step["task_id"]) == ("revise", "T-2")
    assert "merged onto main with T-1, the check tests fails" in step["text"]
    assert shop.doubts("T-2")["queue"] == "fail"
    assert "git -C" not in str(shop("coordinator plan --task T-2"))
    suggested = [line.partition(": git ")[2] for line in step["text"].splitlines()]
    assert [paste(f"git {one}") for one in suggested if one] == [0, 0]

    tree.commit({"src/b.py": "Mended\n"})
    shop.builder("submit")
    assert shop("coordinator plan --kind queue_failed")["items"] == []
    # Nobody has approved that commit, so it is not in the queue.
    assert shop("queue test")["passed"] == []
    shop.approve("T-2")
    assert shop("queue test")["passed"] == ["T-2"]


@pytest.mark.slow
def test_rewording_and_sending_it_in_again_does_not_get_it_onto_main(shop):
    approved(shop, "T-1", {"src/a.py": "CLASH\n"})
    tree = approved(shop, "T-2", {"src/b.py": "CLASH\n"})
    shop("queue test", status=1)
    tree.git("commit", "--amend", "-m", "Reworded")
    shop.builder("submit --summary Flaky")
    assert shop.doubts("T-2") == {"queue": "fail"}

    rows = shop("coordinator plan --kind review_complete")["items"]
    assert ["fairway land" in str(acting(row)) for row in rows] == [True, False]
    assert paste(acting(rows[0])[0]) == 0
    assert shop("queue test", status=1)["passed"] == []
    assert [task["id"] for task in shop("list --status done")["items"]] == ["T-1"]


@pytest.mark.slow
def test_it_fetches_first_if_sync_would(shop, configure):
    configure("[sync]\nfetch = true")
    approved(shop, "T-1", {"src/a.py": "CLASH\n"})
    elsewhere = shop.main.worktree("elsewhere")
    elsewhere.commit({"src/b.py": "CLASH\n"})
    elsewhere.push_unseen()
    assert shop("queue test", status=1)["failed"][0]["task_id"] == "T-1"


@pytest.mark.slow
def test_the_order_is_dependencies_then_priority_then_age_and_what_is_needed_must_pass(shop):
    approved(shop, "OLD")
    approved(shop, "URGENT", None, "--priority", "0")
    approved(shop, "BASE", {"src/base.py": "CLASH\n"}, "--priority", "3")
    approved(shop, "ONTOP", {"src/base.py": "CLASH\nmore\n"}, "--priority", "1", on="base")
    shop("update URGENT --dependencies OLD")
    assert list(states(shop)) == ["OLD", "URGENT", "BASE", "ONTOP"]

    assert shop("queue test ontop")["passed"] == ["BASE", "ONTOP"]
    assert shop("queue test urgent")["passed"] == ["OLD", "URGENT"]
    assert shop("queue test old")["passed"] == ["OLD"]
    assert shop("queue test --squash")["passed"] == ["OLD", "URGENT", "BASE", "ONTOP"]

    shop.main.commit({"src/other.py": "CLASH\n"})
    result = shop("queue test", status=1)
    assert [one["task_id"] for one in result["failed"]] == ["BASE"]
    assert [one["task_id"] for one in result["held"]] == ["ONTOP"]
    shop("record review BASE --verdict changes --reason No", role="reviewer")
    [held] = shop("queue test ONTOP", status=1)["held"]
    assert (held["task_id"], held["tasks"]) == ("ONTOP", ["BASE"])
    assert shop("queue test BASE", status=1)["code"] == "not_queued"


@pytest.mark.slow
def test_a_task_is_held_by_its_verdict(shop):
    tree = approved(shop, "T-1")
    approved(shop, "T-2", {"db/new.sql": "x\n"}, "--must-not-touch", "db/")
    tree.commit({"src/unread.py": "Nobody has read this\n"})

    held = {item["task_id"]: item["held_by"] for item in shop("queue")["items"]}
    assert (bool(held["T-1"]), held["T-2"]) == (True, ["scope"])
    assert shop("queue test", status=1)["command"] == ""


@pytest.mark.slow
def test_if_main_itself_fails_nobody_is_blamed(shop, read):
    for task in ("T-1", "T-2", "T-3"):
        approved(shop, task)
    shop.main.commit({"src/main.py": "BUG\n"})
    result = shop("queue test", status=1)

    assert (result["failed"], result["passed"], result["command"]) == ([], [], "")
    assert result["main_failure"].startswith("main itself fails: the check tests fails")
    assert "No task is blamed" in read("/queue/states/")
    assert shop("coordinator plan --kind queue_failed")["total"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("moves", ["main", "a branch", "an approval", "a check"])
def test_a_result_lapses(shop, moves):
    approved(shop, "T-1")
    tree = approved(shop, "T-2")
    assert shop("queue test")["command"] == shop("queue")["command"] != ""
    if moves == "an approval":
        shop("record review T-2 --verdict changes --reason No", role="reviewer")
    elif moves == "a check":
        shop("update T-2 --check true")
    else:
        (shop.main if moves == "main" else tree).commit()
    assert (states(shop)["T-1"], shop("queue")["command"]) == ("untested", "")


@pytest.mark.slow
def test_the_scratch_worktree_is_set_up_and_a_tasks_own_check_runs(shop, configure):
    configure('[worktrees]\nsetup = "echo $FAIRWAY_PORT_OFFSET > made.txt"')
    shop.main.commit()
    shop.start("--check", "test -s made.txt")
    shop.tree.commit({"src/new.py": "new\n"})
    shop.builder("route review T-1")
    shop.approve()

    # Its checks have run nowhere else, so it is the queue's run that closes it.
    assert paste(shop("queue test")["command"]) == 0
    assert shop.task()["status"] == "done"


@pytest.mark.slow
@pytest.mark.parametrize("differs", ["the merge", "the checks"])
def test_a_run_of_the_queue_proves_only_what_it_tested(shop, differs):
    shop.start().commit({"src/new.py": "new\n"})
    shop.builder("route review T-1")
    shop.approve()
    commit = shop("queue test")["commit"]
    if differs == "the merge":
        shop.merge()
    else:
        shop.main.git("merge", "--ff-only", commit)
        shop("update T-1 --check false")
    shop("sync")
    assert (shop.task()["status"], shop.doubts()["checks"]) == ("review", "fail")


@pytest.mark.slow
def test_a_task_that_is_merged_by_hand_is_no_longer_left_out(shop):
    approved(shop, "T-1", {"src/a.py": "CLASH\n"})
    approved(shop, "T-2", {"src/b.py": "CLASH\n"})
    shop("queue test", status=1)
    shop("record review T-2 --verdict changes --reason 'Keep it open'", role="reviewer")
    assert shop("coordinator plan --kind queue_failed")["total"] == 1
    shop.merge("t-2")
    shop("sync")
    assert shop("coordinator plan --kind queue_failed")["total"] == 0


@pytest.fixture
def hold(shop):
    file = Path(f"{os.environ['RUNS']}.hold")
    yield file
    file.unlink(missing_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize("sent", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_run_that_is_ended_leaves_all_as_it_was_and_the_next_clears_up(shop, hold, sent):
    approved(shop, "T-1")
    before, runs = users_own(shop), shop.runs
    hold.touch()
    process = spawn("queue", "test")
    eventually(lambda: shop.runs > runs)
    process.send_signal(getattr(signal, sent))
    assert finish(process).status == (-9 if sent == "SIGKILL" else 130)
    hold.unlink()

    assert (users_own(shop), states(shop)) == (before, {"T-1": "untested"})
    assert shop("queue test")["passed"] == ["T-1"]
    assert "fairway-scratch" not in shop.main.git("worktree", "list")


@pytest.mark.slow
def test_two_runs_take_turns_and_one_during_which_main_moves_gives_no_command(shop, hold):
    approved(shop, "T-1")
    runs = shop.runs
    hold.touch()
    first = spawn("queue", "test")
    eventually(lambda: shop.runs > runs)
    second = spawn("queue", "test")
    assert "waits for it" in second.stderr.readline()
    shop.main.commit({"other.txt": "other\n"})
    hold.unlink()

    assert ["fairway land" in finish(one).out for one in (first, second)] == [False, True]


@pytest.mark.slow
def test_up_tests_the_queue_when_it_changes(shop, configure, monkeypatch):
    configure("[queue]\nauto_test = true")
    with running(monkeypatch, "--every", "1s"):
        approved(shop, "T-1")
        eventually(lambda: states(shop) == {"T-1": "passed"})
        shop.main.commit({"other.txt": "other\n"})
        eventually(lambda: states(shop) == {"T-1": "passed"})


@pytest.mark.slow
def test_the_commits_of_a_cancelled_task_are_left_out_of_a_task_built_on_it(shop):
    approved(shop, "BASE")
    approved(shop, "ONTOP", on="base")
    shop("set-status BASE cancelled --reason 'Not wanted'")
    assert [task["task_id"] for task in shop("land")["landed"]] == ["ONTOP"]
    assert {file.name for file in (shop.main.path / "src").iterdir()} == {"app.py", "ONTOP.py"}


@pytest.mark.slow
def test_a_change_that_was_sent_as_none_is_queued_all_the_same(shop):
    shop.start().commit({"src/new.py": "new\n"})
    shop.builder("check")
    shop.builder("route review T-1 --no-change")
    shop.approve()
    shop("inbox")
    assert states(shop) == {"T-1": "untested"}
    assert paste(shop("coordinator plan")["items"][0]["command"]) == 0
    assert shop.task()["status"] == "done"


@pytest.mark.slow
def test_catching_up_says_why_the_queue_left_a_task_out(shop):
    approved(shop, "T-1", {"x": "1\n"})
    approved(shop, "T-2", {"x": "2\n"})
    [failure] = shop("queue test", status=1)["failed"]
    [told] = shop("catch-up")["sent_back"]["items"]
    assert (told["task_id"], told["text"]) == ("T-2", f"the queue left it out: {failure['reason']}")


@pytest.mark.slow
def test_a_titles_terminal_escapes_are_spelled_out_in_its_commit(shop):
    approved(shop, "T-1", None, "--title", "Red \x1b[31m\x9b\u202e")
    shop("queue test")
    subject = shop.main.git("log", "-1", "--format=%s", "refs/fairway/queue")
    assert subject == r"Red \x1b[31m\x9b\u202e"
