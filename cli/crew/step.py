"""One step, in a process of its own: get it ready, run its agent, and record what came of it."""

import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from msgspec import Struct

from cli.command import recording_verdicts
from cli.crew.agents import Agent
from cli.crew.claude import remove_stubs
from cli.crew.clients import client_variables, command_line, environment_with, why_no_sandbox
from cli.crew.usage import Usage
from recipes.loop.steps import DueStep
from recipes.loop.taking import get_ready, outcome_of
from tasks.actions.crew import end_step, start_step
from tasks.actions.logged_runs import Log, logs_folder, new_log
from tasks.actions.sessions import end_session
from tasks.actions.sync import record_verdicts
from tasks.actions.worktrees.kept import (
    clear,
    give_up,
    kept_worktree,
    save_work,
    undo_commits_on,
    worktree_for,
)
from tasks.actions.worktrees.setting_up import SetUpFailed
from tasks.core.child import Child, outliving_interrupts
from tasks.core.errors import Refusal
from tasks.core.files import is_locked
from tasks.core.git_folders import own_git_dir
from tasks.core.processes import kill_all_with
from tasks.core.text import excerpt
from tasks.core.times import short_duration
from tasks.git import branch_head
from tasks.models import CrewRun, Session, Step, StepStart
from tasks.models.crew import BUILDING, StepEnding, StepOutcome
from tasks.records.backlog import get_task
from tasks.store.connection import release_connection
from tasks.store.opening import reopen
from tasks.workspace.actors import STEP_SECRET, Actor, StepActor, new_step_secret
from tasks.workspace.config import ClientName
from tasks.workspace.current import current_config, working_in

_STORE_PATIENCE_SECONDS = 60


class Assignment(Struct):
    run: CrewRun
    agent: Agent
    due: DueStep
    main: str  # the main branch's commit
    most_usd: float
    locks: Sequence[int]  # that the next crew waits for


class _Stop(NamedTuple):
    ending: StepEnding
    detail: str = ""


def take_step(job: Assignment) -> None:
    due, agent = job.due, job.agent
    secret = new_step_secret(due.role, due.task_id if due.kind in BUILDING else "")
    actor, log = StepActor.of(secret), new_log(f"{due.task_id}-{due.kind}")
    start = StepStart(run=job.run, task_id=due.task_id, kind=due.kind, log=log.name)
    start.agent, start.client = agent.name, agent.client
    if due.kind not in BUILDING:
        start.head = branch_head(get_task(due.task_id).branch)
    try:
        folder = worktree_for(agent.name, agent.settings.role, job.main)
    except Refusal as refusal:
        _record_failure_to_start(actor, start, refusal)
        return
    if not (prompt := _get_ready(job, actor, start, folder)):
        return
    start.worktree, usage = folder.name, Usage()
    with outliving_interrupts() as interrupts, client_variables(agent.settings) as variables:
        start_step(actor, start)
        release_connection()
        own = {
            "FAIRWAY_ROLE": due.role,
            "FAIRWAY_SESSION": actor.session,
            "FAIRWAY_TASK": due.task_id,
            "FAIRWAY_STEP": due.kind,
            STEP_SECRET: secret,
        }
        environment = environment_with(folder, **variables | own)
        stop = _run_agent(job, environment, folder, prompt, log, usage, interrupts)
        reopen(patience=_STORE_PATIENCE_SECONDS)
        _finish(actor, start, stop, usage, job.main)


def _get_ready(job: Assignment, actor: Actor, start: StepStart, folder: Path) -> str:
    """Return the step's prompt. If it cannot start, free its worktree and return ""."""
    prompt = ""
    try:
        with working_in(folder), recording_verdicts():
            ready = get_ready(actor, job.due, folder, job.main, job.run.main, job.agent.client)
        prompt = ready
    except Refusal as refusal:
        if not (isinstance(refusal, SetUpFailed) and refusal.interrupted):
            _record_failure_to_start(actor, start, refusal)
    finally:
        if not prompt:
            clear(folder, job.main)
            _leave(actor)
    return prompt


def _run_agent(
    job: Assignment,
    environment: dict[str, str],
    folder: Path,
    prompt: str,
    log_path: Path,
    usage: Usage,
    interrupts: list[int],
) -> _Stop:
    """Run the agent until it ends or must be ended. Nothing that it starts outlives this."""
    limits = current_config().crew
    argv = command_line(job.agent.settings, own_git_dir(folder), job.most_usd)
    if cause := why_no_sandbox(job.agent.settings, environment):
        log_path.write_text(f"The client was not started, since {cause}\n")
        return _Stop(StepEnding.UNUSABLE, cause)
    started = heard = time.monotonic()

    def hear(read: Callable[[bytes], None], data: bytes) -> None:
        nonlocal heard
        heard = time.monotonic()
        log.add(data)
        read(data)

    def reason_to_end() -> _Stop | None:
        nonlocal heard
        if is_locked(folder):  # A check is running.
            heard = time.monotonic()
        if interrupts:
            return _Stop(StepEnding.INTERRUPTED)
        if time.monotonic() - started > limits.step_timeout.total_seconds():
            return _Stop(StepEnding.TIMED_OUT, f"after {short_duration(limits.step_timeout)}")
        if time.monotonic() - heard > limits.silence.total_seconds():
            return _Stop(StepEnding.SILENT, f"for {short_duration(limits.silence)}")
        return None

    with log_path.open("wb", buffering=0) as file, TemporaryFile() as source:
        log, stop = Log(file), None
        source.write(prompt.encode(errors="replace"))
        source.seek(0)
        try:
            child = Child(
                argv,
                stdin=source,
                stdout=partial(hear, usage.add),
                stderr=partial(hear, usage.add_errors),
                cwd=folder,
                env=environment,
                locks=job.locks,
            )
        except OSError as error:
            return _Stop(StepEnding.UNUSABLE, f"it cannot be run: {error.strerror}")
        with child:
            while not child.wait(0.2) and not (stop := reason_to_end()):
                pass
        if child.code == -signal.SIGKILL:  # It may have killed its keeper.
            kill_all_with("FAIRWAY_SESSION", environment["FAIRWAY_SESSION"])
        usage.finish()
        log.finish()
    return stop or _stop_of(child.status, usage)


def _stop_of(status: int, usage: Usage) -> _Stop:
    if usage.ending:
        return _Stop(usage.ending, usage.cause)
    if status:
        return _Stop(StepEnding.CRASHED, f"with exit status {status}")
    return _Stop(StepEnding.EXITED)


def _finish(actor: Actor, start: StepStart, stop: _Stop, usage: Usage, main: str) -> None:
    """Save what a step left, free its worktree, and record it. After a kill, this is done again."""
    task, saved, builds = get_task(start.task_id), "", start.kind in BUILDING
    was_undone = False
    if start.worktree and (folder := kept_worktree(start.worktree)):
        if start.client == ClientName.CLAUDE:
            remove_stubs(folder)
        try:
            if builds:
                # Its id would come round again in a new or a restored store.
                saved = save_work(folder, start.session, task.branch)
            else:  # Or a reviewer would come to approve its own commits.
                was_undone = undo_commits_on(folder, task.branch, start.head)
            clear(folder, main)
        except Refusal as refusal:
            give_up(folder, refusal.message)
    has_changed = builds and task.commit and (saved or branch_head(task.branch) != task.commit)
    if has_changed or was_undone:
        record_verdicts(actor, [task.id], "")
    step = Step(start=start, outcome=outcome_of(start), saved=saved)
    step.ending, step.detail = stop
    step.model, step.refused, step.cost_usd = usage.model, usage.refused, usage.cost_usd
    step.input_tokens, step.cached_tokens = usage.input_tokens, usage.cached_tokens
    step.output_tokens = usage.output_tokens
    step.resets_at = usage.resets_at
    end_step(actor, step)
    _leave(actor)


def finish_abandoned(start: StepStart, main: str) -> None:
    """Finish a step whose process was killed. Its log may still say what it used."""
    kill_all_with("FAIRWAY_SESSION", start.session)
    usage, builds = Usage(), start.task_id if start.kind in BUILDING else ""
    with suppress(OSError):
        usage.add((logs_folder() / start.log).read_bytes())
    usage.finish()
    actor = StepActor(start.actor, start.session, start.conversation, builds)
    _finish(actor, start, _Stop(StepEnding.INTERRUPTED), usage, main)


def _record_failure_to_start(actor: Actor, start: StepStart, refusal: Refusal) -> None:
    """Record it with the cause's first line. The rest may be the output of a set-up."""
    (logs_folder() / start.log).write_text(f"{refusal.message}\n")
    step = Step(start=start_step(actor, start), outcome=StepOutcome.NOTHING)
    step.ending, step.detail = StepEnding.NOT_STARTED, excerpt(refusal.message.partition("\n")[0])
    end_step(actor, step)


def _leave(actor: Actor) -> None:
    if Session.objects.filter(id=actor.session).exists():
        end_session(actor, actor.session)
