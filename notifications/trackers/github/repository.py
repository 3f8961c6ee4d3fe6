"""Which repository on GitHub this is."""

import re
from contextlib import suppress

from tasks import git
from tasks.config import GitHub

UNKNOWN = 'The remote origin names no repository. Commit repo = "owner/name" under [github].'


def repository_of(settings: GitHub) -> str:
    """As `owner/name`. Empty if neither the config nor `origin` says."""
    if settings.repo:
        return settings.repo
    with suppress(git.GitError):
        url = git.git("config", "--get", "remote.origin.url", ok=(0, 1)).strip()
        if found := re.fullmatch(r"(?:\w+://[^/]+/|[^/:]+:)([\w.-]+/[\w.-]+?)(?:\.git)?/?", url):
            return found[1]
    return ""
