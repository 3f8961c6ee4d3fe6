"""Fairway's own YAML or JSON: a list of tasks, alone or under `tasks`."""

from collections.abc import Iterator

from tasks.importers.ralph import read_passes
from tasks.importers.record import Record, as_list, by_plain_name, entries, record_of
from tasks.importers.source import Source

# `list --json` prints the seat, but that names a worktree or session that an import leaves behind.
# Checks are commands, which no other format may set, so they are read apart.
_IGNORED = {"seat", "checks", "passes"}


def read(source: Source) -> Iterator[Record]:
    is_json = source.path.suffix.lower() == ".json"
    document = source.document if is_json else source.parse_yaml(source.unix_text)
    keys = by_plain_name(document)
    # `items` is where `list --json` puts them.
    tasks = keys.get("tasks", keys.get("items", document))
    if not isinstance(tasks, list):
        raise source.not_a("expected a list of tasks, alone or under the key `tasks`")
    for number, task in enumerate(tasks, 1):
        record = record_of(f"task {number}", entries(task), _IGNORED)
        read_passes(record, task)
        if checks := by_plain_name(task).get("checks"):
            record.fields["checks"] = [as_list(checks)]
        yield record
