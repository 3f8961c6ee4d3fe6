"""Operations in a repository whose `packed-refs.lock` git cannot make, as in Codex's sandbox."""

import subprocess

import pytest

from tasks.git.unsaved import unsaved_work
from tests.support.proof import shop

__all__ = ["shop"]


@pytest.mark.parametrize(
    ("commands", "unsaved"),
    [
        ("git rebase main~", ""),
        ("git cherry-pick main~", ""),
        ("git cherry-pick main; git add -A; git commit -m Picked", ""),
        ("git revert --no-commit @; git commit -m Undone", ""),
        ("git rebase main", "is in the middle of a rebase"),
        ("git cherry-pick main", "is in the middle of a cherry-pick"),
        ("git cherry-pick main; git checkout @ src", "is in the middle of a cherry-pick"),
        ("git revert --no-commit @", "is in the middle of a revert"),
    ],
)
def test_only_an_unfinished_operation_counts(shop, commands, unsaved):
    tree = shop.main.worktree("work")
    tree.commit({"src/same.py": "ours\n"})
    shop.main.commit({"src/other.py": "other\n"})
    shop.main.commit({"src/same.py": "theirs\n"})
    shop.main.git("config", "core.packedRefsTimeout", "0")
    (shop.main.path / ".git/packed-refs.lock").touch()
    subprocess.run(commands, shell=True, cwd=tree.path, capture_output=True)

    assert unsaved_work(tree.path) == unsaved
