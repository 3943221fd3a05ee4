"""Asks the bot's own checks what to run, runs that in the runner's own worker, and returns their verdicts."""

import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from pathlib import Path

from filelock import FileLock, Timeout

from launchrail.check import snapshot
from launchrail.check.last_base import LastBase
from launchrail.check.report import Checked
from launchrail.check.snapshot import Snapshot
from launchrail.detection import with_commands
from launchrail.errors import Misuse
from launchrail.local_job import for_this_machine, run_job
from launchrail_bot.forge import ForgeRefused
from launchrail_bot.inputs import agent_yml, profiles
from launchrail_bot.missions import findings
from launchrail_bot.missions.checks import CHECKS
from launchrail_bot.missions.checks.base import Check, Verdict
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.config import ConfigSnapshot, RepoConfig
from launchrail_bot.missions.runs import RED, Run, Spec
from launchrail_bot.wording.check_runs import finished
from launchrail_protocol.fleet import Lease
from launchrail_protocol.home import launchrail_home
from launchrail_protocol.jobs import AgentChoice, Brief, Identity, Job, ProjectRef, ReviewJob, RunJob, RunSpec
from launchrail_protocol.results import JobFailed, ReviewReport
from launchrail_protocol.validation import InputError
from launchrail_runner.channel import ChannelClosed
from launchrail_runner.folders import PLATFORM, Folders
from launchrail_runner.messages import Assignment, Machine
from launchrail_runner.pool import WorkerStartError
from launchrail_runner.startup import inspect_machine
from launchrail_runner.workspace.files import remove_tree
from launchrail_runner.workspace.mirror import Mirror, Tree
from launchrail_runner.workspace.remote import Remote

NO_REQUEST = "No request was given. Judge the change by what it sets out to do."


@dataclass(frozen=True)
class Request:
    folder: Path
    base: str | None = None
    review: bool = False
    task: str = ""  # what the reviewer judges by; without it, the commits' messages
    commands: dict[str, str] = field(default_factory=dict)  # in place of agent.yml's
    as_base: bool = False  # the files stand for the default branch too, so their own settings count
    progress: Callable[[str], None] = lambda _: None
    log: Callable[[str], None] = lambda _: None


async def check(request: Request) -> list[Checked]:
    async with session(request) as opened:
        return await opened.run()


@asynccontextmanager
async def session(request: Request) -> AsyncIterator["Session"]:
    try:
        machine = inspect_machine(launchrail_home(), with_agents=request.review)
        caches = machine.folders.root / "check"
        with own_folder(caches) as root:
            taken = await snapshot.take(request.folder, request.base, root)
            if request.as_base:
                taken = replace(taken, config=taken.head, base=taken.head, labels={taken.head: "your files"})
            # Folders of its own keep it apart from a running service. Only the caches outlive it.
            yield Session(request, taken, replace(machine, folders=Folders(root, caches)))
    except (InputError, ForgeRefused, JobFailed, ChannelClosed, WorkerStartError) as error:
        raise Misuse(str(error)) from None  # exit code 1 is kept for a check that failed


@contextmanager
def own_folder(caches: Path) -> Iterator[Path]:
    """Go and Cargo reuse a build only at the path where it was made, so it is the first that is free."""
    caches.mkdir(parents=True, exist_ok=True)
    for number in count():
        with suppress(Timeout):
            lock = FileLock(caches / f"{number}.lock").acquire(blocking=False)
            break
    folder = caches.with_name(f"check-{number}")
    with lock:
        remove_tree(folder)  # of a check that was killed
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            remove_tree(folder)


def _checked(verdict: Verdict) -> Checked:
    notes = verdict.change.notes if verdict.check is CHECKS[0] else []
    return Checked(**dict(finished(verdict)), notes=notes)


class Session:
    def __init__(self, request: Request, taken: Snapshot, machine: Machine) -> None:
        self._request, self._taken, self._machine = request, taken, machine
        self._project = ProjectRef(id=zlib.crc32(bytes(taken.top)), name=taken.top.name)
        mirror = Mirror(machine.folders.mirror(self._project.id))
        for commit in taken.labels:
            mirror.adopt(taken.objects, commit)
        if taken.tag:
            mirror.add_tag(taken.tag, taken.base)
        self.top, self.files = taken.top, mirror.tree(taken.head)
        config = self._read_config(mirror.tree(taken.config), self.files)
        self.config, elsewhere = for_this_machine(config)
        self._out_of_reach = sorted({each for step in elsewhere for each in step.runs_on} - {PLATFORM})
        self._reviewer = self._choose_reviewer(mirror.tree(taken.config)) if request.review else None
        self._runs: list[Run] = []
        self._last_base = LastBase(
            machine.folders.cache(self._project.id), self.config.recipe, machine.settings
        )
        self._settings = ConfigSnapshot(
            config=self.config, commit=taken.config, default_branch=taken.base_name
        )

    async def run(self) -> list[Checked]:
        """Stage by stage, as a mission does, and no further than a red one."""
        self._request.progress(f"Checking your files against {self._taken.base_name}.")
        if self._taken.head == self._taken.base:
            self._request.progress(
                f"They do not differ from {self._taken.base_name}. For the last commit, add --base HEAD~1."
            )
        wanted = [each for each in CHECKS if self._reviewer or each.command is not Verb.REVIEW]
        verdicts: list[Verdict] = []
        for _, stage in groupby(wanted, key=lambda each: each.stage):
            if any(verdict.outcome in RED for verdict in verdicts):
                break
            verdicts += [await self._judge(each) for each in stage]
        return [_checked(verdict) for verdict in verdicts]

    async def verify(self) -> Checked:
        return _checked(await self._judge(CHECKS[0]))

    async def _judge(self, check: Check) -> Verdict:
        while due := [spec for spec in check.wants(self._change) if not self._change.run(spec)]:
            await self._start(due[0])
        return check.judge(self._change)

    @property
    def _change(self) -> Change:
        as_printed = "those above" if self._request.as_base else ""
        return Change(
            self._taken.head,
            self._taken.base,
            self._settings,
            self._runs,
            labels=self._taken.labels,
            commands_from="from --verify" if "verify" in self._request.commands else as_printed,
            out_of_reach=self._out_of_reach,
        )

    def _read_config(self, base: Tree, head: Tree) -> RepoConfig:
        path = agent_yml.path_among(base.files)
        if base.read(path) != head.read(path) and head.read(path) is not None:
            self._request.progress(f"{path} counts as {self._taken.base_name} has it, not as your files do.")
        return with_commands(agent_yml.read_config(base.read(path), path), self._request.commands)

    def _choose_reviewer(self, base: Tree) -> AgentChoice:
        wanted = self.config.review
        usable = [name for name, agent in self._machine.agents.items() if not agent.missing_credential]
        if not usable:
            raise Misuse(
                "--review needs an agent with a key or login. `launchrail doctor --runner` says what is missing."
            )
        name = wanted.agent if wanted.agent in usable else usable[0]
        profile = profiles.built_in().get(wanted.profile.lower())
        if path := profiles.find(base.files).get(wanted.profile.lower()):
            profile = profiles.read_file(wanted.profile, path, base.read(path) or b"", profile)
        return AgentChoice(
            name=name, model=wanted.model if wanted.agent in (None, name) else None, profile=profile
        )

    async def _start(self, spec: Spec) -> None:
        title = spec.title_with(self._change.label) if isinstance(spec, RunSpec) else "Review of your files"
        job = self._job(spec, str(len(self._runs) + 1))
        verified = self._change.reports if spec.step == "baseline" else []
        if verified and (result := self._last_base.result_of(spec, verified[0])):
            self._runs.append(Run(job=job.id, head=self._taken.head, spec=spec, result=result))
            return
        self._request.progress(f"{title} ...")
        lease = Lease(job=job, attempt=1, seconds=job.timeout, committer=Identity(name="", email=""))
        scratch = self._machine.folders.jobs / "s"  # the same for each, so that Go and Cargo reuse builds
        result = await run_job(Assignment(lease, self._machine, Remote(""), scratch), self._request.log)
        remove_tree(scratch)
        if isinstance(report := result.report, ReviewReport):
            named, _ = findings.track([], report.findings, spec.commit)
            result = result.model_copy(update={"report": report.model_copy(update={"findings": named})})
        self._runs.append(Run(job=job.id, head=self._taken.head, spec=spec, result=result))
        self._last_base.keep(self._runs[-1])

    def _job(self, spec: Spec, number: str) -> Job:
        taken = self._taken
        common = {
            "id": number,
            "mission": 0,
            "project": self._project,
            "base_branch": taken.branch or "main",
            "base": taken.base,
            "config_commit": taken.config,
            "recipe": self.config.recipe,
            "timeout": self.config.timeout,
            "weight": "verify",
        }
        if isinstance(spec, RunSpec):
            return RunJob.model_validate({**common, "spec": spec, "end_after": self._change.end_after(spec)})
        brief = Brief(task=self._request.task or taken.messages or NO_REQUEST)
        review = {"agent": self._reviewer, "brief": brief, "commit": spec.commit, "may_run": True}
        return ReviewJob.model_validate(common | review)
