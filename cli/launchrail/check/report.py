"""The verdicts for a terminal, for a program, and as an exit code."""

from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt

from launchrail.errors import Exit
from launchrail_bot.markdown import abridged
from launchrail_bot.missions.facts import CheckRun
from launchrail_protocol.text import clean, one_line

MARKS = {"success": ("PASS", "green"), "failure": ("FAIL", "red"), "timed_out": ("FAIL", "red")}
NEEDS_A_LOOK = ("LOOK", "yellow")
MAX_OUTPUT = 3_000
MAX_PLACES = 20


class Checked(CheckRun):
    notes: list[str] = []  # what a person must see of the summary, even if the check passes


def exit_code(checks: Sequence[CheckRun]) -> Exit:
    marks = {MARKS.get(each.conclusion or "", NEEDS_A_LOOK)[0] for each in checks}
    return Exit.REFUSED if "FAIL" in marks else Exit.NEEDS_PERSON if "LOOK" in marks else Exit.OK


def as_data(checks: list[Checked]) -> dict[str, object]:
    return {"checks": [each.model_dump(exclude={"commit", "buttons", "notes"}) for each in checks]}


def lines(checks: list[Checked]) -> Iterator[tuple[str, str]]:
    """Each with its style. Only a verdict starts at the margin, so no output of a test can pass for one."""
    for check in checks:
        mark, style = MARKS.get(check.conclusion or "", NEEDS_A_LOOK)
        yield f"{mark}  {check.name}: {one_line(check.title)}", f"bold {style}"
        summary = list(map(one_line, check.notes) if check.conclusion == "success" else _plain(check.summary))
        places = check.annotations[:MAX_PLACES]
        repeated = {"- " + one_line(f"{each.path}:{each.line}: {each.message}") for each in places}
        yield from ((f"      {line}", "") for line in summary if line not in repeated)
        if mark == "FAIL":
            yield from ((f"      {line}", "dim") for line in _plain(check.text))
        for each in places:
            finding = one_line(f"{each.title}: {each.message}")
            listed = any(finding[:200] in line for line in summary)  # then only its place is news
            place = one_line(f"{each.path}:{each.line}: {each.title if listed else finding}")
            yield f"      {place[:400]}", "cyan"


def _plain(markdown: str) -> Iterator[str]:
    """Without the tables, which repeat what the sentences and annotations say."""
    in_table = False
    for block in MarkdownIt().enable("table").parse(markdown):
        in_table = block.type == "table_open" or (in_table and block.type != "table_close")
        if block.type == "fence":
            yield from abridged(clean(block.content), MAX_OUTPUT).splitlines()
        elif block.children and not in_table:
            text = one_line("".join(each.content for each in block.children).replace("\u200b", ""))
            yield f"- {text}" if block.level > 1 else text
