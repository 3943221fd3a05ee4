"""The sample repository of the conversation tests, and changes to it."""

import json

from tests.support.puppets import PYTHON, Turn

VERIFY = f'"{PYTHON}" -B -S -m unittest discover -s tests -t .'
SHOP = "def total(prices):\n    return sum(prices)\n"
TEST = """import unittest

import shop


class Shop(unittest.TestCase):
    def test_total(self):
        self.assertEqual(shop.total([1, 2]), 3)
"""
DISCOUNT = SHOP + "\n\ndef discount(price):\n    return price * 0.9\n"
DISCOUNT_TEST = TEST + "\n    def test_discount(self):\n        self.assertEqual(shop.discount(10), 9)\n"

GOOD = Turn({"shop.py": DISCOUNT}, "Title: Add a discount\n\nAdded `discount`.\n[COMPLETE]")
GOOD_WITH_TEST = Turn({"shop.py": DISCOUNT, "tests/test_shop.py": DISCOUNT_TEST}, GOOD.reply)
BROKEN = Turn({"shop.py": DISCOUNT.replace("sum(prices)", "sum(prices) + 1")}, GOOD.reply)


def shop_files(config="", verify=VERIFY):
    """`config` is more of agent.yml. With `verify=None` it names no verify command."""
    head = f"verify: {json.dumps(verify)}\n" if verify else ""
    return {
        "shop.py": SHOP,
        "tests/__init__.py": "",
        "tests/test_shop.py": TEST,
        ".github/agent.yml": head + config,
    }
