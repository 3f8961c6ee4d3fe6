"""Catching up: the reader's decisions from the plan, and then what happened."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from msgspec import Struct

from notifications.waits.contact import explained
from notifications.waits.facts import RuleContext
from notifications.waits.ledger import load_facts, waiting_tasks
from notifications.waits.merging import CANNOT_BE_MERGED
from notifications.waits.plan import open_waits, plan_of
from notifications.waits.structs import Action, Fold, PlanItem, Wait, cause_in
from tasks.core import times
from tasks.core.names import COORDINATOR, OPERATOR
from tasks.core.structs import Listing, Outcome, listing, rows
from tasks.core.text import status_words
from tasks.models import (
    Checkpoint,
    Closure,
    Event,
    Landing,
    Loosening,
    Override,
    QueueResult,
    Revert,
    Review,
    StatusChange,
)
from tasks.models.deliveries import DELIVERED, FAILURES, Notification
from tasks.models.facts import CheckpointKind, Result, Verdict
from tasks.models.landing import Queued
from tasks.models.proof import LandingMethod, Reverted
from tasks.records.backlog import unfinished
from tasks.records.crew_runs import RunSummary, latest_run, steps_of, summary_of
from tasks.records.facts import standing_evidence
from tasks.records.landings import standing_landings
from tasks.store.connection import snapshot
from tasks.store.last_rules import unrecorded_loosenings
from tasks.workspace.actors import CREW_SEAT
from tasks.workspace.config import BLOCKED, REVIEW, TODO
from tasks.workspace.current import current_config, current_workspace

DEFAULT_SINCE = "12h"
PER_SECTION = 5
_MOST_NAMED = 12


class Happening(Struct):
    task_id: str
    title: str
    at: datetime
    actor: str
    text: str  # what happened, and why


class Section(Listing[Happening]):
    more: list[str]  # the ids of the next few tasks that are left out


class LoosenedRule(Struct):
    text: str
    at: datetime  # when it was first noticed
    commit: str  # where main was then; empty if the rules were the file's


class CatchUp(Struct):
    since: datetime
    reader: str
    decisions: Listing[PlanItem]  # what waits for the reader, however old
    folds: list[Fold]  # more of those, of kinds that have very many
    stuck: Listing[PlanItem]  # failed and stale waits on others, for the coordinator
    landed: Section
    reverted: Section
    sent_back: Section
    failed: Section
    overridden: Section
    closed: Section  # with no landing in the period
    added: Section
    under_way: Section
    loosened: list[LoosenedRule]  # all of them, whatever the limit
    crew: RunSummary | None  # its latest run, unless that was over before the period

    @property
    def sections(self) -> dict[str, Section]:
        """Return the sections that are not empty, by their heading."""
        named = {
            "Reverted": self.reverted,
            "Landed": self.landed,
            "Sent back": self.sent_back,
            "Failed": self.failed,
            "Overridden": self.overridden,
            "Closed": self.closed,
            "Added": self.added,
            "Under way": self.under_way,
        }
        return {heading: section for heading, section in named.items() if section.total}


@snapshot()
def catch_up(since: datetime, reader: str = "", *, limit: int = PER_SECTION) -> CatchUp:
    """Return what waits for the reader, and what happened since that time.

    `limit` is for each section. Decisions get twice as many.
    """
    context, tasks = RuleContext.read(), load_facts(waiting_tasks())
    waits = open_waits(tasks, context)
    config, plan = context.config, plan_of(waits, tasks, context, gather=True)
    reader = COORDINATOR if reader in ("", OPERATOR) else reader
    decisions = [item for item in plan.items if config.same(item.owner, reader)]
    folds, stuck = [], []
    if config.same(reader, COORDINATOR):
        shown = [item for item in plan.items if not item.folded]
        decisions = [item for item in shown if item.decision]
        stuck = [item for item in shown if not item.decision and (item.failed or item.stale)]
        folds = plan.folds

    def section(found: list[Happening]) -> Section:
        first = listing(found, limit)
        more = dict.fromkeys(row.task_id for row in found[len(first.items) :])
        return Section(first.items, first.total, first.truncated, list(more)[:_MOST_NAMED])

    return CatchUp(
        since=since,
        reader=reader,
        decisions=listing(decisions, 2 * limit),
        folds=folds,
        stuck=listing(stuck, limit),
        landed=section(_landed(since)),
        reverted=section(_reverted(since)),
        sent_back=section(_sent_back(since)),
        failed=section(_failed(since)),
        overridden=section(_overridden(since)),
        closed=section(_closed(since)),
        added=section(_added(since)),
        under_way=section(_under_way(waits)),
        loosened=_loosened(since),
        crew=_crew(since),
    )


def parse_since(text: str) -> datetime:
    """Return the time that was typed. Raise ValueError if it is not a time in the past."""
    if (since := times.parse_time(text, past=True)) > times.now():
        raise ValueError(f"{text!r} is in the future")
    return since


def _crew(since: datetime) -> RunSummary | None:
    if not (run := latest_run()):
        return None
    summary = summary_of(run, steps_of(run))
    return None if summary.ended_at and summary.ended_at < since else summary


# The sections: what happened to tasks, each with its reason. The newest come first.


def _landed(since: datetime) -> list[Happening]:
    def words(how: str, commit: str, status: str, closed_with: list[dict[str, Any]] | None) -> str:
        warned = dict.fromkeys(g["name"] for g in closed_with or () if g["outcome"] != Outcome.OFF)
        doubt = f", with warnings: {', '.join(warned)}" if warned else ""
        return (
            f"in {commit[:12]}, by {LandingMethod(how).label}. It is {status_words(status)}{doubt}."
        )

    closures = Closure.objects.filter(task=OuterRef("task"), id__gt=OuterRef("id")).order_by("-id")
    landings = standing_landings().annotate(closed_with=Subquery(closures.values("warnings")[:1]))
    return _happenings(landings, since, words, "how", "commit", "task__status", "closed_with")


def _reverted(since: datetime) -> list[Happening]:
    """Return the reverts, and what became of them."""

    def words(row: Revert) -> str:
        is_news = row.state == Reverted.REVERTED
        return f"it was {row.words}" if is_news else f"{row.actor} {row.sentence}"

    lately = Revert.objects.filter(id__in=_event_ids(since)).select_related("task").order_by("-id")
    return [
        Happening(row.task_id, row.task.title, row.created_at, row.actor, words(row))
        for row in lately
    ]


def _sent_back(since: datetime) -> list[Happening]:
    def words(domain: str, verdict: str, reason: str) -> str:
        what = "rejected it" if verdict == Verdict.REJECT else "asked for changes"
        return _because(f"{domain} {what}", reason)

    objections = Review.objects.exclude(verdict=Verdict.APPROVE)
    left_out = QueueResult.objects.exclude(state=Queued.PASSED)
    return _newest_first(
        *_happenings(objections, since, words, "domain", "verdict", "reason"),
        *_happenings(left_out, since, "the queue left it out: {}".format, "reason"),
    )


def _failed(since: datetime) -> list[Happening]:
    """Return the commands and deliveries whose last try failed."""
    later = {"task": OuterRef("task"), "id__gt": OuterRef("id")}
    run_again = standing_evidence().filter(command_text=OuterRef("command_text"), **later)
    # A failure that Fairway saw is not undone by somebody's word.
    run_again = run_again.filter(observed__gte=OuterRef("observed"), elsewhere=False)
    commands = standing_evidence().filter(
        ~Exists(run_again), result__in=[Result.FAIL, Result.PARTIAL]
    )
    sent_again = Notification.objects.filter(
        domain=OuterRef("domain"), state__in=[*DELIVERED, *FAILURES], **later
    )
    deliveries = Notification.objects.filter(~Exists(sent_again), state__in=FAILURES)
    return _newest_first(
        *_happenings(
            commands,
            since,
            lambda command, notes: _because(f"`{command}` failed", notes),
            "command_text",
            "notes",
        ),
        *_happenings(deliveries, since, _undelivered, "domain", "reason"),
    )


def _overridden(since: datetime) -> list[Happening]:
    def words(actor: str, checks: list[str], reason: str) -> str:
        return _because(
            f"closed by {actor}, with unmet checks ({', '.join(checks) or 'none'})", reason
        )

    return _happenings(Override.objects.all(), since, words, "actor", "checks", "reason")


def _closed(since: datetime) -> list[Happening]:
    """Return the closes that no other section tells of."""
    lately = {"task": OuterRef("task"), "created_at__gte": since}
    closes = StatusChange.objects.filter(
        ~Exists(Landing.objects.filter(**lately)),
        ~Exists(Override.objects.filter(**lately)),
        new__in=current_config().states.terminal,
    )
    by_hand = Closure.objects.filter(id=OuterRef("id") + 1, by_hand=True)  # It comes next.

    def words(status: str, actor: str, reason: str, is_by_hand: bool) -> str:
        return _because(f"{status}, {'closed by hand ' if is_by_hand else ''}by {actor}", reason)

    closes = closes.annotate(by_hand=Exists(by_hand))
    return _happenings(closes, since, words, "new", "actor", "reason", "by_hand")


def _loosened(since: datetime) -> list[LoosenedRule]:
    """Return the rules that were loosened, and those that the next write will record."""
    reading = current_workspace().reading
    now, commit = times.now(), reading.commit
    news = [LoosenedRule(text, now, commit) for text in unrecorded_loosenings(reading)]
    recorded = Loosening.objects.filter(id__in=_event_ids(since)).order_by("-id")
    return news + rows(LoosenedRule, recorded, at="created_at")


def _added(since: datetime) -> list[Happening]:
    return _happenings(StatusChange.objects.filter(old=""), since, "by {}".format, "actor")


def _under_way(waits: list[Wait]) -> list[Happening]:
    """Return the tasks that somebody holds and are not blocked, with the latest word on each."""

    def waiting_for(*actions: Action) -> set[str | None]:
        return {wait.task_id for wait in waits if wait.action in actions}

    quiet = waiting_for(Action.TAKE_OVER_CLAIM)
    escalated, asking = waiting_for(Action.DECIDE), waiting_for(Action.ANSWER_QUESTION)
    to_mend = waiting_for(Action.ADDRESS_REVIEW, Action.RESOLVE_CONFLICT, Action.MEND)
    approved = {
        wait.task_id: wait.text
        for wait in waits
        if wait.action in (Action.RUN_MERGE_READY, Action.MERGE, Action.MEET_GATES)
    }
    progress = Checkpoint.objects.filter(task=OuterRef("id"), kind=CheckpointKind.PROGRESS)
    tasks = unfinished().exclude(status__in=[TODO, BLOCKED]).exclude(owner="")
    records = tasks.order_by("-updated_at", "key").values_list(
        "id",
        "title",
        "updated_at",
        "owner",
        "status",
        "seat",
        Subquery(progress.order_by("-id").values("summary")[:1]),
    )
    found = []
    for task_id, title, at, owner, status, seat, summary in records:
        is_the_crews = seat.startswith(CREW_SEAT)
        if task_id in escalated:
            text = "it is escalated"
        elif is_the_crews and task_id in asking:
            text = "it waits for an answer"
        elif is_the_crews and task_id in quiet:
            text = _because("the crew left it unfinished", summary)
        elif task_id in quiet:
            text = _because(f"{owner} has gone quiet", summary)
        elif status != REVIEW:
            text = _because(f"{owner} is on it", summary)
        elif task_id in to_mend:
            text = f"{owner} has it back to mend"
        elif approved.get(task_id, "").startswith(CANNOT_BE_MERGED):
            text = "it is approved, and cannot be merged yet"
        elif task_id in approved:
            text = "it is approved, and waits to be merged"
        else:
            text = "it waits for a review" if is_the_crews else f"{owner} has it in review"
        found.append(Happening(task_id, title, at, owner, text))
    return found


def _happenings(
    facts: QuerySet[Any], since: datetime, words: Callable[..., str], *columns: str
) -> list[Happening]:
    """Return the facts since that time, each described by `words` from the values of `columns`."""
    lately = facts.filter(id__in=_event_ids(since)).order_by("-id")
    records = lately.values_list("task", "task__title", "created_at", "actor", *columns)
    return [
        Happening(task, title, at, actor, words(*rest)) for task, title, at, actor, *rest in records
    ]


def _newest_first(*found: Happening) -> list[Happening]:
    return sorted(found, key=lambda happening: happening.at, reverse=True)


def _undelivered(domain: str, reason: str) -> str:
    return _because(f"a message did not reach {domain}", explained(cause_in(reason)))


def _event_ids(since: datetime) -> QuerySet[Any, Any]:
    """Return the ids of the facts since that time, from the log: only it is indexed by time."""
    return Event.objects.filter(created_at__gte=since).values("id")


def _because(what: str, reason: str | None) -> str:
    return f"{what}: {reason}" if reason else what
