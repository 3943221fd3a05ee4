"""The demo."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    story: Annotated[str, typer.Argument(help="What to show: mission, race or plan.")] = "mission",
    agent: Annotated[
        list[str] | None,
        typer.Option(
            help="Use a real agent, at your cost: claude, codex, gemini, or its path. May be repeated."
        ),
    ] = None,
) -> None:
    """Watch a request become a draft pull request: offline, with a stand-in GitHub and a scripted agent."""
    from launchrail_demo.play import play

    raise typer.Exit(play(story, agent or []))
