"""How stored names read on a page, and how much attention each asks for."""

from typing import Literal

from tasks.models.deliveries import State
from tasks.models.proof import Reverted

# Each is a class of the stylesheet and an icon, so that colour never speaks alone.
Tone = Literal["ok", "bad", "warn", "waiting", "quiet"]

_TONES: dict[Tone, set[str]] = {
    "ok": {
        "answered",
        "approve",
        "delivered",
        "fresh",
        "pass",
        "passed",
        "resolved",
        "reviewed",
        "submitted",
    },
    "bad": {"fail", "failed", "conflict", "notification_failed", "reject", "reverted", "violation"},
    "warn": {
        "blocked",
        "changes",
        "changes_requested",
        "drift",
        "held",
        "lapsed",
        "nothing",
        "partial",
        "stale",
        "warn",
    },
    "waiting": {"asked", "missing", "pending", "unknown", "unsent", "untested", "waiting"},
}

_WORDS = {
    "approve": "Approved",
    "changes": "Changes requested",
    "reject": "Rejected",
    "nothing": "Came to nothing",
    "at least": "Partly reported",
    "violation": "Must not touch",
    "drift": "Outside its paths",
    "warn": "Warning",
    "unknown": "Not checked",
    "todo": "To do",
    "review": "In review",
}

# What happened, by the kind of event. The event's subject fills the gap, as it is or in words.
_DEEDS = {
    "task.status_changed": "Now {lower}",
    "task.landed": "Landed",
    "task.reverted": "{words}",
    "task.closed": "Closed {lower}",
    "task.overridden": "Verdict overridden",
    "review.carried": "Approval carried over",
    "evidence.recorded": "Evidence: {subject}",
    "evidence.retracted": "Evidence retracted",
    "handoff.recorded": "Handed to {subject}",
    "review.recorded": "{words}",
    "checkpoint.recorded": "Checkpoint",
    "notification.recorded": "{words}",
    "finding.recorded": "Comment on a line",
    "task.submitted": "Submitted",
    "packet.recorded": "Packet recorded",
    "recipe.used": "Made from the recipe {subject}",
    "question.asked": "Question for {subject}",
    "question.closed": "Question {subject}",
    "task.claimed": "Claimed for {subject}",
    "task.left": "Its holder's session ended",
    "task.worktree_lost": "Its holder's worktree is gone",
    "task.returned": "Its holder came back",
    "task.taken_over": "Taken over",
    "task.told_of_move": "Its earlier holder was told",
    "tests.compared": "Tests compared with its base",
    "task.stacked": "Stacked on passed work",
    "queue.result": "Queue: {subject}",
    "issue.linked": "Issue read from Linear",
    "pull_request.read": "Pull request: {subject}",
    "review.dismissed": "Review dismissed",
    "task.merge_state": "Verdict recorded",
    "crew.started": "The crew started",
    "crew.ended": "The crew's run is over: {lower}",
    "crew.paused": "A client was paused",
    "crew.escalated": "Escalated by the crew",
    "step.started": "Step started: {subject}",
    "step.ended": "A step ended with {subject}",
    "task.updated": "Changed {lower}",
}


def words(name: str) -> str:
    """`in_progress` as `In progress`, and a choice as its label."""
    label = getattr(name, "label", name.replace("_", " ").replace("-", " "))
    said = _WORDS.get(name) or label.capitalize()
    return said.replace(" github", " GitHub").replace(" linear", " Linear")


def check_label(name: str) -> str:
    labels = {"no_failing_evidence": "Latest results", "changes": "Change", "landed": "Landing"}
    return labels.get(name) or words(name)


def tone(name: str) -> Tone:
    if isinstance(name, State):
        return "bad" if name.is_failure else "ok" if name.proves_contact else "waiting"
    return next((tone for tone, names in _TONES.items() if name in names), "quiet")


def not_yet_green(shade: Tone) -> Tone:
    """Until git has answered, what looks like a pass may be of another commit."""
    return "quiet" if shade == "ok" else shade


def deed(kind: str, subject: str) -> str:
    if kind == "notification.recorded":
        subject = State(subject)
    if kind == "task.reverted":
        subject = Reverted(subject)
    if kind not in _DEEDS:
        return words(kind.replace(".", " "))
    return _DEEDS[kind].format(subject=subject, words=words(subject), lower=words(subject).lower())
