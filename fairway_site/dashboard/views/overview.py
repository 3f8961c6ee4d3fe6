"""`/`: what is stuck, on whom and for how long, and what to run about it."""

from collections import Counter
from datetime import timedelta

from django.http import HttpRequest

from fairway_site.dashboard.page import Context, page, paged
from notifications.reports.catch_up import last_night
from notifications.reports.decisions import OF_THE_MERGE, plan_with_decisions
from notifications.waits.ledger import waiting_tasks
from notifications.waits.structs import PlanItem
from tasks.core import times
from tasks.core.structs import listing
from tasks.records.activity import recent_activity
from tasks.records.backlog import unfinished
from tasks.records.crew import running_crew
from tasks.records.holders import Claim, claims_in_progress
from tasks.records.landings import last_sync
from tasks.workspace.actors import CREW_SEAT
from tasks.workspace.current import current_workspace

CLAIMS = 8
ACTIVITY = 16
SYNC_IS_OLD = timedelta(minutes=15)


@page("overview.html")
def overview(request: HttpRequest) -> Context:
    show, kind = request.GET.get("show", ""), request.GET.get("kind", "")
    plan, need_you = plan_with_decisions(waiting_tasks(), gather=not kind)
    counts = Counter(tile for item in plan.items for tile in _tiles(item))
    if show or kind:
        items = [
            item for item in plan.items if kind in ("", item.kind) and show in ("", *_tiles(item))
        ]
    else:
        items = [item for item in plan.items if not item.folded]
        # Work that only waits behind a decision comes after it.
        items.sort(key=lambda item: (_is_for_agents(item), _only_waits(item, need_you)))
    shown = paged(request, items)
    synced = last_sync()
    is_behind = not synced or times.now() - synced > SYNC_IS_OLD
    has_branches = current_workspace().git_dir and unfinished().exclude(branch="").exists()
    return {
        "run": last_night(),
        "needs_sync": is_behind and has_branches,
        "synced": synced,
        "page": shown,
        "for_you": [item for item in shown if not _is_for_agents(item)],
        "for_agents": [item for item in shown if _is_for_agents(item)],
        "folds": [] if show or kind else plan.folds,
        "show": show,
        "kind": kind,
        "counts": counts,
        "need_you": len(need_you),
        "total": plan.total,
        "stuck": counts["failed"] + counts["stale"],
        "claims": listing(_claims_at_work(), CLAIMS),
        "activity": recent_activity(ACTIVITY),
    }


def _claims_at_work() -> list[Claim]:
    """Return the claims in progress, latest first, without those of a crew that is not running."""
    claims = claims_in_progress(unfinished(), times.now())[::-1]
    others = [claim for claim in claims if not claim.seat.startswith(CREW_SEAT)]
    return claims if len(others) == len(claims) or running_crew() else others


def _tiles(item: PlanItem) -> list[str]:
    urgency = "failed" if item.failed else "stale" if item.stale else "waiting"
    return [urgency, "decision"] if item.decision else [urgency]


def _only_waits(item: PlanItem, need_you: set[str]) -> bool:
    return item.kind in OF_THE_MERGE and item.decision and item.task_id not in need_you


def _is_for_agents(item: PlanItem) -> bool:
    """Only a person can make a decision, or mend a delivery."""
    return not (item.decision or item.failed)
