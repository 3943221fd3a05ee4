"""A worker process: it runs one job and exits. Started as `python -m launchrail_runner.worker`."""

import gc

if __name__ == "__main__":
    gc.disable()  # imports make little garbage, and looking for it is a tenth of their time

import asyncio

from launchrail_protocol.jobs import CodeJob, PlanJob, ReviewJob, VerifyJob
from launchrail_protocol.results import JobResult
from launchrail_runner import messages
from launchrail_runner.pool import Channel, connect_to_supervisor
from launchrail_runner.steps import code, plan, review, verify
from launchrail_runner.steps.context import JobContext, failure_of


async def main() -> None:
    gc.freeze()
    gc.enable()
    await serve(await connect_to_supervisor())


async def serve(channel: Channel) -> None:
    assignment = await messages.receive(channel)
    assert isinstance(assignment, messages.Assignment)
    async with JobContext(assignment, channel) as context:
        result = await _run(context)
    await messages.send(channel, result)


async def _run(context: JobContext) -> JobResult:
    job = context.job
    try:
        match job:
            case CodeJob():
                return await code.run(context, job)
            case VerifyJob():
                return context.result(await verify.run(context, job))
            case ReviewJob():
                return context.result(await review.run(context, job))
            case PlanJob():
                return context.result(await plan.run(context, job))
    except Exception as error:
        return context.result(None, failure_of(error))


if __name__ == "__main__":
    asyncio.run(main())
