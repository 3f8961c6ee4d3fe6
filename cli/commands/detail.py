"""Everything about one task."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import groupby
from operator import attrgetter
from textwrap import indent

from msgspec import Struct

from cli.command import command
from cli.follow_ups import follow_up
from cli.options import task_argument
from cli.output import Block, Table, cell, checklist, table
from cli.plan_text import waits_table
from notifications.waits import detail
from notifications.waits.detail import TaskDetail
from tasks.core.suggestions import Placeholder
from tasks.models import Closure, Finding, Override
from tasks.models.crew import StepEnding
from tasks.models.proof import Reverted
from tasks.records.backlog import get_task
from tasks.records.contract import asked_of
from tasks.records.crew import NOT_REPORTED, StepRow, dollars, short_client
from tasks.records.facts import EvidenceRow
from tasks.records.questions import QuestionRow

_FIELDS = (
    "status", "kind", "priority", "sequence", "role", "owner", "parent", "dependencies", "tags",
    "track", "lane", "branch", "commit", "closed_commit", "review_domains", "risk_level",
    "source_paths", "target_paths", "must_not_touch", "checks", "external_ref", "defer_until",
    "due", "created_at", "updated_at",
)  # fmt: skip
_WITH_OWN_SECTION = [fact.event_kind for fact in (Closure, Finding, Override)]


def _text(detail: TaskDetail) -> list[Block]:
    task = detail.task
    values = {name: getattr(task, name) for name in _FIELDS}
    values["builds_on"] = detail.builds_on
    values["review_signature"] = detail.review_signature
    for name in ("defer_until", "due"):
        if when := values[name]:
            values[name] = f"{when.astimezone():%Y-%m-%d %H:%M} ({cell(when)})"
    if landed := detail.landed:
        values["landed"] = f"in {landed.commit[:12]}, by {landed.how.label}"
    if revert := detail.reverted:
        since = "" if revert.state == Reverted.REVERTED else f" ({revert.state} since)"
        values["reverted"] = f"it was {revert.words}{since}"
    if detail.closure and detail.closure.by_hand:
        values["closed"] = f"by hand, by {detail.closure.actor}, with nothing proven"
    if detail.issue:
        values["issue"] = f"{detail.issue.identifier} is {detail.issue.state}"
    if pull := detail.pull_request:
        values["pull_request"] = f"{pull.url} is {pull.state} at {pull.head[:12]}"
    lines = [f"  {name:<17}{cell(v)}" for name, v in values.items() if v not in ("", None, [])]
    return [f"{task.id}: {cell(task.title)}", "\n".join(lines), *_sections(detail)]


def _sections(detail: TaskDetail) -> Iterator[Block]:
    def section(title: str, items: Sequence[Struct], *fields: str) -> list[Block]:
        return [f"\n{title}", table(items, *fields)] if items else []

    if detail.closure and detail.closure.warnings:
        yield checklist("\nClosed with", detail.closure.warnings)
    yield from _acceptance_and_notes(detail.task.id)
    if detail.questions:
        yield "\nQuestions\n" + indent("\n".join(map(_question_text, detail.questions)), "  ")
    if detail.review_waits:
        yield "\nReview waits"
        yield waits_table(detail.review_waits, "domain", "state", "action")
    yield from section(
        "Reviews", detail.reviews, "id", "created_at", "domain", "verdict", "other_commit", "reason"
    )
    yield from (
        f"Approval {row.id} has lapsed: {row.lapsed}." for row in detail.reviews if row.lapsed
    )
    yield from section(
        "Findings", detail.findings, "id", "domain", "open", "outdated", "path", "line", "text"
    )
    yield from section(
        "Overrides", detail.overrides, "id", "created_at", "actor", "checks", "reason"
    )
    if detail.evidence:
        yield "\nEvidence"
        yield Table(
            ["id", "created", "result", "proof", "commit", "command"],
            [*map(_evidence_cells, detail.evidence)],
        )
    yield from section(
        "Handbacks",
        detail.completion_handbacks,
        *("id", "to", "completion_state", "delivery", "stale", "superseded", "next_action"),
    )
    for old in detail.completion_handbacks:
        if old.superseded:
            by = f" by {old.replacement_handoff_id}" if old.replacement_handoff_id else ""
            why = " ".join([old.supersede_reason, old.supersede_evidence])
            yield f"Handback {old.id} was superseded{by} {cell(old.superseded_at)}: {cell(why)}"
    window = [detail.live_window] if detail.live_window else []
    yield from section(
        "Live window", window, "phase", "next_owner", "waiting", "stale", "next_action"
    )
    yield from section("Waits", detail.waits, "id", "open", "deadline", "on")
    yield from section("Handoffs", detail.handoffs, "id", "created_at", "to", "purpose", "payload")
    yield from section(
        "Notifications",
        detail.notifications,
        "id",
        "created_at",
        "domain",
        "state",
        "provider",
        "reason",
    )
    yield from section("Checkpoints", detail.checkpoints, "id", "created_at", "state", "summary")
    yield from _steps(detail)
    others = [fact for fact in detail.other_facts if fact.kind not in _WITH_OWN_SECTION]
    yield from section("Other facts", others, "id", "created_at", "actor", "text")
    yield from section(
        "History", detail.history, "created_at", "actor", "field", "old", "new", "reason"
    )


def _acceptance_and_notes(task_id: str) -> Iterator[str]:
    """Yield the acceptance and the notes, indented so that they cannot forge a title."""
    asked = asked_of(get_task(task_id))
    if asked.acceptance:
        yield "\nAcceptance\n" + "\n".join(f"  - {cell(line)}" for line in asked.acceptance)
    for actor, lines in groupby(asked.added_acceptance, key=attrgetter("actor")):
        yield f"\nAcceptance added by {actor}, a contributor"
        yield "\n".join(f"  - {cell(line.text)}" for line in lines)
    if asked.notes:
        yield "\nNotes\n" + indent(asked.notes, "  ")
    for passage in asked.added_notes:
        yield f"\nNotes added by {passage.actor}, a contributor\n" + indent(passage.text, "  ")


def _steps(detail: TaskDetail) -> Iterator[Block]:
    if detail.spend.steps:
        whose = ", with the tasks below it" if detail.spend.steps > len(detail.steps) else ""
        yield f"\nSteps{whose}: {detail.spend.words}"
    if detail.steps:
        columns = ["id", "started", "took", "step", "role", "agent", "client", "model"]
        yield Table([*columns, "tokens", "cost", "outcome"], [*map(_step_cells, detail.steps)])


def _step_cells(step: StepRow) -> list[object]:
    outcome = [str(step.outcome)]
    outcome += [] if step.ending == StepEnding.EXITED else [f"It {step.how_it_ended}"]
    outcome += [f"Permission refused: {step.refusals}"] if step.refused else []
    return [
        *(step.id, step.started_at, step.took, step.kind.label),
        *(step.actor, step.agent, short_client(step.client), step.model),
        NOT_REPORTED if step.tokens is None else f"{step.tokens:,}",
        dollars(step.cost_usd),
        ". ".join(outcome),
    ]


def _question_text(row: QuestionRow) -> str:
    lines = [
        f"{row.id}, from {row.actor} to {row.to}: {row.text}",
        *(f"- {option}" for option in row.options),
    ]
    if row.answer_id:
        verb = "withdrew it" if row.withdrawn else "answered"
        lines.append(f"{row.answered_by} {verb}" + (f": {row.answer}" if row.answer else ""))
    else:
        lines.append(f"Open: {follow_up('answer', row.id, Placeholder.ANSWER)}")
    return "\n".join(lines).replace("\n", "\n  ")


def _evidence_cells(row: EvidenceRow) -> list[object]:
    proof = "retracted" if row.retracted else row.proof
    marks = {"dirty": row.dirty, "elsewhere": row.elsewhere}
    commit = " ".join([row.commit[:12], *(mark for mark in marks if marks[mark])])
    return [row.id, row.created_at, row.result, proof, commit, row.command_text]


@command("task-detail", schema="task-detail", text=_text, example="fairway task-detail T-1")
@task_argument
def task_detail(task_id: str) -> TaskDetail:
    """Show a task with all its facts and waits."""
    return detail.task_detail(task_id)


show = copy(task_detail)
show.name, show.short_help = "show", "The same as task-detail."
