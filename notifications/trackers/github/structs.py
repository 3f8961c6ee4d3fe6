"""A pull request as GitHub has it now. What people without write access said is left out."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from tasks.models.facts import Result, Verdict
from tasks.models.trackers import PullState

Sha = Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})?\Z")]


class CheckRun(Struct):
    result: Result | None  # None while it runs
    url: str
    ran_on: str  # a RanOn, or empty for the pull request's own commit


class CheckResult(Struct):
    name: str
    run: CheckRun  # the worst of the jobs with this name
    failed: CheckRun | None  # an earlier run that failed
    passed: CheckRun | None  # a job of this name that passed


class Remark(Struct):
    id: str
    author: str
    text: str
    at: datetime


class PullReview(Remark):
    verdict: Verdict | None  # None if it only comments
    is_dismissed: bool
    commit: Sha


class LineComment(Remark):
    review: str  # the id of the review that it is a part of
    commit: Sha
    path: str
    line: int | None  # None for the whole file, or for a line that the change removes
    is_resolved: bool


class Pull(Struct):
    number: int
    url: str
    state: PullState
    head: Sha
    tree: Sha
    base: str
    merge_commit: Sha
    checks: list[CheckResult]
    reviews: list[PullReview]
    line_comments: list[LineComment]
    comments: list[Remark]
