"""Measures the night, and the rest at each size, and prints Markdown tables with the budgets."""

import os
import tempfile
from contextlib import nullcontext
from pathlib import Path

import click

from benchmarks import agents, loop, night
from benchmarks.budgets import verdict
from benchmarks.commands import commands
from benchmarks.dashboard import dashboard
from benchmarks.harness import RATIO, Figures, fairway
from benchmarks.simulation import LAYERS
from benchmarks.stores import moved_to_postgres, new_database
from tasks.workspace.actors import VARIABLES

NIGHTS = {"night": night.night, "growth": night.growth}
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
@click.option("--tasks", type=click.IntRange(LAYERS), default=40, help="The size of the night.")
@click.option("--only", type=click.Choice([*NIGHTS, *PARTS]), multiple=True)
@click.option("--engine", type=click.Choice(["sqlite", "postgres"]), default="sqlite")
def main(sizes: list[int], tasks: int, only: list[str], engine: str) -> None:
    if tasks % LAYERS:
        raise click.BadParameter(f"it must be a multiple of {LAYERS}.", param_hint="--tasks")
    for name in [name for name in os.environ if name.startswith(("FAIRWAY_", *VARIABLES))]:
        del os.environ[name]
    os.environ["FAIRWAY_WARM"] = "0"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if nights := [part for part in only or NIGHTS if part in NIGHTS]:
        _measure_nights(nights, tasks, engine)
    if parts := [part for part in only or PARTS if part in PARTS]:
        _measure_at_each_size(parts, sizes, engine)


def _measure_nights(parts: list[str], tasks: int, engine: str) -> None:
    click.echo(f"| A night of {tasks} tasks | Measured | Budget |\n|---|---:|---|")
    for part in parts:
        with (
            tempfile.TemporaryDirectory(prefix="fairway-bench-") as folder,
            new_database() if engine == "postgres" else nullcontext(),
        ):
            figures = NIGHTS[part](Path(folder), tasks)
        for name in figures:
            click.echo(f"| {name} | {_cell(name, figures)} | {verdict(name, figures)} |")
    click.echo()


def _measure_at_each_size(parts: list[str], sizes: list[int], engine: str) -> None:
    results: dict[int, Figures] = {size: {} for size in sizes}
    for size, figures in results.items():
        with tempfile.TemporaryDirectory(prefix="fairway-bench-") as folder:
            project = Path(folder, "project")
            fairway(Path(folder), "demo", "--dir", project, "--tasks", size, "--no-serve")
            with moved_to_postgres(project) if engine == "postgres" else nullcontext():
                for part in parts:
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
