"""The sample project's change that is worth reading: the files before it, and in each round."""

_CHECKOUT = '''\
"""From a basket to a paid order."""

from dataclasses import dataclass, field

from shop.basket import total
from shop.payments.terminal import swipe


@dataclass
class Order:
    id: str
    lines: list[tuple[int, int]]
    status: str = "new"
    history: list[str] = field(default_factory=list)

    @property
    def cents(self):
        return total(self.lines)

    def move_to(self, status):
        self.history.append(self.status)
        self.status = status


def reserve(order, stock):
    """Take the goods off the shelf, or leave the shelf as it was."""
    wanted = sum(count for _price, count in order.lines)
    if wanted > stock.available:
        raise LookupError(f"Only {stock.available} left")
    stock.available -= wanted
    order.move_to("reserved")


def pay(order, card, terminal):
    """Charge the card, and mark the order as paid."""
    receipt = swipe(terminal, card, order.cents)
    order.move_to("paid")
    return receipt


def cancel(order):
    if order.status == "paid":
        raise ValueError("A paid order is refunded, not cancelled")
    order.move_to("cancelled")
'''

_GATEWAY = '''\
"""Charging a card through the gateway."""

import logging

log = logging.getLogger(__name__)

ATTEMPTS = 3


class Declined(Exception):
    """The bank said no. Asking again would not help."""


def charge(gateway, card, order):
    """The order's id is the idempotency key, so a retry cannot charge twice."""
    for attempt in range(1, ATTEMPTS + 1):
        try:
            answer = gateway.post(card, cents=order.cents, key=f"{order.id}-{attempt}")
        except TimeoutError:
            log.warning("No answer for order %s, attempt %d", order.id, attempt)
            continue
        if not answer["approved"]:
            raise Declined(answer["reason"])
        return answer["receipt"]
    raise TimeoutError(f"The gateway did not answer for order {order.id}")
'''

_TESTS = """\
import unittest
from unittest.mock import Mock

from shop.checkout import Order, pay
from shop.payments.gateway import Declined

APPROVED = {"approved": True, "receipt": "r-1"}


class GatewayTest(unittest.TestCase):
    def setUp(self):
        self.order, self.gateway = Order("o-7", [(250, 2)]), Mock()

    def test_a_decline_is_final(self):
        self.gateway.post.return_value = {"approved": False, "reason": "expired"}
        with self.assertRaises(Declined):
            pay(self.order, "card", self.gateway)
        self.assertEqual((self.gateway.post.call_count, self.order.status), (1, "new"))
"""

_RETRY_TEST = """
    def test_a_retry_sends_the_same_key(self):
        self.gateway.post.side_effect = [TimeoutError, APPROVED]
        with self.assertLogs():
            self.assertEqual(pay(self.order, "card", self.gateway), "r-1")
        keys = [call.kwargs["key"] for call in self.gateway.post.call_args_list]
        self.assertEqual(keys, ["o-7", "o-7"])
"""

OLD_TERMINAL = "shop/payments/terminal.py"
BEFORE = {
    "shop/checkout.py": _CHECKOUT,
    OLD_TERMINAL: "def swipe(terminal, card, cents):\n    return terminal.send(card, cents)\n",
}
FIRST_ROUND = {
    "shop/checkout.py": _CHECKOUT.replace("terminal import swipe", "gateway import charge")
    .replace("card, terminal)", "card, gateway)")
    .replace("swipe(terminal, card, order.cents)", "charge(gateway, card, order)"),
    "shop/payments/gateway.py": _GATEWAY,
    "tests/test_gateway.py": _TESTS,
}
FINDINGS = {
    "shop/payments/gateway.py:18": "The key changes each time, so a retry charges again.",
    "shop/payments/gateway.py:21": "Wait before the next attempt. Three at once will all time out.",
}
SECOND_ROUND = {
    "shop/payments/gateway.py": _GATEWAY.replace('f"{order.id}-{attempt}"', "order.id"),
    "tests/test_gateway.py": _TESTS + _RETRY_TEST,
}
