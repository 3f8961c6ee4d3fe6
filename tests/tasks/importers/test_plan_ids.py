import json
import shutil
from pathlib import Path

import pytest

from tests.support.paste import paste
from tests.tasks.importers.results import counts, pick, warnings

PLAN = "## Set-up\n- [ ] T001 Add a table\n- [ ] T002 Fill it\n- [ ] Write tests\n"
OTHER = "## Set-up\n- [ ] T001 Add a form\n- [ ] T002 Style it\n- [ ] Write tests\n"


@pytest.fixture
def family(stored):
    return lambda: {key: pick(task, "title", "parent") for key, task in stored().items()}


@pytest.mark.parametrize("options", [[], ["--prefix", "db"], ["--in-order"]])
def test_importing_again_adds_only_what_is_new(load, options):
    load(PLAN, *options, name="a.md")
    assert counts(load(PLAN, *options, "--update", name="a.md")) == (0, 0, 4, 0)
    edited = "## Set-up\n- [x] Write tests\n- [ ] New\n- [ ] T002 Fill it\n- [X] T001 Add a table\n"
    result = load(edited, *options, name="a.md")
    assert (counts(result), warnings(result)) == ((1, 0, 4, 0), [])


def test_renumbered_items_keep_their_tasks(load, stored):
    load("- [ ] T1 A\n- [ ] T2 B\n", name="a.md")
    edited = "- [ ] T1 A\n- [ ] T2 New\n- [ ] T3 B\n- [ ] T4 C (depends on T2, T3)\n"
    assert warnings(load(edited, name="a.md")) == [
        "T2-2: It is T2 in the plan (line 2).",
        "T2: It is T3 in the plan (line 3).",
    ]
    assert counts(load(edited, "--update", name="a.md")) == (0, 0, 4, 0)
    assert {key: pick(task, "title", "dependencies") for key, task in stored().items()} == {
        "T1": ("A", []),
        "T2": ("B", []),
        "T2-2": ("New", []),
        "T4": ("C", ["T2-2", "T2"]),
    }


@pytest.mark.parametrize("section", ["## {0}\n### Tests\n- [ ] Run\n", "## Tests\n- [ ] {0}\n"])
def test_headings_with_one_title_stay_apart(load, family, section):
    load(section.format("B") + section.format("C"), name="a.md")
    before = family()
    assert counts(load("".join(map(section.format, "ABC")), "--update", name="a.md")) == (
        2,
        0,
        4,
        0,
    )
    assert family() == before | {"T-5": ("Tests", None), "T-6": (family()["T-6"][0], "T-5")}


def test_a_renamed_heading_and_a_reworded_item_are_the_same_tasks(load, family):
    load(PLAN, name="a.md")
    edited = PLAN.replace("Set-up", "Groundwork").replace("Fill it", "Seed it")
    assert counts(load(edited, name="a.md")) == (0, 0, 4, 0)
    load(edited, "--update", name="a.md")
    assert (family()["T-1"], family()["T002"]) == (("Groundwork", None), ("Seed it", "T-1"))


@pytest.mark.parametrize("second", ["b.md", "a.md"])
def test_a_second_plan_with_the_same_numbers_needs_a_prefix(load, family, second):
    load(PLAN, name="a.md")
    before = family()
    refusal = load(OTHER, "--update", "--in-order", name=second, status=1)

    assert refusal["hint"] == f"fairway import {second} --update --in-order --prefix {second[0]}"
    assert "already 'Add a table' from a.md" in refusal["message"]
    assert paste(refusal["hint"]) == paste(refusal["hint"]) == 0
    assert family().items() >= before.items()
    assert len(family()) == 8


def test_plans_with_no_numbers_share_no_task(fairway, load):
    fairway("add", "--title", "Write tests")
    for name in ("a.md", "b.md"):
        assert counts(load("## Set-up\n- [ ] Write tests\n", name=name)) == (2, 0, 0, 0)


def test_a_forgotten_prefix_makes_no_copies(load):
    load(PLAN, "--prefix", "db", name="a.md")
    assert counts(load(PLAN, name="a.md")) == (0, 0, 4, 0)


def test_a_plan_is_known_from_another_folder_and_after_a_move(fairway, load, monkeypatch):
    load(PLAN, name="a.md")
    Path("docs").mkdir()
    monkeypatch.chdir("docs")
    assert counts(fairway("import", "../a.md")) == (0, 0, 4, 0)
    Path("../a.md").rename("b.md")
    outcome = fairway.text("import", "b.md")
    assert "0 created" in outcome.out
    assert "a.md is gone" in outcome.err


def test_a_task_that_was_linked_to_a_tracker_stays_the_plans(fairway, load, stored):
    load(PLAN, name="a.md")
    load([{"id": "T-1", "title": "Set-up", "external_ref": "ENG-1"}], "--update")
    assert counts(load(PLAN, "--update", name="a.md")) == (0, 0, 4, 0)
    assert stored()["T-1"]["external_ref"] == "ENG-1"


def test_an_option_for_another_format_is_refused(load):
    refusal = load(["One"], "--prefix", "a", "--dry-run", status=1)
    assert refusal["hint"] == "fairway import tasks.json --dry-run"
    assert "letters, digits" in load(PLAN, "--prefix", "a b", name="a.md", status=2)["message"]


def test_claude_tasks(fairway, samples, stored):
    result = fairway("import", samples / "claude-tasks")
    assert (result["format"], counts(result), warnings(result)) == (
        "claude-tasks", (2, 0, 0, 0), [],
    )  # fmt: skip
    assert [
        pick(t, "id", "title", "status", "dependencies", "notes") for t in stored().values()
    ] == [
        ("1", "Parse the feed", "done", [], "RSS and Atom."),
        ("2", "Store the items", "todo", ["1"], ""),
    ]

    shutil.copytree(samples / "claude-tasks", "other")
    assert paste(fairway.refused("import", "other")["hint"]) == 0
    assert stored()["other-2"]["dependencies"] == ["other-1"]


def test_a_claude_task_is_known_by_its_id_alone(fairway, stored):
    def save(number, **keys):
        Path(f"list/{number}.json").write_text(json.dumps({"subject": "Run tests", **keys}))

    Path("list").mkdir()
    save(1)
    fairway("import", "list")
    Path("list/1.json").unlink()
    save(2)
    save(3, blocks=["2"])
    save(4, status="deleted")
    assert counts(fairway("import", "list")) == (2, 0, 0, 1)
    assert stored()["2"]["dependencies"] == ["3"]
