"""Running the night: the crew, and its steps' logs."""

import sys
from datetime import datetime, timedelta
from pathlib import Path

import click
from msgspec import Struct, structs

from cli.command import ParentCommand
from cli.commands.catch_up import catch_up_text
from cli.crew.night import Night, dry_run, run_night
from cli.crew.transcript import readable
from cli.follow_ups import follow_up
from cli.global_options import actor, pass_on_workspace, wants_json
from cli.options import Parsed, listen_option, task_argument
from cli.output import Block, Table
from tasks.actions.logged_runs import LOGS_KEPT, logs_folder
from tasks.core.errors import Refusal, suggest
from tasks.core.privacy import mask
from tasks.core.structs import Listing, listing
from tasks.core.times import parse_upcoming, short_duration
from tasks.models import StepStart
from tasks.models.crew import Ended, StepKind
from tasks.records.backlog import get_task
from tasks.records.crew import dollars
from tasks.workspace.config import MOST_DOLLARS
from tasks.workspace.current import current_config


def _parse_dollars(text: str) -> float:
    typed = text.strip().removeprefix("$")
    if not typed.replace(".", "", 1).isdecimal() or not 0 < float(typed) <= MOST_DOLLARS:
        raise ValueError(f"{text!r} is not an amount of dollars above zero, such as 25 or 7.50")
    return float(typed)


def _dry_run_text(night: Night) -> list[Block]:
    limits, commands = night.limits, dict[str, list[str]]()
    for agent in night.agents:
        commands.setdefault(agent.command, []).append(agent.name)
    until = f", or until {limits.until.astimezone():%a %H:%M}" if limits.until else ""
    timeout, silence = (
        short_duration(timedelta(seconds=seconds))
        for seconds in (limits.step_timeout_seconds, limits.silence_seconds)
    )
    lines = [
        "Agents",
        *(f"  {', '.join(names)}\n    {command}" for command, names in commands.items()),
        "\nLimits",
        f"  The run: {dollars(limits.budget_usd)}, {limits.max_tokens:,} tokens or "
        f"{limits.max_steps:,} steps{until}",
        f"  A task: {dollars(limits.task_budget_usd)}, or {limits.attempts} steps that get nowhere",
        f"  A step: {timeout}, or {silence} of silence",
        f"  Checks and set-ups run under: {mask(limits.check_wrapper) or 'no sandbox'}",
        "\nFirst steps" if night.first_steps else "\nNo step could start now.",
    ]
    rows = [(step.task_id, step.kind.label, step.role, step.agent) for step in night.first_steps]
    return ["\n".join(lines), *([Table(["task", "step", "as", "agent"], rows)] if rows else [])]


def _text(night: Night) -> list[Block]:
    if not night.summary:
        return _dry_run_text(night)
    page = f"\nTo see this in a browser: {follow_up('dashboard', open=True)}"
    return ["", *catch_up_text(night.summary), page]


@click.group(
    "crew",
    cls=ParentCommand,
    schema="crew",
    text=_text,
    exit_status=lambda night: {Ended.FAILED: 1, Ended.INTERRUPTED: 130}.get(night.ended, 0),
    example="fairway crew --dry-run\nfairway crew --until 07:00 --budget 40",
)
@click.option(
    "--until",
    type=Parsed("time", parse_upcoming),
    help="Stop at this time, such as 07:00, or after this long, such as 8h.",
)
@click.option(
    "--budget",
    type=Parsed("dollars", _parse_dollars),
    help="Start no step once the run has cost this much (default: the config's, or 25).",
)
@click.option("--wait", is_flag=True, help="With nothing to do, wait for answers and new tasks.")
@click.option("--dry-run", "is_dry", is_flag=True, help="Show what would run, and start nothing.")
@click.option("--no-serve", is_flag=True, help="Start no dashboard.")
@listen_option
def crew(
    until: datetime | None,
    budget: float | None,
    wait: bool,
    is_dry: bool,
    no_serve: bool,
    listen: str | None,
) -> Night:
    """Start agents that build and review the open tasks, unattended.

    It starts an agent whenever there is a step to take, tests the queue as work is approved, and
    serves the dashboard. It ends when nothing is left to do, or at a limit, and prints what
    `catch-up` would. The main branch stays where it is until you run `land`.
    """
    limits = current_config().crew
    limits = structs.replace(limits, budget_usd=budget or limits.budget_usd)
    if is_dry:
        return dry_run(limits, until)
    pass_on_workspace()
    stream = sys.stderr if wants_json() else sys.stdout
    return run_night(
        actor(), limits, until, wait=wait, serve=not no_serve, listen=listen, stream=stream
    )


class StepLog(Struct):
    step_id: int  # of its start
    kind: StepKind
    agent: str
    started_at: datetime
    path: str
    text: str | None  # null if the file is gone, or is on another machine


def _log_text(logs: Listing[StepLog]) -> list[Block]:
    blocks: list[Block] = []
    for log in logs.items:
        when = f"{log.started_at.astimezone():%a %H:%M:%S}"
        gone = f"It is not on this machine. Logs are kept for {LOGS_KEPT.days} days."
        blocks += [
            f"== {when} {log.agent}: {log.kind.label} ({log.path})",
            gone if log.text is None else readable(log.text) or "It printed nothing.",
        ]
    earlier = f"That is the last of {logs.total} steps. --all shows every one."
    return [*blocks, earlier] if logs.truncated else blocks


@crew.command("log", schema="crew-log", text=_log_text, example="fairway crew log T-3 --all")
@task_argument
@click.option("--all", "every", is_flag=True, help="Show every step, and not only the last.")
def log(task_id: str, every: bool) -> Listing[StepLog]:
    """Show what the agent of a task's last step printed.

    A client's JSON is shown as its words, its commands and the ends of their output. The file that
    is named has all of it, as --json does. The logs are private files. Nothing in them reaches the
    store or the dashboard.
    """
    task = get_task(task_id)
    if not (starts := list(StepStart.objects.filter(task=task).order_by("id"))):
        message = f"The crew has taken no step on {task.id}."
        raise Refusal("no_steps", message, suggest("task-detail", task.id))
    return listing([*map(_log_of, starts if every else starts[-1:])], total=len(starts))


def _log_of(start: StepStart) -> StepLog:
    path = logs_folder() / Path(start.log).name
    text = mask(path.read_text(errors="replace")) if path.is_file() else None
    return StepLog(start.id, StepKind(start.kind), start.agent, start.created_at, str(path), text)
