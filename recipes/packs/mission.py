"""The mission pack: a track's memory and its open tasks."""

from recipes.models.packs import PackType
from recipes.packs.draft import HISTORY_LIMIT, Draft, timeline
from recipes.packs.freshness import topic
from tasks.backlog.selectors import QUEUE_ORDER, unfinished
from tasks.errors import Refusal, suggest
from tasks.memory.selectors import history, memory_of, start_command, tasks_of


def mission_draft(track: str) -> Draft:
    memory, tasks = memory_of(track), tasks_of(track)
    spelled = memory.id if memory else tasks.order_by("key").values_list("track", flat=True).first()
    if not spelled:
        raise Refusal(
            "track_not_found", f"Track {track} has no memory and no task.", start_command(track)
        )
    track = spelled
    open_tasks = list((tasks & unfinished()).order_by(*QUEUE_ORDER).defer("notes"))
    context = {
        "track": track,
        "memory": memory,
        "start_command": start_command(track),
        "tasks": open_tasks,
        "revisions": history(track, HISTORY_LIMIT).items[::-1] if memory else [],
        "timeline": timeline(tasks),
    }
    listed = suggest("list", track=track)
    more: dict[str, str] = {"": suggest("memory", "packet", track=track) if memory else listed}
    intent = memory and (memory.current_objective or memory.purpose or memory.title)
    topics = [topic("track", track), *(topic("task", task.id) for task in open_tasks)]
    return Draft(PackType.MISSION, track, intent or f"Track {track}", context, more, topics)
