"""Catching up: the reader's decisions from the plan, and then what happened."""

from datetime import datetime

from notifications.catch_up import happenings
from notifications.catch_up.structs import CatchUp, Happening, Section
from notifications.plan.selectors import coordinator_plan
from tasks import times
from tasks.names import COORDINATOR, OPERATOR
from tasks.store.connection import snapshot
from tasks.structs import listing
from tasks.workspace import current_config

DEFAULT_SINCE = "12h"
PER_SECTION = 5
NAMED = 12


def parse_since(text: str) -> datetime:
    """Raises ValueError."""
    if (since := times.parse_time(text, past=True)) > times.now():
        raise ValueError(f"{text!r} is in the future")
    return since


@snapshot()
def catch_up(since: datetime, reader: str = "", *, limit: int = PER_SECTION) -> CatchUp:
    """`limit` is for each section. Decisions get twice that."""
    config, plan = current_config(), coordinator_plan(limit=0)
    reader = COORDINATOR if reader in ("", OPERATOR) else reader
    decisions = [item for item in plan.items if config.same(item.owner, reader)]
    folds, stuck = [], []
    if config.same(reader, COORDINATOR):
        shown = [item for item in plan.items if not item.folded]
        decisions = [item for item in shown if item.decision]
        stuck = [item for item in shown if not item.decision and (item.failed or item.stale)]
        folds = plan.folds

    def section(found: list[Happening]) -> Section:
        first = listing(found, limit)
        more = dict.fromkeys(one.task_id for one in found[len(first.items) :])
        return Section(first.items, first.total, first.truncated, list(more)[:NAMED])

    return CatchUp(
        since=since,
        reader=reader,
        decisions=listing(decisions, 2 * limit),
        folds=folds,
        stuck=listing(stuck, limit),
        landed=section(happenings.landed(since)),
        reverted=section(happenings.reverted(since)),
        sent_back=section(happenings.sent_back(since)),
        failed=section(happenings.failed(since)),
        overridden=section(happenings.overridden(since)),
        closed=section(happenings.closed(since)),
        added=section(happenings.added(since)),
        under_way=section(happenings.under_way(plan.items)),
        loosened=happenings.loosened(since),
    )
