"""Whatever is in the queue, what it lands passes, and it leaves out only what it must."""

import itertools
import os
import random
import subprocess

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tasks.verdict.queue import queue_candidates
from tests.support.attention import unaccounted_for
from tests.support.cli import checked
from tests.support.night import Builder, history_of, marks_in
from tests.support.paste import paste
from tests.support.proof import shop
from tests.tasks.actions.test_queue import approved

__all__ = ["shop"]

# Two tasks that say CLASH fail the test together, and two that write the same file conflict.
# A task may also depend on the one before it.
TRAITS = st.frozensets(st.sampled_from(["clashes", "conflicts", "depends"]))
numbers = itertools.count()


def files_of(task, traits, shared):
    own = {f"src/{task}.py": "CLASH\n" if "clashes" in traits else "new\n"}
    return own | ({shared: f"{task}\n"} if "conflicts" in traits else {})


def landing_one_by_one(queue):
    landed, taken, previous = [], set(), None
    for task, traits in queue.items():
        is_free = "depends" not in traits or previous in (None, *landed)
        if is_free and not traits & taken:
            landed.append(task)
            taken |= traits - {"depends"}
        previous = task
    return landed


@pytest.mark.slow
@pytest.mark.trial
def test_it_lands_what_would_pass_one_by_one(shop):
    @settings(max_examples=30 if os.environ.get("STRESS") else 2, phases=[Phase.generate])
    @given(st.lists(TRAITS, min_size=3, max_size=6), st.booleans())
    def check(kinds, squash):
        queue, shared = {f"Q-{next(numbers)}": traits for traits in kinds}, f"x{next(numbers)}"
        for task, traits in queue.items():
            approved(shop, task, files_of(task, traits, shared))
        for previous, task in itertools.pairwise(queue):
            if "depends" in queue[task]:
                shop(f"update {task} --dependencies {previous}")

        result = checked(shop.say("queue test --json" + (" --squash" if squash else "")).out)

        assert result["passed"] == landing_one_by_one(queue)
        assert paste(result["command"]) == 0
        assert passes(shop.main)
        assert [task for task in queue if shop.task(task)["status"] == "done"] == result["passed"]
        assert unaccounted_for(list(queue)) == []

        shop.main.commit({f"src/{task}.py": "over\n" for task in queue})
        for task in queue.keys() - result["passed"]:
            shop(f"set-status {task} cancelled")

    check()


class Stacks:
    """Tasks that build on each other, and whatever may happen to them, as a seed has it.

    Each version of a task signs its files with a line of its own, such as `T-2.1`. So the lines in
    a commit show whose work it has. What it prints is the story of a seed that fails.
    """

    def __init__(self, shop, seed):
        self.shop, self.random = shop, random.Random(seed)
        self.builder = Builder(shop, "one")
        self.files, self.needs = {}, {}
        self.versions = {}  # by task, the marks in its own commits, with the current one last
        self.replaced = set()  # commits
        self.approved, self.refused, self.done = set(), set(), set()
        for number in range(1, 6):
            self.add(f"T-{number}")

    def add(self, task):
        area = self.random.choice(["src/a/", "src/a/", "src/b/", ""])
        self.needs[task] = [other for other in self.files if self.random.random() < 0.3]
        self.files[task] = [f"{area or 'src/'}{task}"]
        if self.random.random() < 0.5:
            self.files[task].append(f"{area or 'src/a/'}list")
        options = [f"--depends-on={other}" for other in self.needs[task]]
        self.shop(f"add {task} --title Work", *options, *[f"--target-paths={area}"] * bool(area))

    def play(self):
        for _turn in range(7):
            self.work()
            if self.random.random() < 0.85:
                self.run("queue test")
            if self.approved and self.random.random() < 0.7:
                events = [self.send_back, self.refuse, self.move_main, self.land]
                [event] = self.random.choices(events, [4, 2, 2, 2])
                event(self.random.choice(sorted(self.approved)))
        while self.work() or self.run("queue test")["failed"] or self.work():
            pass
        self.land()

    def run(self, line):
        print(line)
        assert what_is_queued(afresh=False) == what_is_queued(afresh=True)
        result = checked(self.shop.say(f"{line} --json").out)
        assert "code" not in result, result
        return result

    def work(self):
        """Do what `next` says, and have it approved. Return whether there was anything to do."""
        step = self.builder("next")
        print(step["kind"], step["task_id"])
        if not (task := step["task_id"]):
            return False
        if step["kind"] == "start":
            self.versions[task] = []
            self.write(task)
        elif not self.builder.merge_and_resolve(step["text"], self.versions[task][-1]):
            self.random.choice([self.amend, self.amend, self.write, self.rebase])(task)
        if self.random.random() < 0.25:
            self.rebase(task)
        for gate in checked(self.shop.say(f"merge-ready {task} --json").out)["checks"]:
            if gate["detail"].startswith("a rebase has mixed"):
                assert self.builder.merge_and_resolve(gate["command"], self.versions[task][-1])
        if not passes(self.builder.tree):
            self.builder.tree.commit({f"src/{task}.clash": "settled\n"})
        self.builder(f"submit {task} --summary Done")
        self.shop(f"review {task} --approve", role="reviewer")
        self.approved.add(task)
        return True

    def write(self, task, *options):
        versions, tree = self.versions[task], self.builder.tree
        mark = f"{task}.{next(numbers)}"
        self.builder.sign(mark, self.files[task], replacing="".join(versions[-1:]))
        if not versions and self.random.random() < 0.3:
            tree.write({f"src/{task}.clash": "CLASH\n"})
        tree.git("add", ".")
        tree.git("commit", "-m", mark, *options)
        versions.append(mark)
        print("commit", mark, *options)

    def amend(self, task):
        commit, subject = self.builder.tree.git("log", "-1", "--format=%H %s").split(maxsplit=1)
        self.write(task, "--amend")
        self.replaced.add(commit)
        if subject in self.versions[task]:
            self.versions[task].remove(subject)

    def rebase(self, _task):
        """Rebase as any agent might, with no thought for the work that is below the task's."""
        tree = self.builder.tree
        before = tree.git("rev-parse", "HEAD")
        if tree.git("rev-list", "--merges", "--author=builder", "main.."):
            return  # A rebase would drop what was resolved in them.
        if paste(f"git -C {tree.path} rebase main"):
            paste(f"git -C {tree.path} rebase --abort")
        elif before not in history_of(self.shop, tree.git("rev-parse", "HEAD")):
            print("rebased")
            self.replaced.add(before)

    def send_back(self, task):
        print("send back", task)
        self.shop(f"review {task} --changes -m Again", role="reviewer")
        self.approved.remove(task)

    def refuse(self, task):
        if self.random.random() < 0.5:
            print("reject", task)
            self.shop(f"review {task} --reject -m No", role="reviewer")
        else:
            self.run(f"set-status {task} cancelled")
        self.approved.remove(task)
        self.refused.add(task)

    def move_main(self, _task):
        print("main moves")
        name = self.random.choice(["other", "src/a/list"])
        text = (self.shop.main.path / name).read_text()
        self.shop.main.commit({name: f"{text}main\n"})
        self.shop("sync")

    def land(self, task=""):
        result = self.run(f"land {task} {self.random.choice(['', '--squash'])}")
        landed = {row["task_id"] for row in result["landed"]}
        assert landed <= self.approved
        self.approved -= landed
        self.done |= landed

        shop, history = self.shop, history_of(self.shop)
        assert passes(shop.main)
        assert {row["id"] for row in shop("list --status done")["items"]} == self.done
        assert all(self.done.issuperset(self.needs[task]) for task in self.done)
        assert marks_in(shop, "main") == {self.versions[task][-1] for task in self.done}
        for task in self.done:
            for name in self.files[task]:
                assert self.versions[task][-1] in (shop.main.path / name).read_text().split()
        assert marks_in(shop, *history) <= {
            mark for task in self.done for mark in self.versions[task]
        }
        assert history.isdisjoint(self.replaced)


def what_is_queued(afresh):
    return [vars(candidate) | {"digest": ""} for candidate in queue_candidates(afresh=afresh)]


def passes(repo):
    return subprocess.run(["sh", "test.sh"], cwd=repo.path).returncode == 0


@pytest.mark.slow
@pytest.mark.trial
@pytest.mark.parametrize("seed", range(40) if os.environ.get("STRESS") else [14, 16])
def test_nothing_that_was_refused_or_replaced_reaches_main_and_the_rest_does(shop, configure, seed):
    configure("[coordinator]\nmax_rounds = 20")
    clash = '[ "$(grep -rl CLASH src | wc -l)" -lt 2 ]\n'
    shop.main.commit({"test.sh": clash} | dict.fromkeys(["other", "src/a/list", "src/b/list"], ""))
    stacks = Stacks(shop, seed)

    stacks.play()

    stopped = set(stacks.refused)
    for task, needs in stacks.needs.items():
        stopped |= {task} if stopped & {*needs} else set()
    assert stacks.done == stacks.needs.keys() - stopped
