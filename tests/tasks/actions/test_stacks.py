"""Work that starts from tasks which have passed the queue, while main stays where it is."""

import pytest

from tests.support.night import Builder, files_on, history_of
from tests.support.paste import acting, paste
from tests.support.proof import APP


@pytest.fixture
def builder(shop):
    return Builder(shop, "one")


@pytest.fixture
def stack(shop, builder):
    """T-2 shares a file with T-1, and is built on it. Both have passed."""
    shop("add T-1 --title Base --target-paths src/")
    shop("add T-2 --title Top --target-paths src/")
    builder.build("T-1", {"src/app.py": APP.replace("line 2\n", "base\n"), "src/base.py": "1\n"})
    assert builder("next")["kind"] == "idle"
    shop("queue test")
    app = APP.replace("line 2\n", "base\n").replace("line 20\n", "top\n")
    builder.build("T-2", {"src/app.py": app, "src/top.py": "1\n"})
    assert shop("queue test")["passed"] == ["T-1", "T-2"]
    return shop.task("T-1")["commit"]


def landed(shop, options=""):
    return [(task["task_id"], task["closed"]) for task in shop(f"land {options}")["landed"]]


def queue(shop):
    return {item["task_id"]: item["state"] for item in shop("queue")["items"]}


@pytest.mark.slow
def test_a_task_starts_from_only_the_passed_tasks_that_it_needs(shop, builder):
    main = shop.main.git("rev-parse", "main")
    shop("add HEAD-1 --title Heading")
    for task, parent in (("A", "HEAD-1"), ("B", "HEAD-1"), ("C", "")):
        shop(f"add {task} --title {task}", *["--parent", parent] * bool(parent))
    shop("add D --title D --depends-on HEAD-1 --must-not-touch src/A.py")
    for task in "ABC":
        builder.build(task)
    assert shop("ready")["items"] == []
    shop("queue test")
    assert [task["id"] for task in shop("ready")["items"]] == ["D"]

    brief = builder.start("D")

    assert "Your branch has the work of A, B, which is not on main yet" in brief
    assert shop("show D")["builds_on"] == ["A", "B"]
    assert files_on(shop, builder.tree.git("rev-parse", "HEAD")) - files_on(shop) == {
        "src/A.py",
        "src/B.py",
    }
    assert not builder("submit D", status=1)["ok"]
    builder.hand_in("D", {"src/D.py": "new\n"})
    review = shop("review D", role="reviewer")["text"]
    assert ("src/D.py" in review, "+++ b/src/A.py" in review) == (True, False)
    shop("review D --approve", role="reviewer")
    assert shop.doubts("D") == {"dependencies": "fail"}
    assert shop.check("changes", "D")["detail"] == "it changes src/D.py"
    assert shop.main.git("rev-parse", "main") == main

    assert paste(shop.check("dependencies", "D")["command"]) == 0

    done = [task["id"] for task in shop("list --status done")["items"]]
    assert done == ["A", "B", "D", "HEAD-1"]
    assert "fairway@localhost" not in shop.main.git("log", "--format=%ae %ce", "main")
    assert "Work on D" in shop.main.git("log", "--format=%s", "main")


@pytest.mark.slow
def test_it_is_held_once_an_agent_cancels_a_part_of_what_it_depends_on(shop, builder):
    shop("add EPIC --title Heading")
    shop("add AFTER --title After --depends-on EPIC")
    for task in "AB":
        shop(f"add {task} --title {task} --parent EPIC")
        builder.build(task)
    shop("queue test")
    builder.build("AFTER")
    builder("set-status B cancelled")

    assert landed(shop) == [("A", True)]

    rows = {row["task_id"]: row["text"] for row in shop("coordinator plan")["items"]}
    assert "an agent cancelled B" in rows["EPIC"]
    shop("set-status EPIC done")
    assert landed(shop) == [("AFTER", True)]


@pytest.mark.slow
def test_a_task_that_closed_with_no_change_passes_on_what_it_needed(shop, builder):
    shop("add A --title Code")
    shop("add B --title Research --depends-on A")
    shop("add C --title More --depends-on B")
    builder.build("A")
    shop("queue test")
    builder.start("B")
    builder("submit B --no-change")
    shop("review B --approve", role="reviewer")
    assert ("B", "closed") in shop.synced()
    builder.start("C")
    assert shop("show C")["builds_on"] == ["A"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_it_keeps_its_diff_and_its_approval_when_its_base_lands(shop, stack, how):
    if how == "rebase":
        shop.main.commit({"other.txt": "other\n"})
        shop.main.git("cherry-pick", stack)
    else:
        getattr(shop, how)(stack)
    shop("sync")

    assert (shop.task("T-1")["status"], shop.doubts("T-2")) == ("done", {})
    assert shop.check("changes", "T-2")["detail"] == "it changes src/app.py, src/top.py"
    assert landed(shop) == [("T-2", True)]


@pytest.mark.slow
def test_it_is_held_while_its_base_is_sent_back_and_goes_on_with_the_new_version(
    shop, builder, stack
):
    shop("add T-3 --title Next --depends-on T-2")
    shop("review T-1 --changes -m 'Drop base.py'", role="reviewer")
    [held] = shop("queue")["items"]
    assert (held["task_id"], held["state"], held["tasks"]) == ("T-2", "held", ["T-1"])
    assert (shop("ready")["items"], shop("land", status=1)["left"]) == ([], [held])

    assert builder("next")["task_id"] == "T-1"
    builder.tree.git("rm", "src/base.py")
    builder.tree.git("commit", "--amend", "--no-edit")
    builder("submit T-1")
    shop("review T-1 --approve", role="reviewer")
    assert shop("queue test")["passed"] == ["T-1", "T-2"]
    builder.build("T-3")
    assert not (builder.tree.path / "src/base.py").exists()

    assert landed(shop) == [("T-1", True), ("T-2", True), ("T-3", True)]
    assert "src/base.py" not in files_on(shop)
    assert stack not in history_of(shop)


@pytest.mark.slow
@pytest.mark.parametrize("refusal", ["review T-1 --reject -m No", "set-status T-1 cancelled"])
def test_it_goes_on_without_a_refused_task_with_which_it_only_shared_files(shop, stack, refusal):
    shop(refusal, role="reviewer" if "review" in refusal else "coordinator")
    assert shop.doubts("T-2") == {"dependencies": "fail"}  # A merge by hand would bring T-1 along.
    [row] = shop("coordinator plan --task T-2")["items"]
    assert ("fairway land T-2" in acting(row), shop("show T-2")["builds_on"]) == (True, [])

    assert landed(shop) == [("T-2", True)]

    assert (shop.main.path / "src/app.py").read_text() == APP.replace("line 20\n", "top\n")
    assert ("src/base.py" in files_on(shop), stack in history_of(shop)) == (False, False)


@pytest.mark.slow
def test_it_rests_on_a_rejected_base_again_once_that_is_approved(shop, stack):
    shop("review T-1 --reject -m No", role="reviewer")
    shop("sync")
    shop("review T-1 --approve", role="reviewer")
    assert shop("show T-2")["builds_on"] == ["T-1"]


@pytest.mark.slow
def test_the_coordinator_decides_for_a_task_that_depends_on_a_cancelled_one(shop, builder, stack):
    shop("update T-2 --depends-on T-1")
    shop("set-status T-1 cancelled")
    assert (queue(shop), shop("land", status=1)["landed"]) == ({"T-2": "held"}, [])
    assert builder("update T-2 --remove-dependency T-1", status=1)["code"] == "contract_loosened"
    assert paste(shop.check("dependencies", "T-2")["command"]) == 0
    assert landed(shop) == [("T-2", True)]
    assert "src/base.py" not in files_on(shop)


@pytest.mark.slow
def test_flattening_a_rejected_base_into_a_task_loses_its_approval(shop, builder, stack):
    shop("review T-1 --reject -m No", role="reviewer")
    builder.tree.git("reset", "--soft", "main")
    builder.tree.commit(message="All mine")
    builder("submit T-2")
    assert shop.doubts("T-2")["reviews"] == "fail"
    assert "src/base.py" in shop("review T-2", role="reviewer")["text"].partition("## ")[2]
    assert "No file differs" not in shop("review T-2", role="reviewer")["text"]
    assert shop("land", status=1)["landed"] == []


@pytest.mark.slow
def test_a_rebase_does_not_make_its_base_a_tasks_own(shop, builder, stack):
    shop.main.commit({"other.txt": "other\n"})
    builder.tree.git("rebase", "main")
    builder("submit T-2")
    assert shop.check("changes", "T-2")["detail"] == "it changes src/app.py, src/top.py"
    assert shop("show T-2")["builds_on"] == ["T-1"]
    shop("review T-1 --reject -m No", role="reviewer")

    assert landed(shop) == [("T-2", True)]
    assert shop.main.git("log", "--format=%s", "--full-history", "main", "--", "src/base.py") == ""


@pytest.mark.slow
def test_a_base_that_a_rebase_puts_among_a_tasks_commits_must_be_merged_again(shop, builder):
    shop.main.commit({"test.sh": '[ "$(grep -rl CLASH src | wc -l)" -lt 2 ]\n'})
    for task in "AB":
        shop(f"add {task} --title {task}")
        builder.build(task, {f"src/{task}.py": "CLASH\n"})
    shop("queue test", status=1)
    builder.merge_as_told("B")
    builder.tree.commit({"src/B.py": "settled\n"})
    builder.tree.git("rebase", "main")

    [problem] = builder("submit B", status=1)["problems"]

    assert paste(problem["command"]) == 0
    builder("submit B")
    shop("review B --approve", role="reviewer")
    shop("review A --reject -m No", role="reviewer")
    assert landed(shop) == [("B", True)]
    assert shop.main.git("log", "--format=%s", "--full-history", "main", "--", "src/A.py") == ""


@pytest.mark.slow
def test_one_merge_takes_a_cancelled_base_out_of_a_task_that_conflicts_without_it(shop, builder):
    shop("add T-1 --title Base --target-paths src/")
    shop("add T-2 --title Top --target-paths src/")
    builder.build("T-1", {"src/app.py": "base\n", "src/base.py": "1\n"})
    shop("queue test")
    builder.build("T-2", {"src/app.py": "base\ntop\n"})
    shop("set-status T-1 cancelled")
    assert shop("queue test", status=1)["failed"][0]["files"] == ["src/app.py"]

    assert builder.merge_as_told("T-2") == 1
    assert not (builder.tree.path / "src/base.py").exists()
    builder.hand_in("T-2", {"src/app.py": APP + "top\n"})
    shop("review T-2 --approve", role="reviewer")

    assert landed(shop) == [("T-2", True)]
    assert (shop.main.path / "src/app.py").read_text() == APP + "top\n"
    assert "src/base.py" not in files_on(shop)


@pytest.mark.slow
@pytest.mark.parametrize("clash", ["conflict", "failed"])
def test_two_tasks_that_named_no_paths_settle_a_clash_while_main_stays(shop, builder, clash):
    shop.main.commit({"test.sh": '[ "$(grep -rl CLASH src | wc -l)" -lt 2 ]\n'})
    second = "src/a.py" if clash == "conflict" else "src/b.py"
    for task, files in {"A": None, "B": {"src/a.py": "CLASH\n"}, "C": None}.items():
        shop(f"add {task} --title {task}")
        builder.build(task, files)
    shop("queue test")
    shop("add D --title Urgent --priority 0")
    builder.build("D", {second: "CLASH too\n"})

    [failed] = shop("queue test", status=1)["failed"]

    assert (failed["task_id"], failed["state"], shop("show D")["builds_on"]) == ("D", clash, ["B"])
    assert builder.merge_as_told("D") == (clash == "conflict")
    builder.hand_in("D", {second: "settled\n"})
    assert shop.check("changes", "D")["detail"] == f"it changes {second}"
    shop("review D --approve", role="reviewer")
    assert landed(shop, "D --squash") == [("B", True), ("D", True)]


@pytest.mark.slow
def test_a_reviewer_sees_a_rejected_file_that_was_kept_in_a_conflict(shop, builder):
    shop("add T-1 --title Base --target-paths src/")
    shop("add T-2 --title Top --target-paths src/")
    builder.build("T-1", {"src/base.py": "rejected line\n"})
    shop("queue test")
    builder.build("T-2", {"src/base.py": "rejected line\ntop\n"})
    shop("review T-1 --reject -m No", role="reviewer")
    shop("queue test", status=1)
    assert "It was built on T-1, which will not land" in builder("next")["text"]
    assert builder.merge_as_told("T-2") == 1
    builder.hand_in("T-2", {})

    assert "rejected line" in shop("review T-2", role="reviewer")["text"]


@pytest.mark.slow
def test_a_builder_gets_no_rejected_commit_onto_main_under_a_new_task(shop, builder):
    shop("add T-1 --title First")
    builder.start("T-1")
    builder.hand_in("T-1", {"src/bad.py": "1\n"})
    shop("review T-1 --reject -m No", role="reviewer")
    assert builder("set-status T-1 cancelled", status=1)["code"] == "not_coordinator"
    shop("set-status T-1 cancelled")
    builder("add T-2 --title Again")
    builder("claim T-2")
    assert not builder("submit T-2", status=1)["ok"]

    builder.hand_in("T-2", {"src/good.py": "1\n"})
    shop("review T-2 --approve", role="reviewer")

    assert landed(shop) == [("T-2", True)]
    assert {"src/bad.py", "src/good.py"} & files_on(shop) == {"src/good.py"}


@pytest.mark.slow
def test_cancelling_a_task_does_not_land_what_it_never_submitted(shop, builder):
    other = Builder(shop, "two")
    shop("add T-1 --title First")
    shop("add T-2 --title Second")
    other.start("T-1")
    unsubmitted = other.tree.commit({"src/half.py": "1\n"})
    builder.start("T-2")
    builder.tree.git("merge", unsubmitted)
    builder.hand_in("T-2", {"src/good.py": "1\n"})
    shop("review T-2 --approve", role="reviewer")
    shop("set-status T-1 cancelled")

    assert landed(shop) == [("T-2", True)]
    assert ("src/half.py" in files_on(shop), unsubmitted in history_of(shop)) == (False, False)
