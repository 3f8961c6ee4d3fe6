"""Whatever happens on a tracker, and however its reading fails, the next sync agrees with it."""

import itertools
import os

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from tasks.models import Event
from tests.support.attention import unaccounted_for
from tests.support.github import head_of, pull_of

pytestmark = pytest.mark.slow

PEOPLE = ("Maintainer", "colleague")
numbers = itertools.count(1)


class Followed(RuleBasedStateMachine):
    def __init__(self, shop, service):
        super().__init__()
        self.shop, self.service = shop, service

    @rule(after=st.integers(0, 2), trouble=st.sampled_from(["server_error", "half_an_answer"]))
    def sync_fails(self, after, trouble):
        self.service.troubles = [*[None] * after, trouble]
        self.shop("sync")
        self.service.troubles = []

    @rule()
    def sync(self):
        assert self.shop("sync")["trackers"][0]["failure"] == ""
        before = Event.objects.count()
        assert (self.shop.synced(), Event.objects.count()) == ([], before)
        assert unaccounted_for(self.tasks) == []
        self.agrees()


class PullRequest(Followed):
    """A task that needs GitHub's check `build`, and the approval of either of two people."""

    def __init__(self, shop, github):
        super().__init__(shop, github)
        [self.task] = self.tasks = [f"G-{next(numbers)}"]
        shop.start(task=self.task, branch=self.task.lower())
        self.submit()
        self.pull, self.build = pull_of(shop, github), None

    def submit(self):
        self.shop.tree.commit({"src/new.py": f"{next(numbers)}\n"})
        self.shop.builder("submit --summary Done")

    @rule()
    def push(self):
        self.submit()
        self.pull.push(*head_of(self.shop))
        self.build = None

    @rule(conclusion=st.sampled_from(["SUCCESS", "FAILURE", "CANCELLED", None]))
    def check(self, conclusion):
        self.pull.check("build", conclusion)
        self.build = conclusion

    @rule(author=st.sampled_from(PEOPLE), state=st.sampled_from(["APPROVED", "CHANGES_REQUESTED"]))
    def review(self, author, state):
        self.pull.review(state, "Words", author)

    @rule(pick=st.integers(0, 9))
    def dismiss(self, pick):
        if reviews := self.pull["reviews"]:
            self.pull.dismiss(reviews[pick % len(reviews)])

    def agrees(self):
        latest = {one["author"]["login"]: one for one in self.pull["reviews"]}.values()
        is_approved = any(
            one["state"] == "APPROVED" and one["commit"]["oid"] == self.pull["headRefOid"]
            for one in latest
        )
        is_opposed = any(one["state"] == "CHANGES_REQUESTED" for one in latest)
        if self.shop.verdict(self.task)["ready"]:
            assert (self.build, is_approved, is_opposed) == ("SUCCESS", True, False)

    def teardown(self):
        """Meet one condition at a time: no history makes a task ready early, or never."""
        self.sync()
        self.check("SUCCESS")
        self.sync()
        self.push()
        self.check("SUCCESS")
        for author in PEOPLE:
            self.review(author, "APPROVED")
            self.sync()
        assert self.shop.verdict(self.task)["ready"]
        self.shop(f"set-status {self.task} cancelled")


class Issues(Followed):
    """Three issues, of which an agent has started the first."""

    def __init__(self, shop, linear):
        super().__init__(shop, linear)
        self.tasks = [f"ENG-{next(numbers)}" for _ in range(3)]
        for name in self.tasks:
            linear.add(name)
        shop("sync")
        shop(f"claim {self.tasks[0]}", role="builder", at=shop.main.worktree(self.tasks[0].lower()))

    @rule(
        which=st.integers(0, 2),
        change=st.sampled_from(
            [
                *({"state": state} for state in ("Todo", "Done", "Canceled")),
                *({"labels": labels} for labels in ([], ["Agents"])),
                *({"title": title} for title in ("Work", "Other work")),
            ]
        ),
    )
    def change(self, which, change):
        self.service.change(self.tasks[which], **change)

    @rule(which=st.integers(0, 2))
    def comment(self, which):
        self.service.comment(self.tasks[which], "Words")

    def agrees(self):
        ready = {task["id"] for task in self.shop("ready --role builder")["items"]}
        assert self.shop.task(self.tasks[0])["status"] == "in_progress"
        for name in self.tasks:
            issue, task = self.service.issues[name], self.shop.task(name)
            if task["status"] != "done":
                is_wanted = bool(issue["labels"]) and issue["state"]["name"] == "Todo"
                assert task["title"] == issue["title"]
                assert (name in ready) == (is_wanted and task["status"] == "todo")

    def teardown(self):
        self.sync()
        for name in self.tasks:
            self.shop(f"set-status {name} cancelled --reopen")


def run(machine):
    examples = 40 if os.environ.get("STRESS") else 2
    run_state_machine_as_test(
        machine,
        settings=settings(max_examples=examples, stateful_step_count=20, phases=[Phase.generate]),
    )


@pytest.mark.trial
def test_a_task_is_ready_only_if_its_pull_request_is_green_and_approved(shop, github, configure):
    rules = '[[checks]]\nname = "ci"\ngithub = "build"\n[coordinator]\nmax_rounds = 20'
    configure(f'colleague = "reviewer"\n{rules}')
    shop.main.commit()
    run(lambda: PullRequest(shop, github))


@pytest.mark.trial
def test_only_an_open_issue_with_the_label_is_handed_out(shop, linear):
    run(lambda: Issues(shop, linear))
