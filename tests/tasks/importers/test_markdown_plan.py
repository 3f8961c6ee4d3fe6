import re

import pytest

from tasks.models import Dependency
from tests.tasks.importers.results import counts, pick, warnings

SAVED = {
    "as it is": lambda text: text,
    "on Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "with tabs": lambda text: re.sub(r"(?m)^ +", "\t", text).replace("- [", "-\t["),
    "numbered": lambda text: re.sub(r"(?m)^( *)[-*] \[", r"\g<1>1. [", text),
    "underlined": lambda text: re.sub(r"(?m)^## (.*)", r"\1\n-----", text),
    "spaced": lambda text: text.replace("\n", "  \n\n"),
    "with front matter": lambda text: f"---\ntitle: Gifts\nlist:\n- [x]\n---\n{text}",
}


def ready(fairway):
    return [task["id"] for task in fairway.items("ready")]


@pytest.mark.parametrize("how", SAVED)
def test_a_plan_however_it_was_saved(fairway, load, samples, stored, how):
    result = load(SAVED[how]((samples / "plan.md").read_text()), name="plan.md")

    assert (result["format"], counts(result)) == ("markdown", (8, 0, 0, 0))
    [warning] = warnings(result)
    assert warning.startswith("plan.md: No task has the text under 'Example' (line ")
    tasks = stored()
    assert {key: pick(task, "status", "parent") for key, task in tasks.items()} == {
        "T-1": ("todo", None),
        "T001": ("done", "T-1"),
        "T002": ("todo", "T-1"),
        "T003": ("todo", "T-1"),
        "T-2": ("todo", None),
        "T004": ("todo", "T-2"),
        "T005": ("done", "T004"),
        "T006": ("todo", "T004"),
    }
    assert pick(tasks["T004"], "title", "dependencies", "external_ref") == (
        "Pay with a card", ["T002", "T003"], "plan.md#tasks-gift-cards/phase-2-paying",
    )  # fmt: skip
    assert tasks["T003"]["notes"] == "- Amounts are whole cents."
    assert ready(fairway) == ["T002", "T003"]


def test_a_quantity_stays_in_the_title(load, stored):
    load("- [ ] 2. Read feeds\n- [ ] 2.5 second timeout\n", name="plan.md")
    assert pick(stored()["T-1"], "title", "parent") == ("2.5 second timeout", None)


def test_kiro(load, stored):
    text = """# Implementation Plan

- [x] 1. Lay out the project
- [-] 2. Read feeds

  - [ ] 2.1 Parse RSS
    - _Requirements: 1.1, 2.2_
  - [ ]* 2.2 Try odd feeds
- [ ] 3. Store items
- [ ] 3.1 Add the table
"""
    assert warnings(load(text, name="tasks.md")) == []
    assert {k: pick(t, "status", "parent", "tags", "notes") for k, t in stored().items()} == {
        "T-1": ("todo", None, [], ""),
        "1": ("done", "T-1", [], ""),
        "2": ("in_progress", "T-1", [], ""),
        "2.1": ("todo", "2", [], "- _Requirements: 1.1, 2.2_"),
        "2.2": ("todo", "2", ["optional"], ""),
        "3": ("todo", "T-1", [], ""),
        "3.1": ("todo", "3", [], ""),
    }


def test_what_is_not_an_item(load, stored):
    text = """## Work
Why it matters.
- [ ] T1 One
wrapped
  ~~~
  - [ ] T8 depends on T2
  ~~~
<!--
- [ ] T9 Hidden
-->
- [x](link)
- A group
  - [ ] T2 Two

**Checkpoint**: it runs.
---
"""
    load(text.replace("runs.\n", "runs.\n\n"), name="a.md")
    assert {k: pick(t, "parent", "dependencies", "notes") for k, t in stored().items()} == {
        "T-1": (None, [], "Why it matters.\n- A group"),
        "T1": ("T-1", [], "wrapped\n  ~~~\n  - [ ] T8 depends on T2\n  ~~~\n- [x](link)"),
        "T2": ("T-1", [], "**Checkpoint**: it runs."),
    }  # fmt: skip


def test_an_open_fence_is_pointed_out(fairway, load):
    load("- [ ] One\n```\n- [ ] Two", name="a.md")
    assert "fence on line 2 is never closed" in fairway.text("import", "a.md").err


def test_a_file_with_no_items_is_refused(load):
    assert "no checklist item" in load("# Notes\n- One", name="a.md", status=1)["message"]


def test_a_backlog_md_task_is_not_taken_for_a_plan(load):
    text = "---\nid: task-1\ntitle: One\nstatus: To Do\n---\n## Acceptance Criteria\n- [ ] Runs"
    assert load(text, name="a.md")["format"] == "backlog-md"


def test_a_finished_phase_is_not_ready(fairway, load):
    load("## One\n- [x] A\n## Two\n- [x] B\n- [ ] T3 C\n", name="a.md")
    assert ready(fairway) == ["T3"]


def test_a_range_and_a_missing_dependency(load, stored):
    text = "- [ ] T1 A\n- [ ] T2 B\n- [ ] T3 C\n- [ ] T4 D\n  - Depends on T1-T3, T9\n"
    assert warnings(load(text, name="a.md")) == [
        "T4: The dependency 'T9' was dropped: there is no such task."
    ]
    assert stored()["T4"]["dependencies"] == ["T1", "T2", "T3"]


def test_deep_nesting_is_cut(load):
    result = load("".join(f"{' ' * n}- [ ] Level {n}\n" for n in range(1100)), name="a.md")
    assert counts(result) == (1100, 0, 0, 0)
    assert "nested at most 100 deep" in warnings(result)[0]


def test_in_order(fairway, load, stored):
    text = """## One
- [ ] T1 A
- [ ] T2 [P] B
- [ ] T3 [P] C
- [x] T4 D
- [ ] T5 E
  - [ ] T6 F
  - [ ] G
## Two
- [ ] T7 H
"""
    assert warnings(load(text, "--in-order", name="a.md")) == []
    assert {k: sorted(t["dependencies"]) for k, t in stored().items() if t["dependencies"]} == {
        "T2": ["T1"],
        "T3": ["T1"],
        "T4": ["T2", "T3"],
        "T5": ["T2", "T3", "T4"],
        "T-2": ["T6"],
        "T-3": ["T-1"],
    }
    assert ready(fairway) == ["T1"]


def test_an_update_follows_a_new_order(fairway, load):
    load("- [ ] T1 A\n- [ ] T2 B\n", "--in-order", name="a.md")
    result = load("- [ ] T2 B\n- [ ] T1 A\n", "--in-order", "--update", name="a.md")
    assert (warnings(result), ready(fairway)) == ([], ["T2"])


@pytest.mark.parametrize("between", ["- [ ] Gate\n", "- [x] Gate\n" * 50])
def test_order_takes_few_dependencies(fairway, load, between):
    group = "- [ ] [P] Part\n" * 100
    load(group + between + group, "--in-order", name="a.md")
    assert Dependency.objects.count() < 500
    assert len(fairway.items("ready", "--limit", "0")) == 100
