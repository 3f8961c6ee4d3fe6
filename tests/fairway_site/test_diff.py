"""The diff page and its files, against real repositories."""

import html
import re

import pytest
from django.test import Client

from tests.support.proof import APP

DIFF = "/tasks/T-1/diff/"
TOKEN = "ghp_" + "a1B2" * 9


def get(address, status=200, **query):
    response = Client().get(address, query, headers={"HX-Request": "true"})
    assert response.status_code == status, response.text
    return response.text


def lines(path, **query):
    """Each shown line as git would print it, and each comment after a `>`."""
    page = get(f"{DIFF}file/", path=path, **query)
    found = re.findall(r'(?s)<td class="code (\w+)"[^>]*>(.*?)</td>|class="text">(.*?)</div>', page)
    marks = {"same": " ", "added": "+", "removed": "-", "blank": "", "": ">"}
    return [marks[kind] + html.unescape(re.sub("<[^>]*>", "", a or b)) for kind, a, b in found]


def changed(path, **query):
    return [line for line in lines(path, **query) if line[:1] in ("+", "-", ">")]


def paths(**query):
    page = Client().get(DIFF, query).text
    return [html.unescape(one) for one in re.findall('data-path="([^"]*)"', page)]


def hand_in(shop, files, summary="Done"):
    commit = shop.tree.commit(files)
    shop.builder("submit --summary", summary)
    return commit


@pytest.mark.slow
def test_the_page_names_its_commit_and_every_kind_of_file(shop, read):
    shop.main.commit({"old name.py": APP, "run.sh": "true\n", "gone.txt": "x\n"})
    tree = shop.start("--target-paths", "src/", "--must-not-touch", "db/", "--acceptance", "Fast")
    tree.git("mv", "old name.py", "src/new name.py")
    tree.git("rm", "gone.txt")
    (tree.path / "run.sh").chmod(0o755)
    (tree.path / "src/lib").mkdir()
    tree.git("update-index", "--add", "--cacheinfo", f"160000,{'a' * 40},src/lib")
    files = {"db/schema.sql": "two\n", "src/logo.png": b"\0\1", "src/package-lock.json": "{}\n"}
    head = shop.submit(files)
    page = read(DIFF)

    assert f"Round 1 of 1 commit {head[:12]} from builder" in page
    assert "Acceptance Fast" in page
    assert "7 files +3 −2 1 forbidden 3 outside its paths" in page
    for said in (
        "db/schema.sql +1 −1 Must not touch",
        f"src/lib new submodule, {'a' * 12}",
        "src/logo.png new binary",
        "src/new name.py renamed from old name.py Outside its paths",
        "src/package-lock.json +1 new generated",
        "gone.txt −1 deleted",
        "run.sh mode 100644 to 100755",
    ):
        assert said in page
    assert Client().get(DIFF).text.count("<details open>") == 6
    assert paths(only="violation") == ["db/schema.sql"]
    assert paths(q="LOGO") == ["src/logo.png"]
    for address in re.findall('hx-get="([^"]*/file/[^"]*)"', Client().get(DIFF).text):
        assert Client().get(html.unescape(address)).status_code == 200
    assert DIFF in Client().get("/tasks/T-1/").text


@pytest.mark.slow
def test_lines_are_highlighted_with_their_changed_words_and_context_expands(shop):
    code = "".join(f"value_{number} = {number}\n" for number in range(1, 101))
    shop.main.commit({"src/values.py": code})
    shop.start()
    shop.submit({"src/values.py": code.replace("value_50 = 50", "value_50 = 'x'")})
    page = get(f"{DIFF}file/", path="src/values.py")

    assert 'value_50 = <mark><span class="n">50</span></mark>' in page
    assert lines("src/values.py")[2:6] == [
        " value_49 = 49",
        "-value_50 = 50",
        "+value_50 = 'x'",
        " value_51 = 51",
    ]
    assert re.findall(r">([^<]*(?:more|lines))</a>", page) == [
        *("↑ 20 more", "Show 46 unchanged lines", "↓ 20 more", "Show 47 unchanged lines")
    ]
    opened = lines("src/values.py", lines="0-46", open="26-46")
    assert opened == [f" value_{number} = {number}" for number in range(27, 47)]
    assert lines("src/values.py", view="split")[6:8] == ["-value_50 = 50", "+value_50 = 'x'"]


@pytest.mark.slow
def test_since_a_round_leaves_out_what_a_rebase_brought_in(shop, read):
    shop.start()
    first = hand_in(shop, {"src/app.py": APP.replace("line 20\n", "twenty\n"), "src/a.py": "a\n"})
    shop("review T-1 --changes --at src/app.py:20 Digits --at src/app.py:25 Why", role="reviewer")
    shop.main.commit({"src/app.py": f"top\n{APP}", "README.md": "Theirs\n"})
    shop.tree.git("rebase", "main")
    second = hand_in(shop, {"src/app.py": "top\n" + APP.replace("line 20\n", "20\n")}, "Digits")

    assert "Since my review" in read(DIFF)
    assert "on round 1 See the comments at" in read(DIFF)
    assert paths() == ["src/a.py", "src/app.py"]
    assert paths(since=1) == ["src/app.py"]
    assert changed("src/app.py", since=1) == ["-twenty", "+20", ">Digits", ">Why"]
    assert " line 25\n>Why" in "\n".join(lines("src/app.py"))
    assert "Outdated src/app.py Digits Open src/app.py:26 Why" in read(DIFF)
    assert changed("src/app.py", commit=first)[:3] == ["-line 20", "+twenty", ">Digits"]
    assert f"Round 2 has been submitted, at {second[:12]}" in read(f"{DIFF}?commit={first}")
    assert "T-1 has no round 7." in read(f"{DIFF}?since=7", 404)

    forget(shop)
    assert f"Git no longer has {first[:12]}, the commit of round 1" in read(f"{DIFF}?since=1")
    assert paths(since=1) == paths()


def forget(shop):
    shop.main.git("reflog", "expire", "--expire=now", "--all")
    shop.main.git("gc", "--prune=now", "--quiet")


@pytest.mark.slow
def test_a_newer_head_is_announced_and_not_shown(shop, read):
    sent = shop.submitted(files={"src/a.py": "sent\n"})
    later = shop.tree.commit({"src/a.py": "later\n"})

    assert f"moved on to {later[:12]}, which has not been submitted" in read(DIFF)
    assert f"--verdict approve --commit {sent[:12]}" in read(DIFF)
    assert changed("src/a.py") == ["+sent"]
    assert f"Not submitted commit {later[:12]}" in read(f"{DIFF}?commit={later}")
    assert changed("src/a.py", commit=later, since=1) == ["-sent", "+later"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_landed_change_is_shown_when_its_branch_and_commits_are_gone(shop, read, how):
    shop.start()
    shop.tree.commit({"src/a.py": "a\n"})
    shop.submit({"src/b.py": "b\n"})
    shop.approve()
    shop.main.commit({"README.md": "Before\n"})
    if how == "rebase":
        shop.main.git("cherry-pick", "main..work")
    else:
        getattr(shop, how)()
    assert ("T-1", "closed") in shop.synced()
    shop.main.commit({"src/a.py": "After\n"})
    shop.main.git("worktree", "remove", shop.tree.path)
    shop.main.git("branch", "-D", "work")
    assert paths() == ["src/a.py", "src/b.py"]

    forget(shop)
    assert paths() == ["src/a.py", "src/b.py"]
    assert changed("src/a.py") == ["+a"]
    assert "It landed in" in read(DIFF)
    assert "Finish your review" not in read(DIFF)


@pytest.mark.slow
def test_only_the_tasks_own_commits_and_changed_paths_can_be_asked_for(shop, configure, read):
    private = shop.main.worktree("private").commit({"notes.txt": "Private\n"})
    shop.submitted(files={"src/a.py": "a\n"})

    for path in ("test.sh", "src", "src/", "../shop/test.sh", "/etc/hostname", "*", "--all", ""):
        assert "not part of this change" in get(f"{DIFF}file/", 404, path=path, **{"from": path})
    for commit in (private, "private", "main", "work", shop.main.git("rev-parse", "HEAD")):
        assert "is not one of T-1" in get(f"{DIFF}file/", 404, path="notes.txt", commit=commit)
    assert "is not a valid commit" in get(DIFF, 400, commit="--output=x")

    configure("[dashboard]\nshow_diffs = false")
    for path in (DIFF, f"{DIFF}news/", f"{DIFF}file/?path=src/a.py"):
        assert "Diffs are turned off" in read(path, 404)
    assert DIFF not in Client().get("/tasks/T-1/").text


@pytest.mark.slow
def test_code_stays_text_and_nothing_in_it_is_hidden_or_leaked(shop, read):
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + "QUJDREVGR0hJSktMTU5PUA\n" * 9
    shop.main.commit({"src/key.pem": f"{key}-----END RSA PRIVATE KEY-----\nafter\n"})
    shop.start()
    files = {
        "src/key.pem": f"{key[:-23]}WlpaWlpaWlpaWlpaWlpaWlo\n-----END RSA PRIVATE KEY-----\nlast\n",
        "src/a.html": f"</td><script>a()</script>\nif \u202eadmin\u200b\nkey = {TOKEN}\nend",
        "src/app.py": APP.replace("line 1\n", "line 1\r\n"),
        f"src/{TOKEN}.txt": "x\n",
        "src/\x1b[201~.txt": "x\n",
    }
    shop.submit(files)

    assert changed("src/a.html") == [
        "+</td><script>a()</script>",
        "+if U+202EadminU+200B",
        "+key = [masked]",
        "+endno newline at the end",
    ]
    assert "<script>a" not in get(f"{DIFF}file/", path="src/a.html")
    assert changed("src/key.pem") == ["-[masked]", "+[masked]", "-after", "+last"]
    assert "Part of 2 changed lines is hidden." in get(f"{DIFF}file/", path="src/key.pem")
    assert changed("src/app.py") == ["-line 1", "+line 1U+000D"]
    for page in (DIFF, "/tasks/T-1/changes/"):
        assert TOKEN not in Client().get(page).text
    assert "src/ U+001B [201~.txt" in read(DIFF)
    assert paths() == ["src/a.html", "src/app.py", "src/key.pem"]  # those that take comments


@pytest.mark.slow
def test_no_program_of_the_projects_is_run(shop, tmp_path):
    ran = tmp_path / "ran"
    shop.main.commit({".gitattributes": "*.py diff=own\n"})
    shop.submitted(files={"src/a.py": "a\n"})
    for name in ("diff.external", "diff.own.command", "diff.own.textconv"):
        shop.main.git("config", name, f"touch {ran}; echo")

    assert (paths(), changed("src/a.py"), ran.exists()) == (["src/a.py"], ["+a"], False)


@pytest.mark.slow
def test_what_is_too_large_is_left_out_and_said_to_be(shop, read):
    wide = "".join(f"{number} {'x' * 80}\n" for number in range(5000))
    shop.main.commit({"wide.txt": wide})
    shop.start()
    files = {
        "one-line.js": "a" * 1_000_000 + "\n",
        "long.txt": "line\n" * 2500,
        "huge.txt": "line\n" * 20_001,
        "wide.txt": wide.replace("\n10 x", "\n10 y").replace("\n4000 x", "\n4000 y"),
    }
    shop.submit(files | {f"many/{number:03}.txt": "x\n" for number in range(230)})

    def file(path):
        return read(f"{DIFF}file/?path={path}")

    assert len(file("one-line.js")) < 2000
    assert "Lines are cut after 1,000 characters. " in file("one-line.js")
    assert "To read it all git diff" in file("one-line.js")
    assert "Show more: 1,500 changed lines are left" in file("long.txt")
    assert len(lines("long.txt", lines="2000-2500")) == 500
    assert "It is too large to show." in file("huge.txt")
    assert "3,983 unchanged lines" in file("wide.txt")
    assert "cannot be expanded" in file("wide.txt")
    assert [len(paths(page=number)) for number in (1, 2)] == [200, 34]


def test_a_task_with_nothing_to_show_says_why(fairway, read):
    fairway("add", "--title", "Pay")
    assert "T-1 has no commit yet." in read(DIFF, 400)
    fairway("update", "T-1", "--commit", "abc123def")
    assert "This needs a git repository, and there is none." in read(DIFF, 400)


@pytest.mark.slow
def test_since_my_review_keeps_the_domain_that_it_names(shop, read):
    shop.submitted("--review-domains", "reviewer,security")
    for role in ("reviewer", "security"):
        shop("review T-1 --changes -m More", role=role)
    hand_in(shop, {"src/new.py": "more\n"})
    [link] = re.findall(r'href="([^"]*)"[^>]*>Since my review \(security', Client().get(DIFF).text)
    page = Client().get(DIFF + html.unescape(link)).text

    assert re.findall('aria-current="true"[^>]*>(Since[^<]*)', page) == [
        "Since my review (security)"
    ]
    assert re.findall("<option>([^<]*)", page) == ["security", "reviewer"]
    assert "--reviewer security --verdict approve" in read(DIFF + html.unescape(link))


@pytest.mark.slow
def test_each_part_of_an_open_diff_outlasts_its_task(shop, read):
    shop.approved()
    parts = re.findall('hx-get="([^"]+)"', Client().get(DIFF).text)
    shop.merge()
    assert ("T-1", "closed") in shop.synced()

    news, _checks, _file = (get(html.unescape(part)) for part in parts)
    assert "so it takes no more reviews" in news
