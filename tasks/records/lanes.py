"""Lanes as the store knows them: their tasks, and the feature that each is part of."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Lower
from msgspec import Struct

from tasks import git
from tasks.core.errors import Refusal, suggest
from tasks.core.names import refuse_credential, sort_key
from tasks.core.text import check_text
from tasks.models import Lane, Session, Task
from tasks.records.backlog import QUEUE_ORDER, is_finished, unfinished
from tasks.records.trackers import issue_in, issues_in_branch, known_among
from tasks.store.connection import snapshot
from tasks.store.prepared import prepared
from tasks.workspace.current import current_config


class LaneTask(Struct):
    id: str
    title: str
    status: str
    owner: str
    finished: bool


class LaneRow(Struct):
    id: str
    branch: str
    base: str
    intent: str
    feature: str | None
    active: bool  # it has an unfinished task, or no task yet
    tasks: list[LaneTask]  # unfinished ones first
    created_at: datetime
    updated_at: datetime
    issue: str  # in Linear

    @property
    def purpose(self) -> str:
        return self.intent or (self.tasks[0].title if self.tasks else "")


def working_branch() -> str:
    """Return the current branch, or nothing on the main branch, which is no lane."""
    branch = refuse_credential(git.current_branch(), "branch's name")
    return "" if branch == current_config().fairway.main_branch else branch


def lane_of(branch: str) -> QuerySet[Lane]:
    """Return the branch's lane: the oldest, if several share the branch."""
    return Lane.objects.filter(branch=branch).exclude(branch="").order_by("created_at", "id")[:1]


def get_lane(lane_id: str) -> LaneRow:
    """Return the lane with this id, in any letter case, or else with this branch."""
    check_text(lane_id, "The lane")
    if found := _lane_rows(Lane.objects.filter(id__iexact=lane_id)) or _lane_rows(lane_of(lane_id)):
        return found[0]
    raise Refusal("lane_not_found", f"There is no lane {lane_id[:80]}.", suggest("lane", "list"))


def named_or_current_lane(lane_id: str) -> LaneRow:
    if lane_id:
        return get_lane(lane_id)
    if found := _lane_rows(lane_of(working_branch())):
        return found[0]
    raise Refusal(
        "lane_not_found", "The current branch has no lane, so name one.", suggest("lane", "list")
    )


def all_lanes() -> list[LaneRow]:
    return _lane_rows(Lane.objects.all())


def active_lanes() -> list[LaneRow]:
    open_work = unfinished().values_list(Lower("lane"))
    members = Task.objects.alias(name=Lower("lane")).filter(name=OuterRef("name"))
    lanes = Lane.objects.annotate(name=Lower("id"))
    return _lane_rows(lanes.filter(Q(name__in=open_work) | ~Exists(members)))


_bases = prepared(
    lambda ids: Lane.objects.alias(lower=Lower("id")).filter(lower__in=ids).values_list("base")
)


def base_of(lane_id: str) -> str:
    """Return the branch that a lane's changes are measured from. For no lane, that is main."""
    bases = (base for (base,) in _bases([lane_id.lower()] if lane_id else []))
    return next(bases, "") or current_config().fairway.main_branch


@snapshot()
def _lane_rows(lanes: QuerySet[Lane]) -> list[LaneRow]:
    found = sorted(lanes, key=lambda lane: sort_key(lane.id))
    tasks = _tasks_by_lane([lane.id.lower() for lane in found])
    features = _features(members[0] for members in tasks.values())
    issues, rows = _issues(found, tasks), []
    for lane in found:
        members = tasks[lane.id.lower()]
        rows.append(
            LaneRow(
                id=lane.id,
                branch=lane.branch,
                base=lane.base or current_config().fairway.main_branch,
                intent=lane.intent,
                feature=lane.feature_id or (features[members[0].id] if members else None),
                active=not members or not is_finished(members[0]),
                tasks=[LaneTask(t.id, t.title, t.status, t.owner, is_finished(t)) for t in members],
                created_at=lane.created_at,
                updated_at=lane.updated_at,
                issue=lane.issue or issues.get(lane.id, ""),
            )
        )
    return rows


def _tasks_by_lane(names: list[str]) -> defaultdict[str, list[Task]]:
    """Return each lane's tasks. A task with no lane is in that of a session started for it."""
    sessions = Session.objects.filter(ended_at=None, task__in=unfinished().filter(lane=""))
    expected = set(sessions.values_list("task", Lower("lane")))
    tasks = (
        Task.objects.annotate(name=Lower("lane"))
        .filter(Q(name__in=names) | Q(id__in=[task_id for task_id, _ in expected]))
        .only("title", "status", "owner", "lane", "parent", "external_ref", "closed_at")
        .order_by(F("closed_at").desc(nulls_first=True), *QUEUE_ORDER)
    )
    grouped: defaultdict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        awaited = [name for task_id, name in expected if task_id == task.id]
        for name in awaited or [task.lane.lower()]:
            grouped[name].append(task)
    return grouped


def _issues(lanes: list[Lane], tasks: dict[str, list[Task]]) -> dict[str, str]:
    """Return for each lane the first issue that its tasks or branch name, and that Linear has."""
    if not current_config().linear:
        return {}
    named = {}
    for lane in lanes:
        members = tasks[lane.id.lower()]
        in_branch = issues_in_branch(lane.branch, [task.id for task in members])
        named[lane.id] = [*(issue_in(task.external_ref) for task in members[:1]), *in_branch]
    known = known_among(issue for issues in named.values() for issue in issues)
    return {lane: next(filter(known.__contains__, issues), "") for lane, issues in named.items()}


def _features(tasks: Iterable[Task]) -> dict[str, str | None]:
    """Return each task's topmost parent, or else the task itself if it has an external ref."""
    top = {task.id: task.parent_id or (task.id if task.external_ref else None) for task in tasks}
    children = Task.objects.exclude(parent=None).values_list("id", "parent")
    while above := dict(children.filter(id__in=set(top.values()) - {None})):
        top = {task_id: feature and above.get(feature, feature) for task_id, feature in top.items()}
    return top
