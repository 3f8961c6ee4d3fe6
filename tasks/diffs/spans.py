"""The two trees between which a reviewer reads a change."""

from collections.abc import Iterator
from contextlib import contextmanager

from tasks import git
from tasks.diffs.files import Span, changed_files
from tasks.landing.selectors import landed_changes
from tasks.lanes.merging import trials
from tasks.lanes.work import Work
from tasks.models import Landing, Task

_LONGEST_REBASE = 50  # commits


def whole_change(task: Task, work: Work | None, commit: str) -> Span | None:
    """From where `commit` left the main branch. None if git does not have that."""
    head = commit and git.resolve(commit)
    bases = [work.changes.merge_base if work else "", task.fork]
    for base in (git.merge_base(head, one) for one in bases if head and one):
        if base and base != head:
            return Span(base, head)
    return Span(head, head) if head and work else None


def as_it_landed(landing: Landing) -> Span | None:
    """The change as main has it, for when git has thrown the task's own commits away.

    A squash is one commit, and a rebase as many as add up to the files that were recorded.
    """
    if not git.resolve(landing.commit):
        return None
    before = git.git("rev-list", "--first-parent", f"-{_LONGEST_REBASE}", landing.commit, "--")
    spans = [Span(base, landing.commit) for base in before.split()[1:]]
    recorded = {(one.path, one.added, one.removed) for one in landed_changes(landing).files}
    for span in spans:
        if {(one.path, one.added, one.removed) for one in changed_files(span)} == recorded:
            return span
    return spans[0] if spans else None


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
