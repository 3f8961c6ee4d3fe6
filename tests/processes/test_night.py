"""A whole night: agents do only what `next` tells them, and `up` tests the queue."""

import os
import subprocess
import time
from collections import Counter

import pytest

from tests.support.night import Builder, history_of, marks_in
from tests.support.proof import shop
from tests.support.up import running

__all__ = ["shop"]

# It passes in a builder's worktree. In the queue it fails once.
TEST = """
case "$PWD" in */ada | */bo | */killed) exit ;; esac
! mkdir "$RUNS.flaked" 2>/dev/null
"""
CONFIG = '[queue]\nauto_test = true\n[sessions]\ntake_over_after = "1s"'


class Night:
    """A plan in layers. Each task depends on the one above it, and two columns share a file.

    The first two tasks name no paths, and conflict. A task signs its files with its id.
    """

    def __init__(self, shop, layers, width):
        self.shop, self.steps = shop, Counter()
        self.builders = [Builder(shop, "ada"), Builder(shop, "bo")]
        self.files = {}
        for layer in range(1, layers + 1):
            for column in range(1, width + 1):
                task, options = f"T-{layer}{column}", []
                self.files[task] = [f"src/{task}"]
                if layer > 1:
                    options.append(f"--depends-on=T-{layer - 1}{column}")
                if task in ("T-11", "T-12"):
                    self.files[task].append("src/unnamed")
                else:
                    self.files[task].append(f"src/shared-{max(column, 2)}")
                    options += [f"--target-paths={name}" for name in self.files[task]]
                shop(f"add {task} --title Work", *options)

    def lose_a_builder(self, monkeypatch):
        """Kill a builder's client when it has committed half of its task."""
        builder = Builder(self.shop, "killed")
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as client:
            with monkeypatch.context() as patch:
                patch.setenv("FAIRWAY_PID", str(client.pid))
                builder.start("T-11")
            builder.tree.commit({"src/half": "half\n"})
            client.kill()

    def play(self):
        """Give the agents turns until they are idle, and every task has passed the queue."""
        last_step = time.monotonic()
        while True:
            if any([*map(self.build, self.builders), self.review()]):
                last_step = time.monotonic()
                assert self.steps.total() < 5 * len(self.files), self.steps
                continue
            if self.has_passed():
                return
            assert time.monotonic() < last_step + 600, self.shop.say("coordinator plan").out
            self.build(self.builders[0], "--wait", "--timeout=10s")

    def has_passed(self):
        if not all(self.steps["review", task] for task in self.files):
            return False
        states = [item["state"] for item in self.shop("queue")["items"]]
        return states == ["passed"] * len(self.files)

    def build(self, builder, *options):
        step = builder("next", *options)
        if not (task := step["task_id"]):
            return False
        self.steps[step["kind"], task] += 1
        if not builder.merge_and_resolve(step["text"], task):
            builder.sign(task, self.files[task])
            builder.tree.commit({f"src/{task}.notes": step["kind"]}, f"Work on {task}")
        builder(f"submit {task} --summary Done")
        return True

    def review(self):
        if not (task := self.shop("next", role="reviewer")["task_id"]):
            return False
        self.steps["review", task] += 1
        sends_back = task == "T-21" and self.steps["review", task] == 1
        verdict = "--changes -m 'Say more'" if sends_back else "--approve"
        self.shop(f"review {task} {verdict}", role="reviewer")
        return True


@pytest.mark.slow
@pytest.mark.trial
@pytest.mark.parametrize("squash", [False, True] if os.environ.get("STRESS") else [False])
def test_a_night_needs_nobody_and_one_land_closes_it(shop, configure, monkeypatch, squash):
    configure(CONFIG)
    main = shop.main.commit({"test.sh": TEST})
    layers, width = (5, 4) if os.environ.get("STRESS") else (2, 3)
    night = Night(shop, layers, width)
    this_way, other_way = (["--squash"], []) if squash else ([], ["--squash"])

    with running(monkeypatch, "--every", "2s"):
        night.lose_a_builder(monkeypatch)
        night.play()

    assert shop.main.git("rev-parse", "main") == main
    revised = sorted(task for kind, task in night.steps if kind == "revise")
    assert revised in (["T-11", "T-21"], ["T-12", "T-21"])

    # One morning, on a branch: a rejection holds back only what rests on that task.
    rejected, dependant = f"T-{layers - 1}3", f"T-{layers}3"
    shop(f"review {rejected} --reject -m No", role="reviewer")
    result = shop("land --branch morning", *other_way)
    assert [(item["task_id"], item["state"]) for item in result["left"]] == [(dependant, "held")]
    rest = night.files.keys() - {rejected, dependant}
    assert marks_in(shop, "morning") == marks_in(shop, *history_of(shop, "morning")) == rest

    # Another morning, in which the reviewer thinks better of it.
    shop(f"review {rejected} --approve", role="reviewer")
    result = shop("land", *this_way)
    assert (result["left"], result["flaky"]) == ([], ["tests"])
    assert {task["id"] for task in shop("list --status done")["items"]} == night.files.keys()
    for task, files in night.files.items():
        assert all(task in (shop.main.path / name).read_text().split() for name in files)
    assert (shop.main.path / "src/half").exists()
    assert bool(shop.main.git("rev-list", "--merges", "main")) != squash
