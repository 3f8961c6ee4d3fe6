import asyncio
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection, connections
from django.test import RequestFactory

from fairway_site.dashboard import stream
from fairway_site.dashboard.wait_news import WaitNews
from fairway_site.dashboard.watcher import frame
from tasks.store.connection import last_event_id
from tests.fairway_site.project import run
from tests.support.postgres import Cluster

UNDER_REVIEW = "add --title Pay\nroute review T-1"


def test_a_write_reaches_every_client_with_no_free_text(fairway, serve):
    dashboard = serve()
    with dashboard.events() as one, dashboard.events() as other:
        fairway("add", "--title", "A private title")
        expected = {
            "event": "task.status_changed",
            "id": str(last_event_id()),
            "data": {"kind": "task.status_changed", "task_id": "T-1", "subject": "todo"},
        }
        assert one.next() == other.next() == expected


@pytest.mark.slow
def test_last_event_id_resumes_with_no_gap_and_no_repeat(fairway, serve):
    fairway("add", "--title", "Seen")
    seen = last_event_id()
    fairway("add", "--title", "Missed")
    dashboard = serve()
    with (
        dashboard.events(**{"Last-Event-ID": str(seen)}) as resumed,
        dashboard.events(**{"Last-Event-ID": "9" * 25}) as from_another_store,
        dashboard.events(**{"Last-Event-ID": "soon"}) as confused,
    ):
        fairway("add", "--title", "New")
        assert [resumed.next()["data"]["task_id"] for _ in range(2)] == ["T-2", "T-3"]
        assert from_another_store.next()["data"]["task_id"] == "T-3"
        assert confused.next()["data"]["task_id"] == "T-3"


@pytest.mark.slow
def test_waits_are_announced_and_going_stale_needs_no_write(fairway, configure, serve):
    configure('[coordinator]\nnotification_ack_timeout = "1s"')
    with serve().events() as events:
        run(fairway, UNDER_REVIEW)
        written = last_event_id()
        assert events.until("review_wait.stale")[-1] == {
            "event": "review_wait.stale",
            "data": {"kind": "review_wait.stale", "task_id": "T-1", "subject": "reviewer"},
        }
        assert last_event_id() == written
        run(fairway, "record notification T-1 --domain reviewer --state failed --reason Gone")
        assert len(events.until("review_wait.notification_failed")) == 2
        run(fairway, "record review T-1 --reviewer reviewer --verdict approve")
        assert events.until("review_wait.resolved")[0]["event"] == "review.recorded"


def news_of(news, *changed):
    return [(state, wait.id) for state, wait in news.since_last(set(changed))]


def test_a_wait_is_news_once_for_each_time_it_goes_stale(fairway, clock):
    run(fairway, UNDER_REVIEW)
    news = WaitNews()
    assert news_of(news) == []
    for _request in range(2):
        clock.shift(timedelta(hours=25))
        assert news_of(news) == [("stale", "T-1/reviewer")]
        assert news_of(news) == news_of(news, "T-1") == []
        fairway("route", "review", "T-1")
        assert news_of(news, "T-1") == []


def test_a_shorter_timeout_makes_a_wait_stale(fairway, clock, configure):
    run(fairway, UNDER_REVIEW)
    clock.shift(timedelta(hours=2))
    news = WaitNews()
    configure('[coordinator]\nnotification_ack_timeout = "1h"')
    assert news_of(news) == [("stale", "T-1/reviewer")]


def test_an_approval_is_news_even_if_the_task_closes_at_once(fairway):
    run(fairway, UNDER_REVIEW)
    news = WaitNews()
    run(fairway, "record review T-1 --reviewer reviewer --verdict approve\nset-status T-1 done")
    assert news_of(news, "T-1") == [("resolved", "T-1/reviewer")]
    fairway("update", "T-1", "--tag", "later")
    assert news_of(news, "T-1") == []


def test_a_client_that_stops_reading_is_dropped(workspace, monkeypatch):
    monkeypatch.setattr(stream.LogWatcher, "run", lambda _self: None)
    # This process's reader threads would keep their connections to the store after the test.
    monkeypatch.setattr(stream, "read", lambda work: asyncio.to_thread(read_and_close, work))

    def read_and_close(work):
        with closing(connection):
            return work()

    async def scenario():
        hub, stalled = stream.Stream(), asyncio.Event()

        async def send(message):
            if message["type"] == "http.response.body":
                stalled.set()
                await asyncio.Future()

        request = RequestFactory().get("/events")
        serving = asyncio.create_task(hub.serve(request, asyncio.Future, send))
        await stalled.wait()
        for _batch in range(stream.BACKLOG):
            hub.publish([frame("task.updated", "T-1", "title", 1)])
        await asyncio.sleep(0)
        assert not serving.done()
        hub.publish([])
        await asyncio.wait_for(serving, 10)

    asyncio.run(scenario())


@pytest.fixture
def own_cluster():
    cluster = Cluster()
    yield cluster
    connections.close_all()
    cluster.remove()


@pytest.mark.slow
def test_two_dashboards_follow_one_postgres_through_a_restart(own_cluster, fairway, serve):
    """The second has a role that can only SELECT."""
    store = ("--db", own_cluster.url("postgres"))
    fairway(*store, "init")
    own_cluster.execute(
        "CREATE ROLE viewer LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO viewer"
    )
    first, second = serve(*store), serve("--db", own_cluster.url("postgres", user="viewer"))

    with first.events() as one, second.events() as other:
        fairway(*store, "add", "--title", "Before")
        assert one.next()["data"]["task_id"] == other.next()["data"]["task_id"] == "T-1"

        own_cluster.stop()
        for route in ("/healthz", "/events", "/"):
            assert second.http.get(route).status_code == 503
        own_cluster.start()

        fairway(*store, "add", "--title", "Afterwards")
        assert one.next()["data"]["task_id"] == other.next()["data"]["task_id"] == "T-2"
    for route in ("/", "/tasks/?q=afterwards", "/tasks/T-2/", "/board/"):
        assert "Afterwards" in first.http.get(route).text
        assert "Afterwards" in second.http.get(route).text
