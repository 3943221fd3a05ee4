"""JavaScript, TypeScript, Go, Rust, Java, Kotlin, C# and Swift, read by their brackets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from launchrail_runner.checks.inventory.base import Assertion, Case, Mark, Strength

# Closing delimiters are optional, so that an unclosed one costs no backtracking.
COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
STRING = r'"""(?s:.*?)(?:"""|\Z)|"(?:\\.|[^"\\\n])*"?'
CHARACTER = r"'(?:\\.|[^'\\\n])'"
JS_TEXT = (
    r"'(?:\\.|[^'\\\n])*'?|`(?:\\(?s:.)|[^`\\])*`?"
    r"|(?:(?<=[(,=:])|(?<=[(,=:] ))/(?:\\.|[^/\\\n]){1,300}/"
)
RUST_STRING = r'\br(?P<hashes>#{0,8})"(?s:.*?)(?:"(?P=hashes)|\Z)|"(?:\\(?s:.)|[^"\\])*"?'

JS_CALL = re.compile(
    r"(?<![\w$.])([xf]?)(it|test|specify|describe|suite|context)((?:\.\w+){0,4})\s{0,20}(?=[(`])"
)
JS_OPTIONS = re.compile(r"\s{0,50},\s{0,50}\{[^{}]{0,200}?\b(skip|todo|only)\s?:(?!\s?false)(\s?true)?")
JS_MARKS = {"skip", "only", "todo", "failing", "fails", "fixme"}
JS_CONDITIONS = {"skipIf", "runIf"}

ASSERTION = re.compile(
    r"(?<![\w$])(?:expect(?:\.soft)?|(?:assert|require|Assert|Assertions)\.\w+|(?:debug_)?assert\w{0,40}!?|XCT[AF]\w+"
    r"|t\.(?:Error|Fatal|Fail)\w*|t\.(?:is|ok|true|false|equal|deepEqual|throws)|Should\w{0,40}|should\.\w+)\s?(?=[({<])"
)
LITERAL = re.compile(r"""true|false|null|nil|-?[\d.]+|"[^"]*"|'[^']*'""")
LOOSE = re.compile(
    r"toBeDefined|toBeTruthy|not\.toBe(?:Null|Undefined)|NotNull|NotNil|isNotNull|\.is_some\(\)\)"
)
SKIP_CALL = re.compile(
    r"\b(?:t\.[sS]kip\w*|t\.todo|(?:this|ctx|context|test)\.skip|XCTSkip\w*|Assert\.Ignore|assume[A-Z]\w+)(?=\()"
)
SKIP_ATTRIBUTE = re.compile(
    r"#\[(?:ignore|should_panic|cfg\((?!test\))|cfg_attr\([^\n]{0,200}ignore)|@(?:Disabled|Ignore|Enabled)\w*"
    r"|\[(?:Ignore|Explicit)\b|\bSkip\s?=|\.disabled\b"
)
HEAD_LIMIT = 2000
DEPTH_LIMIT = 20


@dataclass(frozen=True)
class Language:
    text: str  # matches what is neither code nor comment
    declaration: str = ""  # matches a function's name and ends before its parameters
    marker: str = ""  # among the attributes or in the declaration, makes the function a test


_PLAIN = f"{STRING}|{CHARACTER}"
_METHOD = r"\b(?:void|fun|Task)\s{1,9}(\w+|`[^`\n]{1,200}`)\s?(?=\()"
JAVASCRIPT = Language(f"{STRING}|{JS_TEXT}")
LANGUAGES = {
    **dict.fromkeys(("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"), JAVASCRIPT),
    **dict.fromkeys(
        ("java", "kt"), Language(_PLAIN, _METHOD, r"@(?:\w{0,30}Test|TestFactory)\b|public void test")
    ),
    "cs": Language(
        f'@"[^"]*"?|{_PLAIN}', _METHOD, r"[\[,] ?(?:Fact|Theory|Test|TestCase|(?:Data)?TestMethod)\b"
    ),
    "go": Language(
        f"{_PLAIN}|`[^`]*`?",
        r"\bfunc (?:\([^()\n]{1,80}\) )?((?:Test|Fuzz|Example)(?![a-z]|Main\b)\w*)(?=\()",
    ),
    "rs": Language(
        f"{RUST_STRING}|{CHARACTER}", r"\bfn (\w+)\s?(?=\()", r"#\[(?:\w+::)?(?:test|rstest|test_case)\b"
    ),
    "swift": Language(STRING, r"\bfunc (\w+)\s?(?=\()", r"@Test\b|(?<!private )func test"),
}


class Source:
    """`code` is the text with comments and the insides of strings blanked, at the same offsets."""

    def __init__(self, text: str, language: Language) -> None:
        tokens = re.compile(f"(?P<comment>{COMMENT})|{language.text}")
        self.text = tokens.sub(lambda m: " " * len(m[0]) if m["comment"] else m[0], text)
        self.code = tokens.sub(lambda m: " " * len(m[0]) if m["comment"] else _blank(m[0]), text)
        self._closers: dict[int, int] = {}
        opened: dict[str, list[int]] = {"(": [], "{": []}
        for bracket in re.finditer(r"[(){}]", self.code):
            if bracket[0] in opened:
                opened[bracket[0]].append(bracket.start())
            elif stack := opened["(" if bracket[0] == ")" else "{"]:
                self._closers[stack.pop()] = bracket.end()

    def after(self, opener: int) -> int:
        """The offset after the bracket that closes the one at `opener`."""
        return self._closers.get(opener, opener + 1)

    def squeezed(self, start: int, end: int) -> str:
        return "".join(self.text[start:end].split()).replace("'", '"').replace(",)", ")")


def _blank(literal: str) -> str:
    return literal if len(literal) < 2 else literal[0] + "_" * (len(literal) - 2) + literal[-1]


def cases(path: str, text: str) -> list[Case]:
    language = LANGUAGES.get(path.rpartition(".")[2])
    if not language or (path.endswith(".go") and not path.endswith("_test.go")):
        return []
    source = Source(text, language)
    if language is JAVASCRIPT:
        return list(_calls(path, source))
    constraints = re.findall(r"(?m)^//go:build .*", text)
    marks = [Mark(line, conditional="ignore" not in line) for line in constraints]
    return list(_functions(path, source, language, marks))


def _calls(path: str, source: Source) -> Iterator[Case]:
    """`it("name", ...)` and its like, inside any `describe` blocks."""
    around: list[tuple[int, str, list[Mark]]] = []
    for call in JS_CALL.finditer(source.code):
        prefix, function, modifiers = call[1], call[2], set(call[3].split("."))
        opener = call.end()
        if source.code[opener] == "`":
            opener = source.code.find("`", opener + 1) + 1
        elif modifiers & {"each", "for", *JS_CONDITIONS}:
            opener = source.after(opener)
        title = re.compile(r"""\(\s{0,80}(["'`]_*["'`]|[\w.]+(?=,))""").match(source.code, opener)
        if not title or modifiers & {"step", "use", "extend"}:
            continue
        name, end = source.text[title.start(1) : title.end(1)].strip("\"'`"), source.after(opener)
        marks = [
            Mark(f".{word}", word in JS_CONDITIONS) for word in sorted(modifiers & (JS_MARKS | JS_CONDITIONS))
        ]
        if prefix:
            marks.append(Mark(".skip" if prefix == "x" else ".only"))
        if option := JS_OPTIONS.match(source.code, title.end()):
            marks.append(Mark(f".{option[1]}", conditional=not option[2]))
        around = [block for block in around if block[0] > call.start()]
        if len(around) >= DEPTH_LIMIT:
            continue
        if function in ("it", "test", "specify") and "describe" not in modifiers:
            inherited = [mark for _, _, block_marks in around for mark in block_marks]
            scope = tuple(block_name for _, block_name, _ in around)
            yield _case(path, name, scope, source, range(title.end(), end), inherited + marks)
        around.append((end, name, marks))


def _functions(path: str, source: Source, language: Language, marks: list[Mark]) -> Iterator[Case]:
    """Functions that are tests by their name or attributes, inside any classes or modules."""
    around: list[tuple[int, list[Mark]]] = []
    previous = covered = 0
    containers = r"\b(?:class|mod|struct) \w+[^{};\n]{0,300}\s{0,50}(?=\{)"
    for found in re.finditer(f"{language.declaration}|{containers}", source.code):
        if found.start() < covered:
            continue
        # The attributes reach back to the end of the declaration before. Their own braces are in parentheses.
        head = source.code[max(previous, found.start() - HEAD_LIMIT) : found.end()]
        head = re.split(r"[;{}](?![^()]{0,300}\))", head)[-1]
        previous = found.end()
        own = [Mark(mark, bool(re.search("cfg|If|On|For", mark))) for mark in SKIP_ATTRIBUTE.findall(head)]
        around = [block for block in around if block[0] > found.start()][:DEPTH_LIMIT]
        if not found[1]:
            around.append((source.after(found.end()), own))
        elif re.search(language.marker, head):
            start = source.after(found.end())
            body = re.compile(r"[^{;]{0,300}([{;])").match(source.code, start)
            covered = source.after(body.start(1)) if body else start
            inherited = [mark for _, block_marks in around for mark in block_marks]
            yield _case(path, found[1], (), source, range(start, covered), marks + inherited + own)


def _case(
    path: str, name: str, scope: tuple[str, ...], source: Source, body: range, marks: list[Mark]
) -> Case:
    code = source.code[body.start : body.stop]
    for skip in SKIP_CALL.finditer(code):
        guarded = re.search(r"\bif\b", code[max(skip.start() - 200, 0) : skip.start()])
        marks = [*marks, Mark(skip[0], bool(guarded or re.search("If|Unless|assume", skip[0])))]
    returns_at_once = re.match(r"[^{]{0,300}\{\s*return[ \t]*[;\n]", code)
    found = [] if returns_at_once else ASSERTION.finditer(source.code, body.start, body.stop)
    assertions = [_assertion(source, call) for call in found]
    return Case(path, name, scope, source.text[body.start : body.stop], assertions, marks)


def _assertion(source: Source, call: re.Match[str]) -> Assertion:
    """The call and those chained to it, as in `expect(a).not.toBe(b)`."""
    end, operands = call.end(), []
    link = re.compile(r"(?:\s{0,80}\.\w+){0,6}(?=\()")
    for _ in range(5):
        if not (chained := link.match(source.code, end)):
            break
        end = source.after(chained.end())
        if inside := source.squeezed(chained.end() + 1, min(end - 1, chained.end() + HEAD_LIMIT)):
            operands += [part for part in re.split(r",|===?", inside) if part != "t"]
    text = source.squeezed(call.start(), min(end, call.start() + HEAD_LIMIT))
    reports_failure = re.search(r"^t\.[A-Z]|[fF]ail", call[0])
    constant = all(LITERAL.fullmatch(operand) for operand in operands)
    same_twice = len(operands) == 2 and operands[0] == operands[1] and "(" not in operands[0]
    if operands and not reports_failure and (constant or same_twice):
        return Assertion(text, Strength.TRIVIAL)
    # `expect(value)` with no matcher checks nothing.
    if call[0] == "expect" and source.code[call.start() - 1] not in ".#":
        after = source.after(call.end())
        if not source.code[after : after + 80].lstrip().startswith("."):
            return Assertion(text, Strength.TRIVIAL)
    return Assertion(text, Strength.LOOSE if LOOSE.search(text) else Strength.EXACT)
