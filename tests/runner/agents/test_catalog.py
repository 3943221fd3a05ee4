import sys

import pytest

from launchrail_protocol.validation import InputError
from launchrail_runner.agents.catalog import find_agents
from tests.support.turns import agent_from

KEY = "not-a-" + "real-credential"


def test_clis_on_path_are_detected_only_when_nothing_is_configured(environ):
    assert {name: agent.offer.vendor for name, agent in find_agents(None, environ).items()} == {
        "claude": "anthropic",
        "codex": "openai",
    }
    assert find_agents({}, environ) == {}
    assert find_agents(None, {}) == {}


def test_a_lone_cli_is_reviewed_by_another_model_first(environ):
    assert agent_from({"model": "claude-opus-4"}, environ, "claude").offer.review_models[0] == "sonnet"


def test_a_command_agent_is_its_own_vendor():
    offer = agent_from({"driver": "command", "command": sys.executable}).offer

    assert (offer.vendor, offer.review_models) == ("mine", [])


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("gemini", {}, "npm install -g @google/gemini-cli"),
        ("mine", {}, "set `driver`"),
        ("mine", {"driver": "acp"}, "needs `command`"),
        ("mine", {"driver": "command", "command": "python agent.py"}, "as a list"),
        ("mine", {"driver": "command", "command": sys.executable, "api_key": KEY}, "needs `vendor`"),
        ("codex", {"subscription_token": KEY}, "login_folder"),
        ("mine", {"driver": "acp", "command": sys.executable, "effort": "High"}, "takes no `effort`"),
        ("claude", {"api_key_file": "no-such-file"}, "cannot read"),
        ("claude", {"api_key": f"{KEY}\nX-Other: 1"}, "paste it again"),
    ],
)
def test_a_mistake_names_the_agent_and_the_fix(name, settings, words, environ):
    with pytest.raises(InputError, match=f"runner.agents.{name}: .*{words}"):
        agent_from(settings, environ, name)
