"""Whatever is done to tasks and their branches, none is lost seen of and none is falsely done."""

import itertools
import os
import subprocess
from datetime import timedelta

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from notifications.plan.selectors import coordinator_plan
from notifications.waits.selectors import task_detail
from tasks.models import Landing
from tests.support.attention import unaccounted_for
from tests.support.cli import checked
from tests.support.paste import paste
from tests.support.proof import shop

__all__ = ["shop"]

STATES = ["todo", "in_progress", "review", "blocked", "done", "cancelled"]
numbers = itertools.count()


class Work(RuleBasedStateMachine):
    """A task on a branch, with a parent, and with a task that depends on it."""

    def __init__(self, shop, clock):
        super().__init__()
        self.shop, self.clock, self.branch = shop, clock, f"b{next(numbers)}"
        self.parent, self.task, self.next = self.tasks = [f"{n}-{self.branch}" for n in "PTN"]
        shop(f"add {self.parent} --title Parent")
        self.tree = shop.start("--parent", self.parent, task=self.task, branch=self.branch)
        shop(f"add {self.next} --title Next --depends-on {self.task}")
        self.file = f"src/{self.task}.py"
        self.tree.commit({self.file: "first\n"})

    def do(self, line, role="coordinator"):
        """Any command may be refused, but none may crash or misreport."""
        at = self.tree if role == "builder" and self.tree.path.exists() else None
        outcome = self.shop.say(f"--json {line}", at, role)
        assert outcome.status in (0, 1), outcome
        return checked(outcome.out)

    def git(self, repo, *args):
        """What ends in a conflict is given up."""
        if repo.path.exists():
            for words in (args, ["rebase", "--abort"], ["reset", "--hard"]):
                subprocess.run(["git", *words], cwd=repo.path, capture_output=True)

    @rule(hours=st.sampled_from([1, 13, 25]))
    def time_passes(self, hours):
        self.clock.shift(timedelta(hours=hours))

    @rule(text=st.sampled_from(["fine", "BUG"]))
    def commit(self, text):
        if self.tree.path.exists():
            self.tree.commit({self.file: f"{text} {next(numbers)}\n"})

    @rule(clashes=st.booleans())
    def main_moves(self, clashes):
        self.shop.main.commit({self.file if clashes else "other.txt": f"{next(numbers)}\n"})

    @rule()
    def rebase(self):
        self.git(self.tree, "rebase", "main")

    @rule()
    def rename(self):
        self.git(self.shop.main, "branch", "-m", self.branch, name := f"b{next(numbers)}")
        self.branch = name

    @rule(squash=st.booleans())
    def merge(self, squash):
        how = ["--squash"] if squash else ["--no-ff", "--no-commit"]
        main = self.shop.main
        subprocess.run(["git", "merge", *how, self.branch], cwd=main.path, capture_output=True)
        self.git(main, "commit", "-m", "Merge")

    @rule(branch_too=st.booleans())
    def delete(self, branch_too):
        self.git(self.shop.main, "worktree", "remove", "--force", str(self.tree.path))
        if branch_too:
            self.git(self.shop.main, "branch", "-D", self.branch)

    @rule(approved=st.booleans(), told=st.booleans())
    def submit(self, approved, told):
        self.do(f"check {self.task}", "builder")
        self.do(f"route review {self.task}", "builder")
        if approved:
            self.do(f"record review {self.task} --verdict approve", "reviewer")
        if told:
            self.do("inbox --limit 0")

    @rule(
        role=st.sampled_from(["builder", "reviewer"]),
        verdict=st.sampled_from(["approve", "changes"]),
    )
    def review(self, role, verdict):
        self.do(f"record review {self.task} --reviewer reviewer --verdict {verdict}", role)

    @rule(
        which=st.integers(0, 2),
        status=st.sampled_from(STATES),
        role=st.sampled_from(["builder", "coordinator"]),
    )
    def move(self, which, status, role):
        self.do(f"set-status {self.tasks[which]} {status} --reason x --reopen", role)

    @rule()
    def override(self):
        self.do(f"set-status {self.task} done --override --reason x")

    @rule(which=st.integers(0, 2), date=st.sampled_from(["--defer-until", "--due"]))
    def plan(self, which, date):
        self.do(f"update {self.tasks[which]} {date} 2h")

    @rule()
    def sync(self):
        self.do("sync")

    @rule(pick=st.integers(0, 9))
    def paste_a_command(self, pick):
        rows = [row for row in coordinator_plan(limit=0).items if row.task_id in self.tasks]
        if rows:
            paste(rows[pick % len(rows)].commands[0].to_paste)
            self.git(self.shop.main, "status")
            self.git(self.tree, "status")

    @invariant()
    def every_task_is_accounted_for(self):
        assert unaccounted_for(self.tasks) == []

    @invariant()
    def done_work_is_on_main_or_in_the_plan(self):
        detail = task_detail(self.task)
        if detail.task.status == "done" and detail.task.commit and not detail.landed:
            acknowledged = any(row.label == "unmerged" for row in detail.checkpoints)
            kinds = [row.kind for row in coordinator_plan(self.task).items]
            is_unlanded = "+" in self.shop.main.git("cherry", "main", detail.task.commit)
            assert "unmerged" in kinds or acknowledged or not is_unlanded

    @invariant()
    def with_strict_nothing_is_done_without_proof_or_an_override(self):
        detail = task_detail(self.task)
        if not self.shop.strict or detail.task.status != "done" or detail.overrides:
            return
        landing = Landing.objects.filter(task=self.task).latest("id")
        runs = [row for row in detail.evidence if row.check and row.tree == landing.tree]
        approval = detail.reviews[-1]
        assert (runs[-1].result, approval.verdict, approval.actor) == (
            "pass",
            "approve",
            "reviewer",
        )
        versions = {
            self.shop.main.git("rev-parse", f"{one}:{self.file}")
            for one in (approval.commit, landing.head)
        }
        assert len(versions) == 1

    def teardown(self):
        """The next sequence starts from a main that passes its test, and with no open task."""
        self.shop.main.commit({self.file: "over\n"})
        for task in self.tasks:
            self.do(f"set-status {task} cancelled --reopen")


@pytest.mark.slow
@pytest.mark.trial
def test_no_task_is_lost_or_falsely_done(clock, shop):
    examples = 40 if os.environ.get("STRESS") else 4
    run_state_machine_as_test(
        lambda: Work(shop, clock),
        settings=settings(max_examples=examples, stateful_step_count=20, phases=[Phase.generate]),
    )
