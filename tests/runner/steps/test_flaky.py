import pytest

from launchrail_protocol.results import SuiteResults
from launchrail_runner.checks.run import StepRun
from launchrail_runner.steps.flaky import failed_ones_first


def ran(passed, failed=""):
    tests = SuiteResults(passed=passed.split(), failed=failed.split())
    outcome = "failed" if failed else "passed"
    return [StepRun(name="test", command="test", outcome=outcome, tests=tests, order=tests.names)]


@pytest.mark.parametrize(
    ("first", "second", "whole"),
    [
        (ran("b::1", "a::1"), ran("", "a::1"), False),
        (ran("b::1", "a::1"), ran("a::1 b::1"), False),
        (ran("b::1", "a::1"), ran("a::1"), True),
        (ran("", "a::1"), ran("a::1"), True),
        (ran("b::1", "a::1"), ran("a::1 c::1 c::2"), True),
    ],
    ids=["fails alone", "all ran again", "passes alone", "stopped at once", "a later command ran"],
)
async def test_a_test_that_passes_alone_is_flaky_only_if_the_whole_suite_passes(first, second, whole):
    asked = []

    async def rerun(only):
        asked.append(list(only))
        return second

    await failed_ones_first(first, rerun)

    assert asked == [["a::1"], *[[]] * whole]
