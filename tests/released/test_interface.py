"""A program written against a release keeps working."""

from pathlib import Path

import pytest

from tests.fairway_site.serving import serve
from tests.released.names import find, parameters
from tests.support.contract import published_lines
from tests.support.interface import SNAPSHOT, current_lines, still_holds

__all__ = ["serve"]


def test_no_published_command_flag_tool_route_or_setting_is_removed():
    current = current_lines()
    assert [line for line in published_lines(SNAPSHOT) if not still_holds(line, current)] == []


def test_every_command_flag_tool_route_and_setting_is_published():
    assert sorted(current_lines() - published_lines(SNAPSHOT)) == [], "Add them with: make docs"


@pytest.mark.parametrize(
    ("now", "holds"), [("--a --b", True), ("--a", True), ("nothing", True), ("--a --b --c", False)]
)
def test_a_call_may_need_less_and_never_more(now, holds):
    assert still_holds("command x needs --a --b", {f"command x needs {now}"}) == holds


def test_the_routes_beside_django_answer(serve):
    dashboard = serve()
    assert dashboard.http.head("/events").headers["content-type"] == "text/event-stream"
    assert dashboard.http.get("/static/live.js").status_code == 200


def accepts(now, released):
    """Whether each call that suited the released parameters suits the present ones."""
    names = {word.rstrip(":?") for word in now}
    needed = {word.rstrip(":") for word in now if not word.endswith("?")}
    ordered, was_ordered = ([w.rstrip("?") for w in ws if ":" not in w] for ws in (now, released))
    return (
        ordered[: len(was_ordered)] == was_ordered
        and {word.rstrip(":?") for word in released} <= names
        and needed <= {word.rstrip(":") for word in released}
    )


@pytest.mark.parametrize(
    ("now", "holds"),
    [
        ("a b? c:?", True),
        ("a? b? c? d:?", True),
        ("b? a? c:?", False),
        ("a b c:?", False),
        ("a b?", False),
        ("a b? c:? d:", False),
    ],
)
def test_parameters_may_only_be_added_with_defaults(now, holds):
    assert accepts(now.split(), ["a", "b?", "c:?"]) == holds


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("*/python_names.txt")))
def test_released_python_names_can_be_imported_and_called_as_they_were(file):
    lines = [line.split() for line in file.read_text().splitlines()]
    assert [path for path, *was in lines if not accepts(parameters(find(path)), was)] == []
