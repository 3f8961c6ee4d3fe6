"""Whether, where and how a commit's change arrived on a branch. It knows nothing of tasks."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tasks.diffs.files import Span, changed_files
from tasks.git import git, merge_base, resolve
from tasks.lanes.branches import Base, past_tips
from tasks.lanes.merging import trials
from tasks.models.proof import How


class Arrival(NamedTuple):
    commit: str  # the first on the branch that has the change
    how: How
    base: str  # what the change is measured from


def arrival(head: str, main: Base, starts: Sequence[str] = ()) -> Arrival | None:
    """`starts` are commits known to hold nothing of the change."""
    for side in main.sides:
        fork = merge_base(head, side.commit)
        found = (
            _merged(head, side, starts)
            if fork == head
            else fork and _copied(head, fork, side, starts)
        )
        if found:
            return found
    return None


def _merged(head: str, main: Base, starts: Sequence[str]) -> Arrival | None:
    span = f"{head}..{main.commit}"
    later = {head, *git("rev-list", "--ancestry-path", span, "--").split()}
    line = [
        one.split() for one in git("rev-list", "--first-parent", "--parents", span).splitlines()
    ]
    first = next((one for one in reversed(line) if one[0] in later), None)
    if first and first[1] != head:
        return Arrival(first[0], How.MERGE, merge_base(head, first[1], *starts))
    # A fast-forward leaves no trace in the history. The reflogs say where main was before it.
    before = [one for one in [*past_tips(main), *starts] if one not in later]
    base = merge_base(head, *before) if before else resolve(f"{head}^")
    return Arrival(head, How.FAST_FORWARD, base) if base else None


def _copied(head: str, fork: str, main: Base, starts: Sequence[str]) -> Arrival | None:
    """The first commit into which merging `head` would change nothing. Main may have gone on."""
    changed = [path for file in changed_files(Span(fork, head)) for path in file.paths]
    if not changed:
        return None
    asked = "\n".join([f"{fork}..{main.commit}", "--", *changed, ""])
    options = ("--first-parent", "--reverse", "--no-commit-header", "--format=%H %T", "--stdin")
    trees = dict(line.split() for line in git("rev-list", *options, stdin=asked).splitlines())
    if not trees:
        return None
    with trials() as trial:
        merges = trial.merge([(commit, head) for commit in trees])
    found = next((one.ours for one in merges if one.clean and one.tree == trees[one.ours]), "")
    if not found:
        return None
    base = merge_base(head, fork, *starts)
    is_rebase = _authored(base, head) <= _authored(fork, found)
    return Arrival(found, How.REBASE if is_rebase else How.SQUASH, base)


def _authored(fork: str, head: str) -> Counter[str]:
    """A rebase keeps each commit's author, date and subject."""
    options = ("--no-merges", "--no-commit-header", "--format=%ae %at %s")
    return Counter(git("rev-list", *options, f"{fork}..{head}", "--").splitlines())
