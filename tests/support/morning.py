"""Tasks that are ready to land, written as facts with no commit or check behind them."""

from tasks.core.names import sort_key
from tasks.models import Dependency, MergeState, Review, StatusChange, Submission, Task
from tasks.store.transaction import write
from tasks.workspace.actors import Actor

COMMIT = "a" * 40


def add_ready(task_id, *, title="Work", warns=(), needs=(), rounds=0, summary="Done", **verdict):
    """`warns` has a gate's name and its detail. `verdict` sets fields of the recorded verdict."""
    with write(Actor()) as writer:
        task = Task(id=task_id, key=sort_key(task_id), title=title, status="review")
        task.owner, task.branch, task.commit = "builder", task_id.lower(), COMMIT
        task.review_domains = ["reviewer"]
        task.created_at = task.updated_at = writer.now
        writer.save_all([task, *(Dependency(task=task, depends_on_id=other) for other in needs)])
        said = {"task": task, "actor": "reviewer", "reviewer": "reviewer", "domain": "reviewer"}
        checks = [
            {"name": name, "ok": True, "detail": detail, "outcome": "warn"}
            for name, detail in dict(warns).items()
        ]
        change = {"size": {"files": 2, "added": 30, "removed": 4}, "dependency_files": []}
        usual = {"state": "clean", "checks": checks, "passed": True, "change": change}
        writer.append_all(
            [
                StatusChange(task=task, old="in_progress", new="review"),
                *(
                    Review(**said, verdict="changes", commit=str(number) * 40, reason="No test")
                    for number in range(rounds)
                ),
                Submission(task=task, actor="builder", commit=COMMIT, summary=summary),
                Review(**said, verdict="approve", commit=COMMIT),
                MergeState(task=task, commit=COMMIT, builds_on=list(needs), **usual | verdict),
            ]
        )
