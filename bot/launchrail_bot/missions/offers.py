"""What a command would do to a mission as it is now. A person agrees to that, and not to a verb."""

import hashlib
from dataclasses import dataclass

from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.model import Grant, Mission

# Given by a program, these must name what they are for.
APPROVING = (Verb.APPROVE, Verb.MERGE, Verb.DEPLOY, Verb.PICK)
ANY_OFFER = ""  # bound to what is on offer, whatever that is: for trying a command out


@dataclass(frozen=True)
class Offer:
    id: str  # differs once the commit or the consequence does
    verb: Verb
    commit: str | None
    grants: tuple[Grant, ...]


def made(before: Mission, after: Mission, verb: Verb) -> Offer:
    """Read off a trial of the command, so that it cannot disagree with the rules."""
    granted = after.approvals[len(before.approvals) :]
    grants = tuple(each.grant for each in granted)
    commit = before.newest_commit
    if verb is Verb.PICK:
        commit = after.pending.to_adopt or after.work.head
    elif granted:
        commit = granted[0].commit
    if verb is Verb.STOP:  # a person who wants it stopped wants that whatever it has done since
        return Offer(verb, verb, commit, grants)
    children = before.family.children if before.delegates and verb is not Verb.PICK else []
    holds = [before.hold, *(child.hold for child in children)]
    waits = [(hold.reason, hold.since) for hold in holds if hold]
    checks = [each.checks for each in granted]
    winners = (before.family.winner, after.family.winner)
    facts = (before.id, verb, commit, grants, checks, waits, winners, before.branch.base_name)
    return Offer(hashlib.sha256(repr(facts).encode()).hexdigest()[:16], verb, commit, grants)
