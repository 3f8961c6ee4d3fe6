"""That every required check has passed on the tree that is judged, and what its tests showed."""

from collections.abc import Iterator

from tasks.checks.selectors import Runs, all_checks, comparison_of, required_checks, runs_of
from tasks.config import RequiredCheck
from tasks.errors import suggest
from tasks.facts.structs import EvidenceRow
from tasks.gates import Check, Outcome
from tasks.git import same_commit
from tasks.models import FieldChange, QueueResult, Task
from tasks.models.facts import Result
from tasks.models.landing import Queued
from tasks.privacy import mask
from tasks.trackers.gates import push_command
from tasks.trackers.selectors import pull_request_of
from tasks.verdict.case import Case
from tasks.workspace import current_config

NAME, KEPT, FAILS_BEFORE = "checks", "tests_kept", "fails_before"


def checks(task: Task, case: Case) -> Iterator[Check]:
    if case.needs_no_change:
        return
    if not all_checks(task):
        yield _none_configured(case, "no check is configured")
    elif not case.sight.tree:
        yield case.unseen(NAME)
    elif not (needed := required_checks(task, case.changes)):
        yield Check(NAME, True, "no required check covers the files that it changed")
    else:
        runs = {one: runs_of(one, case.sight.tree, case.evidence) for one in needed}
        pull = pull_request_of(task.id) if any(one.github for one in needed) else None
        is_pushed = pull and same_commit(pull.head, case.commit)
        running = pull.running if pull and is_pushed else []
        awaited = {one: run for one, run in runs.items() if _waits_for_github(one, run, running)}
        if rest := {one: run for one, run in runs.items() if one not in awaited}:
            yield _judged(case, rest)
        if awaited:
            names = ", ".join(
                f"{one.name} ({_on_github(one, run)})" for one, run in awaited.items()
            )
            detail = f"at {case.commit[:12]}, it waits for the checks of its pull request: {names}"
            fix = suggest("sync") if is_pushed else push_command(task)
            yield Check(NAME, False, detail, fix, Outcome.UNKNOWN)


def _judged(case: Case, runs: dict[RequiredCheck, Runs]) -> Check:
    at, names = f"at {case.commit[:12]}", ", ".join(one.name for one in runs)
    can_run = all(one.run for one in runs)
    unmet = [f"{one.name} {_state(run.latest)}" for one, run in runs.items() if not run.passed]
    if unmet and _passed_in_the_queue(case, list(runs)):
        return Check(NAME, True, f"{names} passed in the queue that it landed with")
    if unmet:
        can_run = any(one.run for one, run in runs.items() if not run.passed)
        fix = suggest("check", case.task.id) if can_run else ""
        return Check(NAME, False, f"{at}, {'; '.join(unmet)}", fix)
    if not current_config().checks and _are_a_holders_own(case):
        return _none_configured(case, "its only checks are those that a holder chose")
    if flaky := [one.name for one, run in runs.items() if run.flaky]:
        detail = f"flaky: {', '.join(flaky)} failed and then passed on the same tree"
        again = suggest("check", case.task.id, again=True) if can_run else ""
        return Check(NAME, True, detail, again, Outcome.WARN)
    return Check(NAME, True, f"{names} passed {at}")


def _waits_for_github(check: RequiredCheck, runs: Runs, running: list[str]) -> bool:
    if not check.github or (runs.latest and runs.latest.check):  # It has been run here.
        return False
    return check.github in running or not (runs.passed or (runs.latest and runs.latest.failed))


def _on_github(check: RequiredCheck, runs: Runs) -> str:
    is_over = runs.latest and runs.latest.result in (Result.SKIPPED, Result.BLOCKED)
    return f"{check.github} was skipped or cancelled" if is_over else f"{check.github} on GitHub"


def tests(task: Task, case: Case) -> Iterator[Check]:
    """Of the checks that have passed. These warn, and never refuse."""
    tree, found = case.sight.tree, current_config().checks
    if any(one.junit or one.tests for one in found) and case.changes and not case.is_empty:
        needed = required_checks(task, case.changes)
        passed = [one for one in needed if runs_of(one, tree, case.evidence).passed]
        yield from of_the_tests(task, passed, tree)


def of_the_tests(task: Task, passed: list[RequiredCheck], tree: str) -> Iterator[Check]:
    compared = [one for one in passed if one.junit or one.tests]
    for check in compared:
        lead = f"in {check.name}, " if len(compared) > 1 else ""
        if not (comparison := comparison_of(task, check, tree)):
            detail = f"{lead}it has not been held against its base"
            name = KEPT if check.junit else FAILS_BEFORE
            yield Check(name, True, detail, suggest("check", task.id), Outcome.UNKNOWN)
            continue
        for name, (outcome, detail) in sorted(comparison.findings.items(), reverse=True):
            again = suggest("check", task.id, again=True) if outcome == Outcome.UNKNOWN else ""
            yield Check(name, True, lead + detail, again, Outcome(outcome))


def _passed_in_the_queue(case: Case, needed: list[RequiredCheck]) -> bool:
    """Only if it landed as the very commit that a run of the queue made for it."""
    if not (landing := case.sight.landing):
        return False
    passed = QueueResult.objects.filter(task=case.task, state=Queued.PASSED, commit=case.commit)
    commands = passed.filter(tested=landing.commit).values_list("commands", flat=True)
    return any({mask(one.run) for one in needed} <= {*ran} for ran in commands)


def _state(latest: EvidenceRow | None) -> str:
    if not latest:
        return "has not run"
    return (
        f"{'failed' if latest.result == Result.FAIL else 'did not finish'} (evidence {latest.id})"
    )


def _none_configured(case: Case, cause: str) -> Check:
    advice = 'Add [[checks]] to the config, with a name and a command: run = "make test"'
    return case.unknown(NAME, f"{cause}. {advice}")


def _are_a_holders_own(case: Case) -> bool:
    """The party being judged may add a check, but cannot supply the only one."""
    edits = list(FieldChange.objects.filter(task=case.task, field="checks").order_by("id"))
    by_holders = case.holders.authors_among(edit.id for edit in edits)
    added = {one for edit in edits if edit.id in by_holders for one in {*edit.new} - {*edit.old}}
    return {*case.task.checks} <= added
