"""Which of a branch's commits are other tasks' work, and so where its own change begins.

Only a task's own change is reviewed, judged and landed. So what it was built on can be amended,
rejected or cancelled, and none of that reaches main inside it.
"""

from collections.abc import Collection, Container, Iterable, Sequence
from typing import NamedTuple

from django.db.models import Value

from tasks import git
from tasks.core.git_process import GitError
from tasks.core.graphs import leading_to, reachable
from tasks.git.branches import made_on, main_branch, unlanded_commits
from tasks.git.merging import joined
from tasks.models import Holding, Landing, QueueResult, Review, StackBase, Task
from tasks.models.facts import Verdict
from tasks.models.landing import Queued
from tasks.models.proof import LandingMethod
from tasks.store.prepared import prepared
from tasks.workspace.config import CANCELLED

BUILD_ON = "Build on "  # begins the message of a merge that puts a task's bases together
_PASSED, _REFUSED, _GIVEN = "passed", "refused", "given"
# The commits among some that a fact names, each with its task and that task's branch.
_marks = prepared(
    lambda commits: (
        QueueResult.objects.filter(commit__in=commits, state=Queued.PASSED)
        .values_list("commit", "task", "task__branch", Value(_PASSED))
        .union(
            Task.objects.filter(commit__in=commits, status=CANCELLED).values_list(
                "commit", "id", "branch", Value(_REFUSED)
            ),
            Review.objects.filter(
                task__in=Task.objects.filter(closed_at=None),
                commit__in=commits,
                verdict=Verdict.REJECT,
            ).values_list("commit", "task", "task__branch", Value(_REFUSED)),
            StackBase.objects.filter(commit__in=commits).values_list(
                "commit", "task", "task__branch", Value(_GIVEN)
            ),
        )
    )
)
_given = prepared(lambda ids: StackBase.objects.filter(task__in=ids).values_list("commit", "tasks"))


class Stack(NamedTuple):
    """What a branch has of other tasks' work, and main lacks."""

    tips: tuple[str, ...] = ()  # commits that passed, were refused, or were given to build on
    commits: frozenset[str] = frozenset()  # those, and their ancestors
    tasks: tuple[str, ...] = ()  # whose commits they are, unless those landed as they are
    mixed_with: str = ""  # a base that it was given, of which it has copies above its own commits


class _CopiedBase(NamedTuple):
    commit: str
    tasks: list[str]
    copies: set[str]  # commits with the same patch as one of its own, as a rebase makes them


def stack_of(task: Task, head: str, branch: str) -> Stack:
    try:
        parents = unlanded_commits(head, main_branch()) if head else {}
    except GitError as error:
        if error.code != "base_missing":
            raise
        return Stack()
    marks = [*_marks(parents), *_cancelled_branches(parents, branch)]
    own = {commit for commit, owner, _branch, how in marks if owner == task.id and how != _GIVEN}
    others = [mark for mark in marks if mark[1] != task.id or mark[3] == _GIVEN]
    copied = _copied_bases(task, head, parents)
    if not others and not copied:
        return Stack()
    # Work that was built on this task's own commits is not below it. Tasks that took turns on one
    # branch all made their commits there, so for them that shows nothing.
    made_here = parents.keys() & made_on(branch) if branch else set()
    below = {
        (copy, owner)
        for base in copied
        for copy in base.copies
        if _ancestry([copy], parents) <= base.copies
        for owner in base.tasks or [""]
    }
    above_own, above_made = leading_to(own, parents), leading_to(own | made_here, parents)
    for commit, owner, other_branch, how in others:
        took_turns = other_branch == branch and (how == _PASSED or _came_first(owner, task))
        if commit not in (above_own if took_turns or how == _GIVEN else above_made):
            below.add((commit, "" if how == _GIVEN else owner))
    tips = tuple(sorted({commit for commit, _owner in below}))
    landings = Landing.objects.filter(task__in=[owner for _commit, owner in below], head__in=tips)
    landed = {*landings.exclude(how=LandingMethod.REPORTED).values_list("head", "task")}
    tasks = {owner for commit, owner in below if owner and (commit, owner) not in landed}
    commits = frozenset(_ancestry(tips, parents))
    mixed_with = next((base.commit for base in copied if base.copies - commits), "")
    return Stack(tips, commits, tuple(sorted(tasks)), mixed_with)


def is_a_base(commit: str) -> bool:
    """Return whether it is what a task is given to start from: passed work, or a merge of that."""
    if QueueResult.objects.filter(commit=commit, state=Queued.PASSED).exists():
        return True
    subject = ("--no-walk", "--merges", "--no-commit-header", "--format=%s")
    return git.git("rev-list", *subject, commit, "--").startswith(BUILD_ON)


def own_base(task: Task, commit: str, later_base: str) -> str:
    """Return where the task's change at `commit` begins, given a later base. Empty if unknown."""
    forks = git.git("merge-base", "--all", commit, later_base, ok=(0, 1, 128)).split()
    tips = stack_of(task, commit, task.branch).tips if forks else ()
    return joined([*forks, *tips]) if forks else ""


def outermost(changes: Collection[tuple[str, str]], onto: str) -> list[str]:
    """Return the fewest heads whose merge brings to `onto` all these changes, and no other.

    Each change is a head, and where it begins. Return none if the heads hold other work too.
    """
    asked = [*(commit for change in changes for commit in change if commit), f"^{onto}", ""]
    options = ("--no-commit-header", "--format=%H %P/%s", "--ignore-missing", "--stdin")
    parents, wanted = dict[str, list[str]](), set[str]()
    for line in git.git("rev-list", *options, stdin="\n".join(asked)).split("\n")[:-1]:
        lineage, _, subject = line.partition("/")
        commit, *own_parents = lineage.split()
        parents[commit] = own_parents
        if len(own_parents) > 1 and subject.startswith(BUILD_ON):
            wanted.add(commit)
    for head, start in changes:
        wanted |= _ancestry([head], parents) - _ancestry([start], parents)
    heads = [head for head, _start in changes]
    if not ({*heads} <= parents.keys() and _ancestry(heads, parents) <= wanted):
        return []
    below = _ancestry((parent for head in heads for parent in parents[head]), parents)
    return [head for head in heads if head not in below]


def _cancelled_branches(commits: Container[str], own_branch: str) -> list[Sequence[str]]:
    """Return a mark for each cancelled task whose branch ends at one of the commits."""
    heads = git.branch_heads()
    branches = [name for name in heads if heads[name] in commits and name != own_branch]
    tasks = Task.objects.filter(status=CANCELLED, branch__in=branches).values_list("id", "branch")
    return [(heads[name], key, name, _REFUSED) for key, name in tasks] if branches else []


def _came_first(other_id: str, task: Task) -> bool:
    """Return whether the other task was claimed before this one ever was."""
    claims = Holding.objects.filter(task__in=[other_id, task.id]).order_by("id")
    return claims.values_list("task", flat=True).first() == other_id != task.id


def _copied_bases(task: Task, head: str, parents: dict[str, list[str]]) -> list[_CopiedBase]:
    """Return the bases that the task was given, and that it has only copies of."""
    found = []
    for commit, tasks in _given([task.id]) if parents else ():
        if commit in parents:
            continue
        options = ("--cherry-mark", "--right-only", f"{commit}...{head}", "--")
        listed = git.git("rev-list", *options, ok=(0, 128)).split()
        if copies := {line[1:] for line in listed if line[0] == "="} & parents.keys():
            found.append(_CopiedBase(commit, tasks, copies))
    return found


def _ancestry(commits: Iterable[str], parents: dict[str, list[str]]) -> set[str]:
    """Return the commits with their ancestors, as far as `parents` goes."""
    return parents.keys() & reachable(commits, parents)
