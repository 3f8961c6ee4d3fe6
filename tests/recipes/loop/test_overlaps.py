import pytest


def may_run_together(shop, one, other):
    shop("add --title One", *(f"--target-paths={path}" for path in one.split()))
    shop("add --title Other", *(f"--target-paths={path}" for path in other.split()))
    return shop("ready --parallel")["total"] == 2


@pytest.mark.parametrize(
    ("one", "other", "apart"),
    [
        ("src/", "src/auth/**", False),
        ("new", "new/file.py", False),
        ("./new/a.py", "/new/a.py", False),
        ("new/*.py", "new/*.py", False),
        (".", "docs/", False),
        ("*.sql", "db/", False),  # db/schema.sql is there.
        ("src/*.py", "src/a*", False),  # And so is src/app.py.
        ("*.sql", "src/", True),
        ("src/*.py", "src/*.js", True),
        ("src/auth/", "src/auth2/", True),
        ("src/ !src/web/", "src/web/", True),
        ("src/", "", True),
        ("src/", "!", True),
    ],
)
def test_which_paths_overlap(shop, one, other, apart):
    assert may_run_together(shop, one, other) == apart


def test_a_file_that_is_being_made_counts(shop, agent):
    assert may_run_together(shop, "*.md", "src/")
    agent("next")
    agent.tree.write({"src/notes.md": "new\n"})
    assert shop("ready --parallel")["items"] == []
    step = shop("next --session other", role="builder")
    assert "T-2 is ready, but shares src/notes.md with T-1, which is under way." in step["text"]


@pytest.mark.slow
def test_claim_only_warns_and_landed_work_is_no_obstacle(shop, agent):
    may_run_together(shop, "src/", "src/app.py")
    shop("add --title Third --target-paths src/")
    agent("next")
    assert "T-2 shares src/app.py with T-1" in shop.say("claim T-2").err
    shop("release T-2")
    agent.tree.commit({"src/new.py": "x\n"})
    shop.merge(agent.branch)
    shop("sync")
    assert [task["id"] for task in shop("ready --parallel")["items"]] == ["T-2"]


def test_a_parent_under_way_does_not_hold_up_its_parts(shop, agent):
    shop("add EPIC --title x --target-paths src/")
    shop("claim EPIC")
    shop("add --title Part --parent EPIC --target-paths src/auth/")
    assert agent.next() == ("start", "T-1")
