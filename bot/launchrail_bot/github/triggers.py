"""What automations go by: agent.yml, the pull requests of dependency bots, and CI that fails."""

from launchrail_bot.github import checks, ci, ci_logs, models, to_notices
from launchrail_bot.github.app import GitHubApp
from launchrail_bot.github.client import PAGE_SIZE, parse_items
from launchrail_bot.github.contents import MAX_FILE_BYTES
from launchrail_bot.github.errors import Rejected, ignoring
from launchrail_bot.missions.facts import Project
from launchrail_bot.notices import CiFinished, Repository

UPDATERS = ("dependabot", "renovate")
MAX_UPDATES = 20
MAX_LOGS = 3


class Triggers:
    def __init__(self, app: GitHubApp, project: Project) -> None:
        self._repository = Repository(**project.model_dump(include=set(Repository.model_fields)))
        # One token for the whole installation, as every repository is asked.
        self._watch = app.session(self._repository.installation, None, project.name, "watch")
        self._ci = app.forge(project).session.to("ci")

    async def default_file(self, path: str) -> bytes | None:
        """From the default branch, in one request."""
        with ignoring(404):
            content = await self._watch.download(f"contents/{path}", "raw+json", MAX_FILE_BYTES)
            if content is None:
                raise Rejected(f"{path} is far too large. Shorten it.", 413, "")
            return content
        return None

    async def updates(self) -> list[models.PullRequest]:
        """Among the pull requests that changed last. Anyone can open one from a bot's branch, so the author counts."""
        wanted = {"state": "open", "sort": "updated", "direction": "desc", "per_page": PAGE_SIZE}
        pulls = parse_items(models.PullRequest, await self._watch.send("GET", "pulls", params=wanted))
        return [
            each
            for each in pulls
            if each.user.is_bot
            and not each.pull().fork
            and (each.user.login.removesuffix("[bot]") in UPDATERS or each.head.ref.startswith(UPDATERS))
        ][:MAX_UPDATES]

    async def failures(self, commit: str) -> list[str]:
        """An excerpt of each. A cancelled job is none, nor is a workflow that does not test the commit."""
        runs = await checks.runs_on(self._ci, commit)
        statuses = self._ci.each(models.Status, f"commits/{commit}/status", key="statuses")
        finished = [
            *[to_notices.check_finished(self._repository, each, self._ci.app_id) for each in runs],
            *[to_notices.status_finished(self._repository, commit, each) async for each in statuses],
        ]
        failed = {it.name: it for each in finished for it in each if isinstance(it, CiFinished) and it.failed}
        counted = await ci.read(self._ci, commit) if failed else []
        names = sorted(failed.keys() & {each.name for each in counted if each.state == "failed"})
        logs = [await ci_logs.excerpt(self._ci, failed[name]) for name in names[:MAX_LOGS]]
        return logs + [f"Failed check: {name}" for name in names[MAX_LOGS:]]
