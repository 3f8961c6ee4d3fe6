"""Checking the config file."""

from msgspec import Struct

from cli.command import Group
from cli.global_options import chosen_workspace
from tasks.errors import Refusal
from tasks.patterns import check_entries

config = Group("config", "Check the config file.")


class ConfigReport(Struct):
    path: str
    ok: bool
    errors: list[str]
    warnings: list[str]


def _text(report: ConfigReport) -> str:
    lines = [f"error: {line}" for line in report.errors]
    lines += [f"warning: {line}" for line in report.warnings]
    return "\n".join([*lines, f"{report.path} is {'valid' if report.ok else 'not valid'}."])


@config.command(
    "validate",
    schema="config-validation",
    text=_text,
    exit_status=lambda report: not report.ok,
    store=False,
    example="fairway config validate",
)
def validate() -> ConfigReport:
    """Report wrong values and unknown keys."""
    workspace = chosen_workspace()
    path = str(workspace.config_path)
    try:
        settings, unknown = workspace.config_file
        check_entries(entry for check in settings.checks for entry in check.paths)
    except Refusal as refusal:
        return ConfigReport(path, False, [refusal.message], [])
    return ConfigReport(path, True, [], [f"{key} is not a known key." for key in unknown])
