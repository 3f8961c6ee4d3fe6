"""What a plan says arrives: its paths, acceptance, dependencies, steps and shape."""

import json
from pathlib import Path

import pytest

from tasks.importers.labels import listed_paths
from tasks.importers.outline import Line
from tests.support.paste import paste
from tests.tasks.importers.results import counts, pick, warnings

SAMPLES = ["fields.md", "steps.md", "prd.json", "sprint-status.yaml"]
SAVED = {
    "as it is": lambda text: text,
    "on Windows, from a chat": lambda text: f"\ufeff```\n{text}\n```\n".replace("\n", "\r\n"),
}


@pytest.fixture
def by_title(stored):
    """Some fields of every task, by its title. Links are given as titles too."""

    def by_title(*fields):
        tasks = stored()
        for task in tasks.values():
            task["dependencies"] = [tasks[other]["title"] for other in task["dependencies"]]
        picked = {task["title"]: pick(task, *fields) for task in tasks.values()}
        return picked if len(fields) > 1 else {title: value for title, (value,) in picked.items()}

    return by_title


@pytest.mark.parametrize("how", SAVED)
def test_the_fields_of_a_checklist(load, samples, by_title, how):
    result = load(SAVED[how]((samples / "fields.md").read_text()), name="a.md")

    assert by_title("target_paths", "acceptance", "dependencies") == {
        "Statistics": ([], [], []),
        "Count hits": (
            ["src/stats.py", "tests/test_stats.py"],
            ["Two reads of one key count one miss and one hit"],
            [],
        ),
        "Export the counts": (["src/export.py"], [], ["Count hits"]),
        "Write the guide": ([], [], ["Count hits", "Export the counts"]),
        "Tidy up": ([], [], []),
    }
    assert by_title("notes")["Write the guide"] == "Mention the exporter's port."
    assert result["warnings"] == [
        {
            "record": "T-5",
            "message": "The dependency 'Paint the shed' was dropped: there is no such task.",
            "line": 14 if how == "as it is" else 15,
        }
    ]


def test_a_task_keeps_its_steps_and_waits_for_the_one_before(fairway, samples, by_title):
    assert warnings(fairway("import", samples / "steps.md")) == []
    assert by_title("target_paths", "dependencies") == {
        "Parse the header": (["src/header.py", "tests/test_header.py"], []),
        "Reject a bad header": (["src/header.py"], ["Parse the header"]),
    }
    assert by_title("notes")["Parse the header"].endswith(
        '- [ ] **Step 1: Write the test**\n\n```python\nassert parse("v1") == 1\n```\n\n'
        "- [ ] **Step 2: Commit**\n\n"
        "**From the plan, under Header plan:**\n\n**Goal:** Read the header of an upload."
    )


STEPS = """# Plan
> **For agents:** REQUIRED SUB-SKILL: do it all.
- [ ] Task 2: B
## Task 1: A
- [x] **Step 1: Write**
**Step 2: Commit**
## Task 2: B
#### Step 1: Write
```make
a:
\tb
```
#### Acceptance criteria
- [ ] It builds
## Task 3 - C
Depends on: none
- [ ] Write it
## Task 4: D
## Task 5: E (depends on Tasks 1-2)
- [x] Step 1
"""


def test_tasks_with_steps_go_in_order_unless_they_say_otherwise(load, by_title):
    assert warnings(load(STEPS, name="a.md")) == []
    assert by_title("status", "dependencies", "acceptance") == {
        "A": ("todo", [], []),
        "B": ("todo", ["A"], ["It builds"]),
        "C": ("todo", [], []),
        "D": ("todo", ["B", "C"], []),
        "E": ("done", ["A", "B"], []),
    }
    assert by_title("notes")["B"] == "#### Step 1: Write\n```make\na:\n\tb\n```"


def test_any_order(load):
    assert len(load(STEPS, "--any-order", name="a.md")["shape"]["can_start"]) == 4


@pytest.mark.parametrize(
    ("text", "changed", "read"),
    [
        ("`a.py:12-40`, `b/c.py::test_d` and Makefile", "a.py b/c.py Makefile", ""),
        ("Modify: src/a.py:3,9 (near `b/c.py`, or after it)", "src/a.py", ""),
        ("**Create:** `a.py` - like `b/c.py`, `d.py` - with `e`, `f`", "a.py d.py", ""),
        ("Delete: `app/(auth)/[id]/page.tsx`", "app/(auth)/[id]/page.tsx", ""),
        ("src\\a.py; [b.py](../b.py#L3); src/{c,d}.py.", "src/a.py b.py src/c.py src/d.py", ""),
        ("Modify `src/**`", "src/**", ""),
        ("Read: `a.py`", "", "a.py"),
        ("None (only a check)", "", ""),
    ],
)
def test_the_paths_in_a_line(text, changed, read):
    assert listed_paths([Line(1, 0, text)]) == (changed.split(), read.split(), [])


@pytest.mark.parametrize("text", ["the parser", "Test: `pytest a/b.py`", "Do not modify: `a.py`"])
def test_a_line_with_no_path_to_change_is_pointed_out(load, stored, text):
    [warning] = load(f"- [ ] A\n  Files:\n  - {text}\n", name="a.md")["warnings"]
    assert (warning["line"], stored()["T-1"]["target_paths"]) == (3, [])


def test_a_list_of_files_that_is_not_indented(load, by_title):
    notes = "Files:\n- `a.py`\n  - like `b/c.py`\n- Create:\n  - d.py"
    load(f"- [ ] A\n{notes}", name="a.md")
    assert by_title("target_paths", "notes") == {"A": (["a.py", "d.py"], notes)}


def test_an_item_has_the_paths_of_its_heading_unless_it_names_its_own(load, by_title):
    load("## H\nPaths: src/\n- [ ] A\n- [ ] B\n  Paths: docs/\n", name="a.md")
    assert by_title("target_paths") == {"H": ["src/"], "A": ["src/"], "B": ["docs/"]}


def test_acceptance_as_a_list_sets_no_check_and_makes_no_task(load, by_title):
    text = """- [ ] A
  - **Done when:**
    - [ ] One, which
      is wrapped
    - Two
  - Checks: `rm -r src`
  - [ ] B
"""
    load(text, name="a.md")
    assert by_title("acceptance", "checks", "notes") == {
        "A": (["One, which is wrapped", "Two"], [], "- Checks: `rm -r src`"),
        "B": ([], [], ""),
    }


def test_dependencies_by_title(fairway, load, by_title):
    fairway("add", "PAY-1", "--title", "Stored")
    text = """## Phase 1: Base
- [ ] Read, and write
- [ ] Test
- [ ] Test
## Phase 2: More
Depends on: Phase 1
- [ ] T5 A [blocked by **read, and write** (the API) and PAY-1]
- [ ] B
  Blocked by:
  - T5
  - Test
"""
    result = load(text, name="a.md")
    assert {title: others for title, others in by_title("dependencies").items() if others} == {
        "Phase 2: More": ["Phase 1: Base"],
        "A": ["Stored", "Read, and write"],
        "B": ["A"],
    }
    assert [pick(warning, "line", "message") for warning in result["warnings"]] == [
        (11, "The dependency 'Test' was dropped: 2 items have that name (line 3, line 4).")
    ]


@pytest.mark.parametrize("box", ["[ ]", "• [ ]", "\\[ \\]", "\\- \\[ \\]", "> - [ ]", "☐"])
def test_a_pasted_item_is_not_the_notes_of_a_ticked_one(load, by_title, box):
    load(f"[x] A\n{box} B\n", name="a.txt")
    assert by_title("status") == {"A": "done", "B": "todo"}


@pytest.mark.parametrize("part", ["- [ ] B", "Acceptance:\n  - [ ] B", "| B | [ ] |"])
def test_a_ticked_item_with_an_open_part_is_not_done(load, by_title, part):
    [warning] = warnings(load(f"## H\n- [x] A\n  {part}\n", name="a.md"))
    assert "It is ticked, but" in warning
    assert set(by_title("status").values()) == {"todo"}


@pytest.mark.parametrize(
    "later", ["## A\n- [ ] Test\n- [x] T1 Test\n", "## B\n- [ ] Test\n", "## A\n- [ ] T1 Other\n"]
)
def test_a_new_open_item_is_not_taken_for_a_ticked_one(fairway, load, later):
    load("## A\n- [x] T1 Test\n", name="a.md")
    load(later, name="a.md")
    assert len(fairway.items("ready")) == 1


@pytest.mark.parametrize("name", SAMPLES)
def test_importing_again_creates_nothing_after_every_task_was_renamed(
    fairway, samples, stored, name
):
    fairway("import", samples / name)
    for task_id in stored():
        fairway("update", task_id, "--title", f"Renamed {task_id}")
    result = fairway("import", samples / name)
    assert (result["created"], warnings(result)) == (0, [])


def test_titles_that_an_earlier_release_stored_are_recognised(load):
    titles = ["Task 1: Parse", "Write (blocked by Parse)"]
    load([{"title": title, "external_ref": "a.md"} for title in titles])
    result = load("- [ ] Write (blocked by Parse)\n## Task 1: Parse\nFiles: a.py\n", name="a.md")
    assert (counts(result), warnings(result)) == (
        (0, 0, 2, 0),
        ["a.md: It has paths or acceptance for T-1, which only --update brings in."],
    )


@pytest.mark.parametrize("how", SAVED)
def test_ralph(load, samples, stored, how):
    text = SAVED[how]((samples / "prd.json").read_text().replace("}\n]", "}, // last\n]"))
    assert warnings(load(text)) == []
    assert [pick(task, "id", "status", "acceptance") for task in stored().values()] == [
        ("US-1", "done", ["It is saved"]),
        ("US-2", "todo", ["It is on the card", "It is in the list"]),
    ]


@pytest.mark.parametrize(
    ("links", "chain"), [({}, ["C", "B", "A"]), ({"dependsOn": ["B"]}, ["B", "A"])]
)
def test_ralphs_stories_go_by_priority_unless_they_name_dependencies(load, links, chain):
    stories = [{"id": name, "name": name, "priority": 10 - n} for n, name in enumerate("ABC")]
    stories[0] |= {"passes": False, "status": "done", **links}
    assert load({"userStories": stories})["shape"]["longest_chain"] == chain


@pytest.mark.parametrize("how", SAVED)
def test_bmad(load, samples, stored, how):
    Path("1-3-send-a-receipt.md").write_text("# Story")
    text = SAVED[how]((samples / "sprint-status.yaml").read_text().replace("  1-2", "\t1-2"))
    result = load(text, name="a.yaml")

    assert (result["skip_reasons"], warnings(result)) == ({"retrospective": 1}, [])
    tasks = stored()
    assert {key: pick(task, "title", "status", "parent") for key, task in tasks.items()} == {
        "epic-1": ("Ordering", "todo", None),
        "1-1": ("Add a cart", "done", "epic-1"),
        "1-2": ("Take a payment", "review", "epic-1"),
        "1-3": ("Send a receipt", "todo", "epic-1"),
    }
    assert tasks["1-3"]["source_paths"] == ["1-3-send-a-receipt.md"]


def test_bmads_other_keys_and_statuses(load, by_title):
    keys = ["epic-2: done", "2-1a-3d-view: drafted", "2-2-old: superseded", "fix-login: backlog"]
    result = load("\n  ".join(["development_status:", *keys]), name="a.yaml")
    assert by_title("status", "parent") == {
        "Epic 2": ("todo", None),
        "3d view": ("todo", "epic-2"),
        "Old": ("blocked", "epic-2"),
        "Fix login": ("todo", None),
    }
    assert [warning["line"] for warning in result["warnings"]] == [2, 4]


@pytest.mark.parametrize(
    ("written", "acceptance"),
    [
        ("1. **Given** a\n   **Then** b:\n   - c\n\n2. d", ["Given a Then b: - c", "d"]),
        ("**Given** a\n**Then** b:\n- c\n\n**Given** d", ["Given a Then b: - c", "Given d"]),
        (
            "### AC1: a\n\n1. b\n\n### AC2: c\n```gherkin\nGiven d\n```",
            ["AC1: a 1. b", "AC2: c Given d"],
        ),
        ("**AC1: a**\n\n**Given** b\n\n**AC2:** c\n\n---", ["AC1: a Given b", "AC2: c"]),
        ("<!-- a -->\n- [x] src/** and tests/**\n- [ ] b", ["src/** and tests/**", "b"]),
    ],
)
def test_bmads_acceptance_is_read_from_a_storys_file(load, stored, written, acceptance):
    story = f"# Story 1.1: Cart\n\n## Acceptance Criteria\n\n{written}\n\n## Tasks\n\n- [ ] Code"
    Path("1-1-cart.md").write_text(story)
    load("development_status:\n  1-1-cart: drafted", name="a.yaml")
    assert stored()["1-1"]["acceptance"] == acceptance


def test_bmads_acceptance_is_otherwise_read_from_the_epics(load, samples, by_title):
    Path("1-1-add-a-cart.md").write_bytes(b"\xff")
    Path("epics.md").write_text(
        "### Story 1.1: Cart\n**Acceptance Criteria:** It holds a box\n"
        "### Story 1.2: Pay\n**Acceptance Criteria:**\n\n**Given** a card\n**Then** it pays\n\n"
        "**Technical Notes:** Use the API\n### Story 1.3: Receipt\nAs a buyer\n"
        "### Story 1.30: Other\n**Acceptance Criteria:** Not ours\n"
    )
    [warning] = warnings(load((samples / "sprint-status.yaml").read_text(), name="a.yaml"))
    assert "1-1-add-a-cart.md" in str(warning)
    assert by_title("acceptance") == {
        "Ordering": [],
        "Add a cart": ["It holds a box"],
        "Take a payment": ["Given a card Then it pays"],
        "Send a receipt": [],
    }


@pytest.mark.parametrize(
    ("options", "can_start"),
    [((), ["1-3", "T-1"]), (("--any-order",), ["1-3", "1-4", "2-1", "T-1"])],
)
def test_bmads_stories_are_built_in_turn(load, options, can_start):
    keys = ["epic-1", "1-1-a: cancelled", "1-2-b: superseded", "1-3-c", "1-4-d", "epic-2", "2-1-e"]
    lines = [key if ":" in key else f"{key}: backlog" for key in [*keys, "fix-login"]]
    result = load("\n  ".join(["development_status:", *lines]), *options, name="a.yaml")
    assert result["shape"]["can_start"] == can_start


def test_work_that_was_under_way_can_be_imported_as_ready(fairway, samples):
    result = fairway("import", samples / "sprint-status.yaml", "--status", "review=todo")
    assert pick(result["shape"], "can_start", "unheld") == (["1-2"], [])


@pytest.mark.slow
def test_a_plan_of_thousands_has_a_shape(load):
    plan = "".join(f"- [ ] Part {number}\n" for number in range(2001))
    shape = load(plan, "--in-order", "--dry-run", name="plan.md")["shape"]
    assert (shape["can_start"], len(shape["longest_chain"])) == (["T-1"], 2001)


@pytest.mark.parametrize("shown_by", ["import", "plan"])
def test_a_story_in_review_is_not_done_and_has_a_way_on(fairway, samples, shown_by):
    out = fairway.text("import", samples / "sprint-status.yaml").out
    [row] = fairway.items("coordinator", "plan")
    assert paste(out.rpartition(": ")[2] if shown_by == "import" else row["command"]) == 0
    assert [task["id"] for task in fairway.items("ready")] == ["1-2"]


@pytest.mark.parametrize("name", ["a.json", "a.yaml", "a.md", "a.txt"])
def test_a_file_in_no_known_format_is_refused_with_those_that_are(load, name):
    text = "Hello" if name == "a.txt" else json.dumps({"name": "shop"})
    assert "markdown, claude-tasks, ralph, bmad" in load(text, name=name, status=1)["message"]


def test_the_shape_is_the_same_with_and_without_a_dry_run(fairway, samples):
    plan = samples / "fields.md"
    assert fairway.text("import", plan, "--dry-run").out.splitlines()[1:] == [
        "2 of 4 unfinished tasks can start now: T-2, T-5.",
        "The longest chain has 3 tasks: T-2 -> T-3 -> T-4.",
        "No paths: T-4, T-5.",
        "No acceptance: T-3, T-4, T-5.",
    ]
    assert fairway("import", plan, "--dry-run")["shape"] == fairway("import", plan)["shape"]
    fairway("set-status", "T-2", "cancelled")
    assert fairway("import", plan)["shape"]["can_start"] == ["T-5"]


def test_what_the_shape_says_can_start_is_what_is_ready(fairway, load):
    tasks = [
        {"id": "GONE", "status": "cancelled"},
        {"id": "ORPHAN", "depends_on": "GONE"},
        {"id": "HELD", "status": "blocked"},
        {"id": "PART", "parent": "HELD"},
        {"id": "LATER", "defer_until": "2999-01-01"},
        {"id": "DONE", "status": "done"},
        {"id": "FREE", "depends_on": "DONE"},
    ]
    shape = load(tasks)["shape"]
    assert shape["can_start"] == [task["id"] for task in fairway.items("ready")] == ["FREE"]


@pytest.mark.parametrize(
    ("typed", "paths"),
    [
        ("a.py, b/", ["a.py", "b/"]),
        ("src/{a,b}.py,[,x]", ["src/a.py", "src/b.py", "[,x]"]),
        ("new\\,name", ["new\\,name"]),
        ("old,name", ["old,name"]),
    ],
)
def test_commas_divide_typed_paths_unless_they_are_in_a_name(fairway, typed, paths):
    Path("old,name").touch()
    assert fairway("add", "--title", "A", "--target-paths", typed)["target_paths"] == paths
