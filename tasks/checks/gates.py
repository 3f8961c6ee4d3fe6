"""That every required check has passed on the tree that is judged, and what its tests showed."""

from collections.abc import Iterator

from tasks.checks.selectors import all_checks, comparison_of, required_checks, runs_of
from tasks.config import RequiredCheck
from tasks.errors import suggest
from tasks.facts.structs import EvidenceRow
from tasks.gates import Check, Outcome
from tasks.models import FieldChange, QueueResult, Task
from tasks.models.facts import Result
from tasks.models.landing import Queued
from tasks.privacy import mask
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
        runs = {one.name: runs_of(one, case.sight.tree, case.evidence) for one in needed}
        at = f"at {case.commit[:12]}"
        unmet = [f"{name} {_state(one.latest)}" for name, one in runs.items() if not one.passed]
        if unmet and _passed_in_the_queue(case, needed):
            yield Check(NAME, True, f"{', '.join(runs)} passed in the queue that it landed with")
        elif unmet:
            yield Check(NAME, False, f"{at}, {'; '.join(unmet)}", suggest("check", task.id))
        elif not current_config().checks and _are_a_holders_own(case):
            yield _none_configured(case, "its only checks are those that a holder chose")
        elif flaky := [name for name, one in runs.items() if one.flaky]:
            detail = f"flaky: {', '.join(flaky)} failed and then passed on the same tree"
            yield Check(NAME, True, detail, suggest("check", task.id, again=True), Outcome.WARN)
        else:
            yield Check(NAME, True, f"{', '.join(runs)} passed {at}")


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
