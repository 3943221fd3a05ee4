"""The last run of the base that passed. It serves the next checks for a day, as it would other missions."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from launchrail_bot.missions.runs import SHARED_SECONDS, Outcome, Run, Spec
from launchrail_protocol.home import write_private
from launchrail_protocol.recipe import Recipe
from launchrail_protocol.results import JobResult, RunReport
from launchrail_runner.settings import RunnerSettings


class LastBase:
    def __init__(self, cache: Path, recipe: Recipe, settings: RunnerSettings) -> None:
        self._file = cache / "base.json"
        # Another shell may have other toolchains, or a variable that switches more tests on.
        variables = [os.environ.get(name) for name in ("PATH", *settings.containment.pass_env)]
        self._inputs = ascii([recipe.model_dump(), settings.model_dump(), variables])

    def result_of(self, spec: Spec, verified: RunReport) -> JobResult | None:
        """`verified` is of the change."""
        with suppress(OSError, ValidationError):  # there is none, or it is another release's
            run = Run.model_validate_json(self._file.read_bytes())
            is_current = run.key == self._key(spec) and 0 <= time.time() - run.ran_at < SHARED_SECONDS
            if is_current and run.report and _raises_no_doubt(verified, run.report):
                return run.result
        return None

    def keep(self, run: Run) -> None:
        if run.spec.step == "baseline" and run.outcome is Outcome.PASSED:
            kept = run.model_copy(update={"key": self._key(run.spec), "ran_at": time.time()})
            with suppress(OSError):
                write_private(self._file, kept.model_dump_json().encode())

    def _key(self, spec: Spec) -> str:
        return hashlib.sha256(f"{spec.model_dump_json()}{self._inputs}".encode()).hexdigest()


def _raises_no_doubt(verified: RunReport, base: RunReport) -> bool:
    """The machine may have changed since. Only a fresh run can tell that from what the change does."""
    old_tests_pass = verified.old_tests_pass or not verified.change.test_files
    skips_alike = set(base.tests.skipped) == set(verified.tests.skipped) & set(base.tests.names)
    return old_tests_pass and skips_alike and not verified.failed_steps
