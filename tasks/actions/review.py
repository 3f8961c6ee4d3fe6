"""Giving a verdict on what was submitted, with comments on its lines."""

import posixpath
import re
from collections.abc import Sequence

from tasks import git
from tasks.actions.record import record_review
from tasks.core.errors import Refusal, suggest, warn
from tasks.core.names import OPERATOR
from tasks.core.suggestions import Placeholder
from tasks.core.text import require
from tasks.models import Finding, Task
from tasks.models.facts import Verdict
from tasks.records.backlog import get_task, is_finished
from tasks.records.facts import ReviewRow
from tasks.records.reviews import FINDINGS_LIMIT, Comment, awaited_domains
from tasks.workspace.actors import Actor

_ANY_LINE = 2**31 - 1  # of a file that is too large to read


def give_verdict(
    actor: Actor,
    task_id: str,
    verdict: Verdict,
    *,
    message: str = "",
    comments: Sequence[Comment] = (),
    commit: str = "",
    domain: str = "",
) -> ReviewRow:
    task = get_task(task_id)
    if is_finished(task) or not (task.commit or task.review_domains):
        cause = f"is {task.status}" if is_finished(task) else "has not been submitted"
        raise Refusal("not_submitted", f"{task.id} {cause}.", suggest("task-detail", task.id))
    if verdict != Verdict.APPROVE and not (message.strip() or comments):
        raise Refusal("reason_required", "Say what must change, with -m or --at.")
    if len(comments) > FINDINGS_LIMIT:
        raise Refusal("limit_exceeded", f"A review can have up to {FINDINGS_LIMIT} findings.")
    with git.cached():
        commit = _reviewed_commit(task, commit)
        findings = [_finding(task, commit, comment) for comment in comments]
    places = ", ".join(f"{finding.path}:{finding.line}" for finding in findings[:5])
    reason = message or (places and f"See the comments at {places}.")
    if verdict == Verdict.APPROVE:  # It closes them at once, so no brief would show them.
        said = (f"{finding.path}:{finding.line}: {finding.text}" for finding in findings)
        reason = "\n".join([message, *said]).strip()
    domain = domain or own_domain(actor, task)
    return record_review(
        actor,
        task.id,
        verdict=verdict,
        domain=domain,
        reason=reason,
        commit=commit,
        findings=findings,
    )


def own_domain(actor: Actor, task: Task, *, must_be_sure: bool = True) -> str:
    """Return the actor's domain: its role or, for a person, the domain that is awaited."""
    awaited = awaited_domains(task) or task.review_domains
    if actor.role != OPERATOR or not awaited:
        return actor.role
    if len(awaited) > 1 and must_be_sure:
        message = f"{task.id} needs {', '.join(awaited)}. Say which you review for, with --domain."
        raise Refusal("domain_required", message, suggest("review", task.id, domain=awaited[0]))
    return awaited[0]


def _reviewed_commit(task: Task, typed: str) -> str:
    if not typed:
        return git.resolve(task.commit) or task.commit if task.commit else ""
    if not (commit := git.resolve(git.check_ref(typed, "commit"))):
        if git.same_commit(typed, task.commit):
            return task.commit  # It was submitted from another clone.
        raise Refusal("no_commit", f"The repository has no commit {typed}.")
    if not git.same_commit(commit, task.commit):
        again = suggest("review", task.id)
        warn(f"{task.id} has submitted {task.commit[:12]}, and not this commit. Read it: {again}")
    return commit


def _finding(task: Task, commit: str, comment: Comment) -> Finding:
    place = re.fullmatch(r"(?s)(.+):([1-9]\d{0,8})(?:-\d+)?", comment.place)
    if not place:
        message = (
            f"{comment.place[:200]!r} is no place. Write {Placeholder.LINE}, as src/app.py:42."
        )
        raise Refusal("invalid_place", message)
    path, line = posixpath.normpath(place[1]), int(place[2])
    # A file that the change deletes has its lines where the change began.
    lengths = (
        _line_count(side, path) for side in (commit, task.fork) if side and git.resolve(side)
    )
    length = next((count for count in lengths if count is not None), None)
    if length is None or line > max(length, 1):
        cause = "is not a file" if length is None else f"has {length} lines, so none is {line}"
        raise Refusal(
            "invalid_place",
            f"In {commit[:12] or task.id}, {path} {cause}. Paths start at the repository's root.",
        )
    return Finding(commit=commit, path=path, line=line, text=require(comment.text, "A finding"))


def _line_count(commit: str, path: str) -> int | None:
    if path.partition("/")[0] in ("", ".."):
        return None
    kind = git.git("ls-tree", "--full-tree", "--format=%(objecttype)", commit, "--", path).strip()
    if kind != "blob":
        return 1 if kind == "commit" else None
    if (text := git.file_text(commit, path)) is None:
        return _ANY_LINE
    return text.removesuffix("\n").count("\n") + 1
