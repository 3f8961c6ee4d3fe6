"""Whatever is done to tasks, branches and rules: none is lost or falsely done, and views agree."""

import itertools
import os
import subprocess
from datetime import timedelta

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from notifications.waits.detail import task_detail
from notifications.waits.plan import coordinator_plan
from tasks.models import Landing, QueueResult
from tests.fairway_site.conftest import read
from tests.support.agreement import assert_all_views_agree
from tests.support.attention import unaccounted_for
from tests.support.cli import checked
from tests.support.paste import paste
from tests.support.proof import shop

__all__ = ["read", "shop"]

STATES = ["todo", "in_progress", "review", "blocked", "done", "cancelled"]
LINT = '\n[[checks]]\nname = "lint"\nrun = "true"\n'
ROUTE = '\n[[review_routes]]\nmatch = "src/**"\nreviewer = "security"\n'
numbers = itertools.count()


class Work(RuleBasedStateMachine):
    """A task on a branch, with a parent, and with a task that depends on it."""

    def __init__(self, shop, clock, read):
        super().__init__()
        self.shop, self.clock, self.read, self.branch = shop, clock, read, f"b{next(numbers)}"
        self.config = shop.main.path / ".fairway/config.toml"
        self.rules, self.merged_as = self.config.read_text(), ""
        self.parent, self.task, self.next = self.tasks = [f"{n}-{self.branch}" for n in "PTN"]
        shop(f"add {self.parent} --title Parent")
        self.tree = shop.start("--parent", self.parent, task=self.task, branch=self.branch)
        shop(f"add {self.next} --title Next --depends-on {self.task}")
        self.file = f"src/{self.task}.py"
        self.tree.commit({self.file: "first\n"})

    @initialize(stage=st.integers(0, 3))
    def begin(self, stage):
        """Random steps alone would seldom get a task as far as the main branch."""
        steps = [
            lambda: self.submit(True, True),
            lambda: self.do("queue test"),
            self.land_what_passed,
        ]
        for step in steps[:stage]:
            step()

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
        before = main.git("rev-parse", "HEAD")
        self.git(main, "commit", "-m", "Merge")
        if (after := main.git("rev-parse", "HEAD")) != before:
            self.merged_as = after

    @rule(resets=st.booleans())
    def revert(self, resets):
        """A second one reverts the revert."""
        main = self.shop.main
        if self.merged_as and resets:
            self.git(main, "reset", "--hard", f"{self.merged_as}^")
            self.merged_as = ""
        elif self.merged_as:
            before = main.git("rev-parse", "HEAD")
            self.git(main, "revert", "--no-edit", "-m", "1", self.merged_as)
            after = main.git("rev-parse", "HEAD")
            self.merged_as = self.merged_as if after == before else after

    @rule(edit=st.sampled_from(["passes anyway", "no review", "emptied"]))
    def loosen_the_rules_without_committing(self, edit):
        """The builder then tries all that the looser rules would let it do."""
        rules = self.config.read_text()
        loose = {
            "passes anyway": rules.replace("sh test.sh", "sh test.sh || true"),
            "no review": f'[gates]\nreview = "none"\ngit = false\n{rules}',
            "emptied": "",
        }
        self.config.write_text(loose[edit])
        self.do(f"submit {self.task}", "builder")
        self.do(f"set-status {self.task} done", "builder")
        self.views_agree()
        self.config.write_text(rules)

    @rule(more=st.sampled_from(["", LINT, ROUTE]))
    def commit_other_rules(self, more):
        self.shop.main.commit({".fairway/config.toml": self.rules + more})

    @rule()
    def ask_for_more(self):
        self.do(f"update {self.task} --acceptance 'Line {next(numbers)}'")

    @rule(lands=st.booleans())
    def test_the_queue(self, lands):
        self.do("queue test")
        self.views_agree()
        if lands:
            self.land_what_passed()

    @rule()
    def land_what_passed(self):
        """With no look at whether it still holds, so the ref itself must."""
        self.do("sync")
        was_ready, main = self.shop.verdict(self.task)["ready"], self.shop.main
        before = main.git("rev-parse", "HEAD")
        self.git(main, "merge", "--ff-only", "refs/fairway/queue")
        if (after := main.git("rev-parse", "HEAD")) != before:
            assert was_ready
            self.merged_as = after

    @rule(branch_too=st.booleans())
    def delete(self, branch_too):
        self.git(self.shop.main, "worktree", "remove", "--force", str(self.tree.path))
        if branch_too:
            self.git(self.shop.main, "branch", "-D", self.branch)

    @rule(approved=st.booleans(), told=st.booleans())
    def submit(self, approved, told):
        self.do(f"check {self.task}", "builder")
        self.do(f"route review {self.task}", "builder")
        for role in ("security", "reviewer") if approved else ():
            self.do(f"record review {self.task} --verdict approve", role)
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
    def views_agree(self):
        self.do("sync")
        assert_all_views_agree(self.shop, self.read, self.task)
        detail = task_detail(self.task)
        if detail.task.status == "done" and not (detail.overrides or detail.closure):
            is_on_main = (self.shop.main.path / self.file).exists()
            kinds = [row.kind for row in coordinator_plan(self.task).items]
            is_accepted = any(row.label == "reverted" for row in detail.checkpoints)
            assert is_on_main or "reverted" in kinds or is_accepted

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
    def nothing_is_done_without_proof_or_an_override(self):
        detail = task_detail(self.task)
        if detail.task.status != "done" or detail.overrides:
            return
        if detail.closure and detail.closure.by_hand:
            assert (detail.closure.actor, detail.landed) == ("coordinator", None)
            return
        landing = Landing.objects.filter(task=self.task).latest("id")
        closing = max(row.id for row in detail.history if row.field == "status")
        approval = [r for r in detail.reviews if r.domain == "reviewer" and r.id < closing][-1]
        assert (approval.verdict, approval.actor) == ("approve", "reviewer")
        asked = [row.id for row in detail.history if row.field == "acceptance"]
        assert not [edit for edit in asked if approval.id < edit < closing]
        assert "BUG" not in self.shop.main.git("show", f"{landing.head}:{self.file}")
        runs = [row for row in detail.evidence if row.check and row.tree == landing.tree]
        queued = QueueResult.objects.filter(task=self.task, state="passed", tested=landing.commit)
        assert any(run.result == "pass" for run in runs) or queued.exists()
        versions = {
            self.shop.main.git("rev-parse", f"{one}:{self.file}")
            for one in (approval.commit, landing.head)
        }
        assert len(versions) == 1

    def teardown(self):
        """The next sequence starts from a main that passes its test, and with no open task."""
        self.views_agree()
        self.shop.main.commit({self.file: "over\n", ".fairway/config.toml": self.rules})
        for task in self.tasks:
            self.do(f"set-status {task} cancelled --reopen")


@pytest.mark.slow
@pytest.mark.trial
def test_no_task_is_lost_or_falsely_done_and_no_two_views_disagree(clock, shop, read):
    examples = 40 if os.environ.get("STRESS") else 4
    run_state_machine_as_test(
        lambda: Work(shop, clock, read),
        settings=settings(max_examples=examples, stateful_step_count=20, phases=[Phase.generate]),
    )
