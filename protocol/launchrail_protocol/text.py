"""Takes out of text from agents, commands and strangers what could steer a terminal or fool a reader."""

import json
import re
from typing import Any

TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[ -/]{0,2}[0-Z\\^-~])"
)
# Control characters but tab and LF, halves of characters, the byte-order mark, and marks that reorder a line.
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff\u202a-\u202e\u2066-\u2069"
# Characters that draw nothing.
_BLANKS = (
    "\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b\u200e\u200f\u2060-\u206f\u3164\ufe00-\ufe0d"
    "\uffa0\ufff9-\ufffb\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
# Emoji and some scripts need joiners, but only straight after a letter or symbol of their own.
_STRAY_JOINER = "(?<![^\x00-\x7f\u200c\u200d])[\u200c\u200d]|(?<![^\x00-\x7f\ufe0e\ufe0f])[\ufe0e\ufe0f]"


def clean(text: str) -> str:
    """Without terminal codes and control characters, and with LF for every line ending."""
    return re.sub("\r\r?\n|\r", "\n", re.sub(f"[{_CONTROLS}](?<!\r)", "", TERMINAL_CODE.sub("", text)))


def one_line(text: str) -> str:
    return " ".join(clean(text).split())


def without_invisible(text: str) -> str:
    """Leaves nothing that an agent could read and a person could not."""
    return re.sub(_STRAY_JOINER, "", re.sub(f"[{_CONTROLS}{_BLANKS}]", "", text))


def reveal(text: str) -> str:
    """For a diff, where a hidden character is part of what a person approves."""
    return re.sub(f"[{_CONTROLS}\u200b]", lambda found: f"<U+{ord(found[0]):04X}>", text)


def storable(text: str) -> str:
    """Half an emoji is valid JSON, but UTF-8 cannot hold it; nor does PostgreSQL take a NUL."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text).replace("\0", "")


def parse_json(line: str) -> Any:
    """From a program that may have cut its text in the middle of an emoji, as JavaScript does."""
    value = json.loads(line)
    return json.loads(storable(json.dumps(value, ensure_ascii=False))) if "\\ud" in line.lower() else value
