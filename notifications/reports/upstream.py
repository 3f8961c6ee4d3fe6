"""How the main branch stands to its upstream and to the last sync, which only git can tell."""

from contextlib import suppress

from msgspec import Struct

from tasks import git
from tasks.core.git_process import GitError, find_tips
from tasks.core.text import counted
from tasks.git.branches import main_branch, push_command
from tasks.git.changes import count_commits
from tasks.records.landings import last_look
from tasks.workspace.current import current_config, current_workspace


class Upstream(Struct):
    branch: str
    name: str  # such as origin/main
    ahead: int  # commits, as of the last fetch
    behind: int
    command: str  # pushes main, if it is only ahead

    @property
    def sentence(self) -> str:
        ahead, behind = counted(self.ahead, "commit"), counted(self.behind, "commit")
        if self.ahead and self.behind:
            return f"{self.branch} has diverged from {self.name}: {ahead} ahead, {behind} behind."
        if self.ahead:
            return f"{self.branch} is {ahead} ahead of {self.name}."
        if self.behind:
            return f"{self.branch} is {behind} behind {self.name}."
        return f"{self.branch} is level with {self.name}."


def upstream_of_main() -> Upstream | None:
    """Return None if main has no upstream, or git cannot be asked."""
    main = current_config().fairway.main_branch
    with suppress(GitError):
        if current_workspace().git_dir and (tips := find_tips(git.git, main)).local and tips.theirs:
            ahead = count_commits(tips.local, since=tips.theirs) if tips.local != tips.shared else 0
            behind = (
                count_commits(tips.theirs, since=tips.local) if tips.theirs != tips.shared else 0
            )
            name = tips.upstream.removeprefix("refs/remotes/")
            command = push_command(tips) if ahead and not behind else ""
            return Upstream(main, name, ahead, behind, command)
    return None


def has_moved_since_sync() -> bool:
    """Return whether main has commits that the facts do not allow for, such as a revert."""
    with suppress(GitError):
        return bool(tips := last_look().tips) and tips != main_branch().tips
    return False
