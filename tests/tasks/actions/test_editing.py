import pytest

from tasks.actions.edit import add_task
from tasks.workspace.actors import Actor


def ids(items):
    return [item["id"] for item in items]


def test_every_field_comes_back_as_it_was_given(fairway):
    fairway("add", "EPIC", "--title", "Epic")
    fairway("add", "FIRST", "--title", "First")
    task = fairway(
        *("add", "--title", "Über 検索", "--kind", "bug", "--priority", 0, "--sequence", 3),
        *(
            "--role",
            "builder",
            "--parent",
            "epic",
            "--dependencies",
            "first",
            "--notes",
            " a\r\nb ",
        ),
        *("--acceptance", "Fast, and right", "--acceptance", "Tested"),
        *("--source-paths", r"a\,b.py"),
        *("--target-paths", "src/**", "--must-not-touch", "db/", "--review-domains", "reviewer"),
        *("--risk-level", "high", "--tag", "x,y", "--tag", "z", "--track", "core", "--lane", "l1"),
        *("--branch", "feat/x", "--commit", "abc1234", "--external-ref", "LIN-1"),
    )
    expected = {
        "id": "T-1", "title": "Über 検索", "status": "todo", "kind": "bug", "priority": 0,
        "sequence": 3, "role": "builder", "owner": "", "parent": "EPIC", "dependencies": ["FIRST"],
        "notes": " a\r\nb ", "acceptance": ["Fast, and right", "Tested"],
        "source_paths": [r"a\,b.py"], "target_paths": ["src/**"],
        "must_not_touch": ["db/"], "review_domains": ["reviewer"],
        "risk_level": "high", "tags": ["x", "y", "z"], "track": "core", "lane": "l1",
        "branch": "feat/x", "commit": "abc1234", "external_ref": "LIN-1",
    }  # fmt: skip
    assert {name: task[name] for name in expected} == expected


def test_the_next_id_follows_the_highest_number(fairway):
    for task_id in ("T-9", "t-0099", "T-100.5", "T-x", "TT-500", "U-700"):
        fairway("add", task_id, "--title", "Taken")
    assert fairway("add", "--title", "Next")["id"] == "T-101"


def test_the_prefix_is_configured(fairway, configure):
    configure('[fairway]\ntask_id_prefix = "V2"')
    assert [fairway("add", "--title", "x")["id"] for _ in "12"] == ["V2-1", "V2-2"]


def test_ids_are_one_in_any_case_and_sort_naturally(fairway):
    for task_id in ("T-10", "t-2", "T-1.10", "T-1.9", "A-100"):
        fairway("add", task_id, "--title", "x")
    assert ids(fairway.items("list")) == ["A-100", "T-1.9", "T-1.10", "t-2", "T-10"]
    assert fairway.refused("add", "T-2", "--title", "x")["code"] == "task_exists"


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["a b", "--title", "x"], "invalid_name"),
        (["", "--title", "x"], "invalid_name"),
        (["x" * 65, "--title", "x"], "invalid_name"),
        (["T-1\n", "--title", "x"], "invalid_name"),
        (["--title", "  "], "empty_text"),
        (["--title", "x" * 501], "limit_exceeded"),
        (["--title", "x", "--notes", "é" * 600_000], "limit_exceeded"),
        (["--title", "x", "--sequence", 2**40], "limit_exceeded"),
        (["--title", "nul\0"], "invalid_text"),
        (["--title", "not utf-8 \udcff"], "invalid_text"),
        (["--title", "x", "--parent", "T-404"], "task_not_found"),
        (["--title", "x", "--dependencies", "T-404"], "task_not_found"),
        (["--title", "x", "--role", "two words"], "invalid_name"),
        (["--title", "x", "--branch=--upload-pack=x"], "invalid_ref"),
        (["T-1", "--title", "x", "--dependencies", "t-1"], "dependency_loop"),
    ],
)
def test_bad_input_is_refused_and_adds_nothing(fairway, args, code):
    assert fairway.refused("add", *args)["code"] == code
    assert fairway.items("list") == []


def test_text_at_the_limits_is_kept(fairway):
    task = fairway("add", "--title", "é" * 500, "--notes", "x" * 1024 * 1024)
    assert (len(task["title"]), len(task["notes"])) == (500, 1024 * 1024)


def test_update_changes_only_what_is_named_and_keeps_the_old_values(fairway):
    fairway(
        "add", "--title", "Old", "--tag", "a", "--priority", 1, "--sequence", 4, "--notes", "One"
    )
    fairway("update", "T-1", "--title", "New", "--tag", "", "--priority", 1, "--sequence", "")
    task = fairway("update", "T-1", "--append-notes", "Two")
    assert (task["title"], task["tags"], task["priority"]) == ("New", [], 1)
    assert (task["sequence"], task["notes"]) == (None, "One\n\nTwo")
    history = [(row["field"], row["old"], row["new"]) for row in fairway("show", "T-1")["history"]]
    assert history == [
        ("status", "", "todo"),
        ("title", "Old", "New"),
        ("tags", ["a"], []),
        ("sequence", 4, None),
        ("append_notes", None, "Two"),
    ]


@pytest.mark.parametrize(
    ("change", "loop"),
    [
        (["A", "--dependencies", "C"], "A -> C -> B -> A"),
        (["PART", "--dependencies", "EPIC"], "PART -> EPIC -> PART"),
        (["EPIC", "--dependencies", "PART"], "EPIC -> PART -> EPIC"),
        (["EPIC", "--parent", "PART"], "EPIC -> PART -> EPIC"),
        (["A", "--dependencies", "EPIC"], "A -> EPIC -> PART -> C -> B -> A"),
    ],
)
def test_a_loop_is_refused_and_shown(fairway, change, loop):
    fairway("add", "A", "--title", "x")
    fairway("add", "B", "--title", "x", "--dependencies", "A")
    fairway("add", "C", "--title", "x", "--dependencies", "B")
    fairway("add", "EPIC", "--title", "x")
    fairway("add", "PART", "--title", "x", "--parent", "EPIC", "--dependencies", "C")
    assert f": {loop}." in fairway.refused("update", *change)["message"]


def test_siblings_may_depend_on_each_other(fairway):
    fairway("add", "EPIC", "--title", "x")
    fairway("add", "A", "--title", "x", "--parent", "EPIC")
    fairway("add", "B", "--title", "x", "--parent", "EPIC", "--dependencies", "A")
    assert ids(fairway.items("ready")) == ["A"]


@pytest.mark.slow
def test_parents_nest_a_hundred_deep_and_no_deeper(fairway):
    parent = None
    for _ in range(100):
        parent = add_task(Actor(), {"title": "Level", "parent": parent}).id
    assert fairway.refused("add", "--title", "x", "--parent", parent)["code"] == "limit_exceeded"
    fairway("add", "ROOT", "--title", "x")
    assert fairway.refused("update", "T-1", "--parent", "ROOT")["code"] == "limit_exceeded"
    assert fairway.items("tree", "T-1", "--limit", 0)[-1]["depth"] == 99


def test_an_unknown_role_is_accepted_with_the_nearest_suggested(fairway):
    outcome = fairway.text("add", "--title", "x", "--role", "bulder")
    assert outcome.status == 0
    assert "no role 'bulder'. The nearest is 'builder'" in outcome.err
    assert fairway("add", "--title", "x", "--role", "BUILDER")["role"] == "builder"
