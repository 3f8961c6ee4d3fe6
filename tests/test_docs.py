import os
import re
import shlex
import subprocess

import pytest

from tests.support import reference
from tests.support.cli import FAIRWAY, ROOT

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def links(page):
    """Yield the file and the anchor of each link that stays in the repository."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_command_reference_is_current():
    assert reference.PATH.read_text() == reference.reference(), "Run `make docs`."


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    assert set(MANUAL) <= {path for path, _ in links(ROOT / "README.md")}
    shown = {path for page in PAGES for path, _ in links(page)}
    assert set((ROOT / "docs" / "images").iterdir()) <= shown


def tutorial_steps():
    """Yield each script or command of the tutorial, with the lines that it is said to print."""
    page = (ROOT / "docs" / "tutorial.md").read_text()
    for kind, block in re.findall(r"(?s)```(sh|console)\n(.*?)```", page):
        if kind == "sh":
            yield block, []
        else:
            for step in re.split(r"(?m)^\$ ", block)[1:]:
                command, *lines = filter(None, step.splitlines())
                yield command, lines


@pytest.mark.slow
def test_the_tutorial_runs_and_prints_what_it_says(tmp_path):
    shop, program = tmp_path / "shop", tmp_path / "bin" / "fairway"
    shop.mkdir()
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.join(FAIRWAY)} "$@"\n')
    program.chmod(0o755)
    printed = ""
    for command, lines in tutorial_steps():
        command = command.replace("fairway crew", "fairway crew --listen 127.0.0.1:0")
        if command.startswith("fairway answer"):  # The reader pastes the question's own number.
            command = re.sub(r"\d+", re.search(r"fairway answer (\d+)", printed)[1], command)
        result = subprocess.run(
            ["sh", "-ec", command],
            cwd=shop,
            env={**os.environ, "PATH": f"{program.parent}:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        printed = result.stdout
        assert result.returncode == 0, printed
        position = 0
        for line in lines:
            pattern = re.compile(".*".join(map(re.escape, re.split(r"…|\b42\b", line.strip()))))
            found = pattern.search(printed, position)
            assert found, f"{line!r} not in:\n{printed}"
            position = found.end()
