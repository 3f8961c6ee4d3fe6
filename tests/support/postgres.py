"""A private PostgreSQL server, listening only on a socket in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

from tests.support.memory import quick_folder


def _programs():
    on_path = shutil.which("initdb")
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or (
        on_path and [Path(on_path)]
    )
    if not found:
        pytest.skip("PostgreSQL's server programs are not installed")
    return found[-1].parent


class Cluster:
    def __init__(self):
        self.programs = _programs()
        self.folder = Path(tempfile.mkdtemp(prefix="fairway-pg-", dir=quick_folder()))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "fairway", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, program, *args):
        subprocess.run(
            [self.programs / program, "-D", self.folder / "data", *args],
            user=self.user,
            cwd=self.folder,
            check=True,
            capture_output=True,
        )

    def start(self):
        options = f"-k {self.folder} -c listen_addresses= -c fsync=off"
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "fast")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database, user="fairway"):
        return f"postgresql://{user}@{quote(str(self.folder), safe='')}/{database}"

    def execute(self, sql, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            connection.execute(sql)
