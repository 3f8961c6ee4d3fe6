"""`/recipes/`: the library's metadata. A recipe's body is never shown here."""

from django.http import HttpRequest

from fairway_site.dashboard.page import Context, page, paged
from recipes.library.finding import recipes_and_files


@page("recipes.html")
def recipes(request: HttpRequest) -> Context:
    return {"page": paged(request, recipes_and_files())}
