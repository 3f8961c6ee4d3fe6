from datetime import timedelta


def upsert(fairway, *args):
    return fairway("session", "upsert", "--role", "builder", *args)


def test_a_heartbeat_finds_the_roles_session_in_its_worktree(fairway, repo):
    first = upsert(fairway, "--provider", "codex")
    again = upsert(fairway)
    assert (again["id"], again["provider"]) == (first["id"], "codex")
    assert upsert(fairway, "-C", repo.worktree("other").path)["id"] != first["id"]


def test_a_session_turns_stale_until_it_is_heard_from_and_can_be_ended(fairway, clock):
    upsert(fairway, "--id", "one")
    clock.shift(timedelta(hours=13))
    assert [row["status"] for row in fairway.items("session", "status")] == ["stale"]
    assert upsert(fairway, "--session", "one")["status"] == "active"
    assert fairway("session", "end", "one")["status"] == "ended"
    assert fairway.items("session", "status") == []
    assert fairway("session", "status", "--all")["total"] == 1


def test_another_role_cannot_take_a_session_and_an_unknown_one_is_refused(fairway):
    upsert(fairway, "--id", "one")
    taken = fairway.refused("session", "upsert", "--role", "reviewer", "--id", "one")
    assert taken["code"] == "session_taken"
    assert fairway.refused("session", "end", "two")["code"] == "session_not_found"
