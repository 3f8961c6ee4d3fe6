"""What a worktree keeps, and what it is given, from its making to its removal."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.recipes.loop.conftest import Agent
from tests.recipes.loop.test_worktrees import pruned, worktrees
from tests.support.cli import finish, spawn
from tests.support.git import Repo
from tests.support.waiting import eventually

__all__ = ["worktrees"]


def landed(shop):
    agent = Agent(shop, "one")
    shop("add --title x")
    agent("next")
    agent.hand_in({"src/a.py": "a\n"})
    shop("review T-1 --approve", role="reviewer")
    shop.merge(agent.branch)
    shop("sync")
    return agent


def kept_files(shop):
    [dry], [real] = (shop(f"worktree prune {more}")["items"] for more in ("--dry-run", ""))
    assert dry == real
    assert real["removed"] == (not real["ignored_files"])
    return real["ignored_files"]


def hook(shop, script):
    shop.main.write({".git/hooks/post-checkout": f"#!/bin/sh\n{script}\n"})
    (file := shop.main.path / ".git/hooks/post-checkout").chmod(0o755)
    return file


def made(shop):
    branches = shop.main.git("branch", "--format=%(refname:short)").split()
    return branches, len(shop.main.git("worktree", "list").splitlines())


@pytest.mark.slow
@pytest.mark.parametrize("by_an_earlier_release", [False, True])
def test_prune_keeps_edits_that_git_does_not_show(shop, worktrees, by_an_earlier_release):
    worktrees('copy = [".env"]\nsetup = "echo made | tee a.log > b.log"')
    shop.main.write({".env": "KEY=1\n"})
    tree = landed(shop).tree
    if by_an_earlier_release:
        git_dir = Path(tree.git("rev-parse", "--absolute-git-dir"))
        (git_dir / "fairway-products.json").unlink()
        (git_dir / "fairway-ignored").write_text(".env\0a.log\0b.log")
    tree.git("update-index", "--skip-worktree", "src/app.py", "test.sh")
    tree.git("update-index", "--assume-unchanged", "db/schema.sql")
    edited = [".env", ".fairway/notes", "a.log", "db/schema.sql", "src/app.py"]
    tree.write(dict.fromkeys(edited, "mine\n"))
    assert kept_files(shop) == edited
    assert (pruned(shop, "--force"), tree.path.exists()) == ([(True, "")], False)


@pytest.mark.slow
def test_what_checks_and_tools_produce_needs_no_force(shop, worktrees, tmp_path):
    worktrees(f'setup = "echo made > a.log"\nteardown = "cat a.log > {tmp_path}/down; exit 3"')
    shop.main.commit({"test.sh": "echo ran | tee -a a.log > b.log\n"})
    tree = landed(shop).tree
    tree.write({"local/__pycache__/a.pyc": "x", "local/c/CACHEDIR.TAG": "", "local/c/d/e": "x"})
    shop.main.git("worktree", "lock", tree.path)
    assert pruned(shop, "--dry-run") == [(False, "It is locked, until `git worktree unlock`.")]
    shop.main.git("worktree", "unlock", tree.path)
    assert (pruned(shop, "--dry-run"), (tmp_path / "down").exists()) == ([(True, "")], False)
    assert "The tear-down of" in shop.say("worktree prune").err
    assert ((tmp_path / "down").read_text(), tree.path.exists()) == ("made\nran\n", False)


@pytest.mark.slow
def test_a_switch_replaces_no_hidden_edit(shop, agent):
    agent.tree.git("update-index", "--skip-worktree", "src/app.py", "db/schema.sql")
    agent.tree.write({"src/app.py": "mine\n", "db/schema.sql": "mine\n"})
    shop.main.commit({"src/app.py": "theirs\n"})
    shop("add --title x")
    assert "would replace: src/app.py." in agent("next", status=1)["message"]
    agent.tree.git("update-index", "--no-skip-worktree", "src/app.py")
    agent.tree.git("restore", "src/app.py")
    assert agent.next() == ("start", "T-1")
    assert (agent.tree.path / "db/schema.sql").read_text() == "mine\n"


@pytest.mark.parametrize("command", ["next", "worktree add one --role builder"])
def test_copying_a_file_that_git_does_not_ignore_is_refused(shop, worktrees, command):
    worktrees('copy = [".env", "keys", "test.sh"]')
    # A worktree would not have this uncommitted rule.
    shop.main.write({".env": "", "keys/a.log": "", "keys/id": "", ".gitignore": "keys/\n"})
    shop("add --title x")
    error = shop(command, role="builder", status=1)
    assert "copy names keys/id, which git does not ignore" in error["message"]
    assert (made(shop), shop.task()["status"]) == ((["main"], 1), "todo")


@pytest.mark.slow
def test_a_failing_hook_leaves_no_worktree_and_no_branch(shop):
    file = hook(shop, "echo broken >&2; exit 1")
    shop("add --title x")
    message = shop("next", role="builder", status=1)["message"]
    assert ("post-checkout hook failed" in message, "broken" in message) == (True, True)
    assert made(shop) == (["main"], 1)
    file.unlink()
    assert shop("next", role="builder")["worktree"].endswith("/t-1")


@pytest.mark.slow
def test_a_branch_that_a_failing_hook_left_here_is_used_after_main_moved(shop, agent):
    file = hook(shop, "exit 1")
    shop("add --title x")
    agent("next", status=1)
    file.unlink()
    main = shop.main.commit({"src/b.py": "b\n"})
    assert agent.next() == ("start", "T-1")
    assert (made(shop), agent.tree.git("rev-parse", "HEAD")) == ((["main", "t-1-x"], 2), main)


@pytest.mark.slow
@pytest.mark.parametrize("then", ["next", "worktree prune"])
def test_a_next_that_is_killed_in_the_checkout_is_cleared_up(shop, tmp_path, then):
    pid = tmp_path / "pid"
    file = hook(shop, f"echo $$ > {pid}.new; mv {pid}.new {pid}; exec sleep 60")
    shop("add --title x")
    process = spawn("next", "--as", "builder")
    eventually(pid.exists)
    process.kill()
    with suppress(ProcessLookupError):
        os.kill(int(pid.read_text()), signal.SIGKILL)
    finish(process)
    file.unlink()
    shop.main.commit({"src/b.py": "b\n"})
    assert pruned(shop, "--dry-run") == [(True, "")]
    shop(then, role="builder")
    assert made(shop) == ((["main", "t-1-x"], 2) if then == "next" else (["main"], 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "name"), [("", "web/package-lock.json"), ('setup_paths = ["deps/"]', "deps/list")]
)
def test_the_set_up_runs_again_when_its_files_change(shop, worktrees, setting, name):
    worktrees(f'setup = "cat {name} >> setup.log"\n{setting}')
    shop.main.commit({name: "1"})
    agent = Agent(shop, "one")
    shop.main.commit({name: "2"})
    shop("add --title x")
    agent("next")
    for files, log in (({"src/b.py": "b"}, "12"), ({name: "3"}, "123")):
        shop.main.commit(files)
        agent.tree.git("merge", "main")
        agent("next")
        assert (agent.tree.path / "setup.log").read_text() == log


@pytest.mark.slow
def test_an_edit_that_a_second_set_up_replaces_is_saved(shop, worktrees):
    worktrees('setup = "echo KEY= > .env"')
    agent = Agent(shop, "one")
    agent.tree.write({".env": "KEY=mine\n"})
    shop.main.commit({"uv.lock": "new"})
    shop("add --title x")
    assert "The set-up replaced .env" in shop.say("next", at=agent.tree, role="builder").err
    [saved] = shop.main.path.glob(".git/fairway/replaced/*/.env")
    assert saved.read_text() == "KEY=mine\n"

    shop("worktree prune --saved")
    assert saved.exists()
    shop.main.git("worktree", "remove", "--force", agent.tree.path)
    [row] = shop("worktree prune --saved")["items"]
    assert (row["ignored_files"], saved.exists()) == ([".env"], False)


def test_a_scratch_check_is_set_up_and_torn_down(shop, worktrees, tmp_path):
    worktrees(f'setup = "echo made > a.log"\nteardown = "cat a.log >> {tmp_path}/down"')
    shop.start().commit({"test.sh": "test -e a.log\n"})
    assert shop("check T-1 --scratch")["ok"]
    assert (tmp_path / "down").read_text() == "made\n"


@pytest.mark.slow
def test_a_sparse_blobless_clone_is_checked_whole(shop, tmp_path):
    shop.main.commit({"test.sh": "grep one db/schema.sql\n"})
    shop.main.git("config", "uploadpack.allowFilter", "true")
    clone = Repo(tmp_path / "clone")
    shop.main.git("clone", "--filter=blob:none", "--sparse", shop.main.path.as_uri(), clone.path)
    clone.git("sparse-checkout", "set", "src", ".fairway")
    shop("init", at=clone)
    shop("add --title x", at=clone)
    tree = Repo(shop("next", at=clone, role="builder")["worktree"])
    tree.commit({"src/a.py": "a\n"})
    assert not (tree.path / "db").exists()
    assert shop("submit --summary Done", at=tree, role="")["ok"]
