import os
import signal
import time
from pathlib import Path

import pytest

from tasks.actions.logged_runs import LOG_BYTES
from tests.support.cli import FAIRWAY_PID, finish, spawn


def own_check(shop, command):
    shop.start("--check", command).commit({"src/new.py": "new\n"})


def has_ended(pid_file):
    stat = Path(f"/proc/{pid_file.read_text().strip()}/stat")
    for _ in range(500):
        try:
            if stat.read_text().rpartition(") ")[2][0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False


@pytest.mark.slow
def test_a_pass_is_one_line_and_holds_for_the_tree_and_the_command(shop, workspace):
    tree = shop.start()
    tree.commit({"src/new.py": "new\n"})
    assert shop.say("check T-1").out.count("\n") == 1
    [row] = shop("show T-1")["evidence"]
    assert (row["check"], row["tree"]) == ("tests", tree.git("rev-parse", "HEAD^{tree}"))

    tree.git("commit", "--amend", "-m", "Reworded")
    assert "checks" not in shop.doubts()
    assert (shop.builder("check")["checks"][0]["ran"], shop.runs) == (False, 1)
    assert (shop.builder("check --again")["checks"][0]["ran"], shop.runs) == (True, 2)

    config = workspace.config_path
    config.write_text(config.read_text().replace("sh test.sh", "sh -e test.sh"))
    shop.main.commit()
    assert shop.doubts()["checks"] == "fail"


def test_a_failure_shows_its_last_lines_and_its_log_and_cannot_be_retracted(shop):
    own_check(shop, "seq 100; exit 3")
    outcome = shop.say("check T-1")

    assert outcome.status == 1
    lines = outcome.out.splitlines()
    assert lines[1:-1] == ["FAIL  task-1: Exit status 3.", *(f"  | {n}" for n in range(61, 101))]
    assert Path(lines[-1].partition("Log: ")[2]).read_text().startswith("1\n2\n")
    failure = shop("show T-1")["evidence"][-1]["id"]
    retract = f"record evidence-retract T-1 --evidence-id {failure} --reason x"
    assert shop(retract, status=1)["code"] == "required_check"

    shop("update T-1 --check ''")
    assert not {"checks", "no_failing_evidence"} & set(shop.doubts())


def test_no_other_evidence_stands_in_for_a_check(shop):
    shop.start().commit({"src/new.py": "new\n"})
    shop.builder("run T-1 -- sh test.sh")
    shop.builder("record evidence T-1 --command-text 'sh test.sh' --result pass")
    assert shop.doubts()["checks"] == "fail"


@pytest.mark.slow
def test_a_pass_after_a_failure_on_the_same_tree_is_flaky_and_a_later_failure_fails(shop, tmp_path):
    own_check(shop, f"test -e {tmp_path}/lucky")
    shop.builder("check", status=1)
    (tmp_path / "lucky").touch()
    assert shop.builder("check")["checks"][1]["flaky"]
    assert shop.doubts()["checks"] == "warn"
    (tmp_path / "lucky").unlink()
    shop.builder("check --again", status=1)
    assert shop.doubts()["checks"] == "fail"


def test_a_check_with_paths_is_needed_only_if_one_of_them_changed(shop, configure):
    configure('[[checks]]\nname = "schema"\nrun = "true"\npaths = ["db/"]')
    tree = shop.start()
    tree.commit({"src/new.py": "new\n"})
    assert [run["name"] for run in shop.builder("check")["checks"]] == ["tests"]
    tree.git("mv", "db/schema.sql", "src/")
    tree.commit()
    assert [run["name"] for run in shop.builder("check")["checks"]] == ["tests", "schema"]
    assert (
        "Required check schema: `true`, if it changes `db/`" in shop("packet context T-1")["text"]
    )


@pytest.mark.parametrize("name", ["src/new.py", "untracked.py"])
def test_a_dirty_tree_is_refused(shop, name):
    shop.start().commit({"src/new.py": "BUG\n"})
    shop.tree.write({name: "mended\n"})
    assert name in shop("check T-1", status=1)["message"]
    assert shop.runs == 0


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_change_that_git_is_told_to_overlook_proves_nothing(shop, flag):
    shop.start().commit({"src/new.py": "BUG\n"})
    shop.tree.git("update-index", flag, "test.sh")
    shop.tree.write({"test.sh": "true\n"})
    assert not shop.builder("check", status=1)["ok"]


def test_a_check_that_changes_what_it_checks_does_not_pass(shop):
    own_check(shop, "echo >> src/app.py")
    assert shop.builder("check", status=1)["checks"][1]["result"] == "partial"


def test_a_branch_in_no_worktree_is_checked_in_a_scratch_one(shop):
    shop.start().commit({"src/new.py": "BUG\n"})
    shop.main.git("worktree", "remove", shop.tree.path)
    assert "src/new.py:1:BUG" in shop("check T-1", status=1)["checks"][0]["tail"]
    assert len(shop.main.git("worktree", "list").splitlines()) == 1


@pytest.mark.slow
def test_a_scratch_worktree_that_a_kill_left_is_cleared(shop, tmp_path):
    own_check(shop, f"test -e {tmp_path}/again || kill -9 {FAIRWAY_PID}")
    assert finish(spawn("check", "T-1", "--scratch")).status == -signal.SIGKILL
    assert len(shop.main.git("worktree", "list").splitlines()) == 3
    (tmp_path / "again").touch()
    shop("check T-1 --scratch")
    assert len(shop.main.git("worktree", "list").splitlines()) == 2


def test_a_check_that_cannot_start_fails_and_says_so(shop):
    own_check(shop, "no-such-program")
    run = shop.builder("check", status=1)["checks"][1]
    assert "could not start a program" in run["notes"]
    assert "no-such-program" in run["tail"]


@pytest.mark.slow
def test_a_check_that_hangs_is_stopped_with_all_that_it_started(shop, configure, tmp_path):
    run = f"sleep 600 & echo $! > {tmp_path}/pid; trap '' TERM; wait"
    configure(f'[[checks]]\nname = "slow"\nrun = "{run}"\ntimeout = "1s"')
    shop.start().commit({"src/new.py": "new\n"})
    assert shop.builder("check", status=1)["checks"][1]["notes"] == "It was stopped after 1s."
    assert has_ended(tmp_path / "pid")


@pytest.mark.slow
def test_an_interrupted_check_is_recorded_and_ended(shop, tmp_path):
    own_check(shop, f"sleep 600 & echo $! > {tmp_path}/pid; kill {FAIRWAY_PID}; wait")
    assert finish(spawn("check", "T-1")).status == 1
    assert shop("show T-1")["evidence"][-1]["result"] == "partial"
    assert has_ended(tmp_path / "pid")


@pytest.mark.trial
def test_a_flood_of_output_leaves_a_small_log_with_both_ends(shop):
    size = 2**30 if os.environ.get("STRESS") else 3 * LOG_BYTES
    own_check(shop, f"echo first; head -c {size} /dev/zero | tr '\\0' x; echo; echo last; exit 1")
    run = shop.builder("check", status=1)["checks"][1]
    log = Path(run["log"]).read_bytes()
    assert (log[:6], log[-5:], len(log) < 2 * LOG_BYTES + 100) == (b"first\n", b"last\n", True)
    assert (run["tail"][-4:], len(run["tail"]) < 1000) == ("last", True)


def test_old_logs_are_pruned(shop):
    shop.start().commit({"src/new.py": "new\n"})
    old = Path(shop.builder("check")["checks"][0]["log"])
    os.utime(old, (0, 0))
    assert list(old.parent.iterdir()) == [old]
    new = Path(shop.builder("check --again")["checks"][0]["log"])
    assert list(old.parent.iterdir()) == [new]


@pytest.mark.slow
def test_with_no_check_configured_nothing_is_proven_and_a_holder_cannot_supply_one(shop, workspace):
    config = workspace.config_path
    config.write_text(config.read_text().replace("[[checks]]", "[[unused]]"))
    shop.main.commit()
    shop.start().commit({"src/new.py": "BUG\n"})
    assert shop.builder("check", status=1)["code"] == "no_checks"
    for _ in range(2):
        assert (shop.check("checks")["outcome"], shop.check("checks")["ok"]) == (
            "unknown",
            False,
        )
        shop.builder("update T-1 --check true")
        shop.builder("check")
    shop("update T-1 --check true --check 'test -e src'")
    shop.builder("check")
    assert shop.check("checks")["outcome"] == "pass"


@pytest.mark.parametrize(
    ("name", "text", "checks"),
    [
        ("own.yaml", "- {id: A, title: x, checks: [make test]}", ["make test"]),
        ("sheet.csv", "id,title,checks\nA,x,make test\n", []),
        ("beads.jsonl", '{"id": "A", "title": "x", "checks": ["make test"]}', []),
    ],
)
def test_only_fairways_own_format_imports_a_check(fairway, name, text, checks):
    Path(name).write_text(text)
    fairway("import", name)
    task = fairway("show", "A")["task"]
    assert (task["checks"], "make test" in task["notes"]) == (checks, not checks)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('name = "unit tests"\nrun = "x"', "checks[0].name: Expected a name of up to 64 letters"),
        ('name = "a"\nrun = " "', "`run` must be a command"),
        ('name = "a"\nrun = "x"\npaths = ["!"]', "is not a valid path pattern"),
        ('name = "a"\nrun = "x"\n[[checks]]\nname = "A"\nrun = "y"', "the same `name`"),
    ],
)
def test_a_wrong_check_in_the_config_is_named(fairway, configure, lines, cause):
    configure(f"[[checks]]\n{lines}")
    assert cause in fairway("config", "validate", status=1)["errors"][0]
