"""A failure on the change beside a failure on the base: is it the same one, or a new one?"""

import re

from launchrail_protocol.results import StepReport, VerifyReport

# What differs between two runs of the same thing. Counts are not among it: they tell failures apart.
UNSTEADY = re.compile(
    r"\d+(?:[.:]\d+)+|\d+ ?(?:[mµn]?s|sec\w*|min\w*|m)\b|0x[0-9a-f]+|\d{4}-\d\d-\d\d|(?i:pid|seed|port)\W{1,3}\d+"
)


def failed_steps(report: VerifyReport) -> list[StepReport]:
    return [step for step in (report.setup, *report.steps) if step and step.outcome == "failed"]


def fails_alike(report: VerifyReport, base: VerifyReport) -> bool:
    """Whether `report` has failures, and none that `base` lacks."""
    known = {step.name: step for step in failed_steps(base)}
    failed = failed_steps(report)
    return bool(failed) and all(
        step.name in known and _same_failure(step, known[step.name]) for step in failed
    )


def _same_failure(step: StepReport, base: StepReport) -> bool:
    if step.problems or base.problems:
        ours, theirs = ({(each.path, each.name) for each in run.problems} for run in (step, base))
        return bool(ours) and ours <= theirs and len(step.problems) <= len(base.problems)
    words = _steady(step.output)
    return bool(words) and step.exit_code == base.exit_code and words == _steady(base.output)


def _steady(output: str) -> list[str]:
    # Each job has a folder of its own, so numbers in a path mean nothing.
    words = UNSTEADY.sub("", output).split()
    return [re.sub(r"\d+", "", word) if re.search(r"[/\\][^\W\d]", word) else word for word in words]


def newly_failing(proof: VerifyReport, base: VerifyReport) -> list[StepReport]:
    """The steps that fail because of the test files, and not as the bare base does anyway."""
    before = {step.name: step for step in base.steps}
    return [
        step
        for step in proof.steps
        if step.outcome == "failed" and step.name in before and _adds_failure(step, before[step.name])
    ]


def _adds_failure(step: StepReport, base: StepReport) -> bool:
    known = {problem.name for problem in base.problems}
    return base.outcome == "passed" or any(problem.name not in known for problem in step.problems)
