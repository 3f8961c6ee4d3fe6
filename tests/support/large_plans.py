"""A plan of any size, written straight into the store."""

from random import Random

from tasks.core.names import sort_key
from tasks.models import Dependency, MergeState, StatusChange, Task
from tasks.store.transaction import write
from tasks.workspace.actors import Actor


def large_plan(name, count, *, done=0, passed=0, width=20):
    """Add the parent `name` and its children, also as a track. The first have come furthest."""
    chance = Random(count)
    with write(Actor()) as writer:

        def task(task_id, title, status="todo", **fields):
            times = dict.fromkeys(["created_at", "updated_at"], writer.now)
            fields |= {"closed_at": writer.now if status == "done" else None, "track": name}
            return Task(
                task_id, key=sort_key(task_id), title=title, status=status, **times, **fields
            )

        parent, children = task(name, "Rebuild the shop"), []
        for number in range(1, count + 1):
            status = "done" if number <= done else "review" if number <= done + passed else "todo"
            held = {"owner": "builder", "review_domains": ["reviewer"]} if status != "todo" else {}
            title = f"Step {number}"
            children.append(task(f"{name}-{number}", title, status, parent=parent, **held))
        links = [
            Dependency(task=child, depends_on=needed)
            for index, child in enumerate(children)
            if index >= width
            for needed in chance.sample(
                children[max(0, index - 2 * width) : index - width // 2], chance.choice([1, 1, 2])
            )
        ]
        writer.save_all([parent, *children, *links])
        writer.append_all(StatusChange(task=one, new=one.status) for one in (parent, *children))
        writer.append_all(
            MergeState(task=child, state="clean", passed=True)
            for child in children[done : done + passed]
        )
