"""`/catch-up/`: the morning's summary, from this browser's last visit on."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils.cache import patch_vary_headers

from fairway_site.dashboard.page import Context, asks_git, from_htmx, page
from notifications.reports.catch_up import (
    USUAL_PERIOD,
    parse_since,
    summary_since,
    with_the_last_night,
)
from notifications.reports.upstream import has_moved_since_sync, upstream_of_main
from tasks.core import times
from tasks.core.errors import Refusal
from tasks.records.reviews import signature
from tasks.workspace.current import current_workspace

PER_SECTION = 20
PERIODS = {"12h": "12 hours", "24h": "24 hours", "7d": "7 days"}
# Loads of the page that are closer together than this are one visit, and show one period.
BETWEEN_VISITS = timedelta(hours=4)


class Visit(NamedTuple):
    since: datetime  # the start of the period that it shows
    loaded_at: datetime  # the last time. A live refresh does not count, as nobody may be looking.


def catch_up_page(request: HttpRequest) -> HttpResponse:
    response = _summary(request)
    if response.status_code == 200 and not from_htmx(request) and "since" not in request.GET:
        value = "_".join(str(moment.timestamp()) for moment in _this_visit(request))
        response.set_cookie(_cookie(), value, timedelta(days=365), httponly=True, samesite="Lax")
    patch_vary_headers(response, ["Cookie"])
    return response


@page("catch_up.html")
def _summary(request: HttpRequest) -> Context:
    typed = request.GET.get("since", "")
    try:
        since = parse_since(typed) if typed else with_the_last_night(_this_visit(request).since)
    except ValueError as error:
        raise Refusal("usage", f"{error}.") from None
    summary = summary_since(since, limit=0 if request.GET.get("all") else PER_SECTION)
    return {"summary": summary, "periods": PERIODS, "chosen": typed}


@asks_git
@page("catch_up_upstream.html")
def upstream(request: HttpRequest) -> Context:
    return {"upstream": upstream_of_main()}


@asks_git
@page("catch_up_moved.html")
def moved(request: HttpRequest) -> Context:
    return {"needs_sync": has_moved_since_sync()}


def _this_visit(request: HttpRequest) -> Visit:
    now = times.now()
    if not (last := _last_visit(request)):
        return Visit(now - USUAL_PERIOD, now)
    goes_on = from_htmx(request) or now - last.loaded_at < BETWEEN_VISITS
    return Visit(last.since if goes_on else last.loaded_at, now)


def _last_visit(request: HttpRequest) -> Visit | None:
    with suppress(ValueError, OverflowError, OSError):
        stamps = request.COOKIES.get(_cookie(), "").split("_")
        since, loaded_at = (datetime.fromtimestamp(float(stamp), UTC) for stamp in stamps)
        if since <= loaded_at <= times.now():
            return Visit(since, loaded_at)
    return None


def _cookie() -> str:
    """Dashboards on one host share their cookies, whatever their ports."""
    return f"fairway-visits-{signature(current_workspace().root)}"
