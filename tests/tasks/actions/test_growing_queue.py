"""What has passed the queue is not judged, merged or recorded again, until something changes it."""

import pytest

from tasks.actions.stacking import base_to_start_from
from tasks.models import QueueResult
from tasks.records.backlog import get_task
from tasks.records.stacks import passed_tasks
from tasks.work.overlaps import Overlaps
from tests.support.night import Builder, files_on
from tests.tasks.actions.test_queue import approved, states

pytestmark = pytest.mark.slow


def test_one_more_task_starts_as_many_processes_on_a_tall_stack_as_on_a_low_one(shop, processes):
    builder, counts = Builder(shop, "one"), []
    for number in range(1, 6):
        shop(f"add T-{number} --title Work --target-paths src/")
        processes.clear()
        builder.build(f"T-{number}")
        assert len(shop("queue test")["passed"]) == number
        for command in ("sync", "queue", "checkpoint record T-1 --summary Waiting"):
            shop(command)
        counts.append(len(processes))

    assert counts[4] == counts[2]
    assert QueueResult.objects.count() == 5
    assert shop("land")["runs"] == 0


@pytest.mark.parametrize(
    "change",
    ["update HEAD-2 --depends-on OTHER", "add LATE --title Late --parent HEAD-1"],
    ids=["its parent gets a dependency", "its dependency gets a child"],
)
def test_a_pass_lapses_by_a_change_to_another_task(shop, change):
    for task in ("HEAD-1", "HEAD-2", "OTHER"):
        shop(f"add {task} --title Heading")
    approved(shop, "T-1", None, "--parent", "HEAD-1")
    approved(shop, "T-2", None, "--parent", "HEAD-2")
    shop("update T-2 --depends-on HEAD-1")
    assert shop("queue test")["passed"] == ["T-1", "T-2"]
    shop(change)
    assert states(shop) == {"T-1": "untested", "T-2": "held"}


def test_a_rejected_task_leaves_the_ref_though_another_passed_with_its_commits(shop):
    approved(shop, "BASE")
    approved(shop, "ONTOP", on="base")
    shop("queue test")
    shop("review BASE --reject -m No", role="reviewer")
    result = shop("queue test")
    assert result["passed"] == ["ONTOP"]
    assert "src/BASE.py" not in files_on(shop, result["commit"])


def test_a_newcomer_merges_with_a_squashed_pass_that_shares_a_commit_with_it(shop):
    approved(shop, "T-1")  # It gives main its last commit.
    shared = shop.main.worktree("shared").commit({"src/shared.py": "first\n"})
    approved(shop, "T-2", {"src/shared.py": "second\n"}, on=shared)
    before = shop("queue test --squash")["commit"]
    approved(shop, "T-3", on=shared)

    result = shop("queue test --squash")

    assert result["passed"] == ["T-1", "T-2", "T-3"]
    assert shop.main.git("rev-parse", f"{result['commit']}^@") == before


def test_land_trusts_nothing_that_was_remembered(shop):
    approved(shop, "T-1", {"src/a.py": "new\n"}, "--target-paths", "docs/")
    shop("queue test")
    file = shop.main.path / ".git/fairway/passed.json"
    file.write_text(file.read_text().replace("outside", "inside"))
    assert "inside" in shop("queue")["items"][0]["warnings"][0]
    assert "outside" in shop("land")["landed"][0]["warnings"][0]


def test_the_project_pack_only_counts_the_tasks_that_have_passed(shop):
    approved(shop, "T-1")
    shop("queue test")
    approved(shop, "T-2")

    text = shop("pack show project")["text"]

    assert "1 task under way, and 0 ready to claim. 1 more passed the queue, and has yet" in text
    assert ("- T-1" in text, "- T-2" in text) == (False, True)


@pytest.mark.parametrize("needs", ["T-1", "T-1,T-2"], ids=["a passed commit", "a merge of two"])
def test_a_pass_holds_while_its_worktree_is_set_up_for_a_task_on_other_work(shop, needs):
    builder = Builder(shop, "one")
    for task in ("T-1", "T-2", "T-3"):
        shop(f"add {task} --title Work")
        builder.build(task)
    shop("queue test")
    shop(f"add T-4 --title Work --depends-on {needs}")
    base = base_to_start_from(get_task("T-4"), Overlaps())

    builder.tree.git("switch", "--create", "not-claimed-yet", base.commit)
    shop("sync")

    assert {*passed_tasks()} == {"T-1", "T-2", "T-3"}
