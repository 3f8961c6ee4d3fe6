"""The story of format 1: tasks, facts, messages, waits and memory."""

CONFIG = """
[[review_routes]]
match = "pay/**"
reviewer = "security"

[review_domain_aliases]
appsec = "security"

[[provider_targets]]
domain = "security"
provider = "codex"
type = "thread"
target = "security-reviews"

[[external_notifiers]]
name = "journal"
type = "log"
mode = "send"
target_env = "JOURNAL"
domains = ["security"]
rate_limit_per_minute = 30
"""

STORY = r"""
add --title Checkout --kind epic --tag web,api --track pay --notes "Ünï 漢 \N	'q' %s {{x}}"
add --title "Take cards" --parent T-1 --role builder --priority 1 --sequence 3 --track pay
    --acceptance "A declined card says why" --source-paths docs/ --target-paths pay/
    --must-not-touch db/ --risk-level high --external-ref https://example.com/PAY-2
add b_3.x --title Refunds --depends-on T-2 --review-domains reviewer
add --title "Dropped idea"
set-status T-3 cancelled --reason "Not needed"
session start --role builder --id s1 --provider codex --task-id T-2
claim T-2 --as builder --session s1
lane set cards --intent "Card payments" --feature T-1
update T-2 --append-notes "Use the sandbox." --tag cards --reason Scoping
packet context T-2 --goal "Charge a card" --owned pay/cards.py --must-not-touch auth/ --record
record evidence T-2 --command-text "make e2e" --result fail --duration-seconds 0.1
    --artifact e2e.log --artifact-type log --notes "Timed out" --regression-pack checkout
record evidence-retract T-2 --evidence-id {evidence} --reason "Wrong branch"
record evidence T-2 --command-text "make lint" --result pass
run T-2 --as builder -- true
checkpoint record T-2 --summary "Half way" --target-close-by 2h --artifact notes.md
record handoff T-2 --to coordinator --payload "May I touch auth/?" --lift-boundary
inbox
route review T-2 --as builder
coordinator tick --send
notify send --notifier journal --task T-2 --domain security
record review T-2 --reviewer security --verdict changes --reason "Log no card number"
record review T-2 --reviewer security --domain appsec --verdict approve
record completion-handback T-2 --to coordinator --next-action "Merge it" --evidence closeout.md
    --approval-boundary "The code only" --completion-state merge-ready
set-status T-2 blocked --reason "Waits for the gateway"
record completion-handback-supersede T-2 --handoff-id {completion-handback} --reason Blocked
    --evidence supersede.md
record completion-handback T-2 --to coordinator --next-action Announce --state thread_steered
set-status T-2 done --commit HEAD
recipe extract --task T-2 --name cards --input "A sandbox key" --closeout-rule "Tell support"
claim b_3.x --as builder
route review b_3.x
record notification b_3.x --domain reviewer --state notification_failed --reason "No thread"
record completion-handback b_3.x --to coordinator --next-action "Find a reviewer"
wait add --task b_3.x --on "The nightly build" --deadline 1h --action "Read its log"
wait ack {wait} --reason Passed
wait add --task b_3.x --on "The bank's answer"
live-window record b_3.x --phase closeout --next-owner coordinator --next-action Decide
memory update --track pay --title Payments --purpose "Get paid" --owner builder --review-by 14d
    --decision "Whole cents" --next-action Refunds --source-review-id {review}
memory append --track pay --open-question "Partial refunds?" --blocker "No bank access"
memory disposition --track pay --state promote --reason Settled --promotion-target docs/pay.md
pack refresh
session upsert --role reviewer --id s2
session end s2
"""

READS = [
    "list --status all",
    *(f"task-detail {task}" for task in ("T-1", "T-2", "T-3", "b_3.x")),
    "search sandbox",
    "wait list --all",
    "lane list --all",
    "session status --all",
    "session context s1",
    "memory show --track pay",
    "memory history --track pay",
    "notify notifiers",
    "recipe render --recipe cards --task b_3.x",
]


def tell(stage):
    stage.repo.commit({"README.md": "# Shop\n"}, "Start")
    stage.run("init --role coordinator,builder,reviewer,security")
    stage.config.write_text(stage.config.read_text() + CONFIG)
    stage.repo.commit(message="Add Fairway")
    take_cards(stage)


def take_cards(stage):
    stage.repo.git("checkout", "-b", "cards")
    stage.repo.commit({"pay/cards.py": "LIMIT = 1\n"}, "Take cards")
    stage.run(STORY)
