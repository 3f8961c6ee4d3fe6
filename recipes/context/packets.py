"""The context packet: what an agent is to do on a task, and where it must stop."""

import re
from pathlib import Path

from recipes.packets.requests import packs_to_prove, typed
from recipes.packets.state import task_state
from recipes.packets.structs import ContextPacket, ContextRequest
from recipes.rendering import render
from tasks.backlog.selectors import get_task
from tasks.contract.asked import asked_of
from tasks.errors import Refusal, suggest, warn
from tasks.git import GitError
from tasks.lanes.scope import boundaries
from tasks.lanes.structs import some_files
from tasks.models import Task
from tasks.names import check_name
from tasks.patterns import check_entries, matching, outside, repository_files, unmatched
from tasks.store.connection import snapshot
from tasks.workspace import current_workspace


def context_packet(
    task_id: str, request: ContextRequest | None = None, *, catalog: Path | None = None
) -> ContextPacket:
    """With no request, the packet is made of the task and of what earlier packets recorded."""
    values = typed(request or ContextRequest())
    check_entries([*values["owned"], *values["must_not_touch"]])
    task = get_task(task_id)
    if values["owned"] and task.target_paths:
        _check_narrows(task, values["owned"])
    with snapshot():
        limits = boundaries(task)
        packs = packs_to_prove(task, values["regression_pack"], catalog)
        packet = ContextPacket(
            **values, task_id=task.id, task_state=task_state(task), regression_packs=packs
        )
    packet.goal = packet.goal.strip() or task.title
    packet.owner = packet.owner.strip() or task.owner or task.role
    packet.track = check_name(packet.track, "track") if packet.track else task.track
    packet.regression_pack = packs[0].id if packs else ""
    asked = asked_of(task)
    besides = [line for line in dict.fromkeys(packet.acceptance) if line not in task.acceptance]
    packet.acceptance = [*task.acceptance, *besides]
    packet.owned = packet.owned or next((one.owned for one in reversed(limits) if one.owned), [])
    forbidden = [entry for one in limits for entry in one.must_not_touch]
    packet.must_not_touch = list(dict.fromkeys([*forbidden, *packet.must_not_touch]))
    packet.text = render(
        "context", packet=packet, task=task, asked=asked, acceptance=[*asked.acceptance, *besides]
    )
    return packet


def _check_narrows(task: Task, owned: list[str]) -> None:
    files = _files()
    strays = outside(task.target_paths, matching(owned, files))
    for entry in owned:
        if found := matching([entry], strays):
            widened = [f"--target-paths={path}" for path in [*task.target_paths, entry]]
            raise Refusal(
                "packet_widens_scope",
                f"A packet only narrows, and --owned {entry} matches files outside the target "
                f"paths of {task.id}: {some_files(found)}. Widen the task first.",
                suggest("update", task.id, *widened),
            )
    # A file that is yet to be written cannot be told from a system's name such as `aws/queue`.
    paths = [one for one in unmatched(owned, files) if re.fullmatch(r"[^!\s]+/\S*", one)]
    for entry in outside(task.target_paths, paths):
        warn(f"--owned {entry} matches no file, and is outside the target paths of {task.id}.")


def _files() -> list[str]:
    try:
        return repository_files()
    except GitError as error:
        if error.code != "no_git":
            raise
    root = current_workspace().worktree
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())
