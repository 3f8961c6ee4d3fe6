"""How stored names read on a page, and how much attention each asks for."""

import re
from typing import Literal

from notifications.states import State

# Each is a class of the stylesheet and an icon, so that colour never speaks alone.
Tone = Literal["ok", "bad", "warn", "waiting", "quiet"]

_TONES: dict[Tone, set[str]] = {
    "ok": {"approve", "delivered", "fresh", "pass", "resolved"},
    "bad": {"fail", "failed", "notification_failed", "reject", "violation"},
    "warn": {"blocked", "changes", "changes_requested", "drift", "partial", "stale", "warn"},
    "waiting": {"missing", "pending", "unknown", "unsent", "waiting"},
}

_WORDS = {
    "approve": "Approved",
    "changes": "Changes requested",
    "reject": "Rejected",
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
    "task.overridden": "Verdict overridden",
    "review.carried": "Approval carried over",
    "evidence.recorded": "Evidence: {subject}",
    "evidence.retracted": "Evidence retracted",
    "handoff.recorded": "Handed to {subject}",
    "review.recorded": "{words}",
    "checkpoint.recorded": "Checkpoint",
    "notification.recorded": "{words}",
}

# Why a delivery failed, by the phrase that a transport records.
_FAILURES = {
    "connection_failed": "The connection failed.",
    "domain_not_allowed": "The notifier does not serve this domain.",
    "log_unwritable": "The log file cannot be written.",
    "notifier_disabled": "The notifier is disabled.",
    "notifier_dry_run": "The notifier is in dry-run mode, so it sends nothing.",
    "pane_busy": "The tmux pane showed a dialog, a draft or an agent at work. It is tried again.",
    "pane_closed": "The tmux pane has closed.",
    "pane_not_found": "The tmux pane was not found.",
    "pane_runs_shell": "The tmux pane runs a shell, not an agent.",
    "ps_missing": "ps is not installed, so Fairway cannot tell what the tmux pane runs.",
    "rate_limited": "The notifier is over its rate limit.",
    "secret_invalid": "The signing secret is not valid.",
    "secret_env_unset": "The signing secret's variable is not set.",
    "target_invalid": "The target's address is not valid.",
    "target_env_unset": "The target's variable is not set.",
    "timeout": "The target did not answer in time.",
    "tmux_missing": "tmux is not installed.",
    "token_invalid": "The token is not valid.",
    "token_env_unset": "The token's variable is not set.",
}


def explained(reason: str) -> str:
    """A transport's failure as a sentence. Any other text stays as it is."""
    if status := re.fullmatch(r"http_(\d{3})", reason):
        return f"The webhook answered with HTTP {status[1]}."
    if proxy := re.fullmatch(r"(\w+_proxy)_(failed|invalid)", reason):
        trouble = "did not pass it on" if proxy[2] == "failed" else "is not valid"
        return f"The proxy in {proxy[1].upper()} {trouble}."
    return _FAILURES.get(reason, reason)


def words(name: str) -> str:
    """`in_progress` as `In progress`, and a choice as its label."""
    label = getattr(name, "label", name.replace("_", " ").replace("-", " "))
    return _WORDS.get(name) or label.capitalize()


def check_label(name: str) -> str:
    labels = {"no_failing_evidence": "Latest results", "changes": "Change", "landed": "Landing"}
    return labels.get(name) or words(name)


def tone(name: str) -> Tone:
    if isinstance(name, State):
        return "bad" if name.is_failure else "ok" if name.proves_contact else "waiting"
    return next((tone for tone, names in _TONES.items() if name in names), "quiet")


def deed(kind: str, subject: str) -> str:
    if kind == "notification.recorded":
        subject = State(subject)
    if kind not in _DEEDS:
        return words(kind.replace(".", " "))
    return _DEEDS[kind].format(subject=subject, words=words(subject), lower=words(subject).lower())
