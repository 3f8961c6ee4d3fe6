"""Clones that lack history or files. Fairway says what to fetch, and fetches nothing itself."""

import subprocess

import pytest

from tests.support.cli import Cli
from tests.support.git import Repo

fairway = Cli()


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A clone with a task whose branch conflicts with main."""
    origin = Repo.create(tmp_path / "origin")
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.commit({"a.txt": "base\n"})
    origin.worktree("work").commit({"a.txt": "work\n"})
    origin.commit({"a.txt": "main\n"})

    def make(*options):
        origin.git("clone", *options, origin.path.as_uri(), tmp_path / "clone")
        monkeypatch.chdir(tmp_path / "clone")
        (repo := Repo(tmp_path / "clone")).git("branch", "work", "origin/work")
        fairway("init")
        fairway("add", "--title", "x", "--lane", "work", "--branch", "work")
        return repo

    return make


def objects(repo):
    return sorted((repo.path / ".git" / "objects").rglob("*"))


def test_a_shallow_clone_is_told_to_fetch_its_history(clone):
    clone("--depth=1", "--no-single-branch")
    error = fairway("scope", "check", "T-1", status=1)
    assert error["hint"] == fairway("doctor")["checks"][-1]["command"] == "git fetch --unshallow"
    assert "--unshallow" in fairway.text("conflicts").err

    subprocess.run(error["hint"], shell=True, check=True, capture_output=True)
    assert fairway.items("conflicts")[0]["files"] == ["a.txt"]


def test_a_blobless_clone_fetches_nothing_unasked(clone):
    repo = clone("--filter=blob:none")
    before = objects(repo)
    errors = [fairway(*one, status=1) for one in (["conflicts"], ["scope", "check", "T-1"])]
    assert ([error["code"] for error in errors], objects(repo)) == (["partial_clone"] * 2, before)

    subprocess.run(errors[0]["hint"], shell=True, check=True, capture_output=True)
    assert fairway.items("conflicts")[0]["files"] == ["a.txt"]
