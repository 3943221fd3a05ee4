"""A frame is the message's length, its checksum, a checksum of those two, and the message."""

import struct
from collections.abc import Awaitable, Callable
from zlib import crc32

MAX_MESSAGE_BYTES = 64 * 1024 * 1024

_HEADER = struct.Struct("!III")


class MessageTooLarge(ValueError):
    pass


class DamagedFrame(Exception):
    pass


def header(length: int, checksum: int) -> bytes:
    # The header is checked by itself, since a damaged length would leave the reader waiting for ever.
    return _HEADER.pack(length, checksum, crc32(struct.pack("!II", length, checksum)))


def encode(message: bytes) -> bytes:
    if len(message) > MAX_MESSAGE_BYTES:
        raise MessageTooLarge(f"A message of {len(message)} bytes is over the limit of {MAX_MESSAGE_BYTES}.")
    return header(len(message), crc32(message)) + message


async def decode(read_exactly: Callable[[int], Awaitable[bytes]]) -> bytes:
    received = await read_exactly(_HEADER.size)
    length, checksum, _ = _HEADER.unpack(received)
    if received != header(length, checksum):
        raise DamagedFrame("a frame's header is damaged")
    if length > MAX_MESSAGE_BYTES:
        raise DamagedFrame(f"a frame of {length} bytes is over the limit of {MAX_MESSAGE_BYTES}")
    message = await read_exactly(length)
    if crc32(message) != checksum:
        raise DamagedFrame("a message does not match its checksum")
    return message
