"""Landings, and what `sync` did, as commands and pages show them."""

from typing import Literal

from msgspec import Struct

from tasks.models.proof import GONE, How, Reverted, revert_words
from tasks.structs import FactRow


class LandingRow(FactRow):
    commit: str  # on the main branch
    how: How
    head: str  # the task's own last commit


class RevertRow(FactRow):
    state: Reverted
    commit: str  # the one that reverted it; empty for a reset
    reason: str
    commits: list[str]  # the task's that are gone, oldest first
    is_partial: bool

    @property
    def is_gone(self) -> bool:
        return self.state in GONE

    @property
    def words(self) -> str:
        return revert_words(self.commit, self.reason, self.is_partial)


class Synced(Struct):
    task_id: str
    change: Literal[
        "followed",
        "landed",
        "closed",
        "reverted",
        "restored",
        "conflict",
        "clean",
        "moved",
        "added",
        "issue",
        "pull_request",
    ]
    detail: str
