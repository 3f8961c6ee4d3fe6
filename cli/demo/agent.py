"""The demo's agent, which the crew starts for each step. It follows `script.yaml`."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal

from msgspec import Struct, yaml

_SECONDS_FOR_A_DOLLAR, _TOKENS_FOR_A_DOLLAR = 7, 60_000
_LIMIT_SECONDS = 8


class Act(Struct, forbid_unknown_fields=True):
    """What an agent does in one step. `script.yaml` explains the fields."""

    cost: float
    step: Literal["start", "continue", "revise", "review"] = "start"
    if_answer_has: str = ""
    if_code_has: dict[str, str] = {}
    write: dict[str, str] = {}
    replace: dict[str, dict[str, str]] = {}
    commit: str = ""
    run: list[str] = []
    end: Literal["", "killed", "limited"] = ""


def main() -> None:
    task, pace = os.environ["FAIRWAY_TASK"], float(sys.argv[1] == "pauses")
    act = _act_for(task, os.environ["FAIRWAY_STEP"])
    print("This agent is a script, and its cost is made up.", flush=True)
    time.sleep(act.cost * _SECONDS_FOR_A_DOLLAR * pace)
    _edit(act)
    if act.end == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if act.commit:
        subprocess.run(["git", "add", "--all"], check=True)
        subprocess.run(["git", "commit", "--message", act.commit])
    if act.run:
        subprocess.run(["fairway", act.run[0], task, *act.run[1:]])
    _report(act, resets_at=time.time() + 2 + _LIMIT_SECONDS * pace)


def _act_for(task: str, step: str) -> Act:
    """Return the first act that fits. The viewer may have caused a step that none does."""
    text = Path(__file__).with_name("script.yaml").read_bytes()
    acts = yaml.decode(text, type=dict[str, list[Act]]).get(task, [])
    # A start that was interrupted comes back as a step that continues.
    for kind in (step, "start") if step == "continue" else (step,):
        for act in acts:
            if act.step == kind and _fits(act, task):
                return act
    if step == "review":
        return Act(0.14, run=["review", "--approve", "-m", "It does what the task asks."])
    reason = "The demo's agents are scripts, and have no script for this."
    return Act(0.02, run=["set-status", "blocked", "--reason", reason])


def _fits(act: Act, task: str) -> bool:
    if any(code not in Path(name).read_text() for name, code in act.if_code_has.items()):
        return False
    return not act.if_answer_has or act.if_answer_has in _last_answer(task).lower()


def _last_answer(task: str) -> str:
    questions = json.loads(subprocess.check_output(["fairway", "show", task, "--json"]))[
        "questions"
    ]
    return (questions[-1]["answer"] or "") if questions else ""


def _edit(act: Act) -> None:
    for name, text in act.write.items():
        Path(name).write_text(text)
    for name, changes in act.replace.items():
        for old, new in changes.items():
            Path(name).write_text(Path(name).read_text().replace(old, new))


def _report(act: Act, resets_at: float) -> None:
    """Print the step's last lines as Claude Code does."""
    tokens = int(act.cost * _TOKENS_FOR_A_DOLLAR)
    usage = {"made-up": {"inputTokens": tokens, "outputTokens": tokens // 8}}
    result = {"type": "result", "total_cost_usd": act.cost, "modelUsage": usage}
    if act.end == "limited":
        limit = {"status": "rejected", "resetsAt": resets_at}
        print(json.dumps({"type": "rate_limit_event", "rate_limit_info": limit}))
        result |= {"is_error": True, "api_error_status": 429}
    print(json.dumps(result))
