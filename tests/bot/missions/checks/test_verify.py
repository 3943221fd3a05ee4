"""Does everything that worked still work?"""

import pytest

from launchrail_bot.missions.checks.comparison import own_name
from launchrail_bot.missions.config import Policy
from launchrail_bot.wording.pull import pull_body
from launchrail_protocol.results import Problem
from tests.support.evidence import check, checked, exited, ran, shown, told
from tests.support.simulator import Simulator

NO_ROUNDS = {"fix_rounds": 0}
CHANGES_ONE = "Changes what 1 existing test expects"
LINT = Problem(kind="other", name="E501")


@pytest.mark.parametrize(
    ("runs", "title"),
    [
        ({}, "2 tests passed, 1 new"),
        ({"verify": ran("old new", skipped="a b")}, "2 tests passed, 1 new, 2 skipped"),
        ({"verify": exited(0), "baseline": exited(0), "old_tests": exited(0)}, "Passed, by exit code alone"),
        ({"baseline": ran("old", failed="new"), "old_tests": ran("old", failed="new")}, "2 tests passed"),
        ({"old_tests": ran(failed="old", outcome="flaky")}, "2 tests passed, 1 new"),
        (
            {
                "baseline": [ran("old"), exited(0, name="lint")],
                "old_tests": [ran("old"), exited(1, LINT, name="lint")],
            },
            "2 tests passed, 1 new",
        ),
    ],
    ids=[
        "counts",
        "skips",
        "no results",
        "fails on the base too",
        "chance",
        "old files fail a new lint rule",
    ],
)
def test_success_says_what_ran(runs, title):
    verify = shown(checked(NO_ROUNDS, **runs), "verify")

    assert (verify.conclusion, verify.title) == ("success", title)


@pytest.mark.parametrize(
    ("runs", "title", "named"),
    [
        ({"old_tests": ran(failed="old")}, CHANGES_ONE, "`old` fails as it was: `assert 9 == 10`"),
        ({"old_tests": ran(unloaded=["o"], message="ImportError")}, CHANGES_ONE, "as it was: `ImportError`"),
        ({"old_tests": exited(2)}, CHANGES_ONE, "`old` cannot run as it was"),
        ({"old_tests": exited(0)}, CHANGES_ONE, "`old` cannot run as it was"),
        ({"old_tests": ran(skipped="old")}, CHANGES_ONE, "`old` is skipped as it was"),
        ({"verify": ran("new", skipped="old")}, CHANGES_ONE, "`old` is now skipped"),
        ({"verify": ran("new"), "proof": ran(failed="new")}, CHANGES_ONE, "`old` is no longer run"),
        ({"verify": ran("new"), "proof": ran(unloaded=[""])}, CHANGES_ONE, "`old` is no longer run"),
        ({"verify": ran()}, CHANGES_ONE, "`old` is no longer run"),
        (
            {"verify": exited(0), "baseline": exited(0), "old_tests": exited(1)},
            "Changes what existing tests expect",
            "`test` fails with the base's tests",
        ),
        ({"verify": ran(), "baseline": ran(), "old_tests": ran()}, "No tests ran", "0 tests passed"),
        ({"verify": ran(skipped="a"), "baseline": ran(skipped="a")}, "No tests ran", "1 skipped"),
        ({"old_tests": "timeout"}, "Passed, but the base's tests could not be run", "did not finish"),
        (
            {"baseline": ran(unloaded=["o"]), "old_tests": ran(failed="old")},
            "Passed, but the base's tests could not be run",
            "`old` could not run on the base, and fails as it was",
        ),
    ],
)
def test_what_only_a_person_can_judge_is_neutral_and_never_merged_by_policy(runs, title, named):
    world = checked({**NO_ROUNDS, "policy": Policy(merge="auto")}, **runs).run()

    verify = shown(world, "verify")
    assert (verify.conclusion, verify.title, world.pull_state) == ("neutral", title, "open")
    assert named in verify.summary
    assert world.command("merge") is None and world.run().pull_state == "merged"


@pytest.mark.parametrize(
    ("was", "now", "before"),
    [
        ("a.py::test_tax", "b.py::Shop::test_tax", ran(unloaded=["b.py"])),
        (
            "a.py::test_tax",
            "a.py::test_what_is_owed a.py::new",
            ran("a.py::test_what_is_owed", failed="a.py::new"),
        ),
        ("a.py::test_tax", "a.py::test_what_is_owed a.py::new", ran(unloaded=["a.py"])),
        ("a.py::test_tax_rate", "a.py::test_tax_rates", ran(failed="a.py::test_tax_rates")),
        ("a.py::test_tax[0x1f]", "a.py::test_tax[0x2b]", ran(failed="a.py::test_tax[0x2b]")),
        ("a.py::one a.py::two", "a.py::both[1] a.py::both[2]", ran("a.py::both[1] a.py::both[2]")),
    ],
    ids=["moved", "renamed", "renamed beside a new import", "extended", "new parameters", "merged"],
)
def test_moving_and_renaming_tests_raises_nothing(was, now, before):
    world = checked(NO_ROUNDS, verify=ran(now), baseline=ran(was), old_tests=ran(was), proof=before)

    assert shown(world, "verify").conclusion == "success"


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("tests/a.py::Shop::test_tax[a::b]", "test_tax[a::b]"),
        ("test/a.test.js > shop > adds tax", "adds tax"),
        ("example.com/shop.TestTax/large", "TestTax/large"),
        ("shop::tests::tax", "tax"),
        ("com.acme.ShopTest.tax", "tax"),
    ],
)
def test_a_test_has_its_own_name_wherever_it_lives(name, own):
    assert own_name(name) == own


@pytest.mark.parametrize(("as_it_was", "shows"), [(ran("old", failed="red"), True), (ran("old red"), False)])
def test_a_failing_test_that_was_dropped_and_not_mended_is_pointed_out(as_it_was, shows):
    world = checked(NO_ROUNDS, baseline=ran("old", failed="red"), old_tests=as_it_was)

    verify = shown(world, "verify")
    assert (verify.conclusion, bool(verify.annotations)) == ("success", shows)
    assert ("`red` failed on the base, and was changed or dropped" in pull_body(world.mission)) == shows


def test_a_test_that_moved_with_its_code_is_not_new_and_shows_how_it_fails():
    runs = {"verify": ran("b::x b::y"), "baseline": ran("a::x a::y"), "old_tests": ran("b::y", failed="b::x")}

    verify = shown(checked(NO_ROUNDS, **runs), "verify")

    assert (verify.title, verify.summary.split("\n")[0]) == (CHANGES_ONE, "2 tests passed.")
    assert "`b::x` fails as it was: `assert 9 == 10`" in verify.summary


def test_a_failure_that_only_a_report_file_names_reaches_the_check_and_the_author():
    problem = Problem(kind="test", name="Shop.tax", message="6 != 4")
    world = checked(verify=ran("old", failed="Shop.tax", problems=[problem]))

    verify = shown(world, "verify")
    assert (verify.title, "`Shop.tax`: `6 != 4`" in verify.summary) == ("1 of 2 tests failed", True)
    assert "Shop.tax: 6 != 4" in told(world)


def test_tests_that_one_error_keeps_from_building_share_a_line():
    world = checked(NO_ROUNDS, verify=ran("a b c"), baseline=ran("a b c"), old_tests=ran(unloaded=[""]))

    assert "- `a` cannot run as it was, like 2 more: " in shown(world, "verify").summary


def test_a_runner_that_stops_giving_results_fails_and_goes_back_to_the_author():
    world = checked(verify=exited(0))

    assert shown(world, "verify").conclusion == "failure"
    assert "without the results that it gives on the base" in told(world)


def test_the_author_is_told_once_of_a_changed_expectation_and_its_reason_is_in_the_draft():
    altered = {"old_tests": ran(failed="old")}
    world = checked(**altered)
    assert "old fails as it was. assert 9 == 10" in told(world)

    world.finish("unchanged")
    check(world, **altered).run()

    body = pull_body(world.mission)
    assert (world.pull_state, world.conclusions()["agent/verify"]) == ("open", "neutral")
    assert "The author's answer to `agent/verify`:\n\n> I did it." in body
    assert body.index(CHANGES_ONE) < body.index("`old` fails as it was") < body.index("test_shop.py:3")
    assert body.index("test_shop.py:3") < body.index("Summary by")

    world.command("verify")
    assert not check(world, **altered).jobs


def test_an_author_who_restores_the_behaviour_gets_a_green_check():
    world = checked(old_tests=ran(failed="old"))
    world.finish()

    assert check(world).run().conclusions()["agent/verify"] == "success"


def test_a_lost_runner_leaves_no_comparison_undone():
    endings = iter(["lost", ran(failed="old")])

    assert shown(checked(NO_ROUNDS, old_tests=lambda _: next(endings)), "verify").title == CHANGES_ONE


@pytest.mark.parametrize(
    ("seen_to_pass", "base", "runs"),
    [(False, ran("old"), 1), (True, ran("old"), 0), (True, ran("old", failed="gone"), 1)],
)
def test_the_old_tests_get_a_run_unless_verify_saw_enough_and_the_check_claims_no_more(
    seen_to_pass, base, runs
):
    world = checked(verify={"steps": [ran("old new")], "old_tests_pass": seen_to_pass}, baseline=base)

    assert sum(run.spec.step == "old tests" for run in world.mission.checks.runs) == runs
    assert "also run as they were" in shown(world, "verify").summary


@pytest.mark.parametrize(
    ("base", "old", "only"),
    [
        (ran("old"), ran(failed="old"), ("a.test.js",)),
        (ran("old"), ran("old"), ()),
        (ran("old"), ran("old", failed="unknown"), ()),
        (ran("old", failed="gone"), ran(failed="old"), ()),
        ([ran("old"), ran("more", name="e2e")], [ran(failed="old"), exited(0, name="e2e")], ()),
    ],
)
def test_that_run_keeps_to_the_files_that_verify_names_if_a_test_of_a_sound_base_fails(base, old, only):
    verify = {"steps": [ran("old new")], "old_tests": ["a.test.js"]}
    world = checked(NO_ROUNDS, verify=verify, baseline=base, old_tests=old)

    assert [run.spec.only for run in world.mission.checks.runs if run.spec.step == "old tests"][-1] == only


@pytest.mark.parametrize(
    ("edited", "error_in", "conclusion"),
    [
        ("tests/types/sum.ts", "tests/types/sum.ts", "neutral"),
        ("index.test-d.ts", None, "neutral"),
        ("tests/helper.js", None, "success"),
        ("a.test.ts", "a.test.ts", "success"),
    ],
    ids=["a type error", "tsd names no place", "a coverage goal", "its tests run and pass"],
)
def test_a_step_that_fails_with_old_tests_and_names_none_counts_for_type_tests(edited, error_in, conclusion):
    world, old = Simulator(**NO_ROUNDS), "a.test.ts::old"
    world.finish()
    problems = [Problem(kind="type", name="TS2345", path=error_in)] if error_in else []
    as_they_were = ran(old, outcome="failed", problems=problems)

    check(world, [edited], verify=ran(f"{old} new"), baseline=ran(old), old_tests=as_they_were)

    assert shown(world, "verify").conclusion == conclusion


def test_a_time_in_a_tests_title_does_not_make_it_another_test():
    title = "a.test.js > takes a date of 2027-01-01T04:5{}Z"
    base, after = (ran("old").model_copy(deep=True) for _ in range(2))
    base.tests.passed.append(title.format("1:54.736"))
    after.tests.passed.extend([title.format("2:09.018"), "new"])

    world = checked(NO_ROUNDS, verify=after, baseline=base, proof=ran(failed="new", unloaded=["b"]))

    assert shown(world, "verify").title == "3 tests passed, 1 new"


def test_a_change_that_breaks_set_up_is_told_from_one_that_breaks_a_test():
    world = checked(NO_ROUNDS, verify={"setup": exited(126, name="./gen.sh")})

    verify = shown(world, "verify")
    assert (verify.conclusion, verify.title) == ("failure", "Set-up failed")
    assert world.mission.hold.detail == "Set-up failed: ./gen.sh exited with 126 on linux"
