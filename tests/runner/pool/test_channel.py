import asyncio
import io
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from launchrail_runner.pool import MAX_MESSAGE_BYTES, Channel, ChannelClosed, MessageTooLarge, frames
from launchrail_runner.pool.handshake import SUPERVISOR, WORKER, accept_worker, authenticate
from launchrail_runner.pool.pipe import Listener, connect

KEY = b"k" * 32
LARGE = b"x" * 4_000_000
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.fixture
async def pipes():
    with closing(Listener()) as listener:
        ends = await asyncio.gather(listener.accept(), connect(listener.address))
    yield ends
    for end in ends:
        end.close()


@pytest.fixture
async def channels(pipes):
    ends = [Channel(pipe) for pipe in pipes]
    yield ends
    for end in ends:
        await end.close()


def decode_all(data):
    """The messages before the end of the data or the first damage, and which of the two it was."""
    stream, messages = io.BytesIO(data), []

    async def read_exactly(size):
        if len(chunk := stream.read(size)) < size:
            raise EOFError
        return chunk

    while True:
        try:
            frames.decode(read_exactly).send(None)
        except StopIteration as finished:
            messages.append(finished.value)
        except (EOFError, frames.DamagedFrame) as error:
            return messages, type(error)


@seeded
@given(st.lists(st.binary(), min_size=1), st.data())
def test_any_changed_byte_is_noticed_and_a_cut_gives_only_whole_messages(messages, data):
    wire = bytearray(b"".join(map(frames.encode, messages)))
    assert decode_all(wire) == (messages, EOFError)
    position = data.draw(st.integers(0, len(wire) - 1))
    before, _ = decode_all(wire[:position])
    assert before == messages[: len(before)]
    wire[position] ^= data.draw(st.integers(1, 255))
    assert decode_all(wire) == (before, frames.DamagedFrame)


@seeded
@given(st.binary(max_size=200))
def test_noise_is_never_a_message(noise):
    assert decode_all(noise)[0] == []


async def test_an_oversized_message_is_refused_by_both_ends(pipes, channels):
    with pytest.raises(MessageTooLarge):
        await channels[0].send(bytes(MAX_MESSAGE_BYTES + 1))
    await channels[0].send(b"")
    assert await channels[1].receive() == b""
    await pipes[0].write(frames.header(MAX_MESSAGE_BYTES + 1, 0))
    with pytest.raises(ChannelClosed, match="over the limit"):
        await channels[1].receive()


async def test_a_slow_reader_holds_the_sender_back(channels):
    sending = asyncio.create_task(channels[0].send(LARGE))
    assert not (await asyncio.wait([sending], timeout=0.3))[0]
    assert await channels[1].receive() == LARGE
    await sending


async def test_cancelled_calls_neither_tear_nor_lose_messages(channels):
    left, right = channels
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(left.send(LARGE), 0.05)
    receiving = asyncio.create_task(right.receive())
    await asyncio.sleep(0)
    receiving.cancel()
    sending = asyncio.create_task(left.send(b"next"))
    assert [await right.receive(), await right.receive()] == [LARGE, b"next"]
    await sending


async def test_concurrent_senders_do_not_interleave(channels):
    messages = [bytes([number]) * 300_000 for number in range(5)]
    sending = asyncio.gather(*map(channels[0].send, messages))
    assert [await channels[1].receive() for _ in messages] == messages
    await sending


async def test_closing_wakes_both_ends(channels):
    waiting = asyncio.gather(*(end.receive() for end in channels), return_exceptions=True)
    await asyncio.sleep(0)
    await channels[0].close()
    assert [type(outcome) for outcome in await waiting] == [ChannelClosed, ChannelClosed]


async def test_only_the_holder_of_the_key_is_admitted_and_others_do_not_block_it():
    with closing(Listener()) as listener:
        admitting = asyncio.create_task(accept_worker(listener, KEY))
        silent = await connect(listener.address)
        with pytest.raises(OSError):
            await authenticate(await connect(listener.address), b"wrong", me=WORKER, peer=SUPERVISOR)
        genuine = await connect(listener.address)
        await authenticate(genuine, KEY, me=WORKER, peer=SUPERVISOR)
        await genuine.write(b"genuine")
        assert await (await admitting).read_exactly(7) == b"genuine"
        silent.close()


async def test_a_worker_refuses_a_supervisor_that_only_echoes(pipes):
    async def echo():
        for _ in range(2):
            await pipes[0].write(await pipes[0].read_exactly(32))

    with pytest.raises(PermissionError, match="not the supervisor"):
        await asyncio.gather(echo(), authenticate(pipes[1], KEY, me=WORKER, peer=SUPERVISOR))
