from datetime import UTC, datetime

from tasks.core.names import sort_key
from tasks.models import Event, Evidence, Retraction, StatusChange, Tag, Task
from tasks.store.transaction import write
from tasks.workspace.actors import Actor

THEN = datetime(2025, 1, 2, 3, 4, tzinfo=UTC)


def test_bulk_facts_keep_their_own_time_and_actor_and_share_their_events_ids(fairway, clock):
    def facts():
        yield StatusChange(task_id="T-1", new="todo", created_at=THEN, actor="builder")
        yield (
            evidence := Evidence(
                task_id="T-1", command_text="a\tb\\ AKIA" + "A" * 16, result="pass"
            )
        )
        yield Retraction(task_id="T-1", evidence=evidence, reason="Mistyped")

    task = Task(id="T-1", key=sort_key("T-1"), title="Pay", created_at=THEN, updated_at=THEN)
    with write(Actor("coordinator")) as writer:
        writer.save_all([Tag(task_id="T-1", name="api"), task])
        writer.append_all(facts())
    fairway("add", "--title", "Next")

    assert list(Event.objects.order_by("id").values_list("id", "kind", "actor", "created_at")) == [
        (1, "task.status_changed", "builder", THEN),
        (2, "evidence.recorded", "coordinator", writer.now),
        (3, "evidence.retracted", "coordinator", writer.now),
        (4, "task.status_changed", "operator", writer.now),
    ]
    assert Retraction.objects.get(id=3).evidence.command_text == "a\tb\\ [masked]"
    assert [(one["id"], one["tags"]) for one in fairway.items("search", "pay")] == [
        ("T-1", ["api"])
    ]
