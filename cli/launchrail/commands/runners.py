"""`launchrail runners`, which lists them when it is given no subcommand."""

from typing import Annotated

import typer

app = typer.Typer(name="runners")


@app.callback(invoke_without_command=True)
def runners(
    context: typer.Context, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """List the runners and the jobs that wait for them."""
    if context.invoked_subcommand:
        return
    from launchrail import showing, terminal
    from launchrail.client import connect
    from launchrail_protocol import api

    client = connect()
    found = client.call(list[api.RunnerView], "GET", "/runners")
    queue = client.call(list[api.QueuedJobView], "GET", "/queue")
    if as_json:
        terminal.print_json({"runners": found, "queue": queue})
    else:
        showing.runners(found, queue)
