"""Fields and constraints. `tasks.records` reads them, and `tasks.actions` writes them."""

from tasks.models.agents import Lane, Session
from tasks.models.base import Entry, Fact
from tasks.models.crew import ClientPause, CrewEnd, CrewEscalation, CrewRun, Step, StepStart
from tasks.models.deliveries import Handback, Notification, Supersession
from tasks.models.event import Event
from tasks.models.facts import (
    Checkpoint,
    Evidence,
    Handoff,
    RecipeUse,
    RecordedPacket,
    Retraction,
    Review,
)
from tasks.models.landing import Comparison, QueueResult, QueueRun, StackBase
from tasks.models.memory import Memory, MemoryRevision
from tasks.models.proof import Carry, Closure, Holding, Landing, MergeState, Override, Revert
from tasks.models.questions import Answer, Question
from tasks.models.reviewing import Finding, Submission
from tasks.models.rules import Loosening
from tasks.models.search import SearchText
from tasks.models.task import Dependency, FieldChange, StatusChange, Tag, Task
from tasks.models.trackers import Dismissal, IssueLink, IssueVersion, PullRequest, TrackerState
