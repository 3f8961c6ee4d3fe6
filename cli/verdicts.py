"""Recording the verdict after every command that can have changed it, for the plan to read."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import Error as DatabaseError

from tasks.errors import Refusal, suggest, warn
from tasks.store.noting import Written, noting_writes


@contextmanager
def recording_verdicts() -> Iterator[None]:
    """Record the verdicts that the block's writes may have changed, also if it is then refused."""
    with noting_writes() as writes:
        try:
            yield
        except Refusal:
            _record(writes)
            raise
        _record(writes)


def _record(writes: list[Written]) -> None:
    """The command has done its work, so a failure here is only a warning."""
    if not writes:
        return
    from tasks.verdict.affected import affected_tasks  # Most commands get no further than this.

    try:
        if task_ids := affected_tasks(written.changed for written in writes):
            from tasks.sync import record_verdicts

            last = writes[-1]
            record_verdicts(last.actor, [task_id for task_id in task_ids if task_id != last.judged])
    except (Refusal, DatabaseError) as error:
        warn(f"The plan may be out of date until `{suggest('sync')}`. {error}")
