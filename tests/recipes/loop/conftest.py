import pytest

from tests.support.git import Repo
from tests.support.proof import shop
from tests.support.templates import templated

__all__ = ["shop"]


@templated
def _add_worktree(shop, name, role):
    return Repo(shop(f"worktree add {name} --role {role}")["path"])


class Agent:
    """A role in a worktree that `worktree add` made."""

    def __init__(self, shop, name, role="builder"):
        self.shop = shop
        self.tree = _add_worktree(shop, name, role)

    def __repr__(self):
        return f"Agent({self.tree})"

    def __call__(self, line, *more, status=0):
        return self.shop(line, *more, status=status, at=self.tree, role="")

    def next(self, *more):
        step = self("next", *more)
        return step["kind"], step["task_id"]

    def hand_in(self, files, summary="Done"):
        self.tree.commit(files)
        return self("submit --summary", summary)

    @property
    def branch(self):
        return self.tree.git("branch", "--show-current")


@pytest.fixture
def agent(shop):
    return Agent(shop, "one")
