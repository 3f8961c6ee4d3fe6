"""Commands work while somebody else's git is making or removing a worktree."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from tasks import git
from tasks.core import git_process
from tasks.core.git_process import GitError

NO_COMMIT = "0" * 40 + "\n"


def half_make(shop, file, text):
    """Leave a worktree as `git worktree add` has it for a moment, and return its git folder."""
    shop.main.worktree("other")
    (own := shop.main.path / ".git/worktrees/worktree-other").joinpath(file).write_text(text)
    return own


def test_the_queue_reads_no_other_worktrees_head(shop):
    half_make(shop, "HEAD", NO_COMMIT)
    assert shop("queue")["items"] == []


@pytest.mark.parametrize(
    ("file", "text", "command"),
    [
        ("HEAD", NO_COMMIT, ("fetch", "--quiet")),
        ("commondir", "", git.LIST_WORKTREES),
        ("commondir", "", ("worktree", "add", "--detach", "../new")),
    ],
)
def test_git_is_asked_again_once_the_worktree_is_gone(shop, monkeypatch, file, text, command):
    shop.main.commit()
    shop.main.push_unseen()
    own = half_make(shop, file, text)
    monkeypatch.setattr(git_process.time, "sleep", lambda _seconds: shutil.rmtree(own, True))
    git_process.run_git(*command, cwd=shop.main.path)
    assert not own.exists()


def test_a_worktree_that_stays_half_made_is_named(shop, monkeypatch):
    half_make(shop, "commondir", "")
    monkeypatch.setattr(git_process, "_PAUSES", (0,))
    with pytest.raises(GitError, match="worktree-other/commondir"):
        git_process.run_git(*git.LIST_WORKTREES, cwd=shop.main.path)


@pytest.mark.slow
def test_a_task_lands_while_worktrees_come_and_go(shop, tmp_path):
    ended = Event()

    def churn(name):
        while not ended.is_set():
            for words in (["add", "--detach"], ["remove", "--force"]):
                command = ["git", "worktree", *words, tmp_path / name]
                subprocess.run(command, cwd=shop.main.path, capture_output=True)

    shop.start().commit({"src/new.py": "new\n"})
    with ThreadPoolExecutor() as pool:
        pool.map(churn, ["first", "second"])
        try:
            shop.builder("submit --summary Done")
            shop.approve()
            for line in ["queue", "sync", "worktree list", "merge-ready T-1", "catch-up"] * 5:
                shop(line)
            shop("land")
        finally:
            ended.set()
    assert shop.task()["status"] == "done"
