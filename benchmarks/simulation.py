"""The night's plan, how long it must take, and how long each step of a real night waited."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

LAYERS = 5
SEATS = {"builder": 6, "reviewer": 2}


class Planned(NamedTuple):
    id: str
    needs: list[str]
    shared: str  # a file that another task changes too, or ""
    is_sent_back: bool

    @property
    def roles(self) -> list[str]:
        """Return the role of each of its steps."""
        return ["builder", "reviewer"] * (1 + self.is_sent_back)


class Step(NamedTuple):
    start: float
    end: float
    task_id: str
    role: str


def plan_of(size: int) -> list[Planned]:
    """Return equal layers, in which a task needs the one above it and that one's neighbour.

    In each eight tasks of a layer the first and the fifth share a file. So a larger plan is
    wider, and a task in it rests on no more work.
    """
    width, plan = size // LAYERS, []
    for index in range(size):
        layer, column = divmod(index, width)
        above = sorted({column, (column + 1) % width}) if layer else []
        needs = [f"T-{(layer - 1) * width + other + 1}" for other in above]
        shared = f"shared/{layer}-{column // 8}.txt" if column % 4 == 0 else ""
        plan.append(Planned(f"T-{index + 1}", needs, shared, index % 5 == 4))
    return plan


def simulate(plan: list[Planned], seconds: dict[str, float]) -> list[Step]:
    """Return the steps of a night in which only the agents take time: `seconds`, by role.

    As in the crew, finishing comes before starting, and then the task with most layers behind it.
    """
    left = {task.id: task.roles for task in plan}  # A step stays here until it has ended.
    steps, running, now = list[Step](), list[tuple[float, str]](), 0.0
    began: dict[str, Planned] = {}
    since = dict.fromkeys(left, 0.0)

    def can_begin(task: Planned) -> bool:
        locked = {other.shared for other in began.values() if left[other.id]} - {""}
        return task.shared not in locked and not any(left[other] for other in task.needs)

    while any(left.values()):
        to_finish = sorted(began.values(), key=lambda task: since[task.id])
        for task in (*to_finish, *(task for task in plan if task.id not in began)):
            busy = {task_id: left[task_id][0] for _end, task_id in running}
            if task.id in busy or not left[task.id]:
                continue
            role = left[task.id][0]
            if [*busy.values()].count(role) < SEATS[role] and (task.id in began or can_begin(task)):
                began[task.id] = task
                steps.append(Step(now, now + seconds[role], task.id, role))
                heapq.heappush(running, (steps[-1].end, task.id))
        now = running[0][0]
        while running and running[0][0] == now:
            task_id = heapq.heappop(running)[1]
            since[task_id] = now
            del left[task_id][0]
    return steps


def delays(plan: list[Planned], steps: list[Step], launch: float) -> Iterator[float]:
    """Yield the seconds from when each step became possible until its agent started.

    It is possible once an agent of its role is free, and the step before it has ended. For a
    task's first step, that is the approval of all that it needs or shares a file with.
    """
    tasks, steps = {task.id: task for task in plan}, sorted(steps)
    approved = {step.task_id: step.end for step in steps}
    freed = {
        role: iter([launch] * seats + sorted(step.end for step in steps if step.role == role))
        for role, seats in SEATS.items()
    }
    last_end: dict[str, float] = {}
    sharers: defaultdict[str, list[str]] = defaultdict(list)
    for step in steps:
        task = tasks[step.task_id]
        if task.id in last_end:
            awaited = [last_end[task.id]]
        else:
            awaited = [approved[other] for other in (*task.needs, *sharers[task.shared])]
            sharers[task.shared] += [task.id] if task.shared else []
        last_end[task.id] = step.end
        yield step.start - max([next(freed[step.role]), *awaited])
