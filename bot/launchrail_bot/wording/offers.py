"""A button's label and its consequence, as plain text for a page, a terminal and a program alike."""

from collections.abc import Sequence
from typing import NamedTuple

from launchrail_bot.missions import checks, ranking
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.commands import Command, Verb
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.offers import Offer
from launchrail_bot.missions.policy import deploys_unasked, merges_unasked
from launchrail_bot.missions.runs import Outcome
from launchrail_bot.missions.states import Reason, Stage
from launchrail_bot.wording import holds
from launchrail_protocol.results import FailureKind

RETRY_LABELS = {
    Reason.QUESTION: "Let the agent decide",
    Reason.TAKEN: "Hand it back",
    FailureKind.INTERRUPTED: "Go on",
}


class Words(NamedTuple):
    label: str
    does: str
    risks: Sequence[str] = ()


def words_for(mission: Mission, offer: Offer, command: Command) -> Words | None:
    """None for a command that needs more than a button."""
    commit, hold = (offer.commit or "")[:7], mission.hold
    at = f" from {commit}" if commit else ""
    match offer.verb:
        case Verb.APPROVE:
            return _approval(mission, offer, commit)
        case Verb.MERGE:
            return _merge(mission, command, commit)
        case Verb.DEPLOY:
            return _deployment(mission, command, commit)
        case Verb.PICK:
            return _pick(mission, command.argument or "", commit)
        case Verb.RETRY:
            purpose = holds.RETRY.get(hold.reason, "try again") if hold else "try again"
            label = RETRY_LABELS.get(hold.reason, "Retry") if hold else "Retry"
            return Words(label, f"Takes the mission up{at}, to {purpose}. An agent's turn costs money.")
        case Verb.FIX:
            return Words("Fix", f"Has the agent fix what fails on {commit}. Its turn costs money.")
        case Verb.VERIFY:
            return Words("Verify again", f"Runs the tests on {commit} again.")
        case Verb.REVIEW:
            return Words("Review again", f"Has an agent review {commit} again. That costs money.")
        case Verb.STOP:
            kept = f"Its work is kept, {commit} included." if commit else "Its work is kept."
            return Words("Stop", f"Stops mission {mission.id}. {kept}")
    return None


def _approval(mission: Mission, offer: Offer, commit: str) -> Words:
    grants, base = offer.grants, mission.branch.base_name
    if mission.stage is Stage.WAITING:
        return Words(
            "Start anyway", "Starts the mission now.", ["It may conflict with those that it waits for."]
        )
    if "plan" in grants:
        count = len(mission.family.children)
        plan = f"the revised plan {commit}" if mission.family.revisions else "this plan"
        does = f"Starts the {count} subtasks of {plan} on {mission.branch.base[:7]}. They cost money."
        return Words("Approve the plan", does)
    if "budget" in grants or not grants:
        return Words("Extend the budget", "Lets it spend one more mission's budget, and go on.")
    if "protected_path" in grants:
        touched = " ".join(mission.hold.detail.split()) if mission.hold else ""
        return Words("Allow", f"Pushes {commit} with its protected files as they are.", [touched])
    risks = []
    if "run_ci" in grants:
        exposed = ", ".join(mission.quarantine.exposed[:3])
        risks.append(f"The agent was given an outsider's text, and your CI will run it with {exposed}.")
    if "checks" in grants or "red_checks" in grants:
        risks += _shortfalls(mission)
    if mission.upstream and mission.stage is Stage.DELIVERED:
        return Words("Approve", f"Takes {commit} to {mission.upstream.name}, as a draft pull request.")
    opens = "open_pr" in grants and mission.config.policy.open_pr != "never"
    if opens and not (mission.pull or mission.local or mission.parent):
        does = f"Opens a draft pull request for {commit} into {base}."
    else:
        does = f"Accepts {commit} as it is."
    if merges_unasked(mission) and not mission.local:
        does += " Policy then merges it, if its checks allow."
    label = "Let CI run it" if grants[0] == "run_ci" else "Approve despite its checks" if risks else "Approve"
    return Words(label, does, risks)


def _merge(mission: Mission, command: Command, commit: str) -> Words:
    pull, base = mission.pull.number if mission.pull else 0, mission.branch.base_name
    does = f"Merges {commit} (pull request #{pull}) into {base}, once it has passed together with {base}."
    if deploys_unasked(mission):
        does += f" Policy then deploys it to {mission.config.environment}."
    label = "Merge despite CI" if command.options.ignore_ci else "Merge"
    return Words(label, does, _doubts(mission))


def _deployment(mission: Mission, command: Command, commit: str) -> Words:
    base, merged = mission.branch.base_name, mission.branch.merge_commit is not None
    where = command.argument or "the environment that you name"
    if not merged:
        risks = [f"It is not merged into {base}.", *_doubts(mission)]
        return Words("Deploy the draft", f"Deploys the draft at {commit} to {where}.", risks)
    label = f"Deploy to {command.argument}" if command.argument else "Deploy elsewhere"
    return Words(label, f"Deploys {commit}, the merge into {base}, to {where}.", _failed_ci(mission))


def _pick(race: Mission, name: str, commit: str) -> Words:
    winner = race.family.winner
    instead = f", in place of {winner}'s {(race.work.head or '')[:7]}" if winner else ""
    does = f"Puts {name}'s {commit} on the branch{instead}, and stops the other candidates."
    [candidate] = [each for each in race.family.children if each.name == name]
    if ranking.passed(race, candidate):
        return Words("Pick", does)
    verdicts = checks.verdicts(Change.of_candidate(race, candidate))
    unmet = ", ".join(f"{each.check.name}: {each.outcome}" for each in verdicts if not each.acceptable)
    return Words("Pick", does, [f"It did not pass its checks ({unmet or candidate.stage})."])


def _shortfalls(mission: Mission) -> list[str]:
    verdicts = checks.shown(Change.of(mission))
    return [f"{each.name}: {each.outcome}." for each in verdicts if each.outcome is not Outcome.PASSED]


def _failed_ci(mission: Mission) -> list[str]:
    return (
        [f"The repository's CI failed: {', '.join(failed)}."] if (failed := gate(mission).failed_ci) else []
    )


def _doubts(mission: Mission) -> list[str]:
    return [*_failed_ci(mission), *(f"{each[0].upper()}{each[1:]}." for each in gate(mission).doubts)]
