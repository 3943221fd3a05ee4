"""Git's side of one smart-HTTP exchange with a `Source`."""

import asyncio
import os
import socket
import subprocess
from contextlib import asynccontextmanager

import uvicorn
from starlette.requests import Request
from starlette.responses import StreamingResponse

from launchrail_protocol.wire import NO_COMMIT


def packet(text):
    return f"{len(text) + 4:04x}{text}".encode()


def fetch_request(commit):
    return packet(f"want {commit}\n") + b"0000" + packet("done\n")


def push_request(branch, commit, pack, old=NO_COMMIT):
    return packet(f"{old} {commit} refs/heads/{branch}\0 report-status") + b"0000" + pack


async def exchange(source, service, request, headers=None):
    async def body():
        for start in range(0, len(request), 50_000):
            yield request[start : start + 50_000]

    sent = {**({"Content-Type": f"application/x-{service}-request"} if request else {}), **(headers or {})}
    async with source.git(service, sent, body() if request else None) as reply:
        kind = "result" if request else "advertisement"
        assert (reply.status, reply.headers["content-type"]) == (200, f"application/x-{service}-{kind}")
        return b"".join([chunk async for chunk in reply.body])


@asynccontextmanager
async def served(source):
    """The source at a loopback address that the real git can clone."""

    async def site(scope, receive, send):
        request = Request(scope, receive)
        service = request.query_params.get("service") or request.url.path.rpartition("/")[2]
        body = request.stream() if request.method == "POST" else None
        async with source.git(service, request.headers, body) as reply:
            await StreamingResponse(reply.body, reply.status, reply.headers)(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(site, log_config=None, lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/repo.git"
        finally:
            server.should_exit = True
            await serving


async def clone_and_push(source, folder, branch):
    """Pushes a commit too large for git to send in one piece, and returns its id."""

    def work(url):
        def git(*arguments):
            command = ["git", "-c", "user.name=maintainer", "-c", "user.email=m@example.com", *arguments]
            return subprocess.run(command, cwd=folder, capture_output=True, check=True, text=True).stdout

        folder.mkdir()
        git("clone", url, ".")
        (folder / "large").write_bytes(os.urandom(2_000_000))
        git("add", ".")
        git("commit", "-m", "Add a large file")
        git("push", "origin", f"HEAD:refs/heads/{branch}")
        return git("rev-parse", "HEAD").strip()

    async with served(source) as url:
        return await asyncio.to_thread(work, url)
