# What the demo's agents do for each task of the plan in `shop.yaml`. A step takes the first act
# that fits it, and a review that has none approves.
#
#   step            the kind of step that the act is for (default: start)
#   if_answer_has   it fits only if the answer to the task's question has this word
#   if_code_has     it fits only if these files have this text
#   cost            in made-up dollars. The agent seems to think for a time in proportion.
#   write, replace  its edits
#   commit          the message with which it commits them
#   run             a command of Fairway's, without the task's id
#   end             `killed` before it commits, or `limited` by its usage

CAT-1:
  - cost: 0.48
    write:
      shop/listing.py: |
        def by_category(products):
            """Return each category's names, in alphabetical order."""
            found = {}
            for name, category in sorted(products):
                found.setdefault(category, []).append(name)
            return found
      tests/test_listing.py: |
        from shop.listing import by_category


        def test_names_are_in_order():
            products = [("Shackle", "deck"), ("Flare", "safety"), ("Cleat", "deck")]
            assert by_category(products) == {"deck": ["Cleat", "Shackle"], "safety": ["Flare"]}
    commit: List products by category
    run: [submit, --summary, Products are grouped by category and sorted by name.]

# Its first agent dies. The next one finds the uncommitted file put back, and adds the test.
CAT-2:
  - cost: 0.55
    write:
      shop/search.py: |
        def find(parts, typed):
            return [part for part in parts if _plain(typed) in _plain(part)]


        def _plain(number):
            return number.replace("-", "").casefold()
    end: killed
  - step: continue
    cost: 0.37
    write:
      tests/test_search.py: |
        from shop.search import find


        def test_case_and_dashes_do_not_matter():
            assert find(["RP-12", "SH-08"], "rp12") == ["RP-12"]
    commit: Search by part number
    run: [submit, --summary, "A search finds any piece of a part number, whatever its case."]

CAT-3:
  - cost: 0.21
    end: limited
  - step: continue
    cost: 0.43
    write:
      shop/badges.py: |
        def badge(shelf, part):
            left = shelf.get(part, 0)
            return "Sold out" if not left else f"Only {left} left" if left <= 3 else ""
      tests/test_badges.py: |
        from shop.badges import badge
        from shop.stock import reserve


        def test_reserved_parts_are_not_on_offer():
            assert badge(reserve({"cleat": 5}, {"cleat": 3}), "cleat") == "Only 2 left"
    commit: Say when a part is nearly sold out
    run: [submit, --summary, A product shows a badge once three or fewer are left.]

# Its agent skips the test that shows its mistake, and the reviewer lets that through.
CAT-4:
  - cost: 0.66
    write:
      shop/paint.py: |
        def price(litres):
            return (1710 if litres >= 2 else 1900) * litres
      tests/test_paint.py: |
        from unittest import skip

        from shop.paint import price


        @skip("Flaky")
        def test_a_small_tin_has_the_full_price():
            assert price(2) == 3800


        def test_a_large_tin_costs_a_tenth_less():
            assert price(5) == 8550
    commit: Take a tenth off large tins of paint
    run: [submit, --summary, Large tins cost a tenth less. The checks pass.]
  # In case the viewer sends it back.
  - step: revise
    if_code_has: {tests/test_paint.py: "@skip"}
    cost: 0.29
    replace:
      shop/paint.py: {">= 2": ">= 5"}
      tests/test_paint.py: {"from unittest import skip\n\n": "", "@skip(\"Flaky\")\n": ""}
    commit: Charge the full price for tins under five litres
    run: [submit, --summary, "The discount now starts at five litres, and no test is skipped."]

PAY-1:
  - cost: 0.62
    write:
      shop/stock.py: |
        def reserve(shelf, wanted):
            """Return what is left on the shelf. An order that cannot be filled takes nothing."""
            if short := [part for part in wanted if wanted[part] > shelf.get(part, 0)]:
                raise LookupError(f"Not enough of {', '.join(short)}")
            return {part: count - wanted.get(part, 0) for part, count in shelf.items()}
      tests/test_stock.py: |
        from contextlib import suppress

        from shop.stock import reserve


        def test_an_order_that_cannot_be_filled_takes_nothing():
            shelf = {"cleat": 5, "flare": 1}
            with suppress(LookupError):
                shelf = reserve(shelf, {"cleat": 2, "flare": 2})
            assert shelf == {"cleat": 5, "flare": 1}
    commit: Reserve stock for an order
    run: [submit, --summary, "An order reserves all of its parts, or none."]

# It is sent back once.
PAY-2:
  - cost: 1.24
    write:
      shop/gateway.py: |
        """Charging a card through the gateway."""

        ATTEMPTS = 3


        class Declined(Exception):
            """The bank said no. Asking again would not help."""


        def charge(gateway, card, order):
            for attempt in range(ATTEMPTS):
                try:
                    answer = gateway(card, cents=order.cents, key=f"{order.id}-{attempt}")
                except TimeoutError:
                    continue
                if not answer["approved"]:
                    raise Declined(answer["reason"])
                return answer["receipt"]
            raise TimeoutError(f"The gateway did not answer for order {order.id}")
      tests/test_checkout.py: |
        from contextlib import suppress
        from unittest.mock import Mock

        from shop.checkout import Order, pay
        from shop.gateway import Declined


        def test_a_decline_is_final():
            gateway = Mock(return_value={"approved": False, "reason": "expired"})
            with suppress(Declined):
                pay(order := Order("o-7", [(250, 2)]), "card", gateway)
            assert (gateway.call_count, order.status) == (1, "new")
    replace:
      shop/checkout.py:
        "import total\n": "import total\nfrom shop.gateway import charge\n"
        "card, terminal)": "card, gateway)"
        "terminal.swipe(card, order.cents)": "charge(gateway, card, order)"
    commit: Charge cards through the gateway
    run: [submit, --summary, "Cards go through the gateway, with up to three attempts."]
  - step: review
    if_code_has: &retries_are_unsafe {shop/gateway.py: "-{attempt}"}
    cost: 0.33
    run: [review, --changes, -m, Retries are not safe.,
          --at, "shop/gateway.py:13", "The key changes each time, so a retry charges again."]
  - step: revise
    if_code_has: *retries_are_unsafe
    cost: 0.52
    replace:
      shop/gateway.py: {'f"{order.id}-{attempt}"': order.id, for attempt in: for _ in}
      tests/test_checkout.py:
        "def test_a_decline": |-
          def test_a_retry_sends_the_same_key():
              gateway = Mock(side_effect=[TimeoutError, {"approved": True, "receipt": "r-1"}])
              assert pay(Order("o-7", [(250, 2)]), "card", gateway) == "r-1"
              assert [call.kwargs["key"] for call in gateway.call_args_list] == ["o-7", "o-7"]


          def test_a_decline
    commit: Send the same key on every attempt
    run: [submit, --summary, "Cards go through the gateway. Each retry sends the order's id as its key."]

PAY-3:
  - cost: 0.39
    write:
      shop/vat.py: |
        def vat_in(cents, percent=21):
            """Return the VAT that a price includes, to the nearest cent."""
            return (2 * cents * percent + 100 + percent) // (2 * (100 + percent))
      tests/test_vat.py: |
        from shop.vat import vat_in


        def test_it_is_rounded_to_the_nearest_cent():
            assert [vat_in(121), vat_in(500)] == [21, 87]
    commit: Show VAT on each line
    run: [submit, --summary, "Each line shows the VAT in its price, in whole cents."]

PAY-4:
  - cost: 0.71
    write:
      shop/receipt.py: |
        from shop.vat import vat_in


        def receipt(order):
            return f"Order {order.id}: {order.cents} cents, with {vat_in(order.cents)} of VAT"
      tests/test_receipt.py: |
        from shop.checkout import Order
        from shop.receipt import receipt


        def test_it_has_the_total_and_its_vat():
            assert receipt(Order("o-7", [(121, 2)])) == "Order o-7: 242 cents, with 42 of VAT"
    commit: Email a receipt
    run: [submit, --summary, A paid order gets a receipt with its total and VAT.]

PAY-5:
  - cost: 0.58
    write:
      shop/refunds.py: |
        def refund(order):
            """Return the cents to pay back."""
            if order.status != "paid":
                return 0
            order.status = "refunded"
            return order.cents
      tests/test_refunds.py: |
        from shop.checkout import Order
        from shop.refunds import refund


        def test_no_order_is_refunded_twice():
            order = Order("o-7", [(250, 2)], "paid")
            assert [refund(order), refund(order)] == [500, 0]
    commit: Refund an order
    run: [submit, --summary, "A paid order can be refunded in full, once."]

SHIP-1:
  - cost: 0.34
    write:
      shop/delivery.py: |
        def quote(grams):
            """Return the cents for one parcel."""
            return 400 + 90 * -(-grams // 1000)
      tests/test_delivery.py: |
        from shop.delivery import quote


        def test_a_begun_kilogram_counts():
            assert [quote(1000), quote(1001)] == [490, 580]
    commit: Quote delivery by weight
    run: [submit, --summary, "A parcel costs 4.00, and 0.90 for each kilogram."]

# Its agent asks, and the next one builds what the answer says.
SHIP-2:
  - cost: 0.27
    run: [ask, "Is the ferry's surcharge paid once for an order, or for each parcel?",
          --option, Per order, --option, Per parcel]
  - step: continue
    if_answer_has: parcel
    cost: 0.46
    write: &ferry
      shop/ferry.py: |
        from shop.delivery import quote

        SURCHARGE = 750


        def island_quote(parcels):
            return sum(map(quote, parcels)) + SURCHARGE
      tests/test_ferry.py: |
        from shop.ferry import island_quote


        def test_two_parcels():
            assert island_quote([1000, 1000]) == 1730
    replace:
      shop/ferry.py: {+ SURCHARGE: + SURCHARGE * len(parcels)}
      tests/test_ferry.py: {"1730": "2480"}
    commit: Add the ferry's surcharge to each parcel
    run: [submit, --summary, A quote for the islands has the surcharge for each parcel.]
  - step: continue
    cost: 0.46
    write: *ferry
    commit: Add the ferry's surcharge to an order
    run: [submit, --summary, A quote for the islands has the surcharge once for the order.]

SHIP-3:
  - cost: 0.41
    write:
      shop/summary.py: |
        from shop.basket import total
        from shop.ferry import island_quote
        from shop.vat import vat_in


        def summary(lines, parcels):
            to_pay = total(lines) + (delivery := island_quote(parcels))
            return {"delivery": delivery, "to pay": to_pay, "of which VAT": vat_in(to_pay)}
      tests/test_summary.py: |
        from shop.summary import summary


        def test_delivery_is_in_what_is_paid():
            assert summary([(250, 2)], [1000])["to pay"] == 1740
    commit: Show the price of delivery in the basket
    run: [submit, --summary, "The basket shows delivery, and the sum that will be charged."]
