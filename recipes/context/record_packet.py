"""Recording what a packet asks for, so that `scope check` and `merge-ready` hold the task to it."""

from collections.abc import Sequence

from tasks.core.errors import warn
from tasks.models import RecordedPacket
from tasks.records.backlog import get_task
from tasks.records.facts import recorded_packs
from tasks.store.transaction import write
from tasks.work.scope import boundaries
from tasks.workspace.actors import Actor


def record_packet(
    actor: Actor, task_id: str, *, owned: Sequence[str], must_not_touch: Sequence[str], pack: str
) -> int:
    packet = RecordedPacket(
        owned=[entry for entry in owned if entry.strip()],
        must_not_touch=[entry for entry in must_not_touch if entry.strip()],
        regression_pack=pack,
    )
    with write(actor) as writer:
        packet.task = get_task(task_id)
        return writer.append(packet).id


def warn_if_unchecked(
    task_id: str, *, owned: Sequence[str], must_not_touch: Sequence[str], pack: str
) -> None:
    """Say so if a packet asks for more than the task and its recorded packets already do."""
    task = get_task(task_id)
    limits = boundaries(task)
    forbidden = {entry for one in limits for entry in one.must_not_touch}
    unchecked = []
    if set(must_not_touch) - forbidden or (owned and all(one.owned != owned for one in limits)):
        unchecked.append("boundary")
    if pack and pack not in recorded_packs(task):
        unchecked.append("regression pack")
    if unchecked:
        warn(f"Nothing will check this packet's {' or '.join(unchecked)}. Add --record for that.")
