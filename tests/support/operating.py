"""The operator at the command line of a rail's machine."""

from structlog.testing import capture_logs
from typer.testing import CliRunner

from launchrail.main import app


def launchrail(rail, *arguments, home=None):
    """What the command prints on standard output. Its failure is raised."""
    env = {"LAUNCHRAIL_HOME": str(home or rail.home), "LAUNCHRAIL_SERVER__PORT": rail.url.rpartition(":")[2]}
    with capture_logs():  # the bot in this process prints its log
        result = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.strip()
