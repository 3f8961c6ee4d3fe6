"""`/context/`: the packs as last stored, and the panels on freshness and conflicts that ask git."""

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
from recipes.models.packs import Level, PackType
from recipes.packs.selectors import PROJECT, stored_pack
from recipes.packs.structs import PackText
from recipes.packs.tree import against_git, pack_tree
from tasks.errors import Refusal
from tasks.git import GitError
from tasks.lanes import conflicts as prediction


@page("context.html")
def context(request: HttpRequest) -> Context:
    try:
        return _tree(request) | {"pack": _stored(request), "levels": list(Level)}
    except Refusal as refusal:
        if refusal.code != "pack_missing":
            raise
        return _tree(request) | {"refusal": refusal}


@asks_git
@page("context_freshness.html")
def freshness(request: HttpRequest) -> Context:
    tree: Context = {**_tree(request), "asked_git": True}
    try:
        return tree | {"rows": against_git(tree["rows"])}
    except GitError as error:
        return tree | {"git_error": error}


@asks_git
@page("context_conflicts.html")
def conflicts(request: HttpRequest) -> Context:
    try:
        return {"conflicts": prediction.conflict_report(PAGE_SIZE)}
    except GitError as error:
        return {"git_error": error}


@explained
def download(request: HttpRequest) -> HttpResponse:
    pack = _stored(request)
    return download_of(pack.text, "text/markdown", f"{pack.type}-{pack.id}-{pack.level}.md")


def _tree(request: HttpRequest) -> Context:
    shown = paged(request, pack_tree().items)
    type_, pack_id = _chosen(request)
    return {"page": shown, "rows": list(shown), "chosen_type": type_, "chosen_id": pack_id}


def _chosen(request: HttpRequest) -> tuple[str, str]:
    return request.GET.get("type", PackType.PROJECT).lower(), request.GET.get("id", PROJECT)


def _stored(request: HttpRequest) -> PackText:
    type_, pack_id = _chosen(request)
    level = request.GET.get("level", Level.STANDARD).lower()
    for given, known in ((type_, PackType.values), (level, Level.values)):
        if given not in known:
            raise Refusal("invalid_choice", f"{given[:80]!r} is not one of {', '.join(known)}.")
    return stored_pack(PackType(type_), pack_id, Level(level))
