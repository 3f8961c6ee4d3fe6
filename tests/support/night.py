"""Agents that work only through `next`, `submit` and `review`, in a `shop`."""

import re

from tests.support.git import Repo
from tests.support.paste import paste

MERGE = r"git -C .* merge .*"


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

    def sign(self, mark, files, replacing=""):
        """Add the line `mark` to each file, in place of the line `replacing`."""
        for name in files:
            file = self.tree.path / name
            lines = file.read_text().splitlines() if file.exists() else []
            kept = [line for line in lines if line not in (mark, replacing)]
            self.tree.write({name: "".join(f"{line}\n" for line in [*kept, mark])})

    def merge_and_resolve(self, brief, mark):
        """Run the merge that a brief gives, if any. A conflict becomes their lines and `mark`."""
        command = re.search(MERGE, brief)
        if command and paste(command[0]):
            files = self.tree.git("diff", "--name-only", "--diff-filter=U").split()
            assert files, brief
            self.tree.git("checkout", "--theirs", "--", *files)
            self.sign(mark, files)
            self.tree.commit(message="Resolve")
        return bool(command)

    def merge_as_told(self, task):
        """Run the merge that `revise` gives, and return its exit status."""
        step = self("next")
        assert (step["kind"], step["task_id"]) == ("revise", task), step["text"]
        return paste(re.search(MERGE, step["text"])[0])


def files_on(shop, revision="main"):
    return set(shop.main.git("ls-tree", "-r", "--name-only", revision).split())


def history_of(shop, revision="main"):
    return set(shop.main.git("rev-list", revision).split())


def marks_in(shop, *revisions):
    """The lines that builders have signed files with, in any of these commits."""
    lines = shop.main.git("grep", "-h", "", *revisions, "--", "src").splitlines()
    return {line for line in lines if line.startswith("T-")}
