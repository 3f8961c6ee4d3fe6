"""The packs above a lane: the project, a track's mission, and a feature."""

import re
from contextlib import suppress
from io import BytesIO
from pathlib import PurePath
from typing import NamedTuple

from django.db.models import Q

from recipes.context.packs.draft import HISTORY_LIMIT, Draft, timeline
from recipes.context.packs.stored import ANY_LANE, EVERYTHING, PROJECT, topic
from recipes.models.packs import PackType
from tasks import git
from tasks.core.errors import Refusal, ShellCommand, suggest, warn
from tasks.core.files import read_file, read_stream
from tasks.core.git_process import GitError
from tasks.core.names import sort_key
from tasks.core.privacy import mask
from tasks.core.text import TEXT_LIMIT, a_few, one_line, too_large
from tasks.git.changes import commits
from tasks.models import Task
from tasks.records.backlog import QUEUE_ORDER, get_task, tasks_below, tasks_in, unfinished
from tasks.records.contract import asked_of
from tasks.records.lanes import LaneRow, all_lanes
from tasks.records.memory import history, memory_of, spelling_of, start_command
from tasks.records.questions import standing_questions
from tasks.records.readiness import ready_tasks
from tasks.records.stacks import passed_tasks
from tasks.records.trackers import (
    SUFFIX,
    issue_in,
    issue_of,
    latest_issue_version,
    task_id_for_issue,
)
from tasks.store.connection import among
from tasks.work.conflicts import lane_changes
from tasks.workspace.config import TODO
from tasks.workspace.current import HOME, current_config, current_workspace

_CONVENTIONS = re.compile("(?i)agents|claude|contributing|convention|style|rules")


class Document(NamedTuple):
    name: str
    text: str


class Sibling(NamedTuple):
    lane: LaneRow
    overlaps: list[tuple[str, str]]  # another lane, and the files that both changed


def project_draft() -> Draft:
    """Draft the project pack: the repository's own documents, and the work in hand."""
    workspace, main = current_workspace(), current_config().fairway.main_branch
    head = git.branch_head(main)
    documents = _documents(head)
    readmes = [
        document for document in documents if PurePath(document.name).stem.lower() == "readme"
    ]
    conventions = [
        document for document in documents if _CONVENTIONS.search(PurePath(document.name).name)
    ]
    # A README comes last, and so is cut first: it says least about the architecture.
    architecture = [
        document for document in documents if document not in readmes + conventions
    ] + readmes
    summary = _first_paragraph(readmes[0].text) if readmes else ""
    passed = passed_tasks()
    started = unfinished().exclude(status=TODO).exclude(id__in=among(passed))
    context = {
        "name": workspace.name,
        "main": main,
        "summary": summary,
        "architecture": architecture,
        "conventions": conventions,
        "started": started.order_by(*QUEUE_ORDER).defer("notes"),
        "passed": len(passed),
        "ready": ready_tasks().count(),
        "commits": commits(head, limit=HISTORY_LIMIT) if head else [],
    }
    more = {
        "": _cat_command(readmes),
        "architecture": _cat_command(architecture),
        "conventions": _cat_command(conventions),
        "active-work": suggest("list"),
        "history": ShellCommand(["git", "log", main]),
    }
    intent = summary or workspace.name
    return Draft(PackType.PROJECT, PROJECT, intent, context, more, [EVERYTHING], [main])


def _documents(head: str) -> list[Document]:
    """Return each document's text once, because CLAUDE.md is often a link to AGENTS.md."""
    names: dict[str, str] = {}
    for name in current_config().packs.project_files:
        try:
            names.setdefault(mask(_project_file_text(name, head)).strip(), name)
        except Refusal as error:
            warn(f"{error.message} The project pack leaves it out.")
    return [Document(name, text) for text, name in names.items() if text]


def _project_file_text(name: str, head: str) -> str:
    """Return a file of the main checkout or, in a bare repository, of `head`, or else ""."""
    workspace = current_workspace()
    if workspace.home.name != HOME:
        if (blob := git.file_text(head, name) if head else "") is None:
            raise too_large(name, TEXT_LIMIT)
        return read_stream(BytesIO(blob.encode()), name)
    root = workspace.root.resolve()
    if not (root / name).is_file():
        return ""
    path = (root / name).resolve()
    if not path.is_relative_to(root) or ".git" in path.relative_to(root).parts:
        raise Refusal("outside_repository", f"{name} is not one of the repository's files.")
    return read_file(path)


def _first_paragraph(text: str) -> str:
    """Return the first prose in a README, past its front matter, headings, badges and HTML."""
    text = "\n".join(text.splitlines())
    text = re.sub(r"(?m)\A---\n(?:.*\n)*?---$|^#.*|^.+\n[=-]{3,}$", "", text)
    paragraphs = map(one_line, re.split(r"\n\s*\n", text))
    return next((paragraph for paragraph in paragraphs if re.match(r"[>*_ ]*`?\w", paragraph)), "")


def _cat_command(documents: list[Document]) -> str:
    return ShellCommand(["cat", *(document.name for document in documents)])


def mission_draft(track: str) -> Draft:
    """Draft the mission pack: a track's memory and its open tasks."""
    if not (spelled := spelling_of(track)):
        raise Refusal(
            "track_not_found", f"Track {track} has no memory and no task.", start_command(track)
        )
    track, memory, tasks = spelled, memory_of(track), tasks_in(track)
    open_tasks = list((tasks & unfinished()).order_by(*QUEUE_ORDER).defer("notes"))
    context = {
        "track": track,
        "memory": memory,
        "start_command": start_command(track),
        "tasks": open_tasks,
        "revisions": history(track, HISTORY_LIMIT).items[::-1] if memory else [],
        "timeline": timeline(tasks),
    }
    listed = suggest("list", track=track)
    more: dict[str, str] = {"": suggest("memory", "packet", track=track) if memory else listed}
    intent = memory and (memory.current_objective or memory.purpose or memory.title)
    topics = [topic("track", track), *(topic("task", task.id) for task in open_tasks)]
    return Draft(PackType.MISSION, track, intent or f"Track {track}", context, more, topics)


def feature_draft(name: str) -> Draft:
    """Draft the feature pack: what several lanes are working towards, and where they meet.

    The feature is a task, or else an issue in Linear that no task stands for.
    """
    version = latest_issue_version(issue_in(name.lower().removesuffix(SUFFIX)))
    if version and not Task.objects.filter(key=sort_key(name)).exists():
        task = None
        name, title = task_id_for_issue(version.identifier), issue_of(version).title
    else:
        task = get_task(name)
        name, title = task.id, task.title
        version = latest_issue_version(issue_in(task.external_ref))
    issue = issue_of(version) if version else None
    own = [task.id] if task else []
    parts = {*own, *tasks_below(task.id).values_list("id", flat=True)} if task else set()
    issues = [member.identifier for member in (issue, *issue.children)] if issue else []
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
        return [(other, a_few(sorted(files))) for other, files in shared.items() if files]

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
    topics = [ANY_LANE, *(topic("task", task_id) for task_id in ids)]
    topics += [topic("lane", lane.id) for lane in lanes]
    if identifier := issue_in(task.external_ref) if task else issues[0]:
        topics.append(topic("issue", identifier))
    branches = [lane.branch for lane in active]
    return Draft(PackType.FEATURE, name, title, context, more, topics, branches)


def features_of(lane: LaneRow) -> list[str]:
    """Return the ids of a lane's feature packs: of its issue, and of the task it is part of."""
    features = [lane.feature] if lane.feature else []
    if not latest_issue_version(lane.issue):
        return features
    covered = Task.objects.filter(id__in=features).values_list("external_ref", flat=True)
    if lane.issue in map(issue_in, covered):
        return features
    return [task_id_for_issue(lane.issue), *features]
