import pytest

from tasks.core.suggestions import Placeholder
from tests.support.paste import paste
from tests.tasks.importers.results import counts, pick, warnings

GERMAN = [
    *("--column", "title=Zusammenfassung", "--column", "id=Vorgangsschlüssel"),
    *("--status", "Zu erledigen=todo", "--status", "in arbeit=In Progress"),
    *("--status", "Fertig=done"),
]


def test_a_refusal_lists_the_columns_and_shows_a_command(fairway, load, samples, stored):
    text = (samples / "jira-german.csv").read_text("utf-8-sig").encode("utf-16")
    refusal = load(text, "--encoding", "utf-16", name="a.csv", status=1)

    assert "'Zusammenfassung', 'Vorgangsschlüssel', 'Status', 'Lösung', 'Erl" in refusal["message"]
    assert paste(refusal["hint"]) == 1
    assert paste(refusal["hint"].replace(Placeholder.COLUMN, "Zusammenfassung")) == 0
    assert len(stored()) == 3


def test_columns_and_statuses_can_be_named(fairway, samples, stored):
    options = [*GERMAN, "--column", "closed_at=Erledigt"]
    [warning] = warnings(fairway("import", samples / "jira-german.csv", *options))
    assert warning.startswith("WEB-3: Its closed_at was left out: '05/Mär/26 2:47 PM'")
    assert {key: task["status"] for key, task in stored().items()} == {
        "WEB-1": "todo",
        "WEB-2": "in_progress",
        "WEB-3": "done",
    }


def test_a_named_column_displaces_the_usual_one(load, stored):
    options = ["--column", "title=What", "--column", "id=#", "--status", "✅=done"]
    load("#,Summary,What,Status\n7,Long,Short,✅\n8,,Other,🚧\n", *options, name="a.csv")
    assert pick(stored()["7"], "title", "notes", "status") == ("Short", "**Summary:** Long", "done")
    assert stored()["8"]["status"] == "todo"


@pytest.mark.parametrize(
    ("option", "status", "cause"),
    [
        ("--column=notes=Text", 1, "named 'Text'. Its columns are 'Title', 'Cost'."),
        ("--column=checks=Cost", 2, "'checks' is not a field"),
        ("--column=Cost", 2, "such as title=Name"),
        ("--status=Parked", 2, "such as Shipped=done"),
        ("--status=Parked=later", 1, "The states are todo,"),
    ],
)
def test_a_wrong_meaning_is_refused(load, option, status, cause):
    assert cause in load("Title,Cost\nA,1\n", option, name="a.csv", status=status)["message"]


def test_shipped_work_is_done(fairway, samples, stored):
    [warning] = warnings(fairway("import", samples / "shipped.csv"))
    assert warning.startswith("ENG-2: The status 'Icebox'")
    assert [task["status"] for task in stored().values()] == ["done", "todo"]


def test_how_a_record_with_an_unknown_status_ended(load, stored):
    rows = {
        "Live,01/02/2026,,": "done",
        "Live,05/Mär/26,,": "done",
        "Live,,,Deployed": "done",
        ",2026-01-02,,": "done",
        "Gone,,2026-01-02,": "cancelled",
        "Gone,,,Won't Do": "cancelled",
        "Parked,,,Unresolved": "todo",
        "Parked,no,,": "todo",
        "Parked,0001-01-01T00:00:00Z,,": "todo",
        "Parked,2999-01-01,,": "todo",
        "Reopened,2026-01-02,,Fixed": "todo",
        ",,,Add an index": "todo",
    }
    text = "Title,Status,Completed,Canceled,Resolution\n" + "".join(f"A,{row}\n" for row in rows)
    load(text, "--date-order", "dmy", name="a.csv")
    assert dict(zip(rows, (task["status"] for task in stored().values()), strict=True)) == rows


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_asana(load, samples, stored, start, end):
    result = load(start + (samples / "asana.csv").read_text().replace("\n", end), name="a.csv")
    assert warnings(result) == []
    assert [pick(t, "id", "status", "parent", "dependencies") for t in stored().values()] == [
        ("1201", "done", None, []),
        ("1202", "todo", None, ["1201"]),
        ("1203", "todo", "1202", []),
    ]


def test_asanas_names_may_repeat_and_hold_commas(load, stored):
    text = """Task ID,Name,Section/Column,Parent task,Blocked By (Dependencies)
1,"Plan, again",Doing,,
2,"Plan, again",Done,,
3,Summary,,"Plan, again",
4,Ship,,,"Plan, again (1), Summary (3)"
"""
    assert warnings(load(text, name="a.csv")) == []
    assert [pick(t, "status", "parent", "dependencies") for t in stored().values()] == [
        ("in_progress", None, []),
        ("done", None, []),
        ("todo", "2", []),
        ("todo", None, ["1", "3"]),
    ]


def test_trello(load, stored):
    text = """Card ID,Card Name,Card Description,Labels,Members,List Name,Archived,Due Complete
a1,Paint,Twice,"walls (green), (red)",ann,Doing,false,false
a2,Sand,,,,Ideas,false,true
a3,Old,,,,To Do,true,false
"""
    result = load(text, name="a.csv")
    assert (counts(result), warnings(result)) == ((2, 0, 0, 1), [])
    assert pick(stored()["a1"], "title", "status", "owner") == ("Paint", "in_progress", "ann")
    assert (sorted(stored()["a1"]["tags"]), stored()["a2"]["status"]) == (
        ["(red)", "walls"],
        "done",
    )


def test_a_sheet_with_a_title_is_not_a_boards(load, stored):
    load("Task ID,Title,Name\n1,Paint,Ann\n", name="a.csv")
    assert pick(stored()["1"], "title", "notes") == ("Paint", "**Name:** Ann")
