"""How often the main path starts git, and that what it spares leaves no verdict out of date."""

import pytest

from tasks.models import MergeState
from tasks.models.proof import Merging

pytestmark = pytest.mark.slow


@pytest.fixture
def git_commands(shop, processes):
    """Run a command line, and return the name of each git command that it started."""

    def run(line, **options):
        processes.clear()
        shop(line, **options)
        return [words[words.index("-C") + 2] for words in processes if words[0] == "git"]

    return run


def test_after_main_moves_sync_starts_five_for_each_lane_under_way(shop, git_commands):
    def count_with(lanes):
        for number in lanes:
            tree = shop.start(task=f"T-{number}", branch=f"l{number}")
            tree.commit({f"src/{number}.py": "new\n"})
        shop("sync")
        shop.main.commit({"README.md": f"{lanes}\n"})
        return len(git_commands("sync"))

    # Five for each lane, and two for each commit of main from which a lane started.
    assert (count_with([1]), count_with([2, 3])) == (15, 27)


def test_submit_and_review_each_inspect_the_change_once(shop, git_commands):
    shop.start().commit({"src/new.py": "new\n"})
    submitting = git_commands("submit --summary Done", at=shop.tree, role="builder")
    approving = git_commands("review T-1 --approve", role="reviewer")
    assert (submitting.count("merge-base"), approving.count("merge-base")) == (1, 1)
    recorded = MergeState.objects.latest("id")
    assert (recorded.state, recorded.checks) == (Merging.CLEAN, [])
    assert "merge-tree" not in submitting + approving  # The branch has all of main.


def test_submit_records_a_conflict_that_main_got_while_the_checks_ran(shop, configure):
    main = shop.main.path
    commits = f"cd {main} && echo theirs > src/app.py && git commit -qm Theirs src/app.py"
    configure(f'[[checks]]\nname = "meanwhile"\nrun = "{commits}"')
    shop.start().commit({"src/app.py": "ours\n"})
    shop.builder("submit --summary Done")
    assert MergeState.objects.latest("id").state == Merging.CONFLICT
