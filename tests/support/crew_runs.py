"""Runs and steps of the crew, recorded as it records them, with no process started."""

from contextlib import contextmanager

from tasks.actions.crew import end_step, start_run, start_step
from tasks.core.files import locked
from tasks.models import CrewRun, Step, StepStart
from tasks.records.crew import steps_lock
from tasks.workspace.actors import StepActor, new_step_secret
from tasks.workspace.current import current_workspace

CLIENTS = {"builder-1": "claude", "builder-2": "claude", "reviewer-1": "codex"}


def new_run(clients=CLIENTS, spare=None):
    """Start a run. Outside `running`, it counts as killed until it has an end."""
    run = CrewRun(clone=current_workspace().clone, process="0 0 elsewhere 0", main="a" * 40)
    run.agents = [{"name": name, "client": clients[name], "spare": spare} for name in clients]
    run.budget_usd, run.max_tokens = 25, 1_000_000
    return start_run(run)


@contextmanager
def running():
    steps_lock().mkdir(parents=True, exist_ok=True)
    with locked(steps_lock()):
        yield


def step_actor(role, builds=""):
    return StepActor.of(new_step_secret(role, builds))


def begin_step(run, task, kind="start", agent="builder-1"):
    [client] = (row["client"] for row in run.agents if row["name"] == agent)
    start = StepStart(run=run, task_id=task, kind=kind, agent=agent, client=client, log="a.log")
    actor = step_actor(agent.partition("-")[0])
    return actor, start_step(actor, start)


def take_step(
    run, task, kind="start", outcome="submitted", agent="builder-1", meanwhile=None, **facts
):
    actor, start = begin_step(run, task, kind, agent)
    if meanwhile:
        meanwhile()
    end_step(actor, Step(start=start, outcome=outcome, **{"ending": "exited"} | facts))
    return start
