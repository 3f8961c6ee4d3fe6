"""Claude Code's task list: a folder with a JSON file for each task."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tasks.importers.record import Record, by_plain_name, items_of, record_of, text_of
from tasks.importers.source import Source, check_total_size, in_natural_order

# `activeForm` is the subject again, as a spinner shows it.
_HANDLED = {"id", "subject", "blockedby", "blocks", "activeform"}


def recognises(source: Source) -> bool:
    documents = (replace(source, path=file).document for file in _files(source.path))
    return any("subject" in by_plain_name(document) for document in documents)


def read(source: Source) -> Iterator[Record]:
    if not (files := _files(source.path)):
        raise source.unreadable("expected a folder of Claude Code's task files, such as 1.json")
    check_total_size(source, files)
    records = []
    blockers = defaultdict[str, list[str]](list)
    for file in files:
        task = replace(source, path=file).document
        keys = by_plain_name(task)
        if "subject" not in keys or keys.get("status") == "deleted":
            yield Record(file.name, skipped="deleted" if "subject" in keys else "not a task")
            continue
        task_id = source.prefixed(text_of(keys.get("id")) or file.stem)
        record = record_of(file.name, task.items(), _HANDLED)
        record.fields |= {"id": [task_id], "title": [keys["subject"]]}
        record.fields["external_ref"] = [source.origin]
        blockers[task_id] += map(source.prefixed, items_of("dependencies", [keys.get("blockedby")]))
        for other in items_of("dependencies", [keys.get("blocks")]):
            blockers[source.prefixed(other)].append(task_id)
        record.fields["dependencies"] = [blockers[task_id]]  # Later files may add to this list.
        records.append(record)
    yield from records


def _files(folder: Path) -> list[Path]:
    return in_natural_order(folder.glob("[!.]*.json"))
