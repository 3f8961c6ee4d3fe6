"""A repository whose submodule `lib` has the submodule `deep`. Their remotes cannot be reached."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from tasks.actions.worktrees.kept import clear, save_work
from tasks.core.git_process import without_hooks
from tests.recipes.loop.conftest import Agent
from tests.recipes.loop.test_worktrees import pruned
from tests.support.git import Repo

pytestmark = pytest.mark.slow

FROM_A_FOLDER = ("-c", "protocol.file.allow=always", "submodule")


def add(parent, source, path):
    parent.git(*FROM_A_FOLDER, "add", source.path, path)
    parent.git(*FROM_A_FOLDER, "update", "--init", "--recursive")
    parent.commit()


def library(folder):
    repo = Repo.create(folder)
    repo.commit({"version": "1\n", ".gitignore": "*.local\n"})
    return repo


@pytest.fixture
def lib(shop, tmp_path):
    """The main checkout's copy of it."""
    upstream = library(tmp_path / "remotes/lib")
    add(upstream, library(tmp_path / "remotes/deep"), "deep")
    add(shop.main, upstream, "lib")
    shop.main.commit({"test.sh": "test -e lib/version && test -e lib/deep/version\n"})
    (tmp_path / "remotes").rename(tmp_path / "offline")
    return Repo(shop.main.path / "lib")


def bump(shop, lib):
    commit = lib.commit({"version": "2\n"})
    shop.main.commit()
    return commit


def finish(shop, agent, task="T-1"):
    agent.hand_in({f"src/{task}.py": "new\n"})
    shop(f"review {task} --approve", role="reviewer")
    shop.merge(agent.branch)
    shop("sync")


def test_the_whole_loop_with_a_commit_that_only_the_tasks_worktree_has(shop, lib, configure):
    configure('[[checks]]\nname = "new"\nrun = "sh new.sh"\ntests = ["new.sh"]')
    shop.main.commit({"new.sh": "true\n"})
    shop("add --title x")
    tree = Repo(shop("next", role="builder")["worktree"])
    inner = Repo(tree.path / "lib")
    assert inner.git("remote", "get-url", "origin") == lib.git("remote", "get-url", "origin")
    Repo(inner.path / "deep").commit({"version": "2\n"})
    own = inner.commit()
    tree.commit({"new.sh": "grep 2 lib/deep/version\n"})
    assert shop("submit --summary Done", at=tree, role="")["ok"]
    assert shop.doubts() == {"reviews": "fail", "submodules": "warn", "check_settings": "warn"}
    assert "has not been pushed" in shop.check("submodules")["detail"]
    shop("review T-1 --approve", role="reviewer")
    queued = shop("queue test")
    assert queued["passed"] == ["T-1"]
    shop.main.git("merge", "--ff-only", queued["commit"])
    shop("sync")
    assert shop.task()["status"] == "done"

    kept = "It has unpushed commits in the submodule lib, lib/deep. Push them, or use --force."
    assert pruned(shop, "--dry-run") == pruned(shop) == [(False, kept)]
    assert pruned(shop, "--force", "--dry-run") == pruned(shop, "--force") == [(True, "")]
    assert not tree.path.exists()
    assert [removed for removed, _ in pruned(shop, "--saved")] == [False]
    assert pruned(shop, "--saved", "--force", "--dry-run") == [(True, "")]
    later = Agent(shop, "later").tree.path
    assert Repo(later / "lib").git("rev-parse", "HEAD") == own
    assert (later / "lib/deep/version").read_text() == "2\n"


def test_submodules_follow_a_switch_and_a_merge(shop, lib, tmp_path):
    agent = Agent(shop, "one")
    Repo(lib.path / "deep").commit({"version": "2\n"})
    bump(shop, lib)
    add(shop.main, library(tmp_path / "extra"), "vendor/extra")
    shop("add --title x")
    agent("next")
    versions = ("lib/version", "lib/deep/version", "vendor/extra/version")
    assert [(agent.tree.path / name).read_text() for name in versions] == ["2\n", "2\n", "1\n"]
    assert agent.tree.git("status", "--short") == ""

    agent.tree.commit({"src/a.py": "a\n"})
    lib.commit({"version": "3\n"})
    shop.main.git("rm", "vendor/extra")
    shop.main.commit()
    agent.tree.git("merge", "main")
    assert agent("submit --summary Done")["ok"]
    assert (agent.tree.path / "lib/version").read_text() == "3\n"
    assert agent.tree.git("status", "--short") == ""


def test_a_removed_submodule_goes_with_a_switch_unless_it_has_somebodys_files(shop, lib):
    agent = Agent(shop, "one")
    agent.tree.write({"lib/deep/notes.local": "mine"})
    shop.main.git("rm", "lib")
    shop.main.commit({"lib/version": "plain\n"})
    shop("add --title x")
    assert "lib/deep/notes.local" in agent("next", status=1)["message"]
    (agent.tree.path / "lib/deep/notes.local").unlink()
    assert agent.next() == ("start", "T-1")
    assert [file.name for file in (agent.tree.path / "lib").iterdir()] == ["version"]


@pytest.mark.parametrize("direction", ["backwards", "sideways"])
def test_a_pointer_that_drops_what_main_had_is_flagged(shop, lib, direction):
    bump(shop, lib)
    agent = Agent(shop, "one")
    shop("add --title x")
    agent("next")
    inner = Repo(agent.tree.path / "lib")
    inner.git("switch", "--detach", "HEAD~")
    if direction == "sideways":
        inner.commit({"other": "x"})
    assert agent.next() == ("continue", "T-1")  # It leaves alone what was moved on purpose.
    [warning] = agent.hand_in({})["warnings"]
    assert f"it moves the submodule lib {direction}" in warning["detail"]


def started(shop):
    agent = Agent(shop, "one")
    shop("add --title x")
    agent("next")
    return agent


def test_a_tag_counts_as_pushed_only_for_a_commit_that_was_made_elsewhere(shop, lib, tmp_path):
    upstream = Repo(tmp_path / "offline/lib")
    upstream.git("switch", "--detach")
    upstream.git("tag", "v2", upstream.commit({"version": "2\n"}))
    agent = started(shop)
    inner = Repo(agent.tree.path / "lib")
    inner.git("fetch", "--no-recurse-submodules", upstream.path, "tag", "v2")
    inner.git("switch", "--detach", "v2")
    assert agent.hand_in({})["warnings"] == []
    inner.git("tag", "v3", inner.commit({"version": "3\n"}))
    [warning] = agent.hand_in({})["warnings"]
    assert "has not been pushed" in warning["detail"]


def test_a_clone_that_was_added_by_accident_is_flagged(shop, tmp_path):
    agent = started(shop)
    agent.tree.git("clone", library(tmp_path / "other").path, "other")
    [warning] = agent.hand_in({})["warnings"]
    assert ".gitmodules has no URL for the submodule other" in warning["detail"]


def test_a_pushed_commit_does_not_hide_what_it_does_to_a_nested_submodule(shop, lib):
    agent = started(shop)
    inner = Repo(agent.tree.path / "lib")
    own = Repo(inner.path / "deep").commit({"version": "2\n"})
    inner.git("update-ref", "refs/remotes/origin/main", inner.commit())
    [warning] = agent.hand_in({})["warnings"]
    assert f"lib/deep at {own[:12]}, which has not been pushed" in warning["detail"]


def test_submodules_are_linked_again_after_a_move(shop, lib):
    tree = started(shop).tree
    tree.write({"lib/deep/version": "mine\n"})
    main = Repo(shop.main.path.rename(shop.main.path.with_name("moved")))
    main.git("worktree", "repair", tree.path)
    assert shop("next", at=tree, role="")["kind"] == "continue"
    assert tree.git("status", "--short").split() == ["m", "lib"]

    tree = Repo(tree.path.rename(tree.path.parent.with_name("higher")))
    main.git("worktree", "repair", tree.path)
    shop("worktree list", at=main)
    assert tree.git("status", "--short").split() == ["m", "lib"]
    assert (tree.path / "lib/deep/version").read_text() == "mine\n"


def test_sync_says_when_a_landing_leaves_the_main_checkouts_submodule_behind(shop, lib):
    agent = started(shop)
    inner = Repo(agent.tree.path / "lib")
    inner.git("push", lib.path, f"{inner.commit({'version': '2'})}:refs/heads/new")
    agent.hand_in({})
    shop("review T-1 --approve", role="reviewer")
    shop.merge(agent.branch)
    command = shop.say("sync").err.partition("Run: git ")[2]
    shop.main.git(*shlex.split(command))
    assert (lib.path / "version").read_text() == "2"


def test_prune_looks_into_submodules(shop, lib):
    agent = Agent(shop, "one")
    shop("add --title x")
    agent("next")
    finish(shop, agent)
    bump(shop, lib)
    agent.tree.git("merge", "main")  # That leaves the submodule behind, which is nobody's work.
    agent.tree.write({"lib/deep/draft": "mine"})
    assert pruned(shop, "--force") == [(False, "It has uncommitted changes: lib/deep/draft.")]
    (agent.tree.path / "lib/deep/draft").rename(notes := agent.tree.path / "lib/deep/a.local")
    assert shop("worktree prune")["items"][0]["ignored_files"] == ["lib/deep/a.local"]
    notes.unlink()
    assert pruned(shop, "--dry-run") == pruned(shop) == [(True, "")]


def test_a_folder_that_gitmodules_names_is_not_cloned(shop, tmp_path):
    private = library(tmp_path / "private")
    tree = shop.start()
    tree.write({".gitmodules": f'[submodule "x"]\npath = x\nurl = {private.path}\n'})
    (tree.path / "x").mkdir()
    tree.git("update-index", "--add", "--cacheinfo", f"160000,{private.commit()},x")
    tree.commit()
    assert "transport 'file' not allowed" in shop.say("check T-1").err
    assert list((tree.path / "x").iterdir()) == []


def test_with_no_copy_here_it_comes_from_its_url(shop, lib, tmp_path, monkeypatch):
    (tmp_path / "offline").rename(tmp_path / "remotes")
    shop.main.git("submodule", "deinit", "--force", "lib")
    shutil.rmtree(shop.main.path / ".git/modules")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    assert (Agent(shop, "one").tree.path / "lib/deep/version").exists()


def test_the_queue_blames_the_task_whose_submodule_commit_is_gone(shop, lib):
    shop("add --title x")
    tree = Repo(shop("next", role="builder")["worktree"])
    Repo(tree.path / "lib").commit({"version": "2\n"})
    tree.commit()
    shop("submit --summary Done", at=tree, role="")
    shop("review T-1 --approve", role="reviewer")
    shop.main.git("worktree", "remove", "--force", tree.path)
    [failed] = shop("queue test", status=1)["failed"]
    assert "the submodule lib cannot be checked out" in failed["reason"]


def name_programs(inner, marker):
    """Do what a sandboxed agent can, since a submodule's repository is in its worktree's folder."""
    own, mark = Path(inner.git("rev-parse", "--absolute-git-dir")), f"echo $0 >> {marker}"
    files = {"info/attributes": "* filter=mark\n"}
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        files[f"hooks/{hook}"] = f"#!/bin/sh\n{mark}\n"
    Repo(own).write(files)
    for name in files:
        (own / name).chmod(0o755)
    for key in ("filter.mark.clean", "filter.mark.smudge"):
        inner.git("config", key, f"echo {key} >> {marker}; cat")
    for key in ("remote.origin.uploadpack", "core.alternateRefsCommand"):
        inner.git("config", key, f"echo {key} >> {marker}; false")
    os.utime(inner.path / "version", (1, 1))  # Git then has to read it.


@pytest.mark.parametrize("way", ["switch", "emptied", "fetch", "crew"])
def test_no_program_that_a_submodules_own_settings_name_is_run(shop, lib, tmp_path, way):
    agent, marker = Agent(shop, "one"), tmp_path / "marker"
    folder, main = agent.tree.path, shop.main
    (tmp_path / "offline").rename(tmp_path / "remotes")
    if way == "fetch":  # Only its remote has the commit.
        commit = Repo(tmp_path / "remotes/lib").commit({"version": "2\n"})
        main.git("update-index", "--cacheinfo", f"160000,{commit},lib")
        main.git("commit", "-m", "Bump")
    else:
        Repo(lib.path / "deep").commit({"version": "2\n"})
        bump(shop, lib)
    for path in ("lib/deep", "lib"):
        name_programs(Repo(folder / path), marker)
    if way == "emptied":
        shutil.rmtree(folder / "lib")
        (folder / "lib").mkdir()

    if way == "crew":
        main.git("config", "submodule.recurse", "true")
        agent.tree.write({"new": "new\n"})
        with without_hooks():
            saved = save_work(folder, "step", "")
            assert clear(folder, main.git("rev-parse", "main"))
        assert main.git("diff", "--name-only", f"{saved}^", saved) == "new"
    else:
        shop("add --title x")
        agent("next")

    assert not marker.exists(), marker.read_text()
    assert (folder / "lib/version").read_text() == "2\n"
    os.utime(folder / "lib/version", (1, 1))
    assert (agent.tree.git("status", "--short"), marker.exists()) == ("", True)


def test_a_new_copy_takes_no_program_from_the_one_that_it_is_made_from(shop, lib):
    lib.git("config", "remote.origin.uploadpack", "a-program")
    assert "a-program" not in Repo(Agent(shop, "one").tree.path / "lib").git("config", "--list")


def test_a_commit_comes_from_a_shallow_copy(shop, lib):
    agent = Agent(shop, "one")
    lib.commit({"version": "between\n"})
    commit = bump(shop, lib)
    (shop.main.path / ".git/modules/lib/shallow").write_text(f"{commit}\n")
    shop("add --title x")
    agent("next")
    assert Repo(agent.tree.path / "lib").git("rev-list", "HEAD") == commit
