import re
import shlex
import subprocess

import pytest

from tests.support import reference
from tests.support.cli import FAIRWAY, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_current():
    assert reference.PATH.read_text() == reference.reference(), "Run `make docs`."


def test_every_link_leads_somewhere_and_every_page_is_linked():
    linked = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    }
    assert [path for path in linked if not path.exists()] == []
    assert set(PAGES[1:]) <= linked


@pytest.mark.slow
def test_the_walk_through_runs_and_prints_what_it_says(tmp_path):
    page = (ROOT / "docs" / "walkthrough.md").read_text()
    lines = "".join(re.findall(r"(?s)```console\n(.*?)```", page)).replace("\\\n", "").splitlines()
    commands = [line[2:] for line in lines if line.startswith("$ ")]
    script = [f'fairway() {{ {shlex.join(FAIRWAY)} "$@"; }}', *commands]
    printed = subprocess.run(
        ["sh", "-c", "\n".join(script)],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout
    position = 0
    for line in lines:
        if line and not line.startswith("$ "):
            pattern = re.compile(".*".join(map(re.escape, line.strip().split("…"))))
            found = pattern.search(printed, position)
            assert found, f"{line!r} not in:\n{printed}"
            position = found.end()
    assert printed.count("error:") == page.count("\nerror:")
