"""Whatever a page leaves out can be reached from it, and what it shows agrees with the commands."""

import html
import re
import shlex
from datetime import timedelta

import pytest
from django.test import Client

from tests.fairway_site.project import fill, run
from tests.support.lanes import start_lane


def ids(text):
    return re.findall(r"T-\d+", text)


def link(path, words):
    """Where the first link leads whose text holds `words`."""
    links = re.findall(r'(?s)<a [^>]*href="([^"]*)"[^>]*>(.*?)</a>', Client().get(path).text)
    target = next(html.unescape(href) for href, text in links if words in text).partition("#")[0]
    return path.partition("?")[0] + target if target.startswith("?") else target


def test_a_part_of_a_page_has_no_frame(workspace):
    page, part = Client().get("/tasks/"), Client().get("/tasks/", headers={"HX-Request": "true"})
    assert ("<html" in page.text, "<html" in part.text) == (True, False)
    assert page["Vary"] == part["Vary"] == "HX-Request"


def test_every_dependency_is_reached_and_every_edge_is_drawn(fairway, read):
    for _ in range(8):
        fairway("add", "--title", "Needed")
    run(fairway, "update T-2 --dependencies T-1\nadd --title Middle")
    fairway("update", "T-9", "--dependencies", ",".join(f"T-{n}" for n in range(1, 9)))
    run(fairway, "add --title Last --dependencies T-9,T-3")

    assert Client().get("/tasks/T-9/").text.count("l4 4l-4 4") == 6 + 1 + 2 + 1  # and the fold's
    assert ids(read(link("/tasks/T-9/", "and 2 more")))[1:] == [f"T-{n}" for n in range(1, 9)]
    assert ids(read("/tasks/?needs=T-3"))[1:] == ["T-9", "T-10"]

    run(fairway, "add --title Stuck --dependencies T-1\nset-status T-11 blocked --reason 'On t-5.'")
    assert "It waits for T-1 Needed, T-5 Needed" in " ".join(read("/tasks/T-11/").split()).replace(
        " ,", ","
    )


def test_finished_work_is_found_by_its_tag_track_and_acceptance(fairway, read):
    run(
        fairway,
        """
        add --title Zebra --tag old --track past --acceptance 'Größe holds'
        add --title apple --acceptance 'Größe fits'
        set-status T-1 done
        """,
    )
    for words in ("old", "past"):
        assert set(ids(read(link("/tasks/T-1/", words)))) == {"T-1"}
    assert "Any track past Any tag old" in read("/tasks/")
    assert "0 tasks. 1 more under All" in read("/tasks/?tag=old")
    assert "1 task, best match first. 1 more under All" in read("/tasks/?q=größe&status=open")
    assert ids(read("/tasks/?status=all&sort=title")) == ["T-2", "T-1"]
    assert link("/tasks/?q=a&sort=id", "Sort by best match") == "/tasks/?q=a"


def test_a_long_list_has_numbered_pages(fairway, read, tmp_path):
    (tmp_path / "many.csv").write_text("title\n" + "Task\n" * 600)
    fairway("import", tmp_path / "many.csv")
    assert "Previous 1 … 5 6 7 … 12 Next" in read("/tasks/?page=6")


def test_the_lane_for_any_role_leads_to_tasks_with_no_role(fairway, read):
    run(fairway, "add --title Mine --role builder\n" + "add --title Anyone\n" * 6)
    assert ids(read(link("/board/?lanes=role", "See all"))) == [f"T-{n}" for n in range(2, 8)]


def test_notifications_are_filtered_and_say_why_they_failed(fairway, read):
    run(
        fairway,
        """
        add --title Pay
        route review T-1
        add --title Tax
        record handoff T-2 --to builder --payload Look
        """,
    )
    for asked, found in {"task=t-2": "T-2", "task=pa": "T-1", "kind=handoff": "T-2"}.items():
        assert set(ids(read(f"/notifications/?{asked}"))) == {found}
    assert "No row matches" in read("/notifications/?task=T-77")
    failed = "--state failed --reason action=mapping_required"
    run(fairway, f"record notification T-1 --domain reviewer {failed}")
    for path in ("/notifications/?all=1", "/", "/review-waits/", "/tasks/T-1/"):
        assert "The config has no target for them." in read(path), path
        assert "action=" not in read(path), path


def test_the_stale_tab_has_every_row_with_that_badge(fairway, clock, read):
    run(fairway, "add --title Pay\nroute review T-1")
    run(fairway, "record notification T-1 --domain reviewer --state failed --reason Gone")
    clock.shift(timedelta(days=2))
    assert "Stale 1" in read("/review-waits/")
    assert "T-1 Pay" in read("/review-waits/?state=stale")


@pytest.mark.parametrize(
    "event",
    [
        lambda fairway, repo, clock: repo.git("merge", "feat/pay"),
        lambda fairway, repo, clock: clock.shift(timedelta(days=2)),
        lambda fairway, repo, clock: run(
            fairway, "session upsert --role builder --lane feat-pay --task-id F"
        ),
        lambda fairway, repo, clock: run(fairway, "add P --title Parent\nupdate PAY --parent P"),
        lambda fairway, repo, clock: repo.write({"README.md": "Other words\n"}),
    ],
    ids=["merge", "deadline", "session", "parent", "document"],
)
def test_a_pack_is_fresh_only_if_a_refresh_would_change_nothing(fairway, repo, clock, read, event):
    start_lane(fairway, repo, "feat/pay", files={"pay.py": "pay\n"})
    run(fairway, "add F --title Free\nroute review PAY\npack refresh")
    assert "Fresh" not in read("/context/")
    assert {row["freshness"] for row in fairway.items("pack", "list")} == {"fresh"}

    event(fairway, repo, clock)

    fresh = {row["id"] for row in fairway.items("pack", "list") if row["freshness"] == "fresh"}
    assert set(re.findall(r"(\S+) Fresh\b", read("/context/freshness/"))) == fresh
    changed = {row["id"] for row in fairway.items("pack", "refresh") if row["changed"]}
    assert changed
    assert not changed & fresh


@pytest.mark.slow
def test_stacks_conflicts_and_finished_lanes(fairway, repo, read):
    files = [f"file{number}.txt" for number in range(7)]
    pay = start_lane(fairway, repo, "feat/pay", files=dict.fromkeys(files, "Pay\n"))
    tax = start_lane(fairway, repo, "feat/tax")
    run(fairway, "pack refresh conflict feat-pay\npack refresh lane feat-tax")
    tax.commit(dict.fromkeys(files, "Tax\n"))

    assert f"All 7 files {', '.join(files)}" in read("/context/conflicts/")
    assert "lane feat-tax" in read(link("/context/conflicts/", "Both sides"))
    stack = read("/context/stack/?lane=feat-pay")
    given = fairway("-C", pay.path, "session", "start", "--role", "builder", "--id", "s1")
    layers = [one["type"] for one in given["packs"]]
    assert re.findall(r"ade:pack type=(\w+)", stack) == layers == ["lane", "project", "conflict"]
    assert " ".join(given["text"].split()) in read(link("/context/", "s1"))

    fairway("set-status", "TAX", "cancelled", "--reason", "Not now")
    assert "feat-tax" not in read("/context/").partition("live sessions")[0].replace(
        "lane feat-tax", ""
    )
    assert "feat-tax" in read(link("/context/", "finished work"))


def test_reports_agree_with_their_command_and_leave_nothing_out(fairway, configure, clock, read):
    configure('[states]\nallowed = ["todo", "in_progress", "review", "qa", "staged", "done"]')
    configure('terminal = ["done"]')
    domains = [f"d{number:02}" for number in range(14)]
    run(fairway, f"add --title Pay --review-domains {','.join(domains)}\nroute review T-1")
    for domain in domains:
        clock.shift(timedelta(hours=1))
        run(fairway, f"record review T-1 --reviewer {domain} --verdict approve")
    run(fairway, "add --title Q\nset-status T-2 qa\nadd --title S\nset-status T-3 staged")
    week = link("/reports/", "7 days")
    command = re.search("in a terminal fairway (.*? 7)", read(week))[1]
    report = fairway(*shlex.split(command))
    page = Client().get(week).text

    assert len(report["finished_per_day"]) == 7
    assert f'name="since" value="{report["since"]}"' in page
    assert re.findall(r"<span>(d\d\d)</span>", page) == domains[::-1]
    assert {"spare 1", "spare 2"} <= set(re.findall('<rect data-series="([^"]*)"', page))
    long = read("/reports/?since=2025-01-01")
    assert "Each bar is the last of 5 days." in long
    assert f"{report['until']} 0 0 The CSV has all" in long


@pytest.mark.slow
def test_recipes_link_only_to_their_own_source_and_show_their_files(fairway, repo, read):
    fill(fairway, repo)
    own = repo.path / ".fairway/recipes/again.json"
    theirs = own.read_text().replace('"again"', '"theirs"')
    own.with_name("theirs.json").write_text(re.sub(r"evidence:\d+", "evidence:999", theirs))
    own.write_text(own.read_text().replace("Some words", "Other words"))
    page = read("/recipes/")

    assert "again Some words Its file differs" in page
    assert "theirs Some words Not imported From OLD, a task of another workspace" in page
    for command in re.findall(r"Import the file fairway (recipe import \S+)", page):
        fairway(*shlex.split(command))
    assert "Import the file" not in read("/recipes/")
    assert Client().get("/recipes/").text.count('href="/tasks/OLD/"') == 1


def test_memory_leads_with_findings_and_links_to_its_track_and_sources(fairway, clock, read):
    run(fairway, "add --title Pay")
    fact = run(fairway, "record evidence T-1 --command-text make --result pass")["id"]
    for number in range(55):
        run(fairway, f"checkpoint record T-1 --summary Step{number}")
    for track, days in {**{f"a{number}": 30 for number in range(11)}, "zulu": 1}.items():
        update = f"memory update --track {track} --owner builder --review-by {days}d"
        run(fairway, f"{update} --source-evidence-id {fact}")
    clock.shift(timedelta(days=2))

    assert re.findall(r'id="track-(\w+)"', Client().get("/memory/").text)[0] == "zulu"
    assert link("/", "zulu") == "/memory/?track=zulu"
    assert "a1" not in read("/memory/?track=zulu")
    assert f'id="fact-{fact}"' in Client().get(link("/memory/", f"evidence:{fact}")).text


def test_nothing_is_green_before_git_has_answered(shop):
    shop.approved()
    before = Client().get("/tasks/T-1/").text.partition('id="verdict"')[2].partition("<footer")[0]
    assert ("i-ok" in before, "verdict ok" in before) == (False, False)
    assert "verdict ok" in Client().get("/tasks/T-1/gates/").text
