"""Recording the crew's runs, steps, pauses and escalations."""

from datetime import datetime

from tasks.models import (
    ClientPause,
    CrewEnd,
    CrewEscalation,
    CrewRun,
    Event,
    Holding,
    Step,
    StepStart,
)
from tasks.models.crew import Ended
from tasks.models.event import LEFT
from tasks.records.backlog import unfinished
from tasks.records.escalations import escalations_of
from tasks.store.transaction import write
from tasks.workspace.actors import CREW, CREW_SEAT, Actor


def start_run(run: CrewRun) -> CrewRun:
    with write(CREW) as writer:
        return writer.append(run)


def end_run(run: CrewRun, ended: Ended, reason: str, *, main_moved: bool = False) -> None:
    """End a run. Its tasks then count as left, so that another agent can take them over."""
    with write(CREW) as writer:
        writer.append(CrewEnd(run=run, ended=ended, reason=reason, main_moved=main_moved))
        kinds = (StepStart.event_kind, Holding.event_kind)
        worked_on = Event.objects.filter(id__gt=run.id, kind__in=kinds).values("task")
        held = unfinished().filter(seat__startswith=CREW_SEAT, id__in=worked_on)
        for task_id in held.values_list("id", flat=True):
            writer.log(LEFT, task_id=task_id)


def start_step(actor: Actor, start: StepStart) -> StepStart:
    start.session, start.conversation = actor.session, actor.conversation
    with write(actor) as writer:
        return writer.append(start)


def end_step(actor: Actor, step: Step) -> None:
    step.task_id = step.start.task_id
    with write(actor) as writer:
        writer.append(step)


def pause_client(run: CrewRun, client: str, until: datetime | None, reason: str) -> None:
    """Pause a client until that time or, with none, for the rest of the run."""
    with write(CREW) as writer:
        writer.append(ClientPause(run=run, client=client, until=until, reason=reason))


def escalate(task_id: str, reason: str) -> bool:
    """Give a task up to the coordinator, and return whether it was not escalated already."""
    with write(CREW) as writer:
        if is_new := not escalations_of([task_id]):
            writer.append(CrewEscalation(task_id=task_id, reason=reason))
        return is_new
