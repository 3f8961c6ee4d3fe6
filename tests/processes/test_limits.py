"""Input that once took minutes or gigabytes. A process here has one gigabyte, and ends."""

import json
import resource
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import finish, spawn
from tests.support.proof import shop

__all__ = ["shop"]

pytestmark = pytest.mark.trial

GIGABYTE = 2**30
NOTE = "word " * 50_000
HOSTILE = {
    "aliases.yaml": (
        f"- {{title: a, notes: &n {NOTE}}}\n" + "- {title: b, notes: *n}\n" * 900,
        "aliases repeat too much",
    ),
    "merges.yaml": (
        "- <<: [" + ", ".join(f"{{k{n}: v}}" for n in range(20_000)) + "]",
        "merges over 100 mappings",
    ),
    "chain.yaml": (
        "- &a0 {title: a}\n"
        + "".join(f"- &a{n + 1} {{<<: *a{n}, k{n}: v}}\n" for n in range(20_000)),
        "aliases repeat too much",
    ),
}


def run_capped(*args, memory=GIGABYTE, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    return finish(spawn(*args, preexec_fn=cap, **options))


def capped(*args, **options):
    return json.loads(run_capped("--json", *args, **options).out)


@pytest.mark.parametrize("name", HOSTILE)
def test_yaml_that_stands_for_far_more_than_itself_is_refused(workspace, name):
    text, cause = HOSTILE[name]
    Path(name).write_text(text)
    assert cause in capped("import", name)["message"]


@pytest.mark.parametrize("part", ["a", '"a"', " 'a' "])
@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "x = {{{} = 1}}"])
def test_a_config_key_of_endless_parts_is_refused(workspace, configure, part, line):
    configure(line.format(".".join([part] * 20_000)))
    assert "the key at line 2 has over 16 parts" in capped("list")["message"]


def test_an_oversized_import_is_refused_unread(workspace):
    with Path("huge.json").open("wb") as file:
        file.truncate(2 * GIGABYTE)
    assert capped("import", "huge.json", memory=GIGABYTE // 4)["code"] == "limit_exceeded"


@pytest.mark.slow
def test_run_ends_with_its_command_whatever_that_left_printing(fairway):
    fairway("add", "--title", "x")
    script = "yes >&2 & echo done"
    running = spawn(
        "run", "T-1", "--artifact", "log", "--", "sh", "-c", script, stderr=subprocess.DEVNULL
    )
    assert finish(running)[:2] == (0, "done\n")
    assert "done\n" in Path("log").read_text()


@pytest.mark.slow
def test_a_deleted_folder_is_named_and_can_be_left_with_c(fairway, workspace, monkeypatch):
    (gone := workspace.root / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    for command in (["list"], ["init"], ["doctor"], ["list", "--db", "other.db"]):
        assert f"The current folder, {gone}, has been deleted" in finish(spawn(*command)).err
    assert finish(spawn("-C", workspace.root, "list")).status == 0


def test_a_comment_is_no_key(fairway, configure):
    configure("# " + "a." * 100)
    assert fairway.items("list") == []


def test_running_out_of_memory_is_an_error_like_any_other(workspace):
    Path("empty.json").write_text("[" + "{}," * 2_400_000 + "{}]")
    assert capped("import", "empty.json", memory=GIGABYTE // 4)["code"] == "out_of_memory"


@pytest.mark.parametrize(
    ("name", "start", "record", "count", "limit"),
    [
        ("a.json", "[", "{},", 30_000_000, "5,000,000 commas"),
        ("a.jsonl", "", "{}\n", 30_000_000, "5,000,000 lines"),
        ("b.jsonl", "", "{}\n", 4_000_000, "200,000 records"),
        ("a.yaml", "", "- a\n", 4_000_000, "200,000 records"),
        ("a.csv", "title\n", "a\n", 4_000_000, "200,000 records"),
        ("a.md", "", "- [ ] a\n", 4_000_000, "500,000 lines"),
    ],
)
@pytest.mark.slow
def test_an_import_of_endless_records_is_refused(workspace, name, start, record, count, limit):
    Path(name).write_text(start + record * count)
    assert f"{name} is over the limit of {limit}" in capped("import", name)["message"]
    Path(name).unlink()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("hook claude", 0, "The event is over the limit of 64 MiB"),
        ("mcp", 1, "A message is over the limit of 8 MiB"),
        ("add --title x --notes @-", 1, "Standard input is over the limit of 1 MiB"),
        ("add --title x --notes @/dev/zero", 1, "over the limit of 1 MiB"),
        ("import /dev/zero --from csv", 1, "over the limit of 256 MiB"),
    ],
)
def test_endless_input_is_refused(workspace, command, status, said):
    with Path("/dev/zero").open("rb") as endless:
        outcome = run_capped(*command.split(), stdin=endless)
    assert (outcome.status, said in outcome.err) == (status, True), outcome


@pytest.mark.slow
def test_an_export_with_an_endless_line_is_refused(fairway):
    fairway("db", "export", "all.jsonl")
    header = (export := Path("all.jsonl")).read_text().partition("\n")[0]
    restore = ("--db", "new.db", "db", "restore", export)
    export.write_text(f"{header}\n[" + "{}," * 30_000_000)
    assert "line 2, is over the limit of 5,000,000 commas" in capped(*restore)["message"]
    with export.open("r+b") as file:
        file.truncate(2 * GIGABYTE)
    assert "line 2, is over the limit of 128 MiB" in capped(*restore)["message"]
    export.unlink()


@pytest.mark.slow
def test_a_committed_config_that_is_too_large_is_refused(shop, workspace):
    usual = workspace.config_path.read_text()
    workspace.config_path.write_text(usual + "\n[[a]]" * 15_000_000)
    shop.main.commit()
    workspace.config_path.write_text(usual)
    assert "over the limit of 1 MiB" in capped("list")["message"]


@pytest.mark.slow
def test_a_report_of_endless_tags_is_not_read(shop, configure):
    flood = "(echo '<testsuite>'; yes '<a/>' | head -12000000) > junit.xml"
    configure(f'[[checks]]\nname = "flood"\nrun = "{flood}"\njunit = "junit.xml"')
    shop.start().commit({"src/new.py": "new\n"})
    capped("check", "T-1")
    assert "over the limit of 2,000,000 tags" in str(shop.verdict())


@pytest.mark.slow
def test_a_huge_file_in_a_change_is_only_named(shop):
    def said(line, role="builder"):
        outcome = run_capped("--as", role, *line.split(), cwd=shop.tree.path)
        return outcome.out + outcome.err

    lines = "1234567\n" * 12_125_000
    shop.main.commit({"big.txt": f"first\n{lines}last\n"})
    shop.start().commit({"big.txt": f"FIRST\n{lines}last\n"})
    assert "the search for conflict markers left out big.txt" in said("submit")
    assert "`big.txt` (over 10 MB, not read)" in said("review T-1", "reviewer")
    finding = "review T-1 --changes --at big.txt:70 Why"
    assert "error" not in said(finding, "reviewer")

    shop.main.commit({"big.txt": f"first\n{lines}LAST\n"})
    assert "big.txt" in said("conflicts")
    [lane] = shop("lane list")["items"]
    assert "too large to read" in said(f"pack show conflict {lane['id']}")
    verdict = json.loads(said("--json merge-ready T-1"))
    gates = {gate["name"]: gate["outcome"] for gate in verdict["checks"]}
    assert (gates["committed"], gates["clean_merge"]) == ("warn", "fail")
