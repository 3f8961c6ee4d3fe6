"""A large, seeded store for benchmarks: about ten facts a task, and nine tasks in ten finished."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain
from random import Random

from django.db.models import Model

from tasks.core.names import COORDINATOR, sort_key
from tasks.models import (
    Checkpoint,
    Dependency,
    Evidence,
    Fact,
    Handoff,
    Review,
    StatusChange,
    Tag,
    Task,
)
from tasks.models.deliveries import CompletionState, Handback, Notification, State
from tasks.models.facts import CheckpointState, Purpose, Result, Verdict
from tasks.store.transaction import write
from tasks.workspace.actors import Actor
from tasks.workspace.config import BLOCKED, DONE, IN_PROGRESS, REVIEW, TODO

# Generated tasks have no branches, so no gate of git could be met.
CONFIG = """\
checks = [{ name = "tests", run = "./run-tests" }]
roles = [
  { name = "coordinator" }, { name = "builder" }, { name = "backend" }, { name = "frontend" },
  { name = "ops" }, { name = "reviewer" }, { name = "security" },
]
review_routes = [{ match = "shop/auth/**", reviewer = "security" }]
provider_targets = [
  { domain = "security", provider = "codex", type = "thread", target = "security-reviews" },
]
fairway.project_name = "Harbour shop (sample data)"
worktrees.root = ".worktrees"
gates.git = false
"""
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
# The pace is fixed, so a larger store is a longer history.
TASKS_PER_DAY = 30
_OPEN_STATES = [TODO] * 12 + [IN_PROGRESS] * 4 + [REVIEW] * 3 + [BLOCKED]
# A title, and the area that it is in.
_CHORES = [
    ("List products by category", "catalogue"),
    ("Sign in by email link", "auth"),
    ("Keep the basket between visits", "basket"),
    ("Resize product photos on upload", "catalogue"),
    ("Show stock levels on product pages", "ui"),
    ("Fix totals that were a cent off", "basket"),
    ("Expire unused sign-in links", "auth"),
    ("Search by part number", "catalogue"),
    ("Make the basket usable by keyboard", "ui"),
    ("Back up the orders table nightly", "infra"),
    ("Quote shipping by weight", "basket"),
    ("Fix the menu on narrow screens", "ui"),
    ("Import the supplier's price list", "catalogue"),
    ("Sign out everywhere after an email change", "auth"),
    ("Alert when the order queue backs up", "infra"),
    ("Let customers save addresses", "ui"),
    ("Hold stock while a basket is open", "basket"),
    ("Fix search for names with accents", "catalogue"),
    ("Cache category pages", "infra"),
    ("Show order history", "ui"),
    ("Log failed sign-ins", "auth"),
    ("Sell rope by the metre", "basket"),
    ("Add a sitemap", "catalogue"),
    ("Fix a double order on a slow connection", "basket"),
    ("Renew certificates automatically", "infra"),
    ("Print packing slips", "ui"),
    ("Hide discontinued products", "catalogue"),
    ("Offer collection from the quay", "basket"),
    ("Fix the contrast of sale prices", "ui"),
    ("Prune old sessions", "auth"),
]


def generate(count: int) -> None:
    chance, finished = Random(count), count * 9 // 10
    with write(Actor()) as writer:
        tasks = [_task(number, finished, writer.now, chance) for number in range(1, count + 1)]
        links: list[Model] = [Tag(task=t, name=t.target_paths[0].split("/")[1]) for t in tasks]
        links += [
            Dependency(task=task, depends_on=tasks[chance.randrange(max(0, index - 40), index)])
            for index, task in enumerate(tasks)
            if index and chance.random() < 0.3
        ]
        writer.save_all(chain(tasks, links))
        handbacks: list[Handback] = []
        writer.append_all(fact for task in tasks for fact in _facts(task, handbacks, chance))
        writer.save_all(handbacks)


def _task(number: int, finished: int, now: datetime, chance: Random) -> Task:
    title, area = chance.choice(_CHORES)
    status = DONE if number <= finished else chance.choice(_OPEN_STATES)
    role = chance.choice(["backend", "frontend", "ops"])
    age = chance.uniform(1, 30) * HOUR
    if status == DONE:
        age = 2 * DAY + (finished - number) / TASKS_PER_DAY * DAY
    updated = now - age + min(age, chance.uniform(2, 47) * HOUR) * (status != TODO) * 0.9
    return Task(
        id=f"T-{number}",
        key=sort_key(f"T-{number}"),
        title=f"{title} ({number})",
        notes=f"Generated sample data about the {area}.",
        acceptance=["A test covers it"],
        status=status,
        priority=chance.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 4]),
        role=role,
        owner="" if status == TODO else role,
        target_paths=[f"shop/{area}/**"],
        review_domains=["security" if area == "auth" else "reviewer"],
        created_at=now - age,
        updated_at=updated,
        closed_at=updated if status == DONE else None,
    )


def _facts(task: Task, handbacks: list[Handback], chance: Random) -> Iterator[Fact]:
    """Yield the task's facts, spread over its life."""
    facts = list(_life(task, chance))
    step = (task.updated_at - task.created_at) / max(len(facts) - 1, 1)
    for index, fact in enumerate(facts):
        fact.task, fact.created_at = task, task.created_at + index * step
        fact.actor = fact.actor or task.owner or COORDINATOR
        if isinstance(fact, Notification):
            fact.handoff_id = facts[index - 1].id
        yield fact
        if isinstance(fact, Handoff) and fact.purpose == Purpose.HANDBACK:
            handbacks.append(
                Handback(
                    handoff_id=fact.id,
                    completion_state=CompletionState.MERGE_READY,
                    cross_role=True,
                )
            )


def _life(task: Task, chance: Random) -> Iterator[Fact]:
    def told(to: str, purpose: Purpose, payload: str, state: State) -> Iterator[Fact]:
        yield Handoff(to=to, purpose=purpose, payload=payload)
        yield Notification(domain=to, purpose=purpose, state=state, provider="codex")

    domain = task.review_domains[0]
    yield StatusChange(new=TODO, actor=COORDINATOR)
    if task.status == TODO:
        return
    yield StatusChange(old=TODO, new=IN_PROGRESS)
    yield Checkpoint(state=CheckpointState.ACTIVE, owner=task.owner, summary="The outline works.")
    if task.status == BLOCKED:
        yield StatusChange(old=IN_PROGRESS, new=BLOCKED, reason="It needs a decision.")
    if task.status in (IN_PROGRESS, BLOCKED):
        return
    yield Evidence(command_text="make test", result=chance.choice([Result.FAIL, Result.PASS]))
    yield Evidence(command_text="make test", result=Result.PASS)
    yield StatusChange(old=IN_PROGRESS, new=REVIEW)
    reached = task.status == DONE or chance.random() < 0.7
    state = State.THREAD_STEERED if reached else State.SENT
    yield from told(domain, Purpose.REVIEW_REQUEST, f"Review {task.id}.", state)
    if task.status == REVIEW:
        return
    yield Review(reviewer=domain, domain=domain, verdict=Verdict.APPROVE, actor=domain)
    if chance.random() < 0.25:
        yield from told(COORDINATOR, Purpose.HANDBACK, "Merge it.", State.THREAD_STEERED)
    yield StatusChange(old=REVIEW, new=DONE, actor=COORDINATOR)
