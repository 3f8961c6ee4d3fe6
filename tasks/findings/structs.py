"""Findings as commands and pages show them."""

from typing import NamedTuple

from tasks.structs import FactRow

FINDINGS_LIMIT = 100  # in one review


class Comment(NamedTuple):
    """A finding that is yet to be recorded."""

    place: str  # path:line
    text: str


class FindingRow(FactRow):
    review_id: int | None  # null for a comment from GitHub
    domain: str
    text: str
    open: bool  # until its domain approves, or it is resolved on GitHub
    # Where its line is now. If that has been changed or removed, it is outdated.
    path: str
    line: int
    outdated: bool
    # Where it was made.
    commit: str
    original_path: str
    original_line: int
