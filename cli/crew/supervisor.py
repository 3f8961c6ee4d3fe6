"""The crew's loop: see what has ended, start what is due, and say when the run is over.

Each step, each test of the queue and each round runs in a copy of this process.
"""

import os
import sys
import time
from collections.abc import Callable
from contextvars import Context
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from django.db import Error as DatabaseError
from django.db import InterfaceError, OperationalError, connections

from cli.crew.agents import Agent
from cli.crew.chores import Chores
from cli.crew.clients import forget_tokens
from cli.crew.display import AgentState, Display
from cli.crew.limits import (
    counted_steps,
    end_of_pause,
    like_failures,
    limit_reached,
    reason_to_drop,
    reason_to_give_up,
)
from cli.crew.step import Assignment, finish_abandoned, take_step
from notifications.waits.facts import RuleContext
from recipes.loop.steps import DueStep, open_work, step_to_start, steps_to_finish
from tasks.actions.crew import escalate, pause_client
from tasks.core import times
from tasks.core.child import STDERR, Forked
from tasks.core.errors import Refusal, warn
from tasks.core.text import a_few
from tasks.git.branches import main_branch
from tasks.models import CrewRun, Event, Step, StepStart
from tasks.models.crew import Ended, StepEnding, StepKind
from tasks.records.crew import StepRow, short_client, spend_of, step_rows
from tasks.records.crew_runs import work_left
from tasks.store.connection import Watcher, last_event_id, release_connection, store_failure
from tasks.workspace.config import Crew
from tasks.workspace.current import current_config, current_workspace
from tasks.workspace.rules import differing_rules

TICK_SECONDS = 0.05
# No event tells of a deferral that ends, a holder that has now been gone for long, or a commit.
ROUND = timedelta(seconds=15)
MOST_FAULTS = 5

Ending = tuple[Ended, str]


class Locks(NamedTuple):
    run: int  # held by the supervisor alone, so it ends with that
    steps: int  # held until every process of the run has ended


class _Running(NamedTuple):
    due: DueStep
    process: Forked
    since: datetime


class Supervisor:
    def __init__(
        self, run: CrewRun, agents: list[Agent], limits: Crew, locks: Locks, display: Display
    ) -> None:
        self.run, self.agents, self.limits = run, agents, limits
        self.locks, self.display = locks, display
        self.steps: list[StepRow] = []  # those that are over
        self.running: dict[str, _Running] = {}  # by agent
        self.paused: dict[str, datetime] = {}  # by client
        self.dropped: dict[str, str] = {}  # by client, the reason
        self.chores = Chores(self._fork)
        self.main = run.main
        self._started = self._faults = self._seen_event = 0
        self._next_round = times.now()

    def supervise(self, watcher: Watcher, interrupts: list[int], *, wait: bool) -> Ending:
        """Run until the run is over, and return why it is. Nothing of it is running by then."""
        ending, has_news = None, True
        try:
            while not (ending := ending or self._reason_to_stop(interrupts)):
                ending = self._look_if_due(has_news, wait=wait)
                self.display.update(self._states(), self.steps)
                has_news = not ending and watcher.wait(TICK_SECONDS / 2)
            return ending
        finally:
            self._stop_everything()

    def _reason_to_stop(self, interrupts: list[int]) -> Ending | None:
        if interrupts:
            return Ended.INTERRUPTED, "It was interrupted. The next run goes on from here."
        if self.run.until and times.now() >= self.run.until:
            return Ended.UNTIL, "Its time was up. The next run goes on from here."
        if self._faults + self.chores.faults >= MOST_FAULTS:
            return Ended.FAILED, "Fairway itself kept failing, as the warnings above show."
        return None

    def _look_if_due(self, has_news: bool, *, wait: bool) -> Ending | None:
        now = times.now()
        pauses_over = [client for client, until in self.paused.items() if until <= now]
        for client in pauses_over:
            del self.paused[client]
        if is_timed := now >= self._next_round:
            self._next_round, self.chores.round_is_due = now + ROUND, True
        try:
            has_ended = self._collect() | self.chores.collect()
            if has_ended or pauses_over or is_timed or (has_news and self._has_news()):
                return self._changed_rules() or self._look(wait=wait)
        except (OperationalError, InterfaceError) as error:  # A server may be restarting.
            warn(store_failure(error).message)
            time.sleep(1)
        except Refusal as refusal:
            warn(refusal.message)
            self._faults += 1
        finally:
            release_connection()
        return None

    def _has_news(self) -> bool:
        """Return whether a task that has no step running has changed since the last look."""
        events = Event.objects.filter(id__gt=self._seen_event).exclude(task=None)
        return events.exclude(task__in=self._busy_tasks()).exists()

    def _changed_rules(self) -> Ending | None:
        try:  # A new context does not hold the config as it was at the start.
            rules = Context().run(lambda: current_workspace().rules)
        except Refusal as refusal:
            return Ended.FAILED, f"The rules on the main branch have changed. {refusal.message}"
        if keys := differing_rules(current_config(), rules):
            return Ended.FAILED, f"The rules on the main branch have changed: {a_few(keys)}."
        return None

    # What is due

    def _look(self, *, wait: bool) -> Ending | None:
        """Start all that can start. If nothing is running then, return how the run ends."""
        self._seen_event, self.main = last_event_id(), main_branch().commit
        context, tasks = RuleContext.read(), open_work()
        self.chores.start_what_is_due(tasks, context, self.main)
        idle_tasks = [task for task in tasks if task.id not in self._busy_tasks()]
        limit = limit_reached(self.limits, self.steps, self._started)
        is_needed = not self.running or (self._free_agents() and not limit)
        due = steps_to_finish(idle_tasks, context) if is_needed else []
        if not limit:
            self._start_steps(due)
        if self.running or self.chores.is_busy or self._has_news():
            return None
        return self._ending([step for step in due if self._agents_for(step)], limit, wait=wait)

    def _start_steps(self, due: list[DueStep]) -> None:
        # A task on which a client keeps failing goes last, to show whether the task is the cause.
        suspects = {
            task_id
            for client in {agent.client for agent in self.agents}
            for task_id, count in like_failures(self._steps_of(client)).items()
            if count >= 2
        }
        for step in due:
            if step.task_id not in suspects:
                self._start(step)
        while new := self._next_start(self._free_agents(), suspects):
            if not self._start(new):
                break
        for step in due:
            self._start(step)
        if suspects and (new := self._next_start(self._free_agents(), set())):
            self._start(new)

    def _next_start(self, agents: list[Agent], but: set[str]) -> DueStep | None:
        def role_for(named: str) -> str:
            return next(filter(None, (agent.role_for(named) for agent in agents)), "")

        return step_to_start(role_for, self._busy_tasks(), but) if agents else None

    def _start(self, step: DueStep) -> bool:
        """Start the step, or escalate its task. Return whether either was done."""
        agent = next((agent for agent in self._free_agents() if agent.takes(step)), None)
        if (
            not agent
            or step.task_id in self._busy_tasks()
            or self._started >= self.limits.max_steps
        ):
            return False
        earlier = counted_steps(step.task_id)
        if reason := reason_to_give_up(self.limits, earlier):
            if escalate(step.task_id, reason):
                self.display.say(f"{step.task_id} is escalated: {reason}")
            return True
        most_usd = min(
            self.limits.budget_usd - (spend_of(self.steps).cost_usd or 0),
            self.limits.task_budget_usd - (spend_of(earlier).cost_usd or 0),
        )
        job = Assignment(self.run, agent, step, self.main, most_usd, [self.locks.steps])
        self.running[agent.name] = _Running(step, self._fork(partial(take_step, job)), times.now())
        self._started += 1
        self.display.say(f"{step.task_id} {agent.name}: {StepKind(step.kind).label}")
        return True

    def _fork(self, work: Callable[[], object], *, runs_agents_code: bool = True) -> Forked:
        def in_the_copy() -> None:
            os.dup2(self.display.pipe, STDERR)
            if runs_agents_code:
                forget_tokens()
            try:
                work()
            except (Refusal, DatabaseError) as error:
                warn(str(error) if isinstance(error, Refusal) else store_failure(error).message)
                sys.exit(1)

        connections.close_all()
        return Forked(in_the_copy, without=[self.locks.run])

    def _ending(self, due: list[DueStep], limit: Ending | None, *, wait: bool) -> Ending | None:
        """Return how a run ends in which nothing is running, or None if it goes on waiting."""
        start = self._next_start([a for a in self.agents if a.client not in self.dropped], set())
        due += filter(None, [start or self._next_start(self.agents, set())])
        if limit and (due or wait):
            return limit
        clients = {agent.client for step in due for agent in self._agents_for(step)}
        if clients - self.dropped.keys():
            return None  # One is paused.
        if clients:
            causes = (
                f"`{short_client(client)}` cannot be used: {self.dropped[client]}."
                for client in clients
            )
            return Ended.FAILED, " ".join(sorted(causes))
        if wait:
            return None
        if left := work_left():
            return Ended.NEEDS_PERSON, f"No agent can take {a_few(left)} any further."
        return Ended.FINISHED, "No task is left to build or review."

    # What has ended

    def _collect(self) -> bool:
        """Take in the steps whose process has ended, and return whether there were any."""
        ended = {name: job for name, job in self.running.items() if job.process.has_ended()}
        for name, job in ended.items():
            for start in StepStart.objects.filter(run=self.run, agent=name, end=None):
                finish_abandoned(start, self.main)
            known = max((step.id for step in self.steps if step.agent == name), default=0)
            own = Step.objects.filter(start__run=self.run, start__agent=name, id__gt=known)
            for step in step_rows(own):
                self.steps.append(step)
                self.display.say(f"{step.task_id} {name}: {step.summary}")
                self._judge_client(step)
            self._faults = self._faults + 1 if job.process.failed else 0
            del self.running[name]
        return bool(ended)

    def _judge_client(self, last: StepRow) -> None:
        client, steps = last.client, self._steps_of(last.client)
        if client in self.dropped:
            return
        if last.ending == StepEnding.LIMITED and client not in self.paused:
            self.paused[client] = until = end_of_pause(steps)
            pause_client(self.run, client, until, "it has reached a usage limit")
            self.display.say(f"`{client}` has reached a usage limit, until {until.astimezone():%X}")
        elif reason := reason_to_drop(self.limits, steps):
            self.dropped[client] = reason = f"{reason} (see `fairway crew log {last.task_id}`)"
            pause_client(self.run, client, None, reason)
            self.display.say(f"`{client}` is used no more: {reason}")
            self.agents = [
                agent.with_its_spare() if agent.client == client and agent.spare else agent
                for agent in self.agents
            ]

    def _stop_everything(self) -> None:
        processes = [*(job.process for job in self.running.values()), *self.chores.processes]
        for process in processes:
            process.interrupt()
        while not all([process.has_ended() for process in processes]):  # noqa: C419
            self.display.update(self._states(), self.steps)
            time.sleep(TICK_SECONDS)
        self._collect()

    # Who is free

    def _busy_tasks(self) -> set[str]:
        return {job.due.task_id for job in self.running.values()}

    def _free_agents(self) -> list[Agent]:
        resting = {*self.paused, *self.dropped}
        return [a for a in self.agents if a.name not in self.running and a.client not in resting]

    def _agents_for(self, step: DueStep) -> list[Agent]:
        return [agent for agent in self.agents if agent.takes(step)]

    def _steps_of(self, client: str) -> list[StepRow]:
        return [step for step in self.steps if step.client == client]

    def _states(self) -> list[AgentState]:
        states = []
        for agent in self.agents:
            state = AgentState(agent.name, agent.client, "idle")
            if job := self.running.get(agent.name):
                label = StepKind(job.due.kind).label
                state = state._replace(doing=label, task_id=job.due.task_id, since=job.since)
            elif until := self.paused.get(agent.client):
                state = state._replace(doing=f"paused until {until.astimezone():%H:%M}")
            elif agent.client in self.dropped:
                state = state._replace(doing="stopped")
            states.append(state)
        return states
