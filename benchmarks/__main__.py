"""Measures everything at each size, and prints one Markdown table with the budgets."""

import os
import tempfile
from pathlib import Path

import click

from benchmarks import agents, loop
from benchmarks.commands import commands
from benchmarks.dashboard import dashboard
from benchmarks.harness import Figures, fairway
from benchmarks.peers import BACKLOG

PARTS = {
    "commands": commands,
    "mcp": agents.mcp,
    "dashboard": dashboard,
    "inbox": agents.inbox,
    "cost": loop.cost,
    "loop": loop.timing,
    "conflicts": agents.conflicts,
    "sync": agents.sync,
    "import": agents.importing,
}

BUDGET_SIZE = 10_000
TIMES_THE_FLOOR = {
    **dict.fromkeys(["ready", "task-detail", "add", "claim", "record evidence", "set-status"], 1.2),
    **dict.fromkeys(["coordinator plan", "audit notifications", "inbox", "catch-up"], 1.6),
}
TIMES_FASTER_THAN_BACKLOG = 12
# By how a row's name starts.
LIMITS = {
    "one task through MCP": 15,
    "task page": 30,
    "page": 100,
    "dashboard memory": 100,
    "commit to event": 150,
    "idle clients (%": 1,
    "idle clients (MB": 20,
    "a review reaching": 1000,
    "`conflicts`": 2000,
    "`sync`,": 1.5,
    "import": 5000,
    "`next`": 2,
    "`submit`": 2,
    "a builder's commands, with no": 2,
    "a builder's commands, with one": 4,
    "characters that it reads, with no": 2500,
    "characters that it reads, with one": 4000,
}


@click.command()
@click.option("--size", "sizes", type=int, multiple=True, default=[1_000, 10_000, 100_000])
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
def main(sizes: list[int], only: list[str]) -> None:
    for name in [name for name in os.environ if name.startswith("FAIRWAY_")]:
        del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    results: dict[int, Figures] = {size: {} for size in sizes}
    for size, figures in results.items():
        with tempfile.TemporaryDirectory(prefix="fairway-bench-") as folder:
            project = Path(folder, "project")
            fairway(Path(folder), "demo", "--dir", project, "--tasks", size, "--no-serve")
            for part in only or PARTS:
                click.echo(f"{size:,} tasks: {part}", err=True)
                figures |= PARTS[part](project, size)

    click.echo(f"| Work (ms) | {' | '.join(f'{size:,}' for size in sizes)} | Budget at 10,000 |")
    click.echo("|---|" + "---:|" * len(sizes) + "---|")
    for name in results[sizes[0]]:
        cells = " | ".join(_cell(name, figures) for figures in results.values())
        click.echo(f"| {name} | {cells} | {_verdict(name, results.get(BUDGET_SIZE, {}))} |")


def _cell(name: str, figures: Figures) -> str:
    if (value := figures.get(name)) is None:
        return "-"
    ratio = f" ({value / figures['floor']:.2f} ×)" if name in TIMES_THE_FLOOR else ""
    decimals = 0 if value.is_integer() or value >= 20 else 2 if value < 5 else 1
    return f"{value:,.{decimals}f}{ratio}"


def _verdict(name: str, figures: Figures) -> str:
    if name not in figures:
        return ""
    if name in TIMES_THE_FLOOR:
        limits = {f"{TIMES_THE_FLOOR[name]} × floor": TIMES_THE_FLOOR[name] * figures["floor"]}
        if peer := figures.get(f"{BACKLOG}: {name}"):
            limits[f"1/{TIMES_FASTER_THAN_BACKLOG} of {BACKLOG}"] = peer / TIMES_FASTER_THAN_BACKLOG
    else:
        limits = {f"{limit:,}": limit for start, limit in LIMITS.items() if name.startswith(start)}
    return "; ".join(
        f"{label}: {'holds' if figures[name] <= limit else 'MISSED'}"
        for label, limit in limits.items()
    )


main()
