"""Writes docs/cli.md from the commands' own help. `make docs` runs it."""

import os
from pathlib import Path

import click

PATH = Path(__file__).resolve().parents[2] / "docs" / "cli.md"
INTRODUCTION = """\
# Command reference

Generated from `--help` by `make docs`. [Settings](reference/settings.md) has what commands share.
"""


def reference():
    from cli.main import all_commands, fairway

    def help_of(name, command):
        context = click.Context(command, info_name=name, terminal_width=100, help_option_names=[])
        return f"```text\n{command.get_help(context)}\n```\n"

    pages = [INTRODUCTION, help_of("fairway", fairway)]
    for name, command in all_commands():
        if command.callback:
            pages += [f"## {name}\n", help_of(f"fairway {name}", command)]
    return "\n".join(pages)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "fairway_site.settings"
    PATH.write_text(reference())
