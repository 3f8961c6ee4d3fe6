import pytest
from django.db import connection

from tasks.actions.edit import add_task
from tasks.records.backlog import filter_tasks, search
from tasks.workspace.actors import Actor


@pytest.fixture
def found(fairway):
    return lambda *words: [task["id"] for task in fairway.items("search", "--", *words)]


def test_a_match_in_the_title_ranks_above_one_in_the_notes(fairway, found):
    fairway("add", "--title", "Receipts", "--notes", "Sent with each invoice.")
    fairway("add", "--title", "Invoice numbers")
    fairway("add", "--title", "Something else")
    assert found("invoice") == ["T-2", "T-1"]


def test_words_may_be_spread_over_a_task_and_its_facts(fairway, found):
    fairway("add", "--title", "Checkout")
    fairway("record", "evidence", "T-1", "--command-text", "tests/tax.py", "--result", "pass")
    fairway("record", "review", "T-1", "--reviewer", "reviewer", "--verdict", "changes",
            "--reason", "Rounding is off")  # fmt: skip
    assert found("checkout", "round", "tests/tax.py") == ["T-1"]
    assert found("checkout", "refund") == []


def test_an_update_replaces_the_old_words(fairway, found):
    fairway("add", "--title", "Basket")
    fairway("update", "T-1", "--title", "Cart")
    assert (found("basket"), found("cart")) == ([], ["T-1"])


def test_a_tasks_own_id_comes_first(fairway, found):
    fairway("add", "T-10", "--title", "After T-1, T-1 and T-1")
    fairway("add", "T-1", "--title", "Start")
    assert found("t-1") == ["T-1", "T-10"]


@pytest.mark.parametrize(
    "query",
    ['"near', "NEAR(", "not", "c+", "-near", "near:*", "near & !", "uber", "検索", "ПОИСК"],
)
def test_punctuation_operators_and_any_script_are_text(fairway, found, query):
    fairway("add", "--title", "Not near C++: Über 全文検索 поиск")
    assert found(query) == ["T-1"]


def test_a_query_with_no_words_finds_nothing(fairway, found):
    fairway("add", "--title", "Anything")
    assert found("%", "'") == []


def test_notes_at_the_limit_can_be_indexed(fairway, found):
    notes = " ".join(f"w{number}" for number in range(140_000))
    fairway("add", "--title", "Long", "--notes", notes)
    assert found("w1234") == ["T-1"]


def test_search_within_a_filter_and_by_page(fairway):
    for kind in ("bug", "task", "bug", "bug"):
        fairway("add", "--title", "Same words", "--kind", kind)
    page = search("same", within=filter_tasks(kind="bug"), limit=1, offset=1)
    assert ([task.id for task in page.items], page.total) == (["T-3"], 3)


@pytest.mark.parametrize("engine", ["sqlite"], scope="function")
def test_a_write_does_not_read_the_whole_history(fairway, tmp_path):
    def steps_of_a_write():
        steps = []
        connection.ensure_connection()
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)
        add_task(Actor(), {"title": "One more"})
        return len(steps)

    fairway("add", "--title", "First")
    before = steps_of_a_write()
    (sheet := tmp_path / "many.csv").write_text(
        "id,title\n" + "".join(f"OLD-{number},Old\n" for number in range(2000))
    )
    fairway("import", sheet)
    assert steps_of_a_write() < 2 * before
