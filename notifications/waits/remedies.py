"""What to suggest when a message has no proof of delivery."""

from typing import NamedTuple

from notifications.waits.contact import PaneTarget
from notifications.waits.structs import NotificationRow
from tasks.config import Config, ProviderTarget
from tasks.errors import suggest
from tasks.facts.deliveries import proof_command, send_command
from tasks.names import COORDINATOR
from tasks.suggestions import Suggestion, to_record_proof

# Trying again will not help with these.
DEAD_PANE = ("pane_not_found", "pane_closed", "pane_runs_shell")


class Remedy(NamedTuple):
    commands: list[Suggestion]
    config: str = ""  # lines for the config, where the fix is there


def delivery_remedy(
    target: ProviderTarget | None, attempt: NotificationRow | None, proof: Suggestion, task_id: str
) -> Remedy:
    """Send it where there is a target. Otherwise, record that they were told some other way."""
    if not target or (attempt and not attempt.state.is_failure):
        return Remedy([proof])
    send = send_command(task_id)
    if not attempt:
        return Remedy([Suggestion("Send it", send)])
    if attempt.retry_at:
        label = f"Try again after {attempt.retry_at.astimezone():%H:%M on %d %b}, as it asked"
        return Remedy([proof, Suggestion(label, send)])
    if attempt.target not in ("", target.target) or attempt.cause not in DEAD_PANE:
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
