"""The published commands, flags, MCP tools, routes and settings, one a line.

`python -m tests.support.interface` adds the new ones.
"""

from pathlib import Path
from typing import get_args

import click
from msgspec import Struct

from tests.support.contract import publish

SNAPSHOT = Path(__file__).with_name("published_interface.txt")


def current_lines():
    return {*_commands(), *_tools(), *_routes(), *_settings(), *_older_settings()}


def _commands():
    from cli.main import all_commands, fairway

    shared = {flag for option in fairway.params for flag in option.opts} - {"--version"}
    for name, command in [("", fairway), *all_commands()]:
        start = f"command fairway {name}".strip()
        arguments = [one for one in command.params if isinstance(one, click.Argument)]
        for one in command.params:
            is_argument = one in arguments
            for word in [f"#{arguments.index(one) + 1}"] if is_argument else one.opts:
                if not name or word not in shared:
                    yield from (f"{start} {word} {form}" for form in _forms(one))
        yield _needs(start, [one.opts[0] for one in command.params if one.required])


def _needs(start, names):
    """What a call must give, on one line, so that to need more is to lose that line."""
    return f"{start} needs {' '.join(names) or 'nothing'}"


def _forms(parameter):
    if getattr(parameter, "is_flag", False):
        return ["flag"]
    values = [f"= {choice}" for choice in getattr(parameter.type, "choices", [])] or ["value"]
    return [*values, "repeats"] if parameter.multiple or parameter.nargs == -1 else values


def _tools():
    from cli.mcp.server import TOOLS, definition

    for tool in TOOLS:
        start, schema = f"tool {tool.name}", definition(tool).input_schema
        yield f"{start} {'writes' if tool.writes else 'reads'}"
        yield _needs(start, schema.get("required", []))
        for name, field in schema["properties"].items():
            forms = [f"= {value}" for value in field.get("enum", [])] or [field["type"]]
            yield from (f"{start} {name} {form}" for form in forms)
        for kind in tool.arguments if len(tool.arguments) > 1 else []:
            tag = kind.__struct_config__.tag
            yield from (f"{start} {tag} takes {name}" for name in kind.__struct_fields__)


def _routes():
    from fairway_site.urls import urlpatterns

    return [f"route /{one.pattern}" for one in urlpatterns]


def _settings(shape=None, path=""):
    from tasks.workspace.config import Config

    for name, kind in (shape or Config).__annotations__.items():
        yield f"setting {path}{name}"
        for inner in (kind, *get_args(kind)):
            if isinstance(inner, type) and issubclass(inner, Struct):
                yield from _settings(inner, f"{path}{name}.")


def _older_settings():
    from tasks.workspace.config_file import OLDER_KEYS

    return [f"setting gates.{key}" for key in OLDER_KEYS]


def still_holds(line, current):
    """A call may come to need less than it did."""
    start, needs, names = line.partition(" needs ")
    return line in current or any(
        set(other.split(needs)[1].split()) <= {*names.split(), "nothing"}
        for other in current
        if needs and other.startswith(start + needs)
    )


if __name__ == "__main__":
    publish(SNAPSHOT, current_lines)
