"""Calling `fairway hook` as a client does."""

import html
import io
import json
import re
from unittest.mock import patch

from django.test import Client

from tests.support.cli import Cli


def hook(name, folder, *, role="builder", client="claude", session="one", **fields):
    """Its answer, or None if it printed nothing."""
    event = {"hook_event_name": name, "session_id": session, "cwd": str(folder), **fields}
    outcome = fed(json.dumps(event), "hook", client, *(["--as", role] if role else []))
    assert (outcome.status, outcome.err) == (0, "")
    return json.loads(outcome.out) if outcome.out else None


def fed(text, *args):
    with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode()))):
        return Cli().text(*args)


def context(answer):
    return answer and answer["hookSpecificOutput"]["additionalContext"]


def text_on(address):
    """The text that a session's page says it was given."""
    page = Client().get(address).content.decode()
    shown = re.search(r'(?s)<pre class="body pack"><code>(.*)</code></pre>', page)[1]
    return html.unescape(re.sub("<[^>]+>", "", shown))
