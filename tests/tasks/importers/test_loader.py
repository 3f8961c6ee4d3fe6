import json
from pathlib import Path

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st

from tasks.importers import loader
from tasks.importers.loader import import_tasks
from tasks.importers.source import Source
from tasks.models import Event, FieldChange, StatusChange
from tasks.workspace.actors import Actor
from tests.tasks.importers.results import counts, pick, warnings

TOKEN = "ghp_" + "a1" * 15


@pytest.mark.parametrize("name", ["beads.jsonl", "taskmaster.json", "backlog", "sheet.csv"])
def test_a_dry_run_foretells_and_a_second_import_changes_nothing(fairway, samples, name):
    foretold = fairway("import", samples / name, "--dry-run")
    assert Event.objects.count() == 0
    first = fairway("import", samples / name)
    assert foretold == first | {"dry_run": True}

    events = Event.objects.count()
    for options in ([], ["--update"]):
        again = fairway("import", samples / name, *options)
        assert counts(again) == (0, 0, first["created"], first["skipped"])
    assert Event.objects.count() == events


def test_records_with_no_id_take_the_next_numbers_once(fairway, load, stored):
    fairway("add", "--title", "By hand")
    source = ["Same", {"id": "T-3", "title": "Named"}, "Same"]
    assert counts(load(source)) == (3, 0, 0, 0)
    assert counts(load(["New", *source])) == (1, 0, 3, 0)
    assert [task["title"] for task in stored().values()] == [
        "By hand",
        "Same",
        "Named",
        "Same",
        "New",
    ]


def test_update_changes_definitions_and_never_status(fairway, load, stored):
    load(
        [{"id": "A", "title": "Old", "tags": ["x"], "kind": "bug"}, {"id": "B", "depends_on": "A"}]
    )
    fairway("claim", "A", "--as", "builder")
    turned = [
        {"id": "a", "title": "New", "status": "done", "owner": "qa", "tags": [], "depends_on": "B"},
        {"id": "B", "depends_on": []},
    ]

    left = load(turned)
    assert counts(left) == (0, 0, 2, 0)
    assert "A: The store has this id with another title" in warnings(left)[0]
    assert counts(load(turned, "--update")) == (0, 2, 0, 0)
    assert pick(stored()["A"], "title", "status", "owner", "kind", "tags", "dependencies") == (
        "New", "in_progress", "builder", "bug", [], ["B"],
    )  # fmt: skip
    assert FieldChange.objects.get(field="title").old == "Old"
    assert [task["id"] for task in fairway.items("search", "new")] == ["A"]


def test_a_loop_through_stored_tasks_drops_the_imported_link(fairway, load, stored):
    load([{"id": "epic", "title": "Epic"}, {"id": "later", "title": "Later", "depends_on": "epic"}])
    result = load([{"id": "part", "title": "Part", "parent": "EPIC", "depends_on": "later"}])

    assert warnings(result) == [
        "part: The dependency 'later' was dropped: it would make tasks wait on each other for ever."
    ]
    assert pick(stored()["part"], "parent", "dependencies") == ("epic", [])


def test_history_has_the_sources_dates(load, stored, configure):
    configure("[gates]\nrequire_evidence_before_done = true")
    dates = {"created": "2026-01-01T00:00Z", "started": "2026-01-02T00:00Z"}
    load(
        [
            {"id": "A", "status": "Done", "closed": "2026-01-04T00:00Z", **dates},
            {"id": "B", "created": "2026-01-03T00:00Z"},
        ]
    )
    history = StatusChange.objects.order_by("id")
    assert [(one.task_id, one.old, one.new, one.created_at.day) for one in history] == [
        ("A", "", "todo", 1),
        ("A", "todo", "in_progress", 2),
        ("B", "", "todo", 3),
        ("A", "in_progress", "done", 4),
    ]
    assert [task["closed_at"] for task in stored().values()] == ["2026-01-04T00:00:00Z", None]


def test_the_configs_own_states_are_known(load, stored, configure):
    configure('[states]\nallowed = ["todo", "in_progress", "on_shelf"]\nterminal = ["on_shelf"]')
    load([{"id": "A", "status": "On Shelf"}, {"id": "B", "status": "In Review"}])
    assert [(t["status"], bool(t["closed_at"])) for t in stored().values()] == [
        ("on_shelf", True),
        ("todo", False),
    ]


@pytest.mark.parametrize(
    ("given", "warning", "kept"),
    [
        ({"status": "Parked"}, "status 'Parked' is not a state", "Parked"),
        ({"priority": "Whenever"}, "priority 'Whenever' is not known", "Whenever"),
        ({"priority": 9}, "Priority is 0", "9"),
        ({"branch": "--force"}, "not a valid branch", "--force"),
        ({"tags": ["ok", "x" * 101]}, "over the limit", "x" * 101),
        ({"id": "Story #4"}, "'Story #4' is not a valid id", "Story #4"),
        ({"title": "word " * 100 + "tail"}, "title is too long", "tail"),
        ({"created": "2999-01-01"}, "in the future", "2999-01-01"),
        ({"parent": "A"}, "wait on each other", "parent 'A'"),
    ],
)
def test_what_does_not_fit_is_a_warning_and_a_note(load, stored, given, warning, kept):
    [said] = warnings(load([{"id": "A", "title": "Task"} | given]))
    [task] = stored().values()
    assert warning in said
    assert kept in task["notes"]


@pytest.mark.parametrize(
    "field", ["id", "title", "notes", "status", "owner", "parent", "kind", "tags", "other"]
)
def test_a_credential_is_neither_stored_nor_printed(load, stored, field):
    result = load([{"id": "A", "title": "Task", field: TOKEN}])
    assert TOKEN[4:] not in f"{result}{stored()}"


def test_a_failure_half_way_leaves_nothing(load, stored, monkeypatch):
    def fail(*_args):
        raise OSError("The disk is gone")

    monkeypatch.setattr(loader, "update_definitions", fail)
    assert load(["One"], status=1)["code"] == "io_error"
    assert stored() == {}


def test_queries_do_not_grow_with_the_tasks(load):
    def queries(prefix, size):
        tasks = [
            {"id": f"{prefix}{n}", "tags": "x", "depends_on": f"{prefix}{n + 1}"}
            for n in range(size)
        ]
        with CaptureQueriesContext(connection) as captured:
            import_tasks(Actor(), Source(save(tasks)))
        return len(captured)

    def save(tasks):
        Path("many.json").write_text(json.dumps(tasks))
        return Path("many.json")

    queries("first", 1)  # A workspace's first write also notes its rules.
    assert queries("a", 3) == queries("b", 300) > 0


def test_text_output_counts_and_warns(fairway, samples):
    outcome = fairway.text("import", samples / "beads.jsonl")
    assert outcome.out.startswith(
        "Imported from beads: 4 created, 0 updated, 0 unchanged, 3 skipped "
        "(1 deleted, 1 ephemeral, 1 not an issue).\n"
    )
    assert outcome.err.count("warning: shop-b2: ") == 4


KEYS = "id number title status priority sequence labels assignee parent dependencies subtasks"
KEYS += " comments created_at kind role notes blockedBy type nodes name"
values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 5) | st.text("a1. -/é\n", max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=2)
    ),
    max_leaves=4,
)
records = st.lists(st.dictionaries(st.sampled_from(KEYS.split()), values, max_size=8), max_size=4)


@pytest.mark.slow
@given(records=records)
def test_every_record_of_any_shape_is_accounted_for(load, records):
    assert sum(counts(load(records, "--from", "fairway", "--update"))) == len(records)
    assert sum(counts(load("\n".join(map(json.dumps, records)), name="a.jsonl"))) == len(records)
    assert sum(counts(load([one | {"number": 1} for one in records]))) == len(records)
    assert sum(counts(load({"tag": {"tasks": records}}))) >= len(records)
