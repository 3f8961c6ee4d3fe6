"""How many agents have stopped to ask a person something."""

from tasks.core.names import COORDINATOR, OPERATOR
from tasks.records.questions import open_questions
from tasks.records.sessions import waiting_sessions
from tasks.workspace.current import current_config


def count_calls_for_a_person() -> int:
    """Return how many open questions and permission prompts wait for a person."""
    same = current_config().same
    asked = open_questions().values_list("to", flat=True)
    questions = sum(same(to, COORDINATOR) or same(to, OPERATOR) for to in asked)
    return questions + len(waiting_sessions())
