"""Which of a task's changes a reader is shown. Only the task's own commits can be asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tasks import git
from tasks.diffs.files import Span
from tasks.diffs.rounds import Round, round_with
from tasks.diffs.spans import as_it_landed, change_since, whole_change
from tasks.errors import Refusal
from tasks.lanes.work import Work
from tasks.models import Task


class Change(NamedTuple):
    commit: str  # what a verdict on it names
    whole: Span  # It ends at another commit if git has only what landed.

    @contextmanager
    def since(self, earlier: Round | None) -> Iterator[Span]:
        """All of it, if there is no such round or git no longer has its commit."""
        if not earlier:
            yield self.whole
            return
        with change_since(earlier.commit, self.whole) as span:
            yield span or self.whole


def change_of(task: Task, work: Work | None, rounds: list[Round], asked: str = "") -> Change:
    """That of the commit `asked`. By default, what was submitted, or else what the branch has."""
    head, landing = (work.changes.head, work.landing) if work else ("", None)
    landed = landing and (landing.head or landing.commit)
    commit = git.check_ref(asked, "commit") or landed or task.commit or head
    if not commit:
        raise Refusal("no_change", f"{task.id} has no commit yet.")
    is_landed = bool(landed and git.same_commit(commit, landed))
    if asked and not (is_landed or round_with(asked, rounds) or _is_on_branch(asked, work)):
        raise Refusal("commit_not_found", f"{asked[:40]} is not one of {task.id}'s commits.")
    whole = whole_change(task, work, commit) if not landing or landing.head else None
    if whole:
        return Change(whole.new, whole)
    if landing and is_landed and (whole := as_it_landed(landing)):
        return Change(commit, whole)
    if git.resolve(commit):
        raise Refusal("no_change", f"Nothing says where {commit[:12]} began: it has no branch.")
    git.git("rev-parse", "--git-dir")  # It names the cause if there is no repository.
    raise Refusal("commit_gone", f"Git no longer has the commit {commit[:12]}, or never had it.")


def _is_on_branch(asked: str, work: Work | None) -> bool:
    if not (work and (commit := git.resolve(asked)) and git.same_commit(asked, commit)):
        return False
    head, fork = work.changes.head, work.changes.merge_base
    return commit == head or (git.contains(head, commit) and not git.contains(fork, commit))
