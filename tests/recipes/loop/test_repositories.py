"""The loop in every kind of repository, and in one that has been moved or copied."""

import re
import shutil
import subprocess

import pytest

from tasks.git.unsaved import operation_in
from tests.fairway_site.conftest import read
from tests.recipes.loop.conftest import Agent
from tests.support.cli import Cli
from tests.support.git import Repo, has_reftable
from tests.support.hooks import context, hook
from tests.support.paste import acting, paste

__all__ = ["read"]


@pytest.fixture(params=["reftable", "sha256"])
def kind(request, monkeypatch):
    """New repositories are of this kind. It must come before `shop`."""
    if request.param == "sha256":
        monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    elif has_reftable():
        monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
    else:
        pytest.skip("A reftable repository needs git 2.45 or later.")
    return request.param


def rows(shop):
    return {row["kind"]: row for row in shop("coordinator plan")["items"]}


def merge_command(shop):
    return acting(rows(shop)["review_complete"])[0]


def land(shop, task):
    shop(f"review {task} --approve", role="reviewer")
    assert paste(merge_command(shop)) == 0
    assert shop.task(task)["status"] == "done"


def fails(repo, *args):
    return subprocess.run(["git", *args], cwd=repo.path, capture_output=True).returncode != 0


@pytest.mark.slow
def test_the_whole_loop_goes_round(kind, shop, agent, read):
    assert kind in (shop.main.path / ".git/config").read_text()
    shop("add --title First --must-not-touch db/")
    shop("add --title Second")
    assert (agent.next(), agent.next()) == (("start", "T-1"), ("continue", "T-1"))
    assert "# T-1: First" in context(hook("SessionStart", agent.tree.path))
    edit = {"tool_name": "Edit", "tool_input": {"file_path": f"{agent.tree.path}/db/schema.sql"}}
    assert "T-1 must not touch" in str(hook("PreToolUse", shop.main.path, role="security", **edit))

    agent.tree.commit({"src/app.py": "ours\n"})
    agent.tree.git("branch", "-m", "renamed")
    assert shop.synced() == [("T-1", "followed")]
    shop.main.commit({"src/app.py": "theirs\n"})
    assert fails(agent.tree, "rebase", "main")
    assert (shop.synced(), agent.next()) == ([], ("continue", "T-1"))
    assert "in the middle of a rebase" in str(agent("submit", status=1))
    agent.tree.git("checkout", "--theirs", "src/app.py")
    agent.tree.git("add", "-A")
    agent.tree.git("-c", "core.editor=true", "rebase", "--continue")
    agent("submit --summary Done")
    assert "Branch renamed" in read("/tasks/T-1/")
    land(shop, "T-1")

    assert agent.next() == ("start", "T-2")
    head = agent.tree.commit({"src/second.py": "two\n"})
    agent("submit --summary Done")
    land(shop, "T-2")
    shop.main.git("revert", "--no-edit", head)
    assert shop.synced() == [("T-2", "reverted")]
    assert ("reverted" in rows(shop), "T-2" in read("/")) == (True, True)


@pytest.mark.parametrize("operation", ["merge", "cherry-pick", "revert"])
def test_an_operation_that_was_begun_is_seen(kind, repo, operation):
    other = repo.worktree("other")
    first = other.commit({"README.md": "one\n"})
    repo.commit({"README.md": "two\n"})
    assert fails(repo, operation, first)
    assert (operation_in(repo.path), operation_in(other.path)) == (f"a {operation}", "")


def test_the_plan_asks_no_git_when_worktrees_have_changed(shop, monkeypatch):
    shop.approved()
    shop("add T-2 --title Other")
    shop("claim T-2", at=(other := shop.main.worktree("other")), role="builder")
    shop.main.git("worktree", "move", other.path, moved := other.path.with_name("moved"))
    with monkeypatch.context() as patch:
        patch.delattr("subprocess.Popen")
        assert "stale_claim" not in rows(shop)
    shop("sync")
    shutil.rmtree(moved)
    monkeypatch.delattr("subprocess.Popen")
    assert rows(shop)["stale_claim"]["task_id"] == "T-2"


@pytest.mark.slow
def test_a_merge_into_main_goes_into_no_branch_that_was_checked_out_since(shop):
    head, start = shop.approved(), shop.main.git("rev-parse", "main")
    command = merge_command(shop)
    shop.main.git("switch", "-c", "release")
    assert paste(command) == 0
    assert shop.main.git("merge-base", "main", head) == head
    assert shop.main.git("rev-parse", "release") == start


@pytest.mark.slow
def test_a_merge_into_a_tasks_branch_allows_for_a_switch_that_is_not_recorded(shop):
    shop.approved(files={"src/app.py": "ours\n"})
    start = shop.main.git("rev-parse", "main")
    shop.main.commit({"src/app.py": "theirs\n"})
    shop("sync")
    shop.builder("inbox")
    shop.tree.git("switch", "-c", "release", start)
    assert paste(re.search("git -C [^']*", str(rows(shop)["conflict"]["commands"]))[0]) == 1
    assert shop.tree.git("branch", "--show-current") == "work"
    assert shop.tree.git("rev-parse", "release") == start


@pytest.mark.parametrize(
    "setting", [("color.branch.worktree", "cyan"), ("alias.bare", "true"), ("alias.worktree", "x")]
)
def test_another_sections_setting_does_not_move_the_workspace(shop, setting, monkeypatch):
    shop.start()
    shop.main.git("config", *setting)
    assert shop.builder("show T-1")["task"]["title"] == "Work"
    monkeypatch.delattr("subprocess.Popen")
    assert shop.builder("show T-1")["task"]["title"] == "Work"


@pytest.mark.parametrize("file", ["config", "config.worktree"])
def test_a_repository_is_bare_however_its_config_says_so(shop, tmp_path, file, monkeypatch):
    shop.main.git("clone", "--bare", ".", tmp_path / "bare/.git")
    bare = Repo(tmp_path / "bare/.git")
    tree = bare.worktree("one")
    bare.git("config", "extensions.worktreeConfig", "true")
    bare.git("config", "--unset", "core.bare")
    bare.git("config", "--file", file, "core.bare", "yes")
    monkeypatch.delenv("FAIRWAY_DATABASE_URL", raising=False)
    assert shop("init", at=tree)["root"] == str(bare.path)
    monkeypatch.setenv("PATH", "")
    assert shop("list", at=tree)["items"] == []


@pytest.fixture
def started(shop, monkeypatch, tmp_path):
    agent = Agent(shop, "one")
    shop("add --title Work")
    agent.next()
    monkeypatch.chdir(tmp_path)
    return agent


@pytest.mark.slow
@pytest.mark.parametrize("where", ["beside", "far", "with its worktrees"])
def test_a_worktree_of_a_moved_repository_advises_a_repair(shop, started, tmp_path, where):
    new = tmp_path / ("new name" if where == "beside" else "far/away/shop")
    new.parent.mkdir(parents=True, exist_ok=True)
    shop.main = Repo(shop.main.path.rename(new))
    if where == "with its worktrees":
        started.tree = Repo(started.tree.path.parent.rename(new.with_name("trees")) / "one")
    errors = [started(line, status=1) for line in ("next", "init", "setup claude")]
    assert {error["code"] for error in errors} == {"repository_moved"}
    assert not [*started.tree.path.rglob("state.db*")]

    place = f"git -C {new}" if where == "far" else "git"
    assert paste(errors[0]["hint"].replace("git", place, 1)) == 0
    assert started.next() == ("continue", "T-1")


@pytest.mark.slow
def test_the_moved_repository_advises_the_repair_of_a_worktree_that_it_needs(shop, started):
    started.tree.commit({"src/new.py": "new\n"})
    shop.main = Repo(shop.main.path.rename(shop.main.path.with_name("moved")))
    assert "stale_claim" not in rows(shop)
    assert paste(shop("check T-1", status=1)["hint"]) == 0
    shop("check T-1")


def test_an_agent_in_the_main_checkout_keeps_its_task_when_that_is_moved(shop, monkeypatch):
    shop("add --title Work")
    shop("next", role="builder")
    shop.main = Repo(shop.main.path.rename(shop.main.path.with_name("moved")))
    monkeypatch.chdir(shop.main.path)
    shop.main.git("worktree", "repair")
    assert shop("next", role="builder")["task_id"] == "T-1"


@pytest.mark.slow
def test_a_worktree_that_was_moved_without_git_goes_on_and_advises_a_repair(shop, started):
    started.tree = Repo(started.tree.path.rename(started.tree.path.with_name("moved")))
    said = shop.say("next", at=started.tree)
    assert paste(re.search("git -C .* worktree repair .*", said.err)[0]) == 0
    assert (started.next(), shop.say("list", at=started.tree).err) == (("continue", "T-1"), "")


def test_a_worktree_that_git_has_forgotten_gets_no_store(shop, started):
    shutil.rmtree(shop.main.path / ".git/worktrees/one")
    assert started("init", status=1)["code"] == "worktree_forgotten"


@pytest.mark.slow
def test_a_copy_of_a_repository_leaves_the_originals_worktrees_alone(shop, started, tmp_path):
    started.hand_in({"src/app.py": "ours\n"})
    for folder in (shop.main.path, started.tree.path.parent):
        shutil.copytree(folder, tmp_path / "copy" / folder.name, symlinks=True)
    copy = Repo(tmp_path / "copy/shop")
    copy.commit({"src/app.py": "theirs\n"})
    shop("sync", at=copy)
    plan = shop("coordinator plan", at=copy)["items"]
    assert [row for row in plan if f"git -C {started.tree.path}" in str(row)] == []
    error = Cli()("-C", tmp_path / "copy/shop-worktrees/one", "next", status=1)
    assert (error["code"], paste(error["hint"])) == ("worktree_copied", 0)
