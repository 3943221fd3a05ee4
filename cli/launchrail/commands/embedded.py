"""Stopping the service that started by itself, and the MCP server, which may start it."""

from typing import Annotated

import typer

from launchrail import terminal
from launchrail.errors import Exit, Failure

app = typer.Typer()


@app.command()
def down(
    now: Annotated[bool, typer.Option("--now", help="Stop running jobs, and save their work.")] = False,
) -> None:
    """Stop this machine's service, once its running jobs have finished."""
    from launchrail import embedded
    from launchrail.client import configured
    from launchrail_protocol import api
    from launchrail_protocol.home import launchrail_home

    client = configured(launchrail_home())
    if client.remote:
        raise Failure("`down` is for this machine's own service. Unset LAUNCHRAIL_URL first.", Exit.USAGE)
    if not embedded.is_listening(client.url):
        terminal.say("Launchrail is not running.")
        return
    runners = client.call(list[api.RunnerView], "GET", "/runners")
    stopping = client.call(api.Stopping, "POST", "/shutdown", now=now)
    busy = any(any(runner.load.values()) for runner in runners)
    if busy and not now:
        terminal.note("Waiting for running jobs. `launchrail down --now` stops them and saves their work.")
    embedded.wait_until_down(client.url, stopping.pid)
    if busy and now:
        terminal.say("Launchrail has stopped. `launchrail retry ID` lets a mission that was cut short go on.")
    else:
        terminal.say("Launchrail has stopped. Unfinished missions go on at its next start.")


@app.command()
def mcp() -> None:
    """Serve MCP on standard input and output, so that an agent can run missions."""
    from launchrail.mcp_server import create_server

    create_server().run()
