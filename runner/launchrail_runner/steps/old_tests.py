"""Once verify's steps have passed, runs those of the base's tests that the change edits or could have helped.

This can only spare a job, or shorten it. Unless they plainly pass, the bot has them run, and compares each result.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from launchrail_protocol.recipe import VerifyStep
from launchrail_protocol.results import JobFailed
from launchrail_runner.checks.ecosystems.tasks import LINTS
from launchrail_runner.checks.own_tests import OwnTests
from launchrail_runner.checks.results import go_filter
from launchrail_runner.checks.run import StepRun
from launchrail_runner.steps.build_environment import BuildEnvironment
from launchrail_runner.workspace.checkout import Overlay

# These may build too. The tests then fail without them, which here costs only time.
LINT_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun) run (?:lint|type-?check|check-types)")


def only_lints(step: VerifyStep) -> bool:
    """It neither runs tests nor builds for them, so it has no part in a run with another commit's tests."""
    return bool(LINTS.fullmatch(str(step.run).strip()))


async def run(
    build: BuildEnvironment,
    commit: str,
    overlay: Overlay,
    steps: Sequence[VerifyStep],
    passed: Sequence[StepRun],
    own: OwnTests,
    limit: float,
) -> dict[str, object]:
    """What to add to the report. `passed` are those of the `steps` on `commit` as it is. `overlay` has the base's tests."""
    only = own.old or ()
    wanted = [
        (step, first)
        for step, first in zip(steps, passed, strict=True)
        if first.tests or not (only_lints(step) or LINT_SCRIPT.fullmatch(str(step.run)))
    ]
    steps, passed = [step for step, _ in wanted], [first for _, first in wanted]
    if go_filter(only):  # Go then leaves the new tests out, and need not compile again
        overlay = replace(overlay, paths=[path for path in overlay.paths if path not in own.extended_in_go])

    async def run_chosen(overlay: Overlay | None) -> list[StepRun]:
        checkout = await build.start_over(commit, overlay)
        return await build.run_steps(checkout, steps, only) if checkout else []

    def agree(again: list[StepRun]) -> bool:
        return bool(again) and all(map(_agree, passed, again))

    with suppress(TimeoutError, JobFailed, OSError):
        async with asyncio.timeout(limit):
            again = await run_chosen(overlay)
            if agree(again) and _were_the_chosen(own, again):
                return {"old_tests_pass": True}
            # Python's may fail only for want of another file's tests. Then so do the change's own.
            in_python = any(name.endswith(".py") for name in only)
            if _whole_files_fail(own, again) and (not in_python or agree(await run_chosen(None))):
                return {"old_tests": list(only)}
    return {}


def _whole_files_fail(own: OwnTests, reports: Sequence[StepRun]) -> bool:
    """By their tests' names. A test that is chosen by itself may need those before it."""
    failed = [step.tests for step in reports if step.outcome == "failed"]
    by_name = bool(failed) and all(tests and tests.failed and not tests.unloaded for tests in failed)
    whole_files = bool(own.old) and not any("::" in name for name in own.old or ())
    return by_name and whole_files and _were_the_chosen(own, reports)


def _agree(first: StepRun, again: StepRun) -> bool:
    if not (first.tests and again.tests):
        return again.outcome == "passed" and first.tests == again.tests
    return again.outcome == "passed" and set(again.tests.skipped) <= set(first.tests.skipped)


def _were_the_chosen(own: OwnTests, reports: Sequence[StepRun]) -> bool:
    """Python's must have been found by their names. Go's new ones run if the command has a filter of its own."""
    ran = {name.split("[")[0] for step in reports for name in step.order}
    in_python = {name for name in own.old or () if "::" in name} - set(own.new_in_python)
    return in_python <= ran and ran.isdisjoint(own.new_in_go)
