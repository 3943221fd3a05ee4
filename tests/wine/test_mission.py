"""A whole mission on a Windows runner, against the Linux bot."""

import pytest

from tests.support.puppets import Turn
from tests.support.shop import DISCOUNT, GOOD
from tests.support.wine_runner import portable_shop, wine_runner


@pytest.mark.timeout(900)
def test_a_windows_runner_salvages_a_crash_and_then_delivers_a_verified_draft(rail):
    repo = rail.start(files=portable_shop(), runner=False)
    with wine_runner(rail) as home:
        as_windows_writes = {"shop.py": DISCOUNT.replace("\n", "\r\n"), "node_modules/left/pad.js": ""}
        crash = Turn(as_windows_writes, run="found = sys.platform", exit=3)
        issue = rail.ask('/agent add a discount\n\nKeep "%PATH%" & the café.', crash, Turn(reply=GOOD.reply))

        assert "crashed" in rail.reply(issue)
        assert repo.git("diff", "--name-only", "main", "agent/salvage/1-1").split() == ["shop.py"]
        issue.comment("maintainer", "/agent retry")
        rail.draft()

    first = rail.agents.calls[0]
    assert first.found == "win32" and first.env["PORT"].isdecimal()
    assert 'Keep "%PATH%" & the café.' in first.prompt
    (branch,) = [name for name in repo.branches() if name.startswith("agent/1-")]
    assert repo.read(branch, "shop.py") == DISCOUNT
    assert {rail.conclusions(branch)[name] for name in ("agent/verify", "agent/review")} == {"success"}
    summary = repo.checks(branch)["agent/verify"].summary
    assert "Job Object" in summary and "no security boundary" in summary
    assert "no security boundary" in (home / "output.log").read_text("utf-8")
