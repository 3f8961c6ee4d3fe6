"""The dashboard's pages, memory and stream, on this machine's loopback address."""

import asyncio
import html
import json
import os
import re
import resource
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import quantiles
from urllib.parse import urlsplit

import django

from benchmarks.harness import (
    FAIRWAY,
    GIT,
    Figures,
    Work,
    beside_floor,
    cpu_seconds,
    fairway,
    floor,
    interleaved,
    memory_mb,
    run,
)

PAGES = [
    "/", "/catch-up/", "/queue/", "/agents/", "/review-waits/", "/notifications/",
    "/notifications/?all=1", "/tasks/", "/tasks/?q=basket", "/board/", "/reports/", "/context/",
    "/memory/", "/recipes/",
]  # fmt: skip
CLIENTS = 1000
WRITES = 20
IDLE_SECONDS = 20


def dashboard(project: Path, size: int) -> Figures:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4 * CLIENTS), most))
    _submit_a_change(project)
    command = [*FAIRWAY, "dashboard", "--listen", "127.0.0.1:0", "--json"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            port = urlsplit(json.loads(server.stdout.readline())["url"]).port
            figures = _pages(port, size, project)
            figures["dashboard memory (MB)"] = memory_mb(server.pid)
            return figures | asyncio.run(_stream(_adder(project), port, server.pid))
        finally:
            server.send_signal(signal.SIGINT)


def _pages(port: int, size: int, project: Path) -> Figures:
    with closing(HTTPConnection("127.0.0.1", port)) as connection:

        def get(path: str) -> str:
            connection.request("GET", path)
            response = connection.getresponse()
            text = response.read().decode()
            assert response.status == 200, path
            return text

        def first_file(_round: int) -> None:
            address = re.search('hx-get="([^"]*/file/[^"]*)"', get("/tasks/DIFF/diff/"))
            assert address
            assert "<mark>" in get(html.unescape(address[1]))

        def page(path: str) -> Work:
            return lambda _: get(path)

        works: dict[str, Work] = {
            "floor": floor(project),
            "task page": lambda n: get(f"/tasks/T-{size // 2 + n}/"),
            **{f"page `{path}`": page(path) for path in PAGES},
            "diff of 50 files and 3,000 lines, to its first file": first_file,
        }
        return beside_floor(interleaved(works, lambda _: 15))


def _submit_a_change(project: Path) -> None:
    """Each file has 200 lines, of which 30 are rewritten."""

    def commit(folder: Path, word: str) -> None:
        (folder / "changed").mkdir(exist_ok=True)
        lines = (f"total_{n} = add(price, {word if 30 <= n < 60 else n})\n" for n in range(200))
        text = "".join(lines)
        for number in range(50):
            (folder / "changed" / f"part_{number}.py").write_text(text)
        run(folder, *GIT, "add", "changed")
        run(folder, *GIT, "commit", "--no-gpg-sign", "--message", word)

    commit(project, "tax")
    run(project, *GIT, "worktree", "add", "-b", "diff", worktree := project.parent / "diff")
    fairway(project, "add", "DIFF", "--title", "A change to read")
    fairway(worktree, "claim", "DIFF")
    commit(worktree, "duty")
    fairway(worktree, "route", "review", "DIFF")


async def _stream(add: Callable[[], float], port: int, pid: int) -> Figures:
    async def connect() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"GET /events HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        await reader.readuntil(b"retry:")
        return reader, writer

    async def arrival(reader: asyncio.StreamReader) -> float:
        await reader.readuntil(b"event: task.status_changed")
        return time.perf_counter()

    clients = [await connect()]
    await asyncio.sleep(3)  # The first client starts the watcher.
    before = memory_mb(pid)
    clients += [await connect() for _ in range(CLIENTS - 1)]
    used = cpu_seconds(pid)
    await asyncio.sleep(IDLE_SECONDS)
    idle = (cpu_seconds(pid) - used) / IDLE_SECONDS * 100
    grown = memory_mb(pid) - before

    delays: list[float] = []
    for _ in range(WRITES):
        arrivals = asyncio.gather(*(arrival(reader) for reader, _writer in clients))
        committed = await asyncio.to_thread(add)
        delays += [(moment - committed) * 1000 for moment in await asyncio.wait_for(arrivals, 60)]
        await asyncio.sleep(0.5)
    for _reader, writer in clients:
        writer.close()
    return {
        "commit to event, 95th percentile": quantiles(delays, n=20)[-1],
        "idle clients (% of a core)": idle,
        "idle clients (MB more)": grown,
    }


def _adder(project: Path) -> Callable[[], float]:
    """Writes from this process, which therefore knows the moment of the commit."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "fairway_site.settings"
    django.setup()
    from tasks.actions.edit import add_task
    from tasks.store.connection import connect, release_connection
    from tasks.workspace.actors import Actor
    from tasks.workspace.current import find_workspace

    connect(find_workspace(config=str(project / ".fairway" / "config.toml")))

    def add() -> float:
        add_task(Actor(), {"title": "Streamed"})
        committed = time.perf_counter()
        release_connection()  # As a command does when it ends.
        return committed

    return add
