"""A small project that gives every page something to show, with one text in every text field."""

import shlex

from tests.support.lanes import start_lane
from tests.support.templates import templated

PAGES = [
    "/",
    "/catch-up/",
    "/agents/",
    "/review-waits/",
    "/notifications/?all=1",
    "/tasks/",
    "/tasks/PAY/",
    "/tasks/PAY/plan/",
    "/plan/",
    "/tracks/",
    "/tracks/shop/",
    "/board/?lanes=role",
    "/queue/",
    "/reports/",
    "/context/?type=lane&id=feat-pay",
    "/memory/",
    "/recipes/",
]
PAGES_FROM_GIT = [
    "/tasks/PAY/diff/",
    "/tasks/PAY/diff/?view=split",
    "/context/now/?type=lane&id=feat-pay",
    "/context/stack/?lane=feat-pay",
]
PANELS = [
    "/tasks/PAY/gates/",
    "/tasks/PAY/changes/",
    "/tasks/PAY/diff/news/",
    "/tasks/PAY/diff/file/?path=src/pay.py",
    "/queue/states/",
    "/context/freshness/",
    "/context/conflicts/",
]
DOWNLOADS = ["/reports/review_wait.csv", "/context/pack.md?type=lane&id=feat-pay"]


def run(fairway, script, text=""):
    """Run each line as a command, with `text` for each word TEXT. Returns the last result."""
    for line in script.strip().splitlines():
        result = fairway(*(text if word == "TEXT" else word for word in shlex.split(line)))
    return result


def fill(fairway, repo, text="Some words"):
    _record_everything(fairway, repo, text)
    # A pack has times in its text, which a copy of a template would not renew.
    fairway("pack", "refresh", "lane", "feat-pay")


@templated
def _record_everything(fairway, repo, text):
    run(
        fairway,
        """
        add OLD --title TEXT
        record evidence OLD --command-text TEXT --result pass
        set-status OLD done
        recipe extract --task OLD --name again --forbidden-action 'Only in the body'
        """,
        text,
    )
    files = {"README.md": "Pay\n", "src/pay.py": f"pay({text!r})\n", "auth/keys.py": "key\n"}
    start_lane(fairway, repo, "feat/pay", files=files, message=text)
    start_lane(fairway, repo, "feat/tax", files={"README.md": "Tax\n"})
    run(
        fairway,
        """
        update PAY --title TEXT --notes TEXT --acceptance TEXT --tag TEXT --external-ref TEXT
        update PAY --dependencies OLD --track shop --review-domains reviewer,coordinator
        update PAY --target-paths src/ --must-not-touch auth/ --source-paths TEXT
        add PART --title TEXT --parent PAY
        add NEXT --title TEXT --dependencies PAY
        set-status NEXT blocked --reason TEXT
        record evidence PAY --command-text TEXT --result fail --notes TEXT --artifact TEXT
        route review PAY
        update TAX --title TEXT
        route review TAX
        record review TAX --reviewer reviewer --verdict approve
        review PAY --as coordinator --changes -m TEXT --at src/pay.py:1 TEXT
        record notification PAY --domain reviewer --state failed --reason TEXT --target TEXT
        record handoff PAY --to builder --payload TEXT
        checkpoint record PAY --summary TEXT --artifact TEXT
        record completion-handback PAY --to reviewer --next-action TEXT --completion-state done
        live-window record PAY --phase closeout --next-action TEXT
        wait add --task PAY --on TEXT --target TEXT --action TEXT
        memory update --track shop --owner builder --review-by 7d --title TEXT --purpose TEXT
        memory update --track shop --decision TEXT --blocker TEXT --reason TEXT
        -C ../worktree-feat-pay session upsert --role builder --provider claude
        lane set feat-pay --intent TEXT
        """,
        text,
    )
