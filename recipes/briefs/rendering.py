"""Rendering a brief, with commands that act as its reader."""

import re
from typing import Any

from django.template.loader import render_to_string

from tasks.actors import Actor, as_reader
from tasks.placeholders import Placeholder
from tasks.privacy import mask


def next_command(actor: Actor, *, wait: bool = False) -> str:
    # Some clients move a command to the background after two minutes.
    return as_reader(actor, "next", wait=wait, timeout="90s" if wait else "")


def submit_command(actor: Actor, task_id: str) -> str:
    return as_reader(actor, "submit", task_id, summary=Placeholder.SUMMARY)


def render(template: str, **context: Any) -> str:
    text = render_to_string(f"briefs/{template}.md", context, using="text")
    return mask(re.sub(r"\n{3,}", "\n\n", text).strip())
