"""Hands the files that verify steps name under `artifacts` to the bot. The change's own code wrote them."""

import stat
from collections.abc import Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from launchrail_protocol import fleet
from launchrail_protocol.jobs import RunSpec
from launchrail_protocol.masking import mask_bytes
from launchrail_protocol.recipe import VerifyStep
from launchrail_protocol.results import Artifact, checksum, image_type
from launchrail_runner.checks.run import StepRun
from launchrail_runner.messages import Upload
from launchrail_runner.steps.context import JobContext, NotGranted, in_thread
from launchrail_runner.workspace import files
from launchrail_runner.workspace.git import printable

NEVER_SEARCHED = (".git", "node_modules", ".venv")


async def keep(
    context: JobContext,
    spec: RunSpec,
    workdir: Path,
    steps: Sequence[VerifyStep],
    reports: Sequence[StepRun],
) -> list[StepRun]:
    """The reports, each with its step's files. Only a commit that ran as it is has any."""
    altered = spec.tests_from or spec.extra_test or spec.merge_into or spec.only
    if altered or not any(step.artifacts for step in steps):
        return list(reports)
    # What the operator copies in is often secret, and is no product of a step.
    found = await in_thread(_regular_files, workdir, set(context.repository.copy_files))
    room, count, completed = fleet.MAX_ARTIFACT_BYTES, 0, []
    for step, report in zip(steps, reports, strict=True):
        kept, wanted = [], sorted(GitIgnoreSpec.from_lines(step.artifacts).match_files(found))
        for path in wanted:
            size = found.pop(path)  # the first step that names a file has it
            if (
                count < fleet.MAX_ARTIFACTS
                and size <= room
                and (artifact := await _send(context, workdir, path, size))
            ):
                room, count = room - artifact.size, count + 1
                kept.append(artifact)
        completed.append(
            report.model_copy(update={"artifacts": kept, "artifacts_left_out": len(wanted) - len(kept)})
        )
    return completed


def _regular_files(workdir: Path, but: set[str]) -> dict[str, int]:
    """With their sizes. A link could lead to any file of this machine."""
    try:
        everything = files.walk(workdir, NEVER_SEARCHED)
        return {
            path: info.st_size for path, info in everything if stat.S_ISREG(info.st_mode) and path not in but
        }
    except OSError:  # a step left a folder that cannot be read
        return {}


async def _send(context: JobContext, workdir: Path, path: str, size: int) -> Artifact | None:
    try:
        data = await in_thread(files.start_of, workdir, path, size)
        data = await in_thread(mask_bytes, data, context.secrets)
        copy = context.scratch / "artifact"
        await in_thread(copy.write_bytes, data)
        await context.ask(Upload(checksum(data), copy))
    except (OSError, NotGranted):
        return None
    return Artifact(
        path=printable(path), size=len(data), checksum=checksum(data), image=bool(image_type(data))
    )
