"""Stopping a contributor from loosening its own task, and from judging it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from tasks import git
from tasks.core.errors import Refusal, suggest
from tasks.core.files import is_locked
from tasks.core.git_process import GitError
from tasks.core.names import OPERATOR
from tasks.core.processes import may_descend_from
from tasks.core.text import a_few
from tasks.git.branches import find_base
from tasks.models import Event, Holding, StepStart, Task
from tasks.models.crew import StepKind
from tasks.records.backlog import is_a_person, is_role, unfinished, value_of
from tasks.records.contract import POINTERS, TERMS, Loosening, loosens
from tasks.records.crew import is_built_by_the_crew, rules_file, running_crew, steps_lock
from tasks.records.escalations import escalation_of
from tasks.records.holders import contributors_of, describe_holder, has_lost
from tasks.records.lanes import base_of
from tasks.records.parents import reasons_to_decide
from tasks.records.questions import QuestionRow
from tasks.records.reviews import is_required, review_hint
from tasks.records.stacks import refused_among
from tasks.work.commits import find_work, is_another_tasks_branch
from tasks.workspace.actors import CREW, Actor, StepActor, suggest_as
from tasks.workspace.config import CANCELLED, ReviewPolicy
from tasks.workspace.config_file import ConfigText
from tasks.workspace.current import Workspace, current_config, current_workspace
from tasks.workspace.reading import parsed
from tasks.workspace.rules import differing_rules
from tasks.workspace.worktree_record import record_of


@git.cached()
def hiding_fields(actor: Actor, task: Task, values: Mapping[str, Any]) -> set[str]:
    """Ask git which of a contributor's new POINTERS would leave commits out of the verdict."""
    before = _pointers(task)
    changed = {name for name in POINTERS if values.get(name, before[name]) != before[name]}
    if not changed or not contributors_of(task).include(actor):
        return set()
    try:
        # By the branch that is stored, since rebinding is the way out when following is unsure.
        work = find_work(task, follow=False)
    except GitError:
        is_hidden = task.commit and not _only_renames_branch(task, values)
        return changed & {"branch", "commit"} if is_hidden else set()
    if not work or not work.changed:
        return set()
    head, fork = work.changes.head, work.changes.merge_base
    hides = {
        "branch": lambda new: not git.contains(git.branch_head(new), head),
        "commit": lambda new: not git.contains(new and git.resolve(new), head),
        "lane": lambda new: base_of(new) != before["base"],
        # What another task holds is judged there, and this one waits for it to land.
        "base": lambda new: (
            not (is_another_tasks_branch(task, new) or git.contains(fork, _fork_point(head, new)))
        ),
    }
    return {name for name in changed if hides[name](values[name])}


def guard_edit(
    actor: Actor, task: Task, values: Mapping[str, Any], hiding: Collection[str] = ()
) -> None:
    """Refuse a contributor's edit that loosens the task's terms, or hides its commits."""
    config, before = current_config(), _pointers(task) if hiding else {}
    found = [
        Loosening(name, before[name] if name in hiding else getattr(task, name), new)
        for name, new in values.items()
        if name in hiding or (name in TERMS and loosens(config, name, getattr(task, name), new))
    ]
    guard_loosenings(actor, task, found)


def guard_dependencies(actor: Actor, task: Task, new: list[str]) -> None:
    """Refuse a contributor that lets its task go on without a rejected or cancelled dependency."""
    old = value_of(task, "dependencies")
    if refused_among({*old} - {*new}) and not is_coordinator(actor):
        guard_loosenings(actor, task, [Loosening("dependencies", old, new)])


def guard_loosenings(actor: Actor, task: Task, loosenings: Iterable[Loosening]) -> None:
    """Refuse these changes to a contributor, and to every step of the crew."""
    changes = "; ".join(map(str, loosenings))
    if changes and (contributors_of(task).include(actor) or _may_be_a_step(actor)):
        raise Refusal(
            "contract_loosened",
            f"A contributor to {task.id} cannot loosen its contract: {changes}. "
            "Ask the coordinator.",
            suggest("ask", task.id, f"Will you change {changes}?", as_=actor.named_role),
        )


def may_approve(actor: Actor, task: Task, reviewer: str, domain: str) -> bool:
    """Return whether the approval is no contributor's, or `gates.review` allows it anyway."""
    policy = current_config().gates.review
    if policy == ReviewPolicy.SELF or (
        policy == ReviewPolicy.NONE and not is_required(task, domain)
    ):
        return True
    contributors = contributors_of(task)
    return not (contributors.has_role(reviewer) or contributors.include(actor))


def guard_approval(actor: Actor, task: Task, reviewer: str, domain: str) -> None:
    if not may_approve(actor, task, reviewer, domain):
        # It does not say what gave the contributor away, which would be how to get round it.
        raise Refusal(
            "self_review",
            f"This approval would come from a contributor to {task.id}. "
            "Somebody who did not work on it must review it.",
            review_hint(task),
        )


def is_the_crews_to_review(task: Task, domain: str) -> bool:
    """Return whether a crew is running that built the task, and reviews in that domain."""
    run, config = running_crew(), current_config()
    if not run or config.is_a_persons(domain) or not is_built_by_the_crew(task):
        return False
    return run.domains is None or any(config.same(domain, own) for own in run.domains)


def guard_review_in_a_run(actor: Actor, task: Task, domain: str, *, approves: bool) -> None:
    """Refuse a step's review of anything but its own task, and an approval in a step's place."""
    if _may_be_a_step(actor):
        steps = _open_steps(actor).filter(task=task, kind=StepKind.REVIEW)
        if not steps.filter(is_role("actor", domain)):
            message = f"Only the step that was started for it can review {task.id} for {domain}."
            raise Refusal("not_its_review", message)
    elif approves and is_the_crews_to_review(task, domain):
        raise Refusal(
            "crew_reviews",
            f"The crew is running, so only its own review step can approve {task.id} for "
            f"{domain}. Your approval counts once the run is over.",
        )


def guard_answer(actor: Actor, question: QuestionRow, *, withdraws: bool) -> None:
    """Refuse a step that answers what was put to another role, or withdraws another's question."""
    if not _may_be_a_step(actor):
        return
    role, same = question.actor if withdraws else question.to, current_config().same
    if not (isinstance(actor, StepActor) and same(actor.role, role)) or not _open_steps(actor):
        verb = "withdraw" if withdraws else "answer"
        message = f"Only {role} can {verb} question {question.id}, and not this step of the crew."
        raise Refusal("not_yours", message)


def guard_move(actor: Actor, task: Task, status: str) -> None:
    """Refuse a step that cancels a task, or moves another task than its own."""
    if not _may_be_a_step(actor):
        return
    if status == CANCELLED or not _open_steps(actor).filter(task=task):
        ask = suggest("ask", task.id, f"Will you move it to {status}?")
        message = f"This step of the crew cannot move {task.id} to {status}. Ask the coordinator."
        raise Refusal("not_coordinator", message, ask)


def guard_queue_test(actor: Actor) -> None:
    """Refuse a step. `land` would trust a result from an environment that an agent chose."""
    if actor is not CREW and _may_be_a_step(actor):
        raise Refusal("not_yours", "The crew tests the queue itself, once a task is approved.")


def guard_rules(actor: Actor) -> None:
    """Refuse a step once the rules are not those that its crew read, as an agent can move main."""
    if not (_may_be_a_step(actor) and (file := rules_file()).exists()):
        return
    at_the_start = parsed(ConfigText(str(file), file.read_text(), True)).valid().config
    if keys := differing_rules(current_config(), at_the_start):
        message = f"The rules on the main branch changed during the crew's run: {a_few(keys)}."
        raise Refusal("rules_changed", message)


def _may_be_a_step(actor: Actor) -> bool:
    """Return whether the actor is a step, or a process of the crew's that has hidden its secret."""
    if isinstance(actor, StepActor):
        return True
    run = running_crew() if is_locked(steps_lock()) else None
    return run is not None and may_descend_from(run.process)


def _open_steps(actor: Actor) -> QuerySet[StepStart]:
    """Return the step whose secret the actor has, if that is not over."""
    return StepStart.objects.filter(conversation=actor.conversation, end=None)


def guard_step(actor: Actor, task: Task) -> None:
    """Refuse a step of the crew that would claim or hand in another task than its own."""
    if isinstance(actor, StepActor) and actor.builds != task.id:
        raise Refusal("not_yours", f"This step was not started to build {task.id}.")


def guard_escalated(actor: Actor, task: Task) -> None:
    """Refuse anybody but the coordinator, if the task is escalated."""
    if escalation_of(task) and not may_close_by_hand(actor, task):
        raise Refusal(
            "not_coordinator",
            f"{task.id} is escalated, and only the coordinator can decide how it goes on.",
            suggest("next", as_=actor.named_role),
        )


def guard_submission(actor: Actor, task: Task) -> None:
    """Refuse an agent from which the task has passed to another, or whose task is escalated."""
    guard_step(actor, task)
    guard_rules(actor)
    if has_lost(actor, task) and not is_coordinator(actor):
        message = f"{task.id} has moved to {describe_holder(task)}, so you cannot submit it."
        raise Refusal("task_moved", message, suggest_as(actor, "next"))
    guard_escalated(actor, task)


def is_coordinator(actor: Actor) -> bool:
    """Return whether the actor is `operator` or `coordinator`, outside every agent's worktree.

    A conversation that holds a task under an agent's role is that agent, under any role.
    """
    if not current_config().is_a_persons(actor.role):
        return False
    if _is_at_work(actor.conversation) or _may_be_a_step(actor):
        return False
    if actor.called_from and _is_an_agents(actor.called_from):
        return False
    return not (actor.worktree and _is_an_agents(current_workspace()))


def _is_an_agents(workspace: Workspace) -> bool:
    """Return whether Fairway made the linked worktree, or an agent has claimed a task in it."""
    here = Holding.objects.filter(clone=workspace.clone, worktree=workspace.worktree_name)
    by_agents = here.exclude(is_a_person("actor"))
    return bool(record_of(workspace.worktree)) or by_agents.exists()


def _is_at_work(conversation: str) -> bool:
    if not conversation:
        return False
    seen_on = Event.objects.filter(task=OuterRef("id"), conversation=conversation)
    held = unfinished().exclude(owner="").exclude(is_a_person("owner")).filter(Exists(seen_on))
    return any(conversation in contributors_of(task).conversations for task in held)


def may_close_by_hand(actor: Actor, task: Task) -> bool:
    """Return whether the actor is the coordinator, in no contributor's conversation."""
    return is_coordinator(actor) and actor.conversation not in contributors_of(task).conversations


def is_own_work(actor: Actor, task: Task) -> bool:
    """Return whether this is an agent that worked on the task, and so may not excuse it."""
    contributors = contributors_of(task)
    if actor.role == OPERATOR and not actor.session and not actor.worktree:
        # A person may excuse their own work.
        return actor.conversation in contributors.conversations
    # Whoever works on a task without claiming it is in a worktree too.
    return contributors.include(actor) or bool(actor.worktree and not contributors.roles)


def guard_override(actor: Actor, task: Task) -> None:
    """Refuse the task's contributors, and the agents that work on other tasks."""
    ask = suggest("ask", task.id, "Will you close it?", as_=actor.named_role)
    if is_own_work(actor, task):
        message = f"Whoever worked on {task.id} cannot override its verdict. Ask the coordinator."
        raise Refusal("own_override", message, ask)
    if not is_coordinator(actor) and (
        actor.worktree
        or actor.called_from
        or _is_at_work(actor.conversation)
        or _may_be_a_step(actor)
        or Holding.objects.filter(is_role("actor", actor.role)).exists()
    ):
        message = f"An agent cannot override the verdict of {task.id}. Ask the coordinator."
        raise Refusal("not_coordinator", message, ask)


def guard_closing_a_parent(actor: Actor, task: Task) -> None:
    """Refuse an agent that would close a parent which waits for the coordinator."""
    if not is_coordinator(actor) and (reason := reasons_to_decide([task]).get(task.id)):
        raise Refusal(
            "not_coordinator",
            f"Only the coordinator can close {task.id}, since {reason}.",
            suggest("ask", task.id, "Will you close it?", as_=actor.named_role),
        )


def _pointers(task: Task) -> dict[str, str]:
    own = {name: getattr(task, name) for name in POINTERS if name != "base"}
    return own | {"base": base_of(task.lane)}


def _only_renames_branch(task: Task, values: Mapping[str, Any]) -> bool:
    """Return whether the new branch has the commit that was sent for review."""
    return git.contains(git.branch_head(values.get("branch", "")), git.resolve(task.commit))


def _fork_point(head: str, base: str) -> str:
    try:
        return git.merge_base(head, find_base(base).commit)
    except GitError:  # A base that is yet to be made could be anywhere.
        return head
