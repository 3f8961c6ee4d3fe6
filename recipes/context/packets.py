"""A task's packets: bounded instructions for an agent or a reviewer, with `text` as Markdown."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from recipes.context.reading import TaskContext
from recipes.context.rules import PACKET_RULES, RuleKind
from recipes.markdown import masked, render_packet
from recipes.regression import RegressionPack, get_pack
from tasks import git
from tasks.core.errors import Refusal, suggest, warn
from tasks.core.git_process import GitError
from tasks.core.names import check_name
from tasks.core.patterns import check_entries, matching, outside, unmatched
from tasks.core.privacy import mask
from tasks.core.structs import rows
from tasks.core.text import a_few
from tasks.git import repository_files
from tasks.models import (
    Dependency,
    Handoff,
    RecordedPacket,
    StatusChange,
    Task,
)
from tasks.models.facts import Purpose, Result
from tasks.records.backlog import get_task, is_finished, unfinished
from tasks.records.facts import (
    CheckpointRow,
    EvidenceRow,
    HandoffRow,
    ReviewRow,
    counted_evidence,
    latest_results,
    recorded_packs,
)
from tasks.records.questions import QuestionRow
from tasks.records.reviews import standing_of
from tasks.store.connection import snapshot
from tasks.store.transaction import write
from tasks.verdict.git_snapshot import inspect_git
from tasks.verdict.results import TaskVerdict
from tasks.verdict.table import verdict
from tasks.work.scope import boundaries
from tasks.workspace.actors import Actor
from tasks.workspace.config import TODO
from tasks.workspace.current import current_config, current_workspace

SHOWN_EVIDENCE = 8


class PacketCheck(Struct):
    name: str
    run: str
    paths: list[str]  # It is required only if a changed file matches. With none, always.


class TaskState(Struct):
    """A task's notes and latest facts."""

    title: str
    status: str
    status_reason: str
    owner: str
    branch: str
    commit: str
    notes: str
    source_paths: list[str]
    waits_for: list[str]  # its unfinished dependencies
    checkpoint: CheckpointRow | None
    handoff: HandoffRow | None
    evidence: list[EvidenceRow]  # each command's latest result, failures first
    evidence_left_out: int
    reviews: list[ReviewRow]
    missing_reviews: list[str]
    required_checks: list[PacketCheck]
    verdict: TaskVerdict | None  # while it is under way
    questions: list[QuestionRow]  # all but the withdrawn


class ContextRequest(Struct, kw_only=True):
    """What a coordinator may add to a task to make its packet."""

    goal: str = ""
    owner: str = ""
    track: str = ""
    handoff_required: bool = True
    regression_pack: str = ""
    non_goals: list[str] = []
    current_state: list[str] = []
    architecture_context: list[str] = []
    environment: list[str] = []
    owned: list[str] = []
    must_not_touch: list[str] = []
    commands: list[str] = []
    acceptance: list[str] = []
    risks: list[str] = []
    stop_conditions: list[str] = []
    deviation_rules: list[str] = []


class ContextPacket(ContextRequest, kw_only=True):
    task_id: str
    task_state: TaskState
    regression_packs: list[RegressionPack]  # the one named, and those recorded before
    recorded_id: int | None = None
    text: str = ""


class BugfixRequest(Struct, kw_only=True):
    bug_summary: str
    root_cause: str
    owning_layer: str
    impact: str
    proof_commands: list[str]
    regression_coverage: list[str]
    regression_pack: str = ""
    scope_drift: list[str] = []
    residual_risks: list[str] = []
    follow_ups: list[str] = []


class BugfixPacket(BugfixRequest, kw_only=True):
    task_id: str
    task_state: TaskState
    regression_packs: list[RegressionPack]
    recorded_id: int | None = None
    text: str = ""


class CriticalFlowRequest(Struct, kw_only=True):
    causal_goal: str
    last_blocker: str
    allowed_proof: list[str]
    forbidden_actions: list[str]
    reviewed_commands: list[str]
    artifacts: list[str]
    next_owner: str
    next_action: str
    residual_risks: list[str] = []
    no_go: list[str] = []


class CriticalFlowPacket(CriticalFlowRequest, kw_only=True):
    task_id: str
    task_state: TaskState
    text: str = ""


def context_packet(
    task_id: str, request: ContextRequest | None = None, *, catalog: Path | None = None
) -> ContextPacket:
    """Return what an agent is to do on a task, and where it must stop.

    With no request, the packet is made of the task and of what earlier packets recorded.
    """
    request = request or ContextRequest()
    values = _checked_values(request)
    check_entries([*values["owned"], *values["must_not_touch"]])
    task = get_task(task_id)
    if values["owned"] and task.target_paths:
        _check_narrows(task, values["owned"])
    with snapshot(), git.cached():
        context = TaskContext(task)
        packs = _packs_to_prove(task, values["regression_pack"], catalog)
        packet = ContextPacket(
            **values, task_id=task.id, task_state=_task_state(context), regression_packs=packs
        )
        _fill_from(context, packet)
        for name, kind in PACKET_RULES.items():
            if not getattr(request, name):
                setattr(packet, name, [rule.signed for rule in context.rules if rule.kind == kind])
        besides = packet.acceptance[len(task.acceptance) :]
        packet.text = render_packet(
            "context",
            packet=packet,
            context=context,
            task=task,
            acceptance=[*context.asked.acceptance, *besides],
            rules={
                kind.name.lower(): [rule.line for rule in context.rules if rule.kind == kind]
                for kind in RuleKind
            },
            set_up=mask(current_config().worktrees.setup),
        )
    return packet


def _fill_from(context: TaskContext, packet: ContextPacket) -> None:
    """Give the packet what its request left to the task, and what no request can drop."""
    task, boundary = context.task, context.boundary
    packet.goal = packet.goal.strip() or task.title
    packet.owner = packet.owner.strip() or task.owner or task.role
    packet.track = check_name(packet.track, "track") if packet.track else context.place.track
    packet.regression_pack = packet.regression_packs[0].id if packet.regression_packs else ""
    besides = [line for line in packet.acceptance if line not in task.acceptance]
    packet.acceptance = [*task.acceptance, *besides]
    packet.owned = packet.owned or boundary.owned
    packet.must_not_touch = list(dict.fromkeys([*boundary.must_not_touch, *packet.must_not_touch]))


def _check_narrows(task: Task, owned: list[str]) -> None:
    files = _project_files()
    strays = outside(task.target_paths, matching(owned, files))
    for entry in owned:
        if found := matching([entry], strays):
            widened = [f"--target-paths={path}" for path in [*task.target_paths, entry]]
            raise Refusal(
                "packet_widens_scope",
                f"A packet only narrows, and --owned {entry} matches files outside the target "
                f"paths of {task.id}: {a_few(found)}. Widen the task first.",
                suggest("update", task.id, *widened),
            )
    # A file that is yet to be written cannot be told from a system's name such as `aws/queue`.
    paths = [entry for entry in unmatched(owned, files) if re.fullmatch(r"[^!\s]+/\S*", entry)]
    for entry in outside(task.target_paths, paths):
        warn(f"--owned {entry} matches no file, and is outside the target paths of {task.id}.")


def _project_files() -> list[str]:
    try:
        return repository_files()
    except GitError as error:
        if error.code != "no_git":
            raise
    root = current_workspace().worktree
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())


def record_packet(actor: Actor, task_id: str, request: ContextRequest) -> int:
    """Record a packet's boundary and regression pack for the gates, and its rules for briefs."""
    if request.goal or request.acceptance or request.commands:
        warn(
            "--record keeps no --goal, --acceptance or --command, so no brief will have them. "
            "Give the task a --title, --acceptance or --check with `update`."
        )
    packet = RecordedPacket(
        owned=[entry for entry in request.owned if entry.strip()],
        must_not_touch=[entry for entry in request.must_not_touch if entry.strip()],
        regression_pack=request.regression_pack,
        rules={
            name: [text for text in dict.fromkeys(texts) if text.strip()]
            for name in PACKET_RULES
            if (texts := getattr(request, name))
        },
    )
    with write(actor) as writer:
        packet.task = get_task(task_id)
        return writer.append(packet).id


def warn_if_unchecked(task_id: str, request: ContextRequest) -> None:
    """Say so if a packet asks for more than the task and its recorded packets already do."""
    task, owned, pack = get_task(task_id), list(request.owned), request.regression_pack
    limits = boundaries(task)
    forbidden = {entry for boundary in limits for entry in boundary.must_not_touch}
    unchecked = []
    if set(request.must_not_touch) - forbidden or (
        owned and all(boundary.owned != owned for boundary in limits)
    ):
        unchecked.append("boundary")
    if pack and pack not in recorded_packs(task):
        unchecked.append("regression pack")
    if unchecked:
        warn(f"Nothing will check this packet's {' or '.join(unchecked)}. Add --record for that.")


@snapshot()
def bugfix_packet(
    task_id: str, request: BugfixRequest, *, catalog: Path | None = None
) -> BugfixPacket:
    task = get_task(task_id)
    packs = _packs_to_prove(task, request.regression_pack, catalog)
    packet = BugfixPacket(
        **_checked_values(request),
        task_id=task.id,
        task_state=_task_state(TaskContext(task)),
        regression_packs=packs,
    )
    packet.regression_pack = packs[0].id if packs else ""
    packet.text = render_packet("bugfix", packet=packet, task=task)
    return packet


@snapshot()
def critical_flow_packet(task_id: str, request: CriticalFlowRequest) -> CriticalFlowPacket:
    """Return a reviewer's packet about a flow that waits for an approval."""
    task = get_task(task_id)
    packet = CriticalFlowPacket(
        **_checked_values(request), task_id=task.id, task_state=_task_state(TaskContext(task))
    )
    packet.text = render_packet("critical_flow", packet=packet, task=task)
    return packet


# What several packets share


def _task_state(context: TaskContext) -> TaskState:
    task = context.task
    handoffs = Handoff.objects.filter(task=task, purpose__in=[Purpose.PLAIN, Purpose.HANDBACK])
    reasons = StatusChange.objects.filter(task=task).values_list("reason", flat=True)
    dependencies = Dependency.objects.filter(task=task).values("depends_on")
    waits_for = unfinished().filter(id__in=dependencies).order_by("key")
    latest = latest_results(counted_evidence(task))
    evidence = sorted(latest, key=lambda row: (row.result == Result.PASS, -row.id))
    standing = standing_of(task)
    return TaskState(
        title=task.title,
        status=task.status,
        status_reason=reasons.order_by("id").last() or "",
        owner=task.owner,
        branch=task.branch,
        commit=task.commit,
        notes=task.notes,
        source_paths=task.source_paths,
        waits_for=list(waits_for.values_list("id", flat=True)),
        checkpoint=context.checkpoint,
        handoff=next(iter(rows(HandoffRow, handoffs.order_by("-id")[:1])), None),
        evidence=evidence[:SHOWN_EVIDENCE],
        evidence_left_out=len(evidence[SHOWN_EVIDENCE:]),
        reviews=[review for review in standing.values() if review],
        missing_reviews=[domain for domain, review in standing.items() if not review],
        required_checks=[
            PacketCheck(check.name, mask(check.shown), list(check.paths))
            for check in context.checks
        ],
        verdict=None
        if task.status == TODO or is_finished(task)
        else verdict(task, inspect_git(task)),
        questions=context.questions,
    )


def _checked_values(request: Struct) -> dict[str, Any]:
    """Return the request's values, masked. A field that has no default cannot be empty."""
    values = {}
    for field in structs.fields(request):
        value = values[field.name] = masked(getattr(request, field.name), field.name)
        if field.required and not "".join(value).strip():
            raise Refusal("empty_text", f"The {field.name.replace('_', ' ')} cannot be empty.")
    return values


def _packs_to_prove(task: Task, named: str, catalog: Path | None) -> list[RegressionPack]:
    """Return the named pack, and then those of earlier packets, which `merge-ready` asks for."""
    found = [get_pack(named, catalog)] if named else []
    for pack_id in reversed(recorded_packs(task)):
        if pack_id.lower() != named.lower():
            try:
                found.append(get_pack(pack_id, catalog))
            except Refusal as refusal:
                warn(f"The proof that {pack_id} requires is left out. {refusal.message}")
                found.append(RegressionPack(pack_id))
    return found
