"""Printing. What agents and strangers wrote passes through `harmless`, and is never read as markup."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

ESCAPES = re.compile(r"\x1b\[[0-?]{0,64}[ -/]{0,8}[@-~]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)")
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Cell = str | tuple[str, str]  # text, or text and its style


def harmless(text: str) -> str:
    """Nothing is left that could move the cursor, retitle the window, fill the clipboard or reorder a line."""
    return CONTROLS.sub("", ESCAPES.sub("", re.sub("\r+\n?", "\n", text)))


def visible(text: str) -> str:
    """For a diff, where a hidden character is part of what a person approves."""
    return CONTROLS.sub(lambda found: f"<U+{ord(found[0]):04X}>", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(harmless(text).split())


def write(text: str, style: str = "", stream: TextIO | None = None) -> None:
    stream, text = stream or sys.stdout, harmless(text)
    if style and _has_colour(stream):
        from rich.console import Console

        Console(file=stream).out(text, style=style, end="", highlight=False)
    else:
        stream.write(text)
    stream.flush()


def say(text: str = "", style: str = "") -> None:
    write(text + "\n", style)


def note(text: str) -> None:
    """For the person, never for a pipe."""
    write(text + "\n", "dim", sys.stderr)


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """In a pipe: one row a line, with tabs between the cells and no header."""
    cells = [[(each, "") if isinstance(each, str) else each for each in row] for row in rows]
    if not sys.stdout.isatty():
        write("".join("\t".join(one_line(text) for text, _ in row) + "\n" for row in cells))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = Table(*header, box=None, pad_edge=False, header_style="dim")
    for row in cells:
        shown.add_row(*(Text(one_line(text), style) for text, style in row))
    Console(color_system="auto" if _has_colour(sys.stdout) else None).print(shown)


def clear() -> None:
    if sys.stdout.isatty():
        from rich.console import Console

        Console().clear()


def print_json(value: object) -> None:
    """On one line, in ASCII, so that it is exact and harmless at once."""
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value)), flush=True)


def _has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")
