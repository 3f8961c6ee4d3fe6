"""The one loader: it checks what a reader yields, links it and writes it, all or nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import Any

from msgspec import Struct

from tasks.actors import Actor
from tasks.errors import Refusal
from tasks.git import remembering
from tasks.importers import storing
from tasks.importers.dates import DateOrder, order_shown_by
from tasks.importers.draft import Draft, written_dates
from tasks.importers.formats import PLANS, READERS, Format, check_options, detect, locate
from tasks.importers.linking import assign_ids, link
from tasks.importers.plan_ids import assign_plan_ids
from tasks.importers.record import Record, plain
from tasks.importers.source import Source
from tasks.importers.statuses import translate
from tasks.importers.values import quoted, text_of
from tasks.models import Task
from tasks.privacy import mask
from tasks.store.connection import snapshot
from tasks.store.transaction import write
from tasks.workspace import current_config

# Goes through the items of a step, which it is told the name of.
Progress = Callable[[Sequence[Any], str], Iterable[Any]]


class ImportNotice(Struct):
    record: str
    message: str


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


@remembering()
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
        translate(records, source.statuses, states)
        date_order = date_order or order_shown_by(written_dates(records))
        drafts = _drafts(source, progress(records, "Checking"), states, date_order)
    except RecursionError:
        raise source.unreadable("its values are nested too deep") from None

    with nullcontext() if dry_run else write(actor) as writer, snapshot():
        stored = dict(Task.objects.order_by("key").values_list("id", "title"))
        remarks = {}
        if source_format in PLANS:
            remarks = assign_plan_ids(source, drafts, by_title=source_format is Format.MARKDOWN)
        else:
            assign_ids(drafts, stored)
        new = [draft for draft in drafts if draft.id not in stored]
        known = [draft for draft in drafts if draft.id in stored]
        link(drafts if update else new, drafts, stored)
        changes = list(storing.changes(known)) if update else []
        if writer:
            storing.create(writer, progress(new, "Creating"))
            storing.update(writer, progress(changes, "Updating"))

    for draft in [] if update else known:
        draft.warnings = _left_alone(draft, stored[draft.id])
    skipped = [record for record in records if record.skipped]
    warnings = [(draft.id, message) for draft in drafts for message in draft.warnings]
    warnings += remarks.items()
    warnings += [(quoted(one.where)[1:-1], text) for one in skipped for text in one.warnings]
    return Imported(
        format=source_format,
        dry_run=dry_run,
        created=len(new),
        updated=len(changes),
        unchanged=len(known) - len(changes),
        skipped=len(skipped),
        skip_reasons=dict(Counter(record.skipped for record in skipped)),
        warnings=[ImportNotice(record, mask(message)) for record, message in warnings],
    )


def _drafts(
    source: Source, records: Iterable[Record], states: dict[str, str], order: DateOrder | None
) -> list[Draft]:
    """A draft of each record that is a task. The others are marked as skipped."""
    drafts = []
    for record in records:
        if record.skipped:
            continue
        if not text_of([record.fields.get("id"), record.fields.get("title")]).strip():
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


def _left_alone(draft: Draft, stored_title: str) -> list[str]:
    """Nothing of the record was used, so its one warning is that it may be another task."""
    if draft.definition["title"] == stored_title:
        return []
    return [
        f"The store has this id with another title, so {quoted(draft.definition['title'])} was "
        "not imported. --update would overwrite the stored one."
    ]
