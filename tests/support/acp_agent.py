"""A small agent written with the protocol's own library. Its prompt says what it does."""

import asyncio
import gc
import json
import os
import sys

import pydantic


async def main():
    # Most of a start would go into the library's hundreds of models, of which this uses none.
    gc.disable()
    pydantic.BaseModel.model_config["defer_build"] = True
    from acp import RequestError, stdio_streams
    from acp.connection import Connection

    seen, steered = {}, asyncio.Event()

    async def update(**update):
        await connection.send_notification("session/update", {"sessionId": "s1", "update": update})

    async def prompt(text):
        if text == "crash":
            print("out of luck", file=sys.stderr, flush=True)
            os._exit(3)
        if text == "overloaded":
            raise RequestError(529, "Overloaded")
        if text == "half an emoji":
            chunk = {"sessionUpdate": "agent_message_chunk", "content": {"text": "\U0001f389 \ud83c "}}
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
