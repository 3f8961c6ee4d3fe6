"""POSTing a message, with a bearer token and a Standard Webhooks signature if those are set."""

import hmac
from base64 import b64decode, b64encode

from notifications.delivery.transports import http
from notifications.delivery.transports.base import TransportError, variable
from notifications.delivery.transports.chat import post_for
from tasks.core import times
from tasks.workspace.config import Notifier
from tasks.workspace.current import current_workspace

DEADLINE_SECONDS = 10.0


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
