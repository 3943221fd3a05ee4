"""The last run of the base that passed. It serves the next checks for a day, as it would other missions."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_json

from launchrail_bot.missions.runs import SHARED_SECONDS, Outcome, Run, Spec
from launchrail_protocol.home import write_private
from launchrail_protocol.recipe import Recipe
from launchrail_protocol.results import JobResult


class LastBase:
    def __init__(self, cache: Path, recipe: Recipe) -> None:
        self._file, self._recipe = cache / "base.json", recipe

    def result_of(self, spec: Spec) -> JobResult | None:
        with suppress(OSError, ValidationError):  # there is none, or it is another release's
            run = Run.model_validate_json(self._file.read_bytes())
            if run.key == self._key(spec) and 0 <= time.time() - run.ran_at < SHARED_SECONDS:
                return run.result
        return None

    def keep(self, run: Run) -> None:
        if run.spec.step == "baseline" and run.outcome is Outcome.PASSED:
            kept = run.model_copy(update={"key": self._key(run.spec), "ran_at": time.time()})
            with suppress(OSError):
                write_private(self._file, kept.model_dump_json().encode())

    def _key(self, spec: Spec) -> str:
        """Another shell may have other toolchains."""
        return hashlib.sha256(to_json([spec, self._recipe, ascii(os.environ.get("PATH"))])).hexdigest()
