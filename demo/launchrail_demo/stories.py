"""What the demo asks for, and the sample repository that it asks it of."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass

# Outside any virtualenv, so that a sandbox needs to see only Python itself.
PYTHON: str = getattr(sys, "_base_executable", sys.executable)
SCRIPTED_REVIEWER = "critic"

SHOP_TEST = """import unittest

from shop import total


class Test(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([500, 1500]), 2000)
"""
DISCOUNTS = "Add `discounted(cents, percent)` in discount.py: the price after a discount, in whole cents."


@dataclass(frozen=True)
class Story:
    title: str  # of the issue
    body: str
    command: str  # `{agents}` stands for the authors' names
    scripted_authors: Sequence[str]


STORIES = {
    "mission": Story("Support discounts", DISCOUNTS, "/agent add percentage discounts", ["author"]),
    "race": Story(
        "Support discounts", DISCOUNTS, "/agent race {agents} add percentage discounts", ["hasty", "careful"]
    ),
    "plan": Story(
        "Build the checkout",
        "We need percentage discounts, a receipt in dollars, and a checkout that applies a discount.",
        "/agent plan build the checkout",
        ["builder"],
    ),
}


def sample_files(author: str, reviewer: str | None) -> dict[str, str]:
    config: dict[str, object] = {
        "verify": [{"name": "tests", "run": f'"{PYTHON}" -B -S -m unittest discover -s tests -t .'}],
        "agent": author,
        "policy": {"plan": "auto"},
    }
    if reviewer:
        config["review"] = {"agent": reviewer}
    return {
        "README.md": "# Shop\n\nPrices are whole cents. Tests use unittest.\n",
        ".gitignore": "__pycache__/\n",
        ".github/agent.yml": json.dumps(config, indent=2),
        "shop.py": "def total(prices):\n    return sum(prices)\n",
        "tests/__init__.py": "",
        "tests/test_shop.py": SHOP_TEST,
    }
