"""When an issue's text last changed. Only GraphQL tells: REST's `updated_at` moves with every comment."""

from launchrail_bot.github import models
from launchrail_bot.github.client import one
from launchrail_bot.github.session import Session

QUERY = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) {
      ... on Issue {
        lastEditedAt
        timelineItems(itemTypes: [RENAMED_TITLE_EVENT], last: 1) { nodes { ... on RenamedTitleEvent { createdAt } } }
      }
      ... on PullRequest {
        lastEditedAt
        timelineItems(itemTypes: [RENAMED_TITLE_EVENT], last: 1) { nodes { ... on RenamedTitleEvent { createdAt } } }
      }
    }
  }
}"""


class _Renamed(models.Model):
    createdAt: models.Time


class _Timeline(models.Model):
    nodes: list[_Renamed] = []


class _Thread(models.Model):
    lastEditedAt: models.Time = 0.0
    timelineItems: _Timeline


class _Repository(models.Model):
    issueOrPullRequest: _Thread


class _Data(models.Model):
    repository: _Repository


class _Reply(models.Model):
    data: _Data


async def last_edit(session: Session, number: int) -> float:
    """Of the title or the body; 0 where neither was ever edited."""
    owner, _, name = session.name.partition("/")
    response = await session.query(QUERY, {"owner": owner, "name": name, "number": number})
    thread = one(_Reply, response).data.repository.issueOrPullRequest
    return max([thread.lastEditedAt, *(each.createdAt for each in thread.timelineItems.nodes)])
