"""A real project with a test, a bare `origin`, and a task that a builder works on in a worktree."""

import shlex

import pytest

from tests.support.cli import Cli, checked
from tests.support.git import Repo
from tests.support.templates import templated

APP = "".join(f"line {number}\n" for number in range(1, 31))
# The test fails while any file under src/ says BUG, and counts its runs.
TEST = 'echo run >> "$RUNS"\n! grep -rn BUG src\n'


class Shop(Cli):
    """`shop("…")` runs a command line as the coordinator, in the main checkout."""

    def __init__(self, main, runs):
        self.main, self._runs = main, runs

    def __call__(self, line, *more, status=0, at=None, role="coordinator"):
        place = ["-C", (at or self.main).path, *(["--as", role] if role else [])]
        return super().__call__(*place, *shlex.split(line), *more, status=status)

    def say(self, line, at=None, role="coordinator"):
        return self.text("-C", (at or self.main).path, "--as", role, *shlex.split(line))

    def builder(self, line, *more, status=0, role="builder"):
        return self(line, *more, status=status, at=self.tree, role=role)

    @templated
    def start(self, *options, task="T-1", branch="work"):
        self(f"add {task} --title Work", *options)
        self.tree = self.main.worktree(branch)
        self.builder(f"claim {task}")
        return self.tree

    def submit(self, files=None, task="T-1"):
        head = self.tree.commit(files or {"src/new.py": "new\n"})
        self.builder(f"check {task}")
        self.builder(f"route review {task}")
        return head

    def approve(self, task="T-1", role="reviewer"):
        return self(f"record review {task} --verdict approve", role=role)

    @templated
    def submitted(self, *options, files=None):
        self.start(*options)
        return self.submit(files)

    @templated
    def approved(self, *options, files=None):
        head = self.submitted(*options, files=files)
        self.approve()
        return head

    def merge(self, branch="work"):
        self.main.git("merge", "--no-ff", "-m", "Merge", branch)
        return self.main.git("rev-parse", "HEAD")

    def squash(self, branch="work", message="Squashed"):
        self.main.git("merge", "--squash", branch)
        return self.main.commit(message=message)

    def verdict(self, task="T-1"):
        outcome = self.say(f"merge-ready {task} --json")
        verdict = checked(outcome.out)
        assert verdict["ready"] == (outcome.status == 0) == all(c["ok"] for c in verdict["checks"])
        return verdict

    def check(self, name, task="T-1"):
        return next(check for check in self.verdict(task)["checks"] if check["name"] == name)

    def doubts(self, task="T-1"):
        checks = self.verdict(task)["checks"]
        return {check["name"]: check["outcome"] for check in checks if check["outcome"] != "pass"}

    def paste(self, command, **options):
        assert command.startswith("fairway ")
        return self.say(command.removeprefix("fairway "), **options)

    def task(self, task="T-1"):
        return self(f"show {task}")["task"]

    def synced(self):
        return [(item["task_id"], item["change"]) for item in self("sync")["items"]]

    @property
    def runs(self):
        return self._runs.read_text().count("run")


@templated
def _make_repositories(shop, origin):
    main = Repo.create(shop.main.path)
    main.commit({"src/app.py": APP, "test.sh": TEST, "db/schema.sql": "one\n"}, "Start")
    main.git("clone", "--bare", ".", origin)
    main.git("remote", "add", "origin", origin)
    main.git("push", "--set-upstream", "origin", "main")


@pytest.fixture
def shop(workspace, configure, tmp_path, monkeypatch):
    (runs := tmp_path / "runs").touch()
    monkeypatch.setenv("RUNS", str(runs))
    configure('[[checks]]\nname = "tests"\nrun = "sh test.sh"')
    configure(
        "".join(f'[[roles]]\nname = "{role}"\n' for role in ("builder", "reviewer", "security"))
    )
    shop = Shop(Repo(workspace.root), runs)
    _make_repositories(shop, tmp_path / "origin.git")
    return shop
