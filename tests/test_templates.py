"""A test that starts from a copy sees what it would have seen after the real set-up."""

import shutil

import pytest

from tasks.models import Event
from tests.support.proof import shop
from tests.support.templates import templated

__all__ = ["shop"]


@pytest.mark.parametrize("turn", ["first", "second"])
def test_a_copy_belongs_to_the_test_that_asked_for_it(shop, tmp_path, turn):
    head = shop.approved()
    assert (shop.tree.path, shop.runs) == (tmp_path / "worktree-work", 1)
    assert (shop.tree.git("rev-parse", "HEAD"), shop.tree.git("status", "--short")) == (head, "")
    assert shop.main.git("remote", "get-url", "origin") == str(tmp_path / "origin.git")
    folders = {event.seat[event.seat.index("/") :] for event in Event.objects.all()}
    assert folders == {str(shop.main.path), str(shop.tree.path)}
    assert shop.doubts() == {}


def test_a_step_runs_again_only_for_other_arguments_files_or_variables(
    fairway, tmp_path, monkeypatch
):
    runs = []

    @templated
    def step(_cli, text):
        runs.append(text)
        (tmp_path / "made").mkdir()
        (tmp_path / "made" / "file").write_text(text)

    def run(text):
        step(fairway, text)
        assert (tmp_path / "made" / "file").read_text() == text
        shutil.rmtree(tmp_path / "made")

    run("a")
    run("a")
    run("b")
    assert runs == ["a", "b"]
    (tmp_path / "another").touch()
    run("a")
    monkeypatch.setenv("ANOTHER", "1")
    run("a")
    fairway("add", "--title", "The store is no longer empty")
    run("a")
    assert runs == ["a", "b", "a", "a", "a"]
