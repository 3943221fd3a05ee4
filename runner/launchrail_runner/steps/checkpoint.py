"""No work is lost: it ends on the mission's branch, else on a salvage branch, else in a bundle."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from launchrail_protocol import fleet
from launchrail_protocol.jobs import CodeJob, Identity
from launchrail_protocol.masking import mask, mask_bytes
from launchrail_protocol.results import (
    MAX_LEFT_OUT,
    MAX_LISTED_FILES,
    Checkpoint,
    CodeReport,
    Failure,
    FailureKind,
    JobFailed,
    JobResult,
)
from launchrail_protocol.wire import NO_COMMIT
from launchrail_runner.messages import AskSalvageBranch, Upload
from launchrail_runner.steps.context import JobContext, NotGranted, failure_of, in_thread
from launchrail_runner.workspace import guard
from launchrail_runner.workspace.git import printable
from launchrail_runner.workspace.merge import merge_all
from launchrail_runner.workspace.remote import PushOutcome, RemoteRefused
from launchrail_runner.workspace.side_work import SideWork
from launchrail_runner.workspace.worktree import Worktree

MAX_SUBJECT = 72
# In a commit's message these would close an issue, notify someone or keep CI from running.
ACTS_ON_GITHUB = re.compile(r"[#@\[]|://|(?i:gh-\d|skip-checks)")
UNSIGNED = "This repository requires signed commits. The operator can set runner.signing."
WORKFLOWS = "GitHub does not let this App push a branch whose workflow files differ from the base's."
TIMED_OUT = "GitHub kept running out of time while it examined the push. A later try may get through."


class Checkpointer:
    def __init__(self, context: JobContext, job: CodeJob, worktree: Worktree, report: CodeReport) -> None:
        self._context, self._job, self._worktree, self._report = context, job, worktree, report
        self._parents = [job.parent, *job.merge]
        self._base = job.base
        signing = context.machine.settings.signing
        self._committer = (
            Identity(name=signing.name, email=signing.email) if signing else context.lease.committer
        )
        self._key = signing.key_file if signing else None

    async def deliver(self) -> JobResult:
        """The turn ended normally, so its work belongs on the mission's branch."""
        job = self._job
        try:
            as_approved = job.kind == "integrate" and job.start == job.approved_commit and not job.merge
            commit = job.start if as_approved else await self._snapshot(self._message())
            await self._keep_side_work()
            if objection := await self._inspect(commit):
                return await self._keep_all(commit, objection, may_push=False)
            if commit == (job.branch_head or job.base):
                return self._delivered(commit, self._result(None))
            if job.parent == job.base != job.branch_head:
                await self._check_base()
            return await self._push_result(commit)
        except Exception as error:
            return await self._salvage(failure_of(error), unfinished=False)

    async def salvage(self, failure: Failure | None) -> JobResult:
        """The turn failed, was cut short or ended in a question."""
        job, worktree = self._job, self._worktree
        with suppress(JobFailed):  # the snapshot meets the same trouble, and reports it
            if commit := self._context.progress.before_newer_base:
                # The bot never heard of that merge, and would take the base's changes for the agent's.
                await in_thread(worktree.prepare, commit, job.parent, [], job.branch)
            elif worktree.standing_at() == job.start != job.parent and await in_thread(self._adds_nothing):
                return self._delivered(job.start, self._result(None, failure))  # that checkpoint stands
        return await self._salvage(failure, unfinished=True)

    def _adds_nothing(self) -> bool:
        return not (self._worktree.dirty() or SideWork(self._worktree, unfinished=True).pieces)

    async def _salvage(self, failure: Failure | None, *, unfinished: bool) -> JobResult:
        job, worktree = self._job, self._worktree
        message = f"Salvage: {job.subject} [skip ci]"
        try:
            commit = await self._snapshot(message, salvage=True)
            may_push = commit == job.parent or await self._inspect(commit) is None
            side = await self._side_work(unfinished=unfinished)
            if side.pieces:
                pieces, clean = await self._commit_pieces(side)
                # An agent that was cut short may have been about to bring it back.
                tree = await in_thread(side.tree, commit, side.fitting() if unfinished and failure else [])
                parents = await in_thread(worktree.independent, self._parents)
                commit = await in_thread(self._commit, tree, [*parents, *pieces], message)
                await in_thread(worktree.advance, commit)
                may_push &= clean
            if commit == job.parent:
                return self._delivered(commit, self._result(None, failure))
            result = await self._keep_all(commit, failure, may_push=may_push)
            if isinstance(result.report, CodeReport) and result.report.checkpoint:
                await in_thread(side.mark_saved)
            return result
        except (JobFailed, OSError) as error:
            cause = f"{failure.message} " if failure else ""
            kept = f"{cause}The work could not be delivered, and stays in the runner's worktree. {error}"
            output = error.failure.output if isinstance(error, JobFailed) else ""
            return self._result(None, Failure(kind=FailureKind.SNAPSHOT, message=kept, output=output))

    async def _keep_side_work(self) -> None:
        """The finished files are the result. Anything else that the agent made gets a salvage branch."""
        job = self._job
        side = await self._side_work(unfinished=False)
        if side.pieces:
            pieces, clean = await self._commit_pieces(side)
            tree = await in_thread(side.tree, job.parent, side.pieces)
            commit = await in_thread(self._commit, tree, pieces, "Salvage: set aside by the agent [skip ci]")
            # The bot takes what is announced with a push for the result, should the runner then vanish.
            lost = Failure(
                kind=FailureKind.RUNNER_LOST, message="The runner was lost before it pushed the result."
            )
            kept = await self._keep(commit, lambda it: self._result(None, lost, side_work=it), may_push=clean)
            if kept is None:
                raise JobFailed(FailureKind.TOO_LARGE, "The agent's stashes or branches cannot be pushed.")
            self._note(side_work=kept)
            if kept.kind == "bundle":
                where = f"not pushed; launchrail diff {job.mission} {commit[:7]} prints it"
                self._name({piece.name: where for piece in side.pieces})
        await in_thread(side.mark_saved)

    async def _side_work(self, *, unfinished: bool) -> SideWork:
        side = await in_thread(SideWork, self._worktree, unfinished=unfinished)
        self._name(side.left_out)
        return side

    async def _commit_pieces(self, side: SideWork) -> tuple[list[str], bool]:
        """Their commits, and whether all of them may be pushed."""
        parent = self._job.parent
        named = await in_thread(side.commits, parent, self._commit)
        self._name({name: f"kept as commit {commit[:7]}, with the salvage" for commit, name in named.items()})
        return list(named), not any([await self._inspect(commit, [parent]) for commit in named])

    async def _keep_all(self, commit: str, failure: Failure | None, *, may_push: bool) -> JobResult:
        """Ends the job with a checkpoint that is not on the mission's branch."""
        if commit in self._parents and not may_push:
            return self._result(None, failure)  # the objection is to something that no commit can hold
        # To write a patch, git holds each file in memory.
        patch = not (failure and failure.kind is FailureKind.TOO_LARGE)
        if kept := await self._keep(
            commit, lambda it: self._result(it, failure), may_push=may_push, patch=patch
        ):
            return self._delivered(commit, self._result(kept, failure))
        cause = failure.message if failure else "The work cannot be pushed."
        message = f"{cause} It is too large for the bot to keep, and stays in the runner's worktree."
        return self._result(None, Failure(kind=FailureKind.TOO_LARGE, message=message))

    async def _keep(
        self, commit: str, result: Callable[[Checkpoint], JobResult], *, may_push: bool, patch: bool = True
    ) -> Checkpoint | None:
        """On a salvage branch, else in a bundle. None where it is too large for that."""
        context = self._context
        # A salvage branch would put the commits that a person has removed back into the repository.
        if may_push and not await self._rewritten_to():
            try:
                branch = await context.ask(AskSalvageBranch())
                kept = Checkpoint(kind="salvage", commit=commit, location=branch, built_on=self._built_on)
                outcome, granted = await self._push(branch, None, commit, result(kept))
                if outcome.status == "ok" and isinstance(granted.report, CodeReport):
                    return granted.report.checkpoint or granted.report.side_work
            except (NotGranted, RemoteRefused) as refusal:
                await context.log(f"The salvage branch was refused: {refusal}\n")
        return await self._bundle(commit, with_patch=patch)

    @property
    def _built_on(self) -> str | None:
        job = self._job
        return job.base if job.parent == job.base else job.branch_head

    async def _rewritten_to(self) -> str | None:
        """The new head of the branch that the work builds on, if a force-push took that commit off it."""
        context, job, old = self._context, self._job, self._built_on
        branch = job.branch if old == job.branch_head else job.base_branch
        with suppress(RemoteRefused):  # the push meets the same refusal, and reports it
            new = await context.through_gateway(context.mirror.remote_head, context.remote, branch)
            if old and new and new != old:
                await context.fetch(new)
                return None if await in_thread(self._worktree.git.is_ancestor, old, new) else new
        return None

    async def _check_base(self) -> None:
        """The last moment at which commits that were taken off the base can be kept off the new branch."""
        if base := await self._rewritten_to():
            self._note(remote_base=base)
            raise JobFailed(FailureKind.BRANCH_MOVED, f"Someone rewrote {self._job.base_branch} meanwhile.")

    async def _push_result(self, commit: str) -> JobResult:
        context, job = self._context, self._job
        changed = await in_thread(self._worktree.changed_files, self._base, commit)
        self._note(files=[file.path for file in changed[:MAX_LISTED_FILES]])
        if job.kind == "integrate" and job.merge:
            self._note(only_merged=await in_thread(self._only_merges, commit))
        result = self._result(Checkpoint(kind="result", commit=commit, location=job.branch))
        outcome, result = await self._push(job.branch, job.branch_head, commit, result)
        if outcome.status == "ok":
            return self._delivered(commit, result)
        if outcome.status == "moved":
            self._note(
                remote_head=await context.through_gateway(
                    context.mirror.remote_head, context.remote, job.branch
                )
            )
            raise JobFailed(FailureKind.BRANCH_MOVED, "Someone else pushed to the branch meanwhile.")
        if outcome.status in ("workflows", "timed_out") and (merged := await self._with_newest_base(commit)):
            return await self._push_result(merged)
        cause = {"unsigned": UNSIGNED, "workflows": WORKFLOWS, "timed_out": TIMED_OUT}.get(
            outcome.status, "The forge refused the push."
        )
        raise JobFailed(FailureKind.PUSH_REFUSED, cause, outcome.message)

    def _only_merges(self, commit: str) -> bool:
        """Even with no agent's turn, the worktree may have held edits, and those come along."""
        git = self._worktree.git
        merged = merge_all(git, self._job.parent, self._parents[1:])
        return not (merged.conflicts or git.changed_paths(merged.commit, commit))

    async def _with_newest_base(self, commit: str) -> str | None:
        """GitHub also refuses a branch that merely lags behind the base's workflow files, or far behind."""
        context, job, worktree = self._context, self._job, self._worktree
        base = await context.through_gateway(context.mirror.remote_head, context.remote, job.base_branch)
        if base is None or base in (job.base, *self._parents):
            return None
        await context.fetch(base)
        await context.note(before_newer_base=context.progress.before_newer_base or commit)
        if await in_thread(worktree.prepare, commit, job.parent, [base], job.branch):
            await in_thread(worktree.prepare, commit, job.parent, [], job.branch)  # it conflicts: undo
            return None
        await context.log(
            f"Bringing in {job.base_branch}, so that GitHub finds the same workflow files there.\n"
        )
        self._parents.append(base)
        self._base = base
        self._note(merged=[base])
        return await self._snapshot(self._message())

    async def _push(
        self, branch: str, old: str | None, commit: str, result: JobResult
    ) -> tuple[PushOutcome, JobResult]:
        """The bot may send the commit to a ref that starts no CI, and then amends the result to say so."""
        context = self._context
        wanted = fleet.Push(ref=f"refs/heads/{branch}", old=old or NO_COMMIT, new=commit, result=result)
        granted = fleet.Push.model_validate_json(await context.ask(wanted))
        old = None if granted.old == NO_COMMIT else granted.old
        outcome = await context.through_gateway(
            self._worktree.push, context.remote, granted.ref, old, commit, rewrite=self._job.replace
        )
        pushed = f"Pushed {commit[:7]} to {granted.ref.removeprefix('refs/heads/')}"
        await context.log(f"\n{pushed if outcome.status == 'ok' else outcome.message}\n")
        return outcome, granted.result

    async def _bundle(self, commit: str, *, with_patch: bool) -> Checkpoint | None:
        """For work that must not, or cannot, be pushed. The patch is for people, the bundle for runners."""
        context, job = self._context, self._job
        bundle, patch = context.scratch / "kept.bundle", context.scratch / "kept.patch"
        await in_thread(self._worktree.bundle, commit, self._parents, bundle)
        if bundle.stat().st_size > fleet.MAX_BUNDLE_BYTES:
            return None
        if with_patch:
            await in_thread(self._worktree.patch, self._base, commit, patch)
        name = fleet.kept_work(job.id, commit, "bundle")
        await context.ask(Upload(name, bundle))
        if with_patch and patch.stat().st_size <= fleet.MAX_BUNDLE_BYTES:
            patch.write_bytes(mask_bytes(patch.read_bytes(), context.secrets))
            await context.ask(Upload(fleet.kept_work(job.id, commit, "patch"), patch))
        await context.log(f"\nThe bot keeps {commit[:7]} as a bundle.\n")
        return Checkpoint(kind="bundle", commit=commit, location=name, built_on=self._built_on)

    async def _snapshot(self, message: str, *, salvage: bool = False) -> str:
        worktree = self._worktree
        commit = await in_thread(
            worktree.snapshot, self._parents, message, self._committer, salvage, self._key
        )
        self._name(worktree.state().left_out)
        return commit or self._job.parent

    def _commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        message = mask(message, self._context.secrets)
        return self._worktree.commit(tree, parents, message, self._committer, self._key)

    async def _inspect(self, commit: str, parents: Sequence[str] = ()) -> Failure | None:
        job, secrets = self._job, self._context.secrets
        return await in_thread(
            guard.inspect,
            self._worktree,
            commit,
            parents or self._parents,
            job.protected_paths,
            secrets,
            job.approved_commit,
        )

    def _name(self, left_out: dict[str, str]) -> None:
        """Tells the user what is not in the change, and why."""
        named = {mask(printable(name), self._context.secrets): why for name, why in left_out.items()}
        self._note(left_out=dict(list((self._report.left_out | named).items())[:MAX_LEFT_OUT]))

    def _message(self) -> str:
        title = " ".join(mask(self._report.title, self._context.secrets).split())
        usable = 0 < len(title) <= MAX_SUBJECT and title.isprintable() and not ACTS_ON_GITHUB.search(title)
        credits = [f"Co-authored-by: {each.name} <{each.email}>" for each in self._job.co_authors]
        trailers = "\n".join([f"Launchrail-Mission: {self._job.mission}", *credits])
        return f"{title if usable else self._job.subject or 'Make the requested change'}\n\n{trailers}"

    def _note(self, **facts: object) -> None:
        self._report = self._report.model_copy(update=facts)

    def _result(
        self, checkpoint: Checkpoint | None, failure: Failure | None = None, **facts: object
    ) -> JobResult:
        return self._context.result(
            self._report.model_copy(update={"checkpoint": checkpoint, **facts}), failure
        )

    def _delivered(self, commit: str, result: JobResult) -> JobResult:
        """The worktree can hold more than the commit, such as edits that came after its approval."""
        if self._worktree.standing_at() == commit:
            self._context.machine.folders.undelivered(self._job.mission).unlink(missing_ok=True)
        return result
