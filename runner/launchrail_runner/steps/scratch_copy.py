"""Where a reviewer, a planner or an agent that only answers works. Each turn is a fresh session, and nothing that it writes is kept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from launchrail_protocol.jobs import AnswerJob, PlanJob, ReviewJob
from launchrail_protocol.recipe import Service
from launchrail_protocol.results import FailureKind, JobFailed
from launchrail_runner.agents.events import Ended
from launchrail_runner.agents.request import TurnRequest
from launchrail_runner.checks.run import run_command
from launchrail_runner.containment.base import SandboxSpec
from launchrail_runner.steps import agent_files, agent_turn, prompting
from launchrail_runner.steps.build_environment import BuildEnvironment
from launchrail_runner.steps.context import JobContext, in_thread
from launchrail_runner.workspace import files
from launchrail_runner.workspace.checkout import check_out


class ScratchCopy:
    """It can only be read. None of its code is run."""

    def __init__(
        self,
        context: JobContext,
        job: ReviewJob | PlanJob | AnswerJob,
        commit: str,
        schema: dict[str, Any] | None = None,
    ) -> None:
        self._context, self._job, self._commit, self._schema = context, job, commit, schema
        self._agent = agent_turn.agent_for(context, job)
        self._suffix = f".off-{commit[:12]}"  # no file in a commit can be named after it
        self.workdir = context.scratch.resolve() / "1" / "work"
        self._home = self.workdir.with_name("home")

    async def turn(self, prompt: str) -> Ended:
        mirror = self._context.mirror
        await in_thread(check_out, mirror, self._commit, self.workdir)
        if self._job.kind != "plan":
            await in_thread(agent_files.switch_off, self.workdir, self._suffix)
        # An arbitrary program may need to write where it runs.
        read_only = self._agent.settings.driver != "command"
        spec = SandboxSpec(self.workdir, self._home, readable=[mirror.objects], read_only_workdir=read_only)
        return await self._run(await self._request(prompt, may_run=False), spec)

    async def _request(self, prompt: str, may_run: bool) -> TurnRequest:
        context, job = self._context, self._job
        system_prompt = await in_thread(
            prompting.system_prompt,
            job.kind,
            job,
            self._agent,
            context.mirror,
            may_run=may_run,
            suffix=self._suffix,
        )
        return TurnRequest(
            job.kind,
            job.mission,
            prompt,
            system_prompt,
            self.workdir,
            self._home,
            job.agent.model,
            images=await agent_turn.images(context, job),
            reply_schema=self._schema,
            may_run=may_run,
        )

    async def _run(self, request: TurnRequest, spec: SandboxSpec, services: Sequence[Service] = ()) -> Ended:
        ended = await agent_turn.run(self._context, self._agent, request, spec, services)
        return replace(ended, reply=ended.reply.replace(self._suffix, ""))


class RunnableCopy(ScratchCopy):
    """It is set up once, as for verify, and the reviewer may run and write anything in it."""

    def __init__(
        self, context: JobContext, job: ReviewJob, build: BuildEnvironment, schema: dict[str, Any]
    ) -> None:
        super().__init__(context, job, job.commit, schema)
        self._build = build
        self._files_at_start: set[str] | None = None
        self._trouble = ""  # why set-up or a service failed

    async def turn(self, prompt: str) -> Ended:
        await (self._set_up() if self._files_at_start is None else self._undo_last_turn(self._files_at_start))
        self._files_at_start = await in_thread(self._switch_off)
        if self._job.recipe.services and not self._trouble:
            try:
                return await self._try(prompt, self._job.recipe.services)
            except JobFailed as error:
                if error.failure.kind is not FailureKind.SETUP:
                    raise
                await self._go_on_despite(error.failure.message, error.failure.output)
        return await self._try(prompt, ())

    async def _try(self, prompt: str, services: Sequence[Service]) -> Ended:
        spec = self._build.spec(self.workdir, self._home)
        shield = self._agent.shield_from(spec.env)
        how_to_run = prompting.render(
            "how_to_run",
            checks=[step.run for step in self._build.toolchain.steps if step.run],
            variables={"HOME": self._home, **{name: spec.env[name] for name in shield}},
            services=services,
            trouble=self._trouble,
        )
        request = await self._request(f"{how_to_run}\n{prompt}", may_run=True)
        return await self._run(replace(request, env=shield), spec, services)

    async def _set_up(self) -> None:
        spec = await self._build.clean_checkout(self._commit)
        self.workdir, self._home = spec.workdir, spec.home
        try:
            report = await self._build.set_up(spec, self._commit)
        except JobFailed as error:
            await self._go_on_despite(error.failure.message, error.failure.output)
        else:
            if report and report.outcome == "failed":
                await self._go_on_despite(
                    f"`{report.command}` exited with {report.exit_code}.", report.output
                )

    async def _go_on_despite(self, message: str, output: str) -> None:
        self._trouble = f"{message}\n\n{output}"
        await self._context.log(f"{message} The review goes on.\n")

    def _switch_off(self) -> set[str]:
        """Returns the files that are there afterwards."""
        mirror = self._context.mirror
        needed = agent_files.needed_by_tools(mirror.tree(self._job.base), mirror.tree(self._commit))
        agent_files.switch_off(self.workdir, self._suffix, agent_files.DEPENDENCIES, needed)
        return self._files()

    def _files(self) -> set[str]:
        return {path for path, _ in files.walk(self.workdir, agent_files.DEPENDENCIES)}

    async def _undo_last_turn(self, files_before: set[str]) -> None:
        """Or the next session would take the last one's experiments for the change."""
        context = self._context
        for path in await in_thread(self._files) - files_before:
            await in_thread(files.remove_tree, self.workdir / path)
        # In the sandbox, because the change's code has had the chance to configure git.
        async with context.sandbox(
            SandboxSpec(self.workdir, self._home, readable=[context.mirror.objects])
        ) as sandbox:
            reset = ["git", "reset", "--quiet", "--hard", self._commit]
            report = await run_command(sandbox, "reset", reset, context.log, workdir=self.workdir)
        if report.outcome == "failed":
            self._trouble = ""
            await in_thread(files.remove_tree, self._home)
            await self._set_up()
