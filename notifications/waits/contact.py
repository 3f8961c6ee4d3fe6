"""Reaching whom a wait is on: where a message goes, what proves it, and what to try next."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from notifications.waits.facts import TaskFacts
from notifications.waits.structs import NO_TARGET, Action, NotificationRow, cause_in
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR
from tasks.core.suggestions import Suggestion, to_record_proof
from tasks.models.deliveries import State
from tasks.models.facts import Purpose
from tasks.records.deliveries import proof_command, send_command
from tasks.workspace.actors import Pane
from tasks.workspace.config import Config, ProviderTarget, TargetType

# Trying again will not help with these.
_DEAD_PANE = ("pane_not_found", "pane_closed", "pane_runs_shell")
# By the phrase that a transport records.
_FAILURES = {
    NO_TARGET: "The config has no target for them.",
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
    "reply_too_large": "Its reply was too large.",
    "retry_after": "The receiver asked Fairway to wait before it sends more.",
    "secret_invalid": "The signing secret is not valid.",
    "secret_env_unset": "The signing secret's variable is not set.",
    "target_invalid": "The target's address is not valid.",
    "target_env_unset": "The target's variable is not set.",
    "timeout": "The target did not answer in time.",
    "tmux_missing": "tmux is not installed.",
    "token_invalid": "The token is not valid.",
    "token_env_unset": "The token's variable is not set.",
}


class Contact:
    """The notifications about one wait, oldest first. A later row never takes proof away."""

    def __init__(self, notifications: Iterable[NotificationRow]) -> None:
        self.proof: NotificationRow | None = None  # the first delivery or acknowledgement
        self.delivery: NotificationRow | None = None  # the first delivery
        self.attempt: NotificationRow | None = None  # the latest attempt
        self.latest: NotificationRow | None = None
        self._recorded: NotificationRow | None = None
        for row in notifications:
            self.latest = row
            if row.state.proves_contact:
                self.proof = self.proof or row
            if row.state.proves_delivery:
                self.delivery = self.delivery or row
            if row.state.is_attempt:
                self.attempt = row
            elif row.state != State.INTENT or not self._recorded:
                self._recorded = row

    @property
    def failed(self) -> bool:
        return self.attempt is not None and self.attempt.state.is_failure

    @property
    def failure(self) -> str:
        """Return why the latest attempt failed, if it did."""
        return self.attempt.cause if self.attempt and self.failed else ""

    def standing(self, proof: NotificationRow | None) -> NotificationRow | None:
        """Return the row that describes the wait, given what counts as proof for it."""
        return proof or self.attempt or self._recorded

    def clock_start(self, requested_at: datetime) -> datetime:
        """Return when the wait's time began: at the first proof, so no retry makes it younger."""
        return self.proof.created_at if self.proof else requested_at

    @property
    def next_action(self) -> Action:
        """Return what to do next, while there is no proof."""
        if self.failed:
            return Action.REROUTE
        return Action.RECORD_DELIVERY_PROOF if self.attempt else Action.DELIVER_NOTIFICATION


class PaneTarget(ProviderTarget, frozen=True, kw_only=True):
    """The pane of one agent, where the config has only a target for its whole role."""

    pane: Pane


class Remedy(NamedTuple):
    commands: list[Suggestion]
    config: str = ""  # lines for the config, where the fix is there


def is_for_holder(config: Config, task: TaskFacts, to: str, purpose: Purpose) -> bool:
    """Return whether a message is for the task's holder alone. Reviews are for a whole role."""
    about_reviews = purpose in (Purpose.REVIEW_REQUEST, Purpose.REVIEW_COMPLETE)
    return not about_reviews and not task.finished and config.same(task.owner, to)


def target_of(config: Config, task: TaskFacts, to: str, purpose: Purpose) -> ProviderTarget | None:
    if task.pane and task.pane.is_on_this_machine and is_for_holder(config, task, to, purpose):
        return PaneTarget(to, task.pane.id, type=TargetType.TMUX, pane=task.pane)
    return config.target(to)


def address(config: Config, to: str, row: NotificationRow | None = None) -> tuple[str, str]:
    """Return the provider and target that `row` used, or else those that the config gives `to`."""
    if row and (row.provider or row.target):
        return row.provider, row.target
    target = config.target(to)
    return (target.provider, target.target) if target else ("", "")


def delivery_remedy(
    target: ProviderTarget | None, attempt: NotificationRow | None, proof: Suggestion, task_id: str
) -> Remedy:
    """Suggest sending the message if it has a target, or else recording `proof` by hand."""
    if not target or (attempt and not attempt.state.is_failure):
        return Remedy([proof])
    send = send_command(task_id)
    if not attempt:
        return Remedy([Suggestion("Send it", send)])
    if attempt.retry_at:
        label = f"Try again after {attempt.retry_at.astimezone():%H:%M on %d %b}, as it asked"
        return Remedy([proof, Suggestion(label, send)])
    if attempt.target not in ("", target.target) or attempt.cause not in _DEAD_PANE:
        return Remedy([Suggestion("Try again", send), proof])
    again = Suggestion("Once its agent runs in a pane again", send)
    return Remedy(
        [proof, again], "" if isinstance(target, PaneTarget) else target_lines(target.domain)
    )


def target_lines(role: str) -> str:
    return f'[[provider_targets]]\ndomain = "{role}"\ntype = "tmux"\ntarget = "<its pane>"'


def with_inbox(config: Config, to: str, commands: list[Suggestion]) -> list[Suggestion]:
    """For a message to the coordinator, also suggest its inbox: it may be reading the plan."""
    if not (commands and commands[0].records_proof and config.same(to, COORDINATOR)):
        return commands
    return [*commands, Suggestion("As the coordinator, read it", suggest("inbox", as_=to))]


def once_told(
    task_id: str, to: str, *, handoff_id: int | None = None, signature: str = ""
) -> Suggestion:
    return to_record_proof(proof_command(task_id, to, handoff_id=handoff_id, signature=signature))


def explained(reason: str) -> str:
    """Return a transport's failure as a sentence. Any other text stays as it is."""
    reason = cause_in(reason)
    if status := re.fullmatch(r"http_(\d{3})", reason):
        return f"The webhook answered with HTTP {status[1]}."
    if proxy := re.fullmatch(r"(\w+_proxy)_(failed|invalid)", reason):
        trouble = "did not pass it on" if proxy[2] == "failed" else "is not valid"
        return f"The proxy in {proxy[1].upper()} {trouble}."
    return _FAILURES.get(reason, reason)
