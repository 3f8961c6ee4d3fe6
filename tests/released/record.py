"""Makes the files in which a release's formats are kept, by running that release itself.

git worktree add ../release COMMIT
python tests/released/record.py ../release tests/released/format2

The folder's number names the story. Format 2's needs the schemas of GitHub (`make clients`) and of
Linear (LINEAR_SCHEMA).
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

import time_machine

# Stores hold their worktrees' paths, so this one says nothing about who recorded it.
SHOP = Path("/tmp/shop")
READ_AT = datetime(2026, 3, 2, 12, tzinfo=UTC)


class Stage:
    """The repository in which a story is told. Each command takes a minute of its clock."""

    def __init__(self, fairway, repo, clock):
        self.fairway, self.repo, self.clock = fairway, repo, clock
        self.config, self.ids = SHOP / ".fairway/config.toml", {}
        self._tick()

    def run(self, lines, *, at=SHOP, status=0):
        """Run each line, and return the last output.

        `{evidence}` and the like stand for the id of the latest output of that schema.
        """
        for line in lines.replace("\n    ", " ").strip().splitlines():
            line = re.sub(r"(?<= )\{([a-z-]+)\}", lambda found: str(self.ids[found[1]]), line)
            result = self.fairway("-C", at, *shlex.split(line), status=status)
            self.ids[result["schema"].split(".")[1]] = result.get("id")
            self._tick()
        return result

    def edit_config(self, old, new):
        text = self.config.read_text()
        assert old in text, old
        self.config.write_text(text.replace(old, new, 1))

    def _tick(self):
        self.clock.shift(timedelta(seconds=61.5))
        now = datetime.now(UTC).isoformat(timespec="seconds")
        os.environ |= {"GIT_AUTHOR_DATE": now, "GIT_COMMITTER_DATE": now}


def record(story, folder):
    import django

    django.setup()
    from django.db import connections

    from tests.support.cli import Cli
    from tests.support.git import Repo
    from tests.support.postgres import Cluster

    SHOP.mkdir()
    os.chdir(SHOP)
    fairway = Cli()
    with time_machine.travel(READ_AT - timedelta(hours=3), tick=False) as clock:
        story.tell(stage := Stage(fairway, Repo.create(SHOP), clock))
        assert datetime.now(UTC) < READ_AT, "The story is too long for its morning."
        clock.move_to(READ_AT)
        outputs = {command: fairway(*command.split()) for command in story.READS}
    (folder / "outputs.json").write_text(json.dumps(outputs, indent=1, ensure_ascii=False) + "\n")
    fairway("db", "backup", folder / "sqlite.db")
    fairway("db", "export", folder / "export.jsonl")
    shutil.copy(stage.config, folder)
    shutil.copy(".fairway/recipes/cards.json", folder / "recipe.json")

    cluster = Cluster()
    fairway("db", "restore", folder / "export.jsonl", "--db", url := cluster.url("postgres"))
    dump = [cluster.programs / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    sql = subprocess.run(dump, capture_output=True, check=True).stdout
    (folder / "postgres.sql").write_bytes(re.sub(rb"(?m)^(--.*|\\(un)?restrict .*)\n+", b"", sql))
    connections.close_all()
    cluster.remove()
    shutil.rmtree(SHOP)


if __name__ == "__main__":
    release, folder = (Path(path).resolve() for path in sys.argv[1:])
    sys.path.insert(0, str(release))
    os.environ |= {"DJANGO_SETTINGS_MODULE": "fairway_site.settings", "JOURNAL": os.devnull}
    for who in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{who}_NAME": "builder", f"GIT_{who}_EMAIL": "builder@example.com"}
    folder.mkdir()
    record(import_module(folder.name.replace("format", "story")), folder)
