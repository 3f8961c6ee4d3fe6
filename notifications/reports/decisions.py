"""What a person must settle: a row for each task, and first the one that holds up most work."""

from collections.abc import Collection
from datetime import datetime

from msgspec import Struct

from notifications.reports.open_work import OpenWork
from notifications.reports.ready import awaiting_land
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.ledger import load_facts
from notifications.waits.merging import queue_failure
from notifications.waits.plan import open_waits, plan_of
from notifications.waits.structs import Kind, Plan, PlanItem
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR, OPERATOR, sort_key
from tasks.core.suggestions import Suggestion
from tasks.store.connection import snapshot
from tasks.verdict.risks import risks_in
from tasks.workspace.config import BLOCKED
from tasks.workspace.current import current_config

OF_THE_MERGE = (Kind.REVIEW_COMPLETE, Kind.AWAITING_MERGE, Kind.UNMET_GATES)


class Matter(Struct):
    kind: Kind
    label: str
    text: str
    since: datetime
    commands: list[Suggestion]  # The first settles it.
    failure: str = ""  # why its delivery failed
    config: str = ""  # lines for the config, where the fix is there


class Decision(Struct):
    task_id: str | None  # null if it is about the crew, an agent, a tracker or a track's memory
    title: str
    matters: list[Matter]
    behind: list[str] = []  # the tasks that wait for it
    deliveries: list[Suggestion] = []  # commands that only record that somebody was told
    track: str = ""  # for a track's memory


@snapshot()
def plan_with_decisions(
    task_ids: Collection[str], *, gather: bool = False
) -> tuple[Plan, set[str]]:
    """Return the plan, and the tasks that the morning's summary lists under Decide."""
    context, facts = RuleContext.read(), load_facts(task_ids)
    plan = plan_of(open_waits(facts, context), facts, context, gather=gather)
    ready = {task.id for task in awaiting_land(facts, context)}
    items = to_settle(plan.items, {task.id: task for task in facts}, ready, COORDINATOR)
    return plan, {item.task_id for item in items if item.task_id}


def to_settle(
    items: list[PlanItem], tasks: dict[str, TaskFacts], ready: Collection[str], reader: str
) -> list[PlanItem]:
    """Return the rows of the plan that the reader must settle. `ready` tasks need only `land`."""
    own = (item for item in items if is_for(reader, item))
    return [item for item in own if _is_to_be_settled(item, tasks.get(item.task_id or ""), ready)]


def is_for(reader: str, item: PlanItem) -> bool:
    """Return whether a row waits on the reader. The coordinator also stands for the operator."""
    same = current_config().same
    if not same(reader, COORDINATOR):
        return same(item.owner, reader)
    return item.decision and (same(item.owner, COORDINATOR) or same(item.owner, OPERATOR))


def _is_to_be_settled(item: PlanItem, task: TaskFacts | None, ready: Collection[str]) -> bool:
    """Return whether a wait on the reader asks anything of them, apart from running `land`."""
    if item.kind == Kind.FAILED_DELIVERY:
        return False
    if not task or item.kind not in OF_THE_MERGE or item.owner == task.owner:
        return True
    # What is left out here is its holder's to mend, or waits behind another task.
    own = [gate for gate in task.unmet_gates if not (gate.name == "dependencies" and task.holdups)]
    is_sent_back = task.owner and (queue_failure(task) or any(gate.sends_back for gate in own))
    return not (task.id in ready or is_sent_back or (task.unmet_gates and not own))


def decisions_of(
    items: list[PlanItem], tasks: dict[str, TaskFacts], work: OpenWork, ready: Collection[str]
) -> list[Decision]:
    """Gather the plan's rows by task, in the plan's order."""
    found: dict[str | int, Decision] = {}
    for number, item in enumerate(items):
        row = Decision(item.task_id, item.title, [], track=item.track)
        row = found.setdefault(item.task_id or number, row)
        others = [command for command in item.commands if not _records_a_delivery(command)]
        others.sort(key=lambda command: command.looks)
        label, text = str(item.kind.label), item.text
        task = tasks.get(item.task_id or "")
        if task and item.kind in (Kind.REVIEW_WAIT, *OF_THE_MERGE):
            text = " ".join([text, *_warnings(task)])
        row.matters.append(
            Matter(item.kind, label, text, item.since, others, item.failure, item.config)
        )
        row.deliveries += filter(_records_a_delivery, item.commands)
    for row in found.values():
        task = tasks.get(row.task_id or "")
        if task and task.id not in ready and (task.is_reverted or not task.finished):
            stops_children = task.status == BLOCKED or task.cancellation is not None
            behind = work.behind(task.id, stops_children=stops_children).difference(ready)
            row.behind = sorted(behind, key=sort_key)
    return list(found.values())


def _warnings(task: TaskFacts) -> list[str]:
    """Return a sentence for each gate that warns of the change, which its reader should know."""
    risks = risks_in(task.verdict.doubts) if task.verdict else []
    return [f"Look: {risk.text.rstrip('.')}." for risk in risks]


def _records_a_delivery(suggested: Suggestion) -> bool:
    return suggested.command.startswith(suggest("record", "notification"))
