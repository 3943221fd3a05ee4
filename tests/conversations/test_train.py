"""Several drafts on one base. It only ever gets a tree that was verified."""

import json
import math
from pathlib import Path

import pytest

from launchrail_bot import queue_worker
from launchrail_bot.intake import updates
from launchrail_bot.missions import merge_line
from launchrail_bot.store import tables
from launchrail_bot.store.queues import OUTBOX
from tests.support.dashboard import Visitor
from tests.support.puppets import Turn
from tests.support.shop import DISCOUNT, GOOD, SHOP, TEST, VERIFY, shop_files

RESOLVE = "text = open('NEWS').read().splitlines(True); open('NEWS', 'w').writelines(n for n in text if n[0] not in '<=>')"


def drafts(rail, *changes):
    for number, files in enumerate(changes, 1):
        rail.ask(f"/agent make change {number}", Turn(files), by="maintainer")
        rail.draft(number)
    return rail.repo.pulls


def merge_all(rail, pulls):
    """All are in line before the first one's verify can end."""
    for pull in pulls:
        pull.comment("maintainer", "/agent merge")
    rail.settle()


def merge_runs(rail):
    rows = rail.read(lambda tx: list(tx.execute(tables.jobs.select())))
    return sum('"step":"merge"' in row.spec for row in rows)


@pytest.mark.long
def test_of_two_drafts_that_break_together_the_second_goes_back_to_its_author_and_the_third_goes_on(rail):
    repo = rail.start()
    uses = TEST.replace("shop.total([1, 2]), 3", "shop.RATE, 1")
    repo.commit("maintainer", "main", {"shop.py": SHOP + "RATE = 1\n"})
    pulls = drafts(rail, {"shop.py": SHOP}, {"tests/test_rate.py": uses}, {"NOTES": "Notes\n"})
    rail.agents.will_code(Turn({"tests/test_rate.py": TEST}))

    merge_all(rail, pulls)

    assert [pull.merged for pull in pulls] == [True, False, True]
    assert "passes alone, but together with `main` these fail: `tests/test_rate.py" in rail.reply(pulls[1])
    assert "has no attribute 'RATE'" in rail.agents.asked_to("code")[-1].prompt
    assert repo.read("main", "tests/test_rate.py") is None
    assert rail.conclusions(pulls[1].branch)["agent/verify"] == "success"


EXITS_EARLY = SHOP + "import os\nif os.path.exists('FLAG'):\n    os._exit(0)\n"
SKIPS = TEST.replace("class Shop", "@unittest.skipIf(hasattr(shop, 'discount'), 'legacy')\nclass Shop")


@pytest.mark.long
@pytest.mark.parametrize(
    ("ours", "theirs", "said"),
    [
        ({"FLAG": "1\n"}, {"shop.py": EXITS_EARLY}, "“A test runner ended without the results"),
        ({"shop.py": DISCOUNT}, {"tests/test_shop.py": SKIPS}, "“Changes what existing tests expect”: `"),
    ],
    ids=["exits early", "skips"],
)
def test_a_merge_whose_steps_exit_with_zero_is_still_compared_with_the_base(rail, ours, theirs, said):
    repo = rail.start()
    [pull] = drafts(rail, ours)
    repo.commit("maintainer", "main", theirs)
    rail.agents.script = lambda call: Turn() if call.role == "code" else None

    merge_all(rail, [pull])

    assert not pull.merged and any(said in reply for reply in rail.replies(pull))
    assert rail.conclusions(pull.branch)["agent/verify"] != "success"


@pytest.mark.long
def test_an_approval_does_not_outlast_an_update_that_gives_verify_a_new_doubt(rail):
    repo = rail.start()
    repo.protect("main", required_checks=["agent/review"], strict=True)
    [pull] = drafts(rail, {"shop.py": DISCOUNT})
    repo.commit("maintainer", "main", {"tests/test_shop.py": SKIPS})

    merge_all(rail, [pull])
    assert not pull.merged and "“Changes what existing tests expect”: `" in rail.reply(pull)

    merge_all(rail, [pull])
    assert pull.merged


MAKEFILE = "test:\n\ttest -f shop.py\n"
WITH_E2E = {"Makefile": f"{MAKEFILE}e2e:\n\t! grep -q discount shop.py\n"}


@pytest.mark.long
@pytest.mark.parametrize("strict", [False, True])
def test_commands_are_detected_afresh_for_a_merge(rail, strict):
    repo = rail.start(files={"shop.py": SHOP, "Makefile": MAKEFILE})
    repo.protect("main", required_checks=["agent/verify"], strict=strict)
    [pull] = drafts(rail, {"shop.py": DISCOUNT})
    repo.commit("maintainer", "main", WITH_E2E)
    rail.agents.script = lambda call: Turn() if call.role == "code" else None

    merge_all(rail, [pull])

    assert not pull.merged and "make e2e" in "".join(rail.replies(pull))


@pytest.mark.long
def test_a_suite_that_the_draft_ahead_brings_is_run_on_the_next(rail):
    repo = rail.start(files={"shop.py": SHOP, "Makefile": MAKEFILE})
    pulls = drafts(rail, WITH_E2E, {"shop.py": DISCOUNT}, {"NOTES": "Notes\n"})
    rail.agents.script = lambda call: Turn() if call.role == "code" else None
    slow = repo.start_workflow(pulls[0].head_sha, "CI")
    merge_all(rail, pulls)

    repo.finish_workflow(slow, "success", "test")
    rail.settle()

    assert [pull.merged for pull in pulls] == [True, False, True]
    assert "make e2e" in "".join(rail.replies(pulls[1]))


@pytest.mark.long
def test_a_base_that_fails_by_itself_costs_no_draft_its_approval(rail):
    repo = rail.start()
    [pull] = drafts(rail, {"NOTES": "Notes\n"})
    head = pull.head_sha
    repo.commit("maintainer", "main", {"tests/test_bad.py": TEST.replace("3)", "4)")})

    merge_all(rail, [pull])
    assert "stepped aside" in pull.body and "main, which fails verify by itself" in pull.body

    repo.commit("maintainer", "main", {"tests/test_bad.py": None})
    pull.review("maintainer", "APPROVE")  # any word spares the wait for its next try
    rail.wait_for(lambda: pull.merged)
    assert pull.head_sha == head


@pytest.mark.long
def test_a_draft_that_renames_a_test_is_compared_with_the_drafts_ahead_of_it(rail):
    repo = rail.start()
    renamed = {"tests/test_shop.py": TEST.replace("test_total", "test_adding_up")}
    pulls = drafts(rail, {"tests/test_tax.py": TEST}, renamed, {"NOTES": "Notes\n"})
    slow = repo.start_workflow(pulls[0].head_sha, "CI")
    merge_all(rail, pulls)
    ahead_of_time = merge_runs(rail)

    repo.finish_workflow(slow, "success", "test")

    rail.wait_for(lambda: all(pull.merged for pull in pulls))
    assert merge_runs(rail) == ahead_of_time == 2


@pytest.mark.long
def test_a_merge_is_verified_with_the_commands_that_the_default_branch_has_by_then(rail):
    repo = rail.start()
    discount, notes = drafts(rail, GOOD.writes, {"NOTES": "Notes\n"})
    stricter = json.dumps(f"{VERIFY} && ! grep -q discount shop.py")
    repo.commit("maintainer", "main", {".github/agent.yml": f"verify: {stricter}\n"})
    rail.agents.script = lambda call: Turn() if call.role == "code" else None
    head = notes.head_sha

    merge_all(rail, [discount, notes])

    assert not discount.merged and rail.conclusions(discount.branch)["agent/verify"] == "failure"
    assert "these fail: `verify`" in "".join(rail.replies(discount))
    assert notes.merged and notes.head_sha == head


@pytest.mark.long
def test_the_line_is_shown_survives_a_restart_and_is_verified_ahead(rail):
    repo = rail.start()
    pulls = drafts(rail, *({f"notes{number}": "Notes\n"} for number in range(3)))
    slow = repo.start_workflow(pulls[0].head_sha, "CI")
    for pull in pulls:
        merge_all(rail, [pull])

    assert "number 3 in line for `main`, after missions 1, 2." in pulls[2].body
    rail.status(repo.issues[2], "Mission 3: merging: number 3 in line, after mission 2")
    assert (merge_runs(rail), [pull.merged for pull in pulls]) == (2, [False] * 3)

    rail.stop_bot()
    rail.start_bot(runner=True)
    repo.finish_workflow(slow, "success", "test")
    rail.wait_for(lambda: all(pull.merged for pull in pulls))
    rail.settle()

    assert merge_runs(rail) == 2
    assert repo.git("log", "-3", "--format=%H", "main").split() == [pull.merge_commit for pull in pulls[::-1]]
    assert "in line" not in pulls[2].body


@pytest.mark.long
def test_drafts_on_one_changelog_cost_one_resolution_each_and_no_round(rail):
    repo = rail.start(files={**shop_files("auto_rounds: 0\n"), "NEWS": "News\n"})
    pulls = drafts(rail, *({"NEWS": f"News\n- {number}\n"} for number in range(4)))
    rail.agents.script = lambda call: Turn(run=RESOLVE) if call.role == "code" else None

    merge_all(rail, pulls)
    for pull in pulls[1:]:
        assert not pull.merged and "has lapsed" in rail.reply(pull)
        assert "needs a new approval" in pull.body
        merge_all(rail, [pull])

    assert sorted(repo.read("main", "NEWS").split("\n")) == ["", "- 0", "- 1", "- 2", "- 3", "News"]
    assert [len(rail.agents.asked_to(role)) for role in ("code", "review")] == [4 + 3, 4 + 3]
    resolution = rail.agents.asked_to("review")[-1].prompt
    assert "Only a resolved conflict is new" in resolution and "\n-<<<<<<<" in resolution


@pytest.mark.long
def test_a_branch_that_must_be_up_to_date_is_updated_and_keeps_its_approval_and_review(rail):
    repo = rail.start()
    [pull] = drafts(rail, GOOD.writes)
    newer = repo.commit("maintainer", "main", {"NOTES": "Notes\n"})
    repo.protect("main", required_checks=["agent/verify", "agent/review"], strict=True)

    merge_all(rail, [pull])

    assert pull.merged and repo.git("rev-parse", f"{pull.head_sha}^2") == newer
    assert len(rail.agents.calls) == 2
    paths = [each.path.removeprefix("/repos/acme/shop/") for each in rail.github.requests]
    tries = "\n".join(paths).split("actions/runs")  # each reads CI once
    assert next(each for each in tries if f"pulls/{pull.number}/merge" in each).count("rules/branches") == 1
    assert "since when the base was merged in" in repo.checks(pull.head_sha)["agent/review"].summary


@pytest.mark.long
def test_edits_left_in_the_worktree_do_not_ride_on_the_approval_of_an_update(rail):
    repo = rail.start()
    [pull] = drafts(rail, GOOD.writes)
    repo.commit("maintainer", "main", {"NOTES": "Notes\n"})
    repo.protect("main", required_checks=["agent/verify"], strict=True)
    Path(rail.agents.asked_to("code")[0].cwd, "unseen.py").write_text("UNSEEN = 1\n")

    merge_all(rail, [pull])

    assert not pull.merged and "has lapsed" in rail.reply(pull)
    assert "+UNSEEN = 1" in rail.agents.asked_to("review")[-1].prompt


@pytest.mark.long
def test_the_line_passes_ci_that_never_ends_and_a_missing_review_and_takes_each_up_again(rail, monkeypatch):
    monkeypatch.setattr(merge_line, "PATIENCE_SECONDS", 1)
    repo = rail.start()
    repo.protect("main", approvals=1)
    slow, unreviewed, ready = drafts(rail, {"a": "A\n"}, {"b": "B\n"}, {"c": "C\n"})
    endless = repo.start_workflow(slow.head_sha, "Nightly")
    for pull in (slow, ready):
        pull.review("maintainer", "APPROVE")

    merge_all(rail, [slow, unreviewed, ready])

    rail.wait_for(lambda: ready.merged and "approving review" in unreviewed.body)
    rail.wait_for(lambda: "CI has not ended: `Nightly`" in slow.body)
    shown = Visitor(rail).as_operator().get("/api/v1/missions/1").json()
    assert shown["headline"] == "merging: stepped aside" and "`Nightly`" in shown["next_step"]

    unreviewed.review("maintainer", "APPROVE")
    rail.wait_for(lambda: unreviewed.merged)
    repo.finish_workflow(endless, "success", "test")
    rail.wait_for(lambda: slow.merged)


@pytest.mark.long
def test_a_push_to_the_base_looks_at_a_few_drafts_on_its_files_and_the_rest_are_resolved_when_asked(
    rail, monkeypatch
):
    monkeypatch.setattr(updates, "MAX_REFRESHES", 1)
    repo = rail.start(files={**shop_files(), "NEWS": "News\n"})
    repo.mergeability_delay = 0
    _, first, second = drafts(rail, {"a": "A\n"}, {"NEWS": "News\n- 1\n"}, {"NEWS": "News\n- 2\n"})
    earlier = len(rail.github.requests)

    base = repo.commit("maintainer", "main", {"NEWS": "News\n- 0\n"})
    rail.settle()

    assert {each.path for each in rail.github.requests[earlier:] if "/pulls/" in each.path} == {
        f"/repos/acme/shop/pulls/{first.number}"
    }
    assert "It conflicts with `main`" in first.body
    rail.agents.will_code(Turn(run=RESOLVE))
    second.comment("maintainer", "/agent resolve the conflicts")
    rail.pushed(second)
    rail.settle()
    assert repo.git("merge-base", base, second.head_sha) == base


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(queue_worker, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(queue_worker, "MAX_PAUSE", 0.1)


@pytest.mark.long
def test_a_draft_that_can_never_be_marked_ready_lets_the_next_pass(rail, short_pauses):
    repo = rail.start()
    first, second = drafts(rail, {"a": "A\n"}, {"b": "B\n"})
    second.mark_ready("maintainer")
    rail.github.faults.fail("POST", "/graphql$", 500, times=math.inf)

    for pull in (first, second):
        pull.comment("maintainer", "/agent merge")

    rail.wait_for(lambda: second.merged)
    rail.status(repo.issues[0], "stepped aside")


@pytest.mark.long
def test_a_merge_that_always_fails_lets_the_next_pass_and_none_goes_beside_another(rail, short_pauses):
    repo = rail.start()
    first, second = drafts(rail, {"a": "A\n"}, {"b": "B\n"})
    rail.github.faults.fail("PUT", f"/pulls/{first.number}/merge$", 500, times=math.inf)
    under_way = ("merge:1:main", "another mission")
    assert rail.write(OUTBOX.hold, *under_way, 3600)

    for pull in (first, second):
        pull.comment("maintainer", "/agent merge")
    rail.status(repo.issues[0], "Another pull request is being merged")
    assert not any(each.path.endswith("/merge") for each in rail.github.requests)
    rail.write(OUTBOX.release, *under_way)

    rail.wait_for(lambda: second.merged)
    rail.status(repo.issues[0], "GitHub answered 500 to PUT")
    assert not first.merged
