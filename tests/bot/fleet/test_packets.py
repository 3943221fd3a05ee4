import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from launchrail_bot.fleet.packets import BadPush, RefUpdate, read_push

OLD, NEW = "0" * 40, "a" * 40


def packet(text):
    return b"%04x" % (len(text) + 4) + text.encode()


PUSH = packet(f"{OLD} {NEW} refs/heads/a\0 report-status side-band-64k") + b"0000"


def test_a_push_is_read_only_once_its_commands_are_complete():
    assert all(read_push(PUSH[:end]) is None for end in range(len(PUSH)))
    push = read_push(PUSH + b"PACK...")
    assert push.updates == [RefUpdate(OLD, NEW, "refs/heads/a")]
    assert push.capabilities == ["report-status", "side-band-64k"]


@pytest.mark.parametrize(
    "data",
    [
        b"PACK",
        b"0001",
        b"0004",
        b"+0x5a",
        packet("push-cert\0"),
        packet(f"shallow {NEW}"),
        packet(f"{OLD} {NEW} refs/heads/a\n{OLD} {NEW} refs/heads/main"),
        packet(f"{OLD} {NEW} refs/heads/a") * 1000,
    ],
    ids=lambda data: repr(data[:12]),
)
def test_anything_but_plain_updates_is_refused(data):
    with pytest.raises(BadPush):
        read_push(data + b"0000")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(0, len(PUSH)), st.integers(0, 8), st.binary(max_size=8))
def test_a_damaged_push_is_refused_or_read_as_exactly_what_it_says(at, cut, junk):
    data = PUSH[:at] + junk + PUSH[at + cut :]
    try:
        push = read_push(data)
    except BadPush:
        return
    for update in push.updates if push else []:
        assert f"{update.old} {update.new} {update.ref}" in data.decode(errors="replace")
