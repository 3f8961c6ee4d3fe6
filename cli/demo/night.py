"""The sample project's last night, which leaves its coordinator with things to decide."""

from collections.abc import Callable
from datetime import timedelta

from cli.demo.project import BASKET
from cli.demo.stage import DAY, HOUR, MINUTE, Agent, Storyline
from tasks.actions.sessions import report_activity
from tasks.models.agents import Activity
from tasks.workspace.actors import Actor
from tasks.workspace.current import working_in


def _at_a_prompt(lead: Agent) -> Storyline:
    agent = _start(lead, "frontend", "SHIP-11", "Draw the delivery zones on a map")
    with working_in(agent.folder):  # as its client's hook would
        report_activity(
            Actor(agent.role), "claude-sample", Activity.WAITING, provider="claude", pane=None
        )
    yield from ()


def _out_of_usage(lead: Agent) -> Storyline:
    agent = _start(lead, "ops", "SHIP-21", "Print customs forms")
    with working_in(agent.folder):
        report_activity(
            Actor(agent.role),
            "claude-limited",
            Activity.IDLE,
            provider="claude",
            pane=None,
            error="rate_limit",
        )
    yield from ()


def _questions(lead: Agent) -> Storyline:
    agent = _start(lead, "backend", "SHIP-1", "Quote delivery to the islands")
    first = agent("ask SHIP-1 'Do we deliver by ferry as well as by air?'")["id"]
    yield 40 * MINUTE
    lead(f"answer {first} 'By ferry only. Air freight will not take flares.'")
    yield 5 * HOUR
    agent(
        "ask SHIP-1 'The ferry surcharge can be per order or per parcel. Which should it be?' "
        "--option 'Per order' --option 'Per parcel'"
    )
    agent("set-status SHIP-1 blocked --reason 'It needs the answer about the surcharge.'")


def _approved_and_left(lead: Agent) -> Storyline:
    agent = _start(lead, "frontend", "SHIP-2", "Show the tracking link on an order")
    yield 2 * HOUR
    _submit(agent, "SHIP-2", {"shop/tracking.py": 'LINK = "https://example.com/track/{}"\n'})
    yield 1 * HOUR
    _approve(lead, "SHIP-2", "Reads well. The link could open in a new tab, some other day.")
    signature = lead("show SHIP-2")["review_signature"]
    lead(
        "record notification SHIP-2 --domain coordinator --state acknowledged --signature",
        signature,
    )


def _overtaken_by_main(lead: Agent) -> Storyline:
    agent = _start(lead, "backend", "SHIP-3", "Say that prices leave out delivery")
    yield 1 * HOUR
    _submit(agent, "SHIP-3", {"shop/basket.py": BASKET.replace("cents.", "cents, less delivery.")})
    lead("record notification SHIP-3 --domain reviewer --state thread_steered --provider codex")
    yield 2 * HOUR
    lead.commit("Name the currency", {"shop/basket.py": BASKET.replace("cents.", "euro cents.")})
    lead("sync")


def _merged_in_a_hurry(lead: Agent) -> Storyline:
    agent = _start(lead, "ops", "SHIP-4", "Fix labels that print blank")
    yield 30 * MINUTE
    agent.commit("Send labels at 300 dpi", {"shop/labels.py": "DPI = 300\n"})
    lead.git("merge", "--no-ff", "--message", "Fix blank labels", "ship/ship-4")
    lead("sync")


def _closed_before_its_merge(lead: Agent) -> Storyline:
    agent = _start(lead, "backend", "SHIP-5", "Round parcel weights up")
    yield 1 * HOUR
    _submit(agent, "SHIP-5", {"shop/weights.py": "STEP_GRAMS = 100\n"})
    _approve(lead, "SHIP-5", "Matches the carrier's table.")
    lead("set-status SHIP-5 done --override --reason 'It goes out with release 2.4.'")


def _taken_back(lead: Agent) -> Storyline:
    agent = _start(lead, "backend", "SHIP-12", "Send small parcels by letter post")
    yield 1 * HOUR
    _submit(agent, "SHIP-12", {"shop/letters.py": "LIMIT_GRAMS = 500\n"})
    _approve(lead, "SHIP-12", "The limit is the post office's.")
    lead.git("merge", "--no-ff", "--message", "Send small parcels as letters", "ship/ship-12")
    lead("sync")
    lead.git("revert", "--no-commit", "--mainline", "1", "HEAD")
    lead.git("commit", "--message", "Letters cannot be tracked, so take this back")
    lead("sync")


def _changed_after_its_approval(lead: Agent) -> Storyline:
    agent = _start(lead, "frontend", "SHIP-13", "Let a buyer pick a delivery day")
    yield 1 * HOUR
    _submit(agent, "SHIP-13", {"shop/days.py": "DAYS_AHEAD = 14\n"})
    _approve(lead, "SHIP-13", "Two weeks is what the carrier allows.")
    yield 20 * MINUTE
    agent.commit("Offer a month", {"shop/days.py": "DAYS_AHEAD = 30\n"})
    lead("sync")


def _rejected(lead: Agent) -> Storyline:
    agent = _start(lead, "backend", "SHIP-20", "Estimate the day of arrival")
    yield 1 * HOUR
    _submit(agent, "SHIP-20", {"shop/arrival.py": "DAYS_IN_TRANSIT = 2\n"})
    Agent("reviewer", lead.folder)(
        "review SHIP-20 --reject -m 'A fixed guess will mislead. The carrier gives a date.'"
    )


def _loose_ends(lead: Agent) -> Storyline:
    lead("add SHIP-6 --title 'Sign with a courier for same-day delivery' --role ops")
    lead("add SHIP-7 --title 'Offer same-day delivery' --role frontend --dependencies SHIP-6")
    lead("add SHIP-8 --title 'Renew the customs licence' --role ops --priority 1 --due 2d")
    lead("add SHIP-9 --title 'Check the returns address' --role ops")
    lead("add SHIP-10 --title 'Raise prices for next season' --role backend --defer-until 30d")
    lead("add PACK --title 'Plastic-free parcels' --acceptance 'A trial parcel arrives dry'")
    lead("add PACK-1 --title 'Order paper tape' --role ops --parent PACK")
    yield 3 * DAY - 5 * HOUR
    lead("set-status PACK-1 done")
    lead("set-status SHIP-6 cancelled --reason 'No courier covers the harbour.'")
    lead("set-status SHIP-9 in_progress")


def _start(lead: Agent, role: str, task: str, title: str) -> Agent:
    lead(f"add {task} --role {role} --tag shipping --title", title)
    agent = lead.branch_off(role, f"ship/{task.lower()}")
    agent(f"claim {task}")
    return agent


def _submit(agent: Agent, task: str, files: dict[str, str]) -> None:
    agent.commit(agent(f"show {task}")["task"]["title"], files)
    agent(f"check {task}")
    agent(f"route review {task}")


def _approve(lead: Agent, task: str, comment: str) -> None:
    Agent("reviewer", lead.folder)(f"record review {task} --verdict approve --reason", comment)


# Each storyline, and how long ago it began.
NIGHT: dict[Callable[[Agent], Storyline], timedelta] = {
    _loose_ends: 3 * DAY,
    _taken_back: 11 * HOUR,
    _approved_and_left: 10 * HOUR,
    _closed_before_its_merge: 9 * HOUR,
    _rejected: 8 * HOUR,
    _at_a_prompt: 12 * MINUTE,
    _out_of_usage: 50 * MINUTE,
    _questions: 7 * HOUR,
    _overtaken_by_main: 6 * HOUR,
    _merged_in_a_hurry: 5 * HOUR,
    _changed_after_its_approval: 4 * HOUR,
}
