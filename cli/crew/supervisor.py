"""The crew's loop: see what has ended, start what is due, and say when the run is over.

Each step, each test of the queue and each round runs in a copy of this process.
"""

import os
import sys
import time
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import NamedTuple

from django.db import Error as DatabaseError
from django.db import InterfaceError, OperationalError, connections

from cli.crew.agents import Agent, next_start
from cli.crew.chores import Chores
from cli.crew.display import Display
from cli.crew.limits import dollars_left, limit_reached, reason_to_give_up
from cli.crew.roster import Roster, Running
from cli.crew.step import Assignment, finish_abandoned, take_step
from cli.output import as_refusal
from notifications.waits.facts import RuleContext
from recipes.loop.steps import DueStep, open_work, steps_to_finish
from tasks.actions.crew import escalate
from tasks.core import times
from tasks.core.child import STDERR, Forked
from tasks.core.errors import Refusal, warn
from tasks.core.text import a_few
from tasks.git.branches import main_branch
from tasks.models import CrewRun, Event, Step, StepStart
from tasks.models.crew import Ended
from tasks.records.crew import short_client, step_rows
from tasks.records.crew_runs import work_left
from tasks.store.connection import Watcher, last_event_id, release_connection
from tasks.workspace.config import Crew
from tasks.workspace.current import current_config, current_workspace
from tasks.workspace.rules import differing_rules

TICK_SECONDS = 0.025
IDLE_SECONDS = 0.5  # with no process to see the end of. A write ends the wait at once.
MOST_FAULTS = 5

Ending = tuple[Ended, str]


class Locks(NamedTuple):
    run: int  # held by the supervisor alone, so it ends with that
    steps: int  # held until every process of the run has ended


class Supervisor:
    def __init__(
        self, run: CrewRun, agents: list[Agent], limits: Crew, locks: Locks, display: Display
    ) -> None:
        self._run, self._limits, self._locks, self._display = run, limits, locks, display
        self.roster = Roster(run, agents, limits, display)
        self._chores = Chores(self._fork)
        self._main = run.main
        self._started = self._faults = self._seen_event = 0
        self._must_look = True

    def supervise(self, watcher: Watcher, interrupts: list[int], *, wait: bool) -> Ending:
        """Run until the run is over, and return why it is. Nothing of it is running by then."""
        try:
            was_written = False
            while not (ending := self._reason_to_stop(interrupts) or self._turn(was_written, wait)):
                self.roster.show()
                is_busy = self.roster.running or self._chores.processes or self._must_look
                was_written = watcher.wait(TICK_SECONDS if is_busy else IDLE_SECONDS)
            return ending
        finally:
            self._stop_everything()

    def _reason_to_stop(self, interrupts: list[int]) -> Ending | None:
        if interrupts:
            return Ended.INTERRUPTED, "It was interrupted. The next run goes on from here."
        if self._run.until and times.now() >= self._run.until:
            return Ended.UNTIL, "Its time was up. The next run goes on from here."
        if self._faults + self._chores.faults >= MOST_FAULTS:
            return Ended.FAILED, "Fairway itself kept failing, as the warnings above show."
        return None

    def _turn(self, was_written: bool, wait: bool) -> Ending | None:
        """Take in what has ended and, if anything has changed, start what is due."""
        try:
            self._must_look |= self._chores.collect() | self.roster.end_pauses()
            self._collect_steps()
            if self._must_look or self._chores.round_is_due or (was_written and self._has_news()):
                self._must_look = False
                return _changed_rules() or self._look(wait)
        except (Refusal, OperationalError, InterfaceError) as error:
            if isinstance(error, Refusal):  # The others are no fault: a server may be restarting.
                self._faults += 1
            self._display.say(f"warning: {as_refusal(error).message}")
            self._must_look = True
            time.sleep(1)
        finally:
            release_connection()
        return None

    def _has_news(self) -> bool:
        """Return whether a task that has no step running has changed since the last look."""
        events = Event.objects.filter(id__gt=self._seen_event).exclude(task=None)
        return events.exclude(task__in=self.roster.busy_tasks()).exists()

    # What has ended

    def _collect_steps(self) -> None:
        roster = self.roster
        for name, job in [*roster.running.items()]:
            if not job.process.has_ended():
                continue
            starts = StepStart.objects.filter(run=self._run, agent=name)
            for start in starts.filter(end=None):
                finish_abandoned(start, self._main)
            known = max((step.id for step in roster.steps if step.agent == name), default=0)
            for step in step_rows(Step.objects.filter(start__in=starts, id__gt=known)):
                roster.add(step)
            del roster.running[name]
            self._faults = self._faults + 1 if job.process.failed else 0
            self._must_look = True

    # What is due

    def _look(self, wait: bool) -> Ending | None:
        """Start all that can start. If nothing is running then, return how the run ends."""
        roster, chores = self.roster, self._chores
        self._seen_event, self._main = last_event_id(), main_branch().commit
        context, tasks = RuleContext.read(), open_work()
        chores.start_what_is_due(tasks, context, self._main)
        limit = limit_reached(self._limits, roster.steps, self._started)
        if roster.running and (limit or not roster.free()):
            return None
        busy = roster.busy_tasks()
        due = steps_to_finish([task for task in tasks if task.id not in busy], context)
        if not limit:
            self._start_steps(due)
        if roster.running or chores.processes:
            return None
        if self._has_news():
            self._must_look = True
            return None
        ending = self._ending(due, limit, wait)
        return None if ending and chores.start_a_last_round() else ending

    def _start_steps(self, due: list[DueStep]) -> None:
        roster = self.roster
        # A task on which a client keeps failing goes last, to show whether the task is the cause.
        suspects = roster.suspect_tasks()
        for but in [suspects, set()] if suspects else [suspects]:
            for step in due:
                if step.task_id not in but:
                    self._start(step)
            while (new := next_start(roster.free(), roster.busy_tasks(), but)) and self._start(new):
                pass

    def _start(self, step: DueStep) -> bool:
        """Start the step, or escalate its task. Return whether either was done."""
        roster, limits = self.roster, self._limits
        agent = next((agent for agent in roster.free() if agent.takes(step)), None)
        if not agent or step.task_id in roster.busy_tasks() or self._started >= limits.max_steps:
            return False
        if reason := reason_to_give_up(limits, step.task_id):
            if is_new := escalate(step.task_id, reason):
                self._display.say(f"{step.task_id} is escalated: {reason}")
            return is_new
        most_usd = dollars_left(limits, roster.steps, step.task_id)
        job = Assignment(self._run, agent, step, self._main, most_usd, [self._locks.steps])
        roster.running[agent.name] = Running(step, self._fork(partial(take_step, job)), times.now())
        self._started += 1
        self._chores.note_work()
        self._display.say(f"{step.task_id} {agent.name}: {step.kind.label}")
        return True

    def _fork(self, work: Callable[[], object]) -> Forked:
        def in_the_copy() -> None:
            os.dup2(self._display.pipe, STDERR)
            try:
                work()
            except (Refusal, DatabaseError) as error:
                warn(as_refusal(error).message)
                sys.exit(1)

        connections.close_all()
        return Forked(in_the_copy, without=[self._locks.run])

    # The end

    def _ending(self, due: list[DueStep], limit: Ending | None, wait: bool) -> Ending | None:
        """Return how a run ends in which nothing is running, or None if it goes on waiting."""
        agents, dropped = self.roster.agents, self.roster.dropped
        start = next_start(self.roster.usable(), set(), set()) or next_start(agents, set(), set())
        steps = [*due, start] if start else due
        needed = {agent.client for agent in agents if any(map(agent.takes, steps))}
        if limit and (needed or wait):
            return limit
        if needed - dropped.keys():
            return None  # One is paused.
        if needed:
            causes = (f"`{short_client(own)}` cannot be used: {dropped[own]}." for own in needed)
            return Ended.FAILED, " ".join(sorted(causes))
        if wait:
            return None
        if left := work_left():
            return Ended.NEEDS_PERSON, f"No agent could take {a_few(left)} any further."
        return Ended.FINISHED, "No task is left to build or review."

    def _stop_everything(self) -> None:
        processes = [job.process for job in self.roster.running.values()] + self._chores.processes
        for process in processes:
            process.interrupt()
        for process in processes:
            while not process.has_ended():
                self.roster.show()
                time.sleep(TICK_SECONDS)
        self._collect_steps()


def _changed_rules() -> Ending | None:
    try:  # A new context does not hold the config as it was at the start.
        rules = Context().run(lambda: current_workspace().rules)
    except Refusal as refusal:
        return Ended.FAILED, f"The rules on the main branch have changed. {refusal.message}"
    if keys := differing_rules(current_config(), rules):
        return Ended.FAILED, f"The rules on the main branch have changed: {a_few(keys)}."
    return None
