"""Running commands, in this process or as real ones."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from jsonschema import Draft202012Validator

from cli.contracts import json_schema, outputs
from cli.main import run
from cli.output import ERROR_SCHEMA

ROOT = Path(__file__).resolve().parents[2]
FAIRWAY = [sys.executable, str(ROOT / "manage.py"), "fairway"]
# For the shell of a check or a set-up, whose own parent is its keeper.
FAIRWAY_PID = "$(grep PPid /proc/$PPID/status | cut -f2)"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@cache
def output_types():
    return {schema: output for schema, (output, _commands) in outputs().items()}


@cache
def _validator(schema):
    return Draft202012Validator(json_schema(schema, output_types()[schema]))


def checked(printed):
    """A line of JSON output as an object, once it is seen to keep its published contract."""
    result = json.loads(printed)
    msgspec.json.decode(printed, type=output_types()[result["schema"]])
    _validator(result["schema"]).validate(_sample(result))
    return result


def _sample(value):
    """JSON Schema is slow to check, so it sees a long list's start. The struct saw all of it."""
    if isinstance(value, dict):
        return {key: _sample(item) for key, item in value.items()}
    return [_sample(item) for item in value[:5]] if isinstance(value, list) else value


class Cli:
    """`fairway("add", "--title", "x")` runs with --json and returns the checked object."""

    def __call__(self, *args, status=0):
        outcome = self.text("--json", *args)
        assert outcome.status == status, outcome
        return checked(outcome.out)

    def items(self, *args, status=0):
        return self(*args, status=status)["items"]

    def refused(self, *args, status=1):
        """The error of a command that must be refused, and must change nothing."""
        from tasks.models import Event

        before = Event.objects.count()
        error = self(*args, status=status)
        assert error["schema"] == ERROR_SCHEMA
        assert Event.objects.count() == before
        return error

    def text(self, *args):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            status = run([str(arg) for arg in args])
        return Outcome(status, out.getvalue(), err.getvalue())


def spawn(*args, **options):
    """Start a real `fairway` process in the current folder and environment."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*FAIRWAY, *map(str, args)], **pipes | options)


def finish(process, stdin=None):
    try:
        out, err = process.communicate(stdin, timeout=120)
    finally:
        process.kill()  # One that hangs must fail its test, and not hold up the suite.
    return Outcome(process.returncode, out, err)


def at_once(commands):
    """Run each command line in a process of its own, all at the same time."""
    return [finish(process) for process in [spawn(*command) for command in commands]]
