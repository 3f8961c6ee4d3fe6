"""What a reviewer reads: each round of a change, and where a finding's line is in a later one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import NamedTuple

from tasks import git
from tasks.core.errors import Refusal
from tasks.core.git_process import GitError
from tasks.git import same_commit
from tasks.git.diffs import MOST_CHANGED_LINES, FileDiff, Span, changed_files, hunks_of
from tasks.git.merging import trials
from tasks.models import FieldChange, Landing, Submission, Task
from tasks.records.facts import ReviewRow
from tasks.records.reviews import FindingRow
from tasks.work.commits import Work
from tasks.work.landing import landed_changes
from tasks.work.stack import own_base

_LONGEST_REBASE = 50  # commits


class Round(NamedTuple):
    number: int
    commit: str
    at: datetime
    actor: str = ""
    summary: str = ""

    def has(self, review: ReviewRow) -> bool:
        return same_commit(review.commit, self.commit)


class Change(NamedTuple):
    task: Task
    commit: str  # what a verdict on it names
    whole: Span  # It ends at another commit if git has only what landed.

    @contextmanager
    def since(self, earlier: Round | None) -> Iterator[Span]:
        """Yield the change since an earlier round, or all of it if git cannot show that."""
        if not earlier:
            yield self.whole
            return
        with change_since(self.task, earlier.commit, self.whole) as span:
            yield span or self.whole


class Place(NamedTuple):
    path: str
    line: int  # If the line itself has gone, the one that stands where it stood.
    outdated: bool


def rounds_of(task: Task) -> list[Round]:
    """Return each commit that was put up for review, by `submit` or by setting the commit."""
    edits = FieldChange.objects.filter(task=task, field="commit")
    submissions = Submission.objects.filter(task=task)
    facts = [(row.id, row.new, row.created_at, row.actor, "") for row in edits]
    facts += [(row.id, row.commit, row.created_at, row.actor, row.summary) for row in submissions]
    rounds: list[Round] = []
    for _id, commit, at, actor, summary in sorted(fact for fact in facts if fact[1]):
        if rounds and same_commit(rounds[-1].commit, commit):
            rounds[-1] = rounds[-1]._replace(summary=summary or rounds[-1].summary)
        else:
            rounds.append(Round(len(rounds) + 1, commit, at, actor, summary))
    # An import gives a task its commit with no edit.
    return rounds or ([Round(1, task.commit, task.created_at)] if task.commit else [])


def round_with(commit: str, rounds: list[Round]) -> Round | None:
    return next((round_ for round_ in reversed(rounds) if same_commit(round_.commit, commit)), None)


def change_of(task: Task, work: Work | None, rounds: list[Round], asked: str = "") -> Change:
    """Return the change of the commit `asked`, which must be one of the task's own.

    The default is what landed, or else what was submitted, or else what the branch has.
    """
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
        return Change(task, whole.new, whole)
    if landing and is_landed and (whole := as_it_landed(landing)):
        return Change(task, commit, whole)
    if git.resolve(commit):
        raise Refusal("no_change", f"Nothing says where {commit[:12]} began: it has no branch.")
    git.git("rev-parse", "--git-dir")  # It names the cause if there is no repository.
    raise Refusal("commit_gone", f"Git no longer has the commit {commit[:12]}, or never had it.")


def _is_on_branch(asked: str, work: Work | None) -> bool:
    if not (work and (commit := git.resolve(asked)) and git.same_commit(asked, commit)):
        return False
    head, fork = work.changes.head, work.changes.merge_base
    return commit == head or (git.contains(head, commit) and not git.contains(fork, commit))


def whole_change(task: Task, work: Work | None, commit: str) -> Span | None:
    """Return the span of the task's own change at `commit`, or None if git does not have that."""
    is_plain = work and work.branch and work.changed and not (work.landing or work.stack.tips)
    if work and is_plain and commit == work.changes.head:  # Finding the work has found this too.
        return Span(work.changes.merge_base, commit)
    head = commit and git.resolve(commit)
    bases = [work.changes.merge_base if work else "", task.fork]
    for base in (own_base(task, head, start) for start in bases if head and start):
        if base and base != head:
            return Span(base, head)
    return Span(head, head) if head and work else None


def as_it_landed(landing: Landing) -> Span | None:
    """Return the change as main has it, for when git has thrown the task's own commits away.

    A squash is one commit, and a rebase as many as add up to the files that were recorded.
    """
    if not git.resolve(landing.commit):
        return None
    before = git.git("rev-list", "--first-parent", f"-{_LONGEST_REBASE}", landing.commit, "--")
    spans = [Span(base, landing.commit) for base in before.split()[1:]]
    recorded = {(file.path, file.added, file.removed) for file in landed_changes(landing).files}
    for span in spans:
        if {(file.path, file.added, file.removed) for file in changed_files(span)} == recorded:
            return span
    return spans[0] if spans else None


@contextmanager
def change_since(task: Task, earlier: str, whole: Span) -> Iterator[Span | None]:
    """Yield what `whole` adds to the task's own change at an earlier commit.

    That change is first applied to the new base. So what a rebase brought in is left out, and what
    was another task's and is now this one's is shown. Yield None if git no longer has the commit,
    or if a conflict would not show in the result.
    """
    if not (old := git.resolve(earlier)):
        yield None
        return
    start = own_base(task, old, whole.old)
    if start == whole.old:
        yield Span(old, whole.new)
        return
    with trials() as trial:
        merge = trial.apply(whole.old, old, "" if git.contains(whole.old, start) else start)
        is_shown = all(trial.hunks(merge, path) for path in merge.files)
        yield Span(merge.tree, whole.new, trial.objects, not merge.clean) if is_shown else None


@git.cached()
def follow_findings(findings: list[FindingRow], *revisions: str) -> list[FindingRow]:
    """Move each finding to its line in the first of `revisions` that git has, if git can tell."""
    with suppress(GitError):
        head = next(filter(None, map(git.resolve, filter(None, revisions))), "") if findings else ""
        for finding in findings if head else ():
            finding.path, line, finding.outdated = place_in(head, finding)
            finding.line = finding.original_line if finding.outdated else line
    return findings


def place_in(commit: str, finding: FindingRow) -> Place:
    """Return where a finding's line is in `commit`."""
    path, number = finding.original_path, finding.original_line
    if finding.commit == commit or not git.resolve(finding.commit):
        return Place(path, number, finding.commit != commit)
    span = Span(finding.commit, commit)
    if (file := _change_to(path, span)) and file.is_new:
        # The file is restored. While it was deleted, its lines were those where the change began.
        fork = Task.objects.values_list("fork", flat=True).get(id=finding.task_id)
        if not (began := fork and git.merge_base(finding.commit, fork)):
            return Place(path, number, True)
        file = _change_to(path, span := Span(began, commit))
    if not file:
        return Place(path, number, False)
    if file.is_new or file.size > MOST_CHANGED_LINES:
        return Place(file.path, number, True)
    lines = [line for hunk in hunks_of(span, file, context=0) for line in hunk.lines]
    removed = {line.old for line in lines if line.old}
    outdated = file.is_deleted or file.added is None or number in removed
    # Its place among the lines that both sides have, and then past each added line up to there.
    place = number - sum(gone < number for gone in removed)
    for line in lines:
        if line.new and line.new <= place - outdated:
            place += 1
    return Place(file.path, place, outdated)


def _change_to(path: str, span: Span) -> FileDiff | None:
    return next((file for file in changed_files(span) if file.old_path == path), None)
