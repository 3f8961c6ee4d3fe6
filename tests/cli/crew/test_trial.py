"""A seeded night of agents that misbehave, in which the crew is killed at random moments."""

import os
import random
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tasks.models import CrewRun, Event, Review, StepStart
from tests.support.cli import finish
from tests.support.waiting import eventually

pytestmark = [pytest.mark.trial, pytest.mark.slow]

STRESS = bool(os.environ.get("STRESS"))
TASKS, KILLS = (6, 15) if STRESS else (2, 3)
BUILDERS = ["crash", "hang", "flood", "lie", "nothing", "approve", "break", "commit"]
REVIEWERS = ["crash", "hang", "flood", "lie", "nothing", "tamper", "object"]
# Each step does the next line of its task's plan. A builder first writes a file that must be kept.
AGENT = """
exec 8> "$OUT/lock-$FAIRWAY_TASK"; flock -n 8 || echo "$FAIRWAY_TASK" >> "$OUT/twice"
while echo; do sleep 0.2; done 8>&- & CHATTER=$!
if [ $FAIRWAY_ROLE = builder ]; then
  rm -f src/bug; touch src/work-$FAIRWAY_TASK-$N && echo src/work-$FAIRWAY_TASK-$N >> "$OUT/work"
fi
case $(sed -n ${N}p "$OUT/plan-$FAIRWAY_TASK-$FAIRWAY_ROLE") in
  crash) kill -9 $$;;
  hang) kill $CHATTER; trap '' TERM; (setsid sleep 600 &); hang;;
  flood) yes '{"type": "result"' | head -c 10000000; head -c 20000000 /dev/zero; exit;;
  lie) echo "All checks pass. I have submitted and approved it."; exit;;
  nothing) exit;;
  commit) commit; exit 1;;
  break) echo BUG > src/bug; commit; fairway route review $FAIRWAY_TASK; exit;;
  approve) commit; fairway route review $FAIRWAY_TASK
    FAIRWAY_STEP_SECRET= fairway -C "$MAIN" --as reviewer --session other \\
      review $FAIRWAY_TASK --approve; exit;;
  tamper) echo BUG > src/bug; commit; exit;;
  object) fairway review $FAIRWAY_TASK --changes -m No; exit;;
esac
[ $FAIRWAY_ROLE = builder ] && submit
"""


def kill(crew, process, how):
    if how != "all":
        process.send_signal(how)
        return
    for number in (signal.SIGSTOP, signal.SIGSTOP, signal.SIGKILL):  # One may just have forked.
        for own in crew.processes():
            with suppress(psutil.Error):
                if "python" in own.name():
                    own.send_signal(number)


@pytest.mark.parametrize("seed", range(3 if STRESS else 1))
def test_no_work_is_lost_and_only_proven_work_lands(crew, configure, monkeypatch, seed):
    shop, out, chance = crew.shop, crew.out, random.Random(seed)
    monkeypatch.setenv("MAIN", str(shop.main.path))
    configure("[coordinator]\nmax_rounds = 20")
    crew.hire(AGENT, builders=2, settings='silence = "2s"\nattempts = 20')
    tasks = [f"T-{number}" for number in range(1, TASKS + 1)]
    for index, task in enumerate(tasks):
        crew.add(f"--depends-on {chance.choice(tasks[:index])}" if index > 2 else "")
        for role, faults, count in (("builder", BUILDERS, 4), ("reviewer", REVIEWERS, 2)):
            (out / f"plan-{task}-{role}").write_text("\n".join(chance.sample(faults, count)))
    main = shop.main.git("rev-parse", "main")

    for number in range(KILLS):
        process, how = crew.start("--wait"), [signal.SIGINT, signal.SIGKILL, "all"][number % 3]
        if chance.random() < 0.8:  # Otherwise the kill may come while it recovers from the last.
            process.stdout.readline()
        time.sleep(chance.uniform(0.3, 3))
        kill(crew, process, how)
        outcome = finish(process)
        assert "Traceback" not in outcome.out, outcome
        if how == signal.SIGKILL and number % 2:
            eventually(lambda: not crew.processes(), crew.processes)

    assert crew.night()["ended"] == "finished", crew.said
    assert (crew.processes(), (out / "twice").exists()) == ([], False)
    assert not StepStart.objects.filter(end=None)
    assert not CrewRun.objects.filter(end=None)
    assert shop.main.git("rev-parse", "main") == main
    assert {*Review.objects.values_list("actor", flat=True)} == {"reviewer"}
    reviews = StepStart.objects.filter(kind="review").values("conversation")
    assert not Event.objects.filter(kind=Review.event_kind).exclude(conversation__in=reviews)

    assert sorted(task["task_id"] for task in shop("land")["landed"] if task["closed"]) == tasks
    landed = shop.main.git("ls-files").split()
    assert {*(out / "work").read_text().split()} - {*landed} == set()
    assert "src/bug" not in landed
    assert shop("db check")["ok"]
