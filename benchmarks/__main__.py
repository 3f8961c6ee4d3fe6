"""Measures everything at each size, and prints one Markdown table with the budgets."""

import os
import tempfile
from contextlib import nullcontext
from pathlib import Path

import click

from benchmarks import agents, loop
from benchmarks.budgets import verdict
from benchmarks.commands import commands
from benchmarks.dashboard import dashboard
from benchmarks.harness import RATIO, Figures, fairway
from benchmarks.stores import moved_to_postgres
from tasks.workspace.actors import VARIABLES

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


@click.command()
@click.option("--size", "sizes", type=int, multiple=True, default=[1_000, 10_000, 100_000])
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
@click.option("--engine", type=click.Choice(["sqlite", "postgres"]), default="sqlite")
def main(sizes: list[int], only: list[str], engine: str) -> None:
    for name in [name for name in os.environ if name.startswith(("FAIRWAY_", *VARIABLES))]:
        del os.environ[name]
    os.environ["FAIRWAY_WARM"] = "0"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    results: dict[int, Figures] = {size: {} for size in sizes}
    for size, figures in results.items():
        with tempfile.TemporaryDirectory(prefix="fairway-bench-") as folder:
            project = Path(folder, "project")
            fairway(Path(folder), "demo", "--dir", project, "--tasks", size, "--no-serve")
            with moved_to_postgres(project) if engine == "postgres" else nullcontext():
                for part in only or PARTS:
                    click.echo(f"{size:,} tasks: {part}", err=True)
                    figures |= PARTS[part](project, size)

    click.echo(f"| Work (ms) | {' | '.join(f'{size:,}' for size in sizes)} | Budget at 10,000 |")
    click.echo("|---|" + "---:|" * len(sizes) + "---|")
    for name in (name for name in results[sizes[0]] if not name.endswith(RATIO)):
        cells = " | ".join(_cell(name, figures) for figures in results.values())
        click.echo(f"| {name} | {cells} | {verdict(name, results.get(BUDGET_SIZE, {}))} |")


def _cell(name: str, figures: Figures) -> str:
    if (value := figures.get(name)) is None:
        return "-"
    ratio = f" ({figures[name + RATIO]:.2f} ×)" if name + RATIO in figures else ""
    decimals = 0 if value.is_integer() or value >= 20 else 2 if value < 5 else 1
    return f"{value:,.{decimals}f}{ratio}"


main()
