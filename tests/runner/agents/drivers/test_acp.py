"""The generic driver, against a small agent written with the protocol's own library."""

import json

import pytest

from launchrail_protocol.agents import Usage
from launchrail_protocol.results import FailureKind
from launchrail_runner.agents.events import SessionLost
from tests.support.turns import until


@pytest.mark.parametrize(
    ("role", "may_run", "edit"),
    [("code", False, "allow_once"), ("review", True, "allow_once"), ("review", False, "reject_once")],
)
async def test_it_gets_profile_and_model_and_may_edit_unless_it_only_reads(
    role, may_run, edit, acp_agent, bench
):
    outcome = await bench.run(acp_agent, role=role, may_run=may_run, system_prompt="Be brief.", model="small")

    assert json.loads(outcome.ended.reply) == {
        "model": "small",
        "edit": edit,
        "prompt": "Be brief.\n\nDo it.",
    }
    assert outcome.usage == Usage(input_tokens=10, cached_tokens=4, output_tokens=2, usd=0.5)


async def test_steering_goes_in_mid_run_where_the_agent_takes_it(acp_agent, bench):
    async def steer(turn):
        await until((bench.workdir / "waiting").exists)
        turn.steer(3, "left")

    outcome = await bench.run(acp_agent, prompt="wait", meanwhile=steer)

    assert json.loads(outcome.ended.reply)["steering"] == "left"
    assert outcome.acknowledged == [3]


async def test_half_an_emoji_does_not_get_into_the_reply(acp_agent, bench):
    reply = (await bench.run(acp_agent, prompt="half an emoji")).ended.reply

    assert reply.startswith("\U0001f389 \ufffd {")


async def test_a_crash_is_named_with_its_output(acp_agent, bench):
    failure = (await bench.run(acp_agent, prompt="crash")).failure

    assert (failure.kind, failure.message) == (FailureKind.CRASH, "mine exited with code 3.")
    assert "out of luck" in failure.output


async def test_an_answer_that_was_cut_short_is_a_failure(acp_agent, bench):
    assert (await bench.run(acp_agent, prompt="ramble")).failure.kind is FailureKind.MODEL_ERROR


async def test_an_agent_that_cannot_load_sessions_loses_them(acp_agent, bench):
    assert (await bench.run(acp_agent, session="s1")).events[:-1] == [SessionLost()]
