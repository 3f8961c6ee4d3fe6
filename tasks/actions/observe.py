"""Running a command, and recording as evidence what was seen to happen."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from django.db import Error as DatabaseError
from msgspec import structs

from tasks import git
from tasks.actions.record import record_evidence
from tasks.core.child import STDOUT, run_as_typed
from tasks.core.errors import Refusal, warn
from tasks.core.git_process import GitError
from tasks.core.names import check_name
from tasks.core.privacy import mask_arguments
from tasks.core.text import check_text, excerpt
from tasks.git.changes import uncommitted
from tasks.models import Evidence, Task
from tasks.models.facts import Result
from tasks.records.backlog import get_task
from tasks.records.facts import EvidenceRow
from tasks.records.holders import latest_holding
from tasks.store.connection import release_connection, store_failure
from tasks.store.destinations import destination, refuse_unrelated
from tasks.store.opening import reopen
from tasks.work.commits import find_work
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_workspace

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
    force: bool = False,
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
        if not force:
            refuse_unrelated(artifact, "artifact of `run`", _is_an_artifact)
    if regression_pack:
        check_name(regression_pack, "regression pack")
    commit, dirty = git.resolve("HEAD"), _is_dirty(artifact, untracked=True)
    elsewhere = _is_elsewhere(task, commit)
    if commit and not Path.cwd().is_relative_to(current_workspace().worktree):
        warn("This runs outside the repository, so it is evidence for no commit.")
        commit, dirty, elsewhere = "", None, True

    release_connection()
    started = time.monotonic()
    status, interrupted = run_as_typed(argv, artifact, output_to)
    seconds = round(time.monotonic() - started, 3)
    result = Result.PARTIAL if interrupted else Result.FAIL if status else Result.PASS
    with recording(task, command_text, result, status):
        if dirty is False:
            # New files are the command's products. A changed file is no longer the commit's.
            dirty = git.resolve("HEAD") != commit or _is_dirty(artifact, untracked=False)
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
            elsewhere=elsewhere,
        )
    return ObservedRun(**structs.asdict(row), exit_status=status)


def _is_an_artifact(path: Path) -> bool:
    """Return whether a run wrote the file, and nothing has changed it since."""
    changed = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    runs = Evidence.objects.filter(observed=True, created_at__gte=changed).exclude(artifact="")
    return any(
        Path(name).resolve() == path.resolve() for name in runs.values_list("artifact", flat=True)
    )


@contextmanager
def recording(task: Task, command: str, result: Result, status: int) -> Iterator[None]:
    """Reopen the store to record a run, and put the run's result into any refusal.

    The command may have taken an hour, so its result must not vanish with the error.
    """
    try:
        reopen(patience=RESTART_SECONDS)
        if get_task(task.id).created_at != task.created_at:
            raise Refusal("store_replaced", f"The store was replaced, and has another {task.id}.")
        yield
    except (Refusal, DatabaseError) as error:
        cause = error if isinstance(error, Refusal) else store_failure(error)
        raise Refusal(
            cause.code,
            f"`{excerpt(command)}` exited with status {status} ({result}), but that is not "
            f"recorded on {task.id}. {cause.message}",
            cause.hint,
        ) from None


def _is_elsewhere(task: Task, commit: str) -> bool:
    """Return whether the task's work is in another checkout than this, and warn if so."""
    here, holding = git.current_branch(), latest_holding(task)
    try:
        work = find_work(task)
    except GitError as error:
        if error.code == "other_clone":
            warn(f"{task.id} was claimed in another clone, so a pass here clears no failure.")
            return True
        work = None
    if branch := work.branch if work else task.branch:
        # Once it has landed its branch may be gone, and main is where its change is.
        landed = work.landing.commit if work and work.landing else ""
        is_its_commit = work and not here and commit == work.changes.head
        elsewhere = not (branch == here or is_its_commit or git.contains(commit, landed))
    else:
        elsewhere = holding is not None and holding.worktree != current_workspace().worktree_name
    if elsewhere:
        where = f"{branch or 'another checkout'}, and this runs on {here or 'no branch'}"
        warn(f"{task.id} is on {where}. A pass here clears no failure.")
    return elsewhere


def _is_dirty(artifact: Path | None, *, untracked: bool) -> bool | None:
    """Return whether any file but the artifact is uncommitted, or None if git cannot tell."""
    worktree = current_workspace().worktree
    try:
        files = uncommitted(worktree, untracked=untracked)
    except GitError:
        return None
    log = artifact and artifact.resolve()
    return any(worktree / file.path != log or file.change != "created" for file in files)
