"""Opening the dashboard."""

import os
import sys

import typer

from launchrail.commands.arguments import MaybeMissionId

app = typer.Typer()


@app.command("open")
def open_dashboard(mission: MaybeMissionId = None) -> None:
    """Open the dashboard, or a mission's page, by a one-time link. In a pipe, only print the link."""
    import webbrowser

    from launchrail.client import connect

    link = connect().call(str, "POST", "/sign-in-links", next=f"/missions/{mission}" if mission else "/")
    print(link)
    # Without a desktop, a text browser would take over the terminal and spend the link.
    desktop = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if desktop and sys.stdout.isatty():
        webbrowser.open(link)
