"""`agent/review`: is it right? An agent that did not write the change tries it, and its tests are run again."""

from launchrail_bot.layout import counted, paragraphs, table
from launchrail_bot.markdown import block, code, line
from launchrail_bot.missions.checks import reproduction
from launchrail_bot.missions.checks.base import Check, Explanation, Verdict, why_it_crashed
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.checks.reproduction import FindingStatus
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.config import RepoConfig
from launchrail_bot.missions.facts import Annotation
from launchrail_bot.missions.runs import UNFINISHED, Outcome, Run, Spec, first_of
from launchrail_bot.missions.states import Reason


class Review(Check):
    name = "review"
    at_work = "An agent that did not write this change is reviewing it."
    command = Verb.REVIEW
    if_absent = "Not reviewed."

    def wants(self, change: Change) -> list[Spec]:
        return [change.for_review, *reproduction.specs(change)]

    def judge(self, change: Change) -> Verdict:
        review, found = change.run(change.for_review), reproduction.statuses(change)
        blocking = sum(each.blocks for each in found)
        outcome = first_of(map(change.outcome, self.wants(change)))
        if outcome not in (*UNFINISHED, Outcome.CRASHED):
            outcome = Outcome.FAILED if blocking else Outcome.PASSED
        return Verdict(
            self,
            change,
            outcome,
            hold=Reason.REVIEW_BLOCKED,
            failures=[review] if review and outcome is Outcome.FAILED else [],
            doubts=["a blocking finding was dismissed"] if _overruled(change) else [],
            rank=(blocking, len(_unfixed(found))),
        )

    def fix_rounds(self, config: RepoConfig) -> int:
        return config.review.rounds - 1

    def detail(self, verdict: Verdict) -> str:
        return "\n".join(
            f"{each.finding.id} in {each.finding.path}{' (reproduced)' if each.finding.test else ''}: "
            + " ".join(each.finding.message.split())
            for each in reproduction.statuses(verdict.change)
            if each.blocks
        )

    def feedback(self, verdict: Verdict, failure: Run) -> str:
        listed = []
        for each in _unfixed(reproduction.statuses(verdict.change)):
            finding = each.finding
            listed.append(
                f"- {finding.id} ({_severity(each)}) {finding.path}, line {finding.line or 'unknown'}: {finding.message}"
            )
            if finding.test and each.blocks:
                listed += [
                    f"  Launchrail ran this test as {finding.test.path}, and it must pass:",
                    finding.test.content,
                ]
                listed += [f"  {problem.name}: {problem.message}" for problem in each.failures[:5]]
        closing = (
            "Fix the blocking findings. If you are sure that one is wrong, or that its test is, leave that code "
            "as it is and say why: a person then decides."
        )
        return "\n".join(["Another agent reviewed your change.", *listed, closing])

    def explain(self, verdict: Verdict) -> Explanation:
        if verdict.outcome is Outcome.CRASHED:
            summary = paragraphs("There is no valid verdict.", why_it_crashed(verdict.crash))
            return Explanation("Could not run", summary, brief=verdict.outcome, for_pull=self.if_absent)
        run, found = verdict.runs[0], reproduction.statuses(verdict.change)
        listed = {each.finding.id for each in found}
        found += [FindingStatus(each, "fixed") for each in run.fixed if each.id not in listed]
        blocking, unfixed = sum(each.blocks for each in found), _unfixed(found)
        counts = f"{blocking} blocking, {len(unfixed) - blocking} advisory"
        reproduced = sum(each.state == "Reproduced" for each in found)
        overruled = _overruled(verdict.change)
        rows = [
            (
                each.finding.id or "",
                _severity(each),
                _state(each),
                code(each.finding.path),
                line(each.finding.message, 500),
            )
            for each in found
        ]
        return Explanation(
            title=counted(blocking, "blocking finding") + (f", {reproduced} reproduced" if reproduced else "")
            if blocking
            else "No blocking findings" + (f", {overruled} dismissed" if overruled else ""),
            summary=paragraphs(
                f"{_reviewed_by(run)}, {_scope(run)}: {counts}.",
                run.focus and f"It was asked to look at this: {line(run.focus, 500)}",
                table(("Id", "Severity", "State", "File", "Finding"), rows),
                " ".join(f"{name} was dismissed by {code(by)}." for name, by in run.dismissed.items()),
            ),
            brief=counts,
            text=paragraphs(*map(_its_test, unfixed)),
            annotations=[
                _annotation(each) for each in unfixed if each.finding.path and not each.set_aside_by
            ],
            for_pull=f"{_reviewed_by(run)}.",
        )


def _overruled(change: Change) -> int:
    return sum(each.blocks for each in reproduction.dismissed(change))


def _unfixed(found: list[FindingStatus]) -> list[FindingStatus]:
    return [each for each in found if each.state != "fixed"]


def _severity(status: FindingStatus) -> str:
    if status.state == "fixed":
        return status.finding.severity
    return "blocking" if status.blocks else "advisory"


def _state(status: FindingStatus) -> str:
    return status.state + (f" by {code(status.set_aside_by)}" if status.set_aside_by else "")


def _its_test(status: FindingStatus) -> str:
    test = status.finding.test
    if test is None:
        return ""
    failures = "\n".join(f"{each.name}: {each.message}" for each in status.failures)
    heading = f"### {status.finding.id}: {_state(status)}"
    return paragraphs(heading, code(test.path), block(test.content), failures and block(failures))


def _reviewed_by(run: Run) -> str:
    assert run.result
    same = ", a different model in a fresh session of the author's CLI (no other agent is available)"
    return f"Reviewed by {line(str(run.result.agent))}{same if run.same_agent else ''}"


def _scope(run: Run) -> str:
    if run.carried_from:
        return f"at {run.carried_from[:7]}, since when the base was merged in with no conflict"
    if run.resolution_of:
        return f"on how the conflict was resolved, as the rest was reviewed at {run.resolution_of[:7]}"
    if run.review and run.review.since:
        return f"on what is new since the review of {run.review.since[:7]}"
    return "on the whole diff"


def _annotation(status: FindingStatus) -> Annotation:
    finding = status.finding
    return Annotation(
        path=finding.path,
        line=finding.line or 1,
        level="failure" if status.blocks else "notice",
        title=f"{finding.id}: {_severity(status)}" + (f", {status.state}" if finding.test else ""),
        message=finding.message,
    )
