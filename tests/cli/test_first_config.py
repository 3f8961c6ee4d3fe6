"""The config that `init` and `setup` write, and the check that they guess."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cli.setup.checks import likely_check, likely_worktree_setup
from tests.support.cli import Cli
from tests.support.git import Repo

REPORT = ".fairway/junit.xml"
IMPORT_HERE = 'PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}"'


@pytest.fixture
def project(tmp_path, monkeypatch):
    repo = Repo.create(tmp_path / "shop")
    repo.commit({"README.md": "# Shop\n"})
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return repo


def config_in(folder):
    return tomllib.loads((folder / ".fairway/config.toml").read_text())


def package(*needs, **scripts):
    fields = {"scripts": scripts, "devDependencies": dict.fromkeys(needs, "*")}
    return {"package.json": json.dumps(fields)}


def guess(project, files):
    project.write(files)
    return likely_check(project.path)


@pytest.mark.parametrize(
    ("files", "run"),
    [
        ({"Makefile": "test:\n\t./t.sh\n"}, "make test"),
        ({"Makefile": "test:\n\t./t.sh\n", "test/a": ""}, "make -B test"),
        ({"Makefile": "test: ; ./t.sh\n", "test": ""}, "make -B test"),
        ({"Makefile": ".PHONY: a \\\n  test\ntest:\n\t./t.sh\n", "test/a": ""}, "make test"),
        ({"Makefile": ".PHONY: test\ntest: tests\ntests:\n\t./t\n", "tests/a": ""}, "make -B test"),
        ({"Makefile": "check test: A = 1\ncheck test:\n\t./t.sh\n"}, "make test"),
        ({"Makefile": "test:\nall:\n\tcc a.c\n"}, None),
        ({"Makefile": "test: all\nall:\n\tcc a.c\n"}, None),
        ({"Makefile": "test: test\n\t@echo None yet\n", "go.mod": ""}, "go test ./..."),
        ({"Makefile": "test:\n\t./t.sh\n", "GNUmakefile": "all:\n"}, None),
        ({"Makefile": "test:\n\t./t.sh\n", "setup.py": ""}, f"{IMPORT_HERE} make test"),
        *(
            ({name: ""}, f"{IMPORT_HERE} python3 -m pytest --junitxml={REPORT}")
            for name in ("setup.py", "setup.cfg", "tox.ini")
        ),
        ({"pyproject.toml": "", "Cargo.toml": ""}, "cargo test"),
        (package(test="echo None && exit 0"), None),
        (package(test="npm test"), None),
        ({"package.json": '{"config": {"test": "x"}}'}, None),
        ({"package.json": "[1"}, None),
        (
            package(test="lint && npm run unit", unit="vitest run"),
            f"npm test -- -- --reporter=default --reporter=junit --outputFile.junit={REPORT}",
        ),
        (
            package("jest-junit", test="jest"),
            f"JEST_JUNIT_OUTPUT_FILE={REPORT} npm test -- --reporters=default "
            "--reporters=jest-junit",
        ),
    ],
)
def test_the_guess_is_a_command_that_runs_tests(project, files, run):
    check = guess(project, files)
    assert (check and check.run) == run


@pytest.mark.parametrize(
    "files",
    [
        package(test="jest"),
        package(test="vitest run && eslint ."),
        package(test="node --test --test-reporter=tap"),
        package(test="vitest") | {"Makefile": "test:\n\tnpm test\n"},
        {"Makefile": "test:\n\tpytest unit\n\tpytest slow\n"},
        {"Makefile": "test:\n\tpytest --junitxml=own.xml\n"},
        {"Makefile": "test:\n\tcd api && $(PYTEST)\n"},
    ],
)
def test_no_report_is_named_that_would_not_be_written_whole(project, files):
    check = guess(project, files)
    assert (check.junit, "**/tests/**" in check.tests) == ("", True)


def test_a_worktree_gets_the_packages_that_its_tests_need(project):
    project.write(package(test="node --test"))
    assert likely_worktree_setup(project.path) == ""
    project.write(package("vitest", test="vitest") | {"package-lock.json": "{}"})
    assert "set up with `npm ci`" in Cli().text("init").out
    assert config_in(project.path)["worktrees"]["setup"] == "npm ci"


PYTHON = {
    ".gitignore": "__pycache__\n",
    "setup.cfg": "",
    "src/price.py": "CENTS = 1\n",
    "test/test_price.py": "import price\ndef test_cents(): assert price.CENTS == 1\n",
}
NODE = {"test/price.js": "require('node:test')('test_cents', () => {});\n"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        PYTHON,
        PYTHON | {"Makefile": "test:\n\t-pytest\n"},
        NODE | package(test="node --test"),
        NODE | package(test="node --test") | {"Makefile": "test:\n\tnpm test\n"},
    ],
    ids=["pytest", "make and pytest", "node", "make and node"],
)
def test_the_guess_reports_in_every_worktree_before_the_config_is_committed(
    project, files, tmp_path, monkeypatch
):
    if "package.json" in files and not shutil.which("npm"):
        pytest.skip("npm is not installed")
    (tmp_path / "price.py").write_text("CENTS = 'an installed copy'\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.commit(files)
    fairway = Cli()
    fairway("init")
    fairway("add", "--title", "Work")
    tree = project.worktree("work")
    fairway("-C", tree.path, "--as", "builder", "claim", "T-1")
    tree.commit({"notes.txt": "new\n"})

    [kept] = fairway("check", "T-1")["tests"]
    assert kept["detail"] == "every test that passed on the base still does (1)"
    assert not (tree.path / REPORT).exists()
    by_hand = config_in(project.path)["checks"][0]["run"]
    subprocess.run(by_hand, shell=True, cwd=tree.path, check=True, capture_output=True)
    assert ((tree.path / REPORT).exists(), tree.git("status", "--porcelain")) == (True, "")


@pytest.mark.slow
def test_init_writes_what_setup_does_and_its_commit_command_works(project):
    project.commit({"pyproject.toml": ""})
    Cli()("setup", "claude")
    written = config_in(project.path)
    project.git("clean", "-fdx")
    shutil.rmtree(project.path / ".git/fairway")

    said = Cli().text("init", "--strict").out
    assert config_in(project.path) == written
    assert [written["gates"][key] for key in ("review", "checks", "git")] == [
        "independent",
        "required",
        True,
    ]
    assert f"The required check is `{written['checks'][0]['run']}`" in said
    command = said.partition("has them:")[2].partition("Next:")[0]
    subprocess.run(command, shell=True, check=True, capture_output=True)
    assert project.git("status", "--porcelain") == ""
    assert "/junit.xml" in project.git("show", "HEAD:.fairway/.gitignore")
    assert "Commit" not in Cli().text("init", "--strict").out


@pytest.mark.parametrize("command", [["init"], ["setup", "claude"]])
def test_solo_is_written_in_a_new_config_and_refused_for_another(project, command):
    Cli()(*command, "--solo")
    assert config_in(project.path)["gates"]["review"] == "self"
    assert not Cli()(*command, "--solo")["created"]

    (project.path / ".fairway/config.toml").write_text("")
    error = Cli()(*command, "--solo", status=1)
    assert 'Set review = "self" under [gates]' in error["message"]


def test_outside_a_repository_the_gates_of_git_are_off(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = Cli().text("init").out
    assert (config_in(tmp_path)["gates"]["git"], "Commit" in said) == (False, False)
