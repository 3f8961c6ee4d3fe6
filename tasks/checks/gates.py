"""The check that every required check has passed on the tree that is judged."""

from collections.abc import Iterator

from tasks.checks.selectors import all_checks, required_checks, runs_of
from tasks.errors import suggest
from tasks.facts.structs import EvidenceRow
from tasks.gates import Check, Outcome
from tasks.models import FieldChange, Task
from tasks.models.facts import Result
from tasks.verdict.case import Case
from tasks.workspace import current_config

NAME = "checks"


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
        if unmet := [
            f"{name} {_state(one.latest)}" for name, one in runs.items() if not one.passed
        ]:
            yield Check(NAME, False, f"{at}, {'; '.join(unmet)}", suggest("check", task.id))
        elif not current_config().checks and _are_a_holders_own(case):
            yield _none_configured(case, "its only checks are those that a holder chose")
        elif flaky := [name for name, one in runs.items() if one.flaky]:
            detail = f"flaky: {', '.join(flaky)} failed and then passed on the same tree"
            yield Check(NAME, True, detail, suggest("check", task.id, again=True), Outcome.WARN)
        else:
            yield Check(NAME, True, f"{', '.join(runs)} passed {at}")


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
