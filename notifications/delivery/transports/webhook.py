"""POSTing a message, with a bearer token and a Standard Webhooks signature if those are set."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Callable
from html import escape
from typing import NamedTuple

from msgspec import json

from notifications.delivery.transports import TransportError, http, variable
from tasks.core import times
from tasks.workspace.config import ChatFormat, Notifier
from tasks.workspace.current import current_workspace

DEADLINE_SECONDS = 10.0
DISCORD_CHARACTERS = 2000
NTFY_BYTES = 4096  # It turns a longer message into an attachment.


class Post(NamedTuple):
    body: bytes
    content_type: str = "application/json"
    query: dict[str, str] = {}  # noqa: RUF012


def deliver(notifier: Notifier, payload: dict[str, str]) -> None:
    url = variable(notifier.target_env, "target_env")
    post = post_for(notifier.format, payload, current_workspace().name)
    headers = {"Content-Type": post.content_type}
    if notifier.token_env:
        token = variable(notifier.token_env, "token_env")
        if not (token.isascii() and token.isprintable()):
            raise TransportError("token_invalid")
        headers["Authorization"] = f"Bearer {token}"
    if notifier.secret_env:
        headers |= _signed(variable(notifier.secret_env, "secret_env"), payload["id"], post.body)

    reply = http.post(http.Request(url, post.body, headers, post.query), DEADLINE_SECONDS)
    if not 200 <= reply.status < 300:
        raise TransportError(f"http_{reply.status}", retry_at=reply.retry_at)


def _signed(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise TransportError("secret_invalid") from None
    timestamp = str(int(times.now().timestamp()))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(digest).decode()}",
    }


# A message as each chat service takes it. In all of them it is plain text, and pings nobody.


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
