"""That every view of a task says what `merge-ready` says."""

from tasks.models.landing import PASSED_REF

# The gates that have a kind of row of their own, in place of a sentence under `unmet_gates`.
OWN_ROWS = {"clean_merge": {"conflict"}, "queue": {"queue_failed", "conflict"}}
TELLING = ("unmet_gates", "review_complete")


def assert_all_views_agree(shop, read, task="T-1"):
    """Call it after a `sync`. Returns the names of the gates that are unmet."""
    verdict, detail = shop.verdict(task), shop(f"show {task}")
    unmet = {gate["name"]: gate for gate in verdict["checks"] if not gate["ok"]}
    rows = shop(f"coordinator plan --task {task}")["items"]
    queued = next((row for row in shop("queue")["items"] if row["task_id"] == task), None)
    under_way = shop("catch-up --limit 0")["under_way"]["items"]
    said = "".join(row["text"] for row in under_way if row["task_id"] == task)
    page = read(f"/tasks/{task}/gates/")

    commands = [command["command"] for row in rows for command in row["commands"]]
    offers_merge = any("fairway land" in command for command in commands)
    status, kinds = detail["task"]["status"], {row["kind"] for row in rows}
    has_landed = any(gate["name"] == "landed" for gate in verdict["checks"])
    if status in ("done", "cancelled") or has_landed:
        assert not (offers_merge or queued) or "landed" in unmet
        return {*unmet}

    # `land` takes along what a task needs, which a merge by hand would not.
    lands_with_others = {*unmet} == {"dependencies"} and queued and queued["state"] != "held"
    assert offers_merge == bool(verdict["ready"] or lands_with_others) == ("fairway land" in page)
    assert offers_merge or "waits to be merged" not in said
    if status != "todo" and "dependencies" not in unmet:
        assert verdict["headline"][1:] in page
    _assert_the_queue_agrees(shop, queued, unmet)

    waits = detail["review_waits"]
    is_approved = waits and all(wait["state"] in ("resolved", "lapsed") for wait in waits)
    if is_approved and status not in ("todo", "blocked") and "escalated" not in kinds:
        text = " ".join(row["text"] for row in rows if row["kind"] in TELLING)
        for name, gate in unmet.items():
            if name in OWN_ROWS:
                assert kinds & OWN_ROWS[name]
            elif gate["command"] != f"fairway land {task}":
                assert gate["detail"].rstrip(".") in text
            else:
                assert lands_with_others or "cannot land yet" in text
    if "reviews" in unmet and waits:
        assert not all(wait["state"] == "resolved" for wait in waits)
    return {*unmet}


def _assert_the_queue_agrees(shop, item, unmet):
    state, stoppers = item and item["state"], [n for n in unmet if "queue" in unmet[n]["stops"]]
    if shop.main.git("for-each-ref", "--no-merged", "main", PASSED_REF):
        assert "passed" in [row["state"] for row in shop("queue")["items"]]
    if not item:
        assert "reviews" in unmet
    elif state == "held":
        assert item["held_by"] == (stoppers or ["dependencies"])
        assert {*item["held_by"]} <= {*unmet}
    elif state in ("failed", "conflict"):
        assert {"queue", "clean_merge"} & {*unmet}
    else:
        assert (stoppers, "queue" in unmet) == ([], False)
        assert state == "untested" or {*unmet} <= {"dependencies"}
