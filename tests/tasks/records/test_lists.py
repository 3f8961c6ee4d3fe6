import pytest


def ids(items):
    return [item["id"] for item in items]


def test_ready_is_ordered_by_priority_then_sequence_then_id(fairway):
    fairway("add", "T-10", "--title", "x")
    fairway("add", "T-2", "--title", "x")
    fairway("add", "T-30", "--title", "x", "--sequence", 2)
    fairway("add", "T-40", "--title", "x", "--sequence", 1)
    fairway("add", "T-50", "--title", "x", "--priority", 1)
    assert ids(fairway.items("ready")) == ["T-50", "T-40", "T-30", "T-2", "T-10"]


def test_ready_looks_at_ancestors_and_children(fairway):
    fairway("add", "FIRST", "--title", "x")
    fairway("add", "EPIC", "--title", "x", "--dependencies", "FIRST")
    fairway("add", "STORY", "--title", "x", "--parent", "EPIC")
    fairway("add", "PART", "--title", "x", "--parent", "STORY")
    seen = []
    for task in ("FIRST", "PART", "STORY", "EPIC"):
        seen.append(ids(fairway.items("ready")))
        fairway("set-status", task, "done")
    assert seen == [["FIRST"], ["PART"], [], []]


def test_ready_for_a_role_is_what_that_role_may_take(fairway):
    for role in ("builder", "reviewer", ""):
        fairway("add", "--title", "x", "--role", role)
    assert ids(fairway.items("ready", "--role", "builder")) == ["T-1", "T-3"]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ([], ["T-1", "T-2"]),
        (["--status", "ALL"], ["T-1", "T-2", "T-3"]),
        (["--status", "done,In-Progress"], ["T-2", "T-3"]),
        (["--role", "Builder"], ["T-1"]),
        (["--owner", "reviewer"], ["T-2"]),
        (["--tag", "ui"], ["T-1", "T-2"]),
        (["--tag", "UI,api"], ["T-1"]),
        (["--tag", "%"], []),
        (["--kind", "bug"], ["T-2"]),
        (["--track", "core"], ["T-1"]),
    ],
)
def test_list_filters(fairway, filters, expected):
    fairway("add", "--title", "x", "--role", "builder", "--tag", "ui,api", "--track", "core")
    fairway("add", "--title", "x", "--kind", "bug", "--tag", "ui")
    fairway("add", "--title", "x")
    fairway("claim", "T-2", "--as", "reviewer")
    fairway("set-status", "T-3", "done")
    assert ids(fairway.items("list", *filters)) == expected


def test_a_list_says_how_many_rows_were_left_out(fairway):
    for _ in range(3):
        fairway("add", "--title", "x")
    page = fairway("list", "--limit", 2)
    assert (len(page["items"]), page["total"], page["truncated"]) == (2, 3, True)
    assert fairway("list", "--limit", 0)["truncated"] is False
    assert "1 more not shown" in fairway.text("list", "--limit", 2).out


def test_tree_puts_children_under_their_parents(fairway):
    fairway("add", "A", "--title", "First")
    fairway("add", "B", "--title", "Second")
    fairway("add", "C", "--title", "Part", "--parent", "A")
    assert fairway.text("tree").out == "A [todo] First\n  C [todo] Part\nB [todo] Second\n"


def test_a_task_in_a_state_that_the_config_dropped_stays_visible(fairway, configure):
    fairway("add", "--title", "x")
    fairway("set-status", "T-1", "review")
    configure('[states]\nallowed = ["todo", "in_progress", "done"]')
    assert ids(fairway.items("list")) == ["T-1"]
