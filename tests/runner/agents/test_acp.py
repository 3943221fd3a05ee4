"""The generic driver, against a small agent written with the protocol's own library."""

import json
import sys

import pytest

from launchrail_protocol.agents import Usage
from launchrail_protocol.results import FailureKind
from launchrail_runner.agents.base import SessionLost
from tests.support.turns import agent_from, until

AGENT = """
import asyncio, json, os, sys
from acp import RequestError, stdio_streams
from acp.connection import Connection

async def main():
    seen, steered = {}, asyncio.Event()

    async def update(**update):
        await connection.send_notification("session/update", {"sessionId": "s1", "update": update})

    async def prompt(text):
        if text == "crash":
            print("out of luck", file=sys.stderr, flush=True)
            os._exit(3)
        if text == "half an emoji":
            chunk = {"sessionUpdate": "agent_message_chunk", "content": {"text": "\\U0001f389 \\ud83c "}}
            print(json.dumps({"method": "session/update", "params": {"update": chunk}}), flush=True)
        if text == "wait":
            open("waiting", "w").close()
            await steered.wait()
        options = [{"kind": kind, "optionId": kind, "name": kind} for kind in ("allow_once", "reject_once")]
        ask = {"sessionId": "s1", "toolCall": {"toolCallId": "t", "kind": "edit"}, "options": options}
        answer = await connection.send_request("session/request_permission", ask)
        seen["edit"] = answer["outcome"]["optionId"]
        seen["prompt"] = text
        await update(sessionUpdate="usage_update", used=1, size=9, cost={"amount": 0.5, "currency": "USD"})
        await update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": json.dumps(seen)})
        usage = {"inputTokens": 10, "cachedReadTokens": 4, "outputTokens": 2, "totalTokens": 16}
        return {"stopReason": "max_tokens" if text == "ramble" else "end_turn", "usage": usage}

    async def handle(method, params, is_notification):
        match method:
            case "initialize":
                return {"protocolVersion": 1}
            case "session/new":
                return {"sessionId": "s1"}
            case "session/set_model":
                seen["model"] = params["modelId"]
                return {}
            case "_session/steering":
                seen["steering"] = params["prompt"][0]["text"]
                steered.set()
                return {"outcome": "injected"}
            case "session/prompt":
                return await prompt(params["prompt"][0]["text"])
        raise RequestError.method_not_found(method)

    print("A banner that is not JSON", flush=True)
    reader, writer = await stdio_streams()
    connection = Connection(handle, writer, reader, listening=False)
    await connection.main_loop()

asyncio.run(main())
"""


@pytest.fixture
def agent(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    return agent_from({"driver": "acp", "command": [sys.executable, str(tmp_path / "agent.py")]})


@pytest.mark.parametrize(("role", "edit"), [("code", "allow_once"), ("review", "reject_once")])
async def test_it_gets_profile_and_model_and_may_edit_only_as_an_author(role, edit, agent, bench):
    outcome = await bench.run(agent, role=role, system_prompt="Be brief.", model="small")

    assert json.loads(outcome.ended.reply) == {
        "model": "small",
        "edit": edit,
        "prompt": "Be brief.\n\nDo it.",
    }
    assert outcome.usage == Usage(input_tokens=10, cached_tokens=4, output_tokens=2, usd=0.5)


async def test_steering_goes_in_mid_run_where_the_agent_takes_it(agent, bench):
    async def steer(turn):
        await until((bench.workdir / "waiting").exists)
        await turn.steer(3, "left")

    outcome = await bench.run(agent, prompt="wait", meanwhile=steer)

    assert json.loads(outcome.ended.reply)["steering"] == "left"
    assert outcome.acknowledged == [3]


async def test_half_an_emoji_does_not_get_into_the_reply(agent, bench):
    assert (await bench.run(agent, prompt="half an emoji")).ended.reply.startswith("\U0001f389 ? {")


async def test_a_crash_is_named_with_its_output(agent, bench):
    failure = (await bench.run(agent, prompt="crash")).failure

    assert (failure.kind, failure.message) == (FailureKind.CRASH, "mine exited with code 3.")
    assert "out of luck" in failure.output


async def test_an_answer_that_was_cut_short_is_a_failure(agent, bench):
    assert (await bench.run(agent, prompt="ramble")).failure.kind is FailureKind.MODEL_ERROR


async def test_an_agent_that_cannot_load_sessions_loses_them(agent, bench):
    assert (await bench.run(agent, session="s1")).events[:-1] == [SessionLost()]
