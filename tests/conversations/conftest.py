import pytest

from launchrail_bot.missions.stages import budget
from launchrail_bot.store import missions


@pytest.fixture
def no_midnight(monkeypatch):
    """The daily budget's day lasts from 1970 to 2286, so that it cannot end during a test."""
    for module in (budget, missions):
        monkeypatch.setattr(module, "DAY", 10**10)
