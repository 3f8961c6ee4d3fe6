"""Changing track memory. Every change appends a revision."""

import posixpath
from typing import Any

from msgspec import to_builtins

from tasks import git
from tasks.actions.edit import TITLE_LIMIT
from tasks.core.errors import Refusal, suggest
from tasks.core.privacy import refuse_private
from tasks.core.structs import row_of
from tasks.core.text import check_text, require
from tasks.models import Checkpoint, Event, Evidence, Fact, Memory, MemoryRevision, Review
from tasks.models.memory import MemoryAction, MemoryState
from tasks.records.memory import (
    CITABLE,
    MemoryRow,
    cite_command,
    get_memory,
    start_command,
    stored_memory,
)
from tasks.store.transaction import Writer, write
from tasks.workspace.actors import Actor, role_name

_SOURCES: dict[str, type[Fact]] = {
    "source_checkpoint_ids": Checkpoint,
    "source_evidence_ids": Evidence,
    "source_review_ids": Review,
}


def update_memory(actor: Actor, track: str, *, reason: str = "", **values: Any) -> MemoryRow:
    """Set the fields named, and start the track's memory if it has none."""
    values = _checked(values, reason)
    with write(actor) as writer:
        memory = stored_memory(track) or Memory(id=track, created_at=writer.now)
        if not all(values.get(name, getattr(memory, name)) for name in ("owner", "review_by")):
            message = "Active memory needs an --owner and a --review-by date."
            raise Refusal("memory_incomplete", message, start_command(track))
        _check_open(memory)
        return _revise(writer, memory, MemoryAction.UPDATE, _differing(memory, values), reason)


def append_memory(actor: Actor, track: str, *, reason: str = "", **lists: Any) -> MemoryRow:
    """Add to the lists. What a list already holds is not added again."""
    lists = _checked(lists, reason)
    if not any(lists.values()):
        raise Refusal(
            "empty_text", "There is nothing to append.", suggest("memory", "append", help=True)
        )
    with write(actor) as writer:
        memory = get_memory(track)
        _check_open(memory)
        added = {
            name: new
            for name, items in lists.items()
            if (new := [item for item in items if item not in getattr(memory, name)])
        }
        if not added:
            return row_of(MemoryRow, memory)
        return _revise(writer, memory, MemoryAction.APPEND, added, reason)


def dispose_memory(
    actor: Actor,
    track: str,
    state: MemoryState,
    *,
    reason: str,
    promotion_target: str = "",
    canonical_commit: str = "",
    superseded_by: str = "",
) -> MemoryRow:
    """Promote, archive, supersede or reactivate a memory."""
    _checked({"promotion_target": promotion_target}, require(reason, "The reason"))
    if (promotion_target or canonical_commit) and state != MemoryState.PROMOTE:
        raise _invalid("--promotion-target and --canonical-commit go with --state promote.")
    if bool(superseded_by) != (state == MemoryState.SUPERSEDED):
        raise _invalid("--state superseded and --superseded-by go together.")
    values = {"state": state.value, "superseded_by": ""}
    if state == MemoryState.PROMOTE:
        values |= _promotion(get_memory(track), promotion_target, canonical_commit)
    elif state == MemoryState.ACTIVE:
        values |= {"promotion_target": "", "canonical_commit": ""}
    with write(actor) as writer:
        memory = get_memory(track)
        if superseded_by:
            successor = get_memory(superseded_by)
            if successor == memory or successor.state == MemoryState.SUPERSEDED:
                raise _invalid(f"{successor.id} would be superseded too. Name the current track.")
            values["superseded_by"] = successor.id
        return _revise(writer, memory, MemoryAction.DISPOSITION, _differing(memory, values), reason)


def _promotion(memory: Memory, target: str, commit: str) -> dict[str, str]:
    """Return the document, and the commit that is seen to hold it."""
    target = posixpath.normpath(target) if target else memory.promotion_target
    if target.split("/")[0] in ("", ".", ".."):
        raise _invalid(
            "A promotion needs --promotion-target: a document's path from the repository's root."
        )
    if not commit:
        kept = memory.canonical_commit if target == memory.promotion_target else ""
        return {"promotion_target": target, "canonical_commit": kept}
    if not (found := git.resolve(git.check_ref(commit, "commit"))):
        raise Refusal("commit_not_found", f"There is no commit {commit} here.")
    if git.git("cat-file", "-t", f"{found}:{target}", ok=(0, 128)).strip() != "blob":
        raise Refusal("target_not_in_commit", f"Commit {found[:12]} holds no file {target}.")
    return {"promotion_target": target, "canonical_commit": found}


def _checked(values: dict[str, Any], reason: str) -> dict[str, Any]:
    checked = dict(values)
    for name, value in (values | {"reason": reason}).items():
        is_list = isinstance(value, list | tuple)
        for text in value if is_list else [value]:
            if isinstance(text, str):
                refuse_private(check_text(text, name), f"The field {name}")
        if is_list:
            checked[name] = list(dict.fromkeys(item for item in value if str(item).strip()))
    if len(values.get("title", "")) > TITLE_LIMIT:
        raise Refusal("limit_exceeded", f"The title is over the limit of {TITLE_LIMIT} characters.")
    if values.get("owner"):
        checked["owner"] = role_name(values["owner"])
    return checked


def _check_open(memory: Memory) -> None:
    if memory.state in (MemoryState.ARCHIVED, MemoryState.SUPERSEDED):
        hint = suggest("memory", "disposition", track=memory.id, state="active", reason="Resumed")
        raise Refusal("memory_closed", f"The memory of {memory.id} is {memory.state}.", hint)


def _check_sources(track: str, changes: dict[str, Any]) -> None:
    for name, model in _SOURCES.items():
        cited = set(changes.get(name, []))
        found = model._default_manager.filter(id__in=cited).values_list("id", flat=True)
        if missing := sorted(cited.difference(found)):
            raise _not_citable(track, CITABLE[model.event_kind], missing)


def _not_citable(track: str, kind: str, ids: list[int]) -> Refusal:
    """Refuse ids that are no facts of this kind. A timeline numbers every kind of fact alike."""
    message = f"There is no {kind} {', '.join(map(str, ids))}."
    if not (event := Event.objects.filter(id__in=ids).order_by("id").first()):
        return Refusal("fact_not_found", message)
    if not (other := CITABLE.get(event.kind)):
        message += f" {event.id} is a fact of another kind, and memory cites only checkpoints,"
        return Refusal("fact_not_found", f"{message} evidence and reviews.")
    message += f" That id belongs to {other} {event.id} on {event.task_id}."
    hint = cite_command(track, other, event.id) if stored_memory(track) else start_command(track)
    return Refusal("fact_not_found", message, hint)


def _differing(memory: Memory, values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != getattr(memory, name)}


def _revise(
    writer: Writer, memory: Memory, action: MemoryAction, changes: dict[str, Any], reason: str
) -> MemoryRow:
    _check_sources(memory.id, changes)
    for name, value in changes.items():
        whole = getattr(memory, name) + value if action == MemoryAction.APPEND else value
        setattr(memory, name, whole)
    revision = MemoryRevision(
        memory_id=memory.id, action=action, reason=reason, changes=to_builtins(changes)
    )
    memory.revision_id, memory.updated_at = writer.append(revision).id, writer.now
    writer.save(memory)
    return row_of(MemoryRow, memory)


def _invalid(message: str) -> Refusal:
    return Refusal("invalid_disposition", message, suggest("memory", "disposition", help=True))
