"""Whether a task's own commits have reached the main branch."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import convert, to_builtins

from tasks import git
from tasks.core.git_process import GitError
from tasks.git.branches import Base, made_on, main_branch, past_tips
from tasks.git.changes import ChangedFile, Changes, commit_changes
from tasks.git.diffs import Span, changed_files
from tasks.git.merging import trials
from tasks.models import Holding, Landing, QueueResult, Task
from tasks.models.landing import Queued
from tasks.models.proof import LandingMethod
from tasks.records.lanes import base_of
from tasks.records.trackers import pull_request_of
from tasks.store.prepared import prepared
from tasks.workspace.current import current_config

TRAILER = "Fairway-Task"
# A branch may have gone on to merge main a few times since its work landed.
_LAST_COMMITS = 5
_stacked_passes = prepared(
    lambda ids: (
        QueueResult.objects.filter(task__in=ids, state=Queued.PASSED)
        .exclude(base="")
        .order_by("id")
        .values_list("commit", "base", "tested", "run__main")
    )
)


class Arrival(NamedTuple):
    commit: str  # the first on the branch that has the change
    how: LandingMethod
    base: str  # what the change is measured from


def find_landing(
    task: Task, holding: Holding | None, branch: str, head: str, recorded: Landing | None
) -> Landing | None:
    """Return the `recorded` landing if that still holds, or else a new one that is not stored.

    `head` is the head of the task's branch, or empty if the branch is gone.
    """
    proven = recorded if recorded and recorded.how != LandingMethod.REPORTED else None
    if proven and proven.head == head:
        return proven
    began = holding.commit if holding else ""
    try:
        main = main_branch()
    except GitError as error:
        if error.code != "base_missing":
            raise
        return recorded
    if landing := _landed_by_the_queue(task, head or task.commit, main):
        return landing
    adds = bool(head) and _adds_to(main, head)
    if adds and all(git.contains(head, tip) for tip in main.tips):
        return recorded if recorded and recorded.head == head else None  # Main has nothing new.
    starts = [
        start for start in (began, task.fork, *_stacked_on(task)) if start and git.resolve(start)
    ]
    for commit in [head] if adds else _last_commits(task, branch, head, main):
        if proven and git.contains(proven.head, commit):
            return proven
        found = arrival(commit, main, starts)
        is_its_own = found and not git.contains(began, commit)
        if found and is_its_own and (landing := _new_landing(task, commit, found)).files:
            return landing
    if recorded and (not adds or recorded.head == head):
        return recorded
    last = head if adds else task.commit and git.resolve(task.commit)
    since = (last and git.merge_base(last, main.commit)) or (began and git.resolve(began))
    trailed = _with_trailer(task, since, main) or _merged_on_github(task)
    is_news = trailed and not Landing.objects.filter(task=task, commit=trailed).exists()
    return reported_landing(task, trailed, last) if is_news else None


def landed_directly(task: Task, head: str, began: str) -> Landing | None:
    """Return the landing of work that was committed on main, with no branch."""
    if not main_branch().has(head):
        return None
    landing = _new_landing(task, head, Arrival(head, LandingMethod.DIRECT, began))
    return landing if landing.files else None


def reported_landing(task: Task, commit: str, head: str) -> Landing:
    """Return the landing that somebody reports: `commit` has the change of `head`, if known."""
    before = git.resolve(f"{commit}^")
    base = head and before and git.merge_base(head, before)
    if not base:
        return Landing(task=task, commit=commit, how=LandingMethod.REPORTED)
    return _new_landing(task, head, Arrival(commit, LandingMethod.REPORTED, base))


def _landed_by_the_queue(task: Task, head: str, main: Base) -> Landing | None:
    """Return the landing of a stacked change, which main may have without the commits below it."""
    passes = [row for row in _stacked_passes([task.id]) if row[0] == head]
    bases = {tested: base for _head, base, tested, _main in passes}
    tested = _with_trailer(task, git.resolve(passes[0][3]), main) if passes else ""
    if not (tested in bases and git.resolve(base := bases[tested]) and git.resolve(head)):
        return None
    how = LandingMethod.MERGE if git.resolve(f"{tested}^2") else LandingMethod.SQUASH
    return _new_landing(task, head, Arrival(tested, how, base))


def _adds_to(main: Base, head: str) -> bool:
    """Return whether `head` has changed any file since it left main."""
    forks = [git.merge_base(head, tip) for tip in main.tips]
    return all(not fork or changed_files(Span(fork, head)) for fork in forks)


def _last_commits(task: Task, branch: str, head: str, main: Base) -> Iterator[str]:
    """Yield the commits that may have landed, for a branch that adds nothing to main."""
    made = made_on(branch)[:_LAST_COMMITS] if head else []
    sent = task.commit and git.resolve(task.commit)
    # `fork` is the commit itself if that had nothing of its own when it was sent for review.
    known = [sent] if sent and (task.fork != sent if task.fork else not head) else []
    # The latest comes first, also if the branch has been taken back since it landed.
    yield from (commit for commit in made[:1] if not git.contains(head, commit))
    yield from (commit for commit in known if commit == head)
    yield from (commit for commit in made if git.contains(head, commit))
    yield from known
    # Commits that were made in another clone are in no reflog here, but a merge shows them.
    if head and head not in past_tips(main):
        found = arrival(head, main)
        yield from [head] if found and found.how == LandingMethod.MERGE else []


def _stacked_on(task: Task) -> list[str]:
    """Return the last commits of the finished tasks on which this task's lane is stacked."""
    if (base := base_of(task.lane)) == current_config().fairway.main_branch:
        return []
    done = Landing.objects.filter(task__branch=base, task__closed_at__isnull=False)
    return list(done.values_list("head", flat=True))


def _with_trailer(task: Task, since: str, main: Base) -> str:
    span = [f"^{since}"] if since else []
    shape = f"--format=%H %(trailers:key={TRAILER},valueonly,separator=%x20)"
    options = ("--no-commit-header", shape, "--regexp-ignore-case", f"--grep=^{TRAILER}:")
    listed = git.git("rev-list", *options, *main.tips, *span, "--")
    for line in listed.splitlines():
        commit, *named = re.split(r"[\s,]+", line.lower())
        if task.id.lower() in named:
            return commit
    return ""


def _merged_on_github(task: Task) -> str:
    """Return the commit that merged the task's pull request, once main has it."""
    pull = pull_request_of(task.id) if current_config().github else None
    commit = git.resolve(pull.merge_commit) if pull and pull.merge_commit else ""
    return commit if commit and main_branch().has(commit) else ""


def _new_landing(task: Task, head: str, found: Arrival) -> Landing:
    changes = commit_changes(found.base, head, found.commit)
    return Landing(
        task=task,
        commit=found.commit,
        how=found.how,
        head=head,
        tree=git.tree_of(head),
        base=found.base,
        files=to_builtins(changes.files),
        submodules=sorted(changes.submodules),
    )


def arrival(head: str, main: Base, starts: Sequence[str] = ()) -> Arrival | None:
    """Return where and how the change of `head` reached main. `starts` hold nothing of it."""
    for side in main.sides:
        fork = git.merge_base(head, side.commit)
        found = (
            _arrival_by_merge(head, side, starts)
            if fork == head
            else fork and _arrival_by_copy(head, fork, side, starts)
        )
        if found:
            return found
    return None


def _arrival_by_merge(head: str, main: Base, starts: Sequence[str]) -> Arrival | None:
    span = f"{head}..{main.commit}"
    later = {head, *git.git("rev-list", "--ancestry-path", span, "--").split()}
    main_line = git.git("rev-list", "--first-parent", "--parents", span).splitlines()
    first = next((row for row in map(str.split, reversed(main_line)) if row[0] in later), None)
    if first and first[1] != head:
        return Arrival(first[0], LandingMethod.MERGE, git.merge_base(head, first[1], *starts))
    # A fast-forward leaves no trace in the history. The reflogs say where main was before it.
    before = [tip for tip in [*past_tips(main), *starts] if tip not in later]
    base = git.merge_base(head, *before) if before else git.resolve(f"{head}^")
    return Arrival(head, LandingMethod.FAST_FORWARD, base) if base else None


def _arrival_by_copy(head: str, fork: str, main: Base, starts: Sequence[str]) -> Arrival | None:
    """Find a squash or a rebase: the first commit of main that merging `head` would not change."""
    changed = [path for file in changed_files(Span(fork, head)) for path in file.paths]
    if not changed:
        return None
    asked = "\n".join([f"{fork}..{main.commit}", "--", *changed, ""])
    options = ("--first-parent", "--reverse", "--no-commit-header", "--format=%H %T", "--stdin")
    trees = dict(line.split() for line in git.git("rev-list", *options, stdin=asked).splitlines())
    if not trees:
        return None
    with trials() as trial:
        merges = trial.merge([(commit, head) for commit in trees])
    found = next(
        (merge.ours for merge in merges if merge.clean and merge.tree == trees[merge.ours]), ""
    )
    if not found:
        return None
    base = git.merge_base(head, fork, *starts)
    is_rebase = _authored(base, head) <= _authored(fork, found)
    return Arrival(found, LandingMethod.REBASE if is_rebase else LandingMethod.SQUASH, base)


def _authored(fork: str, head: str) -> Counter[str]:
    """Count the commits by author, date and subject, which a rebase keeps."""
    options = ("--no-merges", "--no-commit-header", "--format=%ae %at %s")
    return Counter(git.git("rev-list", *options, f"{fork}..{head}", "--").splitlines())


def landed_changes(landing: Landing) -> Changes:
    files = convert(landing.files, list[ChangedFile])
    return Changes(
        head=landing.head,
        base_commit=landing.commit,
        merge_base=landing.base,
        worktree=None,
        files=files,
        committed=bool(files),
        submodules=frozenset(landing.submodules),
    )
