"""Which conversation of Claude Code or Codex is acting."""

import os
from collections.abc import Mapping
from hashlib import sha256

DIGEST_LENGTH = 16
# A subagent of Codex has a thread of its own, and its parent's session.
_BY_CLIENT = {
    "claude": ("CLAUDE_CODE_SESSION_ID",),
    "codex": ("CODEX_SESSION_ID", "CODEX_THREAD_ID"),
}
VARIABLES = tuple(name for names in _BY_CLIENT.values() for name in names)


def current_conversation(**known: str) -> str:
    """Return a digest that names the conversation, or nothing outside any.

    `known` has ids by client, which count before the environment's. A client that the other one
    started has the variables of both, and nothing says which is the inner one. So the digest is of
    both, which tells it from its starter, and from any other that was started there.
    """
    ids = [
        f"{client} {conversation_id}"
        for client, names in _BY_CLIENT.items()
        if (conversation_id := known.get(client) or next(filter(None, map(os.getenv, names)), ""))
    ]
    return sha256(ascii(ids).encode()).hexdigest()[:DIGEST_LENGTH] if ids else ""


def without_conversation(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment for a program that is not the agent, such as a check."""
    return {name: value for name, value in environment.items() if name not in VARIABLES}
