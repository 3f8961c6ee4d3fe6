import csv
import io

import pytest

from tests.tasks.importers.results import counts, pick, warnings


def test_an_untidy_sheet(fairway, samples, stored):
    assert counts(fairway("import", samples / "sheet.csv")) == (2, 0, 0, 0)
    tasks = stored()
    assert pick(tasks["WEB-1"], "priority", "tags") == (1, ["search", "ui"])
    assert tasks["WEB-2"]["title"] == '=SUM(A1); then "quote"'


@pytest.mark.parametrize(
    "text",
    [
        'id,title,Blocked by\nA,"One, two",\nB,Three,A\n',
        "sep=;\r\nID;TITLE;blocked_by\r\nA;One, two;\r\n;;\r\nB;Three;a\r\n",
        "Summary\n\nKey\tSummary\tDepends on\nA\tOne, two\nKey\tSummary\tDepends on\nB\tThree\tA",
        '```csv\ntitle,id,depends on\n"One, two",A\nThree,B,A\n```\n',
        'id, title, depends on\rA, "One, two"\rB, Three, #A\r',
    ],
)
def test_a_sheet_is_the_same_however_it_was_saved(load, stored, text):
    assert warnings(load(text, name="a.csv")) == []
    assert [pick(task, "id", "title", "dependencies") for task in stored().values()] == [
        ("A", "One, two", []),
        ("B", "Three", ["A"]),
    ]


def test_jira(load, stored):
    text = (
        "Summary,Issue key,Issue id,Issue Type,Status,Status Category,Resolution,Priority,Parent,"
        "Inward issue link (Blocks),Comment,Comment\n"
        "Checkout,PAY-1,10001,Epic,Awaiting QA,In Progress,,Highest,,,First,Second\n"
        "Cheques,PAY-2,10002,User Story,Done,Done,Won't Do,Lowest,10001,PAY-3,,\n"
        "Cards,PAY-3,10003,Task,Done,Done,Done,Medium,10001,,,\n"
    )
    assert warnings(load(text, name="jira.csv")) == []
    tasks = stored()
    assert pick(tasks["PAY-1"], "status", "priority", "notes") == (
        "in_progress", 0, "**Comment:** First\n\n**Comment:** Second\n\n**Status:** Awaiting QA",
    )  # fmt: skip
    assert pick(tasks["PAY-2"], "status", "kind", "parent", "dependencies") == (
        "cancelled", "User-Story", "PAY-1", ["PAY-3"],
    )  # fmt: skip


def test_linear(load, stored):
    text = (
        "ID,Team,Title,Status,Priority,Labels,Created,Completed,Canceled,Parent issue,Blocked by\n"
        'ENG-1,Web,Menu,Canceled,No priority,"ui, web",2026-01-01T08:00:00.000Z,,'
        "Fri Jan 02 2026 10:00:00 GMT+0100 (CET)\n"
        "ENG-2,Web,Icons,Backlog,Urgent,,,,,ENG-1,\n"
    )
    assert warnings(load(text, name="linear.csv")) == []
    tasks = stored()
    assert pick(tasks["ENG-1"], "status", "tags", "closed_at", "notes") == (
        "cancelled", ["ui", "web"], "2026-01-02T09:00:00Z", "**Team:** Web",
    )  # fmt: skip
    assert pick(tasks["ENG-2"], "status", "priority", "parent") == ("blocked", 0, "ENG-1")


@pytest.mark.parametrize(
    ("cells", "options", "status"),
    [
        ("Todo,,,", [], "todo"),
        ("Triage,,,", [], "blocked"),
        ("Icebox,,,", [], "blocked"),
        ("Backlog,,,", ["--status", "backlog=todo"], "todo"),
        ("QA,2026-01-05,,", [], "in_progress"),
        ("Todo,,,2026-01-05", [], "blocked"),
        ("Shipped,2026-01-05,2026-01-06,2026-01-07", [], "done"),
    ],
)
def test_only_what_linear_has_to_do_is_ready(load, stored, cells, options, status):
    header = "ID,Team,Title,Triaged,Status,Started,Completed,Archived"
    load(f"{header}\nENG-1,Web,Menu,,{cells}\n", *options, name="linear.csv")
    assert stored()["ENG-1"]["status"] == status


def test_cells_beyond_the_header_are_kept(load, stored):
    [warning] = warnings(load("id,title\nA,One, two\n", name="a.csv"))
    assert "more cells than the header" in warning
    assert stored()["A"]["notes"] == "**Column 3:** two"


def test_a_listed_sheet_imports_as_the_same_tasks(
    fairway, load, stored, new_store, engine, tmp_path, monkeypatch
):
    load(
        [
            {"id": "A", "title": "=1+1", "notes": "  - a\r\n'b", "sequence": -3, "tags": ["a,b"]},
            {"id": "B", "title": "'@x", "status": "done", "parent": "A", "closed_commit": "abc1"},
            {
                "id": "C",
                "title": "Ü",
                "acceptance": ["- one", "two\nlines"],
                "depends_on": ["A", "B"],
            },
            *({"title": f"Task {n}", "target_paths": ["a,b/**", "c"]} for n in range(60)),
        ]
    )
    fairway("claim", "T-1")
    before = stored()
    sheet = fairway.text("list", "--status", "all", "--format", "csv").out

    cells = [cell for row in csv.reader(io.StringIO(sheet, newline="")) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "- "))]
    assert counts(load(sheet, "--update", name="all.csv")) == (0, 0, 63, 0)
    monkeypatch.setenv("FAIRWAY_DATABASE_URL", new_store(engine, tmp_path))
    assert warnings(load(sheet, name="all.csv")) == []
    assert stored() == {key: task | {"seat": ""} for key, task in before.items()}


def test_a_cut_sheet_says_so_beside_the_data(fairway, load):
    load(["One", "Two"])
    outcome = fairway.text("list", "--format", "csv", "--limit", "1")
    assert len(outcome.out.splitlines()) == 2
    assert "1 more not shown" in outcome.err


def test_a_total_is_no_task(load):
    result = load("id,title,points\nA,One,3\nTotal,,3\n", name="a.csv")
    assert counts(result) == (1, 0, 0, 1)
    assert warnings(result) == ["line 3: It has no title, so it was skipped: 'Total  3'."]
