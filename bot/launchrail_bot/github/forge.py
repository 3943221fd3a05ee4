"""One GitHub repository: its commits, threads, checks and pull requests. Longer operations have a module
each, and take its `session`.

Writes have no idempotency key. So each that creates something takes a `marker` and stores it with
what it creates; `again` says that an earlier attempt may have succeeded, and to look for that first.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from urllib.parse import quote

from cachetools import TTLCache

from launchrail_bot.forge import Branch, Discussion, ForgeRefused, GitReply, GitService, Route
from launchrail_bot.github import ci, discussion, models, workflows
from launchrail_bot.github.branches import Branches
from launchrail_bot.github.client import parse_reply
from launchrail_bot.github.contents import ContentCache, Contents
from launchrail_bot.github.errors import GONE, Rejected, ignoring
from launchrail_bot.github.git_remote import GitRemote
from launchrail_bot.github.hidden_text import without_hidden_text
from launchrail_bot.github.merge_queue import MergeQueue
from launchrail_bot.github.reviews import Reviews
from launchrail_bot.github.session import Session
from launchrail_bot.github.text_filter import filter_payload, tag
from launchrail_bot.missions.facts import WRITERS, BranchState, CiCheck, Permission, Pull, ReviewComment
from launchrail_bot.notices import Thread
from launchrail_protocol.jobs import Identity

RECENT_SECONDS = 60
MAX_STACKED_BRANCHES = 10
LEVELS: dict[str, Permission] = {"admin": "admin", "write": "write", "read": "read"}


class _Access(models.Model):
    permission: str
    user: models.User | None = None


class _Commit(models.Model):
    parents: list[models.Sha] = []


class GitHubForge(Contents):
    def __init__(self, session: Session, cache: ContentCache, bot: Callable[[], Awaitable[Identity]]) -> None:
        super().__init__(session, cache)
        self._bot = bot
        self._remote = GitRemote(session)
        self.branches = Branches(session, self._remote)
        self.reviews = Reviews(session)
        self.merge_queue = MergeQueue(session)
        self._recent_default: TTLCache[str, str] = TTLCache(1, RECENT_SECONDS)
        self._recent_access: TTLCache[str, Permission] = TTLCache(discussion.MAX_PEOPLE, RECENT_SECONDS)

    # Commits

    async def committer(self) -> Identity:
        return await self._bot()

    async def default_branch(self) -> Branch:
        known = self._recent_default.get("name")
        if known and (branch := await self.branch(known)):
            return branch
        name = self._recent_default["name"] = (await self.session.get(models.Repo, "")).default_branch
        if branch := await self.branch(name):
            return branch
        raise ForgeRefused(f"{self.session.name} has no commits. Push a first commit to {name}.")

    async def branch(self, name: str) -> Branch | None:
        if {"", ".", ".."} & set(name.split("/")):
            return None
        try:
            found = await self.session.get(models.BranchDetail, f"branches/{quote(name)}")
        except Rejected as refusal:
            if refusal.status != 404:
                raise
            if not refusal.says("branch not found"):
                await self.session.get(models.Repo, "")  # A repository out of reach is not a deleted branch.
            return None
        # GitHub answers for a renamed branch under its old name too.
        return Branch(name, found.commit.sha, found.protected, found.tree) if found.name == name else None

    async def first_parent(self, commit: str) -> str | None:
        found = await self.session.find(_Commit, f"git/commits/{commit}")
        return found.parents[0].sha if found and found.parents else None

    async def merge_base(self, one: str, other: str) -> str | None:
        found = await self.session.find(models.Comparison, f"compare/{one}...{other}")
        return found.merge_base_commit.sha if found else None

    async def branch_state(
        self, branch: str, base_branch: str, pull: int | None, known: str | None = None
    ) -> BranchState:
        """A pull request's own `head` lags a push and its `base` lags for days, so the refs are read."""
        seen = await self.pull(pull) if pull else None
        if seen and seen.state == "merged":
            return BranchState(
                head=seen.head,
                base=seen.base,
                state="merged",
                base_branch=seen.base_branch,
                merge_commit=seen.merge_commit,
            )
        head = seen.head if seen and seen.fork else await self._tip(branch)
        name, old_base_head = seen.base_branch if seen else base_branch, None
        base = await self._tip(name)
        # GitHub itself gives a pull request the base's successor, where the base is deleted on its page.
        if (base is None or name != base_branch) and (heir := await self._successor(base_branch)):
            if base is None:
                name, base = heir[0].name, heir[0].commit
            old_base_head = heir[1] if heir[0].name == name else None
        return BranchState(
            head=head,
            base=base,
            state=seen.state if seen else "open",
            base_branch=name,
            old_base_head=old_base_head,
            conflicts=False if seen is None else seen.conflicts if head == seen.head else None,
        )

    async def _successor(self, name: str) -> tuple[Branch, str] | None:
        """For a branch that is gone: where it was merged, through any stack, and its last commit."""
        if await self.branch(name):
            return None
        last = None
        for _ in range(MAX_STACKED_BRANCHES):
            merged = await self.newest_pull(name)
            if merged is None or merged.state != "merged":
                return None
            name, last = merged.base_branch, last or merged.head
            if found := await self.branch(name):
                return found, last
        return None

    async def _tip(self, name: str) -> str | None:
        branch = await self.branch(name)
        return branch.commit if branch else None

    def git(
        self, service: GitService, headers: Mapping[str, str], body: AsyncIterator[bytes] | None
    ) -> AbstractAsyncContextManager[GitReply]:
        return self._remote.exchange(service, headers, body)

    # People and threads

    async def permission(self, login: str, user_id: int | None = None) -> Permission:
        """Never cached: it decides who may command. "none" where the login is no longer `user_id`'s."""
        access = await self.session.find(_Access, f"collaborators/{quote(login, safe='')}/permission")
        if user_id is not None and not (access and access.user and access.user.id == user_id):
            return "none"
        level = LEVELS.get(access.permission, "none") if access else "none"
        self._recent_access[login] = level
        return level

    async def can_write(self, login: str) -> bool:
        return await self.permission(login) in WRITERS

    async def discussion(self, thread: Thread, until: float) -> Discussion:
        async def can_write(login: str) -> bool:
            return (self._recent_access.get(login) or await self.permission(login)) in WRITERS

        return await discussion.read(self.session, thread, until, can_write)

    async def is_open(self, thread: int) -> bool:
        issue = await self.session.find(models.Issue, f"issues/{thread}")
        return issue is not None and issue.state == "open"

    async def has_thread(self, thread: int) -> bool:
        """False once it is deleted or transferred. A repository out of reach is refused."""
        repo = await self.session.get(models.Repo, "")
        issue = await self.session.find(models.Issue, f"issues/{thread}")
        return issue is not None and issue.repository_url.endswith(f"/repos/{repo.full_name}")

    async def react(self, thread: int, comment: int | None = None, *, inline: bool = False) -> None:
        """To the comment, or without one to the thread itself."""
        path = f"{'pulls' if inline else 'issues'}/comments/{comment}" if comment else f"issues/{thread}"
        with ignoring(*GONE):
            await self.session.write("POST", f"{path}/reactions", {"content": "eyes"})

    async def comment(self, thread: int, body: str, marker: str, *, again: bool) -> int:
        """One that an earlier attempt left is brought up to date."""
        path = f"issues/{thread}/comments"
        if again and (earlier := await self._marked(path, marker)):
            current = earlier.body == filter_payload({"body": body}, marker)["body"]
            if current or await self.edit_comment(earlier.id, body, marker):
                return earlier.id
        return parse_reply(
            models.Identified, await self.session.write("POST", path, {"body": body}, marker)
        ).id

    async def comment_text(self, comment: int) -> str:
        """Empty where someone deleted it."""
        found = await self.session.find(models.Comment, f"issues/comments/{comment}")
        return found.body if found else ""

    async def edit_comment(self, comment: int, body: str, marker: str) -> bool:
        """False where someone deleted it."""
        with ignoring(*GONE):
            await self.session.write("PATCH", f"issues/comments/{comment}", {"body": body}, marker)
            return True
        return False

    async def _marked(self, path: str, marker: str) -> models.Comment | None:
        """Anyone can copy a marker, and our own text can quote one: it counts only where we put it."""
        login = (await self._bot()).name
        async for comment in self.session.each(models.Comment, path):
            if comment.user.login == login and comment.body.rstrip().endswith(tag(marker)):
                return comment
        return None

    # CI

    async def ci(self, commit: str) -> list[CiCheck]:
        """The repository's own, without our checks."""
        return await ci.read(self.session.to("ci"), commit)

    async def ci_exposure(self, route: Route, commits: Sequence[str]) -> list[str]:
        """The secrets, tokens and machines that CI may offer a commit with the workflows of `commits`."""
        try:
            default = await self.default_branch()
            base = None if route.base_branch == default.name else await self._tip(route.base_branch)
            sources = [*commits, default.commit, base or default.commit]
            hosted = not self.session.settings.is_enterprise_server
            return await workflows.exposure(self, sources, route, hosted_runners=hosted)
        except ForgeRefused:
            return ["whatever the workflows have, which cannot be read"]

    # Pull requests

    async def pull(self, number: int) -> Pull:
        return (await self.pull_request(number)).pull()

    async def pull_request(self, number: int) -> models.PullRequest:
        return await self.session.get(models.PullRequest, f"pulls/{number}")

    async def open_pull(self, branch: str, base_branch: str, title: str, body: str) -> Pull:
        """A draft, or the pull request that is already open for the branch."""
        payload = {"head": branch, "base": base_branch, "title": title, "body": body, "draft": True}
        try:
            return parse_reply(models.PullRequest, await self.session.write("POST", "pulls", payload)).pull()
        except Rejected as refusal:
            if refusal.status != 422:
                raise
            # Whatever the wording, a pull request for this branch is the answer.
            if earlier := await self.find_pull(branch, base_branch):
                return earlier
            raise _cannot_open(refusal, branch, base_branch) from None

    async def find_pull(self, branch: str, base_branch: str) -> Pull | None:
        return await self._first_pull(branch, {"base": base_branch, "state": "open"})

    async def newest_pull(self, branch: str) -> Pull | None:
        """In any state, also once the branch is deleted."""
        return await self._first_pull(branch, {"state": "all"})

    async def _first_pull(self, branch: str, params: Mapping[str, str]) -> Pull | None:
        owner = (await self.session.get(models.Repo, "")).full_name.partition("/")[0]  # it may have moved
        wanted = {"head": f"{owner}:{branch}", **params}
        async for request in self.session.each(models.PullRequest, "pulls", wanted):
            if request.head.ref == branch:
                return request.pull()
        return None

    async def edit_pull(self, pull: int, body: str, title: str | None = None) -> None:
        retitled = {"title": title} if title else {}
        await self.session.write("PATCH", f"pulls/{pull}", {"body": body, **retitled})

    async def request_review(self, pull: int, login: str) -> None:
        with ignoring(404, 422):  # the author, or someone who has since left
            await self.session.write("POST", f"pulls/{pull}/requested_reviewers", {"reviewers": [login]})

    async def review(self, pull: int, review: int) -> models.Review | None:
        """An inline comment's webhook names its review, but not what that says."""
        return await self.session.find(models.Review, f"pulls/{pull}/reviews/{review}")

    async def review_comments(self, pull: int, review: int) -> list[ReviewComment]:
        # The review's own list of comments has diff positions but no line numbers.
        return [
            ReviewComment(
                id=item.id,
                path=item.path or "",
                line=item.line or item.original_line,
                text=without_hidden_text(item.body),
            )
            async for item in self.session.each(models.Comment, f"pulls/{pull}/comments")
            if item.pull_request_review_id == review
        ]

    async def answer_review_comment(
        self, pull: int, comment: int, body: str, marker: str, *, again: bool
    ) -> None:
        if again and await self._marked(f"pulls/{pull}/comments", marker):
            return
        with ignoring(*GONE):
            # GitHub takes replies only to the first comment of a conversation.
            first = (await self.session.get(models.Comment, f"pulls/comments/{comment}")).in_reply_to_id
            path = f"pulls/{pull}/comments/{first or comment}/replies"
            await self.session.write("POST", path, {"body": body}, marker)

    async def find_deployment(self, commit: str, environment: str, marker: str) -> int | None:
        login, params = (await self._bot()).name, {"sha": commit, "environment": environment}
        async for earlier in self.session.to("deploy").each(models.Deployment, "deployments", params):
            if earlier.payload == {"launchrail": marker} and earlier.creator.login == login:
                return earlier.id
        return None

    async def deploy(self, commit: str, environment: str, marker: str) -> int:
        # By default GitHub would deploy a merge of the default branch instead of the approved commit, and
        # would refuse a failed check that a person has overridden.
        payload = {"ref": commit, "environment": environment, "auto_merge": False, "required_contexts": []}
        reply = await self.session.to("deploy").write(
            "POST", "deployments", {**payload, "payload": {"launchrail": marker}}
        )
        return parse_reply(models.Identified, reply).id


def _cannot_open(refusal: Rejected, branch: str, base_branch: str) -> ForgeRefused:
    advice = {
        "draft pull requests are not supported": (
            "This repository does not offer draft pull requests, and Launchrail opens no other kind. "
            f"The work is on {branch}: open a pull request from it yourself."
        ),
        "no commits between": f"{base_branch} already has all of {branch}, so there is nothing to open.",
        "no history in common": f"{branch} shares no history with {base_branch}. Start the mission again.",
        "head is invalid": f"The branch {branch} no longer exists. Restore it, or start the mission again.",
        "base is invalid": f"The branch {base_branch} is gone. Restore it.",
    }
    return next((ForgeRefused(text) for words, text in advice.items() if refusal.says(words)), refusal)
