"""Whatever is in the queue, what it lands passes, and it leaves out only what it must."""

import itertools
import os
import subprocess

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.attention import unaccounted_for
from tests.support.cli import checked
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
        assert paste(f"{result['command']} && fairway sync") == 0
        assert subprocess.run(["sh", "test.sh"], cwd=shop.main.path).returncode == 0
        assert [task for task in queue if shop.task(task)["status"] == "done"] == result["passed"]
        assert unaccounted_for(list(queue)) == []

        shop.main.commit({f"src/{task}.py": "over\n" for task in queue})
        for task in queue.keys() - result["passed"]:
            shop(f"set-status {task} cancelled")

    check()
