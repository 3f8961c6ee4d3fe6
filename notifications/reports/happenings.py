"""What happened to tasks and rules in a period, each with its reason. The newest come first."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.expressions import RawSQL
from msgspec import Struct

from notifications.waits.contact import explained
from notifications.waits.facts import TaskFacts
from notifications.waits.structs import Action, Wait, cause_in
from tasks.core import times
from tasks.core.structs import Listing, Outcome, listing, rows
from tasks.core.text import status_words
from tasks.models import (
    Checkpoint,
    Closure,
    Event,
    Evidence,
    Landing,
    Loosening,
    Override,
    QueueResult,
    Revert,
    Review,
    StatusChange,
    Submission,
    Task,
)
from tasks.models.deliveries import DELIVERED, FAILURES, Notification
from tasks.models.facts import CheckpointKind, Purpose, Result, Verdict
from tasks.models.landing import Queued
from tasks.models.proof import LandingMethod, Reverted
from tasks.records.facts import standing_evidence
from tasks.records.landings import standing_landings
from tasks.store.last_rules import unrecorded_loosenings
from tasks.store.prepared import SINCE, Build, prepared
from tasks.workspace.actors import CREW_SEAT
from tasks.workspace.config import BLOCKED, DONE, REVIEW, TODO
from tasks.workspace.current import current_config, current_workspace

_MOST_NAMED = 12
_LATER = {"task": OuterRef("task"), "id__gt": OuterRef("id")}
_Reader = Callable[[datetime, Callable[..., str]], list["Happening"]]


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


def section(found: list[Happening], limit: int) -> Section:
    first = listing(found, limit)
    more = dict.fromkeys(row.task_id for row in found[len(first.items) :])
    return Section(first.items, first.total, first.truncated, list(more)[:_MOST_NAMED])


def _lately(*columns: str) -> Callable[[Build], _Reader]:
    """Make a reader of a period's facts, from a function that selects them whatever their age.

    That function is given the finished states. The reader describes each fact by calling `words`
    with the values of `columns`.
    """

    def decorate(select: Build) -> _Reader:
        def build(finished: RawSQL) -> QuerySet[Any, Any]:
            # Only the log is indexed by time. Sorted by the bare id, it would be read from the top.
            first = Event.objects.filter(created_at__gte=SINCE).order_by(F("id") + 0).values("id")
            facts = (
                select(finished).filter(id__gte=first[:1], created_at__gte=SINCE).order_by("-id")
            )
            return facts.values_list("task", "task__title", "created_at", "actor", *columns)

        def read(since: datetime, words: Callable[..., str]) -> list[Happening]:
            found = records(current_config().states.terminal, since)
            return [
                Happening(task, title, at, by, words(*rest)) for task, title, at, by, *rest in found
            ]

        records = prepared(build)
        return read

    return decorate


def landed(since: datetime) -> list[Happening]:
    def words(how: str, commit: str, status: str, closed_with: list[dict[str, Any]] | None) -> str:
        warned = dict.fromkeys(g["name"] for g in closed_with or () if g["outcome"] != Outcome.OFF)
        doubt = f", with warnings: {', '.join(warned)}" if warned else ""
        return (
            f"in {commit[:12]}, by {LandingMethod(how).label}. It is {status_words(status)}{doubt}."
        )

    return _landings(since, words)


@_lately("how", "commit", "task__status", "closed_with")
def _landings(_finished: RawSQL) -> QuerySet[Landing]:
    closures = Closure.objects.filter(task=OuterRef("task"), id__gt=OuterRef("id")).order_by("-id")
    return standing_landings().annotate(closed_with=Subquery(closures.values("warnings")[:1]))


def reverted(since: datetime) -> list[Happening]:
    """Return the reverts, and what became of them."""

    def words(row: Revert) -> str:
        is_news = row.state == Reverted.REVERTED
        return f"it was {row.words}" if is_news else f"{row.actor} {row.sentence}"

    lately = Revert.objects.filter(created_at__gte=since).select_related("task").order_by("-id")
    return [
        Happening(row.task_id, row.task.title, row.created_at, row.actor, words(row))
        for row in lately
    ]


def sent_back(since: datetime) -> list[Happening]:
    def words(reviewer: str, domain: str, verdict: str, reason: str) -> str:
        who = domain if current_config().same(reviewer, domain) else f"{reviewer}, for {domain},"
        what = "rejected it" if verdict == Verdict.REJECT else "asked for changes"
        return _because(f"{who} {what}", reason)

    left_out = _left_out(since, "the queue left it out: {}".format)
    return _newest_first(*_objections(since, words), *left_out)


@_lately("reviewer", "domain", "verdict", "reason")
def _objections(_finished: RawSQL) -> QuerySet[Review]:
    return Review.objects.exclude(verdict=Verdict.APPROVE)


@_lately("reason")
def _left_out(_finished: RawSQL) -> QuerySet[QueueResult]:
    return QueueResult.objects.exclude(state=Queued.PASSED)


def failed(since: datetime) -> list[Happening]:
    """Return the commands and deliveries whose last try failed."""
    commands = _failed_commands(since, lambda text, notes: _because(f"`{text}` failed", notes))
    return _newest_first(*commands, *_failed_deliveries(since, _undelivered))


@_lately("command_text", "notes")
def _failed_commands(_finished: RawSQL) -> QuerySet[Evidence]:
    run_again = standing_evidence().filter(command_text=OuterRef("command_text"), **_LATER)
    # A failure that Fairway saw is not undone by somebody's word.
    run_again = run_again.filter(observed__gte=OuterRef("observed"), elsewhere=False)
    return standing_evidence().filter(~Exists(run_again), result__in=[Result.FAIL, Result.PARTIAL])


@_lately("domain", "reason")
def _failed_deliveries(_finished: RawSQL) -> QuerySet[Notification]:
    to_the_same_role = Notification.objects.filter(
        domain=OuterRef("domain"), state__in=[*DELIVERED, *FAILURES], **_LATER
    )
    is_signed_alike = Q(signature=OuterRef("signature")) & ~Q(signature="")
    sent_again = to_the_same_role.filter(is_signed_alike | Q(handoff=OuterRef("handoff")))
    # Only a wake, or a try that names no message, is made good by another message.
    any_will_do = Q(purpose=Purpose.WAKE) | Q(signature="", handoff=None)
    return Notification.objects.filter(
        ~Exists(sent_again), ~(any_will_do & Q(Exists(to_the_same_role))), state__in=FAILURES
    )


def overridden(since: datetime) -> list[Happening]:
    def words(actor: str, checks: list[str], reason: str) -> str:
        return _because(
            f"closed by {actor}, with unmet checks ({', '.join(checks) or 'none'})", reason
        )

    return _overrides(since, words)


@_lately("actor", "checks", "reason")
def _overrides(finished: RawSQL) -> QuerySet[Override]:
    return Override.objects.filter(~_was_moved_out_of(finished))


def closed(since: datetime) -> list[Happening]:
    """Return the closes with no landing and no override."""

    def words(status: str, actor: str, reason: str, is_by_hand: bool) -> str:
        return _because(f"{status}, {'closed by hand ' if is_by_hand else ''}by {actor}", reason)

    return _closes(since, words)


@_lately("new", "actor", "reason", "by_hand")
def _closes(finished: RawSQL) -> QuerySet[StatusChange]:
    lately = {"task": OuterRef("task"), "created_at__gte": SINCE}
    closes = StatusChange.objects.filter(
        ~Exists(Landing.objects.filter(**lately)),
        ~Exists(Override.objects.filter(~_was_moved_out_of(finished), **lately)),
        ~_was_moved_out_of(finished),
        new__in=finished,
    )
    by_hand = Closure.objects.filter(id=OuterRef("id") + 1, by_hand=True)  # It comes next.
    return closes.annotate(by_hand=Exists(by_hand))


def unchanged(since: datetime) -> list[Happening]:
    """Return the tasks that were sent with `--no-change` and are done, with what they claimed."""
    return _closes_with_no_change(since, lambda said: _because("its builder changed nothing", said))


@_lately("said")
def _closes_with_no_change(finished: RawSQL) -> QuerySet[StatusChange]:
    said = Submission.objects.filter(task=OuterRef("task")).order_by("-id").values("summary")[:1]
    closes = StatusChange.objects.filter(
        ~_was_moved_out_of(finished), new=DONE, task__no_change=True
    )
    return closes.exclude(task__owner="").annotate(said=Subquery(said))


def _was_moved_out_of(finished: RawSQL) -> Exists:
    """Select whether the outer fact's task has left a finished state since, as by reopening."""
    return Exists(StatusChange.objects.filter(old__in=finished, **_LATER))


def loosened(since: datetime) -> list[LoosenedRule]:
    """Return the rules that were loosened, and those that the next write will record."""
    reading = current_workspace().reading
    now, commit = times.now(), reading.commit
    news = [LoosenedRule(text, now, commit) for text in unrecorded_loosenings(reading)]
    recorded = Loosening.objects.filter(created_at__gte=since).order_by("-id")
    return news + rows(LoosenedRule, recorded, at="created_at")


def added(since: datetime) -> list[Happening]:
    return _additions(since, "by {}".format)


@_lately("actor")
def _additions(_finished: RawSQL) -> QuerySet[StatusChange]:
    return StatusChange.objects.filter(old="")


def under_way(waits: list[Wait], facts: list[TaskFacts]) -> list[Happening]:
    """Return the tasks that somebody holds and are not blocked, with the latest word on each."""

    def waiting_for(*actions: Action) -> set[str | None]:
        return {wait.task_id for wait in waits if wait.action in actions}

    quiet = waiting_for(Action.TAKE_OVER_CLAIM)
    escalated, asking = waiting_for(Action.DECIDE), waiting_for(Action.ANSWER_QUESTION)
    to_mend = waiting_for(Action.ADDRESS_REVIEW, Action.RESOLVE_CONFLICT, Action.MEND)
    approved = waiting_for(Action.RUN_MERGE_READY, Action.MERGE, Action.MEET_GATES)
    refused = {task.id for task in facts if task.id in approved and task.unmet_gates}
    found, terminal = [], current_config().states.terminal
    for task_id, title, at, owner, status, seat, summary in _held(terminal):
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
        elif task_id in refused:
            text = "it is approved, and cannot be merged yet"
        elif task_id in approved:
            text = "it is approved, and waits to be merged"
        else:
            text = "it waits for a review" if is_the_crews else f"{owner} has it in review"
        found.append(Happening(task_id, title, at, owner, text))
    return found


@prepared
def _held(finished: RawSQL) -> QuerySet[Any, Any]:
    progress = Checkpoint.objects.filter(task=OuterRef("id"), kind=CheckpointKind.PROGRESS)
    latest = Subquery(progress.order_by("-id").values("summary")[:1])
    tasks = Task.objects.filter(~Q(status__in=finished), ~Q(owner=""), closed_at=None)
    started = tasks.exclude(status__in=[TODO, BLOCKED]).order_by("-updated_at", "key")
    return started.values_list("id", "title", "updated_at", "owner", "status", "seat", latest)


def _newest_first(*found: Happening) -> list[Happening]:
    return sorted(found, key=lambda happening: happening.at, reverse=True)


def _undelivered(domain: str, reason: str) -> str:
    return _because(f"a message did not reach {domain}", explained(cause_in(reason)))


def _because(what: str, reason: str | None) -> str:
    return f"{what}: {reason}" if reason else what
