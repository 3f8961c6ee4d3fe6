"""What git shows about a task, for a verdict. Git is asked first, since a write cannot wait."""

import re
from collections.abc import Sequence
from fnmatch import fnmatch
from posixpath import basename, normpath

from msgspec import Struct

from tasks import git
from tasks.core.errors import Refusal
from tasks.core.names import sort_key
from tasks.git.branches import Base, main_branch, unlanded_commits
from tasks.git.changes import Changes, commit_changes, tracked_files
from tasks.git.diffs import Span, changed_files, files_changing, patch_of
from tasks.git.merging import Merge, trials
from tasks.git.pointers import PointerMove, pointer_moves
from tasks.models import Landing, QueueResult, Review, StackBase, Task
from tasks.models.facts import Verdict
from tasks.models.proof import LandingMethod
from tasks.records.backlog import get_task, is_finished, open_at_or_after
from tasks.records.checks import all_checks
from tasks.records.holders import latest_holding
from tasks.records.landings import standing_landings
from tasks.store.prepared import SINCE, prepared
from tasks.work.commits import Work, committed_work
from tasks.work.landing import arrival
from tasks.work.reverts import RevertNews, revert_news
from tasks.work.scope import owns_a_bare_name
from tasks.work.stack import Stack, own_base, stack_of
from tasks.workspace.config import CANCELLED, RequiredCheck
from tasks.workspace.current import current_workspace

NO_REPOSITORY = "no_repository"
_MARKER = "<<<<<<< "
_RUNNER_FILES = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "sitecustomize.py", "noxfile.py"),
    *("tox.ini", "jest.config.*", "vitest.config.*", "vitest.workspace.*", ".mocharc*"),
)
_MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
# These hold much else, so they count only if a changed line matches _TEST_SETTINGS.
_MIXED_FILES = ("pyproject.toml", "setup.cfg", "package.json", "Cargo.toml", "vite.config.*")
_TEST_SETTINGS = (
    "addopts|testpaths|norecursedirs|python_(files|classes|functions)|filterwarnings|--ignore"
    '|--deselect|"-k|"(pre|post)?test(:[^"]*)?" *:|test(Match|Regex|Path|Name)|exclude *:'
    "|(auto|doc)?tests? *= *false"
)

_on_branches = prepared(
    lambda names: open_at_or_after(SINCE).filter(branch__in=names).values_list("id")
)
_cancelled_at = prepared(
    lambda commits: (
        Task.objects.filter(status=CANCELLED, commit__in=commits)
        .exclude(closed_at__lt=SINCE)
        .values_list("id")
    )
)


class GitSnapshot(Struct):
    pointers: tuple[str, str, str] | None = None  # the task's, when git was asked
    problem: Refusal | None = None
    work: Work | None = None
    head: str = ""  # the commit that is judged
    tree: str = ""
    newer_head: str = ""  # that of its branch, if an earlier commit is judged
    fork: str = ""  # where it leaves the main branch
    # Of the commits that were submitted, approved or queued, those that are this very change.
    same_change: frozenset[str] = frozenset()
    merges: tuple[tuple[Base, Merge], ...] = ()  # with main, and with an upstream that has diverged
    own_base: str = ""  # where its own change begins, if main lacks that commit
    is_stacked: bool = False  # on a lane's base that has not landed
    brings_along: tuple[str, ...] = ()  # unfinished tasks whose commits it has
    brings_cancelled: tuple[str, ...] = ()
    marked_files: tuple[str, ...] = ()  # those to which it adds a conflict marker
    unsearched_files: tuple[str, ...] = ()  # those that could not be searched for one
    reverts: RevertNews = RevertNews()
    pointer_moves: tuple[PointerMove, ...] = ()  # of submodules
    check_settings: tuple[str, ...] = ()  # the changed files that say how the checks run
    tracked: tuple[str, ...] = ()  # every file, if its boundary cannot be read without them

    @property
    def landing(self) -> Landing | None:
        return self.work.landing if self.work else None

    @property
    def changes(self) -> Changes | None:
        """Return what the task's commits change. Only commits can be merged."""
        return self.work.changes.in_commits() if self.work else None

    @property
    def stack(self) -> Stack:
        return self.work.stack if self.work else Stack()

    @property
    def conflict(self) -> tuple[Base, Merge] | None:
        return next(((side, merge) for side, merge in self.merges if not merge.clean), None)

    @property
    def has_no_repository(self) -> bool:
        return self.problem is not None and self.problem.code == NO_REPOSITORY

    def is_of(self, task: Task) -> bool:
        """Return whether the task's branch, commit and lane are still those git was asked about."""
        return self.pointers in (None, _pointers(task))


@git.cached()
def inspect_git(task: Task, commit: str = "") -> GitSnapshot:
    """Ask git about the task's work or, for a reader of an earlier round, about that `commit`."""
    snapshot = GitSnapshot(_pointers(task))
    if not current_workspace().git_dir:
        return GitSnapshot(snapshot.pointers, Refusal(NO_REPOSITORY, "there is no repository here"))
    try:
        if work := committed_work(task):
            _inspect_work(snapshot, task, _work_at(task, work, commit))
            snapshot.newer_head = "" if snapshot.head == work.changes.head else work.changes.head
        elif task.commit and (head := git.resolve(task.commit)):
            snapshot.head, snapshot.tree = head, git.tree_of(head)
            snapshot.fork = git.merge_base(head, *main_branch().tips)
        snapshot.reverts = revert_news(task, snapshot.landing)
    except Refusal as problem:
        return GitSnapshot(snapshot.pointers, problem)
    except OSError as error:  # such as no room for a trial merge
        return GitSnapshot(
            snapshot.pointers, Refusal("io_error", f"Git could not be asked: {error}.")
        )
    return snapshot


def unasked() -> GitSnapshot:
    return GitSnapshot(problem=Refusal("not_asked", "git has not been asked yet"))


def _work_at(task: Task, work: Work, commit: str) -> Work:
    if not commit or git.same_commit(commit, work.changes.head):
        return work
    if not (head := git.resolve(commit)):
        raise Refusal("no_commit", f"Git does not have the commit {commit[:12]}.")
    changes = commit_changes(
        own_base(task, head, work.changes.merge_base), head, work.changes.base_commit
    )
    return Work(work.branch, changes, stack=stack_of(task, head, work.branch))


def _inspect_work(snapshot: GitSnapshot, task: Task, work: Work) -> None:
    head, base = work.changes.head, work.changes.merge_base
    snapshot.work, snapshot.head, snapshot.fork = work, head, base
    snapshot.tree = work.landing.tree if work.landing else git.tree_of(head)
    if owns_a_bare_name(task):
        snapshot.tracked = tuple(tracked_files(work.changes))
    snapshot.check_settings = tuple(_changed_check_settings(work.changes, all_checks(task)))
    sides = []
    if work.landing and work.landing.how == LandingMethod.DIRECT:
        snapshot.fork = head
    elif not work.landing:
        main = main_branch()
        # Only the queue can tell how it merges after tasks that are not on main.
        sides = [] if work.stack.tasks else main.sides
        snapshot.fork = git.merge_base(head, *main.tips)
        if not git.contains(snapshot.fork, base):
            snapshot.own_base = base
            snapshot.is_stacked = not work.stack.tips and not arrival(base, main)
        if work.changed:
            _find_markers(snapshot, Span(base, head))
            snapshot.pointer_moves = pointer_moves(work.changes)
            _find_other_tasks(snapshot, task, main)
    _try_merges(snapshot, task, base, sides)


def _try_merges(snapshot: GitSnapshot, task: Task, base: str, sides: list[Base]) -> None:
    """Merge the head with main, and each commit that a fact names with the head's base."""
    approved = Review.objects.filter(task=task, verdict=Verdict.APPROVE).values_list("commit")
    queued = QueueResult.objects.filter(task=task).values_list("commit")
    named = {task.commit, *(commit for (commit,) in approved.union(queued))} - {""}
    same = {name for name in named if git.same_commit(name, snapshot.head)}
    # A landed task's own commits may have been thrown away since.
    others = {name: git.resolve(name) for name in named - same if base and git.resolve(base)}
    # Only an earlier commit's own change counts, or what was below it could pass as reviewed.
    earlier = {commit: own_base(task, commit, base) for commit in others.values() if commit}
    has_all_of_main = [side.commit for side in sides] == [snapshot.fork] and not snapshot.own_base
    if has_all_of_main and not earlier:  # The merge can only give the head's own tree.
        merge = Merge(snapshot.fork, snapshot.head, snapshot.tree, clean=True, files=[])
        snapshot.merges = ((sides[0], merge),)
    elif earlier or sides:
        with trials() as trial:
            merges = [trial.apply(side.commit, snapshot.head, snapshot.own_base) for side in sides]
            again = [
                trial.apply(base, commit, "" if git.contains(base, start) else start)
                for commit, start in earlier.items()
            ]
        snapshot.merges = tuple(zip(sides, merges, strict=True))
        rebased = {merge.theirs for merge in again if merge.clean and merge.tree == snapshot.tree}
        same |= {name for name, commit in others.items() if commit in rebased}
    snapshot.same_change = frozenset(same)


def _find_markers(snapshot: GitSnapshot, span: Span) -> None:
    """Note the files that gain a conflict marker, which a merge and most checks would let pass."""
    suspects = {*files_changing(span, f"^{_MARKER}", "-M")}
    for file in changed_files(span):
        if file.is_deleted or not (file.is_large or file.path in suspects):
            continue
        if file.is_large or not (file.has_utf8_name or file.is_new):
            snapshot.unsearched_files += (file.path,)
        elif file.is_new or f"\n+{_MARKER}" in patch_of(span, file, context=0):
            snapshot.marked_files += (file.path,)


def _find_other_tasks(snapshot: GitSnapshot, task: Task, main: Base) -> None:
    """Note the tasks whose commits would reach main with this task's."""
    own = unlanded_commits(snapshot.head, main)
    if not (own := {commit: own[commit] for commit in own if commit not in snapshot.stack.commits}):
        return
    oldest = [f"--contains={commit}" for commit in own if own.keys().isdisjoint(own[commit])]
    sharing = git.git("for-each-ref", "--format=%(refname:lstrip=2)", *oldest, "refs/heads/")
    suspects = [
        *_on_branches(sharing.split(), task.created_at),
        *_cancelled_at(own, task.created_at),
    ]
    heads = git.branch_heads()
    for other in map(get_task, sorted({key for (key,) in suspects} - {task.id}, key=sort_key)):
        head = heads.get(other.branch, "")
        given = StackBase.objects.filter(task=other).values_list("tasks", flat=True)
        if any(task.id in tasks for tasks in given):
            continue  # It was built on this task.
        if other.status == CANCELLED and (other.commit or head) in own:
            snapshot.brings_cancelled += (other.id,)
        elif not is_finished(other) and _owns_shared_commits(
            other, head, task, snapshot.head, main
        ):
            snapshot.brings_along += (other.id,)


def _owns_shared_commits(other: Task, other_head: str, task: Task, head: str, main: Base) -> bool:
    """Return whether the commits that two tasks share are the other's."""
    holding = latest_holding(other)
    has_no_commits = holding and holding.commit == other_head
    if has_no_commits or standing_landings().filter(task=other).exists():
        return False
    has_all = other_head in unlanded_commits(head, main)
    if has_all != (head in unlanded_commits(other_head, main)):
        return has_all
    return (other.claimed_at or other.created_at) < (task.claimed_at or task.created_at)


def _pointers(task: Task) -> tuple[str, str, str]:
    return task.branch, task.commit, task.lane


def _changed_check_settings(changes: Changes, checks: Sequence[RequiredCheck]) -> list[str]:
    """Return the changed files that say how checks run: a runner's settings, or their scripts."""
    if not checks:
        return []
    commands = [re.findall(r"[^\s;&|()'\"=]+", check.run) for check in checks]
    # A word after the first two, such as a folder or a file of tests, is what is checked.
    scripts = {normpath(word) for words in commands for word in words[:2]}
    runs_make = any("make" in words for words in commands)
    paths, names = changes.in_commits().paths, _RUNNER_FILES + (_MAKEFILES if runs_make else ())
    found = {path for path in paths if path in scripts or _is_named(path, names)}
    shared = [path for path in paths if _is_named(path, _MIXED_FILES)]
    # A landed task's own commits may have been thrown away since.
    if shared and git.resolve(changes.head) and git.resolve(changes.merge_base):
        span = Span(changes.merge_base, changes.head)
        found.update(files_changing(span, _TEST_SETTINGS, paths=shared[:100]))
    return sorted(found)


def _is_named(path: str, patterns: Sequence[str]) -> bool:
    name = basename(path)
    # A pattern is slow to compile, and its first letter rules most of them out.
    return any(name[:1] == pattern[0] and fnmatch(name, pattern) for pattern in patterns)
