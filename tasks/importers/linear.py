"""Linear's CSV export: which of its issues are not there to be started."""

from tasks.config import IN_PROGRESS
from tasks.importers.record import Record, by_plain_name, plain
from tasks.importers.source import Source
from tasks.importers.values import quoted, text_of
from tasks.importers.vocabulary import STATUSES

_OWN_COLUMNS = {"triaged", "cyclenumber", "parentissue"}


def is_linear(columns: list[str]) -> bool:
    names = set(map(plain, columns))
    return {"id", "team", "status"} <= names and bool(names & _OWN_COLUMNS)


def mend_linear(source: Source, record: Record) -> None:
    """Keep an issue from being ready unless its state is known to be one such as Todo."""
    status = text_of(record.fields.get("status")).strip()
    meaning = STATUSES.get(plain(status))
    if text_of(record.fields.get("closed_at")).strip():
        return
    archived = plain(text_of(by_plain_name(dict(record.extra)).get("archived")))
    if archived not in ("", "false"):
        record.unready = "it is archived in Linear"
    elif not status or source.explains(status):
        return
    elif not meaning and text_of(record.fields.get("claimed_at")).strip():
        record.fields["status_category"] = [IN_PROGRESS]
    elif not meaning or plain(status) in ("triage", "backlog"):
        record.unready = f"its state in Linear is {quoted(status)}"
