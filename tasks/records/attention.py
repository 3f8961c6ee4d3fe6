"""How many agents have stopped to ask a person something. Every page asks this."""

from tasks.records.questions import open_questions
from tasks.records.sessions import waiting_sessions
from tasks.workspace.current import current_config


def count_calls_for_a_person() -> int:
    """Return how many open questions and permission prompts wait for a person."""
    is_a_persons = current_config().is_a_persons
    return sum(is_a_persons(asked.to) for asked in open_questions()) + len(waiting_sessions())
