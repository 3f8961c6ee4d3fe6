"""`fairway land`, in real repositories."""

import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from django.test import Client

from tests.support.cli import finish, spawn
from tests.support.night import files_on
from tests.support.paste import paste
from tests.support.waiting import eventually


def main_of(shop):
    return shop.main.git("rev-parse", "main")


def hook(shop, name, script):
    (file := shop.main.path / ".git/hooks" / name).parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


@pytest.mark.slow
def test_it_lands_the_tested_tree_with_no_second_run_and_closes_the_task(shop):
    shop.approved()
    tested, runs = shop("queue test")["commit"], shop.runs
    assert [task["task_id"] for task in shop("land --dry-run")["landed"]] == ["T-1"]
    assert "src/new.py" not in files_on(shop)

    result = shop("land --squash")

    assert (result["runs"], shop.runs, result["commit"]) == (0, runs, main_of(shop))
    assert shop.main.git("diff", tested, "main") == shop.main.git("status", "--porcelain") == ""
    assert (result["landed"][0]["closed"], shop.task()["status"]) == (True, "done")
    assert paste(result["push"]) == 0
    assert shop.main.git("rev-parse", "origin/main") == result["commit"]
    assert shop("land", status=1)["landed"] == []


@pytest.mark.slow
def test_it_tests_again_once_main_has_moved_and_takes_the_upstreams_commits_along(shop):
    shop.approved()
    shop("queue test")
    elsewhere = shop.main.worktree("elsewhere")
    elsewhere.commit({"theirs.txt": "theirs\n"})
    elsewhere.git("push", "origin", "HEAD:main")
    assert shop("land")["runs"] == 1
    assert {"theirs.txt", "src/new.py"} <= files_on(shop)


def test_only_the_coordinator_may_land(shop):
    shop.approved()
    assert shop("land", role="reviewer", status=1)["code"] == "not_coordinator"
    assert shop.builder("land", role="coordinator", status=1)["code"] == "not_coordinator"


def test_naming_the_main_checkout_makes_no_agent_the_coordinator(shop, monkeypatch):
    shop.approved()
    monkeypatch.chdir(shop.tree.path)
    for line in ("land", "set-status T-1 done --override --reason Hurry"):
        assert shop(line, status=1)["code"] == "not_coordinator"
    monkeypatch.chdir(shop.main.worktree("mine").path)
    assert shop("land --dry-run")["landed"]


@pytest.mark.parametrize("how", ["untracked", "ignored", "edited"])
def test_it_changes_nothing_if_a_file_would_be_overwritten(shop, how):
    name = "src/app.py" if how == "edited" else "src/new.py"
    shop.approved(files={name: "landed\n"})
    shop.main.git("config", "merge.autoStash", "true")
    (shop.main.path / ".git/info").mkdir(exist_ok=True)
    shop.main.write({name: "mine\n", ".git/info/exclude": name * (how == "ignored")})
    before = main_of(shop)

    error = shop("land", status=1)

    assert error["code"] == "not_moved"
    assert f"overwrite what is not committed in {shop.main.path}: {name}. " in error["message"]
    assert (main_of(shop), (shop.main.path / name).read_text()) == (before, "mine\n")
    assert shop.task()["status"] == "review"


def test_it_leaves_a_checkout_of_another_branch_alone(shop):
    shop.approved()
    shop.main.git("switch", "-c", "mine")
    assert shop("land")["landed"][0]["closed"]
    assert ("src/new.py" in files_on(shop), "src/new.py" in files_on(shop, "HEAD")) == (True, False)


def test_a_new_branch_can_take_the_commits_in_place_of_main(shop):
    shop.approved()
    before = main_of(shop)
    assert shop("land --branch work", status=1)["code"] == "branch_exists"
    result = shop("land --branch night")
    assert (main_of(shop), shop.task()["status"]) == (before, "review")
    assert (shop.main.git("rev-parse", "night"), result["push"]) == (
        result["commit"],
        "git push origin night",
    )
    for row in (*shop("coordinator plan")["items"], shop("catch-up")["ready"]):
        first = next(one for one in row["commands"] if not one["looks"])
        assert (first["command"], "branch night" in first["label"]) == ("fairway sync", True)
    assert "on the branch <code>night</code>" in Client().get("/tasks/T-1/").text
    shop.merge("night")
    assert ("T-1", "closed") in shop.synced()


@pytest.mark.slow
def test_its_commits_are_signed_and_go_through_the_hook_and_the_queues_do_not(shop, tmp_path):
    shop.approved()
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True
    )
    shop.main.git("config", "gpg.format", "ssh")
    shop.main.git("config", "commit.gpgsign", "true")
    shop.main.git("config", "user.signingkey", tmp_path / "locked")
    hook(shop, "commit-msg", "echo No >&2; exit 1")
    before = main_of(shop)
    assert shop("queue test")["passed"] == ["T-1"]
    assert shop("land", status=1)["code"] == "message_refused"
    hook(shop, "commit-msg", 'echo "Hooked: yes" >> "$1"')
    assert (shop("land", status=1)["code"], main_of(shop)) == ("git_failed", before)

    shop.main.git("config", "user.signingkey", tmp_path / "key")
    shop("land")

    commit = shop.main.git("cat-file", "commit", "main")
    assert ("BEGIN SSH SIGNATURE" in commit, commit.endswith("Hooked: yes")) == (True, True)


@pytest.mark.slow
def test_a_squash_keeps_every_author_and_trailer(shop):
    tree = shop.start()
    for name, trailer in (
        ("Ada", "Signed-off-by: Ada <ada@example.com>"),
        ("Bo", "Fairway-Task: T-9"),
    ):
        tree.write({f"src/{name}.py": "new\n"})
        tree.git("add", ".")
        tree.git(
            "commit", f"--author={name} <{name.lower()}@example.com>", "-m", f"Add\n\n{trailer}"
        )
    shop.builder("submit")
    shop.approve()
    shop("land --squash")
    assert shop.main.git("log", "-1", "--format=%an%n%(trailers)").splitlines() == [
        "Bo",
        "Co-authored-by: Ada <ada@example.com>",
        "Signed-off-by: Ada <ada@example.com>",
        "Fairway-Task: T-1",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("meanwhile", ["a commit on main", "a rejection"])
def test_nothing_lands_if_something_changes_while_it_tests(shop, meanwhile):
    shop.main.commit(
        {"test.sh": 'echo run >> "$RUNS"; while [ -e "$RUNS.hold" ]; do sleep 0.05; done'}
    )
    shop.approved()
    runs, hold = shop.runs, Path(f"{os.environ['RUNS']}.hold")
    hold.touch()
    landing = spawn("land")
    eventually(lambda: shop.runs > runs)
    try:
        if meanwhile == "a rejection":
            shop("review T-1 --reject -m No", role="reviewer")
        else:
            shop.main.commit({"other.txt": "other\n"})
    finally:
        hold.unlink()
    assert "changed meanwhile" in finish(landing).err
    assert "src/new.py" not in files_on(shop)


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["commit-msg", "reference-transaction", "post-merge"])
def test_killed_at_any_step_it_leaves_main_whole_and_a_second_run_finishes(shop, tmp_path, moment):
    shop.approved()
    shop.main.write({"notes.txt": "mine\n"})
    before, tested = main_of(shop), shop("queue test")["commit"]
    hook(shop, moment, f"touch {tmp_path}/in; while [ -e {tmp_path}/hold ]; do sleep 0.05; done")
    (tmp_path / "hold").touch()
    landing = spawn("land")
    eventually((tmp_path / "in").exists)
    children = psutil.Process(landing.pid).children(recursive=True)
    landing.send_signal(signal.SIGKILL)
    (tmp_path / "hold").unlink()
    finish(landing)
    psutil.wait_procs(children, timeout=60)

    assert main_of(shop) == before or shop.main.git("diff", tested, "main") == ""
    assert shop.main.git("status", "--porcelain") == "?? notes.txt"
    shop.say("land")
    shop("sync")
    assert (shop.task()["status"], shop.main.git("diff", tested, "main")) == ("done", "")


@pytest.mark.slow
def test_a_check_that_fails_once_blames_nobody_and_is_called_flaky(shop):
    shop.main.commit({"test.sh": '! rm "$RUNS.flake" 2>/dev/null'})
    shop.approved()
    Path(f"{os.environ['RUNS']}.flake").touch()
    result = shop("queue test")
    assert (result["passed"], result["runs"], result["flaky"]) == (["T-1"], 2, ["tests"])
    assert shop("queue")["flaky"] == shop("land")["flaky"] == ["tests"]


@pytest.mark.slow
def test_a_warning_that_several_tasks_have_is_given_once(shop):
    for task in ("T-1", "T-2"):
        shop.start("--target-paths", "docs/", task=task, branch=task.lower())
        shop.submit(task=task)
        shop.approve(task)
    assert shop.say("land --dry-run").out.splitlines()[1:] == [
        "  T-1: Work",
        "  T-2: Work",
        "Warning for T-1, T-2: it changed files outside its paths: src/new.py",
    ]
    landed = shop.say("land")
    assert (landed.out.count("outside its paths"), landed.err) == (1, "")
