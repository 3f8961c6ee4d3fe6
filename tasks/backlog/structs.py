"""Tasks as commands, pages and MCP show them."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from tasks.structs import FactRow


class TaskRow(Struct):
    id: str
    title: str
    status: str
    kind: str
    priority: int
    sequence: int | None
    role: str
    owner: str
    seat: str
    parent: str | None
    notes: str
    acceptance: list[str]
    source_paths: list[str]
    target_paths: list[str]
    must_not_touch: list[str]
    review_domains: list[str]
    risk_level: str
    track: str
    lane: str
    branch: str
    commit: str
    closed_commit: str
    external_ref: str
    created_at: datetime
    updated_at: datetime
    claimed_at: datetime | None
    closed_at: datetime | None
    dependencies: list[str]
    tags: list[str]
    checks: list[str]  # its own, besides the project's
    defer_until: datetime | None
    due: datetime | None


class TreeRow(Struct):
    id: str
    title: str
    status: str
    owner: str
    parent: str | None
    depth: int


class HistoryRow(FactRow):
    field: str
    old: str | int | list[str] | None
    new: str | int | list[str] | None
    reason: str


class Absence(StrEnum):
    SILENT = "silent"
    SESSION_ENDED = "session_ended"
    WORKTREE_GONE = "worktree_gone"


class Claim(Struct):
    task_id: str
    title: str
    owner: str
    seat: str
    lane: str
    claimed_at: datetime
    last_seen_at: datetime
    stale: bool
    absence: Absence | None  # why it is stale
    last_fact_at: datetime | None
    caller: str  # the seat for which `next` made its worktree
