"""The rules that have been loosened since this clone last wrote to the store."""

from tasks.models import Loosening
from tasks.rules.comparing import loosened_rules
from tasks.rules.reading import Reading, parsed
from tasks.store.last_rules import last_rules


def unrecorded_loosenings(reading: Reading) -> list[str]:
    """Return what has been loosened, without what another process or clone has recorded."""
    last = last_rules(reading)
    if not last or last.text == reading.rules_source.text:
        return []
    old = parsed(reading.rules_source._replace(text=last.text)).parsed
    if not old or not (found := list(loosened_rules(old.config, reading.rules))):
        return []
    recorded = set(Loosening.objects.filter(id__gt=last.event_id).values_list("text", flat=True))
    return [text for text in found if text not in recorded]
