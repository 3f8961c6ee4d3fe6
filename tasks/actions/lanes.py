"""Creating and changing lanes."""

import re

from tasks import git
from tasks.actions.guards import guard_edit, hiding_fields
from tasks.core.errors import Refusal, warn
from tasks.core.names import NAME_LENGTH, check_name, numbered
from tasks.models import FieldChange, Lane, Task
from tasks.records.backlog import get_task, unfinished
from tasks.records.lanes import LaneRow, base_of, get_lane, lane_of, working_branch
from tasks.records.trackers import issue_in
from tasks.store.transaction import Writer, write
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_config


def set_lane(
    actor: Actor,
    lane_id: str,
    *,
    branch: str | None = None,
    base: str | None = None,
    intent: str | None = None,
    feature: str | None = None,
    issue: str | None = None,
) -> LaneRow:
    """Set the fields given. A new lane takes the current branch, if that has no lane."""
    check_name(lane_id, "lane")
    git.check_ref(branch or "", "branch")
    git.check_ref(base or "", "base")
    if issue and not (issue := issue_in(typed := issue)):
        message = f"{typed[:80]!r} is no issue of Linear. Write it as ENG-123, or give its address."
        raise Refusal("invalid_issue", message)
    if issue and not current_config().linear:
        warn("The config has no [linear] table, so nothing will read that issue.")
    here = working_branch()
    members = unfinished().filter(lane__iexact=lane_id) if base is not None else []
    new = base or current_config().fairway.main_branch
    hiding = {task: hiding_fields(actor, task, {"base": new}) for task in members}
    with write(actor) as writer:
        if hiding and (old := base_of(lane_id)) != new:
            for task, fields in hiding.items():
                guard_edit(actor, task, {"base": new}, fields)
                change = FieldChange(task=task, field="base", old=old, new=new)
                change.hides_commits = bool(fields)
                writer.append(change)
        lane = Lane.objects.filter(id__iexact=lane_id).first()
        if not lane:
            free = not lane_of(here)
            lane = Lane(id=lane_id, branch=here if free else "", created_at=writer.now)
        values = {"branch": branch, "base": base, "intent": intent, "issue": issue}
        for field, value in values.items():
            if value is not None:
                setattr(lane, field, value)
        if feature is not None:
            lane.feature = get_task(feature) if feature else None
        _save(writer, lane)
        return get_lane(lane.id)


def join_lane(writer: Writer, lane_id: str, branch: str) -> str:
    """Return the id of the named lane, or else of the branch's. A missing lane is created."""
    lane = (Lane.objects.filter(id__iexact=lane_id) if lane_id else lane_of(branch)).first()
    if lane and (lane.branch or not branch):
        return lane.id
    lane = lane or Lane(id=lane_id or _free_id(branch), created_at=writer.now)
    lane.branch = branch
    _save(writer, lane)
    return lane.id


def rebind_lane(writer: Writer, task: Task, branch: str) -> str:
    """Return the lane of a task whose work has moved to `branch`.

    The task's lane goes along, unless other tasks stay in it.
    """
    lane = Lane.objects.filter(id__iexact=task.lane, branch=task.branch).first()
    staying = unfinished().filter(lane__iexact=task.lane).exclude(id=task.id)
    if not lane or lane_of(branch) or staying.exists():
        return join_lane(writer, "", branch)
    lane.branch = branch
    _save(writer, lane)
    return lane.id


def _save(writer: Writer, lane: Lane) -> None:
    lane.updated_at = writer.now
    writer.save(lane)
    writer.log("lane.updated", subject=lane.id)


def _free_id(branch: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9._-]", "-", branch).lstrip("._-")[: NAME_LENGTH - 4] or "lane"
    return next(name for name in numbered(stem) if not Lane.objects.filter(id__iexact=name))
