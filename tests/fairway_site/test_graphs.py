"""The graphs of a parent, a track and the queue, and the diff of all that would land."""

import html
import re
from collections import Counter
from itertools import combinations
from random import Random

import pytest
from django.test import Client

from fairway_site.dashboard.graph.downward import draw_downward
from fairway_site.dashboard.graph.drawing import draw
from fairway_site.dashboard.graph.folding import folded
from fairway_site.dashboard.graph.nodes import Node
from fairway_site.dashboard.page import NAVIGATION
from notifications.reports.progress import Standing
from tests.fairway_site.project import run
from tests.support.git import Repo
from tests.support.large_plans import large_plan
from tests.support.night import Builder
from tests.support.paste import paste


def boxes(path):
    """The state and the classes of each task's box, from left to right."""
    found = re.findall(
        r'<a class="node([^"]*)" data-standing="(\w+)" href="/tasks/([^/]+)/"',
        Client().get(path).text,
    )
    return {task: f"{state}{classes}" for classes, state, task in found}


def links(path, pattern):
    return [html.unescape(href) for href in re.findall(pattern, Client().get(path).text)]


def test_a_parent_shows_each_task_below_it_with_its_state_and_the_longest_chain(fairway, read):
    run(
        fairway,
        """
        add P --title Parent
        add X --title Elsewhere
        add A --title a --parent P
        add B --title b --parent P
        add G --title Group --parent P --dependencies B
        add C --title c --parent G
        add D --title d --parent G --dependencies C
        add E --title e --parent P --dependencies G,A,X
        add F --title f --parent P
        add Q --title q --parent P
        set-status A done
        claim B --as builder
        ask Q Which? --as builder
        """,
    )
    assert boxes("/tasks/P/") == {
        "A": "done",
        "B": "under_way on-chain",
        "C": "waiting on-chain",
        "D": "waiting on-chain",
        "G": "waiting on-chain aside",
        "E": "waiting on-chain",
        "X": "ready aside",
        "F": "ready",
        "Q": "needs_person",
    }
    page = read("/tasks/P/")
    assert "1 of 7 tasks is finished" in page
    assert "Done 1 Under way 1 Needs you 1 Can start 1 Not ready 3" in page
    assert "Can start now F f Longest chain left 4 tasks: B → C → D → E" in page
    assert "D d longest chain Not ready B, C" in page
    # B leads to D through C, so that arrow is left out, as are those from B and C to G.
    across, _, downward = Client().get("/tasks/P/").text.partition('class="downward"')
    assert (across.count("l4 4l-4 4"), len(re.findall('l4 -4(l-4 -4)?"', downward))) == (6, 6)
    assert read("/tasks/P/plan/?state=needs_person").endswith("Comes after Q q Needs you")


def test_a_task_is_in_the_nearest_track_wherever_tracks_are_shown(fairway, read):
    run(
        fairway,
        """
        add TOP --title top --track Shop
        add MID --title mid --parent TOP
        add OWN --title own --parent MID
        add BOX --title box --parent TOP
        add PAY --title pay --parent BOX --track pay
        add CARD --title card --parent PAY
        add CASH --title cash --parent PAY --dependencies CARD
        memory update --track shop --owner builder --review-by 7d
        memory update --track pay --owner builder --review-by 7d
        set-status CARD blocked --reason Waiting
        """,
    )
    for track, ids in {
        "shop": {"TOP", "MID", "OWN", "BOX"},
        "pay": {"PAY", "CARD", "CASH"},
    }.items():
        assert {task["id"] for task in fairway.items("list", "--track", track)} == ids
        packet = fairway("memory", "packet", "--track", track)
        assert {task["id"] for task in packet["tasks"]} == ids
    assert read("/tracks/").endswith("pay 0 of 2 finished shop 0 of 1 finished")
    assert boxes("/tracks/shop/") == {"OWN": "ready"}
    assert [*boxes("/tracks/pay/")] == ["CARD", "CASH"]
    assert 'href="/tracks/pay/"' in Client().get("/tasks/CARD/").text
    found = fairway.items("memory", "reconcile")
    assert [(row["track"], row["kind"]) for row in found] == [("pay", "newer_facts")]
    assert "CASH" in fairway.text("pack", "show", "mission", "pay").out
    fairway("add", "COIN", "--title", "coin", "--parent", "PAY")
    assert "COIN" in fairway.text("pack", "show", "mission", "pay").out


def test_a_track_has_a_page_with_its_tasks_and_their_children(fairway, read):
    run(
        fairway,
        """
        add A --title a
        add P --title Parent --dependencies A
        add B --title b --parent P --track Shop
        add C --title c --parent B
        memory update --track idle --owner builder --review-by 7d --title 'Not begun'
        """,
    )
    assert boxes("/tracks/shop/") == {"A": "ready on-chain aside", "C": "waiting on-chain"}
    assert read("/tracks/").endswith("Shop 0 of 1 finished idle Not begun No tasks")
    assert read("/tracks/idle/").endswith("--track idle")
    for path, track in (("/tasks/B/", "Shop"), ("/memory/", "idle"), ("/tracks/", "Shop")):
        assert f'href="/tracks/{track}/"' in Client().get(path).text
    for name in ("other", "no%20name"):
        assert "No task is in that track" in read(f"/tracks/{name}/", 404)


def test_the_whole_plan_joins_its_headings_and_the_tasks_under_none(fairway, read):
    assert read("/plan/").endswith("no tasks yet fairway add --title '<what is to be done>'")
    run(
        fairway,
        """
        add P --title First
        add Q --title Second
        add A --title a --parent P
        add B --title b --parent Q --dependencies A
        add C --title c
        """,
    )
    assert boxes("/plan/") == {"A": "ready on-chain", "B": "waiting on-chain", "C": "ready"}
    assert 'href="/plan/"' in Client().get("/tracks/").text


def test_a_graph_runs_downward_along_its_longest_chain_and_then_each_other_line():
    needs = {"A": "", "B": "", "C": "A", "D": "B", "E": "B", "F": "CD", "G": "B"}
    nodes = [Node(key, "", Standing.WAITING, [*needs[key]], key in "BDF") for key in needs]
    down = draw_downward(nodes)

    assert "".join(box.node.id for box in down.boxes) == "BDEGACF"
    # The arrows from B share a lane. That from D passes them, in a second.
    assert (down.margin, [arrow.on_chain for arrow in down.arrows].count(True)) == (26, 2)


@pytest.mark.slow
def test_a_large_plan_folds_and_every_task_can_still_be_reached(fairway, read):
    large_plan("S", 300, done=100, passed=40)
    fairway("ask", "S-200", "Which?", "--as", "builder")
    shown = boxes("/tracks/S/")

    assert "Folded away: Done (100), Waits to land (40)" in read("/tracks/S/")
    assert len(shown) <= 70
    assert shown["S-200"].startswith("needs_person")
    listed = Counter(shown.keys())
    for fold in {*links("/tracks/S/", r'class="node fold[^"]*" href="([^"#]+)')}:
        listed.update(links(fold, r'<td class="lead"><a class="task" href="/tasks/([^/]+)/"'))
    assert listed == {f"S-{number}": 1 for number in range(141, 301)}


def test_a_long_chain_ends_in_one_fold_that_tells_who_is_needed():
    states = [*[Standing.WAITING] * 299, Standing.NEEDS_PERSON]
    nodes = [Node(f"T-{n}", "", state, [f"T-{n - 1}"], True) for n, state in enumerate(states)]
    drawing = draw(folded(nodes, str))

    last = drawing.boxes[-1].node
    assert (len(drawing.boxes), last.title, last.note) == (7, "294 later tasks", "Needs you: 1")
    assert [arrow.on_chain for arrow in drawing.arrows] == [True] * 6


@pytest.mark.parametrize("count", [1, 5, 24, 300])
def test_boxes_never_overlap_even_if_needs_loop(count):
    chance, ids = Random(count), [f"T-{number}" for number in range(count)]
    nodes = [
        Node(key, "", Standing.WAITING, chance.choices(ids, k=chance.randrange(3))) for key in ids
    ]
    graph = folded(nodes, str)
    drawing = draw(graph)

    hidden = [key for keys in graph.folds.values() for key in keys]
    assert sorted([*(b.node.id for b in drawing.boxes if b.node.state), *hidden]) == sorted(ids)
    assert all(0 <= box.y <= drawing.height - drawing.box_height for box in drawing.boxes)
    for one, other in combinations(drawing.boxes, 2):
        assert one.x != other.x or abs(one.y - other.y) > drawing.box_height
    tops = {box.node.id: box.y for box in drawing.downward.boxes}
    assert tops.keys() == {node.id for node in graph.nodes}
    assert all(tops[other] < tops[node.id] for node in graph.nodes for other in node.needs)


@pytest.mark.slow
def test_no_page_is_troubled_by_a_repository_with_no_commit(fairway, workspace, read):
    Repo.create(workspace.root)
    run(fairway, "add --title Pay --track shop\nadd --title Part --parent T-1\nclaim T-2")
    pages = [f"/{name}/" for group in NAVIGATION.values() for name in group if name != "overview"]
    panels = ["/queue/states/", "/queue/diff/", "/context/freshness/", "/context/conflicts/"]
    of_tasks = ["/tasks/T-1/", "/tasks/T-2/", "/tasks/T-2/gates/", "/tasks/T-2/changes/"]
    for path in ["/", *pages, *panels, *of_tasks]:
        assert not re.search("--base|main_branch|base branch|git .* failed", read(path)), path
    assert "No approved task is waiting" in read("/queue/states/")
    assert fairway("queue")["items"] == []

    run(fairway, "add --title Tax\nroute review T-3\nreview T-3 --approve --as reviewer")
    assert "The main branch, main, has no commit here. Commit to it." in read("/queue/states/")


TOKEN = "ghp_" + "a1B2" * 9


def stacked(shop):
    """Pass T-1, and T-2 on top of it. Return their builder, for whom T-3 is next."""
    shop("add T-1 --title Base")
    shop("add T-2 --title Top --dependencies T-1")
    shop("add T-3 --title Last --dependencies T-2")
    builder = Builder(shop, "one")
    for task, files in (("T-1", {"a.py": "first\n"}), ("T-2", {"a.py": f"key = '{TOKEN}'\n"})):
        builder.build(task, files | {f"{task}.py": "new\n"})
        shop("queue test")
    return builder


def files_in(path):
    return links(path, r'<section class="card file"[^>]* data-path="([^"]+)"')


@pytest.mark.slow
def test_the_queue_shows_its_stack_and_exactly_what_lands(shop, read, configure):
    builder = stacked(shop)
    assert boxes("/queue/states/") == {"T-1": "passed", "T-2": "passed"}
    assert "T-2 Top Built on T-1" in read("/queue/states/")
    assert boxes("/tasks/T-3/") == {"T-1": "passed", "T-2": "passed", "T-3": "ready"}
    assert "This is exactly what would land Land it fairway land" in read("/queue/diff/")
    first = shop("queue")["commit"]
    lines = read(f"/queue/diff/file/?commit={first}&path=a.py")
    assert ("Credentials are masked" in lines, TOKEN in lines, "first" in lines) == (
        True,
        False,
        False,
    )
    # Only what passed is served, and of that only the files that it changes.
    read(f"/queue/diff/file/?commit={first}&path=src/app.py", 404)
    read(f"/queue/diff/?commit={shop.main.git('rev-parse', 'main')}", 404)

    builder.build("T-3")
    assert "out of date The diff lacks T-3, which fairway land would test" in read("/queue/diff/")
    # The upstream moves on, and `land` would bring that along.
    before = shop.main.git("rev-parse", "main")
    shop.main.commit({"theirs.txt": "new\n"})
    shop.main.git("push", "origin", "main")
    shop.main.git("reset", "--hard", before)
    assert "The queue has no current result" in read("/queue/diff/")
    assert "This result is out of date" in read(f"/queue/diff/news/?commit={first}")

    commit = shop("queue test")["commit"]
    assert "The queue has passed now" in read("/queue/diff/news/?unread=1")
    assert "Main is behind its upstream" in read("/queue/diff/")
    shown = files_in("/queue/diff/")
    assert paste("fairway land") == 0
    assert sorted(shown) == shop.main.git("diff", "--name-only", before, "main").split()
    assert "theirs.txt" in shown
    assert "This has landed" in read(f"/queue/diff/news/?commit={commit}")

    configure("[dashboard]\nshow_diffs = false")
    for path in ("/queue/diff/", f"/queue/diff/file/?commit={commit}&path=a.py"):
        assert "Diffs are turned off" in read(path, 404)


@pytest.mark.slow
def test_a_pass_does_not_promise_a_landing_once_main_has_diverged(shop, read):
    shop.approved()
    shop.main.commit({"mine.txt": "new\n"})
    shop("queue test")
    theirs = shop.main.git("commit-tree", "main~^{tree}", "-p", "main~", "-m", "Theirs")
    shop.main.git("update-ref", "refs/remotes/origin/main", theirs)
    assert "out of date Main and origin/main have diverged" in read("/queue/diff/")
    assert shop("land", status=1)["code"] == "main_diverged"
