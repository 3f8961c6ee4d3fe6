"""What the demo plays out while it is served: a builder and a reviewer going round the loop."""

from pathlib import Path
from random import Random

from cli.demo.stage import MINUTE, Agent, Storyline

BUILDER = "builder"


def hire(lead: Agent) -> Agent:
    return Agent(BUILDER, Path(lead(f"worktree add {BUILDER} --role {BUILDER}")["path"]))


def one_task(lead: Agent, builder: Agent, title: str, chance: Random) -> Storyline:
    lead(f"add --role {BUILDER} --priority 1 --acceptance 'The suite passes' --title", title)
    yield MINUTE
    if not (task := builder("next")["task_id"]):
        return
    reviewer, module = (
        Agent("reviewer", lead.folder),
        f"shop/features/live_{task.lower().replace('-', '')}.py",
    )
    yield MINUTE
    if chance.random() < 0.4:
        question = builder(
            f"ask {task} 'For every customer at once?' --option Yes --option 'Staff first'"
        )
        yield from (MINUTE, MINUTE, MINUTE)
        lead(f"answer {question['id']} Yes", may_fail=True)  # A visitor may have answered it.
        builder("next")
        yield MINUTE
    code = f'"""{title}."""\n\nENABLED = True\nLIMIT = 1000\n'
    builder.commit(title, {module: code})
    builder("submit --summary", f"Adds {module}, switched on.")
    yield MINUTE
    reviewer(f"review {task}")
    yield MINUTE
    if chance.random() < 0.5:
        reviewer(f"review {task} --changes --at {module}:4 'That is too many for one page.'")
        yield MINUTE
        builder("next")
        builder.commit("Lower the limit", {module: code.replace("1000", "100")})
        builder("submit --summary 'The limit is 100 now.'")
        yield MINUTE
    reviewer(f"review {task} --approve -m 'Does what it says.'")
    yield MINUTE
    lead.git(
        "merge", "--no-ff", "--message", f"{title} ({task})", lead(f"show {task}")["task"]["branch"]
    )
    lead("sync")
