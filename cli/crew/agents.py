"""The crew's agents: who they are, which steps each takes, and what must hold before any starts."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from recipes.loop.choosing import review_domains
from recipes.loop.steps import DueStep, step_to_start
from tasks.core.errors import Refusal, suggest
from tasks.core.privacy import mask
from tasks.core.text import a_few, one_line
from tasks.models.crew import BUILDING, StepKind
from tasks.records.backlog import unfinished
from tasks.workspace.config import TODO, ChecksPolicy, ClientName, CrewAgent, ReviewPolicy
from tasks.workspace.current import current_config, current_workspace

BUILDER, DEFAULT_BUILDERS = "builder", 3
# What a shell does by itself, so that no program has the name, and what the crew provides.
_ALWAYS_THERE = re.compile(
    r"fairway|cd|exec|export|set|trap|umask|ulimit|exit|read|eval|if|for|while|case"
)


class Agent(NamedTuple):
    name: str
    settings: CrewAgent
    reviews: bool  # Its role is a domain of review, so it takes no task that is for anybody.
    is_default: bool = False  # It builds in any role, or else reviews in any domain.
    spare: ClientName | None = None  # the client that it gets if its own cannot be used

    @property
    def client(self) -> str:
        """Return the client's name, or the command. Agents that share one pause together."""
        return self.settings.client or mask(one_line(self.settings.run))

    def takes(self, step: DueStep) -> bool:
        config = current_config()
        if not self.is_default:
            return config.same(step.role, self.settings.role)
        is_a_reviewers = step.kind == StepKind.REVIEW or (
            step.kind not in BUILDING and config.canonical(step.role) in review_domains()
        )
        return is_a_reviewers == self.reviews and not config.is_a_persons(step.role)

    def role_for(self, named: str) -> str:
        """Return the role in which it would build a task that is for `named`, or "" for none."""
        role = named or ("" if self.reviews else self.settings.role)
        return role if role and self.takes(DueStep(StepKind.START, "", role)) else ""

    def with_its_spare(self) -> "Agent":
        return self._replace(settings=structs.replace(self.settings, client=self.spare), spare=None)


def next_start(agents: list[Agent], busy: set[str], but: set[str]) -> DueStep | None:
    """Return the start of the best ready task that one of these agents builds, apart from `but`."""

    def role_for(named: str) -> str:
        return next(filter(None, (agent.role_for(named) for agent in agents)), "")

    return step_to_start(role_for, busy, but) if agents else None


def crew_agents() -> list[Agent]:
    """Return the configured agents, or else those of the clients that are installed."""
    config, domains, numbers = current_config(), review_domains(), Counter[str]()
    agents = []
    for index, entry in enumerate(config.crew.agents):
        _refuse_missing_program(entry, f"crew.agents[{index}]")
        role = config.canonical(entry.role)
        for _ in range(entry.count):
            numbers[role] += 1
            agents.append(Agent(f"{role}-{numbers[role]}", entry, role in domains))
    return agents or _default_agents()


def _default_agents() -> list[Agent]:
    if not (installed := [client for client in ClientName if shutil.which(client)]):
        raise Refusal(
            "no_client",
            "The crew needs Claude Code (`claude`) or Codex (`codex`), and neither is on the PATH. "
            f"Install one, or name any program under [[crew.agents]] in {_config_path()}.",
        )
    first, second = installed[0], installed[-1]
    has_two, domain = first != second, current_config().fairway.default_review_domain
    builder, reviewer = CrewAgent(BUILDER, first), CrewAgent(domain, second)
    return [
        *(
            Agent(f"{BUILDER}-{number}", builder, False, True, second if has_two else None)
            for number in range(1, DEFAULT_BUILDERS + 1)
        ),
        Agent("reviewer-1", reviewer, True, True, first if has_two else None),
    ]


def _refuse_missing_program(entry: CrewAgent, key: str) -> None:
    """Refuse a client that is not installed, or a command that begins with a missing program."""
    first = re.match(r"\s*([\w/+.-]+)(?:\s|$)", entry.run)
    program = entry.client or (first[1] if first else "")
    path = str(current_workspace().root / program) if "/" in program else program
    if program and not shutil.which(path) and not _ALWAYS_THERE.fullmatch(program):
        setting = f"{key}.{'client' if entry.client else 'run'}"
        message = f"`{setting}` in {_config_path()} needs {program}, which is not installed."
        raise Refusal("no_client", message)


def covered_domains(agents: list[Agent]) -> list[str] | None:
    """Return the domains in which these agents review, or None for any."""
    return None if agents[0].is_default else sorted({agent.settings.role for agent in agents})


def refuse_a_hopeless_workspace() -> None:
    """Refuse a workspace in which no task could pass the queue, before any is paid for."""
    workspace, config = current_workspace(), current_config()
    if not (workspace.git_dir and config.gates.git):
        message = "The crew needs a git repository, and `gates.git` must not be turned off."
        raise Refusal("no_git", message)
    if on_github := [check.name for check in config.checks if not check.run]:
        raise Refusal(
            "check_only_on_github",
            f"Only GitHub runs the check {a_few(on_github)}, and the crew pushes nothing, so no "
            f"task could pass. Give it a `run` in {_config_path()}, and commit that.",
        )
    if not config.checks and config.gates.checks != ChecksPolicy.NONE:
        uncommitted = workspace.uncommitted_rules
        raise Refusal(
            "no_checks",
            "The main branch has no required check, so no task could pass. Commit [[checks]] with "
            f'a `run` in {_config_path()}, or `checks = "none"` under [gates].',
            uncommitted.command if uncommitted else suggest("setup"),
        )


def gaps_in(agents: list[Agent]) -> Iterator[str]:
    """Yield a warning for each role and domain that open work needs, and no agent covers."""
    config = current_config()
    roles = unfinished().filter(status=TODO).order_by("role").values_list("role", flat=True)
    for role in roles.distinct():
        if not config.is_a_persons(role) and not any(agent.role_for(role) for agent in agents):
            yield f"No agent builds the tasks that are for {role or 'any role'}."
    domains = review_domains()
    if config.gates.review == ReviewPolicy.NONE:
        domains.discard(config.canonical(config.fairway.default_review_domain))
    for domain in sorted(domains):
        is_covered = any(agent.takes(DueStep(StepKind.REVIEW, "", domain)) for agent in agents)
        if not (is_covered or config.is_a_persons(domain)):
            yield f"No agent reviews for {domain}, so the tasks that need it will wait for you."


def _config_path() -> str:
    return str(current_workspace().config_path)
