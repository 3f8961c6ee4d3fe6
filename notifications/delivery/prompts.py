"""The fixed texts that leave Fairway: ids, names, states and commands, and never free text."""

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.messages import Message
from notifications.waits.reviews import review_waits
from notifications.waits.structs import MessageKind
from tasks.core.templates import render_text
from tasks.records.reviews import ask_for_review
from tasks.workspace.config import NotifierTemplate

# The template of any other kind of message has the kind's name.
_TEMPLATES = {
    MessageKind.HANDOFF: NotifierTemplate.CONTROL_ROOM_HANDOFF,
    MessageKind.REVIEW_WAIT_WAKE: NotifierTemplate.REVIEW_WAIT,
}


def message_prompt(message: Message, context: RuleContext) -> str:
    template = _TEMPLATES.get(message.kind, message.kind)
    return render_prompt(template, message.task, message.to, message.handoff_id, context)


def render_prompt(
    template: str, task: TaskFacts, to: str, handoff_id: int | None, context: RuleContext
) -> str:
    # The templates are given no text that a user wrote, so they cannot pass any on.
    waits = review_waits(task, context)
    values = {
        "task_id": task.id,
        "status": task.status,
        "to": to,
        "ask_again": ask_for_review(context.config, task.id, owner=task.owner, branch=task.branch),
        "handoff_id": str(handoff_id or ""),
        "waits": [(wait.domain, wait.state.value) for wait in waits],
        "blocked": any(wait.blocking for wait in waits),
        "actions": [wait.action.value for wait in waits],
    }
    return render_text(f"prompts/{template}.txt", values).strip()
