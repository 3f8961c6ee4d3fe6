"""What every page has: one snapshot of the store, the frame around it, and its error pages."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any

from django.core.paginator import Page, Paginator
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.shortcuts import render
from django.urls import is_valid_path
from django.utils.cache import patch_vary_headers
from django.utils.http import content_disposition_header

from fairway_site.dashboard.access import plain
from tasks.core.errors import Refusal
from tasks.core.suggestions import Placeholder
from tasks.records.attention import count_calls_for_a_person
from tasks.store.connection import snapshot, store_failure
from tasks.store.location import store_location
from tasks.store.version import NEWER_STORE, refuse_newer_store
from tasks.workspace.current import current_workspace, holding_the_config

PAGE_SIZE = 50

Context = dict[str, Any]
View = Callable[..., HttpResponse]

# Each page's URL name, which is also its icon, and its label.
NAVIGATION = {
    "Now": {"overview": "Overview", "catch-up": "Catch up", "queue": "Queue", "agents": "Agents"},
    "Work": {"tasks": "Tasks", "board": "Board", "tracks": "Tracks", "reports": "Reports"},
    "Delivery": {"review-waits": "Review waits", "notifications": "Notifications"},
    "Knowledge": {"context": "Context", "memory": "Memory", "recipes": "Recipes"},
}


def page(template: str) -> Callable[[Callable[..., Context]], View]:
    """Makes a view of a function that returns a template's context."""

    def decorate(load: Callable[..., Context]) -> View:
        @explained
        @wraps(load)
        def view(request: HttpRequest, **arguments: str) -> HttpResponse:
            with snapshot():
                context = load(request, **arguments)
            # A template calls it, so a panel, which has no title, does not count.
            return _render(request, template, context | {"calls": count_calls_for_a_person})

        return view

    return decorate


def asks_git(view: View) -> View:
    """Marks a view that must run apart from those that only read the store."""
    view.asks_git = True  # type: ignore[attr-defined]
    return view


def explained(view: View) -> View:
    """Turns a refusal, or a failure of the store, into a page that says what to do."""

    @wraps(view)
    def explaining(request: HttpRequest, **arguments: str) -> HttpResponse:
        with ExitStack() as stack:
            try:
                stack.enter_context(holding_the_config())
            except Refusal as refusal:
                return _problem(request, "The config cannot be read", refusal, 503, project="")
            return from_the_store(request, **arguments)

    def from_the_store(request: HttpRequest, **arguments: str) -> HttpResponse:
        try:
            store_location(current_workspace())
        except Refusal as refusal:
            return _problem(request, "The store cannot be read", refusal, 503)
        try:
            if "%00" in request.get_full_path():
                raise Refusal("invalid_text", "The address holds a NUL.")
            refuse_newer_store()
            return view(request, **arguments)
        except DatabaseError as error:
            return _problem(request, "The store cannot be read", store_failure(error), 503)
        except Refusal as refusal:
            if refusal.code == NEWER_STORE:
                return _problem(request, "The store cannot be read", refusal, 503)
            if refusal.code.endswith(("_not_found", "_missing")):
                return _problem(request, "Not found", refusal, 404, asked=arguments)
            return _problem(request, "That cannot be shown", refusal, 400, asked=arguments)

    return explaining


def from_htmx(request: HttpRequest) -> bool:
    """An open page asks for a part of itself, which needs no frame."""
    return bool(getattr(request, "htmx", None))


def paged(
    request: HttpRequest, items: Any, size: int = PAGE_SIZE, *, default: int = 1
) -> Page[Any]:
    """The page that `?page=` names, or the nearest one that exists."""
    return Paginator(items, size).get_page(request.GET.get("page", default))


def download_of(text: str, media_type: str, filename: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return HttpResponse(text, f"{media_type}; charset=utf-8", headers=headers)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_valid_path(f"{request.path_info}/"):
        return HttpResponsePermanentRedirect(request.get_full_path(force_append_slash=True))
    return _no_such_page(request)


@explained
def _no_such_page(request: HttpRequest) -> HttpResponse:
    raise Refusal("page_not_found", "There is no page at this address.")


def _problem(
    request: HttpRequest, title: str, refusal: Refusal, status: int, **context: object
) -> HttpResponse:
    if status >= 500 and from_htmx(request):  # The open page stays, and shows this above it.
        return plain(f"{title}. {refusal.message}", status)
    return _render(request, "problem.html", {"title": title, "refusal": refusal, **context}, status)


def _render(
    request: HttpRequest, template: str, context: Context, status: int = 200
) -> HttpResponse:
    frame = {
        "project": lambda: current_workspace().name,
        "navigation": NAVIGATION,
        "section": request.path.split("/")[1] or "overview",
        "request": request,
        "base": "fragment.html" if from_htmx(request) else "frame.html",
        "your": Placeholder.__members__,
    }
    response = render(request, template, frame | context, status=status, using="pages")
    patch_vary_headers(response, ["HX-Request"])
    return response
