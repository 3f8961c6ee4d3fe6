"""Making the items of a plan wait for those before them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby

from tasks.importers.record import Record

# Two groups of parallel items need a dependency for each pair. If both are larger than this, the
# second group's first item waits for the first group, and the others wait for that item.
MOST_IN_A_GROUP = 20


def put_in_order(
    records: Iterable[Record], parallel: Collection[Record] = (), apart: Collection[Record] = ()
) -> None:
    """Make each record wait for the earlier ones that have the same parent.

    Neighbours that are `parallel` do not wait for each other. Those `apart` are not made to wait.
    """
    children = defaultdict[Record | None, list[Record]](list)
    for record in records:
        children[record.nested_in].append(record)
    for siblings in children.values():
        _chain(_steps(siblings, lambda record: record in parallel and record not in apart), apart)


def _chain(steps: Iterable[list[Record]], apart: Collection[Record]) -> None:
    """Make each step wait for the step before it, and through that for all the earlier steps.

    A step that is done holds nothing up, so the next also waits for the last one that is not.
    """
    previous: list[Record] = []
    unfinished: list[Record] = []
    aside: list[Record] = []
    for step in steps:
        if step[0] in apart:
            aside += step
            continue
        waiting = [record for record in step if not record.is_done]
        passed_over = unfinished if all(record.is_done for record in previous) else []
        for record in step:
            record.after += previous
            record.fields.setdefault("dependencies", [])
        is_large = min(len(waiting), len(passed_over)) > MOST_IN_A_GROUP
        for record in waiting:
            record.after += waiting[:1] if is_large and record is not waiting[0] else passed_over
            record.after += aside
        previous, unfinished, aside = step, waiting or unfinished, [] if waiting else aside


def _steps(siblings: list[Record], is_parallel: Callable[[Record], bool]) -> Iterator[list[Record]]:
    """Yield each run of parallel items as one step, and any other item as a step by itself."""
    for together, records in groupby(siblings, is_parallel):
        group = list(records)
        yield from [group] if together else ([record] for record in group)
