"""The story of format 2: that of format 1 without `strict`, then proof, landing and trackers."""

import os
from pathlib import Path

import story1

PROJECT = {
    "README.md": "# Shop\n",
    ".gitignore": "/.ade/\n/.env\n/.worktrees/\n/build/\n",
    "Makefile": ".PHONY: test\ntest:\n\t@sh test.sh\n",
    "test.sh": """mkdir -p build
for test in tests/*.sh; do
  sh $test && failure= || failure='<failure message="It failed"/>'
  echo "<testcase classname='shop' name='$test'>$failure</testcase>"
done > build/cases
echo "<testsuite>$(cat build/cases)</testsuite>" > build/junit.xml
! grep failure build/cases
""",
    "tests/old.sh": "true\n",
    "tests/one_theme.sh": "! { test -e src/dark && test -e src/light; }\n",
    "src/banner": "Welcome\n",
}

# The settings that `setup` leaves out, each after a line of its table.
SETTINGS = {
    'terminal = ["done", "cancelled"]': 'transitions = [["todo", "in_progress"], ["*", "*"]]',
    'dir = ".ade/artifacts/packs"': 'project_files = ["README.md", "AGENTS.md"]',
    'run = "make test"': 'paths = ["src/**", "tests/**"]\ntimeout = "20m"\n'
    'junit = "build/junit.xml"\ntests = ["tests/**"]',
}
TABLES = """
[[external_notifiers]]
name = "team-chat"
type = "webhook"
mode = "dry_run"
format = "slack"
target_env = "CHAT_WEBHOOK_URL"
token_env = "CHAT_TOKEN"
secret_env = "CHAT_SECRET"
template_name = "review_wait"

[[roles]]
name = "security"
"""
TRACKERS = """
[[checks]]
name = "site"
github = "build"
paths = ["site/**"]

[linear]
token_env = "LINEAR_API_KEY"
api_url = "{linear}"
teams = ["ENG"]
label = "agents"

[github]
token_env = "GH_TOKEN"
api_url = "{github}"
repo = "shop/shop"
reviewers = {{ maintainer = "reviewer" }}
"""

TASKS = ["proven", "lenient", "chore", "dark", "light", "banner", "held", "waived", "by-hand"]
TASKS += ["moved", "research", "site", "ENG-1", "ENG-2"]
READS = [
    *story1.READS,
    *(f"task-detail {task}" for task in TASKS),
    "tree",
    "search rounding",
]


def tell(stage):
    set_up(stage)
    close_leniently(stage)
    close_with_proof(stage)
    fill_the_queue(stage)
    close_without_proof(stage)
    read_trackers(stage)


def set_up(stage):
    stage.repo.commit(PROJECT | {".env": "KEY=sandbox\n"}, "Start")
    stage.run("setup")
    for line, more in SETTINGS.items():
        stage.edit_config(line, f"{line}\n{more}")
    stage.edit_config("../{repo}-worktrees", ".worktrees")
    stage.edit_config('setup = ""', 'setup = "mkdir -p build"')
    stage.edit_config("copy = []", 'copy = [".env"]')
    stage.config.write_text(stage.config.read_text() + story1.CONFIG + TABLES)
    stage.repo.commit(message="Add Fairway")


def start(stage, task, files, options=""):
    """Add a task, have `next` start it in a new worktree, and commit `files`. Return that."""
    stage.run(f"add {task} --title 'Work on {task}' --priority 0 {options}")
    tree = type(stage.repo)(stage.run(f"worktree add {task} --role builder")["path"])
    stage.run("next", at=tree.path)
    assert task in branch_of(tree)
    tree.commit(files, f"Work on {task}")
    return tree


def start_and_approve(stage, task, files, options=""):
    tree = start(stage, task, files, options)
    stage.run("submit --summary Finished", at=tree.path)
    stage.run(f"review {task} --approve --as reviewer")
    return tree


def branch_of(tree):
    return tree.git("branch", "--show-current")


def close_leniently(stage):
    """Close work that is not on main, work whose check fails, and a task with no work."""
    stage.edit_config("strict = true", "strict = false")
    stage.repo.commit(message="Only warn")
    story1.take_cards(stage)
    stage.repo.commit(message="Keep the recipe")
    stage.repo.git("checkout", "main")
    stage.repo.git("checkout", "cards", "--", ".fairway/recipes")
    stage.repo.commit(message="Share the recipe")
    tree = start(stage, "lenient", {"tests/broken.sh": "false\n"}, "--acceptance 'It passes'")
    stage.run("check", at=tree.path, status=1)
    stage.run("update lenient --acceptance 'It runs'\nset-status lenient done", at=tree.path)
    stage.run("add chore --title 'Renew the domain'\nset-status chore done")
    stage.edit_config("strict = false", "strict = true")
    stage.repo.commit(message="Ask for proof")


def close_with_proof(stage):
    """Take a task through a question, a finding, a rebase, the queue and a merge."""
    files = {"src/price": "cents\n", "tests/price.sh": "test -e src/price\n"}
    tree = start(stage, "proven", files, "--kind bug --check 'test -s src/price' --due 7d")
    stage.run("session upsert --role builder --id s3 --task-id proven", at=tree.path)
    question = stage.run("ask proven 'Which rounding?' --option Up --option Down", at=tree.path)
    stage.run(f"answer {question['id']} Down --as coordinator")
    tree.git("rm", "tests/old.sh")
    tree.commit(message="Drop an old test")
    stage.run("submit --summary 'Prices are in cents'", at=tree.path)
    stage.run("review proven --changes --at src/price:1 'Say whose cents' --as reviewer")
    stage.run("next", at=tree.path)
    tree.commit({"src/price": "cents\nof a euro\n"}, "Name the currency")
    stage.run("submit --summary 'They are euro cents'", at=tree.path)
    stage.run("review proven --approve -m Clear --as reviewer")
    stage.repo.commit({"NEWS.md": "Open\n"}, "Add news")
    tree.git("rebase", "main")
    stage.run("submit", at=tree.path)
    stage.run("queue test")
    stage.repo.git("merge", "--ff-only", "refs/fairway/queue")
    stage.run("sync")
    assert stage.run("show proven")["task"]["status"] == "done"


def fill_the_queue(stage):
    """Leave tasks that pass, fail, conflict and are held, and one that outgrew its approval."""
    start_and_approve(stage, "dark", {"src/dark": "on\n", "src/banner": "Good evening\n"})
    light = start_and_approve(stage, "light", {"src/light": "on\n"})
    start_and_approve(stage, "banner", {"src/banner": "Hello\n"})
    start_and_approve(stage, "held", {"src/held": "on\n"})
    stage.run("record evidence held --command-text 'make e2e' --result fail")
    stage.run("queue test", status=1)
    stage.repo.git("merge", "--ff-only", "refs/fairway/queue")
    stage.run("ask light 'Which theme wins?'", at=light.path)
    moved = start_and_approve(stage, "moved", {"src/moved": "one\n"})
    moved.commit({"src/moved": "two\n"}, "Go on after the approval")
    stage.run("sync")


def close_without_proof(stage):
    """Override one task, report the landing of another, and close research."""
    tree = start_and_approve(stage, "waived", {"src/hotfix": "on\n"})
    stage.run("record evidence waived --command-text 'make e2e' --result fail")
    stage.repo.git("merge", "--squash", branch_of(tree))
    stage.repo.commit(message="Ship the hotfix")
    stage.run("sync\nset-status waived done --override --reason 'An outage' --as coordinator")

    start_and_approve(stage, "by-hand", {"src/by-hand": "theirs\n"})
    stage.repo.commit({"src/by-hand": "resolved\n"}, "Merge by hand")
    stage.run("record landed by-hand --commit main")

    tree = start(stage, "research", {})
    stage.run("submit --no-change --summary 'Keep the bank'", at=tree.path)
    stage.run("review research --approve --as reviewer\nset-status research done")


def read_trackers(stage):
    """Read two issues and a pull request from local servers, after one failure of each."""
    from tests.support import github, linear
    from tests.support.graphql_server import schema_at, serving

    tree = start(stage, "site", {"site/index.html": "<h1>Shop</h1>\n"})
    os.environ |= {"GH_TOKEN": github.TOKEN, "LINEAR_API_KEY": linear.TOKEN}
    # The release's checkout has no schema installed.
    github_schema = Path(__file__).parents[2] / github.SCHEMA.relative_to(github.ROOT)
    with (
        serving(github.GitHub(schema_at(github_schema))) as pulls,
        serving(linear.Linear(schema_at(Path(os.environ["LINEAR_SCHEMA"])))) as issues,
    ):
        trackers = TRACKERS.format(linear=issues.url, github=pulls.url)
        stage.config.write_text(stage.config.read_text() + trackers)
        stage.run("submit", at=tree.path)
        issues.add("ENG-1", "Gift cards", description="Sell them.", priority=2)
        issues.add("ENG-2", "Gift codes", parent="ENG-1", labels=("Agents", "Bug"))
        issues.comment("ENG-2", "Twelve letters.")
        pull = pulls.open(branch_of(tree), *tree.git("rev-parse", "HEAD", "HEAD^{tree}").split())
        pull.check("build", "SUCCESS")
        review = pull.review("CHANGES_REQUESTED", "Nearly")
        pull.thread(review, "site/index.html", 1, "Add a title")
        pull.comment("It looks good on a phone.")
        pulls.troubles, issues.troubles = ["bad_token"], ["bad_token"]
        stage.run("sync\nsync")
        pull.dismiss(review)
        pull.review("APPROVED")
        issues.change("ENG-2", state="Canceled")
        stage.run("sync")
    stage.edit_config(issues.url, "https://linear.example.com/graphql")
    stage.edit_config(pulls.url, "https://github.example.com/api/graphql")
