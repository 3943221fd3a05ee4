"""Runs a bot, with or without a runner of its own, until told to stop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

import structlog

from launchrail.background import address_noted
from launchrail.errors import OWN_RUNNER_REVOKED
from launchrail.logs import configure_logging
from launchrail.runner_service import on_signal, supervise
from launchrail.welcome import welcome
from launchrail_bot.bot import Bot
from launchrail_bot.serve import Server, open_bot
from launchrail_bot.store import runners
from launchrail_protocol.home import launchrail_home
from launchrail_protocol.validation import InputError
from launchrail_runner import enrolment
from launchrail_runner.messages import Machine
from launchrail_runner.startup import open_machine
from launchrail_runner.supervisor import Supervisor


async def run_up(enrol: bool) -> None:
    configure_logging()
    home, stop = launchrail_home(), asyncio.Event()
    with open_machine(home) as machine:
        async with serving(home) as bot:
            if enrol or not await _is_revoked(bot, machine):
                supervisor = await own_runner(bot, machine)
                await welcome(bot, machine)
                try:
                    await supervise(supervisor, stop.set)
                    return
                except InputError:
                    if not await _is_revoked(bot, machine):
                        raise
            else:
                await welcome(bot, None)
            structlog.get_logger().warning(OWN_RUNNER_REVOKED)
            on_signal(stop.set)
            await stop.wait()


async def run_bot() -> None:
    configure_logging()
    stop = asyncio.Event()
    on_signal(stop.set)
    async with serving(launchrail_home()) as bot:
        await welcome(bot, None)
        await stop.wait()


@asynccontextmanager
async def serving(home: Path) -> AsyncIterator[Bot]:
    with open_bot(home) as bot:
        any_port = bot.settings.server.port == 0
        server = Server(bot)
        running = asyncio.create_task(server.serve([server.socket]))
        try:
            with address_noted(home, bot.settings.server.local_url) if any_port else nullcontext():
                yield bot
        finally:
            server.should_exit = True
            await running


async def own_runner(bot: Bot, machine: Machine) -> Supervisor:
    """It enrols and talks to the bot over HTTP like any other; only its token is never typed."""
    known = enrolment.load(machine.folders)
    valid = known is not None and await bot.db.read(runners.identify, known.secret) is not None
    token = None if valid else await bot.db.write(runners.invite)
    return Supervisor(machine, await enrolment.join(machine, bot.settings.server.local_url, token))


async def _is_revoked(bot: Bot, machine: Machine) -> bool:
    known = enrolment.load(machine.folders)
    return known is not None and await bot.db.read(runners.is_revoked, known.secret)
