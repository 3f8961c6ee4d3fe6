from functools import partial

from django.apps import AppConfig

from tasks.gates import Step, register


class TasksConfig(AppConfig):
    name = "tasks"

    def ready(self) -> None:
        judging = partial(register, takes_case=True)
        judging("tasks.facts.gates.reviews_before_done", Step.FINISH)
        judging("tasks.facts.gates.reviews", Step.MERGE)
        judging("tasks.facts.gates.evidence_before_done", Step.FINISH)
        judging("tasks.facts.gates.evidence", Step.MERGE)
        register("tasks.facts.gates.handoff", Step.MERGE)
        register("tasks.backlog.gates.children", Step.FINISH)
        judging("tasks.lanes.gates.branch", Step.MERGE_IN_GIT)
        judging("tasks.verdict.gates.changes", Step.PROOF)
        judging("tasks.checks.gates.checks", Step.PROOF)
        judging("tasks.checks.gates.tests", Step.PROOF)
        judging("tasks.queue.gates.left_out", Step.PROOF)
        judging("tasks.trackers.gates.pull_request", Step.PROOF)
        judging("tasks.verdict.gates.contract", Step.PROOF)
        judging("tasks.verdict.reviews.independence", Step.PROOF)
        judging("tasks.verdict.gates.landed", Step.PROOF)
        judging("tasks.verdict.gates.status", Step.PROOF)
