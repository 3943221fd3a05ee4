"""Opening the dashboard."""

import os
import sys
from typing import Annotated

import typer

app = typer.Typer()


@app.command("open")
def open_dashboard(
    mission: Annotated[int | None, typer.Argument(min=1, help="Go straight to this mission.")] = None,
) -> None:
    """Open the dashboard by a new one-time sign-in link. In a pipe, only print the link."""
    import webbrowser

    from launchrail.client import connect

    link = connect().call(str, "POST", "/sign-in-links", next=f"/missions/{mission}" if mission else "/")
    print(link)
    # Without a desktop, a text browser would take over the terminal and spend the link.
    desktop = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if desktop and sys.stdout.isatty():
        webbrowser.open(link)
