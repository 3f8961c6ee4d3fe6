"""`--status`: the user's own words for the states."""

from tasks.errors import Refusal
from tasks.importers.record import Record, loose
from tasks.importers.values import quoted, text_of
from tasks.importers.vocabulary import state_named


def translate(
    records: list[Record], meanings: tuple[tuple[str, str], ...], states: dict[str, str]
) -> None:
    """Put the state in the place of each word. `states` holds them by their `plain` form."""
    for word, state in meanings:
        if not state_named(state, states):
            raise Refusal(
                "invalid_status",
                f"--status makes {quoted(word)} mean {quoted(state)}, which is not a state here. "
                f"The states are {', '.join(states.values())}.",
            )
    words = {loose(word): state for word, state in meanings}
    for record in records if words else ():
        for field in record.fields.keys() & {"status", "status_category", "resolution"}:
            record.fields[field] = [words.get(loose(text_of(v)), v) for v in record.fields[field]]
