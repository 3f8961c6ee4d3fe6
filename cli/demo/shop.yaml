# The sample repository before its night: each file's path, and its text.

.fairway/config.toml: |
  roles = [{ name = "backend" }, { name = "frontend" }, { name = "reviewer" }, { name = "security" }]

  [fairway]
  project_name = "Demo: made-up agents and costs"

  [[checks]]
  name = "tests"
  run = "./run-tests"
  junit = "build/junit.xml"
  tests = ["tests/**"]

  [[review_routes]]
  match = "shop/gateway.py"
  reviewer = "security"

  [worktrees]
  root = ".worktrees"

  [crew]
  budget_usd = 12

  [[crew.agents]]
  role = "backend"
  run = "./made-up-agent backend"
  count = 2

  [[crew.agents]]
  role = "frontend"
  run = "./made-up-agent frontend"

  [[crew.agents]]
  role = "reviewer"
  run = "./made-up-agent review"

  [[crew.agents]]
  role = "security"
  run = "./made-up-agent review"

plan.yaml: |
  - id: SHOP
    title: Open the harbour shop online
    kind: epic
    notes: A ship chandler's first web shop, with a catalogue, a checkout and delivery.

  - {id: CAT-1, parent: SHOP, track: catalogue, role: frontend,
     title: List products by category,
     target_paths: [shop/listing.py, tests/test_listing.py],
     acceptance: [Each category's products are in alphabetical order]}
  - {id: CAT-2, parent: SHOP, track: catalogue, role: frontend, depends_on: [CAT-1],
     title: Search by part number,
     target_paths: [shop/search.py, tests/test_search.py],
     acceptance: [Case and dashes do not matter]}
  - {id: CAT-3, parent: SHOP, track: catalogue, role: frontend, depends_on: [CAT-1, PAY-1],
     title: Say when a part is nearly sold out,
     target_paths: [shop/badges.py, tests/test_badges.py],
     acceptance: [The last three of a part are counted out]}
  - {id: CAT-4, parent: SHOP, track: catalogue, role: backend, priority: 3,
     title: Take a tenth off large tins of paint,
     target_paths: [shop/paint.py, tests/test_paint.py],
     acceptance: [Five litres or more cost a tenth less, Smaller tins cost what they did]}

  - {id: PAY-1, parent: SHOP, track: checkout, role: backend, priority: 1,
     title: Reserve stock for an order,
     target_paths: [shop/stock.py, tests/test_stock.py],
     acceptance: [An order that cannot be filled reserves nothing]}
  - {id: PAY-2, parent: SHOP, track: checkout, role: backend, priority: 1, depends_on: [PAY-1],
     title: Charge cards through the gateway,
     target_paths: [shop/gateway.py, shop/checkout.py, tests/test_checkout.py],
     acceptance: [A retried request charges once, A decline is final]}
  - {id: PAY-3, parent: SHOP, track: checkout, role: frontend,
     title: Show VAT on each line,
     target_paths: [shop/vat.py, tests/test_vat.py],
     acceptance: [VAT is rounded to the nearest cent]}
  - {id: PAY-4, parent: SHOP, track: checkout, role: backend, depends_on: [PAY-2, PAY-3],
     title: Email a receipt,
     target_paths: [shop/receipt.py, tests/test_receipt.py],
     acceptance: [It has the total and its VAT]}
  - {id: PAY-5, parent: SHOP, track: checkout, role: backend, depends_on: [PAY-2],
     title: Refund an order,
     target_paths: [shop/refunds.py, tests/test_refunds.py],
     acceptance: [No order is refunded twice]}

  - {id: SHIP-1, parent: SHOP, track: delivery, role: backend, priority: 1,
     title: Quote delivery by weight,
     target_paths: [shop/delivery.py, tests/test_delivery.py],
     acceptance: [A parcel is charged by each kilogram that it has begun]}
  - {id: SHIP-2, parent: SHOP, track: delivery, role: backend, depends_on: [SHIP-1],
     title: Deliver to the islands by ferry,
     target_paths: [shop/ferry.py, tests/test_ferry.py],
     acceptance: [A quote for the islands includes the ferry's surcharge]}
  - {id: SHIP-3, parent: SHOP, track: delivery, role: frontend, depends_on: [SHIP-2, PAY-3],
     title: Show the price of delivery in the basket,
     target_paths: [shop/summary.py, tests/test_summary.py],
     acceptance: [The basket shows what will be charged]}

.gitignore: |
  /.worktrees/
  /build/
  __pycache__/

README.md: |
  # Harbour shop

  A small web shop for a ship chandler. It is the sample project of Fairway's demo.

  ## Architecture

  `shop/basket.py` prices an order, and `shop/checkout.py` takes the payment. Only the checkout
  imports the gateway.

AGENTS.md: |
  # Conventions

  - Money is whole cents, never a float.
  - `./run-tests` runs every test.

shop/__init__.py: ""

shop/basket.py: |
  """Prices are whole cents."""


  def total(lines):
      return sum(price * count for price, count in lines)

shop/checkout.py: |
  """From a basket to a paid order."""

  from dataclasses import dataclass

  from shop.basket import total


  @dataclass
  class Order:
      id: str
      lines: list[tuple[int, int]]
      status: str = "new"

      @property
      def cents(self):
          return total(self.lines)


  def pay(order, card, terminal):
      """Charge the card, and mark the order as paid."""
      receipt = terminal.swipe(card, order.cents)
      order.status = "paid"
      return receipt

shop/paint.py: |
  def price(litres):
      return 1900 * litres

tests/test_basket.py: |
  from shop.basket import total


  def test_total():
      assert total([(250, 2), (100, 1)]) == 600

tests/test_paint.py: |
  from shop.paint import price


  def test_a_small_tin_has_the_full_price():
      assert price(2) == 3800

tests/__main__.py: |
  """Runs every test, and writes a JUnit report."""

  import runpy
  import traceback
  from pathlib import Path
  from unittest import SkipTest
  from xml.etree.ElementTree import Element, ElementTree, SubElement

  suite = Element("testsuite")
  for file in sorted(Path("tests").glob("test_*.py")):
      try:
          found = runpy.run_path(str(file))
      except ImportError:
          traceback.print_exc()
          SubElement(SubElement(suite, "testcase", name=file.stem), "error")
          continue
      for name in [name for name in found if name.startswith("test_")]:
          case = SubElement(suite, "testcase", classname=file.stem, name=name)
          try:
              found[name]()
          except SkipTest:
              SubElement(case, "skipped")
          except Exception:
              traceback.print_exc()
              SubElement(case, "failure")
  Path("build").mkdir(exist_ok=True)
  ElementTree(suite).write("build/junit.xml")
  raise SystemExit(bool(suite.findall("*/failure") + suite.findall("*/error")))
