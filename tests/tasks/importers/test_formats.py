import json
import shutil
from pathlib import Path

import pytest

from tests.tasks.importers.results import counts, pick, warnings


def test_beads(fairway, samples, stored):
    result = fairway("import", samples / "beads.jsonl")

    assert counts(result) == (4, 0, 0, 3)
    assert result["skip_reasons"] == {"deleted": 1, "ephemeral": 1, "not an issue": 1}
    assert warnings(result) == [
        "shop-b2: Its title is too long for one line. The rest is in the notes.",
        "shop-b2: The parent 'ops-9z' was dropped: a task has one parent.",
        "shop-b2: The dependency 'shop-gone' was dropped: there is no such task.",
        "shop-b2: The dependency 'external:bank:api' was dropped: there is no such task.",
    ]
    tasks = stored()
    assert pick(tasks["shop-b2"], "title", "parent", "dependencies", "created_at") == (
        "Take payment", "shop-a1", ["shop-a1.1"], "2026-01-08T10:00:00Z",
    )  # fmt: skip
    assert tasks["shop-a1"]["created_at"] == "2026-01-05T17:00:00.123456Z"
    assert "and keep the receipt" in tasks["shop-b2"]["notes"]
    assert "external:bank:api" in tasks["shop-b2"]["notes"]
    assert (tasks["shop-b2"]["status"], fairway.items("ready")) == ("blocked", [])
    assert pick(tasks["ops-9z"], "status", "notes") == ("blocked", "**Discovered-from:** shop-b2")
    assert pick(tasks["shop-a1.1"], "owner", "closed_at", "acceptance", "tags") == (
        "shop-crew-one", "2026-01-07T10:00:00Z", ["Totals match the invoice"], ["api"],
    )  # fmt: skip
    assert tasks["shop-a1.1"]["notes"].split("\n\n") == [
        "**Design:** Integer cents.",
        "**Comment by builder on 2026-01-06:** Rounding is half-even.",
        "**Assigned to:** shop/crew/one",
    ]
    assert counts(fairway("import", samples / "beads.jsonl", "--include-ephemeral")) == (1, 0, 4, 2)


def test_taskmaster(fairway, samples, stored):
    result = fairway("import", samples / "taskmaster.json")

    assert counts(result) == (6, 0, 0, 0)
    assert warnings(result) == [
        "master-2: The dependency 'master-7' was dropped: there is no such task.",
        "master-2.1: The dependency 'master-2.2' was dropped: "
        "it would make tasks wait on each other for ever.",
        "master-2.2-2: The id master-2.2 is repeated, so this one is master-2.2-2.",
    ]
    tasks = stored()
    assert tasks["master-2"]["dependencies"] == ["master-1"]
    assert pick(tasks["master-2.2"], "parent", "dependencies") == ("master-2", ["master-2.1"])
    assert pick(tasks["master-2.2-2"], "parent", "status") == ("master-2", "review")
    assert pick(tasks["mobile-1"], "status", "track", "priority") == ("blocked", "mobile", 3)
    assert tasks["master-1"]["notes"] == (
        "RSS and Atom.\n\n**Details:** Stream the input.\n\n**Test strategy:** Three real feeds."
    )


def test_taskmaster_without_tags_keeps_subtasks_under_a_repeated_id(load, stored):
    task = {"id": 1, "title": "Plan", "priority": "high", "subtasks": [{"id": 1, "title": "Ask"}]}
    load({"tasks": [task, task]})

    assert {key: pick(task, "parent", "priority") for key, task in stored().items()} == {
        "master-1": (None, 1),
        "master-1.1": ("master-1", 1),
        "master-1-2": (None, 1),
        "master-1.1-2": ("master-1-2", 1),
    }


@pytest.mark.parametrize("saved_on_windows", [False, True])
def test_backlog_md(fairway, samples, stored, saved_on_windows):
    folder = Path(shutil.copytree(samples / "backlog", "backlog"))
    for file in folder.rglob("*.md") if saved_on_windows else ():
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    result = fairway("import", folder)

    assert (counts(result), result["warnings"]) == ((3, 0, 0, 0), [])
    tasks = stored()
    assert pick(tasks["APP-8.02"], "title", "parent", "dependencies", "acceptance", "notes") == (
        "Close an account and erase what it stored",
        "APP-8",
        ["APP-7"],
        ["Data is gone within a day", "The owner gets a receipt"],
        "Follows the task-viewer-with-search-and-filters layout.",
    )
    assert pick(tasks["APP-8"], "status", "owner", "priority") == ("in_progress", "builder", 1)
    assert pick(tasks["APP-7"], "owner", "closed_at") == ("builder", "2026-03-04T16:20:00Z")


def test_backlog_md_oddities(fairway, stored):
    (folder := Path("backlog/tasks")).mkdir(parents=True)
    (folder / "task-1.md").write_text(
        "---\nid: task-1\ntitle: 'Ask @ops'\nstatus: Won't Do\n"
        'assignee: [@builder, "@ops", @qa]\n'
        "---\n## Acceptance Criteria\nAgreed in May.\n- [ ] One\n  more\n\n## Plan\n- Step\n"
    )
    (folder / "task-2.md").write_text("Only prose.")
    assert counts(fairway("import", "backlog")) == (1, 0, 0, 1)
    assert pick(stored()["task-1"], "title", "status", "acceptance", "notes") == (
        "Ask @ops",
        "cancelled",
        ["One more"],
        "## Acceptance Criteria\nAgreed in May.\n\n## Plan\n- Step\n\n"
        "**Assigned to:** builder, ops, qa",
    )

    (folder / "task-3.md").write_text("---\nid: task-3\ntitle: a: b\n---\n")
    assert "task-3.md, line 3: not valid YAML" in fairway.refused("import", "backlog")["message"]


def test_github(load, stored):
    url = "https://github.example/shop/web/issues/"
    elsewhere = {"number": 1, "url": "https://github.example/shop/api/issues/1"}
    result = load(
        [
            {
                "id": "I_node", "number": 2, "title": "Search", "body": "By name.",
                "url": url + "2",
                "state": "OPEN", "stateReason": "", "closed": False, "closedAt": None,
                "labels": [{"id": "L", "name": "needs: design, copy", "color": "fff"}],
                "assignees": [{"id": "U", "login": "builder", "name": "The builder"}],
                "issueType": {"id": "K", "name": "Bug"}, "milestone": {"title": "Beta"},
                "parent": {"number": 3, "url": url + "3"},
                "blockedBy": {"nodes": [{"number": 1, "url": url + "1"}, elsewhere]},
                "comments": [{"author": {"login": "qa"}, "body": "Ok.", "createdAt": "2026-01-02"}],
            },
            {"number": 1, "title": "Index", "state": "CLOSED", "stateReason": "COMPLETED"},
            {"number": 3, "title": "Voice", "state": "CLOSED", "stateReason": "NOT_PLANNED"},
        ]
    )  # fmt: skip

    assert result["format"] == "github"
    tasks = stored()
    assert [task["status"] for task in tasks.values()] == ["done", "todo", "cancelled"]
    assert pick(tasks["GH-2"], "parent", "dependencies") == ("GH-3", ["GH-1"])
    assert pick(tasks["GH-2"], "external_ref", "tags", "owner", "kind") == (
        url + "2", ["needs: design, copy"], "builder", "Bug",
    )  # fmt: skip
    assert tasks["GH-2"]["notes"].split("\n\n") == [
        "By name.",
        "**Milestone:** Beta",
        "**Comment by qa on 2026-01-02:** Ok.",
        f"**Import:** The dependency '{elsewhere['url']}' was dropped: there is no such task.",
    ]


def test_yaml_values_stay_as_they_were_typed(load, stored):
    text = """
Tasks:
  - &first {id: 1.10, title: No, priority: "1", role: Builder, acceptance_checks: [It builds]}
  - {<<: *first, id: 1.1, depends_on: 1.10, notes: null, tags: "a, b", sequence: 007}
  - Write the docs
"""
    assert warnings(load(text, name="tasks.yml")) == []
    tasks = stored()
    assert pick(tasks["1.10"], "title", "priority", "role", "acceptance") == (
        "No", 1, "builder", ["It builds"],
    )  # fmt: skip
    assert pick(tasks["1.1"], "dependencies", "tags", "sequence") == (["1.10"], ["a", "b"], 7)
    assert tasks["T-1"]["title"] == "Write the docs"


@pytest.mark.parametrize(
    ("sample", "path"),
    [("beads.jsonl", ".beads/issues.jsonl"), ("taskmaster.json", ".taskmaster/tasks/tasks.json")],
)
def test_a_tools_folder_stands_for_its_file(fairway, samples, sample, path):
    Path(path).parent.mkdir(parents=True)
    shutil.copy(samples / sample, path)
    assert fairway("import", Path(path).parts[0])["format"] == Path(sample).stem


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"id": "a"}\n<<<<<<< HEAD\n', "a.jsonl, line 2: not valid JSON"),
        ("a.jsonl", '{"schema": "fairway.export.v1"}', "the export of a whole store"),
        ("a.json", '[\n{"title": "a"},\n{"title": ]', "line 3: not valid JSON (Expecting"),
        ("a.json", '[{"title": "a", "title": "b"}]', "'title' is given twice"),
        ("a.json", '{"name": "shop"}', "expected a list of tasks"),
        ("a.json", "[" * 100_000, "nested too deep"),
        ("a.json", r'[{"title": "a"}, {"title": "\ud800"}]', "task 2: title holds a NUL or bytes"),
        ("a.json", json.dumps([{"id": "a", "notes": "x" * 2**20 + "x"}]), "task 1: notes is over"),
        (
            "a.yaml",
            "- title: a\n  title: b\n",
            "line 1: not valid YAML (the key 'title' is given twice",
        ),
        ("a.yaml", "- title: a\n- title: \x07\n", "a.yaml, line 2: not valid YAML"),
        ("a.yaml", "- title: é\n\tid: a", r"near '\tid: a'"),
        ("a.yaml", "- a\n---\n- b", "line 3: not valid YAML (a second document"),
        ("a.yaml", "- &loop [*loop]", "has no anchor before it"),
        ("a.yaml", "[" * 100_000, "nest"),
        ("a.yaml", BOMB, "aliases repeat too much"),
        ("a.yaml", "", "expected a list of tasks"),
        ("a.csv", 'title\nfine\n"never closed\nnext\n', "a.csv, line 3: a quoted cell"),
        ("a.csv", "name,cost\na,1\n", "no header row with a column named Title"),
        ("a.csv", "title\nCafé".encode("cp1252"), "line 2: this is not UTF-8 text. Name its"),
        ("a.csv", "title\nx".encode("utf-16-le"), "line 2: title holds a NUL"),
        ("a.csv", "title\nx".encode("utf-16"), "such as cp1252 or utf-16, with --encoding"),
        ("a.xlsx", b"PK", "save the sheet as CSV"),
        ("a.txt", "title\nx", "Give --from"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unreadable_file_is_refused_with_its_cause(load, name, content, cause):
    assert cause in load(content, name=name, status=1)["message"]


def test_format_and_encoding_can_be_named(load, stored):
    load("title\nCafé".encode("utf-16"), "--from", "CSV", "--encoding", "utf-16", name="a.txt")
    assert stored()["T-1"]["title"] == "Café"
    assert "not an encoding" in load("", "--encoding", "rot13", status=2)["message"]


def test_an_empty_yaml_document_hides_no_task_after_it(load, stored):
    load("[]\n---\n- Write the docs\n", name="tasks.yml")
    assert stored()["T-1"]["title"] == "Write the docs"


def test_beads_as_one_json_list(load, stored):
    edge = {"id": "b-1", "title": "First", "dependency_type": "parent-child"}
    issues = [{"id": "b-1", "issue_type": "epic"}, {"id": "b-2", "dependencies": [edge]}]
    assert load(issues)["format"] == "beads"
    assert stored()["b-2"]["parent"] == "b-1"


def test_a_whole_number_may_have_a_point(load, stored):
    load('{"a": {"tasks": [{"id": 1.0}, {"id": 2, "dependencies": [1.0]}]}}')
    assert stored()["a-2"]["dependencies"] == ["a-1"]


def test_github_issues_are_accounted_for_without_a_number(load, stored):
    result = load([{"number": "7", "title": "One"}, {"title": "Two"}, None])
    assert counts(result) == (2, 0, 0, 1)
    assert warnings(result) == ["issue 3: It has no id or title, so it was skipped."]
    assert list(stored()) == ["GH-7", "T-1"]
    refusal = load([{"title": "Three"}], "--from", "github", status=1)
    assert "no issue has a `number`" in refusal["message"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,title,acceptance\nA,One,"- [ ] Builds\r\n- [X] Runs\r\n"'),
        ("a.jsonl", r'{"id":"A","title":"One","acceptance_criteria":"* Builds\n* [x] Runs"}'),
        (
            "a.md",
            "---\nid: A\ntitle: One\n---\n## Acceptance Criteria\n- [ ] #1 Builds\n- [x] #2 Runs",
        ),
    ],
)
def test_a_ticked_check_is_noted(load, stored, name, content):
    load(content, *(["--from", "backlog-md"] if name == "a.md" else []), name=name)
    assert pick(stored()["A"], "acceptance", "notes") == (
        ["Builds", "Runs"], "**Acceptance checks ticked:** 2",
    )  # fmt: skip


def test_beads_work_that_must_wait_is_not_ready(fairway, load):
    issues = [
        {"id": "a"},
        {"id": "b", "dependencies": [{"depends_on_id": "a", "type": "waits-for"}]},
        {"id": "c", "dependencies": [{"depends_on_id": "a", "type": "conditional-blocks"}]},
        {"id": "d", "defer_until": "2999-01-01T00:00:00Z"},
        {"id": "e", "is_template": True},
    ]
    result = load("\n".join(map(json.dumps, issues)), name="a.jsonl")
    assert result["skip_reasons"] == {"template": 1}
    assert [task["id"] for task in fairway.items("ready")] == ["a"]


def test_only_what_beads_calls_ready_is_ready(fairway, load):
    def edge(kind, other):
        return {"dependencies": [{"depends_on_id": other, "type": kind}]}

    issues = [
        {"id": "passed", "status": "closed", "close_reason": "Done"},
        {"id": "failed", "status": "closed", "close_reason": "The build Failed"},
        {"id": "open"},
        *({"id": f"if-{x}"} | edge("conditional-blocks", x) for x in ("passed", "failed", "open")),
        {"id": "pinned", "status": "open", "pinned": True},
        {"id": "gate", "issue_type": "gate"},
        {"id": "mail", "issue_type": "message"},
        {"id": "custom", "status": "awaiting_qa"},
        {"id": "old-gate", "issue_type": "gate", "status": "closed"},
        {"id": "behind-gate"} | edge("blocks", "gate"),
        {"id": "molecule", "issue_type": "molecule"},
        {"id": "step"} | edge("parent-child", "molecule"),
        {"id": "spawned"} | edge("parent-child", "passed"),
        {"id": "fan-in"} | edge("waits-for", "passed"),
    ]
    load("\n".join(map(json.dumps, issues)), name="a.jsonl")
    fairway("set-status", "open", "done", "--override", "--reason", "It went well")

    assert {task["id"] for task in fairway.items("ready")} == {"if-failed", "step", "spawned"}
    blocked = {
        row["task_id"]: row["text"]
        for row in fairway.items("coordinator", "plan", "--kind", "blocked")
    }
    assert blocked.keys() == {"if-passed", "if-open", "pinned", "gate", "mail", "custom"}
    assert blocked["if-open"] == "Imported as blocked, since it is to be done only if 'open' fails."


def test_beads_that_were_never_exported(fairway):
    Path(".beads").mkdir()
    assert fairway.refused("import", ".beads")["hint"] == (
        "bd export -o .beads/issues.jsonl && fairway import .beads --from beads"
    )
    Path("shop/.beads").mkdir(parents=True)
    assert "/shop && bd export -o .beads/" in fairway.refused("import", "shop/.beads")["hint"]


@pytest.mark.parametrize(
    "wrap",
    [list, lambda issues: [issues], lambda issues: {"incomplete_results": False, "items": issues}],
)
def test_githubs_rest_api(load, stored, wrap):
    api, page = "https://api.github.example/repos/a/b/issues/", "https://github.example/a/b/issues/"
    user = {"login": "ann", "id": 5}
    issues = [
        {"id": 90 + n, "number": n, "title": "A", "url": f"{api}{n}", "html_url": f"{page}{n}"}
        for n in (1, 2, 3)
    ]
    issues[1] |= {"comments": 3, "comments_url": api, "parent_issue_url": f"{api}1"}
    issues[1] |= {"assignee": user, "assignees": [user], "reactions": {"total_count": 0}}
    issues[2] |= {"pull_request": {"url": api}}

    assert load(wrap(issues))["skip_reasons"] == {"pull request": 1}
    assert pick(stored()["GH-2"], "external_ref", "notes", "parent", "owner") == (
        f"{page}2", "", "GH-1", "ann",
    )  # fmt: skip
