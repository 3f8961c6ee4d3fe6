"""What a new version of an issue does here: to its task, and for whoever holds that."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import unified_diff
from typing import Any, cast

from django.db import transaction
from msgspec import to_builtins

from notifications.trackers.api import LONGEST_MESSAGE
from tasks.actions.edit import TAG_LIMIT, TITLE_LIMIT, Definition, create_task, edit
from tasks.core.errors import Refusal, warn
from tasks.core.names import COORDINATOR, sort_key
from tasks.core.text import cleaned
from tasks.models import Handoff, IssueLink, IssueVersion, StatusChange, Task
from tasks.models.task import IMPORTED, IMPORTED_AS_BLOCKED
from tasks.models.trackers import Service
from tasks.records.backlog import is_finished, task_row
from tasks.records.landings import Synced
from tasks.records.trackers import (
    Issue,
    IssueRef,
    issue_in,
    issue_of,
    latest_issue_version,
    quotation,
    task_id_for_issue,
)
from tasks.store.transaction import Writer, write
from tasks.workspace.actors import Outsider
from tasks.workspace.config import BLOCKED, DONE, IN_PROGRESS, TODO, Linear
from tasks.workspace.current import current_config

# The role of a task that is not for agents, so that `next` hands it to none.
_KEPT_FROM_AGENTS = Service.LINEAR.value
_WHOSE = "This task is {} in Linear. Its title and what is quoted were written there."
_REASON = "It changed in Linear."


def record_issues(issues: list[Issue], settings: Linear) -> list[Synced]:
    issues = sorted(issues, key=lambda issue: sort_key(issue.identifier))
    with write(Outsider(Service.LINEAR)) as writer:
        tasks = defaultdict[str, list[Task]](list)
        for task in Task.objects.exclude(external_ref="").order_by("key"):
            tasks[issue_in(task.external_ref)].append(task)
        needed, new = {ref.id for ref in needed_by(issues, settings)}, set()
        # An issue whose task has lost its reference was unlinked on purpose.
        once_linked = {*IssueLink.objects.values_list("version__linear_id", flat=True).distinct()}
        for issue in issues:
            if issue.id in needed and issue.id not in once_linked and not tasks[issue.identifier]:
                task, is_new = _task_for(writer, issue, settings)
                tasks[issue.identifier].append(task)
                new |= {task.id} if is_new else set()
        ids = {identifier: some[0].id for identifier, some in tasks.items() if some}
        news: list[Synced] = []
        for issue in issues:
            version = _record_version(writer, issue)
            for task in tasks[issue.identifier]:
                if not is_finished(task):
                    news += _update_task(writer, task, version, settings, ids, task.id in new)
        return news


def needed_by(issues: list[Issue], settings: Linear) -> list[IssueRef]:
    """Return the issues that are for agents, and the open parents and blockers that they show."""
    by_id = {issue.id: issue for issue in issues}
    needed: list[IssueRef] = [issue for issue in issues if _is_for_agents(issue, settings)]
    seen = {ref.id for ref in needed}
    for ref in needed:  # It grows as it goes.
        for other in _parent_and_blockers(by_id[ref.id]) if ref.id in by_id else ():
            if other.is_open and other.id not in seen:
                seen.add(other.id)
                needed.append(other)
    return needed


def _is_for_agents(issue: Issue, settings: Linear) -> bool:
    is_labelled = settings.label.lower() in map(str.lower, issue.labels)
    return is_labelled and issue.team.lower() in map(str.lower, settings.teams) and issue.is_open


def _parent_and_blockers(issue: Issue) -> list[IssueRef]:
    return [*filter(None, [issue.parent]), *issue.blockers]


def _task_for(writer: Writer, issue: Issue, settings: Linear) -> tuple[Task, bool]:
    """Find or create the issue's task, and return it with whether it is new.

    A task that was imported from Linear's CSV has the issue's id and title.
    """
    given = _fields_from(issue, settings, {})
    same = Task.objects.filter(
        key=sort_key(issue.identifier), title=given["title"], external_ref=""
    )
    reference = issue.url if issue_in(issue.url) == issue.identifier else issue.identifier
    if task := same.first():
        edit(writer, task, {"external_ref": reference}, reason=_REASON)
        return task, False
    definition = cast(Definition, given | {"external_ref": reference})
    return create_task(writer, task_id_for_issue(issue.identifier), definition), True


def _fields_from(issue: Issue, settings: Linear, ids: dict[str, str]) -> dict[str, Any]:
    """Return a task's fields as Linear would have them. `ids` has each issue's task."""
    labels = [name[:TAG_LIMIT] for name in issue.labels if name.lower() != settings.label.lower()]
    fields = {
        "title": issue.title[:TITLE_LIMIT] or issue.identifier,
        "notes": f"{_WHOSE.format(issue.identifier)}\n\n{issue.quoted}".strip(),
        "kind": "bug" if "bug" in map(str.lower, labels) else "task",
        "priority": issue.priority,
        "tags": list(dict.fromkeys(labels)),
        "role": "" if _is_for_agents(issue, settings) else _KEPT_FROM_AGENTS,
        "parent": ids.get(issue.parent.identifier) if issue.parent else None,
        "dependencies": [ids[ref.identifier] for ref in issue.blockers if ref.identifier in ids],
    }
    return cast(dict[str, Any], cleaned(fields, issue.identifier))


def _record_version(writer: Writer, issue: Issue) -> IssueVersion:
    last = latest_issue_version(issue.identifier)
    content = cleaned(to_builtins(issue), issue.identifier)
    if last and last.content == content:
        return last
    return writer.append(
        IssueVersion(identifier=issue.identifier, linear_id=issue.id, content=content)
    )


def _update_task(
    writer: Writer,
    task: Task,
    version: IssueVersion,
    settings: Linear,
    ids: dict[str, str],
    is_new: bool,
) -> Iterator[Synced]:
    issue = issue_of(version)
    given, is_for_agents = _fields_from(issue, settings, ids), _is_for_agents(issue, settings)
    is_held_back = is_for_agents and _is_held_back(task, issue)
    if is_for_agents and not is_held_back:
        _end_block_of_import(writer, task)
    links = IssueLink.objects.filter(task=task, version__identifier=version.identifier)
    last = links.order_by("id").last()
    is_imported = last.is_imported if last else is_new
    if not is_imported:  # It is described here, and only stops being handed out.
        given = {"role": _KEPT_FROM_AGENTS if issue.is_cancelled else ""}
    if is_held_back:
        given["role"] = _KEPT_FROM_AGENTS
    if last and (last.version_id, last.given) == (version.id, given):
        return
    unlinked: dict[str, Any] = (
        given | {"role": task.role, "parent": None, "dependencies": []} if is_new else {"role": ""}
    )
    kept = _apply_changes(writer, task, last.given if last else unlinked, given)
    writer.append(
        IssueLink(
            task=task,
            version=version,
            state=issue.state,
            is_cancelled=issue.is_cancelled,
            is_held_back=is_held_back,
            is_imported=is_imported,
            given=given,
        )
    )
    is_under_way = task.status != TODO or bool(task.owner)
    if is_under_way and last and (text := _news_for_holder(issue_of(last.version), issue)):
        writer.append(Handoff(task=task, to=task.owner or COORDINATOR, payload=text))
    if is_new:
        yield Synced(task.id, "added", f"from Linear: {task.title}")
    elif issue.is_done and is_imported and not is_under_way and _close(writer, task):
        yield Synced(
            task.id, "closed", f"{issue.identifier} is {issue.state}, and nobody began it here"
        )
    else:
        own = f". It keeps the {', '.join(kept)} that it was given here" if kept else ""
        yield Synced(task.id, "issue", f"{issue.identifier} is {issue.state}{own}")


def _is_held_back(task: Task, issue: Issue) -> bool:
    """Return whether the issue's state keeps its task from agents."""
    if issue.state_type == "started":  # An agent's own branch starts the issue too.
        return not StatusChange.objects.filter(task=task, new=IN_PROGRESS).exists()
    return issue.is_unplanned


def _end_block_of_import(writer: Writer, task: Task) -> None:
    """Put back a task that an import blocked because its issue was not ready then."""
    moves = StatusChange.objects.filter(task=task)
    if task.status == BLOCKED and moves.latest("id").reason.startswith(IMPORTED_AS_BLOCKED):
        writer.append(StatusChange(task=task, old=BLOCKED, new=TODO, reason=_REASON))
        task.status, task.updated_at = TODO, writer.now
        writer.save(task)


def _apply_changes(
    writer: Writer, task: Task, old: dict[str, Any], new: dict[str, Any]
) -> list[str]:
    """Make Linear's changes to the task, and return the fields where an edit made here won."""
    row, kept = task_row(task), []
    for name in (name for name in new if new[name] != old[name]):
        here, value = getattr(row, name), new[name]
        if isinstance(here, list):
            gone, added = {*old[name]} - {*value}, [item for item in value if item not in old[name]]
            value = list(dict.fromkeys(item for item in (*here, *added) if item not in gone))
        elif name == "notes" and here.startswith(f"{old[name]}\n"):
            # Otherwise a note that was appended here would freeze what Linear asks for.
            value += here.removeprefix(old[name])
        elif here not in (old[name], value):
            kept.append(name)
            continue
        try:
            with transaction.atomic():
                edit(writer, task, {name: value}, reason=_REASON)
        except Refusal as refusal:  # such as a loop, which Linear allows
            task.refresh_from_db()
            warn(f"{task.id} did not get its {name} from Linear. {refusal.message}")
    return kept


def _close(writer: Writer, task: Task) -> bool:
    """Close an untouched task past every gate, as an import would, and return whether it closed.

    No agent worked on the task, so there is nothing to prove.
    """
    is_untouched = not StatusChange.objects.filter(task=task).exclude(old="").exists()
    if (
        not is_untouched
        or task.children.filter(closed_at=None).exists()
        or DONE not in current_config().states.terminal
    ):
        return False
    writer.append(StatusChange(task=task, old=task.status, new=DONE, reason=IMPORTED))
    task.status, task.updated_at, task.closed_at = DONE, writer.now, writer.now
    writer.save(task)
    return True


def _news_for_holder(old: Issue, new: Issue) -> str:
    """Return what to tell a task's holder when its issue changes.

    Some changes are no news, such as the state that the holder's own branch brought about.
    """
    name, said = new.identifier, {comment.id: comment.text for comment in old.comments}
    since = old.comments[0].created_at if old.comments else None
    blockers = {blocker.id for blocker in old.blockers}
    lines = unified_diff(
        old.description.splitlines(), new.description.splitlines(), n=1, lineterm=""
    )
    has_moved = new.is_open != old.is_open or (new.is_unplanned and new.state != old.state)
    parts = [
        f"{name} is now {new.state} in Linear." if has_moved else "",
        quotation(f"{name} has a new title", new.title) if new.title != old.title else "",
        quotation(f"These lines of the description of {name} changed", "\n".join([*lines][2:])),
        *(
            quotation(f"{name} is now blocked by {blocker.identifier}", blocker.title)
            for blocker in new.blockers
            if blocker.is_open and blocker.id not in blockers
        ),
        # An older comment comes back into view when a later one is deleted.
        *(
            comment.quoted
            for comment in new.comments
            if said.get(comment.id) != comment.text and (not since or comment.created_at >= since)
        ),
    ]
    return "\n\n".join(filter(None, parts))[:LONGEST_MESSAGE]
