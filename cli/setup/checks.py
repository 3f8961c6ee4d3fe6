"""Guessing a project's first check from its files: the command, its report and its tests."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tasks.actions.init import REPORT
from tasks.workspace.config import RequiredCheck

_PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "conftest.py")
_TEST_FOLDERS = ("**/tests/**", "**/test/**")
_PYTHON_TESTS = (*_TEST_FOLDERS, "**/test_*.py", "**/*_test.py", "**/conftest.py")
_NODE_TESTS = (*_TEST_FOLDERS, "**/__tests__/**", "**/*.test.*", "**/*.spec.*", "**/test.js")
_GO_TESTS = ("**/*_test.go", "**/testdata/**")
_RUNS_NO_TEST = re.compile(r"(echo|printf|exit)\b|#|.*\b(pip3?|npm) install\b")
_SCRIPT_CALL = re.compile(r"npm (?:run(?:-script)? +(\S+)|(test))")
# The project chooses a report itself, or runs its tests where ours would not arrive.
_DIVERTS_REPORT = re.compile(
    r"--junit-?xml|--test-reporter|--outputFile|PYTEST_ADDOPTS|NODE_OPTIONS|\b(cd|docker|podman) "
)
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order that make tries them
_RULE = re.compile(r"(?P<targets>[^\t#:=][^#:=]*)::?(?P<needs>[^#;=]*)(?:;(?P<recipe>.*)|#.*)?")
_ABOUT_TESTS = re.compile("test|check|spec|unit")


class _Runner(NamedTuple):
    call: str  # a pattern for a command that starts it
    tests: tuple[str, ...]
    # What goes before and after any command that calls it, to get a report.
    prefix: str = ""
    arguments: str = ""
    package: str = ""  # that the report needs


_PYTEST = _Runner(
    r"(?i)(^|[\s/({])py\.?test($|[\s)}])",
    _PYTHON_TESTS,
    prefix=f'PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml={REPORT}"',
)
_RUNNERS = (
    _PYTEST,
    _Runner(
        r"\bnode\s(.*\s)?--test($|\s)",
        _NODE_TESTS,
        # Node makes no folder for its report.
        prefix=f'mkdir -p {Path(REPORT).parent} && NODE_OPTIONS="$NODE_OPTIONS'
        " --test-reporter=spec --test-reporter-destination=stdout"
        f' --test-reporter=junit --test-reporter-destination={REPORT}"',
    ),
    _Runner(
        r"(^|[\s/])jest(\.js)?($|\s)",
        _NODE_TESTS,
        prefix=f"JEST_JUNIT_OUTPUT_FILE={REPORT}",
        arguments="--reporters=default --reporters=jest-junit",
        package="jest-junit",
    ),
    _Runner(
        r"(^|[\s/])vitest($|\s)",
        _NODE_TESTS,
        arguments=f"--reporter=default --reporter=junit --outputFile.junit={REPORT}",
    ),
    _Runner(r"\bgo test\b", _GO_TESTS),
)


class _Package(NamedTuple):
    """What a `package.json` says."""

    scripts: dict[str, str]
    dependencies: set[str]


class _Rule(NamedTuple):
    needs: list[str]
    recipe: list[str]


class _TestTarget(NamedTuple):
    command: str
    lines: list[str]  # the recipes of `test` and of all that it needs
    own_lines: list[str]  # only those of targets that are named for tests


def likely_check(root: Path) -> RequiredCheck | None:
    """Return a check that runs the project's tests, if its files show how."""
    package = _read_package(root)
    if check := _with_make(root, package) or _with_npm(package):
        return check
    others = [
        RequiredCheck("tests", command, tests=tests)
        for name, command, tests in [
            ("Cargo.toml", "cargo test", ()),
            ("go.mod", "go test ./...", _GO_TESTS),
        ]
        if (root / name).is_file()
    ]
    # A project in another language may have a pyproject.toml only for its tools.
    if _is_python(root) and (not others or any(root.glob("test*/**/test_*.py"))):
        # Not unittest, which passes when it finds no test.
        command = f"{_python_path(root)} python3 -m pytest --junitxml={REPORT}"
        return RequiredCheck("tests", command, junit=REPORT, tests=_PYTHON_TESTS)
    return next(iter(others), None)


def likely_worktree_setup(root: Path) -> str:
    """Return the command that installs the packages without which a new worktree runs no test."""
    package = _read_package(root)
    if not (package.dependencies and _with_npm(package)):
        return ""
    installers = {
        "package-lock.json": "npm ci",
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
    }
    locked = (command for name, command in installers.items() if (root / name).is_file())
    return next(locked, "npm install --no-package-lock")


def _with_make(root: Path, package: _Package) -> RequiredCheck | None:
    if not (target := _read_test_target(root)):
        return None
    commands = list(_commands(target.lines, package.scripts))
    # A target with no recipe of its own may only build.
    if not (any(_commands(target.own_lines, package.scripts)) or _runners_in(commands)):
        return None
    uses_python = _is_python(root) or _PYTEST in _runners_in(commands)
    run = f"{_python_path(root)} {target.command}" if uses_python else target.command
    return _check(run, commands, package, before_arguments="")


def _with_npm(package: _Package) -> RequiredCheck | None:
    commands = list(_commands(["npm test"], package.scripts))
    if not {*commands} - {"true", ":"}:
        return None
    return _check("npm test", commands, package, before_arguments=_dashes("test", package.scripts))


def _check(
    run: str, commands: list[str], package: _Package, *, before_arguments: str
) -> RequiredCheck:
    """Return the check for `run`, with a report if its `commands` call one runner that has one.

    `before_arguments` makes `run` pass arguments to the last command. It is empty if nothing does.
    """
    runners = _runners_in(commands)
    tests = tuple(dict.fromkeys(pattern for runner in runners for pattern in runner.tests))
    plain = RequiredCheck("tests", run, tests=tests)
    # A second call would overwrite the report of the first.
    if len(runners) != 1 or any(map(_DIVERTS_REPORT.search, commands)):
        return plain
    [runner] = runners
    if runner.package and runner.package not in package.dependencies:
        return plain
    if runner.arguments and before_arguments and _runners_in(commands[-1:]):
        run = f"{run} {before_arguments} {runner.arguments}"
    elif runner.arguments or not runner.prefix:
        return plain
    return RequiredCheck("tests", f"{runner.prefix} {run}".strip(), junit=REPORT, tests=tests)


def _runners_in(commands: list[str]) -> list[_Runner]:
    """Return a runner for each call of one."""
    return [
        runner for command in commands for runner in _RUNNERS if re.search(runner.call, command)
    ]


def _commands(lines: Iterable[str], scripts: dict[str, str]) -> Iterator[str]:
    """Yield the commands in lines of shell that may run tests, with npm's scripts spelled out."""
    for command in (command for line in lines for command in _split(line)):
        if call := _SCRIPT_CALL.match(command):
            name, more = call[1] or call[2], command[call.end() :]
            yield from _commands([scripts.get(name, "") + more], _without_script(scripts, name))
        elif command and not _RUNS_NO_TEST.match(command):
            yield command


def _dashes(name: str, scripts: dict[str, str]) -> str:
    """Return the `--` that each npm between a script and its last command takes for itself."""
    last = _split(scripts.get(name, ""))[-1]
    if not (call := _SCRIPT_CALL.match(last)):
        return "" if _RUNS_NO_TEST.match(last) else "--"
    inner = _dashes(call[1] or call[2], _without_script(scripts, name))
    return inner and (inner if "--" in last.split() else f"-- {inner}")


def _split(line: str) -> list[str]:
    return [command.strip() for command in re.split(r"&&|[;|]", line)]


def _without_script(scripts: dict[str, str], name: str) -> dict[str, str]:
    """Leave a script out, so that a script that calls itself ends."""
    return {key: script for key, script in scripts.items() if key != name}


def _read_package(root: Path) -> _Package:
    """Read `package.json`. A file that npm could not use counts as empty."""
    try:
        fields = json.loads((root / "package.json").read_bytes())
        scripts = {name: str(script) for name, script in fields.get("scripts", {}).items()}
        needed = {*fields.get("dependencies", ()), *fields.get("devDependencies", ())}
    except (OSError, ValueError, AttributeError, TypeError, RecursionError):
        return _Package({}, set())
    return _Package(scripts, needed)


def _is_python(root: Path) -> bool:
    return any((root / name).is_file() for name in _PYTHON_FILES)


def _python_path(root: Path) -> str:
    """Return the setting that makes tests import this checkout, and not an installed copy."""
    holds_packages = (
        f"$PWD/{name}"
        for name in ("src", "lib")
        if any((root / name).rglob("*.py")) and not (root / name / "__init__.py").exists()
    )
    return f'PYTHONPATH="{next(holds_packages, "$PWD")}${{PYTHONPATH:+:$PYTHONPATH}}"'


def _read_test_target(root: Path) -> _TestTarget | None:
    """Return what `make test` would run, from the Makefile's text. Make could run commands."""
    file = next((root / name for name in _MAKEFILES if (root / name).is_file()), None)
    rules = _make_rules(file.read_text(errors="replace")) if file else {}
    if "test" not in rules:
        return None
    reached = ["test"]
    for target in reached:
        needs = dict.fromkeys(rules[target].needs)
        reached += [need for need in needs if need in rules and need not in reached]
    own = list(filter(_ABOUT_TESTS.search, reached))
    phony = rules[".PHONY"].needs if ".PHONY" in rules else []
    # Make takes a target for up to date if a file or a folder has its name.
    is_shadowed = any((root / target).exists() and target not in phony for target in own)
    return _TestTarget(
        "make -B test" if is_shadowed else "make test",
        [line for target in reached for line in rules[target].recipe],
        [line for target in own for line in rules[target].recipe],
    )


def _make_rules(text: str) -> dict[str, _Rule]:
    rules: dict[str, _Rule] = {}
    current: list[_Rule] = []
    for line in text.replace("\\\n", " ").splitlines():
        recipe = line if line.startswith("\t") else ""
        if found := _RULE.fullmatch(line):
            current = [rules.setdefault(name, _Rule([], [])) for name in found["targets"].split()]
            recipe = found["recipe"] or ""
            for rule in current:
                rule.needs.extend(found["needs"].split())
        for rule in current if recipe.strip() else ():
            rule.recipe.append(recipe.strip().lstrip("@+-"))
    return rules
