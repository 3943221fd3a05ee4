"""The `agent/proof` check."""

from launchrail_bot.missions.dossier import Dossier, Proof, Unclear, verify_report
from launchrail_bot.missions.facts import Check, Conclusion
from launchrail_bot.missions.markdown import code
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.wording.checks import shared
from launchrail_bot.missions.wording.phrases import bullets, paragraphs

PROOF = "agent/proof"
SUMMARIES = {
    Proof.PENDING: "Launchrail lays only this change's test files over the base, and runs verify there.",
    Proof.PROVEN: "With only this change's test files laid over the base, verify fails. With the change it passes.",
    Proof.PASSES_WITHOUT: "The test files pass on the base too, so they do not show that the change does anything.",
    Proof.NO_TESTS: "This change adds or changes no test files.",
    Proof.CRASHED: "The run on the base did not finish.",
}


def proof_check(mission: Mission, dossier: Dossier) -> Check:
    conclusion = _conclusion(mission, dossier)
    runs = [each for each in mission.work.evidence if each.step in ("proof", "baseline")]
    titles: dict[Conclusion | None, str] = {None: shared.progress(mission, runs), "cancelled": "Cancelled"}
    return Check(
        name=PROOF,
        commit=dossier.commit,
        conclusion=conclusion,
        title=titles.get(conclusion, dossier.proof.capitalize()),
        summary=paragraphs(_explanation(dossier), shared.concerns(dossier)),
        buttons=[shared.RETRY] if conclusion in ("failure", "cancelled") else [],
    )


def _conclusion(mission: Mission, dossier: Dossier) -> Conclusion | None:
    proof = dossier.proof
    if proof is Proof.PENDING:
        live = any(
            each.result is None and each.step in ("proof", "baseline") for each in mission.work.evidence
        )
        return None if live and dossier.commit == mission.work.head else "cancelled"
    if proof is Proof.PROVEN:
        return "success"
    return "failure" if proof is Proof.CRASHED or "proof" in mission.config.require else "neutral"


def _explanation(dossier: Dossier) -> str:
    proof = dossier.proof
    reports = [report for each in dossier.platforms if (report := verify_report(dossier.find("proof", each)))]
    if proof is Proof.INCONCLUSIVE:
        why = dossier.why_inconclusive
        lacking = {code(name): None for report in reports for name in report.lacking}
        return paragraphs(why, bullets(list(lacking)) if why is Unclear.LACKING else "")
    if proof is Proof.CRASHED and (crash := dossier.crash_of_proof) and crash.result:
        return paragraphs(SUMMARIES[proof], shared.failure(crash.result))
    failing = {code(each.name): None for report in reports for step in report.steps for each in step.problems}
    if proof is Proof.PROVEN and failing:
        return paragraphs(SUMMARIES[proof], "Failing before the change:", bullets(list(failing)))
    return SUMMARIES[proof]
