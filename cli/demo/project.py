"""The sample project's repository and config."""

from cli.demo import payments, pricing
from cli.demo.stage import Agent
from tasks.core.files import write_file

CONFIG = """\
[fairway]
project_name = "Harbour shop (sample data)"

[[checks]]
name = "tests"
run = "python3 -B -m tests"
timeout = "2m"

[[checks]]
name = "pricing"
run = "python3 -B -m pricing.tests"
paths = ["pricing/**"]
junit = "build/pricing.xml"
tests = ["pricing/tests/**"]

[worktrees]
root = ".worktrees"

[[roles]]
name = "coordinator"
[[roles]]
name = "builder"
[[roles]]
name = "backend"
[[roles]]
name = "frontend"
[[roles]]
name = "ops"
[[roles]]
name = "reviewer"
[[roles]]
name = "security"

[[review_routes]]
match = "shop/auth/**"
reviewer = "security"

[[review_routes]]
match = "shop/payments/**"
reviewer = "security"

[[provider_targets]]
domain = "security"
provider = "codex"
type = "thread"
target = "security-reviews"

[[provider_targets]]
domain = "ops"
provider = "claude"
type = "tmux"
target = "harbour-sample:ops"
"""

BASKET = '''\
"""Prices are whole cents."""


def total(lines):
    return sum(price * count for price, count in lines)
'''

FILES = {
    ".gitignore": "/.worktrees/\n/build/\n__pycache__/\n",
    "README.md": (
        "# Harbour shop\n\nA small web shop for a ship chandler. This is sample data.\n\n"
        "## Architecture\n\n`shop/basket.py` prices an order, `shop/payments/` charges for it, "
        "and\n"
        "`shop/auth/` knows who is buying. Nothing imports `shop/payments/` but the checkout.\n"
    ),
    "AGENTS.md": (
        "# Conventions\n\n- Money is whole cents, never a float.\n"
        "- Take work with `fairway next`, and hand it in with `fairway submit`.\n"
        "- Changes under `shop/auth/` and `shop/payments/` need a security review.\n"
    ),
    "shop/__init__.py": "",
    "shop/basket.py": BASKET,
    "shop/auth/sessions.py": "LIFETIME_HOURS = 12\n",
    "shop/payments/__init__.py": "",
    **payments.BEFORE,
    **pricing.FILES,
    "tests/__init__.py": "",
    "tests/__main__.py": (
        '"""Runs every test."""\n\nimport unittest\n\n'
        'unittest.main(module=None, argv=["tests", "discover"])\n'
    ),
    "shop/features/__init__.py": "",
    "tests/test_features.py": (
        "import importlib\nimport pkgutil\nimport unittest\n\nfrom shop import features\n\n\n"
        "class FeatureTest(unittest.TestCase):\n    def test_each_is_enabled(self):\n"
        '        for found in pkgutil.iter_modules(features.__path__, "shop.features."):\n'
        "            self.assertTrue(importlib.import_module(found.name).ENABLED)\n"
    ),
    "tests/test_basket.py": (
        "import unittest\n\nfrom shop.basket import total\n\n\n"
        "class BasketTest(unittest.TestCase):\n    def test_total(self):\n"
        "        self.assertEqual(total([(250, 2), (100, 1)]), 600)\n"
    ),
    ".fairway/regression-packs.yaml": """\
version: 1
packs:
  - id: checkout
    title: From basket to receipt
    owner: backend
    target_environments: [ci, staging]
    blocking: {ci: true, staging: false}
    required_seed_data: [One product in stock, A test card]
    lowest_reliable_layer: unit
    required_proof: [A basket is charged exactly once, A declined card leaves no order]
    artifact_requirements: [The test log]
    current_automation: [tests/test_basket.py]
    gaps: [Nothing covers a gateway timeout]
""",
}


def create_project(lead: Agent, config: str = CONFIG) -> None:
    lead.folder.mkdir(parents=True, exist_ok=True)
    lead.git("init", "--initial-branch", "main")
    write_file(lead.folder / ".fairway" / "config.toml", config)
    lead("init")
    lead.commit("Start the shop", FILES)
