"""A token goes only to the host that it is for."""

import pytest

from notifications.delivery.transports import TransportError, http
from tests.support.github import GitHub
from tests.support.graphql_server import serving

PUBLIC, SERVER = "https://api.github.com/graphql", "https://git.example.com/api/graphql"
TENANT = "https://api.shop.ghe.com/graphql"


@pytest.fixture
def sync(fairway, repo, configure, monkeypatch):
    """Syncs with nothing that could send a request. Returns the failure, and what was asked."""
    asked = []

    def post(request, *_args, **_options):
        asked.append(request)
        raise TransportError("connection_failed")

    def sync(origin, settings):
        configure(f"[github]\n{settings}")
        repo.commit()
        repo.git("config", "url.git@github.com:.insteadOf", "hub:")
        repo.git("remote", "add", "origin", origin)
        return fairway("sync")["trackers"][0]["failure"], asked

    monkeypatch.setattr(http, "post", post)
    monkeypatch.setenv("GH_TOKEN", "dummy")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    return sync


@pytest.mark.parametrize(
    ("origin", "settings", "advised"),
    [
        ("https://me:secret@git.example.com/shop/shop.git", "", SERVER),
        ("https://git.example.com/shop/shop", 'repo = "shop/shop"', SERVER),
        ("ssh://git@git.example.com:22/shop/shop.git", "", SERVER),
        ("git@git.example.com:shop/shop.git", "", SERVER),
        ("https://github.com@git.example.com/shop/shop", "", SERVER),
        ("https://github.com.example.com/shop/shop", "", PUBLIC),
        ("work:shop/shop", "", PUBLIC),
        ("/srv/shop.git", 'repo = "shop/shop"', PUBLIC),
        ("shop@shop.ghe.com:shop/shop.git", "", TENANT),
        ("https://shop.ghe.com/shop/shop", f'api_url = "{PUBLIC}"', TENANT),
        ("git@github.com:shop/shop.git", f'api_url = "{SERVER}"\nrepo = "shop/shop"', PUBLIC),
    ],
)
def test_another_hosts_token_is_not_sent(fairway, sync, origin, settings, advised):
    failure, asked = sync(origin, settings)
    assert asked == []
    for said in (failure, fairway.text("doctor").out):
        assert f'api_url = "{advised}"' in said
        assert "secret" not in said


@pytest.mark.parametrize(
    ("origin", "settings", "api"),
    [
        ("git@github.com:shop/the.shop.git", "", PUBLIC),
        ("https://me:secret@GitHub.com/shop/the.shop", "", PUBLIC),
        ("ssh://git@ssh.github.com:443/shop/the.shop.git/", "", PUBLIC),
        ("hub:shop/the.shop", "", PUBLIC),
        ("work:shop/the.shop", f'api_url = "{PUBLIC}"', PUBLIC),
        ("git@git.example.com:shop/the.shop", f'api_url = "{SERVER}"', SERVER),
        ("https://shop.ghe.com/shop/the.shop", f'api_url = "{TENANT}"', TENANT),
    ],
)
def test_origin_names_the_repository_and_its_host_gets_the_token(sync, origin, settings, api):
    _failure, [request] = sync(origin, settings)
    assert request.url == api
    assert b'{"owner": "shop", "name": "the.shop"}' in request.body


def test_an_origin_that_names_no_repository(sync):
    failure, asked = sync("/srv/shop.git", f'api_url = "{SERVER}"')
    assert ('Commit repo = "owner/name"' in failure, asked) == (True, [])


def test_a_redirect_is_not_followed(fairway, github):
    with serving(GitHub(github.schema)) as other:
        github.moved = lambda: (307, {"Location": other.url}, {})
        github.troubles = ["moved"]
        assert "It redirects" in fairway("sync")["trackers"][0]["failure"]
        assert other.requests == []
