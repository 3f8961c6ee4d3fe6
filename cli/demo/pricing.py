"""Three changes to the sample's prices: two that fail only together, and one that skips a test."""

from cli.demo.stage import HOUR, Agent, Storyline

_RUNNER = """\
import importlib
import unittest
from pathlib import Path
from xml.etree import ElementTree

suite = ElementTree.Element("testsuite", name="pricing")
for file in sorted(Path(__file__).parent.glob("test_*.py")):
    case = ElementTree.SubElement(suite, "testcase", name=file.stem)
    try:
        importlib.import_module(f"pricing.tests.{file.stem}").test()
    except unittest.SkipTest:
        ElementTree.SubElement(case, "skipped")
    except Exception as error:
        print(file.name, repr(error))
        ElementTree.SubElement(case, "failure")
Path("build").mkdir(exist_ok=True)
ElementTree.ElementTree(suite).write("build/pricing.xml")
raise SystemExit(len(suite.findall("*/failure")))
"""
_ROPE = "def price(metres):\n    return 450 * metres\n"
_TEST = "from pricing import {0}\n\n\ndef test():\n    assert {0}.{1}\n"
_PAINT_TEST = _TEST.format("paint", "price(2) == 3800")

FILES = {
    "pricing/__init__.py": "",
    "pricing/rope.py": _ROPE,
    "pricing/paint.py": "def price(litres):\n    return 1900 * litres\n",
    "pricing/tests/__init__.py": "",
    "pricing/tests/__main__.py": _RUNNER,
    "pricing/tests/test_rope.py": _TEST.format("rope", "price(10) == 4500"),
    "pricing/tests/test_paint.py": _PAINT_TEST,
}
_CHANGES = {
    "Price rope by its thickness": {
        "pricing/rope.py": "def price(metres, mm):\n    return 45 * mm * metres\n",
        "pricing/tests/test_rope.py": _TEST.format("rope", "price(10, 12) == 5400"),
    },
    "Sell a mooring kit": {
        "pricing/kits.py": "from pricing import rope\n\n\n"
        "def mooring():\n    return rope.price(20) + 2500\n",
        "pricing/tests/test_kits.py": _TEST.format("kits", "mooring() == 11500"),
    },
    "Take a tenth off large tins of paint": {
        "pricing/paint.py": "def price(litres):\n"
        "    return (1710 if litres >= 2 else 1900) * litres\n",
        "pricing/tests/test_paint.py": "import unittest\n\n"
        + _PAINT_TEST.replace("    assert", '    raise unittest.SkipTest("Flaky")\n    assert'),
    },
}


def three_changes(lead: Agent) -> Storyline:
    reviewer = Agent("reviewer", lead.folder)
    for number, (title, files) in enumerate(_CHANGES.items(), 1):
        lead(f"add PRICE-{number} --role backend --tag pricing --title", title)
        agent = lead.branch_off("backend", f"price/{number}")
        agent(f"claim PRICE-{number}")
        agent.commit(title, files)
        agent("submit --summary", f"{title}. The checks pass.")
    yield 1 * HOUR
    for task in ("PRICE-1", "PRICE-2"):
        reviewer(f"review {task} --approve")
