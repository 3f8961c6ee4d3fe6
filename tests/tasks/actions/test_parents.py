"""Headings and research, which `sync` closes, and tasks that are split."""

import pytest

from tasks.actions.edit import add_task, update_task
from tasks.actions.split import split_task
from tasks.actions.status import set_status
from tasks.core.errors import Refusal
from tasks.models import Task
from tasks.records.backlog import get_task, task_row
from tasks.records.parents import reasons_to_decide
from tasks.records.readiness import finished_headings, ready_tasks
from tasks.workspace.actors import Actor
from tests.support.paste import acting, paste
from tests.support.proof import shop

__all__ = ["shop"]

LEAD, BUILDER = Actor(), Actor("builder")


def add(task_id, by=LEAD, **fields):
    return add_task(by, {"title": "Work", **fields}, task_id=task_id)


def heading(**fields):
    """EPIC, with the finished child A and the open child B."""
    add("EPIC", **fields)
    add("A", parent="EPIC")
    add("B", parent="EPIC")
    set_status(LEAD, "A", "done")


def reason(task_id="EPIC"):
    return reasons_to_decide([get_task(task_id)]).get(task_id)


@pytest.mark.parametrize(
    ("fields", "actor", "end", "expected"),
    [
        ({}, LEAD, "done", None),
        ({}, LEAD, "cancelled", None),
        ({}, BUILDER, "cancelled", "an agent cancelled B"),
        ({"acceptance": ["Whole"]}, LEAD, "done", "it has acceptance of its own"),
        ({"checks": ["true"]}, LEAD, "done", "it has checks of its own, which no change has run"),
    ],
)
def test_a_heading_is_never_ready_and_some_need_a_decision(workspace, fields, actor, end, expected):
    heading(**fields)
    assert not finished_headings()
    set_status(actor, "B", end)
    assert [task.id for task in finished_headings()] == ["EPIC"]
    assert (list(ready_tasks()), reason()) == ([], expected)


@pytest.mark.parametrize(
    ("actor", "how", "ready"),
    [(LEAD, "cancel", ["AFTER"]), (BUILDER, "cancel", []), (BUILDER, "move out", ["B"])],
)
def test_a_heading_that_an_agent_cut_short_frees_nothing_until_it_is_closed(
    workspace, actor, how, ready
):
    add("TOP")
    heading(parent="TOP")
    add("AFTER", dependencies=["TOP"])
    if how == "cancel":
        set_status(actor, "B", "cancelled")
    else:
        update_task(actor, "B", {"parent": None})
    assert [task.id for task in ready_tasks()] == ready

    set_status(LEAD, "EPIC", "done")
    assert "AFTER" in [task.id for task in ready_tasks()]


def test_an_agent_cannot_edit_its_way_past_the_decision(workspace):
    heading(acceptance=["Whole"])
    update_task(BUILDER, "EPIC", {"acceptance": []})
    update_task(BUILDER, "B", {"parent": None})
    dropped = "an agent took something out of its acceptance"
    assert reason() == f"{dropped}, and an agent moved B out of it"
    update_task(BUILDER, "B", {"parent": "EPIC"})
    assert reason() == dropped


def test_only_its_planner_can_make_a_task_a_mere_heading(workspace):
    add("WORK")
    add("NOTE", BUILDER, parent="WORK")
    assert reason("WORK") == "its only children are those that agents gave it"
    add("EPIC", BUILDER)
    add("PART", BUILDER, parent="EPIC")
    assert reason() is None
    set_status(LEAD, "PART", "cancelled")
    assert reason() == "each of its children was cancelled"


@pytest.mark.slow
def test_one_sync_closes_nested_headings_above_approved_research(shop):
    shop("add TOP --title Top")
    shop("add EPIC --title Epic --parent TOP")
    shop("add AFTER --title After --depends-on TOP")
    shop.start("--parent", "EPIC")
    shop.builder("submit --no-change --summary 'Keep it'")
    assert shop.synced() == []
    shop.approve()
    assert shop.synced() == [("T-1", "closed"), ("EPIC", "closed"), ("TOP", "closed")]
    assert [task.id for task in ready_tasks()] == ["AFTER"]
    shop("set-status TOP todo --reopen")
    assert shop.synced() == []


@pytest.mark.parametrize("since", ["commit", "release", "block"])
def test_research_stays_open_if_it_has_changed_since_its_approval(shop, since):
    shop.start()
    shop.builder("submit --no-change --summary 'Keep it'")
    shop.approve()
    if since == "commit":
        shop.tree.commit({"src/new.py": "BUG\n"})
    elif since == "release":
        shop("release T-1")
        shop.builder("claim T-1")
    else:
        shop("set-status T-1 blocked --reason Wait")
    assert ("T-1", "closed") not in shop.synced()


def test_an_agent_that_cancelled_a_child_cannot_close_the_heading(shop):
    heading()
    set_status(BUILDER, "B", "cancelled")
    assert shop.synced() == []
    assert shop("set-status EPIC done", role="builder", status=1)["code"] == "not_coordinator"
    [row] = shop("coordinator plan")["items"]
    assert (row["owner"], "an agent cancelled B" in row["text"]) == ("coordinator", True)
    assert paste(acting(row)[0]) == 0
    assert shop.task("EPIC")["status"] == "done"


def test_a_heading_that_names_a_reviewer_closes_once_that_one_approves(shop):
    heading(review_domains=["security"])
    set_status(LEAD, "B", "done")
    assert shop.synced() == []
    [row] = shop("coordinator plan")["items"]
    assert paste(acting(row)[0]) == 0
    assert shop("next", role="security")["task_id"] == "EPIC"
    shop("review EPIC --approve", role="security")
    assert shop.synced() == [("EPIC", "closed")]


def test_a_half_stands_where_its_source_does(workspace):
    for task_id in ("EPIC", "BASE"):
        add(task_id)
    inherited = {
        "parent": "EPIC",
        "track": "pay",
        "role": "builder",
        "dependencies": ["BASE"],
        "target_paths": ["src/"],
        "must_not_touch": ["db/"],
        "checks": ["true"],
        "review_domains": ["security"],
    }
    add("WHOLE", acceptance=["Both"], **inherited)
    add("AFTER", dependencies=["WHOLE"])
    half = split_task(BUILDER, "whole", {"title": "Half", "checks": []})
    assert {name: getattr(half, name) for name in inherited} == inherited
    assert half.acceptance == []
    later = split_task(BUILDER, "WHOLE", {"title": "Later", "dependencies": ["WHOLE"]})
    assert later.dependencies == ["BASE", "WHOLE"]
    assert set(task_row(get_task("AFTER")).dependencies) == {"WHOLE", half.id, later.id}


@pytest.mark.parametrize(
    ("source", "fields", "code"),
    [
        ("WHOLE", {"dependencies": ["AFTER"]}, "dependency_loop"),
        ("WHOLE", {"parent": "AFTER"}, "usage"),
        ("GONE", {}, "task_finished"),
        ("NONE", {}, "task_not_found"),
    ],
)
def test_a_split_that_is_refused_adds_nothing(workspace, source, fields, code):
    add("WHOLE")
    add("AFTER", dependencies=["WHOLE"])
    set_status(LEAD, add("GONE").id, "cancelled")
    with pytest.raises(Refusal) as refused:
        split_task(LEAD, source, {"title": "Half", **fields})
    assert (refused.value.code, Task.objects.count()) == (code, 3)


@pytest.mark.slow
def test_the_briefs_commands_work_and_the_reviewer_is_told_of_the_split(shop):
    shop.start()
    lines = shop.builder("next")["text"].splitlines()
    for lead, title in (("To split off a part: ", "Half"), ("For a follow-up: ", "Then")):
        [command] = [line.removeprefix(lead) for line in lines if line.startswith(lead)]
        assert paste(command, title=title) == 0
    assert shop.task("T-3")["dependencies"] == ["T-1"]
    shop.submit()
    assert "- T-2 (todo): Half" in shop("review T-1", role="reviewer")["text"]
    assert "It was split from T-1" in shop("next --here --session s", role="builder")["text"]
