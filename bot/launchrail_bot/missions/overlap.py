"""Whether two missions would work on the same files. In doubt they would."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

WILDCARD = re.compile(r"[*?\[]")
EXTENSION = re.compile(r".\.[A-Za-z]\w*$")
ANY_DEPTH = "**"


def shared_paths(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """Those of our files, folders and globs that one of theirs could also match."""
    others = [_parts(other) for other in theirs]
    return [path for path in ours if others and _meets_any(_parts(path), others)]


def _parts(pattern: str) -> list[str]:
    pattern = pattern.replace("\\", "/")
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if "/" not in pattern.rstrip("/") and WILDCARD.search(pattern):
        parts.insert(0, ANY_DEPTH)  # as in .gitignore, a bare glob such as *.py applies in every folder
    if parts[-1:] == [ANY_DEPTH]:
        parts[-1] = "*"  # what is inside a folder, and not a file of the folder's name
    is_file = parts and EXTENSION.search(parts[-1]) and not pattern.endswith("/")
    return parts if is_file else [*parts, ANY_DEPTH]


def _meets_any(ours: list[str], others: list[list[str]]) -> bool:
    return any(_holds(ours, other) or _holds(other, ours) or _meet(ours, other) for other in others)


def _holds(folder: list[str], path: list[str]) -> bool:
    """A name such as My.App looks like a file's until the other side names something inside it."""
    return path[: len(folder)] == folder


def _meet(first: list[str], second: list[str]) -> bool:
    """Walks both patterns along one imagined path. A place is how many parts of each are used up."""
    seen, places = set(), [(0, 0)]
    while places:
        place = left, right = places.pop()
        if place in seen or left > len(first) or right > len(second):
            continue
        seen.add(place)
        one, other = first[left : left + 1], second[right : right + 1]
        if [ANY_DEPTH] in (one, other):
            places += [(left + 1, right), (left, right + 1)]
        elif one and other and _names_meet(one[0], other[0]):
            places.append((left + 1, right + 1))
    return (len(first), len(second)) in seen


def _names_meet(one: str, other: str) -> bool:
    if not (WILDCARD.search(one) and WILDCARD.search(other)):
        return one == other or fnmatchcase(one, other) or fnmatchcase(other, one)
    (start, *_, end), (other_start, *_, other_end) = (
        re.split(r"[*?]|\[.*?\]|\[", name) for name in (one, other)
    )
    starts = start.startswith(other_start) or other_start.startswith(start)
    return starts and (end.endswith(other_end) or other_end.endswith(end))
