"""The only ways out of a sandbox's network: an HTTP proxy and fixed TCP forwards, both run outside it."""

import asyncio
import base64
import ipaddress
import os
import re
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from launchrail_runner.containment import hosts
from launchrail_runner.containment.environment import LOOPBACK_NAMES
from launchrail_runner.containment.hosts import Address, HostPolicy

CONNECT_SECONDS = 30
HEAD_SECONDS = 60
MAX_HEAD_BYTES = 64 * 1024
MAX_CONNECTIONS = 256  # per port; more wait their turn
MAX_RECORDED_HOSTS = 1000
CHUNK_BYTES = 256 * 1024
HOP_HEADERS = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, explanation: str) -> None:
        body = f"Launchrail: {explanation}\n".encode()
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain; charset=utf-8\r\n"
        self.response = f"{head}Content-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body


@dataclass(frozen=True)
class Request:
    method: str
    host: str
    port: int
    path: str
    version: str
    headers: list[str]

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def head(self, upstream: SplitResult | None) -> bytes:
        """As sent on, to the server itself or to the company's proxy."""
        if self.method == "CONNECT":
            lines = [f"CONNECT {self.authority} HTTP/1.1", f"Host: {self.authority}"]
        else:
            host = self.authority.removesuffix(":80")
            target = f"http://{host}{self.path}" if upstream else self.path
            lines = [f"{self.method} {target} {self.version}", f"Host: {host}", "Connection: close"]
            lines += self.headers
        if upstream and upstream.username:
            login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
            lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
        return "\r\n".join([*lines, "", ""]).encode("latin-1")


async def resolve(host: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ipaddress.ip_address(entry[4][0]) for entry in found))


@dataclass
class Proxy:
    policy: HostPolicy
    used: set[str]
    blocked: set[str]
    ca_file: Path | None = None
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)
    resolve: Callable[[str], Awaitable[list[Address]]] = resolve
    is_public: Callable[[Address], bool] = hosts.is_public

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            request = parse_request(await _read_head(reader))
            upstream = self._upstream(request)
            far_reader, far_writer = await self._connect(request, upstream)
        except Refusal as refusal:
            writer.write(refusal.response)
            await _hang_up(reader, writer)
            return
        with closing(far_writer):
            if request.method != "CONNECT":
                far_writer.write(request.head(upstream))
                await _exchange((reader, writer), (far_reader, far_writer))
                return
            if upstream:
                far_writer.write(request.head(upstream))  # its answer is the client's answer
            else:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            if not upstream or await _tunnel_granted(far_reader, writer):
                await _splice((reader, writer), (far_reader, far_writer))

    def _upstream(self, request: Request) -> SplitResult | None:
        def setting(name: str) -> str:
            return self.environ.get(name) or self.environ.get(name.upper(), "")

        url = setting("https_proxy" if request.method == "CONNECT" else "http_proxy")
        if not url or hosts.bypasses_proxy(setting("no_proxy"), request.host, request.port):
            return None
        with suppress(ValueError):
            upstream = urlsplit(url if "://" in url else f"http://{url}")
            if upstream.scheme in ("http", "https") and upstream.hostname and upstream.port != 0:
                return upstream
        raise Refusal(HTTPStatus.BAD_GATEWAY, "the runner's proxy variable must read http://HOST:PORT.")

    async def _connect(self, request: Request, upstream: SplitResult | None) -> Streams:
        if not self.policy.lists(request.host, request.port):
            raise self._block(
                request.host,
                f"{request.host} is not an allowed host. To allow it, add this to .github/agent.yml "
                f'on the default branch:\nnetwork: {{allow: ["{request.host}"]}}',
            )
        try:
            addresses = await self._checked_addresses(request.host, behind_proxy=upstream is not None)
            streams = await (self._dial_upstream(upstream) if upstream else _dial(addresses, request.port))
        except OSError as error:
            where = "the runner's proxy" if upstream else request.authority
            reason = str(error) or "no answer in time"
            raise Refusal(HTTPStatus.BAD_GATEWAY, f"could not reach {where}: {reason}") from error
        _record(self.used, request.host)
        return streams

    async def _checked_addresses(self, host: str, *, behind_proxy: bool) -> list[Address]:
        try:
            literal = hosts.literal_address(host)
            addresses = [literal] if literal else await self.resolve(host)
        except OSError:
            if behind_proxy:  # in many companies only the proxy can resolve public names
                return []
            raise
        for address in addresses:
            if not self.is_public(address) and not self.policy.admits_private(address):
                raise self._block(
                    host,
                    f"{host} is at {address}, which is not a public address. The operator can allow it "
                    f'in config.yml:\nrunner: {{containment: {{private_addresses: ["{address}"]}}}}',
                )
        return addresses

    async def _dial_upstream(self, upstream: SplitResult) -> Streams:
        tls = ssl.create_default_context() if upstream.scheme == "https" else None
        if tls and self.ca_file:
            tls.load_verify_locations(self.ca_file)
        async with asyncio.timeout(CONNECT_SECONDS):
            return await asyncio.open_connection(
                upstream.hostname, upstream.port or (443 if tls else 80), ssl=tls
            )

    def _block(self, host: str, explanation: str) -> Refusal:
        _record(self.blocked, host)
        return Refusal(HTTPStatus.FORBIDDEN, explanation)


def parse_request(head: bytes) -> Request:
    first, *headers = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    line = re.fullmatch(r"([A-Z-]+) ([!-~\x80-\xff]+) (HTTP/1\.[01])", first)
    if line and all(re.fullmatch(r"[!-9;-~]+:[^\r\n\0]*", header) for header in headers):
        method, target, version = line.groups()
        with suppress(ValueError):
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            host = hosts.canonical(url.hostname or "")
            if hosts.is_host(host) and (url.port if method == "CONNECT" else url.scheme == "http"):
                path = (url.path or "/") + (f"?{url.query}" if url.query else "")
                return Request(method, host, url.port or 80, path, version, _end_to_end(headers))
    raise Refusal(HTTPStatus.BAD_REQUEST, "this proxy takes `CONNECT HOST:PORT`, or an http:// URL.")


def proxy_environment(port: int) -> dict[str, str]:
    url = f"http://127.0.0.1:{port}"
    java = " ".join(f"-D{kind}.proxyHost=127.0.0.1 -D{kind}.proxyPort={port}" for kind in ("http", "https"))
    return {
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url),
        **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), url),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), LOOPBACK_NAMES),
        "NODE_USE_ENV_PROXY": "1",
        # Java reads no proxy variable, and Maven's resolver reads these properties only when told to.
        "MAVEN_OPTS": f"{java} -Daether.connector.http.useSystemProperties=true",
        "GRADLE_OPTS": java,
    }


async def forward(host: str, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async with asyncio.timeout(CONNECT_SECONDS):
        far_reader, far_writer = await asyncio.open_connection(host, port)
    with closing(far_writer):
        await _splice((reader, writer), (far_reader, far_writer))


@contextmanager
def serving(listener: socket.socket, handler: Handler) -> Iterator[None]:
    """Owns the listener. When the block ends, so does every connection."""
    loop = asyncio.get_running_loop()
    tasks: set[asyncio.Task[None]] = set()

    async def converse(connection: socket.socket) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            reader, writer = await asyncio.open_connection(sock=connection, limit=MAX_HEAD_BYTES)
            with closing(writer):
                await handler(reader, writer)

    def finished(task: asyncio.Task[None]) -> None:
        tasks.discard(task)
        if listener.fileno() >= 0:
            loop.add_reader(listener, accept)

    def accept() -> None:
        with suppress(OSError):
            task = loop.create_task(converse(listener.accept()[0]))
            tasks.add(task)
            task.add_done_callback(finished)
        if len(tasks) >= MAX_CONNECTIONS:
            loop.remove_reader(listener)

    with listener:
        listener.setblocking(False)
        loop.add_reader(listener, accept)
        try:
            yield
        finally:
            loop.remove_reader(listener)
            for task in tasks:
                task.cancel()


def _record(seen: set[str], host: str) -> None:
    if len(seen) < MAX_RECORDED_HOSTS:
        seen.add(host)


def _end_to_end(headers: Sequence[str]) -> list[str]:
    return [header for header in headers if header.partition(":")[0].lower() not in HOP_HEADERS]


async def _read_head(reader: asyncio.StreamReader) -> bytes:
    try:
        async with asyncio.timeout(HEAD_SECONDS):
            return await reader.readuntil(b"\r\n\r\n")
    except asyncio.LimitOverrunError:
        status = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
        raise Refusal(status, f"a request's headers may take {MAX_HEAD_BYTES} bytes at most.") from None


async def _dial(addresses: Sequence[Address], port: int) -> Streams:
    """Connects to the addresses that were checked: a second look-up could give another answer."""
    failure = OSError("it has no address")
    for address in sorted(addresses, key=lambda address: address.version):
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return await asyncio.open_connection(str(address), port)
        except OSError as error:
            failure = error
    raise failure


async def _hang_up(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Closing with a request's body unread would reset the connection, and the answer be lost."""
    writer.write_eof()
    async with asyncio.timeout(CONNECT_SECONDS):
        while await reader.read(CHUNK_BYTES):
            pass


async def _tunnel_granted(far_reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
    answer = await far_reader.readuntil(b"\r\n\r\n")
    if re.match(rb"HTTP/1\.[01] 2", answer):
        writer.write(answer)
        return True
    status = answer.partition(b"\r\n")[0].decode("latin-1")
    writer.write(Refusal(HTTPStatus.BAD_GATEWAY, f"the runner's proxy answered {status}").response)
    return False


async def _exchange(near: Streams, far: Streams) -> None:
    """One plain request. The reply says `close`, or the client would send its next here, for any host."""
    sending = asyncio.create_task(_pump(near[0], far[1]))
    try:
        while re.match(rb"HTTP/1\.[01] 1", head := await far[0].readuntil(b"\r\n\r\n")):
            near[1].write(head)
        status, *headers = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
        near[1].write(
            "\r\n".join([status, *_end_to_end(headers), "Connection: close", "", ""]).encode("latin-1")
        )
        await _pump(far[0], near[1])
    finally:
        sending.cancel()


async def _splice(near: Streams, far: Streams) -> None:
    await asyncio.gather(_pump(near[0], far[1]), _pump(far[0], near[1]))


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while chunk := await reader.read(CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
    except OSError:
        writer.close()
