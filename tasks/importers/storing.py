"""Writing drafts: new tasks with their history, and changed definitions."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec import to_builtins

from tasks.backlog.selectors import task_rows
from tasks.config import IN_PROGRESS, TODO
from tasks.contract.guards import guard_edit
from tasks.contract.holders import contributors_of
from tasks.contract.rules import POINTERS, TERMS
from tasks.importers.draft import Draft
from tasks.models import Dependency, FieldChange, Holding, StatusChange, Tag, Task
from tasks.models.task import IMPORTED
from tasks.names import sort_key
from tasks.store.bulk import Inserter
from tasks.store.transaction import Writer
from tasks.workspace import current_config

_BATCH = 500


class Change(NamedTuple):
    task_id: str
    old: dict[str, Any]
    new: dict[str, Any]


class _Move(NamedTuple):
    date: datetime
    task_id: str
    old: str
    new: str
    reason: str


def create(writer: Writer, drafts: Iterable[Draft]) -> None:
    terminal = current_config().states.terminal
    moves: list[_Move] = []
    # Not `save_all`, which would scan all the text again: a draft's is already checked and masked.
    with Inserter() as inserter:
        for draft in drafts:
            values = draft.final_definition()
            dates = _dates(draft, writer.now, finished=draft.status in terminal)
            own = {"id": draft.id, "key": sort_key(draft.id), "status": draft.status}
            own |= {"owner": draft.owner, "closed_commit": draft.closed_commit}
            inserter.add(Task, own | dates | _columns(values))
            _add_lists(inserter, draft.id, values)
            moves += _moves(draft, dates)
    writer.append_all(
        StatusChange(task_id=task_id, old=old, new=new, reason=reason, created_at=date)
        for date, task_id, old, new, reason in sorted(moves, key=lambda move: move.date)
    )


def changes(drafts: list[Draft]) -> Iterator[Change]:
    """How the stored tasks' definitions differ from these drafts of them."""
    for start in range(0, len(drafts), _BATCH):
        batch = {draft.id: draft.final_definition() for draft in drafts[start : start + _BATCH]}
        for task in task_rows(Task.objects.filter(id__in=batch).order_by("key")):
            new = {name: one for name, one in batch[task.id].items() if one != getattr(task, name)}
            if new:
                yield Change(task.id, {name: getattr(task, name) for name in new}, new)


def update(writer: Writer, changed: Iterable[Change]) -> None:
    history = []
    held = {*Task.objects.exclude(owner="").values_list("id", flat=True)}
    held |= {*Holding.objects.values_list("task", flat=True)}
    with Inserter() as inserter:
        for task_id, old, new in changed:
            hiding = _guarded(writer, task_id, new) if task_id in held else set()
            if "commit" in new:
                Task.objects.filter(id=task_id).update(fork="")
            Task.objects.filter(id=task_id).update(updated_at=writer.now, **_columns(new))
            if "dependencies" in new:
                Dependency.objects.filter(task=task_id).delete()
            if "tags" in new:
                Tag.objects.filter(task=task_id).delete()
            _add_lists(inserter, task_id, new)
            history += [
                FieldChange(
                    task_id=task_id,
                    field=name,
                    old=to_builtins(old[name]),
                    new=to_builtins(value),
                    reason=IMPORTED,
                    hides_commits=name in hiding,
                )
                for name, value in new.items()
            ]
    writer.append_all(history)


def _guarded(writer: Writer, task_id: str, new: dict[str, Any]) -> set[str]:
    """Git cannot be asked here, so a holder that moves its branch is taken to hide commits."""
    if not new.keys() & {*TERMS, *POINTERS}:
        return set()
    task = Task.objects.get(id=task_id)
    hiding = (
        new.keys() & POINTERS
        if task.branch and contributors_of(task).include(writer.actor)
        else set()
    )
    guard_edit(writer.actor, task, new, hiding)
    return hiding


def _columns(values: dict[str, Any]) -> dict[str, Any]:
    return {
        "parent_id" if name == "parent" else name: value
        for name, value in values.items()
        if name not in ("dependencies", "tags")
    }


def _add_lists(inserter: Inserter, task_id: str, values: dict[str, Any]) -> None:
    for other in values.get("dependencies", ()):
        inserter.add(Dependency, {"task_id": task_id, "depends_on_id": other})
    for name in values.get("tags", ()):
        inserter.add(Tag, {"task_id": task_id, "name": name})


def _dates(draft: Draft, now: datetime, *, finished: bool) -> dict[str, datetime]:
    """The source's dates, in an order that can have happened. A missing one is its neighbour's."""
    given = {name: min(date, now) for name, date in draft.dates.items()}
    created = given.get("created_at") or min(given.values(), default=now)
    given = {name: max(date, created) for name, date in given.items()}
    latest = max(given.values(), default=now)
    dates = {"created_at": created, "updated_at": latest}
    if finished:
        dates["closed_at"] = given.get("closed_at", latest)
    if draft.status != TODO and "claimed_at" in given:
        dates["claimed_at"] = min(given["claimed_at"], dates.get("closed_at", latest))
    return dates


def _moves(draft: Draft, dates: dict[str, datetime]) -> Iterator[_Move]:
    entered = {TODO: dates["created_at"]}
    if "claimed_at" in dates:
        entered[IN_PROGRESS] = dates["claimed_at"]
    entered.setdefault(draft.status, dates.get("closed_at", dates["updated_at"]))
    for old, new in pairwise(["", *entered]):
        reason = draft.status_reason if new == draft.status else IMPORTED
        yield _Move(entered[new], draft.id, old, new, old and reason)
