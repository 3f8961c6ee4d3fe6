"""Which plan a task came from. Its `external_ref` says so: `docs/plan.md#gift-cards/paying`."""

import os
import re
from functools import lru_cache
from pathlib import Path

from tasks.privacy import mask
from tasks.workspace import current_workspace

_LONGEST_HEADING = 60


def origin_of(path: Path) -> str:
    """From the top of its checkout, so that it is the same in every worktree and clone."""
    if not (path.is_file() or path.is_dir()):
        return str(path)  # A pipe resolves to another name each time.
    path, workspace = path.resolve(), current_workspace()
    tops = (workspace.worktree.resolve(), workspace.root.resolve())
    inside = next((path.relative_to(top) for top in tops if path.is_relative_to(top)), path)
    return mask(str(inside)).replace("#", "%23")


@lru_cache(maxsize=16)
def reference(origin: str, headings: tuple[str, ...]) -> str:
    slugs = ("-".join(re.findall(r"\w+", mask(one).lower()))[:_LONGEST_HEADING] for one in headings)
    return f"{origin}#{'/'.join(slugs)}" if headings else origin


def origin_in(external_ref: str) -> str:
    return external_ref.partition("#")[0]


def is_gone(origin: str) -> bool:
    return not os.path.lexists(current_workspace().worktree / origin.replace("%23", "#"))
