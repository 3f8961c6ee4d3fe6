"""Waits of a change on its way to the main branch."""

from collections.abc import Iterator

from msgspec import structs

from notifications.waits.contact import Contact
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds.base import (
    message_to_holder,
    move_to,
    new_wait,
    sent_back,
    submit_again,
)
from notifications.waits.kinds.messages import awaiting_contact
from notifications.waits.merging import (
    awaits_land,
    awaits_queue_test,
    current_landing,
    failed_checks,
    is_approved,
    landing_branch,
    merge_obstacle,
    merge_state,
    queue_failure,
    unfetched_merge,
    unmet_without_a_wait,
    warning_gates,
)
from notifications.waits.reviews import has_moved_on, standing
from notifications.waits.risks import as_judged
from notifications.waits.structs import Action, Kind, MessageKind, OutgoingMessage, Stage, Wait
from tasks.core.errors import ShellCommand, suggest
from tasks.core.names import COORDINATOR
from tasks.core.structs import FactRow, Outcome
from tasks.core.suggestions import Suggestion, to_look
from tasks.core.text import a_few, counted
from tasks.git import same_commit
from tasks.git.checkouts import git_on
from tasks.models.deliveries import State
from tasks.models.facts import Purpose
from tasks.models.proof import Merging
from tasks.models.trackers import PullState
from tasks.records.reviews import Standing, approves, ask_for_review, review_signature
from tasks.verdict.results import GateResult
from tasks.verdict.risks import risks_of
from tasks.workspace.config import DONE, TODO


def review_complete(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait once every domain has approved.

    The wait is open until the coordinator has been told of exactly this commit and these reviews.
    """
    if not (reviews := _all_approvals(task, context)) or current_landing(task, context):
        return
    signature = review_signature(task.id, task.commit, reviews)
    contact = Contact(
        row
        for row in task.notifications
        if row.signature == signature and context.config.same(row.domain, COORDINATOR)
    )
    last = max(filter(None, reviews.values()), key=lambda review: review.id)
    obstacle, check = merge_obstacle(task.unmet_gates), suggest("merge-ready", task.id)
    text = " ".join(filter(None, [obstacle, _approvals_text(reviews), *_remarks(task, context)]))
    noted = suggest(
        "record",
        "notification",
        task.id,
        domain=COORDINATOR,
        state=State.ACKNOWLEDGED,
        signature=signature,
    )
    # A wake covers it, so a tick does not send it.
    message = OutgoingMessage(
        MessageKind.REVIEW_COMPLETE,
        COORDINATOR,
        signature,
        text,
        check,
        Purpose.REVIEW_COMPLETE,
        push=False,
    )
    steps = to_meet(unmet_without_a_wait(task)) if obstacle else _ways_to_merge(task, context)
    later = Suggestion("As the coordinator, leave it for later", noted)
    yield awaiting_contact(
        task,
        context,
        contact,
        kind=Kind.REVIEW_COMPLETE,
        source_id=last.id,
        owner=COORDINATOR,
        began=last.created_at,
        text=text,
        action=Action.RUN_MERGE_READY,
        commands=[to_look(check), *steps, later],
        commit=task.commit,
        approved_domains=tuple(reviews),
        review_signature=signature,
        messages=[] if contact.proof else [message],
    )


def _all_approvals(task: TaskFacts, context: RuleContext) -> Standing:
    """Return the approvals if every domain approves, and the work that they are of is not over."""
    terminal = context.config.states.terminal
    starts_again = task.status == TODO and any(move.old in terminal for move in task.moves)
    is_over = task.finished or task.is_reverted or starts_again
    reviews = standing(task, context.config) if task.reviews and not is_over else {}
    stand = (r and approves(r) and not has_moved_on(task, r) for r in reviews.values())
    return reviews if all(stand) else {}


def _approvals_text(reviews: Standing) -> str:
    names = [
        f"{domain} (“{review.reason}”)" if review and review.reason else domain
        for domain, review in reviews.items()
    ]
    return f"Approved by {', '.join(names)}."


def _remarks(task: TaskFacts, context: RuleContext) -> Iterator[str]:
    if warnings := warning_gates(task):
        yield f"In doubt: {warnings}."
    if awaits_queue_test(task, context):
        yield "The queue has yet to test it."
    elif awaits_land(task, context) and task.has_passed:
        yield "Other work can build on it."


def all_that_awaits_land(rows: list[Wait], tasks: list[TaskFacts], context: RuleContext) -> Wait:
    """Return one row for these tasks, in place of their own rows. `land` ends them all."""
    text = [f"{a_few([task.id for task in tasks])}."]
    commands = [*ways_to_land(tasks, "Land them", suggest("land")), to_look(suggest("queue"))]
    if untested := [task.id for task in tasks if awaits_queue_test(task, context)]:
        text.append(f"The queue has yet to test {a_few(untested)}.")
        commands.insert(1, _queue_test())
    elif all(task.has_passed for task in tasks):
        text.append("Other work can build on them.")
    if risky := [task_id for task_id, risks in risks_of(as_judged(tasks)).items() if risks]:
        text.append(f"{counted(len(risky), 'task')} to look at first: {a_few(risky)}.")
        commands.append(Suggestion("See why", suggest("catch-up"), looks=True))
    oldest = min(rows, key=lambda row: row.since)
    return Wait(
        kind=Kind.AWAITING_MERGE,
        task_id=None,
        title=f"{len(tasks)} tasks are ready to land",
        owner=COORDINATOR,
        state=Stage.WAITING,
        text=" ".join(text),
        action=Action.MERGE,
        commands=commands,
        since=oldest.since,
        due_at=None,  # Work piles up here all night, and nothing is wrong with that.
        stale=False,
    )


def awaiting_merge(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the coordinator knows of every approval, and the change has not landed."""
    if not is_approved(task, context) or current_landing(task, context):
        return
    if task.unmet_gates or unfetched_merge(task, context):
        return  # Another wait says why it is not to be merged.
    source: FactRow | None = task.verdict
    text = " ".join(["It needs no review.", *_remarks(task, context)])
    for complete in review_complete(task, context):
        source = (
            None if complete.open else next(r for r in task.reviews if r.id == complete.source_id)
        )
        text = complete.text
    if source:
        yield new_wait(
            Kind.AWAITING_MERGE,
            task,
            context,
            source,
            text,
            Action.MERGE,
            _ways_to_merge(task, context),
            commit=task.commit,
            has_proof=True if task.review_domains else None,
        )


def unmet_gates(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the verdict refuses the merge, for a reason that no review will end."""
    if not task.verdict or not ((approved := is_approved(task, context)) or task.unreported_checks):
        return
    unmet = unmet_without_a_wait(task)
    if not approved:
        unmet = [gate for gate in unmet if _is_unreported_check(gate, task)]
    if not unmet or failed_checks(task) or unfetched_merge(task, context):
        return
    text = merge_obstacle(unmet)
    commands = [*to_meet(unmet), to_look(suggest("merge-ready", task.id))]
    message, action = None, Action.MEET_GATES
    if task.owner and any(gate.sends_back for gate in unmet):
        message = sent_back(MessageKind.UNMET_GATES, task, text, task.verdict.id)
        action = Action.MEND
    elif any(complete.open for complete in review_complete(task, context)):
        return  # That row tells the coordinator the same, and this one then takes its place.
    yield new_wait(
        Kind.UNMET_GATES,
        task,
        context,
        task.verdict,
        text,
        action,
        commands,
        says=message,
        commit=task.verdict.commit,
    )


def _is_unreported_check(gate: GateResult, task: TaskFacts) -> bool:
    """Return whether the result is of a required check that GitHub never started."""
    pull, verdict = task.pull_request, task.verdict
    if not (pull and verdict and same_commit(pull.head, verdict.commit)):
        return False
    # Of a pushed commit, the only other unknown is a check whose result a later `sync` will bring.
    is_unknown = gate.name == "checks" and gate.outcome == Outcome.UNKNOWN
    return is_unknown and gate.command != suggest("sync")


def conflict(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if `sync` found that the task no longer merges into the main branch."""
    if task.finished or not (found := merge_state(task, Merging.CONFLICT)):
        return
    text = f"It conflicts with {found.base} in {a_few(found.files)}."
    merge = git_on(task.branch, task.checkouts(), "merge", found.base)
    again = ask_for_review(context.config, task.id, owner=task.owner, branch=task.branch)
    commands = [
        Suggestion("Merge, and resolve the files", merge),
        Suggestion("Once that is committed", again),
    ]
    advice = f"{text} Merge that, resolve the files, commit, and ask for review again."
    message = message_to_holder(MessageKind.CONFLICT, task, advice, found.id, command=merge)
    yield new_wait(
        Kind.CONFLICT, task, context, found, text, Action.RESOLVE_CONFLICT, commands, says=message
    )


def queue_failed(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the queue left the task out, because it fails or conflicts once merged."""
    # A conflict with main has a wait of its own.
    if not (found := queue_failure(task)) or merge_state(task, Merging.CONFLICT):
        return
    text = f"The queue left it out: {found.reason}."
    # It is said once for a commit, however often the queue runs.
    message = sent_back(MessageKind.QUEUE_FAILED, task, text, found.commit, found.state)
    retest = Suggestion("If the change is not at fault", suggest("queue", "test"))
    commands = [submit_again(task), retest]
    yield new_wait(
        Kind.QUEUE_FAILED, task, context, found, text, Action.MEND, commands, says=message
    )


# The commands that these waits suggest.


def fetch_suggestion(label: str = "Fetch the merge") -> Suggestion:
    return Suggestion(label, ShellCommand(["git", "fetch", "origin"], suggest("sync")))


def merge_command(task: TaskFacts, context: RuleContext, source: str) -> str:
    main = context.config.fairway.main_branch
    merge = git_on(main, task.checkouts(), "merge", "--no-edit", source)
    return ShellCommand(merge, suggest("sync"))


def merge_suggestion(task: TaskFacts, context: RuleContext, source: str) -> Suggestion:
    """Suggest merging `source`, a branch or a commit. With nothing to merge, suggest closing."""
    if not (source and task.checkouts() and context.config.gates.git):
        return move_to(task, context, "Close it", DONE)
    command = ShellCommand(suggest("merge-ready", task.id), merge_command(task, context, source))
    return Suggestion("Merge it, if it is ready", command)


def to_meet(unmet: list[GateResult]) -> list[Suggestion]:
    """Return the commands that mend these gates, each of them once."""
    fixes = {gate.command: gate for gate in unmet if gate.command and not gate.looks}
    return [
        structs.replace(gate.suggestion, label=gate.suggestion.label or f"For its {gate.name}")
        for gate in fixes.values()
    ]


def ways_to_land(tasks: list[TaskFacts], label: str, land: str) -> list[Suggestion]:
    """Suggest the command `land`. If it has put all the tasks on a branch, that comes second."""
    if not all(branches := [*dict.fromkeys(map(landing_branch, tasks))]):
        return [Suggestion(label, land)]
    return [
        Suggestion(f"Merge the branch {a_few(branches)} into main, and then", suggest("sync")),
        Suggestion("Or land on main directly", land),
    ]


def _ways_to_merge(task: TaskFacts, context: RuleContext) -> list[Suggestion]:
    if unfetched_merge(task, context):
        return [fetch_suggestion()]
    if (pull := task.pull_request) and pull.state == PullState.OPEN:
        return [fetch_suggestion(f"Merge #{pull.number} on GitHub, and then")]
    if task.can_use_land and task.checkouts():
        ways = ways_to_land([task], "Land it", suggest("land", task.id))
        return [*ways, _queue_test()] if awaits_queue_test(task, context) else ways
    source = "" if task.no_change else task.branch or task.commit[:12]
    return [merge_suggestion(task, context, source)]


def _queue_test() -> Suggestion:
    return Suggestion("Only test, so that other work can build on it", suggest("queue", "test"))
