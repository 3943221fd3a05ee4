import pytest

from tests.support.desk import Desk


@pytest.fixture
def desk(rail, monkeypatch, capsys):
    monkeypatch.setattr("launchrail_bot.local.watching.WATCH_SECONDS", 0.2)
    return Desk(rail, monkeypatch, capsys)
