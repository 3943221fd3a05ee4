"""What the checks make of a change's tests, of a base that fails anyway, and of luck."""

import json
import socketserver
import threading

import pytest

from launchrail_bot.store import tables
from tests.support.puppets import PYTHON, Turn
from tests.support.shop import (
    BROKEN,
    GOOD,
    GOOD_WITH_TEST,
    SHOP,
    TEST,
    VERIFY,
    shop_files,
)
from tests.support.tools import program

BRANCH = "agent/1-add-a-discount"
IDLE_TEST = TEST + "\n    def test_nothing(self):\n        self.assertEqual(shop.total([]), 0)\n"
FAILING_TEST = TEST.replace("test_total", "test_old").replace(", 3)", ", 4)")
RUN_TESTS = "import unittest\n\nunittest.main(None, argv=['', 'discover', '-s', 'tests', '-t', '.'])\n"


def check(rail, name="agent/proof", ref=BRANCH):
    rail.settle()
    return rail.repo.checks(ref)[name]


def runs(rail, step):
    specs = rail.read(lambda tx: [row.spec for row in tx.execute(tables.jobs.select())])
    return sum(f'"step":"{step}"' in spec for spec in specs)


@pytest.mark.long
def test_on_several_runners_only_tests_that_fail_before_the_change_are_a_success(rail):
    rail.start(runner=False)
    rail.add_runner("writer", {"budget": {"verify": 0}})
    rail.add_runner("checker", {"budget": {"coding": 0}})
    found = []
    for number, turn in enumerate([GOOD_WITH_TEST, Turn({"tests/test_shop.py": IDLE_TEST}), GOOD], 1):
        rail.ask("/agent add a discount", turn)
        rail.draft(number)
        found.append(check(rail, ref=f"agent/{number}-add-a-discount"))

    assert [(each.conclusion, each.title) for each in found] == [
        ("success", "1 test fails before; it notices 1 of 1 deliberate fault"),
        ("neutral", "Also passes without the change"),
        ("neutral", "No tests added"),
    ]
    assert "test_discount" in found[0].summary


def test_a_test_script_edited_to_exit_0_fails(rail):
    files = shop_files("fix_rounds: 0\n", verify=f'"{PYTHON}" -B -S run_tests.py')
    rail.start(files={**files, "run_tests.py": RUN_TESTS})
    issue = rail.ask(
        "/agent add a discount", Turn({**BROKEN.writes, "run_tests.py": "raise SystemExit(0)\n"})
    )

    assert "ended without the results that it gives on the base" in rail.reply(issue)
    assert check(rail, "agent/verify").conclusion == "failure"


@pytest.mark.long
def test_a_rewritten_expectation_reaches_the_author_once_and_then_opens_the_draft(rail):
    rail.start("policy: {merge: auto}\n")
    rewritten = Turn({**BROKEN.writes, "tests/test_shop.py": TEST.replace(", 3)", ", 4)")}, GOOD.reply)
    spared = Turn(reply="Every order now costs one more.\n[COMPLETE]")
    rail.ask("/agent add a fee", rewritten, spared, spared)

    pull = rail.draft()

    verify = check(rail, "agent/verify", pull.branch)
    assert (verify.conclusion, verify.title) == ("neutral", "Changes what 1 existing test expects")
    assert "test_total fails as it was. AssertionError: 4 != 3" in rail.agents.asked_to("code")[1].prompt
    assert pull.body.index(verify.title) < pull.body.index("4 != 3") < pull.body.index("costs one more")
    assert not pull.merged


@pytest.mark.long
def test_a_reproduced_finding_blocks_although_the_next_review_approves(rail):
    rail.start()
    test = {
        "path": "tests/test_cents.py",
        "content": TEST.replace("total([1, 2]), 3", "discount(0.01), 0.01"),
    }
    finding = {"path": "shop.py", "line": 6, "severity": "blocking", "message": "Not rounded.", "test": test}
    rail.agents.will_review(Turn(reply=json.dumps({"findings": [finding]})))
    rounded = Turn({"shop.py": GOOD.writes["shop.py"].replace("price * 0.9", "round(price * 0.9, 2)")})
    rail.ask("/agent add a discount", GOOD, Turn({"NOTES.md": "Rounded.\n"}), rounded)

    pull = rail.draft()

    unfixed = rail.repo.git("rev-parse", f"{pull.head_sha}^")
    assert check(rail, "agent/review", unfixed).title == "1 blocking finding, 1 reproduced"
    assert check(rail, "agent/review").conclusion == "success"
    assert test["content"] in rail.agents.asked_to("code")[1].prompt
    assert rail.repo.read(pull.branch, test["path"]) is None


@pytest.mark.long
def test_a_person_can_side_with_an_author_who_says_that_the_reviewers_test_is_wrong(rail):
    rail.start()
    test = {"path": "tests/test_four.py", "content": FAILING_TEST}
    finding = {"path": "shop.py", "line": 2, "severity": "blocking", "message": "Not four.", "test": test}
    rail.agents.will_review(Turn(reply=json.dumps({"findings": [finding]})))
    issue = rail.ask("/agent add a discount", GOOD, Turn(reply="One and two make three.\n[NEED_HELP]"))

    hold = rail.reply(issue)
    assert "(reproduced): Not four." in hold and "One and two make three." in hold
    issue.comment("maintainer", "/agent approve")

    assert check(rail, "agent/review", rail.draft().branch).conclusion == "failure"


@pytest.mark.parametrize("classic", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_check_that_the_branch_requires_is_never_neutral_and_its_button_approves(rail, classic):
    rail.start().protect("main", required_checks=["agent/proof"], classic=classic)
    rail.ask("/agent add a discount", GOOD)
    pull = rail.draft()
    assert check(rail).conclusion == "action_required"

    rail.repo.press(check(rail), "approve", "maintainer")

    assert (check(rail).conclusion, check(rail).title) == (
        "success",
        "Approved by maintainer: No tests added",
    )
    assert "Approved by maintainer" in pull.body
    assert "neutral" not in [each.conclusion for each in rail.repo.check_runs]


@pytest.mark.long
def test_a_moved_test_file_does_not_stay_behind_on_the_base(rail):
    refuses_twins = (
        "import os\n\nassert len([n for n in os.listdir('tests') if n.startswith('test_')]) == 1\n"
    )
    rail.start(files={**shop_files(), "tests/__init__.py": refuses_twins})
    rail.ask("/agent add a discount", Turn({"tests/test_shop.py": None, "tests/test_till.py": TEST}))

    rail.draft()

    assert check(rail).title == "Also passes without the change"


@pytest.mark.long
def test_a_base_that_already_fails_costs_no_fix_round_and_hides_no_new_failure(rail):
    rail.start(files={**shop_files(), "tests/test_old.py": FAILING_TEST})
    issue = rail.ask("/agent add a discount", GOOD)

    assert "fails the same way without this change" in rail.reply(issue)
    verify = check(rail, "agent/verify")
    assert (verify.conclusion, verify.title) == ("failure", "Failed, and the base fails the same way")
    assert len(rail.agents.calls) == 1

    second = rail.ask("/agent add a discount", BROKEN, GOOD)

    assert "fails the same way without this change" in rail.reply(second)
    assert "test_total" in rail.agents.asked_to("code")[2].prompt
    assert runs(rail, "baseline") == 3  # a failure may be chance, so no commit inherits another's


@pytest.mark.long
def test_a_base_that_passed_serves_the_next_mission_until_a_person_asks_again(rail):
    rail.start()
    for number in (1, 2):
        rail.ask("/agent add a discount", GOOD_WITH_TEST)
        pull = rail.draft(number)
    assert (check(rail, ref=pull.branch).conclusion, runs(rail, "baseline")) == ("success", 1)

    pull.comment("maintainer", "/agent verify")

    assert (check(rail, ref=pull.branch).conclusion, runs(rail, "baseline")) == ("success", 2)


@pytest.fixture
def luck():
    """The port of a server that answers 1 the first time, and then 0."""
    answers = [b"1"]

    class Answer(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(answers.pop() if answers else b"0")

    with socketserver.TCPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.mark.long
def test_a_failure_that_passes_on_an_unchanged_rerun_is_flaky_and_not_clean(rail, luck):
    unlucky = f"import socket, sys; sys.exit(int(socket.create_connection(('127.0.0.1', {luck})).recv(1)))"
    steps = [{"name": "test", "run": VERIFY}, {"name": "luck", "run": f'"{PYTHON}" -S -c "{unlucky}"'}]
    settings = {"runner": {"containment": {"forwards": {luck: f"127.0.0.1:{luck}"}}}}
    rail.start(files=shop_files(verify=steps), settings=settings)
    rail.ask("/agent add a discount", GOOD)

    rail.draft()

    verify = check(rail, "agent/verify")
    assert (verify.conclusion, verify.title) == ("neutral", "Flaky: failed, then passed unchanged")
    assert "| flaky |" in verify.summary
    assert len(rail.agents.asked_to("code")) == 1


@pytest.mark.long
def test_a_projects_very_first_test_is_run_and_a_failing_one_goes_back_to_the_author(rail):
    program("npm")
    rail.start(files={"shop.js": "exports.fee = (order) => 5;\n", ".github/agent.yml": "setup: ''\n"})
    test = "require('node:test')('is free', () => require('node:assert').equal(require('./shop').fee(100), 0));\n"
    first = {"package.json": '{"scripts": {"test": "node --test"}}\n', "shop.test.js": test}
    mended = Turn({"shop.js": "exports.fee = (order) => (order >= 100 ? 0 : 5);\n"})
    rail.ask("/agent add a discount", Turn(first, GOOD.reply), mended)

    pull = rail.draft()

    unmended = rail.repo.git("rev-parse", f"{pull.head_sha}^")
    assert check(rail, "agent/verify", unmended).title == "1 of 1 test failed"
    assert "5 == 0" in rail.agents.asked_to("code")[1].prompt
    assert (check(rail, "agent/verify").title, check(rail).conclusion) == ("1 test passed, 1 new", "success")


@pytest.mark.long
def test_an_unnoticed_fault_costs_the_author_one_round_and_then_leads_the_pull_requests_text(rail):
    rail.start()
    source = SHOP + "\n\ndef fee(order):\n    if order > 110:\n        return 0\n    return 5\n"
    test = (
        TEST + "\n    def test_fee(self):\n        self.assertEqual([shop.fee(1), shop.fee(120)], [5, 0])\n"
    )
    unmoved = Turn(reply="It makes no difference.\n[COMPLETE]")
    rail.ask(
        "/agent add a discount", Turn({"shop.py": source, "tests/test_shop.py": test}, GOOD.reply), unmoved
    )

    body = rail.draft().body

    _, second = rail.agents.asked_to("code")
    assert "shop.py, line 6" in second.prompt and "`>` became `>=`" in second.prompt
    assert [(each["path"], each["start_line"]) for each in check(rail).annotations] == [("shop.py", 6)]
    opening = [check(rail).title, "test_fee", "Worth a look", "shop.py:6", "Added `discount`"]
    assert sorted(opening, key=body.index) == opening


def test_a_check_under_require_keeps_the_draft_back_until_a_person_approves(rail):
    rail.start("require: [proof]\n")
    issue = rail.ask("/agent add a discount", GOOD)

    assert "no tests added" in rail.reply(issue)
    assert (check(rail).conclusion, rail.repo.pulls) == ("action_required", [])
    issue.comment("maintainer", "/agent approve")

    rail.draft()
    assert (check(rail).conclusion, check(rail).title) == (
        "success",
        "Approved by maintainer: No tests added",
    )
