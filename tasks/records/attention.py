"""How many agents have stopped to ask a person something."""

from tasks.records.questions import open_questions
from tasks.records.sessions import waiting_sessions
from tasks.workspace.current import current_config


def count_calls_for_a_person() -> int:
    """Return how many open questions and permission prompts wait for a person."""
    asked = open_questions().values_list("to", flat=True)
    return sum(map(current_config().is_a_persons, asked)) + len(waiting_sessions())
