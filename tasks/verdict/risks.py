"""Why a task that may land deserves a look first. The verdict's gates give most of the reasons."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from tasks.core.structs import Outcome
from tasks.core.text import a_few, counted, excerpt
from tasks.git import same_commit
from tasks.models import FieldChange
from tasks.models.facts import Verdict
from tasks.models.task import SPLIT_FROM, SPLIT_OFF
from tasks.records.escalations import Judgement, histories_of
from tasks.store.prepared import prepared
from tasks.verdict.outline import ChangeOutline
from tasks.verdict.results import GateResult
from tasks.workspace.current import current_config

SEVERAL_ROUNDS = 2  # To be sent back once is an ordinary review.
DEPENDENCY_FILES, SPLIT, ROUNDS, OBJECTION = "dependency_files", "split", "rounds", "objection"
_OTHER_GATES = ""
_GRAVEST_FIRST = (
    *(OBJECTION, "tests_kept", "check_settings", "fails_before", "checks", "scope"),
    *(DEPENDENCY_FILES, "contract", _OTHER_GATES, SPLIT, ROUNDS),
)
_split_edits = prepared(
    lambda ids: (
        FieldChange.objects.filter(task__in=ids, field__in=[SPLIT_OFF, SPLIT_FROM])
        .order_by("id")
        .values_list("task", "actor", "field", "new")
    )
)


class Risk(Struct):
    name: str  # the gate that warns, or else `dependency_files`, `split`, `rounds` or `objection`
    text: str

    @property
    def rank(self) -> int:
        """Return its place among the kinds of risk, where the gravest is first."""
        return _GRAVEST_FIRST.index(self.name if self.name in _GRAVEST_FIRST else _OTHER_GATES)


class Judged(NamedTuple):
    """What is known of a task's change, from git or from its recorded verdict."""

    doubts: list[GateResult]
    outline: ChangeOutline | None
    review_domains: list[str]


def risks_of(tasks: dict[str, Judged]) -> dict[str, list[Risk]]:
    """Return each task's risks, the gravest first, in a fixed number of queries."""
    found = {task_id: risks_in(task.doubts) for task_id, task in tasks.items()}
    for task_id, risk in (*_dependency_files(tasks), *_splits(tasks), *_send_backs(tasks)):
        found[task_id].append(risk)
    return {task_id: sorted(own, key=lambda risk: risk.rank) for task_id, own in found.items()}


def risks_in(doubts: list[GateResult]) -> list[Risk]:
    """Return a risk for each gate that warns of this task's change."""
    risks: dict[str, Risk] = {}
    for gate in doubts:
        if gate.ok and not is_about_the_config(gate):
            risks.setdefault(gate.detail, Risk(gate.name, gate.detail))  # Gates can share a cause.
    return list(risks.values())


def is_about_the_config(gate: GateResult) -> bool:
    """Return whether a doubt is the same for every task, and so singles none out."""
    return gate.outcome == Outcome.OFF or gate.name == "rules"


def _dependency_files(tasks: dict[str, Judged]) -> Iterator[tuple[str, Risk]]:
    for task_id, task in tasks.items():
        if task.outline and (files := task.outline.dependency_files):
            text = f"it changes {a_few(files)}, where the project's dependencies are set"
            yield task_id, Risk(DEPENDENCY_FILES, text)


def _splits(tasks: dict[str, Judged]) -> Iterator[tuple[str, Risk]]:
    for task_id, actor, field, other in _split_edits(tasks):
        text = f"{actor} split it off {other}"
        if field == SPLIT_OFF:
            text = f"{actor} split {other} off it, so it may not do all that was asked"
        yield task_id, Risk(SPLIT, text)


def _send_backs(tasks: dict[str, Judged]) -> Iterator[tuple[str, Risk]]:
    domains = {task_id: task.review_domains for task_id, task in tasks.items()}
    for task_id, (reviews, rounds) in histories_of(domains).items():
        if doubt := next(_doubtful_objections(reviews), ""):
            yield task_id, Risk(OBJECTION, doubt)
        if len(rounds) >= SEVERAL_ROUNDS:
            last = rounds[-1][-1]
            text = f"it was sent back {counted(len(rounds), 'time')}, last by {last.by}"
            yield task_id, Risk(ROUNDS, _with_reason(text, last))


def _doubtful_objections(reviews: list[Judgement]) -> Iterator[str]:
    """Describe each objection that may not have been met, the latest first."""
    is_a_person = current_config().is_a_persons
    approvals = [row for row in reviews if row.verdict == Verdict.APPROVE]
    for row in reversed(reviews):
        since = [other for other in approvals if other.id > row.id and other.by == row.by]
        if row in approvals or not since or any(is_a_person(other.actor) for other in since):
            continue
        approver = "" if since[-1].actor == row.actor else f"{since[-1].actor} "
        said = f"{row.actor} sent it back, and {approver}then approved"
        if row.commit and same_commit(row.commit, since[-1].commit):
            yield _with_reason(f"{said} the very same commit", row)
        elif is_a_person(row.actor):
            yield _with_reason(f"{said} its revision", row)


def _with_reason(text: str, objection: Judgement) -> str:
    return f"{text}: {excerpt(objection.reason)}" if objection.reason else text
