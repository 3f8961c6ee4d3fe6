"""The night's benchmark measures against a simulation, so that must be right."""

from benchmarks.simulation import Planned, Step, delays, plan_of, simulate

SECONDS = {"builder": 20, "reviewer": 5}


def task(task_id, needs=(), shared="", is_sent_back=False):
    return Planned(task_id, [*needs], shared, is_sent_back)


def limit(*plan):
    return max(step.end for step in simulate([*plan], SECONDS))


def test_the_limit_waits_for_dependencies_shared_files_revisions_and_agents():
    assert limit(task("A"), task("B")) == 25
    assert limit(task("A"), task("B", needs="A")) == 50
    assert limit(task("A", shared="f"), task("B", shared="f")) == 50
    assert limit(task("A", is_sent_back=True)) == 50
    assert limit(*map(task, "ABCDEF")) == 35
    assert limit(*map(task, "ABCDEFG")) == 45


def test_no_step_of_the_simulated_night_is_late():
    steps = simulate(plan := plan_of(40), SECONDS)

    assert (len(steps), max(step.end for step in steps)) == (96, 225)
    assert {*delays(plan, steps, 0)} == {0}


def test_a_delay_counts_from_the_last_thing_that_a_step_needed():
    plan = [task("A", shared="f"), task("B", needs="A"), task("C", shared="f")]
    steps = [Step(1, 21, "A", "builder"), Step(23, 28, "A", "reviewer")]
    steps += [Step(31, 51, "B", "builder"), Step(32, 52, "C", "builder")]

    assert [*delays(plan, steps, 0)] == [1, 2, 3, 4]
