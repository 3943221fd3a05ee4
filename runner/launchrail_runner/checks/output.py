"""A command's output as clean text, in bounded memory."""

import codecs
import re

from launchrail_protocol.text import TERMINAL_CODE, clean

# The parsers read this much of the start and of the end.
KEPT_HEAD = 1024 * 1024
KEPT_TAIL = 3 * 1024 * 1024
KEPT_LINES = 50_000  # of each
EXCERPT_LIMIT = 12_000
EXCERPT_LINE_LIMIT = 400
ESCAPE_LIMIT = 2048
LEFT_OUT = "\n[output left out]\n"

TROUBLE = re.compile(
    r"\bFAIL|\bERROR\b|\berror(?:\[\w+\]| TS\d+)?:|(?:Error|Exception)(?: \[\w+\])?:|^E  |^ *not ok |[●✖]"
    r"|\bpanic(?:ked|:)|^Traceback |^npm (?:error|ERR!) "
)


class Decoder:
    """Cleans a stream whose chunks may end inside a character, an escape sequence or a CRLF."""

    def __init__(self) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, chunk: bytes, *, final: bool = False) -> str:
        text = self._held + self._utf8.decode(chunk, final)
        cut = len(text) if final else self._unfinished(text)
        self._held = text[cut:]
        return clean(text[:cut])

    @staticmethod
    def _unfinished(text: str) -> int:
        start = max(text.rfind("\n") + 1, len(text) - ESCAPE_LIMIT)
        while (start := text.find("\x1b", start)) >= 0:
            if not (escape := TERMINAL_CODE.match(text, start)):
                return start
            start = escape.end()
        return len(text) - text.endswith("\r")


class Transcript:
    """Keeps the start and the end of a stream of any length."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped = False

    def add(self, text: str) -> None:
        kept = self._head if len(self._head) < KEPT_HEAD else self._tail
        kept.extend(text.encode())
        self._dropped |= len(self._tail) > KEPT_TAIL
        del self._tail[:-KEPT_TAIL]

    def text(self) -> str:
        gap = LEFT_OUT.encode() if self._dropped else b""
        text = (self._head + gap + self._tail).decode(errors="replace")
        if text.count("\n") <= 2 * KEPT_LINES:
            return text
        head, tail = text.split("\n", KEPT_LINES)[:-1], text.rsplit("\n", KEPT_LINES)[1:]
        return "\n".join(head) + LEFT_OUT + "\n".join(tail)


def excerpt(output: str) -> str:
    """The end, where tools sum up, and before it the earliest lines that look like errors, in context."""
    output = output.strip("\n")
    if len(output) <= EXCERPT_LIMIT:
        return output
    lines = [_shorten(line) for line in output.split("\n")]
    kept: set[int] = set()
    size = 0

    def keep(numbers: range, limit: int) -> bool:
        nonlocal size
        size += 30  # the note on what is left out
        for number in numbers:
            if number not in kept:
                if size + len(lines[number]) + 1 > limit:
                    return False
                size += len(lines[number]) + 1
                kept.add(number)
        return True

    from_the_end = range(len(lines) - 1, -1, -1)
    keep(from_the_end, EXCERPT_LIMIT // 3)
    for number, line in enumerate(lines):
        context = range(max(number - 6, 0), min(number + 12, len(lines)))
        if TROUBLE.search(line) and not keep(context, EXCERPT_LIMIT - 100):
            break
    keep(from_the_end, EXCERPT_LIMIT - 40)
    shown, expected = [], 0
    for number in sorted(kept):
        if number > expected:
            shown.append(f"[{number - expected} lines left out]")
        shown.append(lines[number])
        expected = number + 1
    return "\n".join(shown)


def _shorten(line: str) -> str:
    half = EXCERPT_LINE_LIMIT // 2
    return line if len(line) <= EXCERPT_LINE_LIMIT else f"{line[:half]} [...] {line[-half:]}"
