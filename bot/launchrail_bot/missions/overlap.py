"""Whether two missions would work on the same files."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

WILDCARD = re.compile(r"[*?\[]")


def shared_paths(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """Those of our files, folders and globs that one of theirs could also match."""
    return [path for path in ours if any(_meet(_parts(path), _parts(other)) for other in theirs)]


def _parts(pattern: str) -> list[str]:
    parts = [part for part in pattern.replace("\\", "/").split("/") if part not in ("", ".")]
    # As in .gitignore, a bare glob such as *.py applies in every folder.
    return ["**", *parts] if len(parts) == 1 and WILDCARD.search(parts[0]) else parts


def _meet(first: list[str], second: list[str]) -> bool:
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if "**" in (one, other):
            return (
                _names_meet(first[-1], second[-1]) or _is_folder(first[index:]) or _is_folder(second[index:])
            )
        if not _names_meet(one, other):
            return False
    return True  # one is a folder that holds the other


def _is_folder(parts: list[str]) -> bool:
    return "." not in parts[-1]


def _names_meet(one: str, other: str) -> bool:
    if not (WILDCARD.search(one) and WILDCARD.search(other)):
        return one == other or fnmatchcase(one, other) or fnmatchcase(other, one)
    (start, *_, end), (other_start, *_, other_end) = (
        re.split(r"[*?]|\[.*?\]|\[", name) for name in (one, other)
    )
    starts = start.startswith(other_start) or other_start.startswith(start)
    return starts and (end.endswith(other_end) or other_end.endswith(end))
