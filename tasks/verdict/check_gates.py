"""The gates on required checks, on what their tests showed, and on other evidence."""

from collections.abc import Iterator

from tasks.core.errors import Unquoted, suggest
from tasks.core.privacy import mask
from tasks.core.structs import Outcome
from tasks.core.suggestions import Placeholder
from tasks.core.text import a_few, excerpt
from tasks.git import same_commit
from tasks.git.checkouts import in_its_worktree
from tasks.models.facts import RanOn, Result
from tasks.models.landing import Queued
from tasks.records.checks import FAILS_BEFORE, KEPT, OWN_CHECK, Runs, runs_of
from tasks.records.facts import (
    NO_RESULT,
    EvidenceRow,
    is_required_of_github,
    latest_results,
    retraction_command,
)
from tasks.verdict.change_gates import push_command, unseen
from tasks.verdict.results import Mender, Ruling, Stage, met, off, unknown, unmet, warning
from tasks.verdict.snapshot import Snapshot
from tasks.workspace.config import ChecksPolicy, RequiredCheck, github_check


def checks(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether every required check has passed on the tree that is judged."""
    if snapshot.needs_no_change:
        return
    yield from _dropped_failures(snapshot)
    if not snapshot.checks:
        yield _no_proof(snapshot, "no check is configured")
    elif not snapshot.git.tree and not _runs_without_git(snapshot):
        yield unseen(snapshot)._replace(spares=(Stage.SUBMIT,), mended_by=Mender.COORDINATOR)
    elif not snapshot.needed_checks:
        yield met("no required check covers the files that it changed")
    else:
        runs, pull = _runs_by_check(snapshot), snapshot.pull_request
        is_pushed = pull is not None and same_commit(pull.head, snapshot.commit)
        running = pull.running if pull and is_pushed else []
        awaited = {c: run for c, run in runs.items() if _waits_for_github(c, run, running)}
        if rest := {check: run for check, run in runs.items() if check not in awaited}:
            yield _judge_runs(snapshot, rest)
        unreported = pull.unreported if pull and is_pushed else []
        for check in [check for check in awaited if check.github in unreported]:
            del awaited[check]
            yield _never_reported(snapshot, check, running)
        if awaited:
            names = ", ".join(
                f"{c.name} ({_describe_github_check(c, run)})" for c, run in awaited.items()
            )
            yield unknown(
                f"at {snapshot.commit[:12]}, it waits for the checks of its pull request: {names}",
                suggest("sync") if is_pushed else push_command(snapshot.task),
                spares=(Stage.SUBMIT,),
                mended_by=Mender.COORDINATOR,
            )


def tests_kept(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether every test that passed on the base still does."""
    return _judge_comparisons(snapshot, KEPT)


def fails_before(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the change's tests fail without the rest of the change."""
    return _judge_comparisons(snapshot, FAILS_BEFORE)


def check_settings(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the change leaves alone what decides how the checks run."""
    if files := list(snapshot.git.check_settings):
        yield warning(f"it changes how its own checks run, in {a_few(files)}")


def no_failing_evidence(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether no command's latest result is a failure."""
    counted = _other_evidence(snapshot)
    failing = [row for row in latest_results(counted) if row.failed]
    for row in failing:
        yield _failed_command(snapshot, row)._replace(waivable=not _asks_for_evidence(snapshot))
    if snapshot.evidence and not failing:
        which = "no other command's" if counted != snapshot.evidence else "no command's"
        yield met(f"{which} latest result fails")


def evidence(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether there is the pass that the evidence settings ask for."""
    if not _asks_for_evidence(snapshot):
        return
    task, commit, wanted = snapshot.task, snapshot.commit, "passing evidence"
    passes = [row for row in _other_evidence(snapshot) if row.result == Result.PASS]
    if snapshot.config.gates.require_observed_evidence:
        if not commit:
            fix = in_its_worktree(task.branch, "update", task.id, commit="HEAD")
            yield unmet("observed evidence must be on the task's commit, and it has none", fix)
            return
        wanted = f"observed pass on a clean tree at {commit[:12]}"
        passes = [r for r in passes if r.observed and r.dirty is False and snapshot.is_here(r)]
    if passes:
        yield met(f"{wanted}: evidence {passes[-1].id}")
    else:
        run = in_its_worktree(task.branch, "run", task.id, "--", Placeholder.COMMAND)
        yield unmet(f"there is no {wanted}", run)


def regression_pack(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether each regression pack that a recorded packet names has its evidence."""
    task = snapshot.task
    latest = {row.regression_pack.lower(): row for row in snapshot.evidence}
    for pack in snapshot.regression_packs:
        words = ("run", task.id, "--regression-pack", pack, "--", Placeholder.COMMAND)
        run = in_its_worktree(task.branch, *words)
        if not (row := latest.get(pack.lower())):
            yield unmet(f"{pack} has no evidence", run)
        elif row.result == Result.PASS:
            yield met(f"{pack} passed (evidence {row.id})")
        elif row.result != Result.BLOCKED:
            result = f"its latest result is {row.result} (evidence {row.id})"
            yield unmet(f"{pack} is not covered: {result}", run)
        elif reason := excerpt(row.notes):
            blocking = f"which is release-blocking: {reason} (evidence {row.id})"
            yield warning(f"{pack} is not covered, {blocking}", run)
        else:
            yield unmet(f"{pack} is blocked, and evidence {row.id} gives no reason in --notes", run)


def _runs_by_check(snapshot: Snapshot) -> dict[RequiredCheck, Runs]:
    tree = snapshot.git.tree
    return {check: runs_of(check, tree, snapshot.evidence) for check in snapshot.needed_checks}


def _runs_without_git(snapshot: Snapshot) -> bool:
    """Return whether checks run on the files as they are, with no repository and so no tree."""
    return snapshot.git.has_no_repository and not snapshot.config.gates.git


def _judge_runs(snapshot: Snapshot, runs: dict[RequiredCheck, Runs]) -> Ruling:
    task_id, names = snapshot.task.id, ", ".join(check.name for check in runs)
    at = f"at {snapshot.commit[:12]}" if snapshot.git.tree else "when last run"
    silent = ", ".join(check.name for check in runs if not check.junit)
    unseen = f". With no report from {silent}, dropped tests are not looked for" if silent else ""
    if due := {check: run.latest for check, run in runs.items() if not run.passed}:
        has_failed = any(latest and latest.failed for latest in due.values())
        if not has_failed and _passed_in_the_queue(snapshot):
            return met(f"{names} passed in the queue, merged onto the main branch{unseen}")
        states = "; ".join(f"{check.name} {_describe_run(latest)}" for check, latest in due.items())
        can_run = any(check.run for check in due)
        return unmet(
            f"{at}, {states}" if snapshot.git.tree else states,
            suggest("check", task_id) if can_run else "",
            spares=(Stage.QUEUE,) if can_run and not has_failed else (),  # The queue runs them.
        )
    if snapshot.contributors_chose_checks:
        return _no_proof(snapshot, "its only checks are those that a contributor chose")
    if flaky := [f"{check.name} {run.flakiness}" for check, run in runs.items() if run.flaky]:
        again = suggest("check", task_id, again=True) if all(check.run for check in runs) else ""
        return warning(f"flaky: {'; '.join(flaky)}{unseen}", again)
    detail = f"{names} passed {at}"
    passes = {check.name: run.latest for check, run in runs.items() if run.latest}
    for name, row in passes.items():
        detail += f". GitHub ran {name} {row.place}" if row.ran_on else ""
    if any(row.ran_on == RanOn.BASE for row in passes.values()):
        return warning(f"{detail}. A pull_request_target workflow may never see the change{unseen}")
    return met(f"{detail}{unseen}")


def _no_proof(snapshot: Snapshot, cause: str) -> Ruling:
    if snapshot.config.gates.checks == ChecksPolicy.NONE:
        return off(f'the config has checks = "none", and {cause}')
    advice = 'Commit [[checks]] in the config, with a name and a command: run = "make test"'
    return unknown(f"{cause}. {advice}", spares=(Stage.SUBMIT,), mended_by=Mender.COORDINATOR)


def _dropped_failures(snapshot: Snapshot) -> Iterator[Ruling]:
    """Warn of a check whose last run failed, and whose command is no longer required."""
    commands = {check.name: mask(check.run) for check in snapshot.checks}
    for row in latest_results(row for row in snapshot.evidence if row.check):
        now = commands.get(row.check)
        # Whoever takes a check off one task has decided about that task.
        was_taken_off = not now and row.check.startswith(OWN_CHECK)
        is_required = row.command_text in commands.values()
        if row.result == Result.FAIL and not (is_required or was_taken_off):
            failed = f"{row.check} failed as `{excerpt(row.command_text)}` (evidence {row.id})"
            since = f"it was changed to `{excerpt(now)}`" if now else "it is no longer required"
            yield warning(f"{failed}, and then {since}")


def _passed_in_the_queue(snapshot: Snapshot) -> bool:
    """Return whether the queue passed this commit on main as it is, or as it landed."""
    landing, mains = snapshot.git.landing, [side.commit for side, _merge in snapshot.git.merges]
    needed = {mask(check.run) for check in snapshot.needed_checks if check.run}
    return any(
        result.tested == landing.commit if landing else result.run.main in mains
        for result in snapshot.queue_results
        if result.state == Queued.PASSED and result.commit == snapshot.commit
        if needed and needed <= {*result.commands}
    )


def _waits_for_github(check: RequiredCheck, runs: Runs, running: list[str]) -> bool:
    if not check.github or (runs.latest and runs.latest.check):  # It has been run here.
        return False
    return check.github in running or not (runs.passed or (runs.latest and runs.latest.failed))


def _never_reported(snapshot: Snapshot, check: RequiredCheck, running: list[str]) -> Ruling:
    """Return why GitHub may have reported no such check, with the checks that it did report."""
    ended = (row for row in snapshot.evidence if row.source and snapshot.is_here(row))
    names = sorted({*running, *(row.command_text.removeprefix(github_check("")) for row in ended)})
    starts = (f"{check.github} (", f"{check.github} / ")
    if parts := [name for name in names if name.startswith(starts)]:
        cause = (
            "A matrix or a called workflow adds to a job's name. Commit a [[checks]] for each "
            "such job, with its whole name as `github`"
        )
    else:
        cause = (
            "Its workflow was not started, as when a path or branch filter skips it, or the job "
            f"has another name. Give the check {check.name} the workflow's `paths`, or correct "
            "its `github`, and commit the config"
        )
    others = [name for name in names if name not in parts]
    quoted = [f"`{excerpt(name)}`" for name in [*parts, *others]]
    reported = f"It reported {a_few(quoted, 10)}" if names else "It reported no other"
    return unknown(
        f"GitHub has reported no check named `{check.github}` at {snapshot.commit[:12]}. "
        f"{reported}. {cause}",
        suggest("check", snapshot.task.id) if check.run else "",
        spares=(Stage.SUBMIT,),
        mended_by=Mender.COORDINATOR,
    )


def _describe_github_check(check: RequiredCheck, runs: Runs) -> str:
    is_over = runs.latest and runs.latest.result in NO_RESULT
    return f"{check.github} was skipped or cancelled" if is_over else f"{check.github} on GitHub"


def _describe_run(latest: EvidenceRow | None) -> str:
    if not latest:
        return "has not run"
    what = "failed" if latest.result == Result.FAIL else "did not finish"
    return f"{what} {latest.place}".rstrip() + f" (evidence {latest.id})"


def _judge_comparisons(snapshot: Snapshot, gate: str) -> Iterator[Ruling]:
    """Yield one gate's findings, for each check that was compared with the task's base."""
    if not snapshot.changes or snapshot.is_empty:
        return
    task_id, in_the_queue = snapshot.task.id, _passed_in_the_queue(snapshot)
    compared = [
        check
        for check, run in _runs_by_check(snapshot).items()
        if (run.passed or in_the_queue) and check.names_its_tests
    ]
    for check in compared:
        lead = f"in {check.name}, " if len(compared) > 1 else ""
        findings = snapshot.comparisons.get(mask(check.run))
        if findings is None and gate == (KEPT if check.junit else FAILS_BEFORE):
            yield unknown(f"{lead}it has not been held against its base", suggest("check", task_id))
        elif findings and gate in findings:
            outcome, detail = findings[gate]
            again = suggest("check", task_id, again=True) if outcome == Outcome.UNKNOWN else ""
            yield Ruling(Outcome(outcome), lead + detail, again)


def _other_evidence(snapshot: Snapshot) -> list[EvidenceRow]:
    """Return the evidence, without required checks' failures or GitHub's runs on other commits."""
    return [
        row
        for row in snapshot.evidence
        if (snapshot.is_here(row) if row.source else not row.check or row.result == Result.PASS)
    ]


def _asks_for_evidence(snapshot: Snapshot) -> bool:
    gates = snapshot.config.gates
    return gates.require_evidence_before_done or gates.require_observed_evidence


def _failed_command(snapshot: Snapshot, row: EvidenceRow) -> Ruling:
    task, command = snapshot.task, excerpt(row.command_text)
    if row.source:
        retract = "" if is_required_of_github(row) else retraction_command(row)
        place = row.place or "on this commit"
        detail = f"`{command}` failed {place}: {row.artifact} (evidence {row.id})"
        return unmet(detail, retract)
    detail = (
        f"the latest result of `{command}` is {row.result} (evidence {row.id}): run it again"
        f"{' on its branch' if row.observed else ''}, or retract it if it is obsolete"
    )
    if row.observed:  # `run` stored its command quoted, so it can be run again as it is.
        again = in_its_worktree(task.branch, "run", task.id, "--").plus(Unquoted(row.command_text))
        return unmet(detail, again)
    return unmet(detail, retraction_command(row))
