"""Issues and pull requests as commands, pages and packs show them."""

from datetime import datetime
from textwrap import indent

from msgspec import Struct

from tasks.models.trackers import PullState
from tasks.structs import FactRow


def quotation(lead: str, text: str) -> str:
    """A stranger's text is stored this way, so that it is quoted wherever it is shown."""
    return f"{lead}:\n{indent(text.strip(), '> ', lambda _line: True)}" if text.strip() else ""


class IssueRef(Struct):
    id: str  # Linear's own
    identifier: str
    title: str
    state: str  # in the team's own words
    is_done: bool
    is_cancelled: bool  # or deleted, or archived unfinished

    @property
    def is_open(self) -> bool:
        return not (self.is_done or self.is_cancelled)


class IssueComment(Struct):
    id: str
    author: str
    created_at: datetime
    text: str

    @property
    def quoted(self) -> str:
        return quotation(f"{self.author} wrote in Linear on {self.created_at:%Y-%m-%d}", self.text)


class Issue(IssueRef):
    url: str
    team: str
    description: str
    priority: int  # as Fairway counts
    labels: list[str]
    parent: IssueRef | None
    blockers: list[IssueRef]
    children: list[IssueRef]
    comments: list[IssueComment]  # the latest, oldest first
    state_type: str = ""  # Linear's own word, such as `backlog`. An older reading has none.

    @property
    def is_unplanned(self) -> bool:
        return self.state_type in ("triage", "backlog")

    @property
    def quoted(self) -> str:
        return quotation("Its description", self.description)


class IssueLinkRow(FactRow):
    identifier: str
    url: str
    state: str
    is_cancelled: bool
    is_held_back: bool  # It has the label, and is in triage, in the backlog or started elsewhere.


class PullRequestRow(FactRow):
    number: int
    url: str
    state: PullState
    head: str
    base: str
    merge_commit: str
    running: list[str]  # the checks that have no result yet
