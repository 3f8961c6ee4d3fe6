"""After a review is dismissed on GitHub, what its domain's other people said stands again."""

import pytest

from tests.support.github import pull_of

YES, NO = "APPROVED", "CHANGES_REQUESTED"


@pytest.fixture
def pull(shop, github, configure):
    """Maintainer and colleague both review for the domain `reviewer`."""
    configure('colleague = "reviewer"')
    shop.main.commit()
    shop.start().commit({"src/new.py": "one\n"})
    shop.builder("submit --summary Done")
    return pull_of(shop, github)


def state_after_sync(shop):
    shop("sync")
    return shop("review-waits list --task T-1")["items"][0]["state"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("earlier", "later", "state"), [(NO, NO, "changes_requested"), (YES, NO, "resolved")]
)
def test_the_other_persons_review_stands_until_it_is_dismissed_too(
    shop, pull, earlier, later, state
):
    first = pull.review(earlier)
    shop("sync")
    second = pull.review(later, author="colleague")
    shop("sync")
    pull.dismiss(second)
    assert state_after_sync(shop) == state
    pull.dismiss(first)
    assert state_after_sync(shop) == "pending"


@pytest.mark.slow
def test_a_request_that_was_addressed_does_not_send_the_task_back_again(shop, pull):
    pull.review(NO)
    second = pull.review(NO, author="colleague")
    shop("sync")
    shop.tree.commit({"src/new.py": "mended\n"})
    shop.builder("submit --summary Mended")
    pull.dismiss(second)
    assert state_after_sync(shop) == "pending"


@pytest.mark.slow
def test_a_review_that_was_dismissed_unread_still_ends_its_authors_approval(shop, pull):
    pull.review(YES)
    assert state_after_sync(shop) == "resolved"
    pull.dismiss(pull.review(NO))
    assert state_after_sync(shop) == "pending"
