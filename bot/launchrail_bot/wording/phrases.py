"""Small pieces that several messages share."""

from collections.abc import Sequence
from urllib.parse import quote

from launchrail_bot.layout import bullets, counted, folded, paragraphs, table
from launchrail_bot.markdown import code, line
from launchrail_bot.missions.model import Cost, Mission
from launchrail_bot.missions.states import Reason
from launchrail_protocol.results import QUARANTINE, Checkpoint, FailureKind


def command(mission: Mission, verb: str, rest: str = "") -> str:
    """What to type, where this mission's people are. An empty verb is plain text."""
    if mission.thread is None and mission.pull is None and mission.conversation.thread is None:
        words = ["launchrail", verb or "follow-up", str(mission.id), rest]
    elif mission.parent is not None or mission.question:
        words = ["/agent", verb or "--mission", str(mission.id), rest]
    else:
        words = ["/agent", verb, rest]
    return code(" ".join(filter(None, words)), 5000)


def mention(mission: Mission) -> str:
    return "" if mission.requester.operator or mission.requester.bot else f"@{mission.requester.login} "


def changes(mission: Mission, branch: str, label: str | None = None, commit: str | None = None) -> str:
    """The branch, linked to its diff where there is somewhere to link to. With `commit`, the link outlives it."""
    if mission.local or not mission.project.url:
        return code(branch)
    span = f"{_compared_with(mission)}...{commit or quote(branch)}"
    return f"[{label or code(branch)}]({mission.project.url}/compare/{span})"


def _compared_with(mission: Mission) -> str:
    """GitHub finds the merge base when the link is opened, so the base goes by its name until the merge."""
    branch = mission.branch
    if mission.has_merge_commit:
        return f"{branch.merge_commit}~1"
    base_is_gone = mission.hold_reason is Reason.BASE_GONE
    return branch.base if branch.merge_commit or base_is_gone else quote(branch.base_name)


def place(mission: Mission, path: str, number: int) -> str:
    """A line of the head commit, linked where there is somewhere to link to."""
    label = code(f"{path}:{number}")
    if mission.local or not mission.project.url:
        return label
    return f"[{label}]({mission.project.url}/blob/{mission.work.head}/{quote(path)}#L{number})"


def kept(mission: Mission, checkpoint: Checkpoint) -> str:
    if checkpoint.kind == "bundle":
        if mission.hold_reason is FailureKind.TOO_LARGE:
            return "The work was not pushed. The bot keeps it."
        return f"The work was not pushed. The bot keeps it, and `launchrail diff {mission.id}` prints it as a patch."
    if checkpoint.exposed:
        return in_quarantine(mission, checkpoint.commit)
    return f"The work so far is on {changes(mission, checkpoint.location, commit=checkpoint.commit)}."


def left_out(mission: Mission) -> str:
    named = [f"{code(name)}: {line(reason)}" for name, reason in mission.work.left_out.items()]
    return paragraphs("Left out of the change:", bullets(named)) if named else ""


def in_quarantine(mission: Mission, commit: str) -> str:
    return (
        f"The work is kept out of CI, as commit {changes(mission, commit, commit[:7])}. "
        f"`launchrail diff {mission.id}` prints it, and `git fetch origin {QUARANTINE}{commit}` fetches it."
    )


def money(costs: Sequence[Cost]) -> str:
    known = [cost.usd for cost in costs if cost.usd is not None]
    if not known:
        return "unknown" if costs else "nothing yet"
    total = sum(known)
    text = "under $0.01" if 0 < total < 0.005 else f"${total:.2f}"
    if any(cost.usage.subscription and cost.usd is not None for cost in costs):
        text += " (estimate: subscription)"
    if len(known) < len(costs):
        text += f", plus {counted(len(costs) - len(known), 'step')} of unknown cost"
    return text


def cost_details(costs: Sequence[Cost]) -> str:
    def tokens(cost: Cost) -> str:
        used = cost.usage
        if not (used.input_tokens or used.cached_tokens or used.output_tokens):
            return "unknown"
        return f"{used.input_tokens:,} in, {used.cached_tokens:,} cached, {used.output_tokens:,} out"

    rows = [(cost.step, line(str(cost.agent)), tokens(cost), money([cost])) for cost in costs[-50:]]
    return folded(f"Cost: {money(costs)}", table(("Step", "Agent", "Tokens", "Cost"), rows)) if costs else ""
