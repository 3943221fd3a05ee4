"""Fetches a checkout's submodules, and goes on without those that cannot be had."""

from pathlib import Path

from launchrail_runner.checks.run import run_command
from launchrail_runner.containment.base import Sandbox
from launchrail_runner.steps.context import JobContext, in_thread
from launchrail_runner.workspace import submodules
from launchrail_runner.workspace.git import printable


async def fetch_submodules(context: JobContext, sandbox: Sandbox, workdir: Path, commit: str) -> list[str]:
    """Returns a sentence on each one that is not whole. Raises JobFailed where the change itself moves that one."""
    job, mirror = context.job, context.mirror
    tree = mirror.tree(commit)
    if not (command := submodules.command(tree, job.project.url)):
        return []

    async def failure(*paths: str) -> str | None:
        argv = [*command, "--", *(f":(literal){path}" for path in paths)]
        ran = await run_command(
            sandbox, "submodules", argv, context.log, workdir=workdir, env=submodules.ENVIRONMENT
        )
        return ran.output if ran.outcome == "failed" else None

    if (said := await failure()) is None:
        return []
    fork = await in_thread(mirror.merge_base, job.base, commit)
    before = mirror.tree(fork or job.base)
    notes = []
    for path in tree.submodules:  # git gives up on all of them at the first that fails
        if (output := said if len(tree.submodules) == 1 else await failure(path)) is None:
            continue
        name, cause = printable(path), submodules.cause(output)
        nested = "Failed to recurse into submodule path" in output
        if commit != job.config_commit and tree.entry(path) != before.entry(path):
            raise submodules.failure(f"{name} and one inside it" if nested else name, output)
        notes.append(
            f"A submodule inside {name} {cause}, so {name} is incomplete."
            if nested
            else f"The submodule {name} {cause}, so it was left empty."
        )
        await context.log(f"{notes[-1]}\n")
    return notes
