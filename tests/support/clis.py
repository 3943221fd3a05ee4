"""The real agent CLIs, as .ci/install put them in the tools folder, pointed at a scripted model."""

import socket
import sys

from tests.support.tools import installed, missing

CLI_NAMES = ("claude", "codex", "gemini")
VENDORS = {"claude": "anthropic", "codex": "openai", "gemini": "google"}
# The runner's "real" key, which only the scripted model may ever see.
MODEL_KEY = "scripted-" + "model-" + "credential"


def require_only_loopback():
    """A real CLI runs only where it cannot reach a real vendor."""
    if sys.platform != "linux" or [name for _, name in socket.if_nameindex()] != ["lo"]:
        missing("a network namespace with only loopback, as .ci/isolated makes")


def cli_settings(name, model, **overrides):
    """One entry of `runner.agents`, for the CLI `name` and a running `ScriptedModel`."""
    require_only_loopback()
    settings = {
        "driver": name,
        "command": [str(installed(f"clis/node_modules/.bin/{name}"))],
        "api_key": MODEL_KEY,
        "base_url": model.base_url(VENDORS[name]),
    }
    return settings | overrides
