"""Runs steps that failed once more, to tell a failure from a flaky test."""

from collections.abc import Awaitable, Callable, Sequence

from launchrail_protocol.results import SuiteResults
from launchrail_runner.checks.own_tests import file_of
from launchrail_runner.checks.run import StepRun

Rerun = Callable[[Sequence[str]], Awaitable[list[StepRun]]]  # of only these tests; with none, of all


def may_be_chance(step: StepRun) -> bool:
    only_unloaded = step.tests and step.tests.unloaded and not step.tests.failed
    return step.outcome == "failed" and not only_unloaded


def failed_tests(steps: Sequence[StepRun]) -> list[str]:
    return SuiteResults.joined(step.tests for step in steps).failed


async def failed_ones_first(first: Sequence[StepRun], rerun: Rerun) -> list[StepRun]:
    """Tests that fail alone too need no second suite. One that passes alone may still fail after others."""
    if all(failed_tests([step]) for step in first if may_be_chance(step)):
        second = await rerun(failed_tests(first))
        if set(failed_tests(first)) <= set(failed_tests(second)) or _could_not_choose(
            first[: len(second)], second
        ):
            return second
    return await rerun(())


def _could_not_choose(first: Sequence[StepRun], second: Sequence[StepRun]) -> bool:
    """Only the tests of other files show it. A first run that stopped at its first failure may have had none."""
    failed_in = set(map(file_of, failed_tests(first)))
    others = {name for step in first for name in step.order if file_of(name) not in failed_in}
    return bool(others) and others <= {name for step in second for name in step.order}


def combined(first: Sequence[StepRun], second: Sequence[StepRun]) -> list[StepRun]:
    """`second` may end early."""
    both = (_combined(a, b) if may_be_chance(a) else a for a, b in zip(first, second, strict=False))
    return [*both, *first[len(second) :]]


def _combined(first: StepRun, second: StepRun) -> StepRun:
    if first.tests and second.tests:
        passed = set(first.tests.failed if second.outcome == "passed" else second.tests.passed)
        flaky = [name for name in first.tests.failed if name in passed]
        first = first.with_tests(
            flaky=flaky, failed=[name for name in first.tests.failed if name not in passed]
        )
    return first.model_copy(update={"outcome": "flaky"}) if second.outcome == "passed" else first
