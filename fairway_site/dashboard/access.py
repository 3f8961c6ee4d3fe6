"""Who gets an answer: the checks on method, host and caller, and the headers of every response."""

import asyncio
import base64
import os
from hashlib import sha256
from hmac import compare_digest

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port, validate_host
from django.utils.encoding import escape_uri_path
from django.utils.http import escape_leading_slashes

from fairway_site.listening import dashboard_token
from fairway_site.socket_owners import owner_of
from tasks.core.errors import Refusal
from tasks.workspace.current import current_config

HEALTH_PATH = "/healthz"
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip")

SAFETY_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


async def turn_away(request: ASGIRequest) -> HttpResponse | None:
    """The response to a request that may go no further."""
    if request.method not in ("GET", "HEAD"):
        return plain("The dashboard is read-only.", 405, {"Allow": "GET, HEAD"})
    try:
        known_host = _is_known_host(request)
    except Refusal:
        return plain("The dashboard cannot read its config. Run: fairway config validate", 503)
    if not known_host:
        return plain("Unknown Host. Add its name to allowed_hosts under [dashboard].", 400)
    if request.path == HEALTH_PATH:
        return None
    if token := os.fsencode(dashboard_token()):
        return _ask_for(token, request)
    if _is_forwarded(request) or not await _is_from_own_user(request):
        return plain(
            "Only the user who started the dashboard can open it, and not through a proxy. To "
            f"let others in, start it with {settings.DASHBOARD_TOKEN_VARIABLE} set.",
            401,
            {"WWW-Authenticate": 'Bearer realm="Fairway"'},
        )
    return None


def plain(text: str, status: int, headers: dict[str, str] | None = None) -> HttpResponse:
    return HttpResponse(f"{text}\n", "text/plain; charset=utf-8", status, headers=headers)


def _is_known_host(request: HttpRequest) -> bool:
    """A page on another site can point its own name at this address, and then read from it."""
    if _names_this_address(request):
        return True
    host, _port = split_domain_port(request.headers.get("Host", ""))
    # People copy these from the address bar, with the scheme and the port.
    names = [name.split("://")[-1].strip("/") for name in current_config().dashboard.allowed_hosts]
    return validate_host(host, [split_domain_port(name)[0] or name for name in names if name])


def _names_this_address(request: HttpRequest) -> bool:
    host, _port = split_domain_port(request.headers.get("Host", ""))
    address = request.META["SERVER_NAME"]
    return validate_host(host, [*settings.ALLOWED_HOSTS, address, f"[{address}]"])


def _is_forwarded(request: ASGIRequest) -> bool:
    """Return whether a proxy sent it. One that runs as root or as our user speaks for anybody."""
    return (
        not _names_this_address(request)
        or any(name.lower().startswith(_PROXY_HEADERS) for name in request.headers)
        or request.scope["http_version"] == "1.0"  # nginx, when it is told nothing but the address
    )


async def _is_from_own_user(request: ASGIRequest) -> bool:
    """Ask once for each connection, and on a thread, as a busy machine has many sockets to list."""
    scope = request.scope
    connection = scope["state"]["connection"]
    if connection.get("owner") is None and scope["client"]:
        connection["owner"] = await asyncio.to_thread(owner_of, scope["client"], scope["server"])
    return connection.get("owner") in (0, os.geteuid())


def _ask_for(token: bytes, request: HttpRequest) -> HttpResponse | None:
    """Return None if the request has the token. A browser trades one in its URL for a cookie."""
    # A browser keeps one set of cookies for all the ports of a host.
    cookie, digest = f"fairway-{request.META['SERVER_PORT']}", sha256(token).hexdigest()
    is_in_url = compare_digest(request.GET.get("token", "").encode(), token)
    if is_in_url and "text/html" in request.headers.get("Accept", ""):
        response = plain("The token is right.", 303, {"Location": _url_without_token(request)})
        response["Set-Cookie"] = f"{cookie}={digest}; Path=/; HttpOnly; SameSite=Lax"
        return response
    is_in_cookie = compare_digest(request.COOKIES.get(cookie, "").encode(), digest.encode())
    if is_in_url or is_in_cookie or compare_digest(_authorization(request), token):
        return None
    return plain(
        "Give the dashboard's token, as a bearer token or as the password of any user.",
        401,
        {"WWW-Authenticate": 'Basic realm="Fairway", charset="UTF-8"'},
    )


def _url_without_token(request: HttpRequest) -> str:
    query = request.GET.copy()
    del query["token"]
    path = escape_leading_slashes(escape_uri_path(request.path))
    return f"{path}?{query.urlencode()}".removesuffix("?")


def _authorization(request: HttpRequest) -> bytes:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    given = value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(value).partition(b":")[2]
        except ValueError:
            given = b""
    return given
