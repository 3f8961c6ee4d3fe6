"""The morning's summary, which `catch-up`, its page and the end of `crew` all show."""

from datetime import datetime, timedelta

from msgspec import Struct, structs

from notifications.reports import happenings
from notifications.reports.decisions import Decision, Matter, decisions_of, is_for, to_settle
from notifications.reports.happenings import LoosenedRule, Section, section
from notifications.reports.headline import Tally, cost_sentence
from notifications.reports.open_work import OpenWork
from notifications.reports.ready import (
    ReadyToLand,
    awaiting_land,
    ready_to_land,
    why_nothing_can_land,
)
from notifications.reports.upstream import Upstream, has_moved_since_sync, upstream_of_main
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.ledger import load_facts, waiting_tasks
from notifications.waits.plan import open_waits, plan_of
from notifications.waits.structs import Fold, Kind, PlanItem
from tasks import git
from tasks.core import times
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR, OPERATOR, sort_key
from tasks.core.structs import Listing, listing
from tasks.core.suggestions import Suggestion, to_look
from tasks.core.text import counted
from tasks.models import Landing
from tasks.models.crew import Ended
from tasks.records.crew_runs import (
    RunSummary,
    latest_run,
    others_have_gone_on,
    steps_of,
    summary_of,
)
from tasks.store.connection import snapshot
from tasks.workspace.config import TODO
from tasks.workspace.current import holding_the_config

USUAL_PERIOD = timedelta(hours=12)
PER_SECTION = 5
_GO_ON = suggest("crew")
_CUT_SHORT = (Ended.BUDGET, Ended.MAX_STEPS, Ended.UNTIL, Ended.INTERRUPTED)


class CatchUp(Struct):
    """Its parts are in the order in which they are shown."""

    since: datetime
    reader: str
    headline: str
    tally: Tally
    crew: RunSummary | None  # its latest run, unless that was over before the period
    decide: Listing[Decision]  # however old
    ready: ReadyToLand
    unchanged: Section  # done with no change, which no check can prove
    landed: Section
    reverted: Section
    loosened: list[LoosenedRule]  # all of them, whatever the limit
    upstream: Upstream | None  # null if main has none, or git was not asked
    stuck: Listing[PlanItem]  # other failed and stale waits, for the coordinator
    sent_back: Section
    failed: Section
    overridden: Section
    closed: Section  # with no landing in the period
    added: Section
    unfinished: Section  # what is under way, and neither in `decide` nor in `ready`
    # Only JSON has these three.
    under_way: Section
    decisions: Listing[PlanItem]  # the plan's own rows that wait for the reader
    folds: list[Fold]  # more of those, of kinds that have very many
    needs_sync: bool = False  # Main has moved since the last one.

    @property
    def on_main(self) -> dict[str, Section]:
        """Return what reached or left the main branch, by its heading."""
        return _not_empty({"Reverted": self.reverted, "Landed": self.landed})

    @property
    def the_rest(self) -> dict[str, Section]:
        return _not_empty(
            {
                "Sent back": self.sent_back,
                "Failed": self.failed,
                "Overridden": self.overridden,
                "Closed": self.closed,
                "Added": self.added,
                "Under way": self.unfinished,
            }
        )


def catch_up(since: datetime | None, reader: str = "", *, limit: int = PER_SECTION) -> CatchUp:
    """Return the whole summary, with what git shows. `since` is the usual period if it is None."""
    start = since or with_the_last_night(times.now() - USUAL_PERIOD)
    summary = summary_since(start, reader, limit=limit)
    with git.cached():
        upstream, has_moved = upstream_of_main(), has_moved_since_sync()
    return structs.replace(summary, upstream=upstream, needs_sync=has_moved)


@holding_the_config()
@snapshot()
def summary_since(since: datetime, reader: str = "", *, limit: int = PER_SECTION) -> CatchUp:
    """Return the summary as the facts show it, with no question to git.

    `limit` is for each section. Decisions and risky tasks get twice as many.
    """
    context, tasks = RuleContext.read(), load_facts(waiting_tasks())
    waits, same = open_waits(tasks, context), context.config.same
    reader = COORDINATOR if reader in ("", OPERATOR) else reader
    leads, by_id = same(reader, COORDINATOR), {task.id: task for task in tasks}

    # 1. What is proven, and what the reader must settle.
    proven, work, crew = awaiting_land(tasks, context), OpenWork(tasks), _crew(since)
    proven_ids, items = {task.id for task in proven}, plan_of(waits, tasks, context).items
    decide = decisions_of(to_settle(items, by_id, proven_ids, reader), by_id, work, proven_ids)
    main_fault = _main_fault(proven)

    # 2. Where every other open task stands.
    needing = {row.task_id for row in decide if row.task_id}
    held_up = {task_id for row in decide for task_id in row.behind}
    others = work.statuses.keys() - proven_ids - needing
    unstarted = {task_id for task_id in others if work.statuses[task_id] == TODO}
    landed, under_way = happenings.landed(since), happenings.under_way(waits, tasks)
    landed_ids, unchanged = {row.task_id for row in landed}, happenings.unchanged(since)
    unchanged_ids = {row.task_id for row in unchanged}
    tally = Tally(
        total=len(work.statuses.keys() | proven_ids | needing | landed_ids | unchanged_ids),
        landed=len(landed_ids),
        unchanged=len(unchanged_ids),
        ready=0 if main_fault else len(proven),
        cannot_land=len(proven) if main_fault else 0,
        need_you=len(needing),
        under_way=len(others - unstarted - landed_ids),
        could_not_start=len(unstarted & held_up),
        not_started=len(unstarted - held_up),
    )

    # 3. The rows that are about the whole night, and what is stuck with others.
    stuck = []
    if leads:
        left_by_the_crew = [item for item in items if item.task_id and item.command == _GO_ON]
        decide = _with_the_crew(decide, crew, left_by_the_crew, others - held_up)
        decide += filter(None, [main_fault])
        stuck = [
            item
            for item in items
            if _is_stuck(item, crew) and not item.folded and item.command != _GO_ON
            if not is_for(reader, item) or item.kind == Kind.FAILED_DELIVERY
        ]
    decide.sort(key=lambda row: -len(row.behind))
    plan = plan_of(waits, tasks, context, gather=True)
    own_rows = [item for item in plan.items if is_for(reader, item) and not (leads and item.folded)]
    return CatchUp(
        since=since,
        reader=reader,
        headline=f"{tally.sentence} {cost_sentence(crew, since)}" if crew else tally.sentence,
        tally=tally,
        crew=crew,
        decide=listing(decide, 2 * limit),
        ready=ready_to_land([] if main_fault else proven, tasks, context, 2 * limit),
        unchanged=section(unchanged, 2 * limit),
        landed=section(landed, limit),
        reverted=section(happenings.reverted(since), limit),
        loosened=happenings.loosened(since),
        upstream=None,
        stuck=listing(stuck, limit),
        sent_back=section(happenings.sent_back(since), limit),
        failed=section(happenings.failed(since), limit),
        overridden=section(happenings.overridden(since), limit),
        closed=section(happenings.closed(since), limit),
        added=section(happenings.added(since), limit),
        unfinished=section([row for row in under_way if row.task_id in others], limit),
        under_way=section(under_way, limit),
        decisions=listing(own_rows, 2 * limit),
        folds=plan.folds if leads else [],
    )


def parse_since(text: str) -> datetime:
    """Return the time that was typed. Raise ValueError if it is not a time in the past."""
    if (since := times.parse_time(text, past=True)) > times.now():
        raise ValueError(f"{text!r} is in the future")
    return since


def with_the_last_night(since: datetime) -> datetime:
    """Return `since`, or the start of the crew's latest run if that is earlier.

    A run is left out only if it was over, and work had landed after it, before `since`.
    """
    if not (run := latest_run()) or run.created_at >= since:
        return since
    end = getattr(run, "end", None)
    last = end.id if end else max((step.id for step in steps_of(run)), default=run.id)
    is_dealt_with = Landing.objects.filter(id__gt=last, created_at__lt=since).exists()
    return since if is_dealt_with else run.created_at


def last_night() -> RunSummary | None:
    """Return the crew's latest run, if the summary of the usual period would tell of it."""
    return _crew(with_the_last_night(times.now() - USUAL_PERIOD))


def _crew(since: datetime) -> RunSummary | None:
    if not (run := latest_run()):
        return None
    summary = summary_of(run, steps_of(run))
    return None if summary.ended_at and summary.ended_at < since else summary


def _is_stuck(item: PlanItem, crew: RunSummary | None) -> bool:
    """Return whether a wait has failed or gone stale, or the crew ended with no agent for it."""
    gave_up_at = crew.ended_at if crew and crew.ended == Ended.NEEDS_PERSON else None
    return item.failed or item.stale or (gave_up_at is not None and item.since <= gave_up_at)


def _main_fault(proven: list[TaskFacts]) -> Decision | None:
    """Return a row for the main branch, if it keeps these tasks from landing."""
    if not proven or not (fault := why_nothing_can_land()):
        return None
    text, look_again = fault
    since = max(task.verdict.created_at for task in proven if task.verdict)
    commands = [look_again, to_look(suggest("queue"))]
    matter = Matter(Kind.AWAITING_MERGE, "Nothing can land", text, since, commands)
    return Decision(None, "The main branch", [matter], [task.id for task in proven])


def _with_the_crew(
    decide: list[Decision], crew: RunSummary | None, claims: list[PlanItem], left: set[str]
) -> list[Decision]:
    """Add one row for all the work that is `left` for the crew's next run, with its `claims`."""
    behind = sorted(left.union(item.task_id or "" for item in claims), key=sort_key)
    for row in decide:  # The plan has such a row for a run that failed or was killed.
        if not row.task_id and any(one.command == _GO_ON for one in row.matters[0].commands):
            row.behind = behind
            return decide
    stopped_at = crew.ended_at if crew and crew.ended in _CUT_SHORT and left else None
    if not (claims or (stopped_at and not others_have_gone_on(stopped_at))):
        return decide
    text = f"It is not running, and can go on with {counted(len(behind), 'task')}."
    since = stopped_at or min(item.since for item in claims)
    matter = Matter(Kind.AGENT_STALLED, "Stopped", text, since, [Suggestion("Go on", _GO_ON)])
    return [*decide, Decision(None, "The crew", [matter], behind)]


def _not_empty(sections: dict[str, Section]) -> dict[str, Section]:
    return {heading: part for heading, part in sections.items() if part.total}
