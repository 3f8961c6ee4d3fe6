"""What one task costs a builder: commands, characters to read, and time."""

import json
from pathlib import Path
from statistics import median

from benchmarks.harness import GIT, Figures, Work, fairway, floor, interleaved, run

ROUNDS = 9
NOTES = "Sign-in can be guessed at without limit. Count the tries of each account and address."


def cost(project: Path, _size: int) -> Figures:
    """The builder does only what it is told, so each command that it needs is counted."""
    figures = {}
    for label, rounds in (("with no changes asked for", 0), ("with one round of changes", 1)):
        worktree = _builder(project, f"cost-{rounds}")
        task = _add(project, worktree.name)
        printed = [fairway(worktree, "next")]
        while not _is_approved(project, task):
            _commit(worktree, f"{task}-{len(printed)}")
            printed.append(fairway(worktree, "submit", "--summary", "Counts tries in the store."))
            if len(printed) < 2 * rounds + 2:
                at = ("--at", f"{worktree.name}/limits.py:1", "This is off by one.")
                fairway(project, "review", task, "--changes", "-m", "One thing.", *at)
                printed.append(fairway(worktree, "next", "--wait", "--timeout", "90s"))
            else:
                fairway(project, "review", task, "--approve")
        figures[f"a builder's commands, {label}"] = float(len(printed))
        figures[f"characters that it reads, {label}"] = float(sum(map(len, printed)))
    return figures


def timing(project: Path, _size: int) -> Figures:
    """`next` starts a task in a linked worktree each time, so it makes a branch and no worktree."""
    worktree = _builder(project, "timed")
    tasks = [_add(project, f"timed/{number}", "timed") for number in range(ROUNDS)]
    checks: list[float] = []

    def submit(_number: int) -> None:
        runs = json.loads(fairway(worktree, "submit", "--summary", "Done.", "--json"))["checks"]
        checks.append(1000 * sum(row["duration_seconds"] for row in runs))

    works: dict[str, Work] = {
        "floor": floor(project),
        "next": lambda _: fairway(worktree, "next"),
        "commit": lambda number: _commit(worktree, tasks[number], f"timed/{number}"),
        "submit": submit,
    }
    taken = interleaved(works, lambda _name: ROUNDS)
    return {
        "`next`, in a worktree that is there (× floor)": taken["next"] / taken["floor"],
        "`submit`, apart from its checks (× floor)": (taken["submit"] - median(checks))
        / taken["floor"],
    }


def _builder(project: Path, name: str) -> Path:
    return Path(
        json.loads(fairway(project, "worktree", "add", name, "--role", name, "--json"))["path"]
    )


def _add(project: Path, folder: str, role: str = "") -> str:
    options = {
        "--title": "Rate-limit sign-in",
        "--role": role or folder,
        "--priority": "0",  # before what other benchmarks have added for any role
        "--notes": NOTES,
        "--acceptance": "The sixth try in a minute is refused",
        "--target-paths": f"/{folder}/",
        "--must-not-touch": "/db/",
    }
    added = fairway(project, "add", "--json", *(word for pair in options.items() for word in pair))
    return str(json.loads(added)["id"])


def _commit(worktree: Path, text: str, folder: str = "") -> None:
    (place := worktree / (folder or worktree.name)).mkdir(parents=True, exist_ok=True)
    (place / "limits.py").write_text(f"# {text}\n")
    run(worktree, *GIT, "add", "--all")
    run(worktree, *GIT, "commit", "--no-gpg-sign", "--message", "Limit tries")


def _is_approved(project: Path, task: str) -> bool:
    waits = json.loads(fairway(project, "show", task, "--json"))["review_waits"]
    return bool(waits) and not any(wait["blocking"] for wait in waits)
