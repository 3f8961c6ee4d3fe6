"""`/context/`: the packs as last stored, and the panels and pages that ask git."""

from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse

from fairway_site.dashboard.page import (
    PAGE_SIZE,
    Context,
    asks_git,
    download_of,
    explained,
    page,
    paged,
)
from recipes.context.packs.stored import (
    PROJECT,
    PackText,
    stored_pack,
)
from recipes.context.packs.tree import against_git, layers_of, pack_row, pack_tree, text_now
from recipes.context.stack.against_git import all_stale_parts
from recipes.context.stack.held import stack_of, stacks_given, with_stacks
from recipes.models.packs import Level, PackType
from tasks.core.errors import Refusal
from tasks.core.git_process import GitError
from tasks.git import cached
from tasks.records.sessions import sessions
from tasks.work import conflicts as prediction


@page("context.html")
def context(request: HttpRequest) -> Context:
    live = [session for session in sessions(limit=PAGE_SIZE).items if session.status == "active"]
    shared = _tree(request) | {"sessions": [row for row in with_stacks(live) if row.has_stack]}
    try:
        pack = _stored(request)
        return shared | {"pack": pack, "row": pack_row(pack.type, pack.id), "levels": list(Level)}
    except Refusal as refusal:
        if refusal.code != "pack_missing":
            raise
        return shared | {"refusal": refusal}


@asks_git
@page("context_freshness.html")
def freshness(request: HttpRequest) -> Context:
    """The tree or, with `?only=chosen`, the pack that is shown beside it."""
    is_alone = request.GET.get("only") == "chosen"
    shown = {"rows": [pack_row(*_asked(request)[:2])]} if is_alone else _tree(request)
    shared = shown | {"is_alone": is_alone, "back": _way_back(request)}
    try:
        return shared | {"rows": against_git(shown["rows"]), "asked_git": True}
    except GitError as error:
        return shared | {"git_error": error}


@asks_git
@page("context_conflicts.html")
def conflicts(request: HttpRequest) -> Context:
    shared = {"back": _way_back(request)}
    try:
        return shared | {"conflicts": prediction.conflict_report(PAGE_SIZE)}
    except GitError as error:
        return shared | {"git_error": error}


@asks_git
@page("context_text.html")
@cached()
def rendered_now(request: HttpRequest) -> Context:
    type_, pack_id, level = _asked(request)
    return {
        "title": f"{type_.label} pack: {pack_id}",
        "text": text_now(type_, pack_id, level),
        "level": level,
        "levels": list(Level),
        "back": _way_back(request),
    }


@asks_git
@page("context_text.html")
@cached()
def stack(request: HttpRequest) -> Context:
    """The one that a session holds, or the one that a lane's next session would get."""
    if session_id := request.GET.get("session"):
        given = stacks_given(session_id)
        held = next((row for row in given if str(row.id) == request.GET.get("given")), given[-1])
        is_latest, ended_at = held is given[-1], held.session.ended_at
        return {
            "title": f"What session {held.session_id} was given",
            "text": stack_of(held).text,
            "held": held,
            "given": given,
            "is_latest": is_latest,
            "ended_at": ended_at,
            "stale": all_stale_parts(held) if is_latest and not ended_at else [],
            "back": _way_back(request),
        }
    lane, level = request.GET.get("lane", ""), _asked(request)[2]
    return {
        "title": f"What an agent in {lane or 'no lane'} gets",
        "text": "\n".join(text_now(*key, level) for key in layers_of(lane)),
        "level": level,
        "levels": list(Level),
        "back": _way_back(request),
    }


@explained
def download(request: HttpRequest) -> HttpResponse:
    pack = _stored(request)
    return download_of(pack.text, "text/markdown", f"{pack.type}-{pack.id}-{pack.level}.md")


def _tree(request: HttpRequest) -> Context:
    everything = request.GET.get("all", "0") != "0"
    shown = paged(request, pack_tree(finished=everything).items)
    type_, pack_id = _chosen(request)
    return {
        "page": shown,
        "rows": list(shown),
        "chosen_type": type_,
        "chosen_id": pack_id,
        "everything": everything,
    }


def _way_back(request: HttpRequest) -> str:
    """Return the address of the packs as their reader left them."""
    lane = request.GET.get("lane")
    kept = {"type": PackType.LANE.value, "id": lane} if lane else {}
    names = ("type", "id", "level", "all", "page")
    kept |= {name: request.GET.get(name, "") for name in names if name in request.GET}
    return f"/context/?{urlencode(kept)}#viewer" if kept else "/context/"


def _chosen(request: HttpRequest) -> tuple[str, str]:
    return request.GET.get("type", PackType.PROJECT).lower(), request.GET.get("id", PROJECT)


def _stored(request: HttpRequest) -> PackText:
    return stored_pack(*_asked(request))


def _asked(request: HttpRequest) -> tuple[PackType, str, Level]:
    type_, pack_id = _chosen(request)
    level = request.GET.get("level", Level.STANDARD).lower()
    for given, known in ((type_, PackType.values), (level, Level.values)):
        if given not in known:
            raise Refusal("invalid_choice", f"{given[:80]!r} is not one of {', '.join(known)}.")
    return PackType(type_), pack_id, Level(level)
