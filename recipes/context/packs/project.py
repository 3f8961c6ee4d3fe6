"""The feature pack: what several lanes are working towards, and where they meet."""

from contextlib import suppress
from typing import NamedTuple

from django.db.models import Q

from recipes.models.packs import PackType
from recipes.packs.draft import Draft, timeline
from recipes.packs.freshness import ANY_LANE, topic
from tasks.backlog.selectors import get_task
from tasks.contract.asked import asked_of
from tasks.errors import suggest
from tasks.git import GitError
from tasks.lanes.selectors import all_lanes
from tasks.lanes.status import lane_changes
from tasks.lanes.structs import LaneRow, some_files
from tasks.models import IssueVersion, Task
from tasks.names import sort_key
from tasks.questions.selectors import standing_questions
from tasks.trackers.issues import SUFFIX, issue_in, issue_of, latest_version, name_for


class Sibling(NamedTuple):
    lane: LaneRow
    overlaps: list[tuple[str, str]]  # another lane, and the files that both changed


def feature_draft(name: str) -> Draft:
    """Of a task, or else of an issue in Linear that no task stands for."""
    version = latest_version(issue_in(name.lower().removesuffix(SUFFIX)))
    if not version or Task.objects.filter(key=sort_key(name)).exists():
        task = get_task(name)
        return _draft(task.id, task.title, task, latest_version(issue_in(task.external_ref)))
    return _draft(name_for(version.identifier), issue_of(version).title, None, version)


def features_of(lane: LaneRow) -> list[str]:
    """The ids of a lane's feature packs: its issue's, and that of the task that it is a part of."""
    features = [lane.feature] if lane.feature else []
    if not latest_version(lane.issue):
        return features
    covered = Task.objects.filter(id__in=features).values_list("external_ref", flat=True)
    return features if lane.issue in map(issue_in, covered) else [name_for(lane.issue), *features]


def _draft(name: str, title: str, task: Task | None, version: IssueVersion | None) -> Draft:
    issue = issue_of(version) if version else None
    own, parts = ([task.id], _with_descendants(task.id)) if task else ([], set())
    issues = [one.identifier for one in (issue, *issue.children)] if issue else []
    lanes = [
        lane
        for lane in all_lanes()
        if lane.feature in own
        or lane.issue in issues
        or any(member.id in parts for member in lane.tasks)
    ]
    lanes.sort(key=lambda lane: not lane.active)
    active = [lane for lane in lanes if lane.active]
    paths = {}
    for lane in active:
        with suppress(GitError):
            paths[lane.id] = set(lane_changes(lane).paths)

    def overlaps(lane_id: str) -> list[tuple[str, str]]:
        shared = {other: paths[other] & paths.get(lane_id, set()) for other in paths}
        shared.pop(lane_id, None)
        return [(other, some_files(sorted(files))) for other, files in shared.items() if files]

    ids = [*own, *(member.id for lane in lanes for member in lane.tasks)]
    context = {
        "task": task,
        "asked": task and asked_of(task),
        "issue": issue,
        "read_at": version and version.created_at,
        "questions": standing_questions(own),
        "siblings": [Sibling(lane, overlaps(lane.id)) for lane in lanes],
        "timeline": timeline(Task.objects.filter(Q(id__in=ids) | Q(parent__in=own))),
    }
    more: dict[str, str] = {
        "": suggest("task-detail", name),
        "lanes": suggest("lane", "list", all=True),
    }
    if issue:
        more["sub-issues"] = more["comments"] = issue.url
        if not task:
            more[""] = issue.url
    topics = [ANY_LANE, *(topic("task", one) for one in ids)]
    topics += [topic("lane", lane.id) for lane in lanes]
    if identifier := issue_in(task.external_ref) if task else issues[0]:
        topics.append(topic("issue", identifier))
    branches = [lane.branch for lane in active]
    return Draft(PackType.FEATURE, name, title, context, more, topics, branches)


def _with_descendants(task_id: str) -> set[str]:
    found, level = {task_id}, [task_id]
    while level := list(Task.objects.filter(parent__in=level).values_list("id", flat=True)):
        found.update(level)
    return found
