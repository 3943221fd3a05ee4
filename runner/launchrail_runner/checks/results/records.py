"""Reads what the hooks wrote: a file for each run, with one JSON object a line."""

import posixpath
import re
from pathlib import Path

from pydantic import BaseModel

from launchrail_protocol.text import clean, parse_json
from launchrail_runner.checks.problems.cases import Case, Outcome, Run, numbered
from launchrail_runner.checks.problems.javascript import TYPE_ERROR
from launchrail_runner.checks.problems.paths import Checkout
from launchrail_runner.checks.results.files import Reader
from launchrail_runner.checks.test_files import is_test_file

PYTHON_TOOLS = ("pytest", "unittest")
PYTHON_FRAME = re.compile(r'File "(.+)", line (\d+)')
NODE_FRAME = re.compile(r"(?m)^ +at .*")
ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")
TRACE_LIMIT = 10_000


class Record(BaseModel):
    started: str = ""
    finished: bool = False
    apart: bool = False
    outcome: Outcome | None = None
    file: str = ""  # ends in a slash for a folder
    test: str = ""  # the rest of the name, with its separator
    message: str = ""
    trace: str = ""


def read_run(path: Path, reader: Reader, checkout: Checkout) -> Run:
    try:
        lines = reader.read(path, b"\n").decode().removesuffix("\n").split("\n")
        records = [Record.model_validate(parse_json(line)) for line in lines]
        tool = _plain(records[0].started[:40], checkout)
    except (OSError, ValueError, RecursionError):
        return Run("", complete=False)
    labels = {file: _label(file, checkout) for file in {record.file for record in records}}
    cases = [_case(it, it.outcome, labels[it.file], checkout) for it in records if it.outcome]
    return Run(
        tool,
        cases if tool in PYTHON_TOOLS else numbered(cases),
        records[-1].finished,
        apart=records[-1].apart,
    )


def _plain(text: str, checkout: Checkout) -> str:
    return checkout.scrub(clean(text))


def _label(file: str, checkout: Checkout) -> str:
    # tox runs the tests of an installed package from a copy.
    file = _plain(file, checkout).replace("\\", "/").rpartition("site-packages/")[2]
    if file.endswith("/"):
        return f"{posixpath.normpath(file)}/".removeprefix("./")
    return checkout.label(file) if file else ""


def _case(record: Record, outcome: Outcome, file: str, checkout: Checkout) -> Case:
    name = file + ADDRESS.sub("0x", _plain(record.test, checkout))
    if outcome in ("passed", "skipped"):
        return Case(name, outcome)
    trace = _plain(record.trace[:TRACE_LIMIT], checkout)
    lines = PYTHON_FRAME.sub(r"\1:\2", trace).split("\n")
    path, line = checkout.place(lines, checkout.resolve(file))
    message = _plain(record.message, checkout)
    if outcome == "unloaded" and TYPE_ERROR.search(message):
        outcome = "mistyped"
    origin = _origin(trace, checkout)
    return Case(name, outcome, message, path, line, bool(origin and not is_test_file(origin)))


def _origin(trace: str, checkout: Checkout) -> str | None:
    """The repository's file in which the error was raised. Python prints that frame last, and Node first."""
    if frames := PYTHON_FRAME.findall(trace):
        return checkout.resolve(frames[-1][0])
    return checkout.place(NODE_FRAME.findall(trace)[:1])[0]
