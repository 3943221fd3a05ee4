"""A commit that GitHub's merge queue wants checked. A mission verifies it, and does nothing else."""

from launchrail_bot.missions.facts import Conclusion
from launchrail_bot.missions.runs import SeenVerdict
from launchrail_protocol.wire import Wire


class CarriedCheck(Wire):
    """What a check concluded on the pull request's head."""

    name: str
    conclusion: Conclusion | None = None  # None: it had not, or it never ran
    title: str = ""


class ApprovedVerdict(SeenVerdict):
    """A neutral verdict on a pull request's head, which a person has approved."""

    pull: int
    head: str
    by: str


class MergeGroup(Wire):
    pull: int  # the last of those that it holds
    head: str  # of that pull request
    carried: list[CarriedCheck] = []
    accepted: list[ApprovedVerdict] = []
    obstacle: str = ""  # why it cannot be verified, in Markdown
