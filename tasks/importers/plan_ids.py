"""Ids for a plan's drafts. Every plan has a T001, so only a task from the same plan can be one."""

from collections import defaultdict
from itertools import count

from tasks.errors import Refusal, warn
from tasks.importers.draft import Draft
from tasks.importers.linking import free_id, next_ids, suffixed_ids
from tasks.importers.matching import Known, match
from tasks.importers.origins import is_gone, origin_in, origin_of
from tasks.importers.source import Source
from tasks.importers.values import as_name, quoted
from tasks.models import Task

# A plan that has this share of the titles of one that is gone is that plan, under a new name.
_MOVED = 0.75
_COMMON_NAMES = ("tasks", "plan", "todo")
_SUGGESTED_LENGTH = 20


def assign_plan_ids(source: Source, drafts: list[Draft], *, by_title: bool) -> dict[str, str]:
    """Give each draft its stored task's id, or a free one. Returns remarks, by id.

    `by_title` is for a source whose items may have no number, or may have been given another.
    """
    rows = Task.objects.order_by("key").values_list("id", "title", "external_ref", "parent")
    stored = {row[0].lower(): Known(*row) for row in rows}
    start = source.prefixed("").lower()
    candidates = [task for key, task in stored.items() if key.startswith(start)]
    own = _from_this_plan(source, drafts, candidates)
    relinked = _relinked(drafts, candidates, own)
    found = match(drafts, [one for one in candidates if one in own or one in relinked], by_title)
    _refuse_another_plan(source, drafts, found, stored, own)

    remarks = {}
    taken = {*stored, *(draft.id.lower() for draft in drafts)}
    used, unnumbered = set(stored), map(source.prefixed, next_ids())
    for draft in drafts:
        number = draft.id
        if draft in found:
            draft.id = found[draft].id
            if found[draft] in relinked:
                del draft.definition["external_ref"]
        elif not number:
            draft.id = free_id(unnumbered, taken)
        elif number.lower() in used:
            draft.id = free_id(suffixed_ids(number, 2), taken)
        used.add(draft.id.lower())
        if number and not f"-{draft.id}".lower().endswith(f"-{number}".lower()):
            remarks[draft.id] = f"It is {number} in the plan ({draft.record.where})."
    return remarks


def _from_this_plan(source: Source, drafts: list[Draft], tasks: list[Known]) -> set[Known]:
    origin, titles = origin_of(source.path), {draft.definition["title"] for draft in drafts}
    plans = defaultdict[str, set[Known]](set)
    for task in tasks:
        plans[origin_in(task.reference)].add(task)
    own = plans.pop(origin, set())
    for other, its_tasks in plans.items():
        shared = sum(task.title in titles for task in its_tasks)
        if other and shared > max(1, _MOVED * len(its_tasks)) and is_gone(other):
            warn(f"{other} is gone, and {origin} has its tasks, so it is taken for the same plan.")
            own |= its_tasks
    return own


def _relinked(drafts: list[Draft], tasks: list[Known], own: set[Known]) -> set[Known]:
    """The plan's tasks whose `external_ref` somebody has changed, as to a tracker's issue."""
    titles = {draft.definition["title"] for draft in drafts}
    numbered = {(draft.id, draft.definition["title"]) for draft in drafts} if own else set()
    ids, parents = {task.id for task in own}, {task.parent for task in own}
    return {
        task
        for task in set(tasks) - own
        if (task.id, task.title) in numbered
        or (task.title in titles and (task.parent in ids or task.id in parents))
    }


def _refuse_another_plan(
    source: Source,
    drafts: list[Draft],
    found: dict[Draft, Known],
    stored: dict[str, Known],
    own: set[Known],
) -> None:
    foreign = stored.keys() - {task.id.lower() for task in own}
    clashes = [stored[d.id.lower()] for d in drafts if d not in found and d.id.lower() in foreign]
    numbered = {draft: task for draft, task in found.items() if draft.id}
    reworded = [task for d, task in numbered.items() if d.definition["title"] != task.title]
    if len(reworded) > max(1, len(numbered) / 2):
        clashes += reworded  # The file now holds a new plan.
    if clashes:
        task = clashes[0]
        whence = f" from {origin_in(task.reference)}" if task.reference else ""
        raise Refusal(
            "id_taken",
            f"{source.path} has {task.id}, but that is already {quoted(task.title)}{whence}. "
            "Give this plan ids of its own with --prefix, now and whenever you import it again.",
            source.command_with("--prefix", _free_prefix(source, stored)),
        )


def _free_prefix(source: Source, stored: dict[str, Known]) -> str:
    path = source.path.resolve()
    name = path.parent.name if path.stem.lower() in _COMMON_NAMES else path.stem
    name = as_name(name)[:_SUGGESTED_LENGTH].rstrip("._-") or "plan"
    names = (f"{name}{number}" if number > 1 else name for number in count(1))
    return next(one for one in names if not any(k.startswith(f"{one.lower()}-") for k in stored))
