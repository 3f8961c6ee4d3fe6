"""What `next` and `review` return. Each one's `text` is what the command prints."""

from enum import StrEnum

from msgspec import Struct

from notifications.delivery.inbox import InboxItem
from tasks.facts.structs import ReviewRow
from tasks.findings.structs import FindingRow
from tasks.verdict.results import TaskVerdict


class NextKind(StrEnum):
    MESSAGE = "message"
    REVISE = "revise"
    CONTINUE = "continue"
    REVIEW = "review"
    START = "start"
    IDLE = "idle"


class Next(Struct):
    kind: NextKind
    task_id: str | None
    worktree: str | None  # where that task's work is to be done
    text: str
    items: list[InboxItem]  # the inbox items that it delivers
    findings: list[FindingRow]  # for `revise`


class Reviewed(Struct):
    task_id: str
    commit: str  # the one that is shown, or that was judged
    text: str
    findings: list[FindingRow]  # the open ones
    review: ReviewRow | None = None  # the verdict that was given
    since: str = ""  # The diff is of what has changed since this commit.
    readiness: TaskVerdict | None = None  # in a brief
