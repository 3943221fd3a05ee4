"""The `launchrail` command. The bot and the runner are slow to import, so commands load them as they run."""

import gc
import io
import sys
from typing import Annotated

import typer
from pydantic import ValidationError

from launchrail.commands import (
    actions,
    audit,
    automations,
    check,
    db,
    doctor,
    missions,
    projects,
    runners,
    services,
    stats,
)
from launchrail.errors import Exit, Failure, Misuse
from launchrail_protocol import api
from launchrail_protocol.text import one_line
from launchrail_protocol.validation import InputError

app = typer.Typer(
    help="Turn a request into a verified, reviewed change, with coding agents on your own machines.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in (
    check,
    services,
    projects,
    missions,
    actions,
    automations,
    stats,
    audit,
    runners,
    db,
    doctor,
):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"launchrail {version('launchrail')}")
        raise typer.Exit


@app.callback()
def options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(10_000)  # searching for garbage after every 700 objects is a fifth of a service's start
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a pipe on Windows may have a narrow code page
    sys.exit(run(sys.argv[1:] or ["--help"]))


def run(arguments: list[str]) -> int:
    """Returns the exit code. An error is one line, with the fix."""
    try:
        code = app(arguments, prog_name="launchrail", standalone_mode=False)
        return code if isinstance(code, int) else Exit.OK
    except typer.Abort:
        return Exit.INTERRUPTED
    except Exception as error:
        failure = _explained(error)
        if failure is None:
            raise
        print(f"launchrail: {one_line(str(failure))}", file=sys.stderr)
        return failure.code


def _explained(error: Exception) -> Failure | None:

    if isinstance(error, Failure):
        return error
    if isinstance(error, InputError):
        return Failure(str(error))
    requests = {kind.__name__ for kind in api.Request.__subclasses__()}
    if isinstance(error, ValidationError) and error.title in requests:
        first = error.errors()[0]
        return Misuse(f"The {first['loc'][-1]} is not valid: {first['msg']}.")
    if hasattr(error, "format_message"):  # a usage error; Typer does not export their class
        command = getattr(getattr(error, "ctx", None), "command_path", "launchrail")
        cause = error.format_message()
        stop = "" if cause.rstrip(")").endswith((".", "?")) else "."
        return Misuse(f"{cause}{stop} See `{command} --help`.")
    return None
