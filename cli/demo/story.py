"""The sample project's last weeks, which end with a wait of every kind."""

from collections.abc import Callable
from datetime import timedelta
from random import Random

from cli.demo import payments, pricing
from cli.demo.night import NIGHT
from cli.demo.project import BASKET, create_project
from cli.demo.stage import DAY, HOUR, MINUTE, Agent, Storyline, act_out
from tasks.core import times

# A title, and the area that it is in.
CHORES = [
    ("List products by category", "catalogue"),
    ("Sign in by email link", "auth"),
    ("Keep the basket between visits", "basket"),
    ("Resize product photos on upload", "catalogue"),
    ("Show stock levels on product pages", "ui"),
    ("Fix totals that were a cent off", "basket"),
    ("Expire unused sign-in links", "auth"),
    ("Search by part number", "catalogue"),
    ("Make the basket usable by keyboard", "ui"),
    ("Back up the orders table nightly", "infra"),
    ("Quote shipping by weight", "basket"),
    ("Fix the menu on narrow screens", "ui"),
    ("Import the supplier's price list", "catalogue"),
    ("Sign out everywhere after an email change", "auth"),
    ("Alert when the order queue backs up", "infra"),
    ("Let customers save addresses", "ui"),
    ("Hold stock while a basket is open", "basket"),
    ("Fix search for names with accents", "catalogue"),
    ("Cache category pages", "infra"),
    ("Show order history", "ui"),
    ("Log failed sign-ins", "auth"),
    ("Sell rope by the metre", "basket"),
    ("Add a sitemap", "catalogue"),
    ("Fix a double order on a slow connection", "basket"),
    ("Renew certificates automatically", "infra"),
    ("Print packing slips", "ui"),
    ("Hide discontinued products", "catalogue"),
    ("Offer collection from the quay", "basket"),
    ("Fix the contrast of sale prices", "ui"),
    ("Prune old sessions", "auth"),
]
_ROLES = {"ui": "frontend", "infra": "ops"}
_FINDINGS = [
    "The empty case has no test.",
    "This queries once per row.",
    "The error hides its cause.",
]


def tell_story(lead: Agent) -> None:
    now, chance = times.now(), Random(7)
    with times.pretend(now - 34 * DAY):
        create_project(lead)
    history = [
        (now - (32 - number * 0.97) * DAY, _chore(lead, title, area, chance))
        for number, (title, area) in enumerate(CHORES)
    ]
    act_out([*history, *((now - ago, line(lead)) for line, ago in (_STORYLINES | NIGHT).items())])
    lead("queue test", may_fail=True)
    lead("pack refresh")


def _chore(lead: Agent, title: str, area: str, chance: Random) -> Storyline:
    """Act out ordinary work, from a new task to its close. The demo's history is made of it."""
    role = _ROLES.get(area, "backend")
    reviewer = Agent("security" if area == "auth" else "reviewer", lead.folder)
    kind = "bug" if title.startswith("Fix") else "task"
    task = lead(
        f"add --kind {kind} --role {role} --tag {area} --target-paths shop/features/ "
        f"--review-domains {reviewer.role} --priority {chance.choice([1, 2, 2, 3])}",
        *("--title", title, "--acceptance", "A test covers it", "--acceptance", "The suite passes"),
    )["id"]
    yield chance.uniform(1, 40) * HOUR
    worker = lead.branch_off(role, branch := f"{area}/{task.lower()}")
    worker(f"claim {task}")
    yield chance.uniform(1, 14) * HOUR
    module = f"shop/features/{area}_{task.lower().replace('-', '')}.py"
    if chance.random() < 0.3:
        worker.commit(f"Begin to {title[0].lower()}{title[1:]}", {module: "ENABLED = Ture\n"})
        worker(f"check {task}", may_fail=True)
        yield chance.uniform(20, 90) * MINUTE
    code = f'"""{title}."""\n\nENABLED = True\n'

    for verdict in ["changes"] * (chance.random() < 0.25) + ["approve"]:
        worker.commit(title, {module: code})
        code += "LIMIT = 100\n"
        worker(f"check {task}")
        worker(f"route review {task}")
        tell = f"record notification {task} --domain {reviewer.role} --provider codex --state"
        yield chance.uniform(2, 30) * MINUTE
        if chance.random() < 0.15:
            lead(f"{tell} notification_failed --reason 'The thread had ended.'")
            yield chance.uniform(1, 3) * HOUR
        lead(f"{tell} thread_steered")
        yield chance.uniform(0.3, 16 if area == "auth" else 6) * HOUR
        reason = chance.choice(_FINDINGS) if verdict == "changes" else "Does what it says."
        reviewer(
            f"record review {task} --reviewer {reviewer.role} --verdict {verdict} --reason", reason
        )
        yield chance.uniform(10, 90) * MINUTE

    handback = worker(
        f"record completion-handback {task} --to coordinator --completion-state merge-ready "
        "--next-action 'Merge it, and close the task.'"
    )["handoff_id"]
    yield chance.uniform(5, 60) * MINUTE
    lead(
        f"record notification {task} --domain coordinator --state thread_steered "
        f"--handoff-id {handback}"
    )
    lead.git("merge", "--no-ff", "--message", f"{title} ({task})", branch)
    lead.git("worktree", "remove", str(worker.folder))
    lead.git("branch", "--delete", branch)
    lead("sync")


def _plan_the_work(lead: Agent) -> Storyline:
    lead(
        "add CHK --title 'Checkout rewrite' --kind epic --track checkout --priority 1 "
        "--acceptance 'A customer can pay and gets a receipt' --notes",
        "The old checkout charges before it reserves stock, so it can sell what is not there.",
    )
    part = "--parent CHK --track checkout --role"
    lead(
        f"add CHK-1 {part} backend --title 'Charge cards through the new gateway' --priority 0 "
        "--target-paths 'shop/payments/**' --target-paths 'tests/**' "
        "--must-not-touch 'shop/auth/**' "
        "--review-domains reviewer --risk-level high --tag payments "
        "--acceptance 'A retried request charges once' --acceptance 'No card number is logged' "
        "--notes",
        "Every charge carries the **order id** as its idempotency key.\n\n"
        "- A timeout is retried twice.\n- A decline is final, and leaves no order.",
    )
    lead(
        f"add CHK-2 {part} backend --title 'Apply discount codes to the basket' --tag basket "
        "--target-paths shop/basket.py --target-paths 'tests/**' --must-not-touch 'shop/auth/**' "
        "--acceptance 'A code takes a percentage off' --acceptance 'A total is never negative'"
    )
    lead(
        f"add CHK-3 {part} frontend --title 'Show VAT on each line' --tag basket "
        "--target-paths shop/basket.py --acceptance 'The lines add up to the invoice'"
    )
    lead(f"add CHK-4 {part} backend --title 'Email a receipt' --dependencies CHK-1 --tag payments")
    lead(
        f"add CHK-5 {part} backend --title 'Refund an order' --dependencies CHK-1,CHK-4 "
        "--priority 3"
    )
    lead(f"add CHK-6 {part} frontend --title 'Check out as a guest' --priority 1 --tag ui")
    lead("add ACC --title 'Safer accounts' --kind epic --track accounts")
    part = "--parent ACC --track accounts --tag auth --role"
    lead(
        f"add ACC-1 {part} backend --title 'Rate-limit sign-in' --priority 1 "
        "--target-paths 'shop/auth/**' --acceptance 'The sixth try in a minute is refused'"
    )
    lead(f"add ACC-2 {part} backend --title 'Erase closed accounts' --review-domains legal")
    lead(f"add ACC-3 {part} backend --title 'Rotate session keys' --review-domains ops")
    lead(f"add ACC-4 {part} frontend --title 'Sign in with a passkey' --review-domains security")
    lead(
        "memory update --track accounts --title 'Safer accounts' --owner security --review-by 9d "
        "--purpose 'Make a stolen email address useless by itself.' "
        "--current-objective 'Slow down guessing.' "
        "--decision 'No passwords: links and passkeys only.' "
        "--open-question 'How long must closed accounts be kept?' --next-action 'Ship ACC-1.'"
    )
    yield 3 * DAY
    for title in [
        "Suggest related parts",
        "Translate the shop into Dutch",
        "Show tide times for collection",
    ]:
        lead("add --role frontend --priority 3 --tag ui --title", title)
    lead("recipe extract --task T-2 --name auth-change --input 'endpoint={{endpoint}}' "
         "--forbidden-action 'Do not log what a customer typed' "
         "--closeout-rule 'Hand back to the coordinator'")  # fmt: skip
    lead("recipe extract --task T-6 --name pricing-fix --input 'order={{order}}' "
         "--forbidden-action 'Do not change stored orders'")  # fmt: skip


def _stale_review(lead: Agent) -> Storyline:
    agent = _start(lead, "backend", "feat/payments", "CHK-1", "Move charging to the new gateway.")
    yield 3 * HOUR
    agent.git("rm", payments.OLD_TERMINAL)
    agent.commit("Charge through the new gateway", payments.FIRST_ROUND)
    agent("submit --summary 'Cards go through the gateway, with up to three attempts.'")
    yield 2 * HOUR
    comments = [word for finding in payments.FINDINGS.items() for word in ("--at", *finding)]
    Agent("reviewer", lead.folder)("review CHK-1 --changes -m 'Retries are not safe.'", *comments)
    yield 2 * HOUR
    agent("next")
    agent.commit("Send the same key on every attempt", payments.SECOND_ROUND)
    summary = (
        "Every attempt now sends the order's id as its key, and a test shows it. There is no "
        "pause between attempts, since each has already waited ten seconds."
    )
    evidence = agent("submit --summary", summary)["checks"][0]["evidence_id"]
    yield 10 * MINUTE
    _told(lead, "CHK-1", "reviewer")
    _told(lead, "CHK-1", "security")
    lead(
        "memory update --track checkout --title 'Checkout rewrite' --owner coordinator "
        "--review-by 14d "
        "--purpose 'Never sell what is not in stock.' "
        "--current-objective 'Take a first real payment.' "
        "--active-scope 'The basket and payments.' --decision 'Money is whole cents.' "
        "--decision 'The order id is the idempotency key.' "
        "--blocker 'Security has yet to review CHK-1.' "
        f"--next-action 'Merge CHK-1, then start receipts.' --source-evidence-id {evidence}"
    )
    yield 27 * HOUR
    lead("record notification CHK-1 --domain security --state notification_failed --provider codex "
         "--reason 'The thread had ended.'")  # fmt: skip


def _changes_requested(lead: Agent) -> Storyline:
    agent = _start(lead, "frontend", "feat/vat", "CHK-3", "Show VAT per line, not per order.")
    yield 6 * HOUR
    basket = BASKET.replace("(lines)", "(lines, vat=0)").replace(
        "price * count", "price * count * (100 + vat) // 100"
    )
    agent.commit("Add VAT to each line", {"shop/basket.py": basket})
    agent("check CHK-3")
    agent("route review CHK-3")
    _told(lead, "CHK-3", "reviewer")
    yield 9 * HOUR
    _review(
        lead, "CHK-3", "reviewer", "changes", "This rounds down. The invoice rounds half to even."
    )


def _conflict_and_drift(lead: Agent) -> Storyline:
    agent = _start(lead, "backend", "feat/discounts", "CHK-2", "Percentage discount codes.")
    yield 2 * HOUR
    basket = BASKET.replace("(lines)", "(lines, off=10)").replace(
        "in lines)", "in lines) * (100 - off) // 100"
    )
    agent.commit("Take a discount off the total", {"shop/basket.py": basket})
    agent("check CHK-2", may_fail=True)
    yield 90 * MINUTE
    files = {"shop/auth/sessions.py": "LIFETIME_HOURS = 72\n", "docs/discounts.md": "# Discounts\n"}
    agent.commit("Keep a code for the whole session", files)
    agent(
        "checkpoint record CHK-2 --summary 'Codes apply. The default discount still breaks a test.'"
    )
    agent("record handoff CHK-2 --to coordinator --payload 'Codes cannot be combined yet.'")


def _reviews_complete(lead: Agent) -> Storyline:
    agent = _start(lead, "backend", "feat/sign-in-limit", "ACC-1", "Slow down guessing.")
    yield 4 * HOUR
    agent.commit("Limit sign-in attempts", {"shop/auth/limits.py": "TRIES_PER_MINUTE = 5\n"})
    agent("check ACC-1")
    agent("route review ACC-1")
    _told(lead, "ACC-1", "security")
    yield 3 * HOUR
    _review(lead, "ACC-1", "security", "approve", "Counted per account and per address. Good.")


def _reviewers_not_reached(lead: Agent) -> Storyline:
    agents = {}
    for task, (role, name, code) in {
        "ACC-4": ("frontend", "passkeys", 'ALGORITHMS = ["ES256"]\n'),
        "ACC-2": ("backend", "erasure", "KEEP_CLOSED_DAYS = 30\n"),
        "ACC-3": ("backend", "rotation", "ROTATE_KEY_DAYS = 7\n"),
    }.items():
        agents[task] = agent = lead.branch_off(role, f"feat/{name}")
        agent.commit(agent(f"claim {task}")["title"], {f"shop/accounts/{name}.py": code})
        agent(f"check {task}")
    yield 6 * HOUR
    # This one turns stale two minutes after the demo starts, with nobody writing anything.
    agents["ACC-4"]("route review ACC-4")
    lead("record notification ACC-4 --domain security --state sent --provider codex")
    yield 17 * HOUR
    agents["ACC-2"]("route review ACC-2")
    yield 4 * HOUR
    agents["ACC-3"]("route review ACC-3")
    lead("record notification ACC-3 --domain ops --state notification_failed --provider tmux "
         "--reason pane_not_found")  # fmt: skip


def _lost_handback(lead: Agent) -> Storyline:
    ops = Agent("ops", lead.folder)
    lead(
        "add OPS-1 --title 'Move orders to the new database' --role ops --risk-level high "
        "--tag infra"
    )
    ops("claim OPS-1")
    for phase in ("packet-prepared", "gate-authorized", "gate-running"):
        ops(f"live-window record OPS-1 --phase {phase}")
        yield 2 * HOUR
    handback = (
        "record completion-handback OPS-1 --to coordinator --approval-boundary 'A rehearsal only'"
    )
    old = ops(
        f"{handback} --completion-state monitor-completed --next-action 'Book the real move.'"
    )
    yield 3 * HOUR
    new = ops(
        f"{handback} --completion-state blocked-with-follow-up --evidence docs/rehearsal.md "
        "--state sent --provider codex "
        "--next-action 'Decide whether 40 minutes offline is acceptable.'"
    )
    ops(
        f"record completion-handback-supersede OPS-1 --handoff-id {old['id']} "
        f"--replacement-handoff-id {new['id']} --reason 'The rehearsal took longer than planned.'"
    )
    ops("set-status OPS-1 blocked --reason 'It needs a decision on downtime.'")


def _closeout_and_wait(lead: Agent) -> Storyline:
    ops = Agent("ops", lead.folder)
    lead("add OPS-2 --title 'Release 2.4' --role ops --priority 1 --tag infra")
    ops("claim OPS-2")
    ops("live-window record OPS-2 --phase gate-running")
    yield 2 * HOUR
    ops("live-window record OPS-2 --phase closeout --next-action 'Widen the canary, or roll back.'")
    ops("wait add --task OPS-2 --kind ci --on 'The soak test on staging.' --deadline 6h")


def _abandoned_claim(lead: Agent) -> Storyline:
    task = lead("add --title 'Speed up the category page' --role frontend --tag ui")["id"]
    agent = Agent("frontend", lead.folder)
    agent(f"claim {task}")
    yield 1 * HOUR
    agent(f"checkpoint record {task} --summary 'Profiling the price lookups.' --target-close-by 8h")


def _start(lead: Agent, role: str, branch: str, task: str, intent: str) -> Agent:
    agent = lead.branch_off(role, branch)
    lane = agent(f"claim {task}")["lane"]
    agent(f"lane set {lane} --intent", intent)
    agent(f"session upsert --role {role} --lane {lane} --task-id {task} --provider claude")
    return agent


def _told(lead: Agent, task: str, domain: str) -> None:
    lead(f"record notification {task} --domain {domain} --state thread_steered --provider codex")


def _review(lead: Agent, task: str, role: str, verdict: str, reason: str) -> None:
    Agent(role, lead.folder)(
        f"record review {task} --reviewer {role} --verdict {verdict} --reason", reason
    )


# Each storyline, and how long ago it began.
_STORYLINES: dict[Callable[[Agent], Storyline], timedelta] = {
    _plan_the_work: 11 * DAY,
    _lost_handback: 40 * HOUR,
    _stale_review: 38 * HOUR,
    _reviewers_not_reached: 30 * HOUR - 2 * MINUTE,
    _changes_requested: 20 * HOUR,
    _abandoned_claim: 17 * HOUR,
    _reviews_complete: 8 * HOUR,
    _conflict_and_drift: 4 * HOUR,
    _closeout_and_wait: 3 * HOUR,
    pricing.three_changes: 2 * HOUR,
}
