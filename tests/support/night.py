"""Agents that work only through `next`, `submit` and `review`, in a `shop`."""

import re

from tests.support.git import Repo
from tests.support.paste import paste


class Builder:
    def __init__(self, shop, name):
        self.shop = shop
        self.tree = Repo(shop(f"worktree add {name} --role builder")["path"])

    def __call__(self, line, *more, status=0):
        return self.shop(line, *more, status=status, at=self.tree, role="")

    def start(self, task):
        step = self("next")
        assert (step["kind"], step["task_id"]) == ("start", task), step["text"]
        return step["text"]

    def hand_in(self, task, files):
        self.tree.commit(files, f"Work on {task}")
        self(f"submit {task} --summary Done")

    def build(self, task, files=None):
        """Take the task from `next` to its approval."""
        self.start(task)
        self.hand_in(task, files or {f"src/{task}.py": "new\n"})
        self.shop(f"review {task} --approve", role="reviewer")

    def merge_as_told(self, task):
        """Run the merge that `revise` gives, and return its exit status."""
        step = self("next")
        assert (step["kind"], step["task_id"]) == ("revise", task), step["text"]
        return paste(re.search(r"git -C .* merge .*", step["text"])[0])


def files_on(shop, revision="main"):
    return set(shop.main.git("ls-tree", "-r", "--name-only", revision).split())


def history_of(shop, revision="main"):
    return set(shop.main.git("rev-list", revision).split())
