"""Why a delivery failed, in words."""

import re

from notifications.waits.structs import NO_TARGET, cause_in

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


def explained(reason: str) -> str:
    """A transport's failure as a sentence. Any other text stays as it is."""
    reason = cause_in(reason)
    if status := re.fullmatch(r"http_(\d{3})", reason):
        return f"The webhook answered with HTTP {status[1]}."
    if proxy := re.fullmatch(r"(\w+_proxy)_(failed|invalid)", reason):
        trouble = "did not pass it on" if proxy[2] == "failed" else "is not valid"
        return f"The proxy in {proxy[1].upper()} {trouble}."
    return _FAILURES.get(reason, reason)
