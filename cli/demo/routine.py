"""Ordinary work, from a new task to its close: the demo's history."""

from random import Random

from cli.demo.stage import HOUR, MINUTE, Agent, Storyline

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


def chore(lead: Agent, title: str, area: str, chance: Random) -> Storyline:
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
