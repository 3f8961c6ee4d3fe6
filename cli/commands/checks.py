"""Checking a task's changes against its boundary."""

from cli.command import Group
from cli.follow_ups import for_caller
from cli.options import task_argument
from tasks.backlog.selectors import get_task
from tasks.lanes.scope import ScopeCheck, scope_check
from tasks.structs import DEFAULT_LIMIT
from tasks.text import one_line

scope = Group("scope", "Hold a task's changes against its boundary.")


def _text(check: ScopeCheck) -> str:
    verdict = "crossed its boundary" if not check.ok else "touched nothing forbidden"
    where = f"on {check.branch}" if check.branch else "in this worktree (it has no branch)"
    lines = [f"{check.task_id} {verdict}. Files changed {where}: {len(check.files)}."]
    if not check.branch:
        lines.append(f"What is already committed to {check.base} was not checked.")
    if not check.worktree:
        lines.append("The branch is not checked out, so only commits were checked.")
    if check.packet_ids:
        lines.append(f"Recorded packets in force: {', '.join(map(str, check.packet_ids))}.")
    for heading, paths in {
        "Violations (must not touch; undo these)": check.violations,
        "Drift (outside the paths that it owns)": check.drift,
        "Unchecked (entries that match no file)": check.unchecked,
    }.items():
        if paths:
            lines += ["", f"{heading}:", *(f"  {one_line(path)}" for path in paths[:DEFAULT_LIMIT])]
        if len(paths) > DEFAULT_LIMIT:
            lines.append(f"  {len(paths) - DEFAULT_LIMIT} more not shown. --json shows all.")
    if check.follow_up_command:
        filing = for_caller(check.follow_up_command)
        lines += ["", "To file the drift as a task of its own:", f"  {filing}"]
    return "\n".join(lines)


@scope.command(
    "check",
    schema="scope-check",
    text=_text,
    exit_status=lambda check: not check.ok,
    example="fairway scope check T-1",
)
@task_argument
def check(task_id: str) -> ScopeCheck:
    """List changed files that are forbidden, or not the task's own.

    Committed, staged, unstaged and untracked changes since the merge base all count. It exits 1 if
    a file in must_not_touch changed.
    """
    return scope_check(get_task(task_id))
