import base64
import random
import string
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from launchrail_protocol.masking import (
    MASK,
    MAX_HELD_CHARACTERS,
    Secret,
    StreamMasker,
    find_secrets,
    mask,
    mask_bytes,
)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def key_block(body):
    return "-----BEGIN RSA " + f"PRIVATE KEY-----\n{body}\n-----END RSA " + "PRIVATE KEY-----"


KEY_LINES = [noise(64), noise(65), noise(12) + "=="]
KEY = key_block("\n".join(KEY_LINES))
TOKEN = "ghp" + "_" + noise(36)
KNOWN = "c0rrect horse/battery+"
SECRETS = [
    ("GitHub token", TOKEN),
    ("GitHub token", "ghs" + f"_4711_{noise(36)}.{noise(300)}.{noise(86)}"),
    ("GitHub token", "github" + f"_pat_{noise(22)}_{noise(59)}"),
    ("GitHub token", "v1." + noise(40, "0123456789abcdef")),
    ("Anthropic key", "sk-" + "ant-api03-" + noise(95)),
    ("OpenAI key", "sk-" + "proj-" + noise(150)),
    ("OpenAI key", "sk-" + noise(48)),
    ("Google key", "AI" + "za" + noise(35)),
    ("AWS key", "AK" + "IA" + noise(16, string.ascii_uppercase)),
    ("npm token", "npm" + "_" + noise(36)),
    ("PyPI token", "pypi-" + "AgEIcHlwaS5vcmc" + noise(150)),
    ("Slack token", "xox" + "b-5837201-9481726-" + noise(24)),
    ("Launchrail token", "lr" + "_" + noise(43)),
    ("private key", KEY),
    ("private key", KEY.replace("\n", "\\n")),
    ("private key", KEY.replace("\n", "\r\n12:00:01 +")),
]


@pytest.mark.parametrize(("kind", "secret"), SECRETS, ids=[kind for kind, _ in SECRETS])
def test_each_kind_is_found_and_masked(kind, secret):
    assert find_secrets(f'token="{secret}";') == [Secret(kind, 7, 7 + len(secret))]
    assert mask(f'token="{secret}";') == f'token="{MASK}";'


@pytest.mark.parametrize("before", ["\\n", "\x1b[31m", "%3A", "_"])
def test_an_escape_before_a_token_does_not_hide_it(before):
    assert len(find_secrets(before + TOKEN)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "ghp" + "_" + "x" * 36,
        "gho" + "_16C7e42F292c6912E7710c838347Ae178B4a",
        "AK" + "IAIOSFODNN7EXAMPLE",
        "aws_secret_access_key = " + "wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
        "sk-" + "ant-api03-your-key-goes-right-here-and-nowhere-else",
        "lr_" + "scheduler_warmup_steps_before_the_first_one",
        "version v1." + noise(40, "0123456789abcdef"),
        noise(20) + "AI" + "za" + noise(35) + "+",
        key_block("..."),
        key_block("X" * 64),
        "postgresql://postgres:postgres@localhost/test",
    ],
)
def test_placeholders_and_lookalikes_hold_no_mission(text):
    assert find_secrets(text) == []


def test_a_key_without_its_end_is_masked_and_the_log_goes_on():
    assert mask(KEY[: KEY.index(KEY_LINES[2])] + "next line") == f"{MASK}\nnext line"


def test_mask_also_hides_url_passwords_and_authorization_headers():
    assert mask("postgresql://app:p@ss@db/x") == f"postgresql://app:{MASK}@db/x"
    assert mask(f"Authorization: Bearer {noise(30)}") == f"Authorization: Bearer {MASK}"
    assert mask("Authorization: Basic " + noise(16)) == f"Authorization: Basic {MASK}"
    assert mask("http://localhost:3000/@scope") == "http://localhost:3000/@scope"


@pytest.mark.parametrize("prefix", ["", "a", "ab", "x-access-token:"])
def test_a_known_value_is_found_inside_base64_at_any_offset(prefix):
    (secret,) = find_secrets(base64.b64encode(f"{prefix}{KNOWN}!".encode()).decode(), [KNOWN])
    assert secret.end - secret.start >= len(KNOWN) * 4 // 3 - 2


def test_known_values_are_masked_in_urls_unless_they_are_short():
    assert mask(f"?k={quote(KNOWN, safe='')}&ok=true", [KNOWN, "true", ""]) == f"?k={MASK}&ok=true"


PIECES = [secret for _, secret in SECRETS] + [KNOWN, KNOWN[:9], "://a:b@c", "Bearer " + noise(25), "gh", "é"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=4), st.sampled_from([" ", "\n", '"']), st.integers(1, 90))
def test_a_stream_is_masked_like_the_whole_text_however_it_is_split(pieces, gap, size):
    text = gap.join(pieces)
    masker = StreamMasker([KNOWN])
    streamed = "".join(masker.feed(text[at : at + size]) for at in range(0, len(text), size))
    assert streamed + masker.flush() == mask(text, [KNOWN])


@pytest.mark.parametrize("chunk", ["collected 12 items\n", "Building... 42%", "Continue? "])
def test_ordinary_output_is_not_held_back(chunk):
    assert StreamMasker([KNOWN]).feed(chunk) == chunk


def test_output_resumes_after_a_key_and_is_never_held_without_limit():
    masker = StreamMasker()
    assert masker.feed(KEY + "\ndone\n") == f"{MASK}\ndone\n"
    for _ in range(20):
        masker.feed("sk-" * 10_000)
    assert len(masker.flush()) <= MAX_HELD_CHARACTERS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("secret", ["plain-password", "pässwört-für-npm-€"])
def test_a_file_loses_a_known_secret_and_no_other_byte(secret, encoding):
    before, after = b"\xff\x00\x89PNG ", b"\n\xe9\xfe"
    assert mask_bytes(before + secret.encode(encoding) + after, [secret]) == before + MASK.encode() + after
