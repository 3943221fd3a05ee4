"""Once verify's steps have passed, runs those of the base's tests that the change edits or could have helped.

This can only spare a job. Unless they plainly pass, the bot has all of them run, and compares each result.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from launchrail_protocol.recipe import VerifyStep
from launchrail_protocol.results import JobFailed
from launchrail_runner.checks.own_tests import OwnTests
from launchrail_runner.checks.results import go_filter
from launchrail_runner.checks.run import StepRun
from launchrail_runner.steps.build_environment import BuildEnvironment
from launchrail_runner.workspace.checkout import Overlay

NOTE = "The base's tests that this change edits or could help were also run as they were."
LINTER = re.compile(
    r"(?:go vet|cargo clippy|(?:(?:uv|poetry|pdm) run |\S*python\S* -m |\S*[/\\]|npx )?"
    r"(?:ruff|flake8|pylint|mypy|pyright|eslint))(?: [^&|;\n]*)?"
)
# These may build too. The tests then fail without them, which here costs only time.
LINT_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun) run (?:lint|type-?check|check-types)")


def only_lints(step: VerifyStep) -> bool:
    """It neither runs tests nor builds for them, so it has no part in a run with another commit's tests."""
    return bool(LINTER.fullmatch(str(step.run).strip()))


async def pass_as_they_were(
    build: BuildEnvironment,
    commit: str,
    overlay: Overlay,
    steps: Sequence[VerifyStep],
    passed: Sequence[StepRun],
    own: OwnTests,
    limit: float,
) -> bool:
    """`passed` are the reports of the `steps` on `commit` as it is. `overlay` has the base's tests."""
    only = own.old or ()
    wanted = [
        (step, first)
        for step, first in zip(steps, passed, strict=True)
        if first.tests or not (only_lints(step) or LINT_SCRIPT.fullmatch(str(step.run)))
    ]
    steps, passed = [step for step, _ in wanted], [first for _, first in wanted]
    if go_filter(only):  # Go then leaves the new tests out, and need not compile again
        overlay = replace(overlay, paths=[path for path in overlay.paths if path not in own.only_extended])
    with suppress(TimeoutError, JobFailed, OSError):
        async with asyncio.timeout(limit):
            checkout = await build.start_over(commit, overlay)
            again = await build.run_steps(checkout, steps, only) if checkout else []
        if again and all(map(_agree, passed, again)) and _were_the_chosen(own, again):
            build.notes[NOTE] = None
            return True
    return False


def _agree(first: StepRun, again: StepRun) -> bool:
    if not (first.tests and again.tests):
        return again.outcome == "passed" and first.tests == again.tests
    return again.outcome == "passed" and set(again.tests.skipped) <= set(first.tests.skipped)


def _were_the_chosen(own: OwnTests, reports: Sequence[StepRun]) -> bool:
    """Python's must have been found by their names. Go's new ones run if the command has a filter of its own."""
    ran = {name.split("[")[0] for step in reports for name in step.order}
    in_python = {name for name in own.old or () if "::" in name} - set(own.added)
    return in_python <= ran and ran.isdisjoint(name for name in own.added if "::" not in name)
