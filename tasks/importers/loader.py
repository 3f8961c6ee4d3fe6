"""The one loader: it checks what a reader yields, links it and writes it, all or nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec import Struct, to_builtins

from tasks.actions.guards import guard_edit
from tasks.core.errors import Refusal
from tasks.core.names import sort_key
from tasks.core.privacy import mask
from tasks.core.text import a_few
from tasks.git import cached
from tasks.importers.dates import DateOrder, order_shown_by
from tasks.importers.draft import Draft, written_dates
from tasks.importers.formats import PLANS, READERS, check_options, detect, locate
from tasks.importers.ids import assign_ids, assign_plan_ids, spellings, titles_before_renaming
from tasks.importers.linking import link
from tasks.importers.record import Record, loose, plain, quoted, state_named, text_of
from tasks.importers.shape import Shape, shape_of
from tasks.importers.source import Format, Source
from tasks.models import Dependency, FieldChange, Holding, StatusChange, Tag, Task
from tasks.models.task import IMPORTED
from tasks.records.backlog import task_rows
from tasks.records.contract import POINTERS, TERMS
from tasks.records.holders import contributors_of
from tasks.store.bulk import Inserter
from tasks.store.connection import snapshot
from tasks.store.transaction import Writer, write
from tasks.workspace.actors import Actor
from tasks.workspace.config import IN_PROGRESS, TODO
from tasks.workspace.current import current_config

# Goes through the items of a step, which it is told the name of.
Progress = Callable[[Sequence[Any], str], Iterable[Any]]
_BATCH = 500


class ImportNotice(Struct):
    record: str
    message: str
    line: int | None  # in a Markdown plan or a BMAD file


class Imported(Struct):
    """The four counts add up to the records in the source."""

    format: Format
    dry_run: bool
    created: int
    updated: int
    unchanged: int
    skipped: int
    skip_reasons: dict[str, int]
    warnings: list[ImportNotice]
    shape: Shape | None  # It is always given, but was published as optional.


class _Change(NamedTuple):
    task_id: str
    old: dict[str, Any]
    new: dict[str, Any]


class _StatusStep(NamedTuple):
    date: datetime
    task_id: str
    old: str
    new: str
    reason: str


@cached()
def import_tasks(
    actor: Actor,
    source: Source,
    *,
    source_format: Format | None = None,
    date_order: DateOrder | None = None,
    update: bool = False,
    dry_run: bool = False,
    progress: Progress = lambda items, _step: items,
) -> Imported:
    source = locate(source)
    try:
        source_format = source_format or detect(source)
        check_options(source, source_format)
        records = source.limited(READERS[source_format](source))
        states = {plain(state): state for state in current_config().states.allowed}
        _apply_status_words(records, source.statuses, states)
        date_order = date_order or order_shown_by(written_dates(records))
        drafts = _drafts(source, progress(records, "Checking"), states, date_order)
    except RecursionError:
        raise source.unreadable("its values are nested too deep") from None

    with nullcontext() if dry_run else write(actor) as writer, snapshot():
        stored = dict(Task.objects.order_by("key").values_list("id", "title"))
        remarks, former = {}, titles_before_renaming()
        if source_format in PLANS:
            by_title = source_format is not Format.CLAUDE_TASKS
            remarks = assign_plan_ids(source, drafts, former, by_title=by_title)
        else:
            assign_ids(drafts, stored, former)
        new = [draft for draft in drafts if draft.id not in stored]
        known = [draft for draft in drafts if draft.id in stored]
        link(drafts if update else new, drafts, stored)
        changes = list(_changed_fields(known)) if update else []
        shape = shape_of(drafts, new, {change.task_id for change in changes})
        if writer:
            _create_tasks(writer, progress(new, "Creating"))
            update_definitions(writer, progress(changes, "Updating"))

    if not update:
        for draft in known:
            draft.record.warnings = _title_warnings(draft, stored[draft.id], former.get(draft.id))
        _warn_of_what_is_left_out(source, known, shape)
    skipped = [record for record in records if record.skipped]
    warnings = [notice for draft in drafts for notice in _notices(draft.id, draft.record)]
    warnings += [ImportNotice(task_id, remark, None) for task_id, remark in remarks.items()]
    for record in skipped:
        warnings += _notices(quoted(record.where)[1:-1], record)
    warnings += [
        ImportNotice(mask(source.path.name), text, line or None) for line, text in source.warnings
    ]
    return Imported(
        format=source_format,
        dry_run=dry_run,
        created=len(new),
        updated=len(changes),
        unchanged=len(known) - len(changes),
        skipped=len(skipped),
        skip_reasons=dict(Counter(record.skipped for record in skipped)),
        warnings=warnings,
        shape=shape,
    )


def _warn_of_what_is_left_out(source: Source, known: list[Draft], shape: Shape) -> None:
    """Warn if the source gives paths or acceptance to stored tasks that have none."""
    lacking = {"target_paths": {*shape.without_paths}, "acceptance": {*shape.without_acceptance}}
    behind = [
        draft.id
        for draft in known
        if any(draft.id in ids and draft.definition.get(name) for name, ids in lacking.items())
    ]
    if behind:
        message = f"It has paths or acceptance for {a_few(behind)}, which only --update brings in."
        source.warn(0, message)


def _notices(name: str, record: Record) -> Iterator[ImportNotice]:
    for message in record.warnings:
        yield ImportNotice(name, mask(message), record.lines.get(message) or record.line or None)


def _apply_status_words(
    records: list[Record], meanings: tuple[tuple[str, str], ...], states: dict[str, str]
) -> None:
    """Replace each word of `--status` with its state. `states` holds them by `plain` form."""
    for word, state in meanings:
        if not state_named(state, states):
            raise Refusal(
                "invalid_status",
                f"--status makes {quoted(word)} mean {quoted(state)}, which is not a state here. "
                f"The states are {', '.join(states.values())}.",
            )
    words = {loose(word): state for word, state in meanings}
    for record in records if words else ():
        for field in record.fields.keys() & {"status", "status_category", "resolution"}:
            record.fields[field] = [words.get(loose(text_of(v)), v) for v in record.fields[field]]


def _drafts(
    source: Source, records: Iterable[Record], states: dict[str, str], order: DateOrder | None
) -> list[Draft]:
    """Return a draft of each record that is a task, and mark the other records as skipped."""
    drafts = []
    for record in records:
        if record.skipped:
            continue
        if not (record.text("id") or record.text("title")):
            record.skipped = "no id or title"
            rest = text_of([*record.fields.values(), *(value for _label, value in record.extra)])
            shown = rest and f": {quoted(rest)}"
            record.warnings = [f"It has no id or title, so it was skipped{shown}."]
            continue
        try:
            drafts.append(Draft(record, states, order))
        except Refusal as refusal:
            refusal.message = f"{source.path}, {record.where}: {refusal.message}"
            raise
    return drafts


def _title_warnings(draft: Draft, stored_title: str, former_title: str | None) -> list[str]:
    """Return a warning if a record was left out, and the stored task has another title."""
    if draft.definition["title"] in spellings(stored_title, former_title):
        return []
    return [
        f"The store has this id with another title, so {quoted(draft.definition['title'])} was "
        "not imported. --update would overwrite the stored one."
    ]


def _create_tasks(writer: Writer, drafts: Iterable[Draft]) -> None:
    terminal = current_config().states.terminal
    steps: list[_StatusStep] = []
    # Not `save_all`, which would scan all the text again: a draft's is already checked and masked.
    with Inserter() as inserter:
        for draft in drafts:
            values = draft.final_definition()
            dates = _dates(draft, writer.now, finished=draft.status in terminal)
            own = {"id": draft.id, "key": sort_key(draft.id), "status": draft.status}
            own |= {"owner": draft.owner, "closed_commit": draft.closed_commit}
            inserter.add(Task, own | dates | _columns(values))
            _add_lists(inserter, draft.id, values)
            steps += _status_steps(draft, dates)
    writer.append_all(
        StatusChange(task_id=task_id, old=old, new=new, reason=reason, created_at=date)
        for date, task_id, old, new, reason in sorted(steps, key=lambda step: step.date)
    )


def _dates(draft: Draft, now: datetime, *, finished: bool) -> dict[str, datetime]:
    """Return the source's dates in an order that can have happened, with the gaps filled."""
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


def _status_steps(draft: Draft, dates: dict[str, datetime]) -> Iterator[_StatusStep]:
    entered = {TODO: dates["created_at"]}
    if "claimed_at" in dates:
        entered[IN_PROGRESS] = dates["claimed_at"]
    entered.setdefault(draft.status, dates.get("closed_at", dates["updated_at"]))
    for old, new in pairwise(["", *entered]):
        reason = draft.status_reason if new == draft.status else IMPORTED
        yield _StatusStep(entered[new], draft.id, old, new, old and reason)


def _changed_fields(drafts: list[Draft]) -> Iterator[_Change]:
    """Yield how the stored tasks' definitions differ from these drafts of them."""
    for start in range(0, len(drafts), _BATCH):
        batch = {draft.id: draft.final_definition() for draft in drafts[start : start + _BATCH]}
        for task in task_rows(Task.objects.filter(id__in=batch).order_by("key")):
            new = {
                name: value
                for name, value in batch[task.id].items()
                if value != getattr(task, name)
            }
            if new:
                yield _Change(task.id, {name: getattr(task, name) for name in new}, new)


def update_definitions(writer: Writer, changed: Iterable[_Change]) -> None:
    history = []
    held = {*Task.objects.exclude(owner="").values_list("id", flat=True)}
    held |= {*Holding.objects.values_list("task", flat=True)}
    with Inserter() as inserter:
        for task_id, old, new in changed:
            hiding = _guard_update(writer, task_id, new) if task_id in held else set()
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


def _guard_update(writer: Writer, task_id: str, new: dict[str, Any]) -> set[str]:
    """Refuse an edit that the actor may not make, and return the fields that hide commits.

    Git cannot be asked here, so a holder that moves its branch is taken to hide commits.
    """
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
