"""Checking the config file, and upgrading an older one."""

from msgspec import Struct

from cli.command import Group
from cli.global_options import chosen_workspace
from tasks.actions.config_upgrade import ConfigUpgrade, upgrade_config
from tasks.core.errors import Refusal
from tasks.core.patterns import check_entries

config = Group("config", "Check or upgrade the config file.")


class ConfigReport(Struct):
    path: str
    ok: bool
    errors: list[str]
    warnings: list[str]
    command: str = ""  # the next step, if the file and the main branch's rules are not one


def _config_text(report: ConfigReport) -> str:
    lines = [f"error: {line}" for line in report.errors]
    lines += [f"warning: {line}" for line in report.warnings]
    lines += [f"  {report.command}"] if report.command else []
    return "\n".join([*lines, f"{report.path} is {'valid' if report.ok else 'not valid'}."])


@config.command(
    "validate",
    schema="config-validation",
    text=_config_text,
    exit_status=lambda report: not report.ok,
    store=False,
    example="fairway config validate",
)
def validate() -> ConfigReport:
    """Report wrong values, unknown keys, and rules that are not committed."""
    workspace = chosen_workspace()
    report = ConfigReport(str(workspace.config_path), False, [], [])
    try:
        if written := workspace.config_place.written():
            settings, unknown = written.valid()
            check_entries(entry for check in settings.checks for entry in check.paths)
            report.warnings += [f"{key} is not a known key." for key in unknown]
    except Refusal as refusal:
        report.errors.append(refusal.message)
        return report
    try:
        uncommitted = workspace.uncommitted_rules
    except Refusal as refusal:  # The main branch's config is not valid.
        report.errors.append(refusal.message)
        report.command = refusal.hint
        return report
    if uncommitted:
        report.warnings.append(f"{uncommitted.detail[0].upper()}{uncommitted.detail[1:]}.")
        report.command = uncommitted.command
    report.ok = True
    return report


def _upgrade_text(result: ConfigUpgrade) -> str:
    if not result.changed:
        return f"{result.path} is up to date."
    lines = [f"Rewrote {result.path}.", f"  removed: {', '.join(result.removed)}"]
    lines += [f"  added: {line}" for line in result.added]
    lines.append("If the config is in git, commit it on the main branch.")
    return "\n".join([*lines, f"  {result.command}"] if result.command else lines)


@config.command(
    "upgrade",
    schema="config-upgrade",
    text=_upgrade_text,
    store=False,
    example="fairway config upgrade",
)
def upgrade() -> ConfigUpgrade:
    """Rewrite an older config in today's keys.

    It keeps your comments, and what the config means. An older config works without this.
    """
    return upgrade_config(chosen_workspace())
