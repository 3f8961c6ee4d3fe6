import pytest

from tests.support.lanes import start_lane


@pytest.fixture(autouse=True)
def _route(configure):
    configure('[[review_routes]]\nmatch = "src/auth/**"\nreviewer = "security"')


@pytest.mark.parametrize(
    ("path", "domain"),
    [
        ("src/auth/login.py", "security"),
        ("src/auth", "security"),
        ("./src/auth/", "security"),
        ("src/authors.py", "reviewer"),
    ],
)
def test_a_tasks_paths_choose_its_reviewers(fairway, path, domain):
    fairway("add", "A", "--title", "x", "--target-paths", path)
    assert fairway("route", "review", "A")["review_domains"] == [domain]


def test_a_file_moved_out_of_a_routed_folder_asks_its_reviewer(fairway, repo):
    repo.commit({"src/auth/login.py": "login\n"})
    tree = start_lane(fairway, repo, "a", "--target-paths", "docs/")
    tree.git("mv", "src/auth/login.py", "login.py")
    head = tree.commit()
    routed = fairway("route", "review", "A")
    assert (routed["status"], routed["commit"]) == ("review", head)
    assert [request["to"] for request in routed["requests"]] == ["security"]


def test_a_standing_approval_is_not_asked_for_again(fairway):
    fairway("add", "A", "--title", "x", "--review-domains", "security,reviewer")
    fairway("record", "review", "A", "--reviewer", "security", "--verdict", "approve")
    assert [one["to"] for one in fairway("route", "review", "A")["requests"]] == ["reviewer"]


def test_an_approval_is_recorded_again_only_if_that_can_make_a_difference(fairway):
    def approve(*options):
        return fairway("review", "A", "--approve", "--domain", "security", *options)["review"]["id"]

    fairway("add", "A", "--title", "x", "--review-domains", "security")
    fairway("route", "review", "A")
    ids = [approve(), approve(), approve("-m", "Read it twice"), approve("-m", "Read it twice")]
    fairway("update", "A", "--acceptance", "It is quick")
    ids.append(approve("-m", "Read it twice"))
    assert [ids.index(id_) for id_ in ids] == [0, 0, 2, 2, 4]


def test_a_task_with_no_branch_is_reviewed_at_head_and_a_missing_branch_is_refused(fairway, repo):
    fairway("add", "A", "--title", "x")
    assert fairway("route", "review", "A")["commit"] == repo.git("rev-parse", "HEAD")
    fairway("update", "A", "--branch", "gone")
    assert fairway.refused("route", "review", "A")["code"] == "branch_missing"


def test_what_is_not_committed_is_said_to_be_left_out(fairway, repo):
    tree = start_lane(fairway, repo, "a", files={"old.py": "x"})
    assert fairway.text("route", "review", "A").err == ""
    tree.write({"new.py": "x"})
    assert fairway.text("route", "review", "A").err == (
        "warning: The review leaves out what is not committed: new.py.\n"
    )
