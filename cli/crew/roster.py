"""The agents of a run: which have a step, and whose client is paused or is used no more."""

from datetime import datetime
from typing import NamedTuple

from cli.crew.agents import Agent
from cli.crew.display import AgentState, Display
from cli.crew.limits import end_of_pause, like_failures, reason_to_drop
from recipes.loop.steps import DueStep
from tasks.actions.crew import pause_client
from tasks.core import times
from tasks.core.child import Forked
from tasks.models import CrewRun
from tasks.models.crew import StepEnding
from tasks.records.crew import StepRow, short_client
from tasks.workspace.config import Crew


class Running(NamedTuple):
    due: DueStep
    process: Forked
    since: datetime


class Roster:
    def __init__(self, run: CrewRun, agents: list[Agent], limits: Crew, display: Display) -> None:
        self._run, self._limits, self._display = run, limits, display
        self.agents = agents
        self.steps: list[StepRow] = []  # those that are over
        self.running: dict[str, Running] = {}  # by agent
        self.dropped: dict[str, str] = {}  # by client, the reason
        self._paused: dict[str, datetime] = {}  # by client

    def usable(self) -> list[Agent]:
        return [agent for agent in self.agents if agent.client not in self.dropped]

    def free(self) -> list[Agent]:
        idle = (agent for agent in self.usable() if agent.name not in self.running)
        return [agent for agent in idle if agent.client not in self._paused]

    def busy_tasks(self) -> set[str]:
        return {job.due.task_id for job in self.running.values()}

    def suspect_tasks(self) -> set[str]:
        """Return the tasks on which a client keeps failing. Either may be the cause."""
        clients = {agent.client for agent in self.agents}
        failures = (like_failures(self._steps_of(client)) for client in clients)
        return {task_id for counts in failures for task_id in counts if counts[task_id] >= 2}

    def end_pauses(self) -> bool:
        """End the pauses that are over, and return whether there were any."""
        before = self._paused
        self._paused = {client: until for client, until in before.items() if until > times.now()}
        return self._paused != before

    def add(self, step: StepRow) -> None:
        """Take in a step that is over, and pause or drop its client if it calls for that."""
        self.steps.append(step)
        self._display.say(f"{step.task_id} {step.agent}: {step.summary}")
        client, steps = step.client, self._steps_of(step.client)
        if client in self.dropped:
            return
        if step.ending == StepEnding.LIMITED and client not in self._paused:
            self._pause(client, end_of_pause(steps), step.detail or "it has reached a usage limit")
        elif reason := reason_to_drop(self._limits, steps):
            self._drop(client, f"{reason} (see `fairway crew log {step.task_id}`)")

    def _pause(self, client: str, until: datetime, reason: str) -> None:
        self._paused[client] = until
        pause_client(self._run, client, until, reason)
        when = f"{until.astimezone():%X}"
        self._display.say(f"`{short_client(client)}` is paused until {when}: {reason}")

    def _drop(self, client: str, reason: str) -> None:
        self.dropped[client] = reason
        pause_client(self._run, client, None, reason)
        self._display.say(f"`{short_client(client)}` is used no more: {reason}")
        self.agents = [
            agent.with_its_spare() if agent.client == client and agent.spare else agent
            for agent in self.agents
        ]

    def _steps_of(self, client: str) -> list[StepRow]:
        return [step for step in self.steps if step.client == client]

    def show(self) -> None:
        self._display.update([self._state_of(agent) for agent in self.agents], self.steps)

    def _state_of(self, agent: Agent) -> AgentState:
        name, client = agent.name, agent.client
        if job := self.running.get(name):
            return AgentState(name, client, job.due.kind.label, job.due.task_id, job.since)
        if until := self._paused.get(client):
            return AgentState(name, client, f"paused until {until.astimezone():%H:%M}")
        return AgentState(name, client, "stopped" if client in self.dropped else "idle")
