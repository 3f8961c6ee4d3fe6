"""Rendering the briefs, packets, packs and prompts in `templates/text/`."""

from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings

if TYPE_CHECKING:
    from django.template import Engine


def render_text(name: str, values: dict[str, Any] | None = None) -> str:
    return text_engine().render_to_string(name, values)


@cache
def text_engine() -> "Engine":
    """Return a bare engine. One in `TEMPLATES` would load all of Django's tags and checks."""
    from django.template import Engine  # Many commands that import this module render nothing.

    loader = "django.template.loaders.filesystem.Loader"  # The cached one loads the checks too.
    options: dict[str, Any] = settings.TEXT_TEMPLATES
    engine = Engine(loaders=[loader], **options)
    engine.get_template = cache(engine.get_template)  # type: ignore[method-assign]
    return engine
