"""`fairway review`: the brief that a reviewer reads, and the verdict that it gives."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Struct

from notifications.delivery.inbox import record_shown, unread
from notifications.waits.facts import TaskFacts
from notifications.waits.ledger import facts_of
from notifications.waits.structs import MessageKind
from recipes.context.brief import render_brief
from recipes.context.diff_text import diff_text
from recipes.context.reading import TaskContext, open_findings
from tasks import git
from tasks.actions.guards import may_approve
from tasks.actions.review import give_verdict, own_domain
from tasks.core.git_process import GitError
from tasks.core.structs import Outcome
from tasks.core.suggestions import Placeholder
from tasks.models import Finding, Task
from tasks.models.facts import Purpose, Verdict
from tasks.models.task import SPLIT_OFF
from tasks.records.backlog import get_task
from tasks.records.contract import acceptance_since
from tasks.records.escalations import escalation_of
from tasks.records.facts import ReviewRow
from tasks.records.relations import split_relatives
from tasks.records.reviews import Comment, FindingRow, approves, awaited_domains, standing_reviews
from tasks.verdict.git_snapshot import GitSnapshot, inspect_git
from tasks.verdict.results import TaskVerdict
from tasks.verdict.snapshot import load_snapshot
from tasks.verdict.table import judge
from tasks.work.rounds import change_since, whole_change
from tasks.workspace.actors import Actor, suggest_as, what_next
from tasks.workspace.current import current_config

# The passes that tell a reviewer something. Every check that does not pass is shown.
_WORTH_SAYING = ("checks", "tests_kept", "fails_before", "scope", "clean_merge", "regression_pack")


class Reviewed(Struct):
    task_id: str
    commit: str  # the one that is shown, or that was judged
    text: str
    findings: list[FindingRow]  # the open ones
    review: ReviewRow | None = None  # the verdict that was given
    since: str = ""  # The diff is of what has changed since this commit.
    readiness: TaskVerdict | None = None  # in a brief


class _Change(NamedTuple):
    notes: list[str]
    diff: str = ""
    since: str = ""  # The diff is of what has changed since this commit.


@contextmanager
def reading_brief(actor: Actor, task_id: str, *, domain: str, whole: bool) -> Iterator[Reviewed]:
    """Yield the reviewer's brief. The request counts as delivered if the block ends well."""
    facts = facts_of(get_task(task_id))
    yield review_brief(actor, facts, domain=domain, whole=whole)
    messages = unread(actor, actor.role, [facts])
    record_shown(
        actor, [message for message in messages if message.kind == MessageKind.REVIEW_REQUEST]
    )


@git.cached()
def review_brief(
    actor: Actor, facts: TaskFacts, *, domain: str = "", whole: bool = False
) -> Reviewed:
    task, same = get_task(facts.id), current_config().same
    context, seen = TaskContext(task, facts, actor), inspect_git(task)
    commit = task.commit or seen.head
    newer = seen.head if seen.head and not git.same_commit(seen.head, commit) else ""
    # The gates are of the commit that is shown.
    snapshot = load_snapshot(task, inspect_git(task, commit) if newer else seen)
    readiness = judge(snapshot)
    reviewed_for = domain or own_domain(actor, task, must_be_sure=False)
    earlier = [review for review in facts.reviews if same(review.domain, reviewed_for)]
    # Other acceptance puts the whole change in question, and not only what is new in it.
    has_lapsed = bool(earlier and earlier[-1].lapsed)
    # While an approval holds there is no new round, so whoever looks wants the change itself.
    standing = standing_reviews(current_config(), [reviewed_for], earlier)
    whole = whole or any(map(approves, standing.values()))
    since = earlier[-1].commit if earlier and not whole and not has_lapsed else ""
    findings = open_findings(facts, commit)
    change = _change_to_show(actor, task, seen, commit, since)
    checks = [
        gate for gate in readiness.checks if gate.name != "reviews" and not gate.is_met_by_land
    ]
    text = render_brief(
        "review",
        context=context,
        task=task,
        acceptance_change=has_lapsed and acceptance_since(task, earlier[-1].id),
        halves=split_relatives(task.id, SPLIT_OFF),
        commit=commit,
        newer=newer,
        builds_on=snapshot.needs,
        questions=context.questions[-5:],
        said=_request_texts(facts, reviewed_for, earlier[-1].id if earlier and not whole else 0),
        doubts=sorted(
            (gate for gate in checks if gate.outcome != Outcome.PASS),
            key=lambda gate: -gate.outcome.rank,
        ),
        passes=[
            gate for gate in checks if gate.outcome == Outcome.PASS and gate.name in _WORTH_SAYING
        ],
        findings=findings,
        commands=_verdict_commands(actor, task, commit, reviewed_for)
        if not facts.finished and (task.commit or task.review_domains)
        else [],
        **change._asdict(),
    )
    return Reviewed(task.id, commit, text, findings, since=change.since, readiness=readiness)


def _change_to_show(
    actor: Actor, task: Task, seen: GitSnapshot, commit: str, since: str
) -> _Change:
    """Return what has changed after the commit `since`, if git can tell, or else all of it."""
    try:
        if not (whole := whole_change(task, seen.work, commit)):
            cause = "It has no branch, and no commit of its own."
            cause = seen.problem.message if seen.problem else cause
            return _Change([f"Fairway cannot show it. {cause}"])
        if not since:
            return _Change([], diff_text(whole, whole))
        with change_since(task, since, whole) as span:
            if span:
                all_of_it = suggest_as(actor, "review", task.id, all=True)
                notes = [f"For the whole change: {all_of_it.text()}"]
                if span.has_conflicts:
                    notes.append("It had conflicts with main. Their markers show as removed lines.")
                return _Change(notes, diff_text(span, whole), since)
        cause = "Its base now conflicts with" if git.resolve(since) else "Git no longer has"
        gone = f"{cause} {since[:12]}, which you reviewed, so this is all of it."
        return _Change([gone], diff_text(whole, whole))
    except GitError as error:
        return _Change([f"Fairway cannot show it. {error.message}"])


def _request_texts(facts: TaskFacts, domain: str, after: int) -> str:
    """Return the domain's requests after the fact `after`, or else anybody's, as one text."""
    same = current_config().same
    requests = [row for row in facts.handoffs if row.purpose == Purpose.REVIEW_REQUEST]
    own = [row for row in requests if same(row.to, domain)] or requests
    said = (row.payload for row in own if row.id > after)
    return "\n\n".join(dict.fromkeys(said))


def _verdict_commands(actor: Actor, task: Task, commit: str, domain: str) -> list[str]:
    pinned = {"commit": commit[:12], "domain": "" if domain == actor.role else domain}
    if not may_approve(actor, task, actor.role, domain):
        return []
    comment = ("-m", Placeholder.WHY, "--at", Placeholder.LINE, Placeholder.MESSAGE)
    return [
        suggest_as(actor, "review", task.id, "--approve", **pinned).text(),
        suggest_as(actor, "review", task.id, "--changes", *comment, **pinned).text(),
    ]


def review(
    actor: Actor,
    task_id: str,
    given: Verdict,
    *,
    message: str,
    comments: Sequence[Comment],
    commit: str,
    domain: str,
) -> Reviewed:
    row = give_verdict(
        actor, task_id, given, message=message, comments=comments, commit=commit, domain=domain
    )
    task = get_task(row.task_id)
    at = f" at {row.commit[:12]}" if row.commit else ""
    lines = [f"{task.id} is sent back to {task.owner or 'the coordinator'}."]
    if given == Verdict.APPROVE:
        lines = [f"{task.id} is approved{at}, for {row.domain}. {_after_approval(task, row)}"]
    elif escalation_of(task):
        lines = [f"{task.id} is escalated. The coordinator decides whether it goes on."]
    if actor.named_role:
        lines.append(what_next(actor))
    findings = open_findings(facts_of(task)) if Finding.objects.filter(task=task).exists() else []
    return Reviewed(task.id, row.commit, "\n".join(lines), findings, row)


def _after_approval(task: Task, approval: ReviewRow) -> str:
    awaited = awaited_domains(task)
    if approval.other_commit and approval.domain in awaited:
        return f"That does not count for {task.commit[:12]}, which is the commit in review."
    if awaited:
        return f"It still needs {', '.join(awaited)}."
    if unmet := judge(load_snapshot(task, inspect_git(task)), for_land=True).unmet:
        return f"It cannot be merged yet: {'; '.join(gate.detail for gate in unmet)}."
    if task.no_change:
        return "It has nothing to land, so `sync` closes it."
    return f"The coordinator {'merges' if task.branch or task.commit else 'closes'} it."
