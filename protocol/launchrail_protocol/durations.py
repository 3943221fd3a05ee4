"""Lengths of time as people write them."""

import re
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

DAY = 86_400
MAX_SECONDS = 100 * 365 * DAY

_UNITS = {
    name: seconds
    for names, seconds in {
        "ms millisecond milliseconds": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3_600,
        "d day days": 86_400,
        "w week weeks": 604_800,
    }.items()
    for name in names.split()
}
_PART = r"(\d{1,12}(?:\.\d{1,9})?)\s*([a-z]++)(?:\s*,)?\s*(?:and\s+)?"


def parse_duration(text: str) -> float:
    """Seconds. Raises ValueError, with the fix."""
    text = text.strip().lower()
    if re.fullmatch(r"[\d.:]+", text):
        raise ValueError(
            "a number alone could be seconds, minutes or hours. Add a unit, as in `90s` or `30m`"
        )
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART}){{1,6}}", text) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise ValueError("this is not a length of time. Write it like `90s`, `30m`, `1h30m` or `7d`")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in parts)
    if seconds > MAX_SECONDS:
        raise ValueError("this is more than 100 years. Give a shorter time")
    return seconds


def _seconds(value: object) -> object:
    # Files and variables always give text, so a number comes from code, which counts in seconds.
    return value if isinstance(value, int | float) else parse_duration(str(value))


Duration = Annotated[
    float,
    BeforeValidator(_seconds),
    PlainSerializer(lambda seconds: f"{seconds:f}".rstrip("0").rstrip(".") + "s", when_used="json"),
    WithJsonSchema({"type": "string", "pattern": r"^\s*\d.*[A-Za-z]\s*$", "examples": ["30m", "1h30m"]}),
]
"""Seconds, written as "30m", "1h30m", "90 s" or "2 hours"."""
