"""What `go test` prints. Only with `-v` does it name the tests that pass."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from launchrail_protocol.text import parse_json
from launchrail_runner.checks.problems.blocks import blocks
from launchrail_runner.checks.problems.cases import Case, Outcome, Run
from launchrail_runner.checks.problems.paths import Checkout

HEADING = re.compile(
    r"=== (?P<state>RUN|CONT|NAME|PAUSE) +(?P<running>\S+)$"
    # It follows on the same line where a test's own output did not end in a newline.
    r"|(?: *|\S.*)--- (?P<result>FAIL|PASS|SKIP): (?P<test>\S+) \([\d.]+s\)$"
    r"|(?P<verdict>FAIL|ok  |\?   )\t(?P<package>\S+)(?P<note>[\t ][\d(\[].*)$"
    r"|(?P<summary>PASS|FAIL)$"
)
BUILD_OUTPUT = re.compile(r"# (\S+)|FAIL\t")
OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


@dataclass
class Package:
    """A package is named only after its tests."""

    results: dict[str, Outcome] = field(default_factory=dict)
    running: set[str] = field(default_factory=set)
    output: dict[str, list[str]] = field(default_factory=dict)
    summary: str = ""


def go_test(lines: Sequence[str], checkout: Checkout) -> Iterator[Run]:
    lines = _without_json(lines)
    verbose = any(line.startswith("=== RUN ") for line in lines)
    errors = {it[1].removesuffix("_test"): body for it, body in blocks(lines, BUILD_OUTPUT) if it[1]}
    package = Package()
    before: Sequence[str] = lines[:50]  # the latest output that is not a heading
    for heading, body in blocks(lines, HEADING):
        if test := heading["running"] or heading["test"]:
            package.output.setdefault(test, []).extend(body)
            if heading["result"] and package.results.get(test) != "failed":
                package.results[test] = OUTCOMES[heading["result"]]
            if heading["state"] in ("RUN", "CONT"):
                package.running.add(test)
            elif heading["state"] != "NAME":
                package.running.discard(test)
        elif heading["summary"]:
            package.summary = heading["summary"]
        else:
            name, note = heading["package"], heading["note"]
            cases = list(_cases(package, name, heading["verdict"] == "FAIL", checkout))
            if heading["verdict"] == "FAIL" and not any(case.outcome == "failed" for case in cases):
                # The error may be that of a package which this one imports.
                error = (
                    errors.get(name) or next(iter(errors.values()), before) if "failed]" in note else before
                )
                path, line = checkout.place(error)
                message = "\n".join(error[:10]).strip() or "The package failed outside any test."
                outcome: Outcome = "failed" if cases else "unloaded"
                cases.append(Case(name if cases else f"{name}.", outcome, message, path, line))
            finished = bool(package.summary) or not package.running
            yield Run("go test", cases, finished, complete=verbose or "[no test" in note or "failed]" in note)
            package = Package()
        before = body or before
    if package.results:  # the output ends before the package's name
        yield Run("go test", list(_cases(package, "", False, checkout)), complete=False)


def _cases(package: Package, name: str, failed: bool, checkout: Checkout) -> Iterator[Case]:
    results = package.results
    if failed and "failed" not in results.values():  # a time-out, or a call that ended the process
        results = results | dict.fromkeys(sorted(package.running), "failed")
    for test, outcome in results.items():
        whole = f"{name}.{test}" if name else test
        if outcome != "failed":
            yield Case(whole, outcome)
        elif failed or package.summary != "PASS":  # else a test ran it, and wanted it to fail
            output = [re.sub(r"^\s*\S+\.go:\d+: ?", "", line) for line in package.output[test]]
            panic = next((line for line in output if line.startswith("panic: ")), "")
            message = panic or "\n".join(filter(None, map(str.strip, output[-20:])))
            path, line = checkout.place(package.output[test], package=name)
            yield Case(whole, outcome, message or "It failed, or one of its subtests did.", path, line)


def _without_json(lines: Sequence[str]) -> list[str]:
    """`go test -json` wraps the same text in events, and mixes the packages."""
    plain = []
    packages: dict[str, list[str]] = {}
    for line in lines:
        if not line.startswith(('{"Time":', '{"ImportPath":')):
            plain.append(line)
            continue
        with suppress(ValueError, RecursionError):
            event = parse_json(line)
            packages.setdefault(str(event.get("Package")), []).append(str(event.get("Output", "")))
    return plain + [line for parts in packages.values() for line in "".join(parts).split("\n")]
