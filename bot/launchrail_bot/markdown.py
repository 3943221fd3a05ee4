"""Puts text from agents, logs and people into our Markdown so that it shows and does nothing else.

Limits are in characters of the text shown, except in `outgoing`. Secrets are masked first, since
cutting or escaping one would hide it from the filter but not from a reader.
"""

import re
from collections.abc import Iterator

from launchrail_protocol.masking import mask
from launchrail_protocol.text import clean, storable, without_invisible

BLOCK_LIMIT = 6_000
QUOTE_LIMIT = 6_000
CODE_LIMIT = 500
CUT_NOTICE = "_The rest was cut to fit GitHub's size limit._"

# GitHub finds mentions after it has resolved escapes, so only a character in between stops one.
_BREAK = "\u200b"
_KEYWORD = r"(?<![a-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
_REFERENCE = r"(?:[\w.-]{1,100}+(?:/[\w.-]{1,100}+)?)?\\?#\d|gh\\?-\d|\S{0,300}?/(?:issues|pull)/\d"
_CLOSING = rf"(?i){_KEYWORD}(?=[\W_]{{1,40}}?(?:{_REFERENCE}|\[[^\]\n]{{0,200}}\]\())"
_MENTION = r"(?<![A-Za-z0-9])@(?=\S)"
_OPENING_FENCE = r"([ \t]*+)(`{3,}+(?=[^`]*$)|~{3,}+)[ \t]*(\S*)"
# GitHub draws these, or offers to commit them.
_ACTIVE_LANGUAGES = {"mermaid", "math", "geojson", "topojson", "stl", "suggestion"}
# As a word of its own, and not within a package's name or a path.
_ERROR = r"(?i)(?<![\w/.-])(?:error|err!|fatal|fail(?:ed|ure)?)(?![\w/-]|\.\w)"
_INLINE = (
    r"\\(?P<escaped>[!-/:-@\[-`{-~])"
    r"|(?<!`)(?P<ticks>`{1,3})(?!`)(?P<code>.{1,1000}?)(?<!`)(?P=ticks)(?!`)"
    r"|!?\[(?P<label>[^\[\]]{0,300}+)\]\((?P<url>https?://[\w.~:/?#@!$&*+,;=%-]{1,2000}+)\)"
    r"|(?P<task>(?<=[-*+] )\[[ xX]\](?= ))"
    r"|[<`\[]|&(?=#?\w+;)|~(?=~~)|(?<!\S)/(?=(?i:agent))"
)


def inert(text: str) -> str:
    """Keeps emphasis, lists, tables, code and links. Use it at the start of a line, between blank lines."""
    text = _defused(_clean(text))
    has_table = any("-" in row and not row.strip(" \t>|:-") for row in text.split("\n"))
    return "\n".join(_inert_lines(iter(text.split("\n")), has_table)).strip("\n")


def line(text: str, limit: int = 200) -> str:
    """One line without formatting, for a table cell, a list item or the middle of a sentence."""
    text = _defused(_shortened(_one_line(text), limit))
    text = re.sub(
        r"[<`|]|&(?=#?\w+;)|^/|(?<= )/(?=(?i:agent))|[\\*\[\]~]|(?<![^\W_])_|_(?![^\W_])", _escape, text
    )
    text = re.sub(r"^(?:#(?=#* |#*$)|[>+=:-])|(?<= )#(?=#*$)|!$", _escape, text)
    text = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", text)
    return re.sub(_MENTION, "@" + _BREAK, text)


def code(text: str, limit: int = CODE_LIMIT) -> str:
    """An inline code span. A `|` is escaped for tables, which shows as `\\|` outside one."""
    text = _defused_code(_defused(_shortened(_one_line(text), limit))).replace("|", "\\|")
    ticks = "`" * (_longest_ticks(text) + 1)
    padding = " " if "`" in (text[:1], text[-1:]) else ""
    return f"{ticks}{padding}{text or ' '}{padding}{ticks}"


def block(text: str, language: str = "", limit: int = BLOCK_LIMIT) -> str:
    return _fenced(_defused(abridged(_clean(text).strip("\n"), limit)), language)


def abridged(output: str, limit: int) -> str:
    """The start, the first error and the end: some tools name the cause and then print pages of usage."""
    error = re.search(_ERROR, output) if len(output) > limit else None
    cut = output.rfind("\n", 0, error.start()) + 1 if error else 0
    rest = _head_and_tail(output[cut:], limit - min(cut, limit // 5))
    return _head_and_tail(output[:cut], max(limit - len(rest), 0)) + rest


def quote(text: str, limit: int = QUOTE_LIMIT, *, keep_end: bool = False) -> str:
    cut = _head_and_tail if keep_end else _shortened
    # Tabs would be measured from the quote's marker, and could move a fence.
    rows = inert(cut(_clean(text).strip().expandtabs(4), limit)).split("\n")
    return "\n".join(f"> {row}".rstrip(" ") for row in rows)


def plain(text: str, limit: int) -> str:
    """For titles and commit subjects, where nothing can be escaped and so the words are changed."""
    text = re.sub(r"(?<![A-Za-z0-9])@+", "", _one_line(text))
    text = re.sub(r"(?i)\[ *((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip) *\]", r"(\1)", text)
    text = re.sub(r"(?i)(skip-checks) *:+", r"\1", text)
    text = re.sub(rf"(?i)({_KEYWORD}:?)(?=[\W_]{{0,40}}?(?:{_REFERENCE}))(?![a-z0-9])", r"\1 issue ", text)
    return _shortened(_one_line(text.replace("<!--", "<! --")), limit)


def outgoing(text: str, limit_bytes: int) -> str:
    """The last filter on everything posted. A marker comment at the very end survives a cut."""
    text = mask(storable(text))
    data = text.encode()
    if len(data) <= limit_bytes:
        return text
    marker = re.search(r"<!--[^<>\n]{0,300}-->\s*\Z", text[-400:])
    ending = f"\n\n{CUT_NOTICE}" + (f"\n\n{marker[0].strip()}" if marker else "")
    room = limit_bytes - len(ending.encode())
    if room <= 0:
        return _cut_safely(data, limit_bytes - 3) + "…" if limit_bytes >= 3 else ""
    while True:
        kept = _cut_safely(data, room)
        result = kept + _closers(kept) + ending
        excess = len(result.encode()) - limit_bytes
        if excess <= 0:
            return result
        room = max(0, len(kept.encode()) - excess)


def _clean(text: str) -> str:
    return mask(without_invisible(clean(re.sub("[\x0b\x0c\x85\u2028\u2029]", "\n", text))))


def _one_line(text: str) -> str:
    return " ".join(_clean(text).split())


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else (text[: max(0, limit - 1)].rstrip() + "…")[:limit]


def _head_and_tail(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    room = max(0, limit - 40)
    head, tail = text[: room // 3], text[len(text) - (room - room // 3) :]
    head = head[:-200] + head[-200:].rsplit("\n", 1)[0]
    tail = tail[:200].split("\n", 1)[-1] + tail[200:]
    return f"{head}\n… {len(text) - len(head) - len(tail):,} characters left out …\n{tail}"


def _defused(text: str) -> str:
    """Closing keywords are broken even in code: a squash merge copies the text into a commit message."""
    return re.sub(_CLOSING, lambda word: word[0][0] + _BREAK + word[0][1:], text)


def _defused_code(text: str) -> str:
    """Our markers are looked for in a comment's source, where code is no shelter."""
    return text.replace("<!--", f"<{_BREAK}!--")


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _fenced(text: str, language: str) -> str:
    # GitHub's parser counts a fence's length only up to 255.
    text = re.sub("`{64}(?=`)", rf"\g<0>{_BREAK}", text)
    fence = "`" * max(3, _longest_ticks(text) + 1)
    language = language if re.fullmatch(r"[A-Za-z0-9+#.-]{1,30}", language) else ""
    return f"{fence}{language}\n{_defused_code(text)}\n{fence}"


def _closes(fence: str, row: str) -> bool:
    return row.strip(" \t").startswith(fence) and not row.strip(" \t").strip(fence[0])


def _inert_lines(rows: Iterator[str], has_table: bool) -> Iterator[str]:
    """Every fence is written anew at the margin, where no list or quote can end it early."""
    for row in rows:
        opening = re.match(_OPENING_FENCE, row)
        if not opening:
            yield re.sub(r"^(\s*)/(?=\w)", r"\1&#47;", _inert_prose(row, has_table))
            continue
        indent, fence, language = opening.groups()
        content = []
        for inner in rows:
            if _closes(fence, inner):
                break
            content.append(inner.removeprefix(indent))
        yield _fenced("\n".join(content), "" if language.lower() in _ACTIVE_LANGUAGES else language)


def _inert_prose(row: str, has_table: bool) -> str:
    pieces = []
    position = 0
    after_url = False
    for match in re.finditer(_INLINE, row):
        before = row[position : match.start()]
        last_word = before.replace("\t", " ").rpartition(" ")[2]
        after_url = (after_url and last_word == before) or bool(re.search(r"(?i)//|www\.", last_word))
        pieces.append(re.sub(r"(?<![A-Za-z0-9])@(?!\s)", "@" + _BREAK, before))
        if after_url and (match["code"] or match["url"]):
            pieces.append(" ")  # a bare link would swallow the opening backtick or bracket
        pieces.append(_inert_inline(match, has_table))
        position = match.end()
    return "".join(pieces) + re.sub(_MENTION, "@" + _BREAK, row[position:])


def _inert_inline(match: re.Match[str], has_table: bool) -> str:
    if match["code"]:
        span = _defused_code(match[0])
        return re.sub(r"\\?\|", r"\\|", span) if has_table else span
    if match["url"]:
        label = _inert_prose(match["label"], has_table).rstrip("\\") or "image"
        # The space keeps a "!" before it from making an image of the link.
        space = " " if match.string[match.start() - 1 : match.start()] == "!" else ""
        return f"{space}[{label}]({match['url'].replace('@', '%40')})"
    if match["task"]:
        return match[0]
    character = match["escaped"] or match[0]
    if character == "@":
        return "@" + _BREAK
    return _entity(character) if character in "<`[&~/" else match[0]


def _entity(character: str) -> str:
    return {"<": "&lt;", "&": "&amp;"}.get(character) or f"&#{ord(character)};"


def _escape(match: re.Match[str]) -> str:
    return _entity(match[0]) if match[0] in "<`|&/" else "\\" + match[0]


def _cut_safely(data: bytes, size: int) -> str:
    """Half a line is kept only up to its first code span or tag, which a cut would leave open."""
    whole, newline, partial = data[:size].decode(errors="ignore").rpartition("\n")
    return (whole + newline + re.split(r"[`<]|~~~", partial, maxsplit=1)[0]).rstrip()


def _closers(text: str) -> str:
    indent = fence = ""
    details = 0
    for row in text.split("\n"):
        if fence:
            if _closes(fence, row) and not row.expandtabs(4).startswith(indent + "    "):
                fence = ""
        elif opening := re.match(_OPENING_FENCE, row):
            indent, fence = opening[1], opening[2]
        else:
            details += row.startswith("<details") - row.rstrip().endswith("</details>")
    return (f"\n{indent}{fence}" if fence else "") + "\n\n</details>" * details
