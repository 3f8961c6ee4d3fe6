"""The feature pack: what several lanes are working towards, and where they meet."""

from contextlib import suppress
from typing import NamedTuple

from django.db.models import Q

from recipes.models.packs import PackType
from recipes.packs.draft import Draft, timeline
from recipes.packs.freshness import ANY_LANE, topic
from tasks.errors import suggest
from tasks.git import GitError
from tasks.lanes.selectors import all_lanes
from tasks.lanes.status import lane_changes
from tasks.lanes.structs import LaneRow, some_files
from tasks.models import Task
from tasks.questions.selectors import standing_questions


class Sibling(NamedTuple):
    lane: LaneRow
    overlaps: list[tuple[str, str]]  # another lane, and the files that both changed


def feature_draft(task: Task) -> Draft:
    parts = _with_descendants(task.id)
    lanes = [
        lane
        for lane in all_lanes()
        if lane.feature == task.id or any(member.id in parts for member in lane.tasks)
    ]
    lanes.sort(key=lambda lane: not lane.active)
    active = [lane for lane in lanes if lane.active]
    paths = {}
    for lane in active:
        with suppress(GitError):
            paths[lane.id] = set(lane_changes(lane).paths)

    def overlaps(lane_id: str) -> list[tuple[str, str]]:
        shared = {other: paths[other] & paths.get(lane_id, set()) for other in paths}
        return [
            (o, some_files(sorted(files))) for o, files in shared.items() if files and o != lane_id
        ]

    ids = [task.id, *(member.id for lane in lanes for member in lane.tasks)]
    context = {
        "task": task,
        "questions": standing_questions([task.id]),
        "siblings": [Sibling(lane, overlaps(lane.id)) for lane in lanes],
        "timeline": timeline(Task.objects.filter(Q(id__in=ids) | Q(parent=task))),
    }
    more = {"": suggest("task-detail", task.id), "lanes": suggest("lane", "list", all=True)}
    topics = [ANY_LANE, *(topic("task", one) for one in ids)]
    topics += [topic("lane", lane.id) for lane in lanes]
    branches = [lane.branch for lane in active]
    return Draft(PackType.FEATURE, task.id, task.title, context, more, topics, branches)


def _with_descendants(task_id: str) -> set[str]:
    found, level = {task_id}, [task_id]
    while level := list(Task.objects.filter(parent__in=level).values_list("id", flat=True)):
        found.update(level)
    return found
