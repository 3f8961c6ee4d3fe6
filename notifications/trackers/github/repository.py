"""Which repository on GitHub this is, and whether its token may be sent to the API's host."""

import re
from urllib.parse import urlsplit

from tasks import git
from tasks.config import GITHUB_API, GitHub
from tasks.errors import Refusal

_REMOTE = re.compile(
    r"""(?x) (?: [\w+]+:// (?:[^/]*@)? (?P<host>[\w.-]+|\[[\w:]+\]) (?::\d*)? /
    | (?:[^/:]*@)? (?P<scp_host>[\w.-]+) : (?!//) /? ) (?P<path>.*?) (?:\.git)? /?"""
)
_THIS_MACHINE = ("127.0.0.1", "localhost", "::1")


def repository_of(settings: GitHub) -> str:
    """Return `owner/name`. Refuses if that is unknown, or if the token may be another host's."""
    host, path = _origin()
    if mismatch := _mismatch(host, settings):
        raise Refusal("invalid_config", mismatch)
    if not (settings.repo or re.fullmatch(r"[\w.-]+/[\w.-]+", path)):
        advice = 'Commit repo = "owner/name" under [github].'
        raise Refusal("invalid_config", f"The remote origin names no repository. {advice}")
    return settings.repo or path


def _origin() -> tuple[str, str]:
    """Return its host and its path, after any `insteadOf`. Both are empty for a folder."""
    try:
        found = _REMOTE.fullmatch(git.git("remote", "get-url", "origin").strip())
    except git.GitError:
        found = None
    if not found:
        return "", ""
    return (found["host"] or found["scp_host"]).lower().rstrip("."), found["path"]


def _mismatch(host: str, settings: GitHub) -> str:
    """Return why the token is not sent, or nothing if it may be."""
    own_api, api_host = _api_run_by_github(host), urlsplit(settings.endpoint).hostname
    if own_api and api_host in (urlsplit(own_api).hostname, *_THIS_MACHINE):
        return ""
    # Any other name may be a server's or an ssh alias, so only the config can say where its API is.
    if not own_api and settings.api_url:
        return ""
    where = f"is on {host}" if host else "names no host"
    advice = f'Commit api_url = "{own_api}" under [github].'
    if not own_api:
        advice = (
            f'Under [github], commit api_url = "https://{host or "<host>"}/api/graphql" for '
            f'GitHub Enterprise, or api_url = "{GITHUB_API}" if the repository is on github.com.'
        )
    return f"The remote origin {where}, so {settings.token_env} is not sent to {api_host}. {advice}"


def _api_run_by_github(host: str) -> str:
    """Return the API of github.com or of a site under ghe.com, and nothing for any other host."""
    site = re.fullmatch(r"(?:ssh\.|www\.)?(github\.com|[\w-]+\.ghe\.com)", host)
    return f"https://api.{site[1]}/graphql" if site else ""
