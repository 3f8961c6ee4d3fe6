"""`fairway crew` on an island, with the real clients and a home in which nothing is trusted."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from cli.crew.transcript import readable
from tasks.actions.logged_runs import logs_folder
from tasks.models import Step
from tests.clients.isolation import island
from tests.clients.model import model_on
from tests.clients.programs import PROGRAMS, Claude, Codex
from tests.clients.test_real_clients import news
from tests.support.cli import checked


class Night:
    def __init__(self, shop, place, model):
        self.shop, self.island, self.model, self.home = shop, place, model, place.home
        self.clients = {
            "claude": Claude(place, shop.main.path),
            "codex": Codex(place, shop.main.path),
        }
        self.variables = self.clients["claude"].connection(f"{place.url}/claude")[0]
        self.variables |= {"DUMMY_KEY": "dummy", "RUNS": "/dev/null", "TMPDIR": self.home / "tmp"}
        # The crew is started by its full path, so only the crew can give agents a `fairway`.
        self.fairway = (self.home / "bin/fairway").rename(self.home / "fairway")
        for name in ("git", "node"):
            (self.home / "bin" / name).symlink_to(shutil.which(name))
        self.variables["PATH"] = f"{self.home / 'bin'}:{PROGRAMS}:/usr/bin:/bin"
        for name in (".profile", ".bashrc"):
            (self.home / name).write_text("export PATH=/usr/bin:/bin\n")
        self.write(".claude/settings.json", "{}")
        self.configure_codex()

    def write(self, name, text):
        (self.home / name).parent.mkdir(exist_ok=True)
        (self.home / name).write_text(text)

    def configure_codex(self, more=""):
        self.write(
            ".codex/config.toml",
            f'model = "gpt-6.3-astra"\nmodel_provider = "scripted"\n'
            f"analytics.enabled = false\n{more}\n"  # It would wait for the network as it ends.
            '[model_providers.scripted]\nname = "Scripted"\nwire_api = "responses"\n'
            f'env_key = "DUMMY_KEY"\nbase_url = "{self.island.url}/codex"\n'
            "request_max_retries = 0\nstream_max_retries = 0\n",
        )

    def hire(self, limits="", **agents):
        """Each agent is a client's name by its role, or the name and then `args`."""
        lines = ["[crew]", limits]
        for role, agent in agents.items():
            client, *args = [agent] if isinstance(agent, str) else agent
            lines += ["[[crew.agents]]", f'role = "{role}"', f'client = "{client}"']
            lines.append(f"args = {json.dumps(args)}")
        config = self.shop.main.path / ".fairway/config.toml"
        config.write_text(config.read_text().partition("[crew]")[0] + "\n".join([*lines, ""]))

    def play(self, script):
        """`script(client, task, kind, folder)` yields a step's calls, and is sent their results."""

        def step(client):
            yield
            asked = client.shell('echo "@$FAIRWAY_TASK $FAIRWAY_STEP $PWD@"')
            task, kind, folder = re.search(r"@(\S+) (\w+) (/\S+)@", news((yield asked))).groups()
            calls, heard = script(client, task, kind, Path(folder)), None
            while call := _next_call(calls, heard):
                heard = news((yield call))

        for name, client in self.clients.items():
            self.model.play_each(name, lambda client=client: step(client))

    @contextmanager
    def running(self, *options):
        argv = [
            self.fairway,
            "crew",
            "--json",
            "--listen",
            "127.0.0.1:0",
            "--until",
            "5m",
            *options,
        ]
        variables = {name: value for name, value in self.variables.items() if value is not None}
        command = self.island.command(argv, variables, also_on_path="")
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=self.shop.main.path, text=True, **pipes) as crew:
            try:
                yield crew
            finally:
                crew.terminate()
                for log in logs_folder().glob("*.log"):  # Pytest shows them if the test fails.
                    print(f"== {log.name}\n{readable(log.read_text())}")

    def run(self, *options):
        with self.running(*options) as crew:
            return checked(crew.communicate()[0])

    def steps(self, client=""):
        steps = Step.objects.filter(start__client__startswith=client).select_related("start")
        return list(steps.order_by("id"))


def _next_call(calls, heard):
    try:
        return calls.send(heard)
    except StopIteration:
        return None


@pytest.fixture
def night(shop, engine):
    with (
        TemporaryDirectory() as short,  # A sandbox's sockets are in there, and need a short path.
        island(Path(short, "home")) as place,
        model_on(place.listener) as model,
    ):
        night = Night(shop, place, model)
        if engine == "sqlite":
            shop("db move")  # to where `setup` puts a new store
        shop("setup claude codex")
        shop.main.commit(message="Set up Fairway")
        yield night
