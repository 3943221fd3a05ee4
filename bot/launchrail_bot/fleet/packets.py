"""Just enough of git's packet lines to read what a push wants, and to refuse it."""

import re
from dataclasses import dataclass

FLUSH = b"0000"
MAX_COMMANDS_BYTES = 64 * 1024
COMMAND = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40}) ([^\0\n ]+)(?:\0([^\0\n]*))?\n?")


class BadPush(ValueError):
    pass


@dataclass(frozen=True)
class RefUpdate:
    old: str
    new: str
    ref: str


@dataclass(frozen=True)
class PushRequest:
    updates: list[RefUpdate]  # none in the bare probe that opens a large push
    capabilities: list[str]


def read_push(data: bytes) -> PushRequest | None:
    """None where `data` does not reach the end of the commands yet."""
    position = 0
    updates: list[RefUpdate] = []
    capabilities: list[str] = []
    while position <= MAX_COMMANDS_BYTES:
        header = data[position : position + 4]
        if len(header) < 4:
            return None
        if header == FLUSH:
            return PushRequest(updates, capabilities)
        if not re.fullmatch(rb"[0-9a-fA-F]{4}", header) or int(header, 16) <= 4:
            raise BadPush("This is not a git push.")
        end = position + int(header, 16)
        if len(data) < end:
            return None
        command = COMMAND.fullmatch(data[position + 4 : end])
        if command is None:
            raise BadPush("Only plain ref updates pass the gateway.")
        old, new, ref, offered = (part.decode(errors="replace") for part in command.groups(b""))
        updates.append(RefUpdate(old, new, ref))
        capabilities += offered.split()
        position = end
    raise BadPush("The push names too many refs.")


def refusal(request: PushRequest, reason: str) -> bytes:
    """Git expects a refusal inside HTTP 200, as a report on each ref."""
    lines = [b"unpack ok\n", *(f"ng {each.ref[:1000]} {reason}\n".encode() for each in request.updates)]
    report = [*map(_packet, lines), FLUSH]
    if "side-band-64k" not in request.capabilities:
        return b"".join(report)
    return b"".join(_packet(b"\x01" + each) for each in report) + FLUSH


def _packet(payload: bytes) -> bytes:
    return b"%04x" % (len(payload) + 4) + payload
