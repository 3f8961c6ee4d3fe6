"""Recording what git showed, so that whatever reads only facts agrees with the verdict."""

from tasks import git
from tasks.backlog.editing import edit
from tasks.lanes.services import rebind_lane
from tasks.models import Carry, Landing, Review, Task
from tasks.models.facts import Verdict
from tasks.models.proof import How
from tasks.store.transaction import Writer
from tasks.verdict.sight import Sight


def has_news(task: Task, sight: Sight) -> bool:
    return _has_moved(task, sight) or _new_landing(task, sight) is not None


def remember(
    writer: Writer, task: Task, sight: Sight, *, closing: bool = False
) -> tuple[bool, Landing | None]:
    """Returns whether the task followed its work, and the landing that was recorded."""
    followed = follow(writer, task, sight)
    if landing := _new_landing(task, sight, closing=closing):
        writer.append(landing)
        carry_approvals(writer, task, sight)
    return followed, landing


def follow(writer: Writer, task: Task, sight: Sight) -> bool:
    if not (sight.work and _has_moved(task, sight)):
        return False
    branch = sight.work.branch
    values = {"branch": branch, "lane": rebind_lane(writer, task, branch)}
    edit(writer, task, values, reason="Its work has moved.")
    sight.pointers = None
    return True


def carry_approvals(writer: Writer, task: Task, sight: Sight) -> None:
    carried = Carry.objects.filter(task=task, commit=sight.head).values("review")
    approvals = Review.objects.filter(task=task, verdict=Verdict.APPROVE).exclude(id__in=carried)
    for review in approvals.filter(commit__in=sight.same_change).order_by("id"):
        if not git.same_commit(review.commit, sight.head):
            writer.append(Carry(task=task, review=review, commit=sight.head))


def _has_moved(task: Task, sight: Sight) -> bool:
    return sight.work is not None and sight.work.branch != task.branch


def _new_landing(task: Task, sight: Sight, *, closing: bool = False) -> Landing | None:
    landing = sight.landing
    # Each commit on main itself has landed, but the work is whole only once it is sent for review.
    if not landing or (landing.how == How.DIRECT and not task.commit and not closing):
        return None
    known = Landing.objects.filter(task=task, commit=landing.commit, head=landing.head)
    return None if known.filter(how=landing.how).exists() else landing
