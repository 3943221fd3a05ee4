"""Check runs, rendered from the evidence. A conclusion comes from this package and from nowhere else."""

from dataclasses import replace

from launchrail_bot.missions.dossier import NOT_FAILING, Dossier
from launchrail_bot.missions.facts import Check
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.wording.checks.proof import proof_check
from launchrail_bot.missions.wording.checks.review import REVIEW, review_check, reviewed_by
from launchrail_bot.missions.wording.checks.verify import blocked_hosts, verify_checks

__all__ = ["REVIEW", "blocked_hosts", "checks_on", "reviewed_by", "withdrawn"]


def checks_on(mission: Mission, commit: str) -> list[Check]:
    evidence = [each for each in mission.work.evidence if each.commit == commit and each.step != "baseline"]
    verified = [each for each in evidence if each.step == "verify"]
    dossier = replace(Dossier.of(mission), commit=commit)
    checks = []
    if verified:
        dossier = replace(dossier, config_commit=verified[-1].config_commit)
        checks += verify_checks(mission, dossier)
    if review := dossier.find("review"):
        checks.append(review_check(mission, dossier, review))
    if any(each.step == "proof" for each in evidence) or (
        verified and not mission.only and dossier.verify in NOT_FAILING
    ):
        checks.append(proof_check(mission, dossier))
    return checks


def withdrawn(name: str, commit: str) -> Check:
    """For a run that was started and has no evidence behind it any more."""
    return Check(
        name=name,
        commit=commit,
        conclusion="cancelled",
        title="Cancelled",
        summary="A newer run replaces it.",
    )
