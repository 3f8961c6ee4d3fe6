"""The two trees between which a reviewer reads a change."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tasks import git
from tasks.lanes.merging import trials
from tasks.models import Task
from tasks.verdict.sight import Sight


class Span(NamedTuple):
    old: str  # a commit, or a tree that is only in `objects`
    new: str
    objects: Path | None = None
    has_conflicts: bool = False  # `old` has conflict markers, so the diff shows their resolution.

    def git(self, *args: str, ok: tuple[int, ...] = (0,)) -> str:
        return git.git(*args, ok=ok, objects=self.objects)


def whole_change(task: Task, sight: Sight, commit: str) -> Span | None:
    """From where `commit` left the main branch. None if git does not have that."""
    head = commit and git.resolve(commit)
    bases = [sight.work.changes.merge_base if sight.work else "", task.fork]
    for base in (git.merge_base(head, one) for one in bases if head and one):
        if base and base != head:
            return Span(base, head)
    return Span(head, head) if head and sight.work else None


@contextmanager
def change_since(earlier: str, whole: Span) -> Iterator[Span | None]:
    """What `whole` has that the earlier commit had not. None if git no longer has that commit.

    The earlier one is first merged with the new base, which leaves out what a rebase brought in.
    """
    if not (old := git.resolve(earlier)):
        yield None
    elif git.contains(old, whole.old):
        yield Span(old, whole.new)
    else:
        with trials() as trial:
            [merge] = trial.merge([(whole.old, old)])
            yield Span(merge.tree, whole.new, trial.objects, not merge.clean)
