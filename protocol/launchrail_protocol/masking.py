"""Finds secrets in text and hides them.

`find_secrets` holds a mission, so it reports only what is surely a secret. `mask` costs nothing
when it is wrong, so it also hides placeholders, passwords in URLs and authorization headers.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from urllib.parse import quote, quote_plus

MASK = "[masked]"
MIN_KNOWN_LENGTH = 8  # a shorter value, such as "true", would hide ordinary words
MAX_HELD_CHARACTERS = 65_536
_MAX_TOKEN_LENGTH = 4_200


@dataclass(frozen=True)
class Secret:
    kind: str
    start: int
    end: int


@dataclass(frozen=True)
class _Shape:
    """Each starts with a literal, because searching for one is many times faster than an alternation."""

    kind: str
    start: str
    rest: str  # where it has a group, only the group is secret
    unfinished: str = r"[\w.-]*+"  # what follows `start` while the secret may still be arriving


_CREDENTIAL = r"([\w.~+/=-]{20,4096})"
_UNFINISHED_CREDENTIAL = r"[\w.~+/=-]*+"
_TOKENS = (
    *(_Shape("GitHub token", f"gh{letter}_", r"[A-Za-z0-9]{36,255}") for letter in "pours"),
    _Shape("GitHub token", "ghs_", r"\d{1,12}_[\w.-]{36,4096}(?<!\.)"),
    _Shape("GitHub token", "github_pat_", r"\w{60,255}"),
    _Shape("GitHub token", "v1.", r"[0-9a-f]{40}(?!\w)", r"[0-9a-f]*+"),
    _Shape("Anthropic key", "sk-ant-", r"[\w-]{32,512}"),
    _Shape("OpenAI key", "sk-", r"(?:(?:proj|svcacct|admin|None)-[\w-]{40,512}|[A-Za-z0-9]{48}(?!\w))"),
    _Shape("Google key", "AIza", r"[\w-]{35}(?![\w-])"),
    _Shape("Google key", "GOCSPX-", r"[\w-]{28}"),
    _Shape("Google token", "ya29.", r"[\w.-]{50,4096}(?<!\.)"),
    *(_Shape("AWS key", start, r"[A-Z0-9]{16}(?![A-Za-z0-9])") for start in ("AKIA", "ASIA")),
    *(
        _Shape("AWS key", start, r"""[ "'=:]{1,8}([A-Za-z0-9/+]{40})""", r"""[ "'=:]{0,8}[\w/+]*+""")
        for start in ("secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey")
    ),
    _Shape("npm token", "npm_", r"[A-Za-z0-9]{36}(?!\w)"),
    _Shape("PyPI token", "pypi-Ag", r"[\w-]{50,4096}"),
    _Shape("Slack token", "xox", r"[abeprs]-\d{1,15}-[A-Za-z0-9-]{20,512}"),
    _Shape("Slack token", "xapp-", r"\d-[A-Za-z0-9-]{30,512}"),
    _Shape("Slack webhook", "hooks.slack.com/services/", r"(T\w{8,12}/B\w{8,12}/\w{24})", r"[\w/]*+"),
    # Names such as lr_scheduler_... are lower case throughout; a random token never is.
    _Shape("Launchrail token", "lr_", r"(?=[\w-]{0,42}[A-Z])[\w-]{43}(?![\w-])"),
)
_LIKELY = (
    _Shape("password", "://", r"[^\s/:@]{0,256}+:([^\s/\"<>]{1,512})@", r"[^\s/]*+"),
    *(
        _Shape("authorization", start, _CREDENTIAL, _UNFINISHED_CREDENTIAL)
        for start in ("Bearer ", "bearer ")
    ),
    *(
        _Shape("authorization", start, r"(?i:basic|token) ([\w.~+/=-]{8,4096})", r"\w*+ ?[\w.~+/=-]*+")
        for start in ("Authorization: ", "authorization: ", "AUTHORIZATION: ")
    ),
)

# Between a key's lines may stand anything short: "\n" in a string, a diff's "+", a log's time stamp.
_KEY_START = "-----BEGIN "
_KEY_TITLE = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY_GAP = r"(?:(?!-----)[\s\S])"
_KEY_LINE = rf"(?:{_KEY_GAP}{{0,160}}?[A-Za-z0-9+/=]{{40,16384}}+)"
# Atomic groups, because Python before 3.11.5 loses its place after a possessive repeat of a group.
_KEY = _Shape(
    "private key",
    _KEY_START,
    rf"{_KEY_TITLE}(?>{_KEY_LINE}{{1,400}})(?:{_KEY_GAP}{{0,200}}-----END {_KEY_TITLE})?",
    rf"{_KEY_TITLE}(?>{_KEY_LINE}{{0,400}}){_KEY_GAP}{{0,200}}(?:-----[A-Z0-9 ]{{0,42}}-{{0,4}})?",
)

_PLACEHOLDER = (
    r"(?i)example|placeholder|redacted|changeme|your[_-]|[_-](?:dummy|fake|here)|abcdefgh|12345678|(\w)\1{7}"
    r"|16C7e42F292c6912E7710c838347Ae178B4a|1B4a2e77838347a7E420ce178F2E7c69"  # GitHub's documentation
    r"|1f699f1069f60|DaGmWKa4JsXZ-HjGw7ISLn_3namBGewQe"  # GitHub's and Google's
)
# Real keys have long runs of "A", so a key is judged by whether any line of it looks random.
_MIN_DISTINCT_IN_KEY_LINE = 16


def find_secrets(text: str, known: Iterable[str] = ()) -> list[Secret]:
    """In order of position, without overlaps. `known` values are also found in their usual encodings."""
    shaped = (
        Secret(shape.kind, *match.span(match.lastindex or 0))
        for shape, match in _matches(text, (*_TOKENS, _KEY))
        if _is_real(shape, match)
    )
    return _merged([*shaped, *_known_secrets(text, _encodings(tuple(known)))])


def mask(text: str, known: Iterable[str] = ()) -> str:
    return _hide(text, _suspects(text, _encodings(tuple(known)))[0])


def mask_bytes(data: bytes, known: Sequence[str] = ()) -> bytes:
    """For a file of any kind, whose other bytes stay as they are."""
    data = mask(data.decode(errors="surrogateescape"), known).encode(errors="surrogateescape")
    for value in (value.strip() for value in known if len(value.strip()) >= MIN_KNOWN_LENGTH):
        for on_windows in ("utf-16-le", "cp1252"):
            data = data.replace(value.encode(on_windows, "replace"), MASK.encode())
    return data


class StreamMasker:
    """Masks text that arrives in pieces. It holds back only an ending that could grow into a secret."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = _encodings(tuple(known))
        self._held = ""

    def feed(self, chunk: str) -> str:
        text = self._held + chunk
        secrets, extents = _suspects(text, self._known)
        cut = _unfinished_from(text, self._known)
        for extent in reversed(extents):
            if extent.start < cut < extent.end:
                cut = extent.start
        if len(text) - cut > MAX_HELD_CHARACTERS:
            cut = len(text)
        self._held = text[cut:]
        return _hide(text[:cut], [secret for secret in secrets if secret.end <= cut])

    def flush(self) -> str:
        text, self._held = self._held, ""
        return _hide(text, _suspects(text, self._known)[0])


@cache
def _pattern(start: str, rest: str) -> re.Pattern[str]:
    return re.compile(re.escape(start) + rest, re.ASCII)


def _matches(text: str, shapes: Iterable[_Shape]) -> Iterator[tuple[_Shape, re.Match[str]]]:
    for shape in shapes:
        first = text.find(shape.start)
        if first >= 0:
            for match in _pattern(shape.start, shape.rest).finditer(text, first):
                yield shape, match


def _is_real(shape: _Shape, match: re.Match[str]) -> bool:
    if shape is _KEY:
        lines = re.findall(r"[A-Za-z0-9+/]{40,}", match[0])
        return any(len(set(line)) >= _MIN_DISTINCT_IN_KEY_LINE and not _is_hex(line) for line in lines)
    before = match.string[max(0, match.start() - 12) : match.start()]
    escaped = re.search(r"(?:\\[nrt]|%[0-9A-Fa-f]{2}|\[[\d;]*m)\Z", before)
    inside_a_word = before[-1:].isascii() and before[-1:].isalnum() and not escaped
    if inside_a_word and not match.lastindex:
        return False
    if shape.start == "v1.":  # also how a version with a commit looks
        return "token" in match.string[max(0, match.start() - 40) : match.start()].lower()
    return not re.search(_PLACEHOLDER, match[0][:120])


def _is_hex(text: str) -> bool:
    return not text.strip("0123456789abcdef")


@lru_cache(maxsize=32)
def _encodings(known: tuple[str, ...]) -> tuple[str, ...]:
    forms: set[str] = set()
    for value in (value.strip() for value in known):
        if len(value) < MIN_KNOWN_LENGTH:
            continue
        data = value.encode(errors="replace")
        forms |= {value, json.dumps(value)[1:-1], quote(data), quote(data, safe=""), quote_plus(data)}
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            forms.add(encode(data).decode())
            # Inside a longer text, as in "user:password", the value may start at any of three offsets.
            for offset, skipped in enumerate((0, 2, 3)):
                forms.add(encode(bytes(offset) + data).decode()[skipped : (offset + len(data)) * 4 // 3])
    return tuple(forms)


def _known_secrets(text: str, forms: tuple[str, ...]) -> Iterator[Secret]:
    for form in forms:
        start = text.find(form)
        while start >= 0:
            yield Secret("known secret", start, start + len(form))
            start = text.find(form, start + len(form))


def _suspects(text: str, forms: tuple[str, ...]) -> tuple[list[Secret], list[Secret]]:
    """What to hide, and the same with the context that gives it away."""
    secrets = list(_known_secrets(text, forms))
    extents = secrets.copy()
    for shape, match in _matches(text, (*_TOKENS, *_LIKELY, _KEY)):
        secrets.append(Secret(shape.kind, *match.span(match.lastindex or 0)))
        extents.append(Secret(shape.kind, *match.span()))
    return _merged(secrets), _merged(extents)


def _merged(secrets: list[Secret]) -> list[Secret]:
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: secret.start):
        if merged and secret.start < merged[-1].end:
            merged[-1] = Secret(merged[-1].kind, merged[-1].start, max(merged[-1].end, secret.end))
        else:
            merged.append(secret)
    return merged


def _hide(text: str, secrets: list[Secret]) -> str:
    starts = [0, *(secret.end for secret in secrets)]
    ends = [*(secret.start for secret in secrets), len(text)]
    return MASK.join(text[start:end] for start, end in zip(starts, ends, strict=True))


@cache
def _unfinished_token() -> re.Pattern[str]:
    shapes = (*_TOKENS, *_LIKELY)
    starts = {shape.start[:length] for shape in (*shapes, _KEY) for length in range(1, len(shape.start))}
    endings = [re.escape(shape.start) + shape.unfinished for shape in shapes]
    endings += [re.escape(_KEY_START) + r"[A-Z0-9 ]{0,37}-{0,4}", *map(re.escape, sorted(starts))]
    return re.compile(rf"(?:{'|'.join(endings)})\Z", re.ASCII)


def _unfinished_from(text: str, forms: tuple[str, ...]) -> int:
    """Where the earliest secret starts that more text could complete or lengthen."""
    last_line = max(text.rfind("\n") + 1, len(text) - _MAX_TOKEN_LENGTH)
    token = _unfinished_token().search(text, last_line)
    cut = token.start() if token else len(text)
    if _KEY_START in text and (key := _pattern(_KEY_START, _KEY.unfinished + r"\Z").search(text)):
        cut = min(cut, key.start())
    for form in forms:
        start = text.find(form[0], max(0, len(text) - len(form) + 1), cut)
        while start >= 0 and not form.startswith(text[start:]):
            start = text.find(form[0], start + 1, cut)
        if start >= 0:
            cut = start
    return cut
