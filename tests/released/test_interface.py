"""A program written against a release keeps working."""

import subprocess
import sys

import pytest

from tests.fairway_site.serving import serve
from tests.support.cli import ROOT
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


def test_the_manuals_python_program_runs_a_command(fairway):
    manual = (ROOT / "docs/reference/settings.md").read_text()
    program = manual.partition("```python\n")[2].partition("```")[0]
    program = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{program}"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "T-1\n"
    assert fairway("show", "T-1")["task"]["title"] == "Take cards"
