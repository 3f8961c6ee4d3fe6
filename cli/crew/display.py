"""What a running crew shows: a line for each event and, on a terminal, a live table of agents."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from typing import NamedTuple, TextIO

from rich.console import Console
from rich.live import Live
from rich.table import Table

from tasks.core import times
from tasks.core.text import printable
from tasks.records.crew import StepRow, dollars, spend_of

_REDRAW_SECONDS = 1
_TIMED = re.compile(r"\d\d:\d\d:\d\d ")


class AgentState(NamedTuple):
    name: str
    client: str
    doing: str
    task_id: str = ""
    since: datetime | None = None


class Display:
    """Only this process prints. Its copies write their lines to `pipe`."""

    def __init__(self, stream: TextIO, budget_usd: float, reader: int, pipe: int) -> None:
        self.pipe, self._reader, self._unfinished = pipe, reader, b""
        self._stream, self._budget, self._drawn = stream, budget_usd, 0.0
        self._warned: set[str] = set()
        plain = bool(os.environ.get("NO_COLOR"))
        console = Console(file=stream, markup=False, emoji=False, highlight=False, no_color=plain)
        self.live = None
        if stream.isatty():
            self.live = Live(
                console=console,
                auto_refresh=False,  # That takes a thread, and this process is forked.
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )

    def say(self, news: str) -> None:
        self._print(f"{times.now().astimezone():%H:%M:%S} {news}")

    def update(self, agents: list[AgentState], steps: list[StepRow]) -> None:
        self.pass_on_lines()
        if self.live and time.monotonic() - self._drawn >= _REDRAW_SECONDS:
            self._drawn = time.monotonic()
            with suppress(OSError):
                self.live.update(self._table(agents, steps), refresh=True)

    def pass_on_lines(self) -> None:
        with suppress(BlockingIOError):
            *lines, self._unfinished = (self._unfinished + os.read(self._reader, 65536)).split(
                b"\n"
            )
            for line in (line.decode(errors="replace") for line in lines):
                if line in self._warned:  # Each test of the queue warns of all that is in it.
                    continue
                if line.startswith("warning: "):
                    self._warned.add(line)
                self._print(line) if _TIMED.match(line) else self.say(line)

    def _print(self, line: str) -> None:
        with suppress(OSError):  # The night goes on if its reader has gone.
            if self.live:
                self.live.console.print(printable(line), soft_wrap=True)
            else:
                print(printable(line), file=self._stream, flush=True)

    def _table(self, agents: list[AgentState], steps: list[StepRow]) -> Table:
        spend = spend_of(steps)
        total = f"{spend.words}. The budget is {dollars(self._budget)}. Ctrl-C stops the run."
        table = Table(box=None, pad_edge=False, caption=total, caption_justify="left", min_width=72)
        for column in ("AGENT", "CLIENT", "DOING", "TASK", "FOR", "SPENT"):
            table.add_column(column, no_wrap=True, max_width=24)
        for agent in agents:
            own = spend_of(step for step in steps if step.agent == agent.name).cost_usd
            took = times.short_duration(times.now() - agent.since) if agent.since else ""
            cells = (agent.name, printable(agent.client), agent.doing, agent.task_id, took)
            spent = "" if own is None else dollars(own)
            table.add_row(*cells, spent, style="" if agent.task_id else "dim")
        return table


@contextmanager
def showing(stream: TextIO, budget_usd: float) -> Iterator[Display]:
    with ExitStack() as stack:
        reader, writer = os.pipe()
        for descriptor in (reader, writer):
            stack.callback(os.close, descriptor)
        os.set_blocking(reader, False)
        display = Display(stream, budget_usd, reader, writer)
        if display.live:
            stack.enter_context(display.live)
        stack.callback(display.pass_on_lines)
        yield display
