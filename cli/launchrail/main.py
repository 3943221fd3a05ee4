"""The `launchrail` command. A command's module imports what it needs only when it runs."""

import sys

import typer

from launchrail.commands import audit, dashboard, db, demo, doctor, fleet, services

app = typer.Typer(
    help="Turn a request into a verified, reviewed change, with coding agents on your own machines.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(demo.app)
app.add_typer(services.app)
app.add_typer(audit.app)
app.add_typer(fleet.app)  # `runners`, with its subcommands
app.add_typer(db.app, name="db")
app.add_typer(dashboard.app)
app.add_typer(doctor.app)


def main() -> None:
    try:
        app()
    except Exception as error:
        from launchrail_protocol.validation import InputError

        if not isinstance(error, InputError):
            raise
        sys.exit(f"launchrail: {error}")
