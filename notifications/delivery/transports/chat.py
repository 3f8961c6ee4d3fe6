"""A message as each chat service takes it. In all of them it is plain text, and pings nobody."""

from collections.abc import Callable
from html import escape
from typing import NamedTuple

from msgspec import json

from tasks.workspace.config import ChatFormat

DISCORD_CHARACTERS = 2000
NTFY_BYTES = 4096  # It turns a longer message into an attachment.


class Post(NamedTuple):
    body: bytes
    content_type: str = "application/json"
    query: dict[str, str] = {}  # noqa: RUF012


def post_for(format_: ChatFormat, payload: dict[str, str], project: str) -> Post:
    if format_ == ChatFormat.JSON:
        # This suits Slack too, which reads &, < and > in `text` as markup.
        return Post(json.encode(payload | {"text": escape(payload["text"], quote=False)}))
    # A channel may serve several projects, and each has a T-1.
    return _FORMATS[format_](f"[{project}] {payload['text']}")


def _slack(text: str) -> Post:
    return Post(json.encode({"text": escape(text, quote=False), "mrkdwn": False}))


def _discord(text: str) -> Post:
    inside = text.replace("`", "'")[: DISCORD_CHARACTERS - len("```\n\n```")]
    fenced = f"```\n{inside}\n```"
    body = {"content": fenced, "allowed_mentions": {"parse": []}}
    # Without `wait`, Discord answers 204 also for a message that it then fails to save.
    return Post(json.encode(body), query={"wait": "true"})


def _teams(text: str) -> Post:
    # A TextRun is the one kind of text in a card that is not read as Markdown.
    lines = [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
        for line in text.splitlines()
        if line
    ]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": lines,
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return Post(json.encode({"type": "message", "attachments": [attachment]}))


def _ntfy(text: str) -> Post:
    whole_characters = text.encode()[: NTFY_BYTES - 1].decode(errors="ignore")
    return Post(whole_characters.encode(), "text/plain; charset=utf-8")


_FORMATS: dict[ChatFormat, Callable[[str], Post]] = {
    ChatFormat.SLACK: _slack,
    ChatFormat.DISCORD: _discord,
    ChatFormat.TEAMS: _teams,
    ChatFormat.NTFY: _ntfy,
}
