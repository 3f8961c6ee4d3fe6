"""Packets: bounded instructions for an agent or a reviewer."""

from pathlib import Path
from typing import Any

import click

from cli.command import Group
from cli.commands.recipes import catalog_option
from cli.global_options import actor
from cli.options import (
    document_text,
    output_option,
    paths_option,
    saved,
    task_argument,
    text_option,
    texts_option,
    together,
)
from recipes.context.packets import (
    BugfixPacket,
    BugfixRequest,
    ContextPacket,
    ContextRequest,
    CriticalFlowPacket,
    CriticalFlowRequest,
    bugfix_packet,
    context_packet,
    critical_flow_packet,
    record_packet,
    warn_if_unchecked,
)

packet = Group("packet", "Render bounded instructions for one task.")
_regression_options = together(
    click.option(
        "--workflow-regression-pack",
        "--workflow-pack",
        "--regression-pack",
        "regression_pack",
        default="",
        metavar="ID",
        help="The regression pack that must be covered.",
    ),
    catalog_option,
    click.option("--record", is_flag=True, help="Keep it, for the gates and the briefs."),
)
_residual_risk = texts_option("--residual-risk", "residual_risks", help="What may still go wrong.")


def _enforce(result: ContextPacket | BugfixPacket, request: ContextRequest, record: bool) -> None:
    request.regression_pack = result.regression_pack
    if record:
        result.recorded_id = record_packet(actor(), result.task_id, request)
    else:
        warn_if_unchecked(result.task_id, request)


@packet.command(
    "context",
    schema="context-packet",
    text=document_text,
    example="fairway packet context T-1 --owned src/auth/ --must-not-touch migrations/ \\\n"
    '  --command "make test" --stop-condition "The schema must change" --record',
)
@task_argument
@text_option("--goal", help="What is to be achieved (default: the task's title).")
@text_option("--owner", help="The role or lane (default: the task's owner, or its role).")
@texts_option("--acceptance", help="A criterion besides the task's own.")
@click.option("--track", default="", metavar="ID", help="The track (default: the task's).")
@texts_option("--non-goal", "non_goals", help="What is not to be done.")
@texts_option("--current-state", help="What the task's notes and facts do not say.")
@texts_option("--architecture-context", help="How the parts fit together.")
@texts_option("--environment", help="Where the work runs.")
@paths_option("--owned", help="A path or system that it may change (default: the task's).")
@paths_option("--must-not-touch", help="A forbidden path or system besides the task's own.")
@texts_option("--command", "commands", help="A command to run.")
@texts_option("--risk", "risks", help="A known risk.")
@texts_option("--stop-condition", "stop_conditions", help="When to stop and ask.")
@texts_option("--deviation-rule", "deviation_rules", help="A rule besides the standing ones.")
@click.option(
    "--handoff-required",
    type=bool,
    is_flag=False,
    flag_value=True,
    default=True,
    help="Whether the work must end in a handoff (default: true).",
)
@_regression_options
@output_option
def context(task_id: str, catalog: Path | None, record: bool, **options: Any) -> ContextPacket:
    """Render what an agent is to do, and where it must stop.

    A task that is well described needs no options. A packet only narrows its task.
    """
    request = ContextRequest(**options)
    result = saved(context_packet(task_id, request, catalog=catalog))
    _enforce(result, request, record)
    return result


@packet.command(
    "bugfix",
    schema="bugfix-packet",
    text=document_text,
    example='fairway packet bugfix T-1 --bug-summary "Totals are a cent off" \\\n'
    '  --root-cause "Each line is rounded" --owning-layer pricing --impact "Orders with tax" \\\n'
    '  --proof-command "make test" --regression-coverage "A test of three taxed lines"',
)
@task_argument
@text_option("--bug-summary", required=True, help="What was wrong.")
@text_option("--root-cause", required=True, help="Why it was wrong.")
@text_option("--owning-layer", required=True, help="The part of the system that is at fault.")
@text_option("--impact", required=True, help="Who or what it affected.")
@texts_option("--proof-command", "proof_commands", required=True, help="What shows the fix.")
@texts_option("--regression-coverage", required=True, help="What keeps it from coming back.")
@texts_option("--scope-drift", help="What was changed beyond the fix.")
@_residual_risk
@texts_option("--follow-up", "follow_ups", help="A follow-up or blocker.")
@_regression_options
@output_option
def bugfix(task_id: str, catalog: Path | None, record: bool, **options: Any) -> BugfixPacket:
    """Render what the reviewer of a bug fix needs."""
    result = saved(bugfix_packet(task_id, BugfixRequest(**options), catalog=catalog))
    _enforce(result, ContextRequest(), record)
    return result


@packet.command(
    "critical-flow",
    schema="critical-flow-packet",
    text=document_text,
    example='fairway packet critical-flow T-1 --causal-goal "A refund reaches the card" \\\n'
    '  --last-blocker "The webhook timed out" --allowed-proof "One sandbox refund" \\\n'
    '  --forbidden-action "Use a live key" --reviewed-command "make refund-sandbox" \\\n'
    '  --artifact logs/refund.txt --next-owner builder --next-action "Run it once"',
)
@task_argument
@text_option("--causal-goal", required=True, help="The effect that the flow must be seen to have.")
@text_option("--last-blocker", required=True, help="What stopped the last attempt.")
@texts_option("--allowed-proof", required=True, help="What may be done to prove it.")
@texts_option("--forbidden-action", "forbidden_actions", required=True, help="What may not.")
@texts_option(
    "--reviewed-command", "reviewed_commands", required=True, help="A command to approve."
)
@paths_option("--artifact", "artifacts", required=True, help="A file that shows more.")
@text_option("--next-owner", required=True, help="Who acts after the review.")
@text_option("--next-action", required=True, help="What they do.")
@_residual_risk
@texts_option("--no-go", help="A condition under which the flow must not run.")
@output_option
def critical_flow(task_id: str, **options: Any) -> CriticalFlowPacket:
    """Render what the reviewer of an approval-gated flow needs."""
    return saved(critical_flow_packet(task_id, CriticalFlowRequest(**options)))
