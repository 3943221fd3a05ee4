"""Merging one exact commit by the repository's own rules, and calling a merge off."""

from pydantic import AliasPath, BaseModel, Field

from launchrail_bot.forge import ForgeRefused, MergeOutcome
from launchrail_bot.github import models
from launchrail_bot.github.branch_rules import MergeRules
from launchrail_bot.github.checks import runs_on
from launchrail_bot.github.ci import PASSING
from launchrail_bot.github.client import parse_reply
from launchrail_bot.github.errors import Rejected
from launchrail_bot.github.session import Session
from launchrail_bot.missions.facts import Pull

MARK_READY = """mutation($pullRequestId: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $pullRequestId}) { clientMutationId }
}"""
ENQUEUE = """mutation($pullRequestId: ID!, $expectedHeadOid: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $pullRequestId, expectedHeadOid: $expectedHeadOid}) {
    clientMutationId
  }
}"""
IN_QUEUE = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { isInMergeQueue } }
}"""
DEQUEUE = """mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"""
DISABLE_AUTO_MERGE = """mutation($pullRequestId: ID!) {
  disablePullRequestAutoMerge(input: {pullRequestId: $pullRequestId}) { clientMutationId }
}"""


class _Queued(BaseModel):
    queued: bool = Field(validation_alias=AliasPath("data", "repository", "pullRequest", "isInMergeQueue"))


def _settled(pull: Pull, commit: str) -> MergeOutcome | None:
    if pull.head != commit:
        return MergeOutcome("moved", pull.head)
    if pull.state == "merged":
        return MergeOutcome("merged", pull.merge_commit)
    if pull.state == "closed":
        raise ForgeRefused(f"Pull request #{pull.number} is closed. Reopen it to merge it.")
    return MergeOutcome("conflict") if pull.conflicts else None


async def mark_ready(session: Session, number: int) -> None:
    request = await session.get(models.PullRequest, f"pulls/{number}")
    if request.draft and request.state == "open":
        await session.mutate(MARK_READY, {"pullRequestId": request.node_id})


async def merge(session: Session, number: int, commit: str, rules: MergeRules) -> MergeOutcome:
    """Merges this very commit by the repository's method or merge queue."""
    request = await session.get(models.PullRequest, f"pulls/{number}")
    pull = request.pull()
    if settled := _settled(pull, commit):
        return settled
    if pull.draft:
        raise ForgeRefused(f"Someone has made #{number} a draft again.")
    # Asked first, because an App on a bypass list would be let through.
    if unmet := await _unmet_checks(session, commit, rules.required_checks):
        return MergeOutcome("refused", detail=f"required checks: {', '.join(unmet)}")
    if rules.has_queue:
        outcome = await _enqueue(session, request)
    else:
        outcome = await _merge_now(session, request, await _methods(session, rules))
    if outcome.state != "refused":
        return outcome
    # GitHub says only "not mergeable" of a conflict that it had not yet found, or of someone else's merge.
    return _settled((await session.get(models.PullRequest, f"pulls/{number}")).pull(), commit) or outcome


async def call_off(session: Session, number: int) -> None:
    """Afterwards GitHub does not merge it by itself, whoever had asked for that."""
    request = await session.get(models.PullRequest, f"pulls/{number}")
    if request.draft or request.state != "open":
        return
    # Auto-merge goes first, or it could put the pull request back in the queue.
    if request.auto_merge is not None:
        await session.mutate(DISABLE_AUTO_MERGE, {"pullRequestId": request.node_id})
    if (await session.query(_Queued, IN_QUEUE, number)).queued:
        await session.mutate(DEQUEUE, {"id": request.node_id})


async def _unmet_checks(session: Session, commit: str, required: set[str]) -> list[str]:
    if not required:
        return []
    states = {run.name: run.conclusion or "pending" for run in await runs_on(session, commit)}
    if required - states.keys():
        async for status in session.to("ci").each(models.Status, f"commits/{commit}/status", key="statuses"):
            states.setdefault(status.context, status.state)
    return [
        f"{name} ({'pending' if state == 'pending' else 'failed'})"
        for name in sorted(required)
        if (state := states.get(name, "pending")) not in PASSING
    ]


async def _methods(session: Session, rules: MergeRules) -> list[str]:
    repo = await session.get(models.Repo, "")
    enabled = {
        "squash": repo.allow_squash_merge,
        "merge": repo.allow_merge_commit,
        "rebase": repo.allow_rebase_merge,
    }
    return [method for method in rules.methods if enabled[method]]


def _not_now(refusal: Rejected) -> MergeOutcome:
    if refusal.status == 409 or refusal.says("head branch was modified") or refusal.says("expected head"):
        return MergeOutcome("moved")
    if refusal.says("conflict"):
        return MergeOutcome("conflict")
    return MergeOutcome("refused", detail=refusal.reason)


async def _enqueue(session: Session, request: models.PullRequest) -> MergeOutcome:
    try:
        await session.mutate(ENQUEUE, {"pullRequestId": request.node_id, "expectedHeadOid": request.head.sha})
    except Rejected as refusal:
        if refusal.status != 422:
            raise
        if not (refusal.says("already") and refusal.says("queue")):
            return _not_now(refusal)
    return MergeOutcome("queued")


async def _merge_now(session: Session, request: models.PullRequest, methods: list[str]) -> MergeOutcome:
    for method in methods:
        payload = {"sha": request.head.sha, "merge_method": method}
        try:
            reply = await session.write("PUT", f"pulls/{request.number}/merge", payload)
        except Rejected as refusal:
            if refusal.status not in (405, 409):
                raise
            if refusal.says("merge queue"):  # a queue set by branch protection shows in no rule
                return await _enqueue(session, request)
            if not refusal.says("not allowed"):
                return _not_now(refusal)
        else:
            return MergeOutcome("merged", parse_reply(models.Sha, reply).sha)
    raise ForgeRefused(
        f"{session.name} allows no merge method on {request.base.ref}. Enable one in its settings."
    )
