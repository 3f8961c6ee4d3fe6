"""Input that once took minutes or gigabytes. A process here has one gigabyte, and ends."""

import json
import resource
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import finish, spawn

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


def capped(*args, memory=GIGABYTE):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    return json.loads(finish(spawn("--json", *args, preexec_fn=cap)).out)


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


def test_run_ends_with_its_command_whatever_that_left_printing(fairway):
    fairway("add", "--title", "x")
    script = "yes >&2 & echo done"
    running = spawn(
        "run", "T-1", "--artifact", "log", "--", "sh", "-c", script, stderr=subprocess.DEVNULL
    )
    assert finish(running)[:2] == (0, "done\n")
    assert "done\n" in Path("log").read_text()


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
    Path("empty.json").write_text("[" + "{}," * 3_000_000 + "{}]")
    assert capped("import", "empty.json", memory=GIGABYTE // 4)["code"] == "out_of_memory"
