"""Every server here is the test's own, on loopback. Names come from a table, never from DNS."""

import asyncio
import base64
import os
import socket
from contextlib import AsyncExitStack, nullcontext
from ipaddress import ip_address, ip_network

import httpx
import pytest

from launchrail_runner.containment.network import hosts, relay
from launchrail_runner.containment.network.hosts import HostPolicy
from launchrail_runner.containment.network.proxy import Proxy
from tests.support.sandboxes import CLIENT, contain, linux_only, output, python, spec_in
from tests.support.tools import program

pytestmark = linux_only

LOOPBACK = ip_address("127.0.0.1")
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
FETCH = """
import sys, urllib.error, urllib.request
try:
    print(urllib.request.urlopen(sys.argv[1]).read().decode())
except urllib.error.HTTPError as error:
    print(error.code, error.read().decode())
"""


class Server:
    """Answers once it has read `ending`, and keeps all that each caller sent."""

    def __init__(self):
        self.received, self.answer, self.ending = [], OK, b"\r\n\r\n"
        self.finished = asyncio.Event()

    async def handle(self, reader, writer):
        self.received.append(await reader.readuntil(self.ending))
        writer.write(self.answer)
        writer.write_eof()
        self.received[-1] += await reader.read()
        writer.close()
        self.finished.set()


@pytest.fixture(autouse=True)
def no_real_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
async def listen():
    async with AsyncExitStack() as stack:

        async def listen(handler, host="127.0.0.1"):
            return await stack.enter_async_context(relay.serving(handler, socket.create_server((host, 0))))

        yield listen


@pytest.fixture
async def server(listen):
    server = Server()
    server.port = await listen(server.handle)
    return server


@pytest.fixture
async def proxy(listen):
    """Takes loopback for a public address, unless a test says otherwise."""

    async def resolve(host):
        proxy.looked_up.append(host)
        if host.startswith("unknown."):
            raise socket.gaierror("no such name")
        return [LOOPBACK]

    policy = HostPolicy(allowed=["registry.test", "*.cdn.test"])
    proxy = Proxy(policy, set(), set(), environ={}, resolve=resolve, is_public=lambda _: True)
    proxy.looked_up, proxy.port = [], await listen(proxy.handle)
    return proxy


async def ask(proxy, request):
    reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
    writer.write(request.encode())
    answer = await reader.read()
    writer.close()
    return answer.decode()


def get(host, port):
    return f"GET http://{host}:{port}/a?b=1 HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: x\r\n\r\n"


def tunnel(host, port):
    return f"CONNECT {host}:{port} HTTP/1.0\r\n\r\nhello\r\n\r\n"


async def test_a_plain_request_reaches_the_host_that_was_checked(proxy, server):
    assert (await ask(proxy, get("Registry.Test.", server.port))).endswith("Connection: close\r\n\r\nok")
    expected = f"GET /a?b=1 HTTP/1.1\r\nHost: registry.test:{server.port}\r\nConnection: close\r\n\r\n"
    assert server.received == [expected.encode()]
    assert (proxy.used, proxy.blocked, proxy.looked_up) == ({"registry.test"}, set(), ["registry.test"])


async def test_a_flood_of_connections_needs_one_look_up_until_that_is_old_or_has_failed(
    proxy, server, monkeypatch
):
    await asyncio.gather(*(ask(proxy, get("registry.test", server.port)) for _ in range(20)))
    monkeypatch.setattr("launchrail_runner.containment.network.proxy.LOOKUP_SECONDS", 0)
    later = ["unknown.cdn.test", "unknown.cdn.test", "eu.cdn.test", "eu.cdn.test"]
    for host in later:
        await ask(proxy, get(host, server.port))
    assert proxy.looked_up == ["registry.test", *later]


async def test_a_tunnel_carries_bytes_both_ways(proxy, server):
    server.answer = b"x" * 3_000_000
    head, _, body = (await ask(proxy, tunnel("eu.cdn.test", server.port))).partition("\r\n\r\n")
    assert (head, len(body)) == ("HTTP/1.1 200 Connection established", 3_000_000)
    assert server.received == [b"hello\r\n\r\n"]


@pytest.mark.parametrize("form", [get, tunnel])
async def test_a_blocked_host_gets_the_line_that_would_allow_it_and_no_look_up(proxy, server, form):
    answer = await ask(proxy, form("other.test", server.port))
    assert answer.startswith("HTTP/1.1 403")
    assert 'network: {allow: ["other.test"]}' in answer
    assert (proxy.used, proxy.blocked, proxy.looked_up, server.received) == (set(), {"other.test"}, [], [])


async def test_set_up_may_reach_any_public_host_and_its_hosts_are_recorded(proxy, server):
    proxy.policy = HostPolicy(any_public_host=True)
    assert (await ask(proxy, get("mirror.test", server.port))).endswith("ok")
    assert proxy.used == {"mirror.test"}


async def test_a_mirror_that_is_blocked_for_its_address_is_recorded_with_it(proxy):
    async def resolve(_):
        return [ip_address("10.0.0.7")]

    proxy.is_public, proxy.resolve, proxy.policy = hosts.is_public, resolve, HostPolicy(any_public_host=True)
    assert "403" in await ask(proxy, tunnel("mirror.test", 443))
    assert "403" in await ask(proxy, tunnel("10.0.0.7", 443))
    assert proxy.blocked == {"mirror.test at 10.0.0.7", "10.0.0.7 at 10.0.0.7"}


@pytest.mark.parametrize("host", ["registry.test", "127.0.0.1"])
async def test_a_private_address_needs_the_operators_say_so(proxy, server, host):
    proxy.is_public = hosts.is_public
    proxy.policy = HostPolicy(allowed=[host], any_public_host=True)
    assert 'private_addresses: ["127.0.0.1"]' in await ask(proxy, tunnel(host, server.port))
    assert (proxy.blocked, server.received) == ({f"{host} at 127.0.0.1"}, [])
    proxy.policy = HostPolicy(allowed=[host], private_addresses=[ip_network("127.0.0.1")])
    assert (await ask(proxy, tunnel(host, server.port))).endswith("ok")


async def test_one_private_address_among_public_ones_is_enough_to_refuse(proxy, server):
    async def resolve(_):
        return [LOOPBACK, ip_address("127.0.0.2")]

    proxy.resolve, proxy.is_public = resolve, lambda address: address == LOOPBACK
    assert (await ask(proxy, get("registry.test", server.port))).startswith("HTTP/1.1 403")


async def test_a_host_that_cannot_be_found_is_a_bad_gateway_not_a_block(proxy, server):
    answer = await ask(proxy, get("unknown.cdn.test", server.port))
    assert answer.startswith("HTTP/1.1 502")
    assert "no such name" in answer
    assert (proxy.used, proxy.blocked) == ({"unknown.cdn.test"}, {"unknown.cdn.test unreachable"})


@pytest.mark.parametrize(
    "head",
    [
        "nonsense",
        "GET /path HTTP/1.1",
        "CONNECT registry.test HTTP/1.1",
        "CONNECT registry.test:99999 HTTP/1.1",
        "CONNECT *.test:443 HTTP/1.1",
        "CONNECT `text`.test:443 HTTP/1.1",
        "GET ftp://registry.test/ HTTP/1.1",
        "GET http://registry.test/ HTTP/1.1\r\nA: b\nHost: other.test",
        "POST http://registry.test/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked",
        pytest.param("GET http://registry.test/ HTTP/1.1\r\nA: " + "b" * 100_000, id="huge"),
    ],
)
async def test_a_malformed_request_is_refused_and_leaves_no_record(proxy, head):
    assert (await ask(proxy, head + "\r\nHost: registry.test\r\n\r\n"))[9:12] in ("400", "431")
    assert (proxy.used, proxy.blocked, proxy.looked_up) == (set(), set(), [])


@pytest.mark.parametrize("chunked", [False, True])
async def test_a_real_client_uploads_through_it(proxy, server, chunked):
    async def chunks():
        yield b"first "
        yield b"last"

    server.ending = b"last\r\n0\r\n\r\n" if chunked else b"first last"
    async with httpx.AsyncClient(proxy=f"http://127.0.0.1:{proxy.port}", timeout=60) as client:
        url = f"http://registry.test:{server.port}/"
        assert (await client.post(url, content=chunks() if chunked else b"first last")).text == "ok"
        assert (await client.get(f"http://other.test:{server.port}/")).status_code == 403


@pytest.mark.parametrize(
    ("method", "answer", "body"),
    [
        ("GET", b"HTTP/1.0 200 OK\r\n\r\nto the end", "to the end"),
        ("GET", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", "ok"),
        ("GET", b"HTTP/1.1 100 Continue\r\n\r\n" + OK, "ok"),
        ("HEAD", OK.removesuffix(b"ok"), ""),
        ("GET", OK.removesuffix(b"k"), None),
    ],
)
async def test_a_reply_arrives_whole_or_as_an_error(proxy, server, method, answer, body):
    server.answer = answer
    async with httpx.AsyncClient(proxy=f"http://127.0.0.1:{proxy.port}", timeout=60) as client:
        with pytest.raises(httpx.RemoteProtocolError) if body is None else nullcontext():
            assert (await client.request(method, f"http://registry.test:{server.port}/")).text == body


async def test_tunnels_are_chained_to_the_companys_proxy_with_its_login(proxy, server):
    proxy.environ = {"HTTPS_PROXY": f"http://me:p%40ss@127.0.0.1:{server.port}"}
    server.answer = b"HTTP/1.1 200 OK\r\n\r\nfrom afar"
    assert (await ask(proxy, tunnel("unknown.cdn.test", 443))).endswith("from afar")
    await server.finished.wait()
    assert server.received[0].startswith(b"CONNECT unknown.cdn.test:443 ")
    assert server.received[0].endswith(b"Basic " + base64.b64encode(b"me:p@ss") + b"\r\n\r\nhello\r\n\r\n")


async def test_a_refusal_by_the_companys_proxy_is_passed_on_and_nothing_follows(proxy, server):
    proxy.environ = {"https_proxy": f"127.0.0.1:{server.port}"}
    server.answer = b"HTTP/1.1 407 Login Needed\r\n\r\n"
    assert "the runner's proxy answered 407 Login Needed" in await ask(proxy, tunnel("registry.test", 443))
    await server.finished.wait()
    assert b"hello" not in server.received[0]


async def test_a_second_request_on_one_connection_never_reaches_the_companys_proxy(proxy, server):
    proxy.environ = {"HTTP_PROXY": f"http://127.0.0.1:{server.port}"}
    await ask(proxy, get("registry.test", 80) + get("blocked.test", 80))
    await server.finished.wait()
    assert server.received[0].startswith(b"GET http://registry.test/a?b=1 ")
    assert b"blocked.test" not in server.received[0]


async def test_no_proxy_goes_around_the_companys_proxy(proxy, server, listen):
    company = Server()
    proxy.environ = {
        "HTTP_PROXY": f"http://127.0.0.1:{await listen(company.handle)}",
        "NO_PROXY": "a.b, .cdn.test",
    }
    assert (await ask(proxy, get("eu.cdn.test", server.port))).endswith("ok")
    assert (len(server.received), company.received) == (1, [])


async def test_connections_over_the_limit_wait_their_turn(proxy, server, monkeypatch):
    monkeypatch.setattr(relay, "MAX_CONNECTIONS", 4)
    answers = await asyncio.gather(*(ask(proxy, get("registry.test", server.port)) for _ in range(30)))
    assert all(answer.endswith("ok") for answer in answers)


async def test_a_sandbox_reaches_allowed_hosts_through_the_proxy_alone(tmp_path, listen, server):
    # NO_PROXY in the sandbox names 127.0.0.1, so another loopback address stands in for the registry.
    url = f"http://127.0.0.2:{await listen(Server().handle, '127.0.0.2')}/"
    containment = contain("sandbox", tmp_path / "state", private_addresses=["127.0.0.2"])
    async with containment.open(spec_in(tmp_path, any_public_host=True)) as set_up:
        assert await output(set_up, python(FETCH, url)) == "ok"
    async with containment.open(spec_in(tmp_path, allowed_hosts=list(set_up.hosts_used))) as agent:
        assert await output(agent, [str(program("curl")), "-sS", "--proxytunnel", url]) == "ok"
        assert 'allow: ["127.0.0.3"]' in await output(agent, python(FETCH, "http://127.0.0.3/"))
        assert await output(agent, python(CLIENT, server.port)) == "refused"
    assert (agent.hosts_used, agent.hosts_blocked) == ({"127.0.0.2"}, {"127.0.0.3"})


async def test_the_operator_can_allow_hosts_and_forward_ports_for_every_job(tmp_path, listen):
    async def database(_, writer):
        writer.write(b"database")

    url = f"http://127.0.0.2:{await listen(Server().handle, '127.0.0.2')}/"
    containment = contain(
        "sandbox",
        tmp_path / "state",
        allowed_hosts=["127.0.0.2"],
        private_addresses=["127.0.0.0/8"],
        forwards={5432: f"127.0.0.1:{await listen(database)}"},
    )
    async with containment.open(spec_in(tmp_path)) as sandbox:
        assert await output(sandbox, python(FETCH, url)) == "ok"
        assert await output(sandbox, python(CLIENT, 5432)) == "database"


async def test_the_login_for_the_companys_proxy_stays_outside_the_sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:not-for-jobs@127.0.0.1:1")
    async with contain("sandbox", tmp_path / "state").open(spec_in(tmp_path)) as sandbox:
        env = await output(sandbox, "env")
    assert "not-for-jobs" not in env
    assert "NODE_USE_ENV_PROXY=1" in env
    assert "-Dhttps.proxyHost=127.0.0.1" in env
