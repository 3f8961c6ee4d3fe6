"""All that git has to say for a verdict. It is asked first, since a write cannot wait for git."""

from msgspec import Struct

from tasks import git
from tasks.errors import Refusal
from tasks.landing.arrival import arrival
from tasks.lanes.branches import Base, main_branch
from tasks.lanes.merging import Merge, trials
from tasks.lanes.work import Work, committed_work
from tasks.models import Landing, Review, Task
from tasks.models.facts import Verdict
from tasks.models.proof import How


class Sight(Struct):
    pointers: tuple[str, str, str] | None = None  # the task's, when git was asked
    problem: Refusal | None = None
    work: Work | None = None
    head: str = ""  # the commit that is judged
    tree: str = ""
    fork: str = ""  # where it leaves the main branch
    # Of the commits that were approved or sent for review, those that are this very change.
    same_change: frozenset[str] = frozenset()
    merges: tuple[tuple[Base, Merge], ...] = ()  # with main, and with an upstream that has diverged
    is_stacked: bool = False  # on commits that have not landed

    @property
    def landing(self) -> Landing | None:
        return self.work.landing if self.work else None

    def is_of(self, task: Task) -> bool:
        """False if the task has been pointed at other commits since."""
        return self.pointers in (None, _pointers(task))


def unasked() -> Sight:
    return Sight(problem=Refusal("not_asked", "git has not been asked yet"))


@git.remembering()
def look(task: Task) -> Sight:
    sight = Sight(_pointers(task))
    try:
        if work := committed_work(task):
            _see(sight, task, work)
        elif task.commit and (head := git.resolve(task.commit)):
            sight.head, sight.tree = head, git.tree_of(head)
    except Refusal as problem:
        return Sight(_pointers(task), problem)
    except OSError as error:  # such as no room for a trial merge
        return Sight(_pointers(task), Refusal("io_error", f"Git could not be asked: {error}."))
    return sight


def _see(sight: Sight, task: Task, work: Work) -> None:
    head, base = work.changes.head, work.changes.merge_base
    sight.work, sight.head, sight.fork = work, head, base
    sight.tree = work.landing.tree if work.landing else git.tree_of(head)
    approved = Review.objects.filter(task=task, verdict=Verdict.APPROVE)
    named = {task.commit, *approved.values_list("commit", flat=True)} - {""}
    same = {one for one in named if git.same_commit(one, head)}
    # A landed task's own commits may have been thrown away since.
    others = {one: git.resolve(one) for one in named - same if base and git.resolve(base)}
    pairs = [(base, commit) for commit in others.values() if commit]
    sides = []
    if work.landing and work.landing.how == How.DIRECT:
        sight.fork = head
    elif not work.landing:
        sides = (main := main_branch()).sides
        sight.fork = git.merge_base(head, *main.tips)
        sight.is_stacked = not git.contains(sight.fork, base) and not arrival(base, main)
    if pairs or sides:
        with trials() as trial:
            merges = trial.merge([*((head, side.commit) for side in sides), *pairs])
        sight.merges = tuple(zip(sides, merges, strict=False))
        rebased = {
            one.theirs for one in merges[len(sides) :] if one.clean and one.tree == sight.tree
        }
        same |= {name for name, commit in others.items() if commit in rebased}
    sight.same_change = frozenset(same)


def _pointers(task: Task) -> tuple[str, str, str]:
    return task.branch, task.commit, task.lane
