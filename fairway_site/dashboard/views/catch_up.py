"""`/catch-up/`: what needs the reader, and what has happened since this browser's last visit."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from django.http import HttpRequest, HttpResponse
from django.utils.cache import patch_vary_headers

from fairway_site.dashboard.page import Context, from_htmx, page
from notifications.reports.catch_up import DEFAULT_SINCE, catch_up, parse_since
from tasks.core import times
from tasks.core.errors import Refusal
from tasks.records.reviews import signature
from tasks.workspace.current import current_workspace

PER_SECTION = 20
PERIODS = {"12h": "12 hours", "24h": "24 hours", "7d": "7 days"}


def catch_up_page(request: HttpRequest) -> HttpResponse:
    """A cookie has the times of the last two visits, since an open page stays with the earlier."""
    response = _summary(request)
    if response.status_code == 200 and not from_htmx(request) and "since" not in request.GET:
        visits = [*_visits(request)[-1:], times.now()]
        value = "_".join(str(visit.timestamp()) for visit in visits)
        response.set_cookie(_cookie(), value, timedelta(days=365), httponly=True, samesite="Lax")
    patch_vary_headers(response, ["Cookie"])
    return response


@page("catch_up.html")
def _summary(request: HttpRequest) -> Context:
    visits, typed = _visits(request), request.GET.get("since", "")
    earlier = visits[:-1] if from_htmx(request) else visits
    last_visit = earlier[-1] if earlier and not typed else None
    try:
        since = last_visit or parse_since(typed or DEFAULT_SINCE)
    except ValueError as error:
        raise Refusal("usage", f"{error}.") from None
    summary = catch_up(since, limit=PER_SECTION)
    return {"summary": summary, "last_visit": last_visit, "periods": PERIODS, "chosen": typed}


def _cookie() -> str:
    """Dashboards on one host share their cookies, whatever their ports."""
    return f"fairway-visits-{signature(current_workspace().root)}"


def _visits(request: HttpRequest) -> list[datetime]:
    with suppress(ValueError, OverflowError, OSError):
        stamps = request.COOKIES.get(_cookie(), "").split("_")
        return [min(datetime.fromtimestamp(float(stamp), UTC), times.now()) for stamp in stamps]
    return []
