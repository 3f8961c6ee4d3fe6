"""`--in-order`: making each item wait for those before it, with few dependencies."""

from collections.abc import Collection, Iterator
from itertools import groupby

from tasks.config import DONE
from tasks.importers.record import Record

# Two groups of parallel items need a dependency for each pair. If both are larger than this, the
# second group's first item waits for the first group, and the others wait for that item.
MOST_IN_A_GROUP = 20


def is_done(record: Record) -> bool:
    return record.fields["status"] == [DONE]


def put_in_order(siblings: list[Record], parallel: Collection[Record]) -> None:
    """Each step waits for the step before it, and through that for all the earlier ones.

    A step that is done holds nothing up, so the next also waits for the last one that is not.
    """
    previous: list[Record] = []
    unfinished: list[Record] = []
    for step in _steps(siblings, parallel):
        waiting = [record for record in step if not is_done(record)]
        passed_over = unfinished if all(map(is_done, previous)) else []
        for record in step:
            record.after += previous
            record.fields.setdefault("dependencies", [])
        is_large = min(len(waiting), len(passed_over)) > MOST_IN_A_GROUP
        for record in waiting:
            record.after += waiting[:1] if is_large and record is not waiting[0] else passed_over
        previous, unfinished = step, waiting or unfinished


def _steps(siblings: list[Record], parallel: Collection[Record]) -> Iterator[list[Record]]:
    """Parallel neighbours are one step, and any other item is a step by itself."""
    for together, records in groupby(siblings, parallel.__contains__):
        group = list(records)
        yield from [group] if together else ([record] for record in group)
