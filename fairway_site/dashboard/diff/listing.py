"""A change's list of files, as the address filters it, and the layout that its reader chose."""

from collections import Counter
from datetime import timedelta
from functools import wraps

from django.http import HttpRequest, HttpResponse

from fairway_site.dashboard.diff.tree import ListedFile, tree_of, tree_order
from fairway_site.dashboard.page import Context, View, paged

FILES_PER_PAGE = 200
LAYOUT_COOKIE = "fairway-diff-view"


def file_list(request: HttpRequest, files: list[ListedFile]) -> Context:
    """Return the context of `diff/files.html`, and the change's totals."""
    wanted, only = request.GET.get("q", "").strip(), request.GET.get("only", "")
    matches = [
        file for file in files if wanted.lower() in file.name.lower() and only in ("", file.verdict)
    ]
    matches.sort(key=lambda file: tree_order(file.diff.path))
    shown = paged(request, matches, FILES_PER_PAGE)
    return {
        "page": shown,
        "tree": list(tree_of(list(shown))),
        "total": len(files),
        "added": sum(file.diff.added or 0 for file in files),
        "removed": sum(file.diff.removed or 0 for file in files),
        "verdicts": Counter(file.verdict for file in files),
        "wanted": wanted,
        "only": only,
    }


def is_split(request: HttpRequest) -> bool:
    return (request.GET.get("view") or request.COOKIES.get(LAYOUT_COOKIE)) == "split"


def remembers_layout(view: View) -> View:
    """Make a view keep the layout that its address names, in a cookie."""

    @wraps(view)
    def remembering(request: HttpRequest, **arguments: str) -> HttpResponse:
        response = view(request, **arguments)
        if (layout := request.GET.get("view")) in ("split", "unified"):
            year = timedelta(days=365)
            response.set_cookie(LAYOUT_COOKIE, layout, year, httponly=True, samesite="Lax")
        return response

    return remembering
