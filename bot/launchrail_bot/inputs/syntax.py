"""The verbs and options of `/agent`. The parser and the help both read these tables."""

from collections.abc import Callable
from dataclasses import dataclass

from launchrail_bot.layout import paragraphs, table
from launchrail_bot.missions import values
from launchrail_bot.missions.commands import COMMANDS


@dataclass(frozen=True)
class OptionSyntax:
    placeholder: str
    effect: str
    read: Callable[[str], object] | None = None  # None for a switch
    many: bool = False
    commas: bool = True  # separate the values, even inside quotes


VERBS = {verb: row for verb, row in COMMANDS.items() if row.help}

OPTIONS = {
    "agent": OptionSyntax("NAME", "The agent that does the work, or `auto`.", values.lower_name),
    "model": OptionSyntax("MODEL", "The model that it uses.", values.model),
    "profile": OptionSyntax("NAME", "The profile that it is given.", values.profile),
    "on": OptionSyntax("TAG", "Use only runners with these tags.", values.lower_name, many=True),
    "paths": OptionSyntax("GLOB", "The paths that the mission will change.", values.path_pattern, many=True),
    "priority": OptionSyntax("LEVEL", "`low`, `normal`, `high`, `urgent`, or -2 to 2.", values.priority),
    "base": OptionSyntax("BRANCH", "The branch to start from.", values.branch),
    "timeout": OptionSyntax("TIME", "The time limit, such as `45m`.", values.timeout),
    "mission": OptionSyntax(
        "ID", "The mission that the text is for, where there are several.", values.mission
    ),
    "new": OptionSyntax("", "Start a new mission beside the thread's others."),
    "ignore-overlap": OptionSyntax("", "Do not wait for missions that name the same paths."),
    "ignore-ci": OptionSyntax(
        "NAME",
        "Merge or deploy although this CI check fails or still runs.",
        str.strip,
        many=True,
        commas=False,
    ),
}


def help_text() -> str:
    verbs = [
        _row("/agent TEXT", "Start a mission, or steer, answer or follow up on this thread's mission."),
        _row("/agent", "Work on the issue as written."),
        *(_row(f"/agent {verb} {row.arguments}", row.help) for verb, row in VERBS.items()),
    ]
    options = [_row(f"--{name} {syntax.placeholder}", syntax.effect) for name, syntax in OPTIONS.items()]
    note = "`ID` is a mission's number, needed only where a thread has several. Options go before the text."
    return paragraphs(table(("Comment", "Effect"), verbs), note, table(("Option", "Effect"), options))


def _row(usage: str, effect: str) -> tuple[str, str]:
    return f"`{usage.strip()}`", effect
