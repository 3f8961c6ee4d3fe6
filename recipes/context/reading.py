"""A task's context, read once. The briefs, the packet and the lane pack only render it."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from django.db.models import Q
from msgspec import structs

from notifications.waits.facts import TaskFacts
from notifications.waits.ledger import facts_of
from recipes.context.rules import (
    Place,
    Rule,
    answers_nearby,
    by_importance,
    packet_rules,
    place_of,
    recipe_rules,
    track_rules,
)
from recipes.library.recipe import RecipeBody, checked
from recipes.markdown import abridged, inline
from tasks.core.errors import Refusal, suggest
from tasks.core.git_process import GitError
from tasks.core.names import OPERATOR
from tasks.core.suggestions import Placeholder
from tasks.core.text import a_few
from tasks.models import (
    Checkpoint,
    Event,
    FieldChange,
    MergeState,
    RecipeUse,
    RecordedPacket,
    StackBase,
    Task,
)
from tasks.models.base import Fact
from tasks.models.facts import CheckpointKind
from tasks.models.proof import Reverted
from tasks.models.task import SPLIT_FROM
from tasks.records.backlog import HistoryRow, and_below, get_task
from tasks.records.checkpoints import latest_checkpoints
from tasks.records.checks import all_checks
from tasks.records.contract import Asked, asked_of
from tasks.records.facts import CheckpointRow, ReviewRow, summaries_of_work
from tasks.records.holders import Contributors, contributors_of, take_over_reason
from tasks.records.landings import RevertRow, latest_landing, was_reverted
from tasks.records.questions import QuestionRow
from tasks.records.reviews import FindingRow, findings_of, objections
from tasks.records.stacks import builds_on, dependencies_along_the_line
from tasks.store.connection import among
from tasks.store.prepared import prepared_facts
from tasks.verdict.queue import passed_paths
from tasks.work.commits import find_work
from tasks.work.landing import landed_changes
from tasks.work.rounds import follow_findings
from tasks.work.scope import Boundary, combined_boundary
from tasks.workspace.actors import Actor, actor_at, suggest_as
from tasks.workspace.config import BLOCKED, IN_PROGRESS, TODO, RequiredCheck

DEPENDENCIES = 8
FILES = 8
RETURNS = 3
RULES_BUDGET = 5000  # characters, in a brief
RULE_LENGTH = 1000

_recipe_uses = prepared_facts(RecipeUse)
_splits = prepared_facts(FieldChange, Q(field=SPLIT_FROM))


class Foundation(NamedTuple):
    """A task that this one depends on, or one of its parts."""

    task: Task
    summary: str
    files: str


class Commands(NamedTuple):
    """What whoever builds the task is told to run."""

    submit: str
    prove: str  # where no check is required
    ask: str
    split: str
    follow_up: str
    packet: str  # shows all of the rules
    detail: str  # shows all of the task's own text


class TaskContext:
    """What an agent must know about a task. Each part is read on first use."""

    def __init__(
        self, task: Task, facts: TaskFacts | None = None, reader: Actor | None = None
    ) -> None:
        """The commands act as `reader`, or else as the task's holder."""
        self.task, self._reader = task, reader
        if facts:
            self.facts = facts

    @cached_property
    def facts(self) -> TaskFacts:
        return facts_of(self.task)

    @cached_property
    def contributors(self) -> Contributors:
        return contributors_of(self.task)

    @cached_property
    def _kinds(self) -> set[str]:
        return set(Event.objects.filter(task=self.task).values_list("kind", flat=True))

    def has(self, *models: type[Fact]) -> bool:
        """Return whether it has any such fact. A new task has few, and is spared their queries."""
        return any(model.event_kind in self._kinds for model in models)

    @cached_property
    def split_from(self) -> list[Task]:
        """Return the task that it was split from, then the one that that was, and so on."""
        found = [self.task]
        while splits := _splits(found[-1]):
            found.append(get_task(splits[0].new))
        return found[1:]

    # What is asked

    @cached_property
    def asked(self) -> Asked:
        return asked_of(self.task, self.contributors)

    @cached_property
    def boundary(self) -> Boundary:
        return combined_boundary(self.task)

    @cached_property
    def checks(self) -> list[RequiredCheck]:
        return all_checks(self.task)

    @cached_property
    def commands(self) -> Commands:
        task = self.task
        role = task.owner or task.role
        actor = self._reader or actor_at("" if role == OPERATOR else role, task.seat)
        return Commands(
            submit=submit_command(actor, task.id),
            prove=suggest_as(actor, "run", task.id).plus("--", Placeholder.COMMAND),
            ask=suggest_as(actor, "ask", task.id, Placeholder.QUESTION),
            split=suggest_as(actor, "add", split_from=task.id, title=Placeholder.TITLE),
            follow_up=suggest_as(actor, "add", depends_on=task.id, title=Placeholder.TITLE),
            packet=suggest("packet", "context", task.id),
            detail=suggest("task-detail", task.id),
        )

    @property
    def recipe(self) -> RecipeBody | None:
        return self._recipe[0]

    @property
    def objective(self) -> str:
        """Return what the recipe's objective says besides the title. A part split off has none."""
        objective = self.recipe.objective.strip() if self.recipe and not self.split_from else ""
        first, _, rest = objective.partition("\n")
        return rest.strip() if first == self.task.title else objective

    @property
    def recipe_refusal(self) -> str:
        """Return why the task's recipe cannot be shown, if it has one that cannot."""
        return self._recipe[1]

    @cached_property
    def _recipe(self) -> tuple[RecipeBody | None, str]:
        origin = [self.task, *self.split_from][-1]
        if not ((self.split_from or self.has(RecipeUse)) and (uses := _recipe_uses(origin))):
            return None, ""
        try:
            return checked(uses[-1].body, "Its recipe"), ""
        except Refusal as refusal:
            return None, refusal.message

    # What was decided

    @cached_property
    def place(self) -> Place:
        return place_of(self.task, self.contributors)

    @cached_property
    def rules(self) -> list[Rule]:
        """Return the rules of its recipe, packets and track, and the answers nearby."""
        sources = [(task, contributors_of(task)) for task in reversed(self.split_from)]
        lineage = [*sources, (self.task, self.contributors)]
        return by_importance(
            [
                *(recipe_rules(self.recipe) if self.recipe else ()),
                *(packet_rules(lineage) if sources or self.has(RecordedPacket) else ()),
                *track_rules(self.place.track, self.contributors),
                *answers_nearby(self.task, self.place, self.contributors),
            ]
        )

    @cached_property
    def brief_rules(self) -> list[str]:
        """Return the lines of the rules that fit in a brief, and last how to read any others."""
        lines, room = [], RULES_BUDGET
        for rule in self.rules:
            line = inline(abridged(rule.line, RULE_LENGTH))
            if (room := room - len(line) - len("- \n")) < 0:
                break
            lines.append(line)
        if left_out := len(self.rules) - len(lines):
            lines.append(f"{left_out} more are left out. Read all with `{self.commands.packet}`.")
        elif any(len(rule.line) > RULE_LENGTH for rule in self.rules):
            lines.append(f"Read them whole with `{self.commands.packet}`.")
        return lines

    @cached_property
    def questions(self) -> list[QuestionRow]:
        """Return its questions, without the withdrawn. A contributor's answer is signed so."""
        standing = [question for question in self.facts.questions if not question.withdrawn]
        own = self.contributors.editors_among(row.answer_id for row in standing if row.answer_id)
        return [
            structs.replace(row, answered_by=f"{row.answered_by}, a contributor")
            if row.answer_id in own
            else row
            for row in standing
        ]

    # What came before

    @cached_property
    def builds_on(self) -> list[str]:
        """Return the tasks whose work its branch has, and main does not."""
        return builds_on(self.task.id) if self.has(StackBase, MergeState) else []

    @cached_property
    def has_parts(self) -> bool:
        return self.task.children.exists()

    @cached_property
    def _earlier(self) -> list[Task]:
        """Return its parts, its bases, and all below what it or an ancestor depends on."""
        task, stacked_on = self.task, self.builds_on
        needed = [link.depends_on_id for link in dependencies_along_the_line(task)]
        if not (stacked_on or self.has_parts or needed):
            return []
        earlier = Task.objects.filter(
            Q(id__in=and_below(among(needed))) | Q(parent=task) | Q(id__in=stacked_on)
        )
        return list(earlier.exclude(was_reverted()).defer("notes").order_by("key"))

    @property
    def more_foundations(self) -> str:
        """Return a line that names the tasks for which `foundations` has no room."""
        if not (rest := [other.id for other in self._earlier[DEPENDENCIES:]]):
            return ""
        return f"Also {a_few(rest, 20)}. Read one as in `{suggest('task-detail', rest[0])}`."

    @cached_property
    def foundations(self) -> list[Foundation]:
        stacked_on = self.builds_on
        found, passed = [], passed_paths() if stacked_on else {}
        for other in self._earlier[:DEPENDENCIES]:
            landing = latest_landing(other)
            summary = summaries_of_work([other.id]).get(other.id, "")
            paths: list[str] = []
            with suppress(GitError):
                paths = landed_changes(landing).paths if landing else []
                if other.id in stacked_on and not (paths := passed.get(other.id, paths)):
                    paths = work.changes.in_commits().paths if (work := find_work(other)) else []
            found.append(Foundation(other, summary, a_few(paths, FILES)))
        return found

    @cached_property
    def objections(self) -> list[ReviewRow]:
        return [*objections(self.task).values()]

    @cached_property
    def findings(self) -> list[FindingRow]:
        return open_findings(self.facts)

    @cached_property
    def checkpoint(self) -> CheckpointRow | None:
        """Return the latest note of progress."""
        notes = Checkpoint.objects.filter(task=self.task, kind=CheckpointKind.PROGRESS)
        return next(iter(latest_checkpoints(notes)), None)

    @cached_property
    def taken_over(self) -> str:
        """Return why its holder has it in another's place."""
        return take_over_reason(self.task)

    @property
    def revert(self) -> RevertRow | None:
        """Return the revert for which it was reopened."""
        revert = self.facts.revert
        return revert if revert and revert.state == Reverted.REOPENED else None

    @property
    def returns(self) -> list[HistoryRow]:
        """Return the last few times that it was given up, blocked or reopened, with a reason."""
        # A verdict that sends it back has the same reason as its move.
        verdicts = {review.reason for review in self.facts.reviews}
        return [
            move
            for move in self.facts.moves
            if move.old and move.new in (TODO, IN_PROGRESS, BLOCKED)
            if move.reason and move.reason not in verdicts and move.reason != self.taken_over
        ][-RETURNS:]


def open_findings(facts: TaskFacts, revision: str = "") -> list[FindingRow]:
    """Return the open findings, at their lines in `revision` or else in the task's branch."""
    if not (facts.reviews or facts.pull_request):
        return []
    found = [finding for finding in findings_of(facts.id, facts.reviews) if finding.open]
    return follow_findings(found, revision or f"refs/heads/{facts.branch}", facts.commit)


def submit_command(actor: Actor, task_id: str) -> str:
    return suggest_as(actor, "submit", task_id, summary=Placeholder.SUMMARY)
