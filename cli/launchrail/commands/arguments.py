"""Arguments and options that several commands share, with their shell completion."""

import io
import sys
from contextlib import suppress
from typing import Annotated

import typer

from launchrail.client import configured
from launchrail.errors import Misuse
from launchrail_protocol.api import MAX_TEXT
from launchrail_protocol.text import one_line, storable


def _mission_number(text: str) -> int:
    number = text.strip().removeprefix("#")
    if not (number.isdecimal() and len(number) < 19):
        raise Misuse(f"{text!r} is not a mission's number. `launchrail status` lists them.")
    return int(number)


def _missions() -> list[tuple[str, str]]:
    """Completion starts no service, and says nothing where none runs."""
    with suppress(Exception):
        page = configured().missions()
        return [(str(each.id), _for_a_shell(one_line(each.title))) for each in page.missions]
    return []


def _projects() -> list[str]:
    with suppress(Exception):
        return [each.name for each in configured().projects() if each.name == _for_a_shell(each.name)]
    return []


def _for_a_shell(text: str) -> str:
    """Some shells evaluate what completion prints."""
    return "".join(each for each in text if each.isalnum() or each in " -_./,")


def text_of(words: list[str]) -> str:
    """Quoted or not; a lone `-` is standard input."""
    text = storable(" ".join(words))
    if words == ["-"]:
        try:
            text = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig").read(MAX_TEXT + 1)
        except UnicodeDecodeError:
            raise Misuse("Standard input is not UTF-8. Save the text as UTF-8.") from None
    if len(text) > MAX_TEXT:
        raise Misuse(
            f"The text is over the limit of {MAX_TEXT:,} characters. Commit the long part and name its file."
        )
    return text


def items_of(values: list[str] | None) -> list[str]:
    return [item.strip() for value in values or [] for item in value.split(",") if item.strip()]


MissionId = Annotated[int, typer.Argument(metavar="ID", parser=_mission_number, autocompletion=_missions)]
MissionIds = Annotated[
    list[int], typer.Argument(metavar="ID...", parser=_mission_number, autocompletion=_missions)
]
MaybeMissionId = Annotated[
    int | None,
    typer.Argument(metavar="[ID]", parser=_mission_number, autocompletion=_missions, show_default=False),
]
ProjectName = Annotated[
    str,
    typer.Argument(metavar="PROJECT", help="Its name, its path, or owner/repo.", autocompletion=_projects),
]
Words = Annotated[list[str], typer.Argument(metavar="TEXT", help="`-` reads it from standard input.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show the output of every command.")]
Follow = Annotated[bool, typer.Option("--follow", "-f", help="Stay with it until it is done or held.")]
Agent = Annotated[
    str | None, typer.Option(metavar="NAME", help="claude, codex, gemini, a configured agent, or auto.")
]
Model = Annotated[str | None, typer.Option(metavar="ID", help="The agent's model.")]
Timeout = Annotated[str | None, typer.Option(metavar="TIME", help="For each step, such as 45m.")]
