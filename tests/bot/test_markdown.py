import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from launchrail_bot.inputs.comments import parse_comment
from launchrail_bot.markdown import CUT_NOTICE, block, code, inert, line, outgoing, plain, quote

TOKEN = "ghp" + "_" + "aB3dE6gH9jK2" * 3
PIECES = [
    *"`~\\[]()!<>|*_#@&-: \t\r\u202e\u200b\x00é",
    *["\n", "\n", "\n\n", "    ", "> ", "- ", "1. ", "```", "````", "~~~", "``", "\n|-|-|\n", "\n---\n"],
    *["@all", "&#64;all", "&commat;all", "Fixes #1", "closes: o/r#2", "resolved GH-3", "fixes", "#4", "word"],
    *["fix https://github.com/o/r/issues/5", "/agent merge", "<img src=x>", "<!-- launchrail:1 -->"],
    *["![a](http://h/i.png)", "[a](http://h)", "[a]: http://h", "![a]", "](", "http://h/", f" {TOKEN} "],
]
hostile = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=300)
parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def assert_harmless(markdown):
    page = parser.render(f"{markdown}\n\n**ours**")
    assert page.endswith("<p><strong>ours</strong></p>\n")
    for token in parser.parse(markdown):
        assert not {"html_block", "html_inline", "image"} & {t.type for t in [token, *(token.children or [])]}
    prose = html.unescape(re.sub(r"(?s)<code.*?</code>|<[^>]*>", " ", page))
    assert not re.search(r"(?<![A-Za-z0-9])@[A-Za-z]", prose)
    assert not re.search(r"(?i)\b(fix(es)?|closes|resolved):?\s+((o/r)?#\d|GH-\d|https://github)", prose)
    assert not re.search(f"<!--|[\u202e\x00]|{TOKEN}", markdown)
    assert parse_comment(markdown) is None


@pytest.mark.parametrize("wrap", [inert, quote, block, line, code])
@seeded
@given(hostile)
def test_nothing_in_untrusted_text_takes_effect(wrap, text):
    assert_harmless(wrap(text))


@pytest.mark.parametrize("wrap", [line, code])
@seeded
@given(hostile)
def test_inline_text_stays_in_its_table_cell(wrap, text):
    table = f"| a | b |\n|---|---|\n| {wrap(text)} | ours |"
    assert_harmless(table)
    assert "<td>ours</td>" in parser.render(table)


@seeded
@given(hostile)
def test_a_line_has_no_formatting(text):
    assert re.fullmatch(r"<ul>\n<li>[^<]*</li>\n</ul>\n", parser.render(f"- {line(text)}"))


def test_ordinary_formatting_is_kept():
    text = (
        "## Summary\n\n- [x] **Fixed** `List<int>` in [the docs](https://example.com/a#b)\n\n"
        "For a@example.com\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"
        "```python\n@cache\ndef f(): return a[0] < 1\n```\nDone ❤️ 👩‍💻"
    )
    assert inert(text) == text
    assert line("test_a_b failed (3 times)") == "test_a_b failed (3 times)"


def test_a_block_keeps_its_head_and_tail():
    shown = block("\n".join(f"\x1b[31mrow {n}\x1b[0m" for n in range(1000)), "text", limit=300)
    assert shown.startswith("```text\nrow 0\n")
    assert shown.endswith("row 999\n```")
    assert "left out" in shown
    assert len(shown) <= 312


@pytest.mark.parametrize("warnings", [0, 1, 200])
def test_a_block_keeps_a_cause_that_pages_of_usage_follow(warnings):
    before = "start\n" + "npm warn deprecated error-ex@1.0.0\n" * warnings
    cause = "npm error code EUSAGE\nnpm error Missing: is-number@7.0.0 from lock file\n"
    shown = block(before + cause + "npm error   --option\n" * 200 + "end", limit=1000)
    assert shown.startswith("```\nstart\n") and f"\n{cause}" in shown and shown.endswith("\nend\n```")
    assert len(shown) <= 1008


@pytest.mark.parametrize("cut", [line, code, quote, plain, outgoing])
def test_a_secret_is_masked_before_it_is_cut(cut):
    assert TOKEN[:10] not in cut(f"{TOKEN} and more words", 20)


def test_a_secret_split_by_an_invisible_character_is_masked():
    assert TOKEN[10:] not in inert(TOKEN[:10] + "\u200b" + TOKEN[10:])


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Fixes #12 for @all\n[skip ci]", "Fixes issue #12 for all (skip ci)"),
        ("closes: o/r#1 [CI SKIP]", "closes: issue o/r#1 (CI SKIP)"),
        ("Fix the `prefix` in #3", "Fix the `prefix` in #3"),
        ("word " * 20, "word " * 7 + "word…"),
    ],
)
def test_a_title_triggers_nothing(text, title):
    assert plain(text, 40) == title


@seeded
@given(hostile, st.integers(0, 250))
def test_a_cut_fits_and_exposes_nothing(text, limit):
    body = "\n\n".join([inert(text), block(text), quote(text)])
    sent = outgoing(body, limit)
    assert len(sent.encode()) <= limit
    if limit > 60:
        assert sent == body or sent.endswith(CUT_NOTICE)
        assert_harmless(sent)


def test_a_cut_closes_what_is_open_and_keeps_our_marker():
    body = "<details>\n\n```\n" + "é\x00\ud800\n" * 500 + "```\n</details>\n<!-- launchrail:1 -->"
    assert outgoing(body, 200).endswith(f"é\n```\n\n</details>\n\n{CUT_NOTICE}\n\n<!-- launchrail:1 -->")
