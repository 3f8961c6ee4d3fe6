"""The settings of `.fairway/config.toml`, with their defaults and constraints."""

import re
from collections.abc import Sized
from datetime import timedelta
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from tasks.core.names import COORDINATOR, NAME_PATTERN, OPERATOR

Name = Annotated[str, Meta(pattern=rf"^{NAME_PATTERN}\Z")]
Variable = Annotated[str, Meta(pattern=r"^([A-Za-z_][A-Za-z0-9_]*)?\Z")]
Branch = Annotated[str, Meta(pattern=r"^[^-\s]\S*\Z")]
MOST_DOLLARS = 10**6
Dollars = Annotated[float, Meta(gt=0, le=MOST_DOLLARS)]

TODO = "todo"
IN_PROGRESS = "in_progress"
REVIEW = "review"
BLOCKED = "blocked"
DONE = "done"
CANCELLED = "cancelled"

GITHUB_API = "https://api.github.com/graphql"


class Duration(timedelta):
    """A timedelta that the file spells as `24h`."""


class Choice(StrEnum):
    """A fixed set of words, which people may type in any letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Any:
        spelled = str(value).lower().replace("-", "_")
        return next((word for word in cls if word.replace("-", "_") == spelled), None)


class TargetType(Choice):
    GENERIC = "generic"
    THREAD = "thread"
    CLI = "cli"
    TMUX = "tmux"
    WEBHOOK = "webhook"


class NotifierType(Choice):
    NOOP = "noop"
    LOG = "log"
    WEBHOOK = "webhook"


class ChatFormat(Choice):
    JSON = "json"
    SLACK = "slack"
    DISCORD = "discord"
    TEAMS = "teams"
    NTFY = "ntfy"


class NotifierMode(Choice):
    DRY_RUN = "dry_run"
    SEND = "send"
    DISABLED = "disabled"


class NotifierTemplate(Choice):
    REVIEW_REQUEST = "review_request"
    REVIEW_WAIT = "review_wait"
    COMPLETION_HANDBACK = "completion_handback"
    CONTROL_ROOM_HANDOFF = "control_room_handoff"


class ReviewPolicy(Choice):
    INDEPENDENT = "independent"
    SELF = "self"  # A contributor may approve.
    NONE = "none"  # Only the domains that a task or a route names are asked.


class ChecksPolicy(Choice):
    REQUIRED = "required"
    NONE = "none"  # The project may have no check. Those that it has must still pass.


class ClientName(Choice):
    CLAUDE = "claude"
    CODEX = "codex"


class Project(Struct, frozen=True):
    project_name: str = ""
    main_branch: Branch = "main"
    db_path: Annotated[str, Meta(min_length=1)] = ".fairway/state.db"
    task_id_prefix: Annotated[Name, Meta(max_length=32)] = "T"
    default_review_domain: Name = "reviewer"


class Dashboard(Struct, frozen=True):
    listen: str = "127.0.0.1:7878"
    allowed_hosts: tuple[str, ...] = ()
    show_diffs: bool = True


class Coordinator(Struct, frozen=True):
    notification_ack_timeout: Duration = Duration(hours=24)
    checkpoint_stale_after: Duration = Duration(hours=24)
    max_rounds: Annotated[int, Meta(ge=1)] = 3


class Sessions(Struct, frozen=True):
    stale_after: Duration = Duration(hours=12)
    take_over_after: Duration = Duration(minutes=10)


class States(Struct):
    allowed: tuple[Name, ...] = (TODO, IN_PROGRESS, REVIEW, BLOCKED, DONE, CANCELLED)
    terminal: Annotated[tuple[Name, ...], Meta(min_length=1)] = (DONE, CANCELLED)
    transitions: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        self.allowed = tuple(state.lower() for state in self.allowed)
        self.terminal = tuple(state.lower() for state in self.terminal)
        self.transitions = tuple((old.lower(), new.lower()) for old, new in self.transitions)
        for needed in (TODO, IN_PROGRESS):
            if needed not in self.allowed or needed in self.terminal:
                raise ValueError(f"{needed!r} must be in `allowed` and not in `terminal`")
        # `cancelled` is terminal by default, also where a shorter `allowed` leaves it out.
        if unknown := set(self.terminal) - {*self.allowed, CANCELLED}:
            raise ValueError(f"`terminal` names {min(unknown)!r}, which is not in `allowed`")
        if unknown := {end for pair in self.transitions for end in pair} - {*self.allowed, "*"}:
            raise ValueError(f"`transitions` names {min(unknown)!r}, which is not in `allowed`")

    def permits(self, old: str, new: str) -> bool:
        return not self.transitions or any(
            source in (old, "*") and target in (new, "*") for source, target in self.transitions
        )


class Gates(Struct, frozen=True):
    review: ReviewPolicy = ReviewPolicy.INDEPENDENT
    checks: ChecksPolicy = ChecksPolicy.REQUIRED
    git: bool = True
    require_evidence_before_done: bool = False
    require_observed_evidence: bool = False
    require_handoff_before_merge_ready: bool = False
    require_blocked_reason: bool = True


class RequiredCheck(Struct, frozen=True):
    name: Name
    run: str = ""
    paths: tuple[str, ...] = ()
    timeout: Duration = Duration(minutes=30)
    junit: str = ""  # the report that it writes
    tests: tuple[str, ...] = ()  # the files that are its tests
    github: str = ""  # the name of a check on GitHub that satisfies it

    def __post_init__(self) -> None:
        if not (self.run or self.github).strip() or "\0" in self.run:
            raise ValueError("`run` must be a command")
        if not self.run and self.names_its_tests:
            raise ValueError("`junit` and `tests` need a `run`")
        if self.junit.startswith(("/", "~")) or ".." in self.junit.split("/") or "\0" in self.junit:
            raise ValueError("`junit` must be a path inside the repository")

    @property
    def on_github(self) -> str:
        return self.github and github_check(self.github)

    @property
    def names_its_tests(self) -> bool:
        """Return whether it says where its tests or their report are, so they can be compared."""
        return bool(self.junit or self.tests)

    @property
    def shown(self) -> str:
        """Return what must pass, for an agent or a reviewer to read."""
        return self.run or self.on_github


class Tracker(Struct, frozen=True):
    token_env: Variable
    api_url: str

    def __post_init__(self) -> None:
        if not self.token_env:
            raise ValueError("`token_env` must name a variable")
        if not re.match(
            r"https://\S|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/|$)", self.endpoint
        ):
            raise ValueError("`api_url` must begin with https://, since it is sent the token")

    @property
    def endpoint(self) -> str:
        return self.api_url


class Linear(Tracker, frozen=True):
    token_env: Variable = "LINEAR_API_KEY"
    api_url: str = "https://api.linear.app/graphql"
    teams: tuple[Name, ...] = ()  # by their keys
    label: Annotated[str, Meta(min_length=1)] = "agents"


class GitHub(Tracker, frozen=True):
    token_env: Variable = "GH_TOKEN"
    api_url: str = ""  # It may be left out only if `origin` is on github.com.
    repo: str = ""  # by default, that of `origin`
    reviewers: dict[str, Name] = field(default_factory=dict)  # a domain for each login

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.repo and not re.fullmatch(r"[\w.-]+/[\w.-]+", self.repo):
            raise ValueError('`repo` must be written as "owner/name"')

    @property
    def endpoint(self) -> str:
        return self.api_url or GITHUB_API


class Queue(Struct, frozen=True):
    auto_test: bool = False


class Sync(Struct, frozen=True):
    fetch: bool = False


class Worktrees(Struct, frozen=True):
    root: Annotated[str, Meta(min_length=1)] = "../{repo}-worktrees"
    copy: tuple[str, ...] = ()
    setup: str = ""
    setup_timeout: Duration = Duration(minutes=30)
    setup_paths: tuple[str, ...] = ()
    teardown: str = ""

    def __post_init__(self) -> None:
        for entry in map(PurePosixPath, self.copy):
            if entry.is_absolute() or not entry.parts or {"..", ".git"} & {*entry.parts}:
                raise ValueError(f"`copy` has {str(entry)!r}, which is not a file of the project")


class Packs(Struct, frozen=True):
    dir: Annotated[str, Meta(min_length=1)] = ".ade/artifacts/packs"
    project_files: tuple[str, ...] = (
        "README.md",
        "AGENTS.md",
        "CLAUDE.md",
        "ARCHITECTURE.md",
        "CONTRIBUTING.md",
    )


class CrewAgent(Struct, frozen=True):
    role: Name
    client: ClientName | None = None
    run: str = ""
    count: Annotated[int, Meta(ge=1, le=100)] = 1
    args: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.client) == bool(self.run.strip()):
            raise ValueError("an agent needs either a `client` or a `run`, and not both")
        if self.run and self.args:
            raise ValueError("`args` are for a `client`. Write them into `run`")
        if "\0" in "".join([self.run, *self.args]):
            raise ValueError("`run` and `args` cannot hold a NUL")


class Crew(Struct, frozen=True):
    budget_usd: Dollars = 25
    task_budget_usd: Dollars = 5
    max_tokens: Annotated[int, Meta(ge=1, le=10**15)] = 20_000_000
    max_steps: Annotated[int, Meta(ge=1)] = 200
    step_timeout: Duration = Duration(minutes=45)
    silence: Duration = Duration(minutes=10)
    attempts: Annotated[int, Meta(ge=1)] = 3
    check_wrapper: Annotated[str, Meta(pattern=r"^[^\x00]*\Z")] = ""
    agents: tuple[CrewAgent, ...] = ()


class Role(Struct, frozen=True):
    name: Name


class ReviewRoute(Struct, frozen=True):
    match: Annotated[str, Meta(min_length=1)]
    reviewer: Name


class ProviderTarget(Struct, frozen=True):
    domain: Name
    target: Annotated[str, Meta(min_length=1)]
    provider: str = ""
    type: TargetType = TargetType.GENERIC


class Notifier(Struct, frozen=True):
    name: Name
    type: NotifierType = NotifierType.NOOP
    mode: NotifierMode = NotifierMode.DRY_RUN
    target_env: Variable = ""
    token_env: Variable = ""
    secret_env: Variable = ""
    domains: tuple[Name, ...] = ()
    template_name: NotifierTemplate = NotifierTemplate.REVIEW_REQUEST
    rate_limit_per_minute: Annotated[int, Meta(ge=0)] = 0
    format: ChatFormat = ChatFormat.JSON

    def __post_init__(self) -> None:
        if self.format != ChatFormat.JSON and self.type != NotifierType.WEBHOOK:
            raise ValueError("a `format` needs the `type` webhook")
        if self.mode == NotifierMode.SEND and self.type == NotifierType.NOOP:
            raise ValueError('`mode = "send"` needs the `type` log or webhook')
        if self.mode == NotifierMode.SEND and not self.target_env:
            raise ValueError('`mode = "send"` needs a `target_env`')


class Config(Struct):
    fairway: Project = Project()
    dashboard: Dashboard = Dashboard()
    coordinator: Coordinator = Coordinator()
    sessions: Sessions = Sessions()
    states: States = field(default_factory=States)
    gates: Gates = Gates()
    packs: Packs = Packs()
    roles: tuple[Role, ...] = (Role(COORDINATOR), Role("builder"), Role("reviewer"))
    review_routes: tuple[ReviewRoute, ...] = ()
    review_domain_aliases: dict[Name, Name] = field(default_factory=dict)
    provider_targets: tuple[ProviderTarget, ...] = ()
    external_notifiers: tuple[Notifier, ...] = ()
    checks: tuple[RequiredCheck, ...] = ()
    sync: Sync = Sync()
    queue: Queue = Queue()
    worktrees: Worktrees = Worktrees()
    crew: Crew = Crew()
    linear: Linear | None = None
    github: GitHub | None = None

    def __post_init__(self) -> None:
        _refuse_repeats("checks", self.checks, "name")
        if not self.github and any(check.github for check in self.checks):
            raise ValueError("a check with `github` needs a [github] table, which may be empty")
        _refuse_repeats("external_notifiers", self.external_notifiers, "name")
        _refuse_repeats("provider_targets", self.provider_targets, "domain")
        for alias, role in self.review_domain_aliases.items():
            if not self.same(alias, role):
                raise ValueError(f"`review_domain_aliases.{alias}` names another alias, not a role")
        for index, target in enumerate(self.provider_targets):
            if target.type == TargetType.WEBHOOK and not self.notifier(target.target):
                raise ValueError(f"`provider_targets[{index}].target` names no external notifier")
        for index, agent in enumerate(self.crew.agents):
            if self.is_a_persons(agent.role):
                raise ValueError(f"`crew.agents[{index}].role` is {agent.role}, which no agent is")

    def canonical(self, name: str) -> str:
        """Return a role or domain as it is compared: in lower case, with an alias resolved."""
        return self.review_domain_aliases.get(name.lower(), name).lower()

    def same(self, name: str, other: str) -> bool:
        return name == other or self.canonical(name) == self.canonical(other)

    def is_a_persons(self, role: str) -> bool:
        """Return whether the role is the operator or the coordinator."""
        return self.same(role, OPERATOR) or self.same(role, COORDINATOR)

    def takes_any_task(self, role: str) -> bool:
        """Return whether the role takes tasks that are for anybody.

        If the usual reviewer did, nobody could review them.
        """
        return not self.same(role, self.fairway.default_review_domain)

    def lets_the_queue_test(self, own_checks: Sized) -> bool:
        """Return whether the queue has a check to run, with the tasks' own, or needs none."""
        can_run = len(own_checks) > 0 or any(check.run for check in self.checks)
        return can_run or self.gates.checks == ChecksPolicy.NONE

    def known_names(self) -> dict[str, str]:
        """Return each role, alias, route and target's name as it is spelt, by its lower case."""
        names = [
            *self.review_domain_aliases,
            *(target.domain for target in self.provider_targets),
            *(route.reviewer for route in self.review_routes),
            *(self.github.reviewers.values() if self.github else ()),
            *(role.name for role in self.roles),
        ]
        return {name.lower(): name for name in names}

    def target(self, domain: str) -> ProviderTarget | None:
        """Return the domain's own target, or else that of a name with the same meaning."""
        targets = [target for target in self.provider_targets if self.same(target.domain, domain)]
        return min(targets, key=lambda near: near.domain.lower() != domain.lower(), default=None)

    def notifier(self, name: str) -> Notifier | None:
        by_name = {notifier.name.lower(): notifier for notifier in self.external_notifiers}
        return by_name.get(name.lower())


def github_check(name: str) -> str:
    """Return what stands for the command in the evidence of a check that GitHub ran."""
    return f"GitHub: {name}"


def _refuse_repeats(table: str, entries: tuple[Struct, ...], key: str) -> None:
    if len({getattr(entry, key).lower() for entry in entries}) < len(entries):
        raise ValueError(f"two `{table}` have the same `{key}`")
