"""Fairway's questions to git run no program that only an agent's settings name."""

import os
import shutil
from pathlib import Path

import pytest

from tasks.git import git
from tasks.git.changes import uncommitted
from tasks.workspace.current import find_workspace
from tests.support.git import Repo


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "marker"


@pytest.fixture
def tree(repo):
    tree = repo.worktree("work")
    tree.commit({".gitattributes": "*.txt filter=mark diff=mark\n", "a.txt": "one\n"})
    return tree


def name_programs(repo, marker, *where):
    for key in ("filter.mark.clean", "diff.mark.textconv"):
        repo.git("config", *where, key, f"touch {marker}; cat")
    repo.git("config", *where, "core.fsmonitor", f"touch {marker}; false")


def edit(repo):
    """The size stays, so git has to read the file."""
    repo.write({"a.txt": "two\n"})
    os.utime(repo.path / "a.txt", (1, 1))


def changed(repo, **options):
    return [file.path for file in uncommitted(repo.path, **options)]


def own_folder(repo):
    return Path(repo.git("rev-parse", "--absolute-git-dir"))


def nest(parent):
    inner = Repo.create(parent.path / "lib")
    inner.commit({".gitattributes": "*.txt filter=mark\n", "a.txt": "one\n"})
    return inner


def assert_only_plain_git_runs_it(repo, marker):
    assert not marker.exists()
    repo.git("-c", "core.fsmonitor=false", "status")
    assert marker.exists()


@pytest.mark.parametrize("way", ["config.worktree", "commondir", "link"])
def test_a_worktree_cannot_bring_its_own_programs(repo, tree, marker, tmp_path, way):
    own, shared, other = own_folder(tree), own_folder(repo), tmp_path / "other.git"
    shutil.copytree(shared, other, ignore=shutil.ignore_patterns("fairway"))
    name_programs(tree, marker, "--file", other / "config")
    if way == "config.worktree":
        tree.git("config", "extensions.worktreeConfig", "true")
        name_programs(tree, marker, "--worktree")
    elif way == "commondir":
        (own / "commondir").write_text(f"{other}\n")
    else:
        (tree.path / ".git").write_text(f"gitdir: {other / 'worktrees' / own.name}\n")
    edit(tree)

    assert changed(tree) == ["a.txt"]
    git("hash-object", "a.txt", cwd=tree.path)
    git("ls-files", "--others", cwd=tree.path)
    assert "+one" in git("log", "--patch", "-1", cwd=tree.path)
    assert_only_plain_git_runs_it(tree, marker)
    assert not list(shared.glob("fairway-settings-*"))


def test_a_rewritten_commondir_does_not_lead_to_another_project(repo, tree, tmp_path, monkeypatch):
    other = Repo.create(tmp_path / "other")
    (own_folder(tree) / "commondir").write_text(f"{other.path / '.git'}\n")
    monkeypatch.chdir(tree.path)

    assert find_workspace().git_dir == own_folder(repo)


def test_a_nested_repository_is_seen_to_change_and_runs_nothing(tree, marker):
    inner = nest(middle := nest(tree))
    middle.commit()
    tree.commit()
    tree.git("update-index", "--split-index")
    name_programs(inner, marker)
    # A value cannot add a setting to the config that is made from it.
    smuggled = f'x"\n[filter "mark"]\nclean = "touch {marker}'
    inner.git("config", "core.excludesFile", smuggled)
    assert changed(tree) == []

    inner.write({"new": ""})
    assert (changed(tree), changed(tree, untracked=False)) == (["lib"], [])
    edit(inner)
    assert changed(tree, untracked=False) == ["lib"]
    assert_only_plain_git_runs_it(tree, marker)


def test_a_nested_repository_keeps_its_harmless_settings(tree):
    inner = nest(tree)
    tree.commit()
    inner.git("config", "core.fileMode", "false")
    (inner.path / "a.txt").chmod(0o755)
    inner.write({".git/info/exclude": "built\n", "built": ""})

    assert changed(tree) == []


@pytest.mark.parametrize("has_worktree_configs", [False, True])
@pytest.mark.parametrize("where", ["--local", "--global"])
def test_the_filters_of_the_user_and_the_project_still_run(
    tree, tmp_path, monkeypatch, where, has_worktree_configs
):
    if given := os.environ.get("GIT_CONFIG_GLOBAL"):
        shutil.copyfile(given, tmp_path / "global")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    if has_worktree_configs:
        tree.git("config", "extensions.worktreeConfig", "true")
    tree.git("config", where, "filter.mark.clean", "sed s/two/one/")
    edit(tree)

    assert changed(tree) == []
