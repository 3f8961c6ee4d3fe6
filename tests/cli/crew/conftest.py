"""A project with a crew of shell scripts: as a real process, or one step at a time in this one."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from cli.crew.agents import crew_agents, next_start
from cli.crew.night import _as_the_only_crew, _new_run
from cli.crew.step import Assignment, take_step
from notifications.waits.facts import RuleContext
from recipes.loop.steps import open_work, steps_to_finish
from recipes.loop.taking import get_ready, outcome_of
from tasks.actions.crew import end_run, end_step, start_run, start_step
from tasks.actions.worktrees.kept import clear, worktree_for
from tasks.core.processes import process_name
from tasks.git.branches import main_branch
from tasks.models import Step, StepStart
from tasks.models.crew import BUILDING
from tasks.records.crew import rules_file, step_rows
from tasks.store.opening import reopen
from tasks.workspace.actors import STEP_SECRET, StepActor, new_step_secret
from tasks.workspace.current import current_config, current_workspace, working_in
from tests.support.cli import checked, finish, spawn
from tests.support.git import Repo
from tests.support.proof import shop as shop
from tests.support.waiting import eventually

# `$N` counts the steps of this task and role. A script that does not exit goes on to `as_usual`.
PRELUDE = """\
echo >> "$OUT/count-$FAIRWAY_TASK-$FAIRWAY_ROLE"
N=$(($(wc -l < "$OUT/count-$FAIRWAY_TASK-$FAIRWAY_ROLE")))
PROMPT="$OUT/prompt-$FAIRWAY_TASK-$FAIRWAY_ROLE-$N"
cat > "$PROMPT"
commit() { git add -A; git commit -qm Work; }
submit() { commit; fairway submit --summary Done; exit; }
cost() { echo '{"type": "result", "total_cost_usd": '$1'}'; }
hang() { touch "$OUT/hangs-$FAIRWAY_TASK"; sleep 600; }
as_usual() {
  case $FAIRWAY_STEP in
    review) fairway review "$FAIRWAY_TASK" --approve;;
    message) fairway answer "$(sed -n 's/.*fairway answer \\([0-9]*\\).*/\\1/p' "$PROMPT")" Blue;;
    *) echo "$N" > "src/$FAIRWAY_TASK"; submit;;
  esac
}
"""


class Crew:
    def __init__(self, shop, configure, out, monkeypatch, stack):
        self.shop, self.out = shop, out
        self._configure, self._monkeypatch, self._stack = configure, monkeypatch, stack

    def hire(self, script="", *, builders=1, reviewers=("reviewer",), settings=""):
        self.script(script)
        self._configure(f"[crew]\n{settings}")
        for role, count in [("builder", builders), *((role, 1) for role in reviewers)]:
            run = json.dumps(f"sh {self.out}/agent.sh {role}")
            self._configure(f'[[crew.agents]]\nrole = "{role}"\nrun = {run}\ncount = {count}')
        self.shop.main.commit(message="Crew")

    def script(self, text):
        (self.out / "agent.sh").write_text(f"{PRELUDE}{text}\nas_usual\n")

    def add(self, *options):
        for line in options:
            self.shop(f"add --title Work {line}")

    def prompt(self, task, number, role="builder"):
        return (self.out / f"prompt-{task}-{role}-{number}").read_text()

    def steps(self, task=None):
        reopen()
        return step_rows(Step.objects.filter(**{"task": task} if task else {}))

    def story(self, task):
        return [f"{step.kind} {step.outcome}" for step in self.steps(task)]

    # As a real process

    def start(self, *options, **pipes):
        process = spawn("crew", "--listen", "127.0.0.1:0", *options, **pipes)
        self._stack.callback(lambda: process.poll() is None and (process.kill(), finish(process)))
        return process

    def result(self, process, status=0):
        outcome = finish(process)
        self.said = outcome.err
        assert (outcome.status, "Traceback" in outcome.err) == (status, False), outcome
        reopen()
        return checked(outcome.out)

    def night(self, *options, status=0):
        return self.result(self.start("--json", *options), status)

    def wait_for(self, name):
        eventually((self.out / name).exists)

    def processes(self):
        """Every process that a crew of this test has started, and that is still alive."""
        found = psutil.process_iter(["environ", "status", "cmdline"])
        return [
            process
            for process in found
            if (process.info["environ"] or {}).get("OUT") == str(self.out)
            if process.info["status"] != psutil.STATUS_ZOMBIE
        ]

    # In this process

    def begin(self, *, inside=False):
        """Begin a run that starts nothing. With `inside`, this process descends from it."""
        self._run_stack = run_stack = self._stack.enter_context(ExitStack())
        run_stack.enter_context(_as_the_only_crew())
        rules_file().write_text(current_workspace().reading.rules_source.text)
        self.run = _new_run(crew_agents(), current_config().crew, None)
        other = run_stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        self.run.process = process_name(os.getppid() if inside else other.pid)
        start_run(self.run)

    def end(self):
        end_run(self.run, "finished", "")
        self._run_stack.close()

    def due(self):
        agents = crew_agents()
        due = [*steps_to_finish(open_work(), RuleContext.read()), next_start(agents, set(), set())]
        return [step for step in due if step and any(agent.takes(step) for agent in agents)]

    def _next(self):
        due = self.due()[0]
        return due, next(agent for agent in crew_agents() if agent.takes(due))

    def take(self, script):
        """Take the first step that is due, with this script as its agent."""
        self.script(f"{script}\nexit")
        due, agent = self._next()
        take_step(Assignment(self.run, agent, due, main_branch().commit, 5, []))
        return self.steps()[-1]

    @contextmanager
    def step(self):
        """Be the agent of the first step that is due. It yields a function that runs a command."""
        (due, agent), main = self._next(), main_branch().commit
        secret = new_step_secret(due.role, due.task_id if due.kind in BUILDING else "")
        actor, folder = StepActor.of(secret), worktree_for(agent.name, due.role, main)
        with working_in(folder):
            prompt = get_ready(actor, due, folder, main, self.run.main, "sh")
            start = start_step(actor, StepStart(run=self.run, task_id=due.task_id, kind=due.kind))

        def command(line, status=0, at=None):
            return self.shop(line, status=status, at=at or command.tree, role="")

        command.tree, command.prompt = Repo(folder), prompt
        with self._monkeypatch.context() as command.environment:
            command.environment.setenv(STEP_SECRET, secret)
            yield command
        clear(folder, main)
        end_step(actor, Step(start=start, outcome=outcome_of(start), ending="exited"))

    def build(self, files=None):
        with self.step() as step:
            step.tree.commit(files or {"src/new.py": "new\n"})
            step("submit --summary Done")

    def approve(self, task="T-1"):
        with self.step() as step:
            step(f"review {task} --approve")


@pytest.fixture
def crew(shop, configure, tmp_path, monkeypatch):
    (out := tmp_path / "out").mkdir()
    monkeypatch.setenv("OUT", str(out))
    with ExitStack() as stack:
        yield Crew(shop, configure, out, monkeypatch, stack)


@pytest.fixture
def running(crew):
    """A run with one ready task, in which the test takes each step."""
    crew.hire()
    crew.add("")
    crew.begin()
    return crew
