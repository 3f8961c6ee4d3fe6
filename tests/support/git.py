"""Real repositories and worktrees."""

import subprocess
from pathlib import Path


def has_reftable():
    version = subprocess.run(["git", "version"], capture_output=True, text=True).stdout.split()[2]
    return [int(number) for number in version.split(".")[:2]] >= [2, 45]


class Repo:
    def __init__(self, path):
        self.path = Path(path)

    def __repr__(self):
        return f"Repo({str(self.path)!r})"

    @classmethod
    def create(cls, path):
        Path(path).mkdir(parents=True, exist_ok=True)
        repo = cls(path)
        repo.git("init", "-q", "-b", "main")
        return repo

    def git(self, *args):
        done = subprocess.run(["git", *map(str, args)], cwd=self.path, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )

    def commit(self, files=None, message="Change"):
        """Commit `files` and whatever else changed, and return the hash."""
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def push_unseen(self):
        """Moves origin's main here, as another clone would. A push would move `origin/main` too."""
        self.git("-C", self.git("remote", "get-url", "origin"), "fetch", self.path, "HEAD:main")

    def worktree(self, branch):
        path = self.path.parent / f"worktree-{branch.replace('/', '-')}"
        self.git("worktree", "add", "-q", "-b", branch, path)
        return Repo(path)
