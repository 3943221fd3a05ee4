"""Makes a folder ready to work in: submodules, cached dependencies, the operator's files, set-up."""

import asyncio
import os
import posixpath
import shutil
import uuid
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from filelock import AsyncFileLock

from launchrail_protocol.recipe import VerifyStep
from launchrail_protocol.results import StepReport
from launchrail_runner.checks.detect import resolve
from launchrail_runner.checks.results import Reporters
from launchrail_runner.checks.run import StepRun, run_command
from launchrail_runner.checks.services import discard, running
from launchrail_runner.containment.base import Sandbox, SandboxSpec
from launchrail_runner.folders import PLATFORM
from launchrail_runner.steps import set_up_inputs
from launchrail_runner.steps.context import JobContext, in_thread
from launchrail_runner.steps.fetch_submodules import fetch_submodules
from launchrail_runner.workspace import files
from launchrail_runner.workspace.checkout import Overlay, check_out
from launchrail_runner.workspace.dependencies import BUILT, HOME, BorrowedCache, DependencyCache, key_of
from launchrail_runner.workspace.set_up_result import SetUpResult, Watch

# What set-up made with one of these may not work with its next version.
INTERPRETERS = ("python3", "python", "node", "ruby", "php", "java", "dotnet")
MANIFESTS = {
    "python": {"pyproject.toml", "setup.py", "requirements.txt", "Pipfile"},
    "npm": {"package.json"},
    "go": {"go.mod"},
    "cargo": {"Cargo.toml"},
}
CHECKOUT = "1"  # always the same folder, since Go and Cargo reuse a build only where it was made


class BuildEnvironment:
    """The commands are the default branch's, whatever commit is in the folder."""

    def __init__(self, context: JobContext, tests_of: str | None = None, pins_of: str | None = None) -> None:
        """Where the commit `tests_of` has a project's very first tests, their commands are added.

        The toolchains are those that it pins too, unless `pins_of` names another.
        """
        job = context.job
        self._context = context
        self._trusted_tree = context.mirror.tree(job.config_commit)
        folders = context.machine.folders
        self._cache = DependencyCache(folders.cache(job.project.id), folders.spare(job.project.id))
        self._loan: BorrowedCache | None = None
        context.at_end.callback(self._give_back)
        self._hosts_used: set[str] = set()
        names = set(map(posixpath.basename, self._trusted_tree.files))
        self._registries = [kind for kind, manifests in MANIFESTS.items() if names & manifests]
        changed = context.mirror.tree(tests_of) if tests_of and tests_of != job.config_commit else None
        toolchain = resolve(job.recipe, self._trusted_tree, PLATFORM, changed)
        pinning = context.mirror.tree(pins_of) if pins_of else changed or self._trusted_tree
        self.toolchain = toolchain.with_pins(pinning, folders.pinned)
        # Commands for a change's first tests can name its own dependencies, which must write nothing shared.
        by_change = changed and toolchain.setup != resolve(job.recipe, self._trusted_tree, PLATFORM).setup
        self._may_write = not (context.untrusted or by_change)
        self.notes = dict.fromkeys(self.toolchain.pinned.notes)  # for the check to say

    def spec(self, workdir: Path, home: Path) -> SandboxSpec:
        recipe = self._context.job.recipe
        return SandboxSpec(
            workdir=workdir,
            home=home,
            env={**recipe.env, **self.toolchain.environment(workdir, recipe.env.get("PATH"))},
            readable=[self._context.mirror.objects, *self.toolchain.pinned.readable],
            allowed_hosts=[*recipe.allowed_hosts, *self._cache.hosts(), *self._hosts_used],
            registries=self._registries,
        )

    def key(self, commit: str) -> str:
        """It changes when the dependencies do, or what set-up is given."""
        context = self._context
        tree, env = context.mirror.tree(commit), context.job.recipe.env
        programs = filter(None, (shutil.which(name, path=env.get("PATH")) for name in INTERPRETERS))
        copied = context.repository.copy_files
        present = filter(os.path.isfile, [*programs, *map(str, copied.values())])
        changed_at = {path: os.path.getmtime(path) for path in present}
        given = (env, context.repository.setup_secrets, [*copied], changed_at, self.toolchain.pinned.path)
        return key_of(tree, repr((self.toolchain.setup_in(tree), tree.read(".gitmodules"), given)))

    def has_work(self, commit: str) -> bool:
        return bool(self.toolchain.setup or self._context.mirror.tree(commit).submodules)

    async def set_up(
        self, spec: SandboxSpec, commit: str, edited: Sequence[str] | None = ()
    ) -> StepReport | None:
        """None where there is no set-up command. `edited` are the files that are not `commit`'s, if known."""
        context, has_work = self._context, self.has_work(commit)
        is_new = not spec.home.exists()
        as_default_branch = (
            is_new and commit == context.job.config_commit and edited is not None and not edited
        )
        learnt = await self._learn_from_default_branch(as_default_branch) if has_work else None
        report = learnt if as_default_branch else None
        if report and report.outcome == "failed":
            return report
        spec, lacking = self.spec(spec.workdir, spec.home), []  # with the hosts that were just learnt
        if context.mirror.tree(commit).submodules:
            async with context.sandbox(spec) as sandbox:
                lacking = await self._fetch_submodules(sandbox, spec.workdir, commit)
        may_borrow = is_new and not context.untrusted  # the cache may hold what only a secret could fetch
        is_done = may_borrow and await in_thread(self._borrow, spec.workdir, commit, edited, lacking)
        if self.toolchain.setup is None:
            return None
        if is_done:
            await context.log("Set-up is skipped: nothing that it read on the default branch has changed.\n")
            return report or StepReport(name="set-up", command=self.toolchain.setup, outcome="skipped")
        # Its own sandbox, so that no process that knows the set-up's secrets is still there afterwards.
        async with context.sandbox(spec) as sandbox:
            return await self._run_set_up(sandbox, spec.workdir, commit)

    async def keep_builds(self) -> None:
        """Call only after the steps have run on the default branch's own commit, with nothing laid over it."""
        if self._loan:
            commit = self._context.job.config_commit
            await in_thread(self._cache.keep_builds, self._loan, commit, self._trusted_tree.files)

    async def run(self, sandbox: Sandbox, workdir: Path, name: str, command: str) -> StepReport:
        await self._context.log(f"$ {command}\n")
        return await run_command(sandbox, name, command, self._context.log, workdir=workdir)

    async def run_steps(
        self,
        checkout: SandboxSpec,
        steps: Sequence[VerifyStep],
        only: Sequence[str] = (),
        *,
        watched: Sequence[str] = (),
        sources: Sequence[str] = (),
        quiet: bool = False,
        stop_early: bool = False,
        limit: float | None = None,
    ) -> list[StepRun]:
        """In a new sandbox, with the services. Raises TimeoutError once the steps have taken `limit` seconds."""
        context, workdir, reports = self._context, checkout.workdir, []
        log = discard if quiet else context.log
        reporters = await in_thread(
            Reporters, workdir.with_name("results"), only, stop_early, watched, sources
        )
        pass_env = context.machine.settings.containment.pass_env
        async with (
            context.sandbox(reporters.extend(self.spec(workdir, checkout.home), pass_env)) as sandbox,
            running(context.job.recipe.services, sandbox, PLATFORM, log),
            asyncio.timeout(limit),
        ):
            for step in steps:
                await log(f"$ {step.run}\n")
                reports.append(
                    await run_command(
                        sandbox,
                        step.name,
                        str(step.run),
                        log,
                        workdir=workdir,
                        junit=step.junit,
                        reporters=reporters,
                        end_after=context.job.end_after if context.job.kind == "run" else None,
                    )
                )
        return reports

    async def clean_checkout(self, commit: str, overlay: Overlay | None = None) -> SandboxSpec:
        """With a fresh home, and in place of the job's last one. The journal's clean-up removes both."""
        await in_thread(self._give_back)
        last = self._context.scratch / CHECKOUT
        with suppress(OSError):  # deleting takes longer than checking out, so one may wait for that clean-up
            last.rename(last.with_name("used"))
        await in_thread(files.remove_tree, last)
        return await self._check_out(CHECKOUT, commit, overlay)

    async def start_over(self, commit: str, overlay: Overlay | None) -> SandboxSpec | None:
        """A clean checkout that is set up, where the last one was. None if set-up fails.

        Only what Go has just compiled may stay.
        """
        loan = None if self._context.mirror.tree(commit).submodules else self._loan
        if loan and (loan.is_set_up or not self.has_work(commit)) and await in_thread(loan.tidy_for_go):
            return await self._check_out(CHECKOUT, commit, overlay)
        checkout = await self.clean_checkout(commit, overlay)
        setup = await self.set_up(checkout, commit, overlay.edited if overlay else ())
        return None if setup and setup.outcome == "failed" else checkout

    async def _check_out(self, name: str, commit: str, overlay: Overlay | None = None) -> SandboxSpec:
        context = self._context
        workdir = await in_thread(check_out, context.mirror, commit, context.scratch / name / "work", overlay)
        await in_thread(files.copy_in, workdir, context.repository.copy_files)
        return self.spec(workdir, workdir.with_name("home"))

    def _borrow(self, work: Path, commit: str, edited: Sequence[str] | None, lacking: list[str]) -> bool:
        """Whether that has set it up."""
        context = self._context

        def fits(result: SetUpResult) -> bool:
            if (
                edited is None
                or not result.is_fresh
                or (result.key, result.lacked) != (self.key(commit), lacking)
            ):
                return False
            edited_files = {path: files.is_file(work, path) for path in edited}
            return set_up_inputs.unchanged(result, context.mirror, commit, edited_files)

        # Cargo's builds hold only for the path that checks run in.
        areas = [HOME, BUILT] if context.job.kind == "run" else [HOME]
        loan = self._cache.lend(work.parent, context.scratch / "copy", areas, fits)
        self._loan = (
            loan if work.is_relative_to(context.scratch.resolve()) else None
        )  # a worktree keeps its own
        return loan.is_set_up

    def _give_back(self) -> None:
        if self._loan:
            self._cache.take_back(self._loan)
        self._loan = None

    def _must_learn(self, key: str, needed_anyway: bool) -> bool:
        """A result that is out of date is made again by a job that would have to run that same set-up."""
        context, index = self._context, self._cache.index()
        if context.untrusted:  # its key differs by the secrets that it lacks
            return not (self._hosts_used or self._cache.hosts())
        if not self._may_write:
            return not self._hosts_used
        if not (needed_anyway and (result := index.set_up)):
            return key not in index.keys
        commit = context.job.config_commit
        same = result.key == key and result.is_fresh
        return not (same and set_up_inputs.unchanged(result, context.mirror, commit, {}))

    async def _learn_from_default_branch(self, needed_anyway: bool) -> StepReport | None:
        """The one run that may reach any public host. It alone gives the hosts, and a result for others."""
        context, commit = self._context, self._context.job.config_commit
        key = await in_thread(self.key, commit)
        if not (self.has_work(commit) and await in_thread(self._must_learn, key, needed_anyway)):
            return None
        async with AsyncFileLock(context.machine.folders.cache(context.job.project.id) / "learning.lock"):
            if not await in_thread(self._must_learn, key, needed_anyway):
                return None
            await context.log("Setting up the default branch, to fill the dependency cache.\n")
            spec = await self._check_out(f"d{uuid.uuid4().hex[:9]}", commit)
            folder, tree = spec.workdir.parent, self._trusted_tree
            if not context.untrusted:
                await in_thread(self._cache.lend, folder, context.scratch / "copy", [HOME], lambda _: False)
            async with context.sandbox(replace(spec, any_public_host=True)) as sandbox:
                try:
                    lacking = await self._fetch_submodules(sandbox, spec.workdir, commit)
                    watch = await in_thread(Watch, folder, tree.submodules) if self._may_write else None
                    with watch or nullcontext():
                        report = await self._run_set_up(sandbox, spec.workdir, commit)
                finally:
                    self._hosts_used = sandbox.hosts_used
            if (report is None or report.outcome == "passed") and self._may_write:
                self._cache.remember_hosts(self._hosts_used)
                result = await in_thread(watch.result, key, commit) if watch else None
                result = result and replace(result, lacked=lacking)
                await in_thread(self._cache.keep_set_up, key, folder, result, tree.files)
            await in_thread(files.remove_tree, folder)
            return report

    async def _fetch_submodules(self, sandbox: Sandbox, workdir: Path, commit: str) -> list[str]:
        notes = await fetch_submodules(self._context, sandbox, workdir, commit)
        self.notes |= dict.fromkeys(notes)
        return notes

    async def _run_set_up(self, sandbox: Sandbox, workdir: Path, commit: str) -> StepReport | None:
        context = self._context
        setup = await in_thread(self.toolchain.setup_in, context.mirror.tree(commit))
        if setup is None:
            return None
        await context.log(f"$ {setup}\n")
        return await run_command(
            sandbox, "set-up", setup, context.log, workdir=workdir, env=context.repository.setup_secrets
        )
