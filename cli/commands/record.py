"""Recording facts, and reading checkpoints.

Evidence and checkpoints are recorded all day, so the rarer facts import their own actions.
"""

from typing import Any

import click

from cli.command import Group
from cli.global_options import actor
from cli.options import (
    FACT_ID,
    TIME,
    OneOf,
    limit_option,
    task_argument,
    task_option,
    text_option,
    together,
)
from cli.output import table_of
from notifications.waits.structs import HandbackRow, NotificationRow
from tasks.actions.record import (
    record_checkpoint,
    record_evidence,
    record_handoff,
    record_landed,
    record_review,
    retract_evidence,
)
from tasks.core import times
from tasks.core.structs import Listing, listing
from tasks.models.deliveries import CompletionState, State
from tasks.models.facts import CheckpointState, Result, Verdict
from tasks.records.backlog import ids_of, in_scope
from tasks.records.checkpoints import CheckpointStatus, checkpoint_status
from tasks.records.facts import CheckpointRow, EvidenceRow, HandoffRow, RetractionRow, ReviewRow
from tasks.records.landings import LandingRow

record = Group("record", "Record a fact, which can never be changed.")


checkpoint = Group("checkpoint", "Record and read progress.")


@record.command(
    "evidence",
    schema="evidence",
    text=lambda row: f"Recorded evidence {row.id} on {row.task_id}: {row.result}.",
    example='fairway record evidence T-1 --command-text "make test" --result pass',
)
@task_argument
@text_option("--command-text", required=True, help="What was run.")
@click.option("--result", type=OneOf(Result), required=True)
@click.option("--artifact", default="", metavar="PATH", help="A file that shows more.")
@click.option("--artifact-type", default="", help="Such as log or screenshot.")
@click.option("--duration-seconds", type=float, help="How long it took.")
@click.option("--regression-pack", default="", metavar="ID", help="The pack that this covers.")
@text_option("--notes", help="What it showed, or why it is blocked.")
def evidence(task_id: str, **options: Any) -> EvidenceRow:
    """Report the result of a command. `run` observes one."""
    return record_evidence(actor(), task_id, **options)


@record.command(
    "evidence-retract",
    schema="evidence-retraction",
    text=lambda row: f"Retracted evidence {row.evidence_id} on {row.task_id}.",
    example='fairway record evidence-retract T-1 --evidence-id 7 --reason "Mistyped command"',
)
@task_argument
@click.option("--evidence-id", type=FACT_ID, metavar="N", required=True)
@text_option("--reason", required=True, help="Why it no longer counts.")
def evidence_retract(task_id: str, **options: Any) -> RetractionRow:
    """Make gates pass over mistyped or obsolete evidence."""
    return retract_evidence(actor(), task_id, **options)


@record.command(
    "handoff",
    schema="handoff",
    text=lambda row: f"Recorded handoff {row.id} to {row.to}. It is not delivered yet.",
    example='fairway record handoff T-1 --to coordinator --payload "Needs a decision on limits"',
)
@task_argument
@click.option("--to", required=True, metavar="ROLE")
@text_option("--payload", required=True, help="What they need to know.")
@click.option("--lift-boundary", is_flag=True, help="End the boundary of a recorded packet.")
def handoff(task_id: str, **options: Any) -> HandoffRow:
    """Leave something for another role. It proves no contact."""
    return record_handoff(actor(), task_id, **options)


@record.command(
    "review",
    schema="review",
    text=lambda row: (
        f"Recorded review {row.id} on {row.task_id}: {row.domain}, {row.verdict}."
        + (" It is of another commit than the task's." if row.other_commit else "")
    ),
    example="fairway record review T-1 --reviewer security --verdict approve",
)
@task_argument
@click.option("--reviewer", default="", metavar="ROLE", help="Who reviewed (default: --as).")
@click.option("--verdict", type=OneOf(Verdict), required=True)
@click.option("--domain", default="", help="The domain that it answers (default: the reviewer).")
@text_option("--reason", help="What was found.")
@click.option("--commit", default="", help="What was reviewed (default: the task's commit).")
def review(task_id: str, **options: Any) -> ReviewRow:
    """Give a verdict. A task's owner cannot approve it."""
    if not (options["reviewer"] or actor().named_role):
        raise click.UsageError("Missing option '--reviewer'. It can be left out with --as.")
    return record_review(actor(), task_id, **options)


@record.command(
    "landed",
    schema="landing",
    text=lambda row: f"{row.task_id} landed in {row.commit[:12]}, by {row.how.label}.",
    example="fairway record landed T-1 --commit main",
)
@task_argument
@click.option("--commit", required=True, help="The commit on the main branch that holds it.")
def landed(task_id: str, commit: str) -> LandingRow:
    """Report a landing that `sync` cannot see.

    That is one whose merge was resolved by hand. It closes nothing by itself.
    """
    return record_landed(actor(), task_id, commit=commit)


_delivery_options = together(
    click.option("--provider", default="", help="What carried it, such as codex or tmux."),
    click.option("--target", default="", help="Where it went, such as a thread's id."),
    text_option("--reason", help="Needed with a failure. It may carry a signature."),
)


@record.command(
    "notification",
    schema="notification",
    text=lambda row: f"Recorded notification {row.id} to {row.domain}: {row.state}.",
    example="fairway record notification T-1 --domain security --state thread_steered",
)
@task_argument
@click.option("--domain", required=True, metavar="ROLE", help="Who was to be told.")
@click.option("--state", type=OneOf(State), required=True)
@_delivery_options
@click.option("--handoff-id", type=FACT_ID, metavar="N", help="The handoff or handback it carries.")
@click.option(
    "--signature", default="", help="That of the message it carries, as the plan gives it."
)
def notification(task_id: str, **options: Any) -> NotificationRow:
    """Record what you saw happen when someone was told."""
    from notifications.waits.recording import record_notification

    return record_notification(actor(), task_id, **options)


def _handback_text(row: HandbackRow) -> str:
    recorded = f"Recorded handback {row.id} to {row.to}: {row.state.label.lower()}."
    if row.open:
        return f"{recorded} It is in their inbox, and in the plan until they have it."
    return recorded


@record.command(
    "completion-handback",
    schema="completion-handback",
    text=_handback_text,
    example='fairway record completion-handback T-1 --to coordinator --next-action "Merge it"',
)
@task_argument
@click.option("--to", required=True, metavar="ROLE", help="Who acts next.")
@text_option("--next-action", required=True, help="What they should do.")
@click.option("--completion-state", type=OneOf(CompletionState), default="done", show_default=True)
@click.option("--evidence", multiple=True, metavar="PATH", help="A file that backs it. Repeats.")
@text_option("--approval-boundary", help="What this does not approve.")
@click.option("--state", type=OneOf(State), default="handoff_recorded", show_default=True)
@_delivery_options
def completion_handback(task_id: str, **options: Any) -> HandbackRow:
    """Hand finished work to whoever acts next.

    The task cannot close until the handback is delivered, or its failure is recorded.
    """
    from notifications.waits.recording import record_handback

    return record_handback(actor(), task_id, **options)


@record.command(
    "completion-handback-supersede",
    schema="completion-handback",
    text=lambda row: f"Handback {row.id} is superseded.",
    example="fairway record completion-handback-supersede T-1 --handoff-id 42 \\\n"
    '  --replacement-handoff-id 45 --reason "The plan changed"',
)
@task_argument
@click.option("--handoff-id", type=FACT_ID, metavar="N", required=True)
@click.option(
    "--replacement-handoff-id", type=FACT_ID, metavar="N", help="The one that replaces it."
)
@text_option("--reason", required=True, help="Why it is obsolete.")
@click.option("--evidence", default="", metavar="PATH", help="A file that backs it.")
def completion_handback_supersede(task_id: str, **options: Any) -> HandbackRow:
    """Retire an obsolete handback.

    It needs a replacement, unless the task is blocked or finished.
    """
    from notifications.waits.recording import supersede_handback

    return supersede_handback(actor(), task_id, **options)


@checkpoint.command(
    "record",
    schema="checkpoint",
    text=lambda row: f"Recorded checkpoint {row.id} on {row.task_id}.",
    example='fairway checkpoint record T-1 --summary "Limiter done" --target-close-by 4h',
)
@task_argument
@text_option("--summary", required=True, help="Where the work stands.")
@click.option("--state", type=OneOf(CheckpointState), default="active", show_default=True)
@click.option("--owner", default="", help="Who answers for it (default: the task's owner).")
@click.option("--target-close-by", type=TIME, help="When it turns stale.")
@click.option("--artifact", default="", metavar="PATH", help="A file that shows more.")
def record_checkpoint_(task_id: str, **options: Any) -> CheckpointRow:
    """Record where a task stands."""
    return record_checkpoint(actor(), task_id, **options)


_checkpoint_table = table_of(
    "task_id",
    "state",
    "owner",
    "created_at",
    "stale",
    "summary",
    empty="No checkpoints to show.",
)


@checkpoint.command(
    "status", schema="checkpoint-list", text=_checkpoint_table, example="fairway checkpoint status"
)
@task_option
@limit_option
def checkpoint_status_(task_id: str, limit: int) -> Listing[CheckpointStatus]:
    """Show the latest checkpoint of each unfinished task."""
    return listing(checkpoint_status(ids_of(in_scope(task_id)), times.now()), limit)


@checkpoint.command(
    "stale", schema="checkpoint-list", text=_checkpoint_table, example="fairway checkpoint stale"
)
@task_option
@limit_option
def stale_checkpoints(task_id: str, limit: int) -> Listing[CheckpointStatus]:
    """Show open checkpoints that are past their target, or too old."""
    return listing(
        checkpoint_status(ids_of(in_scope(task_id)), times.now(), only_stale=True), limit
    )
