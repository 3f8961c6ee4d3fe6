"""Loading once, before the first fork, what each step and each test of the queue would load."""

import gc
from importlib import import_module
from pathlib import Path

from django.conf import settings
from django.utils.formats import get_format

from tasks.core.templates import text_engine
from tasks.store.prepared import prepare_all

_LOADED_LATE = ("pathspec", "psutil", "re2")


def load_for_steps() -> None:
    for module in _LOADED_LATE:
        import_module(module)
    texts = Path(settings.BASE_DIR, "templates", "text")
    for file in (*texts.glob("briefs/*"), *texts.glob("packs/*"), *texts.glob("prompts/*")):
        text_engine().get_template(file.relative_to(texts).as_posix())
    get_format("DECIMAL_SEPARATOR")  # The first number in a template loads the locale.
    prepare_all()
    gc.freeze()  # A collection in a fork would copy every page that holds an object.
