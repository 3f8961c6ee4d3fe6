"""Landings, and what `sync` did, as commands and pages show them."""

from typing import Literal

from msgspec import Struct

from tasks.models.proof import How
from tasks.structs import FactRow


class LandingRow(FactRow):
    commit: str  # on the main branch
    how: How
    head: str  # the task's own last commit


class Synced(Struct):
    task_id: str
    change: Literal[
        "followed",
        "landed",
        "closed",
        "conflict",
        "clean",
        "moved",
        "added",
        "issue",
        "pull_request",
    ]
    detail: str
