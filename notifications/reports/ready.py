"""The tasks that `land` would land, as far as facts can tell. The risky ones come first."""

from collections.abc import Iterator

from msgspec import Struct

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds.merges import ways_to_land
from notifications.waits.merging import (
    awaits_land,
    current_landing,
    is_approved,
    landing_branch,
    merge_state,
)
from notifications.waits.risks import as_judged
from tasks.core.errors import suggest
from tasks.core.graphs import leading_to
from tasks.core.structs import Listing, listing
from tasks.core.suggestions import Placeholder, Suggestion
from tasks.core.text import a_few
from tasks.models import QueueRun
from tasks.models.proof import Merging
from tasks.records.facts import summaries_of_work
from tasks.records.landings import last_look, last_sync
from tasks.verdict.outline import Size
from tasks.verdict.risks import Risk, is_about_the_config, risks_of


class ReadyTask(Struct):
    task_id: str
    title: str
    commit: str
    size: Size | None  # null for a verdict that an older release recorded
    summary: str  # its builder's
    risks: list[Risk]
    # These two are filled for a risky task.
    holds_back: list[str]  # the ready tasks that cannot land without it
    commands: list[Suggestion]


class ReadyToLand(Struct):
    total: int
    commands: list[Suggestion]  # The first is the way to land them all.
    remarks: list[str]  # what holds for all of them
    risky: Listing[ReadyTask]
    others: Listing[ReadyTask]


def awaiting_land(tasks: list[TaskFacts], context: RuleContext) -> list[TaskFacts]:
    """Return the tasks that need only `land`. One with no recorded verdict is not known to."""
    return [
        task for task in tasks if merge_state(task, Merging.CLEAN) and awaits_land(task, context)
    ]


def why_nothing_can_land() -> tuple[str, Suggestion] | None:
    """Return what is wrong with the main branch itself, and the command that looks again."""
    tips, synced = last_look().tips, last_sync()
    if len(tips) > 1:
        text = "The main branch and its upstream have diverged."
        return text, Suggestion("Once they are brought together", suggest("sync"))
    run = QueueRun.objects.order_by("id").last()
    if not run or not run.main_failure:
        return None
    if synced and synced > run.created_at and tips and run.main not in tips:
        return None  # Main has moved on since.
    return run.main_failure, Suggestion("Once that is mended", suggest("queue", "test"))


def ready_to_land(
    ready: list[TaskFacts], tasks: list[TaskFacts], context: RuleContext, limit: int
) -> ReadyToLand:
    """Describe the `ready` ones among the tasks. It lists `limit` risky ones, and twice as many."""
    if not ready:
        return ReadyToLand(0, [], [], listing([]), listing([]))
    judged = as_judged(ready)
    risks = risks_of(judged)
    summaries = summaries_of_work(task.id for task in ready)
    needs = {task.id: task.verdict.builds_on for task in ready if task.verdict}
    unlisted = [
        task.id for task in tasks if task.id not in needs and _land_would_take(task, context)
    ]
    # Whatever a listed task needs must land with it.
    needed = {base for bases in needs.values() for base in bases}
    unlisted = [task_id for task_id in unlisted if task_id not in needed]

    def land_without(*task_ids: str) -> str:
        return suggest("land", without=",".join([*task_ids, *unlisted]))

    def row(task: TaskFacts) -> ReadyTask:
        size = outline.size if (outline := judged[task.id].outline) else None
        commit, summary = task.verdict.commit if task.verdict else "", summaries.get(task.id, "")
        return ReadyTask(task.id, task.title, commit, size, summary, risks[task.id], [], [])

    def risky_row(task: TaskFacts) -> ReadyTask:
        found, staying = row(task), leading_to([task.id], needs)
        found.holds_back = [other for other in needs if other in staying and other != task.id]
        found.commands = [Suggestion("Read it", suggest("review", task.id), looks=True)]
        if len(staying) < len(ready):
            found.commands.append(Suggestion("Land the rest", land_without(task.id)))
        found.commands.append(_send_back(task, context))
        return found

    others = [task for task in ready if not risks[task.id]]
    risky = [task for task in ready if risks[task.id]]
    risky.sort(key=lambda task: (risks[task.id][0].rank, -len(risks[task.id])))
    commands = ways_to_land(ready, "Land them all" if ready[1:] else "Land it", land_without())
    risky_ids = [task.id for task in ready if risks[task.id]]
    if risky and (safe := len(ready) - len(leading_to(risky_ids, needs))):
        label = f"Leave out the risky work, and land {safe:,}"
        commands.append(Suggestion(label, land_without(*risky_ids)))
    return ReadyToLand(
        total=len(ready),
        commands=commands,
        remarks=list(_remarks(ready)),
        risky=listing([*map(risky_row, risky[: limit or None])], total=len(risky)),
        others=listing([*map(row, others[: 2 * limit or None])], total=len(others)),
    )


def _land_would_take(task: TaskFacts, context: RuleContext) -> bool:
    """Return whether a plain `land` may take a task, such as one with an open pull request."""
    if task.no_change or not is_approved(task, context) or current_landing(task, context):
        return False
    return not any(gate.keeps_from_landing for gate in task.unmet_gates)


def _send_back(task: TaskFacts, context: RuleContext) -> Suggestion:
    # An objection in any other domain would only advise.
    domain = next(iter(task.review_domains), context.config.fairway.default_review_domain)
    command = suggest("review", task.id, "--changes", "-m", Placeholder.WHY, domain=domain)
    return Suggestion("Send it back", command)


def _remarks(ready: list[TaskFacts]) -> Iterator[str]:
    if put := [task for task in ready if landing_branch(task)]:
        branches = a_few([*dict.fromkeys(map(landing_branch, put))])
        yield f"`land --branch` has put {a_few([task.id for task in put])} on {branches}."
    if untested := [task.id for task in ready if not (task.verdict and task.verdict.passed)]:
        yield f"The queue has yet to test {a_few(untested)}. `land` does that first."
    first = min(task.merge_states[0].id for task in ready)  # when the oldest was handed in
    reports = QueueRun.objects.filter(id__gt=first).values_list("flaky", flat=True)
    for name in sorted({name for flaky in reports for name in flaky}):
        yield f"Flaky: `{name}` failed in the queue, and passed when it was run again."
    doubts = (gate for task in ready if task.verdict for gate in task.verdict.doubts)
    for detail in dict.fromkeys(gate.detail for gate in doubts if is_about_the_config(gate)):
        yield f"{detail[0].upper()}{detail[1:].rstrip('.')}."
