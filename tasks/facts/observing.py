"""Running a command, and recording as evidence what was seen to happen."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from django.db import Error as DatabaseError
from msgspec import structs

from tasks import git
from tasks.actors import Actor
from tasks.backlog.selectors import get_task
from tasks.child import STDOUT, run_child
from tasks.errors import Refusal, warn
from tasks.facts.services import record_evidence
from tasks.facts.structs import EvidenceRow
from tasks.lanes.changes import uncommitted
from tasks.models import Task
from tasks.models.facts import Result
from tasks.names import check_name
from tasks.privacy import mask_arguments
from tasks.store.connection import let_go, store_failure
from tasks.store.files import destination
from tasks.store.opening import reopen
from tasks.text import check_text, one_line
from tasks.workspace import current_workspace

# How long a result waits for a database server to come back.
RESTART_SECONDS = 60


class ObservedRun(EvidenceRow):
    exit_status: int


def observe(
    actor: Actor,
    task_id: str,
    argv: Sequence[str],
    *,
    artifact: Path | None = None,
    regression_pack: str = "",
    output_to: int = STDOUT,
) -> ObservedRun:
    """Run `argv` with no shell, in this process's folder and environment."""
    # All that could refuse the evidence comes before the command, which may take an hour.
    task = get_task(task_id)
    typed = check_text(shlex.join(argv), "The command")
    if (command_text := shlex.join(mask_arguments(argv))) != typed:
        warn("A credential in the command was masked before it was stored.")
    if artifact:
        destination(artifact)
        artifact = Path(check_text(str(artifact.absolute()), "--artifact"))
    if regression_pack:
        check_name(regression_pack, "regression pack")
    if task.branch and task.branch != (here := git.current_branch()):
        warn(f"{task.id} is on {task.branch}, and this runs on {here or 'no branch'}.")
    commit, dirty = git.resolve("HEAD"), _is_dirty(artifact, untracked=True)
    if commit and not Path.cwd().is_relative_to(current_workspace().worktree):
        warn("This runs outside the repository, so it is evidence for no commit.")
        commit, dirty = "", None

    let_go()
    started = time.monotonic()
    status, interrupted = run_child(argv, artifact, output_to)
    seconds = round(time.monotonic() - started, 3)
    result = Result.PARTIAL if interrupted else Result.FAIL if status else Result.PASS
    with _or_say_what_happened(task, command_text, result, status):
        if dirty is False:
            # New files are the command's products. A changed file is no longer the commit's.
            dirty = git.resolve("HEAD") != commit or _is_dirty(artifact, untracked=False)
        reopen(patience=RESTART_SECONDS)
        if get_task(task.id).created_at != task.created_at:
            raise Refusal("store_replaced", f"The store was replaced, and has another {task.id}.")
        row = record_evidence(
            actor,
            task.id,
            command_text=command_text,
            result=result,
            artifact=str(artifact or ""),
            artifact_type="log" if artifact else "",
            duration_seconds=seconds,
            notes=f"{'Interrupted, with exit' if interrupted else 'Exit'} status {status}.",
            regression_pack=regression_pack,
            observed=True,
            commit=commit,
            dirty=dirty,
        )
    return ObservedRun(**structs.asdict(row), exit_status=status)


@contextmanager
def _or_say_what_happened(task: Task, command: str, result: Result, status: int) -> Iterator[None]:
    """The command may have taken an hour, so its result must not vanish with the error."""
    try:
        yield
    except (Refusal, DatabaseError) as error:
        cause = error if isinstance(error, Refusal) else store_failure(error)
        raise Refusal(
            cause.code,
            f"`{one_line(command)[:200]}` exited with status {status} ({result}), but that is not "
            f"recorded on {task.id}. {cause.message}",
            cause.hint,
        ) from None


def _is_dirty(artifact: Path | None, *, untracked: bool) -> bool | None:
    """None if git cannot tell."""
    worktree = current_workspace().worktree
    try:
        files = uncommitted(worktree, untracked=untracked)
    except git.GitError:
        return None
    log = artifact and artifact.resolve()
    return any(worktree / file.path != log or file.change != "created" for file in files)
