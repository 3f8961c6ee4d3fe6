"""One run of the crew from its start to its end, and what a dry run shows of it."""

import gc
import json
import os
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TextIO

from django.conf import settings
from django.utils.formats import get_format
from msgspec import Struct, structs

from cli.crew.agents import (
    Agent,
    covered_domains,
    crew_agents,
    gaps_in,
    next_start,
    refuse_a_hopeless_workspace,
)
from cli.crew.clients import command_line, install_fairway_command, refuse_a_store_out_of_reach
from cli.crew.display import Display, showing
from cli.crew.step import finish_abandoned
from cli.crew.supervisor import Locks, Supervisor
from cli.up.rounds import send_what_is_due
from cli.up.supervisor import python_running
from fairway_site.listening import Listening
from notifications.reports.catch_up import CatchUp, catch_up
from notifications.waits.facts import RuleContext
from recipes.loop.steps import open_work, steps_to_finish
from tasks.actions.crew import end_run, start_run
from tasks.actions.guards import is_coordinator
from tasks.actions.logged_runs import checked_wrapper
from tasks.actions.sync import sync, sync_if_possible
from tasks.actions.worktrees.kept import forget_saved_work, kept_worktrees, make_ready
from tasks.core import times
from tasks.core.child import Tethered, outliving_interrupts
from tasks.core.errors import Refusal, ShellCommand, warn
from tasks.core.files import is_locked, locked, write_file
from tasks.core.git_process import without_hooks
from tasks.core.modes import keep_private
from tasks.core.privacy import mask
from tasks.core.processes import process_name
from tasks.core.templates import text_engine
from tasks.git.branches import main_branch
from tasks.models import CrewRun, StepStart
from tasks.models.crew import KILLED, Ended, StepKind
from tasks.records.crew import crew_folder, rules_file, spend_of, steps_lock
from tasks.store.connection import watch
from tasks.store.keeping import up_lock
from tasks.store.last_rules import keeping_the_rules
from tasks.store.prepared import prepare_all
from tasks.store.transaction import record_loosened_rules
from tasks.workspace.actors import CREW, Actor
from tasks.workspace.config import Crew
from tasks.workspace.current import current_config, current_workspace

_ALWAYS_STOP = (signal.SIGINT, signal.SIGTERM)
_LOADED_LATE = ("pathspec", "psutil", "re2")
_WHERE = "running"  # a file that says where the crew is


class AgentRow(Struct):
    name: str
    role: str  # empty for an agent that builds in any role, or reviews in any domain
    client: str
    command: str


class FirstStep(Struct):
    task_id: str
    kind: StepKind
    role: str
    agent: str


class Limits(Struct):
    budget_usd: float
    task_budget_usd: float
    max_tokens: int
    max_steps: int
    step_timeout_seconds: float
    silence_seconds: float
    attempts: int
    check_wrapper: str
    until: datetime | None


class Night(Struct):
    agents: list[AgentRow]
    limits: Limits
    first_steps: list[FirstStep] = []  # of a dry run
    ended: Ended | None = None  # null for a dry run
    reason: str = ""
    steps: int = 0
    cost_usd: float | None = None  # null if no step reported a cost
    unpriced_steps: int = 0
    tokens: int | None = None  # apart from cached input
    main_moved: bool = False
    summary: CatchUp | None = None


def dry_run(limits: Crew, until: datetime | None) -> Night:
    """Return the agents, the limits and the steps that would start first."""
    agents = _checked_agents()
    free, first = list(agents), dict[str, FirstStep]()
    due = steps_to_finish(open_work(), RuleContext.read())
    while step := due.pop(0) if due else next_start(free, {*first}, set()):
        if step.task_id not in first and (able := [agent for agent in free if agent.takes(step)]):
            free.remove(able[0])
            first[step.task_id] = FirstStep(step.task_id, step.kind, step.role, able[0].name)
    return structs.replace(_planned(agents, limits, until), first_steps=[*first.values()])


def run_night(
    actor: Actor,
    limits: Crew,
    until: datetime | None,
    *,
    wait: bool,
    serve: bool,
    listen: str | None,
    stream: TextIO,
) -> Night:
    """Run the crew to its end. Its settings and the rules are read once, here."""
    record_loosened_rules(actor)
    with ExitStack() as stack:
        reading = stack.enter_context(keeping_the_rules())
        stack.enter_context(without_hooks())  # A hook may be a file that an agent can edit.
        agents = _checked_agents()
        locks = stack.enter_context(_as_the_only_crew())
        if not is_coordinator(actor):
            raise Refusal("not_coordinator", "Only the coordinator can start the crew.")
        wrapper = checked_wrapper()
        write_file(rules_file(), reading.rules_source.text)
        install_fairway_command()
        _go_on_from_the_last_run()
        display = stack.enter_context(showing(stream, limits.budget_usd))
        if serve and not is_locked(up_lock()):  # `up` has a dashboard.
            display.say(f"The dashboard is at {stack.enter_context(serving_dashboard(listen))}")
        if not wrapper:
            display.say(
                "The queue's checks and the set-ups run code that only agents have read, as you "
                "and outside any sandbox. To confine them, set `check_wrapper` under [crew]."
            )
        interrupts = stack.enter_context(outliving_interrupts(even_if_ignored=_ALWAYS_STOP))
        _load_for_steps()
        run = start_run(_new_run(agents, limits, until))
        supervisor = Supervisor(run, agents, limits, locks, display)
        ended, reason = supervisor.supervise(stack.enter_context(watch()), interrupts, wait=wait)
        main_moved = main_branch().commit != run.main
        end_run(run, ended, reason, main_moved=main_moved)
        # Main may by now have rules that cannot be read, so the summary is made under the old ones.
        with suppress(Refusal):
            Context().run(record_loosened_rules, CREW)
        _wind_up(display)
        night, summary = _planned(agents, limits, until), catch_up(run.created_at)
    spend = spend_of(supervisor.roster.steps)
    return structs.replace(
        night,
        ended=ended,
        reason=reason,
        steps=spend.steps,
        cost_usd=spend.cost_usd,
        unpriced_steps=spend.unpriced_steps,
        tokens=spend.tokens,
        main_moved=main_moved,
        summary=summary,
    )


@contextmanager
def serving_dashboard(listen: str | None) -> Iterator[str]:
    """Serve the dashboard, and yield its URL. If the config's port is taken, it uses a free one.

    It has a process of its own, because the crew forks and so can have no threads.
    """
    usual = current_config().dashboard.listen
    listening = Listening.at(listen) if listen else Listening.preferably_at(usual)
    with listening.listener as listener:
        settings = json.dumps({"listen": listening.address, "listener": listener.fileno()})
        command = python_running("cli.up.parts", "dashboard", settings)
        process, url = Tethered(command, passed=[listener.fileno()], own_group=True), listening.url
    try:
        yield url
    finally:
        process.stop()


def _load_for_steps() -> None:
    """Load once, before the first fork, what each step and each test of the queue would load."""
    for module in _LOADED_LATE:
        import_module(module)
    texts = Path(settings.BASE_DIR, "templates", "text")
    for file in (*texts.glob("briefs/*"), *texts.glob("packs/*"), *texts.glob("prompts/*")):
        text_engine().get_template(file.relative_to(texts).as_posix())
    get_format("DECIMAL_SEPARATOR")  # The first number in a template loads the locale.
    prepare_all()
    gc.freeze()  # A collection in a fork would copy every page that holds an object.


def _wind_up(display: Display) -> None:
    """Record what git shows and send what is left, however the run has ended.

    The summary reads only facts. That a run has failed is news only once its end is recorded.
    """
    try:
        sync_if_possible(CREW)
        if not is_locked(up_lock()):  # `up` sends them.
            send_what_is_due(display.say)
    except Refusal as refusal:
        display.say(f"warning: {refusal.message}")


def _checked_agents() -> list[Agent]:
    workspace = current_workspace()
    # Elsewhere, the last good settings stand in for a wrong file. A night must not run on those.
    if fault := workspace.reading.fault:
        raise Refusal("invalid_config", fault)
    if unknown := [key for key in workspace.config_file.unknown_keys if key.startswith("crew.")]:
        message = f"{workspace.config_path}: `{unknown[0]}` is not a setting of the crew."
        raise Refusal("invalid_config", message)
    refuse_a_hopeless_workspace()
    agents = crew_agents()
    for agent in agents:
        refuse_a_store_out_of_reach(agent.settings)
    for gap in gaps_in(agents):
        warn(gap)
    return agents


def _planned(agents: list[Agent], limits: Crew, until: datetime | None) -> Night:
    most_usd, rows = min(limits.budget_usd, limits.task_budget_usd), []
    for agent in agents:
        git_folder = Path(current_workspace().git_dir or "", "worktrees", f"crew-{agent.name}")
        command = ShellCommand(command_line(agent.settings, git_folder, most_usd))
        role = "" if agent.is_default else agent.settings.role
        rows.append(AgentRow(agent.name, role, agent.client, mask(command)))
    shown = Limits(
        limits.budget_usd,
        limits.task_budget_usd,
        limits.max_tokens,
        limits.max_steps,
        limits.step_timeout.total_seconds(),
        limits.silence.total_seconds(),
        limits.attempts,
        limits.check_wrapper,
        until,
    )
    return Night(rows, shown)


def _new_run(agents: list[Agent], limits: Crew, until: datetime | None) -> CrewRun:
    return CrewRun(
        clone=current_workspace().clone,
        process=process_name(os.getpid()),
        main=main_branch().commit,
        agents=[
            {"name": agent.name, "client": agent.client, "spare": agent.spare} for agent in agents
        ],
        domains=covered_domains(agents),
        budget_usd=limits.budget_usd,
        max_tokens=limits.max_tokens,
        until=until,
    )


@contextmanager
def _as_the_only_crew() -> Iterator[Locks]:
    """Refuse a second crew, and wait for the last processes of one that was killed."""
    keep_private(folder := crew_folder())
    (steps := steps_lock()).mkdir(exist_ok=True)
    with ExitStack() as stack:
        for patience in (0.1, 0.2, 0):  # A command that asks whether one runs holds it briefly.
            with suppress(BlockingIOError):
                run = stack.enter_context(locked(folder, wait=False))
                break
            time.sleep(patience)
        else:
            where = (folder / _WHERE).read_text() if (folder / _WHERE).exists() else "just now"
            raise Refusal("crew_running", f"A crew is running already. It was started {where}.")
        terminal = f", on {os.ttyname(2)}" if os.isatty(2) else ""
        when = f"{times.now().astimezone():%a %H:%M}"
        where = (
            f"{when} in {Path.cwd()}{terminal}, as process {os.getpid()} on {os.uname().nodename}"
        )
        (folder / _WHERE).write_text(where)
        yield Locks(run, stack.enter_context(locked(steps)))


def _go_on_from_the_last_run() -> None:
    """Finish what a crew that was killed left open, and see what git shows."""
    main, clone = main_branch().commit, current_workspace().clone
    for start in StepStart.objects.filter(end=None, run__clone=clone).order_by("id"):
        finish_abandoned(start, main)
    for run in CrewRun.objects.filter(end=None, clone=clone):
        end_run(run, Ended.INTERRUPTED, KILLED, main_moved=main != run.main)
    if other := CrewRun.objects.filter(end=None).first():
        pid, _since, machine, *_ = other.process.split(" ")
        warn(f"Another clone has a crew that has not ended: process {pid} on {machine}.")
    for folder in kept_worktrees():
        make_ready(folder, main)
    sync(CREW)
    forget_saved_work()
