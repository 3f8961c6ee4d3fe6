"""`/review-waits/`: whether each reviewer has been told, and how long ago."""

from collections import Counter

from django.http import HttpRequest

from fairway_site.dashboard.filters import select
from fairway_site.dashboard.page import Context, page, paged
from notifications.waits.detail import list_review_waits
from notifications.waits.structs import ReviewWait, WaitState
from tasks.workspace.current import current_config


@page("review_waits.html")
def review_waits(request: HttpRequest) -> Context:
    config = current_config()
    waits = list_review_waits(limit=0).items
    domain = select(request, "domain", (wait.domain for wait in waits))
    waits = [wait for wait in waits if not domain.chosen or config.same(wait.domain, domain.chosen)]
    counts = Counter(tab for wait in waits for tab in _tabs(wait))
    state = request.GET.get("state", "").lower()
    return {
        "page": paged(request, [wait for wait in waits if state in ("", *_tabs(wait))]),
        "selects": [domain],
        "total": len(waits),
        "states": [(state, counts[state]) for state in WaitState if state != WaitState.CANCELLED],
        "chosen_state": state,
    }


def _tabs(wait: ReviewWait) -> set[WaitState]:
    """A wait in any state can be stale too."""
    return {wait.state, WaitState.STALE} if wait.stale else {wait.state}
