"""What the demo prints: live and in colour on a terminal, plain lines anywhere else."""

import re
import time

from rich.console import Console, Group
from rich.markdown import Markdown
from rich.panel import Panel
from rich.status import Status
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from launchrail_demo.cast import Cast
from launchrail_demo.repository import Comment, Pull, Repository
from launchrail_demo.watch import Happening, Tone, tone_of
from launchrail_protocol.text import clean

MAX_WIDTH = 110
MAX_DIFF_LINES = 80
# A colour, a mark, and the mark for a terminal without Unicode.
STYLES: dict[Tone, tuple[str, str, str]] = {
    "news": ("cyan", "•", "*"),
    "good": ("green", "✓", "+"),
    "bad": ("red", "✗", "x"),
    "neutral": ("yellow", "–", "-"),
}


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._console.width = min(self._console.width, MAX_WIDTH) if self._console.is_terminal else MAX_WIDTH
        self._plain = self._console.options.ascii_only or self._console.legacy_windows
        self._began = time.monotonic()

    def introduce(self, cast: Cast) -> None:
        names = ", ".join(cast.commands)
        real = "the bot, the runner and its workers, git, and the sample repository's tests"
        stand_ins = "GitHub (a local server)"
        if cast.scripted:
            stand_ins += f" and the agents ({names}: a script that calls no model)"
            note = "Nothing leaves this machine, and everything is removed afterwards."
        else:
            real += f"; also {names}"
            note = "The agent calls its model, at your cost. Everything is removed afterwards."
        parts = Table.grid(padding=(0, 2))
        parts.add_row(Text("Real", "bold green"), real)
        parts.add_row(Text("Stand-ins", "bold yellow"), stand_ins)
        self._console.print(
            Panel(Group(parts, Text(note, "dim")), title="Launchrail demo", title_align="left")
        )

    def spinner(self, text: str) -> Status:
        return self._console.status(Text(text), spinner="line" if self._plain else "dots")

    def tell(self, happening: Happening) -> None:
        row = Table.grid(padding=(0, 1))
        for width in (5, 1, 13, None):
            row.add_column(width=width, overflow="fold")
        row.add_row(
            Text(f"{time.monotonic() - self._began:4.0f}s", "dim"),
            self._mark(happening.tone),
            Text(happening.subject, f"bold {STYLES[happening.tone][0]}"),
            Group(Text(clean(happening.text)), *(Text(clean(it), "dim") for it in happening.details)),
        )
        self._console.print(row)

    def show_comment(self, comment: Comment) -> None:
        self._console.print(Panel(_markdown(comment.body), title="The bot's comment", title_align="left"))

    def show_draft(self, repo: Repository, pull: Pull) -> None:
        head = repo.branches[pull.branch]
        lines = [clean(line) for line in repo.lines("diff", f"main...{head}")]
        if len(lines) > MAX_DIFF_LINES:
            lines[MAX_DIFF_LINES:] = [f"... and {len(lines) - MAX_DIFF_LINES} more lines"]
        diff = Syntax("\n".join(lines), "diff", theme="ansi_dark", word_wrap=True)
        title = Text(f"Draft pull request #{pull.number}: {clean(pull.title)}", "bold")
        self._console.print()
        self._console.print(Panel(Group(_markdown(pull.body), "", diff), title=title, title_align="left"))
        checks = sorted(repo.checks(head).items())
        marks = [Text.assemble(self._mark(tone_of(check)), f" {name}") for name, check in checks]
        self._console.print(Text("  ").join([Text(f"Checks on {head[:7]}:"), *marks]))
        self._console.print("For your own repositories: `launchrail up`, or in a clone `python3 dev.py up`.")

    def _mark(self, tone: Tone) -> Text:
        colour, mark, plain = STYLES[tone]
        return Text(plain if self._plain else mark, f"bold {colour}")


def _markdown(body: str) -> Markdown:
    """Rich drops HTML with its content, and GitHub's folded sections are HTML."""
    unfolded = re.sub(r"<!--.*?-->|</?(details|summary|sub)>", "", body, flags=re.DOTALL)
    return Markdown(clean(unfolded), hyperlinks=False)
