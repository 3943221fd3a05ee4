"""The HTTP proxy through which traffic leaves a sandbox. It runs outside, in the sandbox's owner."""

import asyncio
import hmac
import ipaddress
import os
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import h11

from launchrail_protocol.results import AT, UNREACHABLE
from launchrail_protocol.tls import client_context
from launchrail_runner.containment.environment import LOOPBACK_NAMES
from launchrail_runner.containment.network import hosts
from launchrail_runner.containment.network.hosts import Address, HostPolicy
from launchrail_runner.containment.network.http import Connection, Refusal, Request, exchange, read_request
from launchrail_runner.containment.network.packages.mirror import STAND_IN_TOKEN, PackageMirror, basic
from launchrail_runner.containment.network.packages.mirrors import PackageMirrors
from launchrail_runner.containment.network.relay import CONNECT_SECONDS, Streams, forward, splice

MAX_RECORDED_HOSTS = 1000
LOOKUP_SECONDS = 30  # for which one answer serves
ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


async def resolve(host: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ipaddress.ip_address(entry[4][0]) for entry in found))


@dataclass
class Proxy:
    policy: HostPolicy
    used: set[str]
    blocked: set[str]
    ca_file: Path | None = None
    mirrors: PackageMirrors = field(default_factory=PackageMirrors)
    password: str | None = None  # of the user `job`
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)
    resolve: Callable[[str], Awaitable[list[Address]]] = resolve
    is_public: Callable[[Address], bool] = hosts.is_public
    _lookups: dict[str, asyncio.Future[list[Address]]] = field(default_factory=dict, init=False)

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async with _answering((reader, writer)) as client:
            request = await read_request(client)
            expected = basic("job", self.password or "").encode()
            if self.password and not hmac.compare_digest(request.proxy_login, expected):
                raise Refusal(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, "this proxy is one job's own.")
            if not (self.policy.lists(request.host, request.port) or await self._is_registry(request)):
                raise self._block(
                    request.host,
                    f"{request.host} is not an allowed host. To allow it, add this to .github/agent.yml "
                    f'on the default branch:\nnetwork: {{allow: ["{request.host}"]}}',
                )
            if request.path:
                await self._pass_on(request, client, "http")
            elif self._scheme_with_login(request.host, request.port):
                writer.write(ESTABLISHED)
                await self.answer_for_mirror(request.host, request.port, reader, writer)
            else:
                far_reader, far_writer, said = await self._tunnel(request)
                with closing(far_writer):
                    writer.write(ESTABLISHED + said)
                    far_writer.write(client.http.trailing_data[0])
                    await splice((reader, writer), (far_reader, far_writer))

    async def _is_registry(self, request: Request) -> bool:
        """A set-up from a lockfile, or with no dependency yet, never shows the hosts that adding one needs."""
        kinds = self.policy.registries
        known = [*self.mirrors.named, *await asyncio.to_thread(self.mirrors.usual)] if kinds else []
        return any(it.kind in kinds and (it.host, it.port) == (request.host, request.port) for it in known)

    async def answer_for_mirror(
        self, host: str, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Serves a client that believes that it is talking to the mirror itself."""
        scheme = self._scheme_with_login(host, port)
        if scheme is None:
            await forward(host, port, reader, writer)
            return
        if scheme == "https":
            await writer.start_tls(self._as_mirror)
        async with _answering((reader, writer)) as client:
            await self._pass_on(await read_request(client, (host, port)), client, scheme)

    def _scheme_with_login(self, host: str, port: int) -> str | None:
        return next((each for each in ("https", "http") if self.mirrors.with_login(each, host, port)), None)

    async def _pass_on(self, request: Request, client: Connection, scheme: str) -> None:
        request, upstream = self._with_login(request, scheme), None
        if scheme == "https":
            reader, writer, _ = await self._tunnel(replace(request, method=b"CONNECT", path=None))
        else:
            upstream = self._upstream(request)
            reader, writer = await self._connect(request, upstream)
        with closing(writer):
            if scheme == "https":
                try:
                    await writer.start_tls(self._as_client, server_hostname=request.host)
                except OSError as error:
                    fix = "Name its authority in runner.containment.ca_file."
                    raise Refusal(HTTPStatus.BAD_GATEWAY, f"{request.host}: {error}. {fix}") from error
            server = Connection(h11.CLIENT, (reader, writer))
            await server.send(request.onward(upstream))
            await exchange(client, server)

    def _with_login(self, request: Request, scheme: str) -> Request:
        """The operator's login is lent for downloads alone. A job that brings its own keeps that."""
        headers = {name.lower(): value for name, value in request.headers}
        has_body = b"transfer-encoding" in headers or headers.get(b"content-length", b"0") != b"0"
        has_own = headers.get(b"authorization") not in (None, STAND_IN_TOKEN.encode())
        if request.method in (b"GET", b"HEAD") and not has_body and not has_own:
            for mirror in self.mirrors.with_login(scheme, request.host, request.port):
                if mirror.authorization and mirror.serves(request.path or ""):
                    return request.with_login(mirror.authorization)
        return request

    async def _tunnel(self, request: Request) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, bytes]:
        """Also what the far end has said already."""
        upstream = self._upstream(request)
        server = Connection(h11.CLIENT, await self._connect(request, upstream))
        try:
            if upstream:
                await server.send(request.onward(upstream))
                await self._require_tunnel(server, request.host)
        except BaseException:
            server.writer.close()
            raise
        return server.reader, server.writer, server.http.trailing_data[0]

    async def _require_tunnel(self, upstream: Connection, host: str) -> None:
        answer = await upstream.receive()
        if not isinstance(answer, h11.Response):
            raise EOFError
        if answer.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            said = f"{answer.status_code} {answer.reason.decode('latin-1')}"
            raise self._unreachable(host, f"the runner's proxy answered {said}")

    @cached_property
    def _as_mirror(self) -> ssl.SSLContext:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(str(self.mirrors.certificate))
        return tls

    @cached_property
    def _as_client(self) -> ssl.SSLContext:
        return client_context(self.ca_file)

    def _upstream(self, request: Request) -> SplitResult | None:
        def setting(name: str) -> str:
            return self.environ.get(name) or self.environ.get(name.upper(), "")

        url = setting("http_proxy" if request.path else "https_proxy")
        if self.mirrors.on_loopback.get(request.port) == request.host:
            return None
        if not url or hosts.bypasses_proxy(setting("no_proxy"), request.host, request.port):
            return None
        with suppress(ValueError):
            upstream = urlsplit(url if "://" in url else f"http://{url}")
            if upstream.scheme in ("http", "https") and upstream.hostname and upstream.port != 0:
                return upstream
        raise Refusal(HTTPStatus.BAD_GATEWAY, "the runner's proxy variable must read http://HOST:PORT.")

    async def _connect(self, request: Request, upstream: SplitResult | None) -> Streams:
        try:
            addresses = await self._checked_addresses(
                request.host, request.port, behind_proxy=upstream is not None
            )
            streams = await (self._dial_upstream(upstream) if upstream else _dial(addresses, request.port))
        except OSError as error:
            where = "the runner's proxy" if upstream else request.authority
            reason = str(error) or "no answer in time"
            raise self._unreachable(request.host, f"could not reach {where}: {reason}") from error
        _record(self.used, request.host)
        self.blocked.discard(request.host + UNREACHABLE)
        return streams

    async def _addresses(self, host: str) -> list[Address]:
        """Yarn connects anew for each package, and a name server drops such a flood of questions."""
        if literal := hosts.literal_address(host):
            return [literal]

        def forget(done: asyncio.Future[list[Address]]) -> None:
            failed = done.cancelled() or done.exception()
            done.get_loop().call_later(0 if failed else LOOKUP_SECONDS, self._lookups.pop, host)

        if host not in self._lookups:
            self._lookups[host] = asyncio.ensure_future(self.resolve(host))
            self._lookups[host].add_done_callback(forget)
        return await asyncio.shield(self._lookups[host])

    async def _checked_addresses(self, host: str, port: int, *, behind_proxy: bool) -> list[Address]:
        try:
            addresses = await self._addresses(host)
        except OSError:
            if behind_proxy:  # in many companies only the proxy can resolve public names
                return []
            raise
        named = self.mirrors.named
        for address in [] if any((it.host, it.port) == (host, port) for it in named) else addresses:
            if self.is_public(address) or self.policy.admits_private(address):
                continue
            own = hosts.unwrapped(address)
            may_be_a_mirror = not (own.is_loopback or own.is_link_local or own.is_unspecified)
            usual = await asyncio.to_thread(self.mirrors.usual) if may_be_a_mirror else []
            if not await self._is_one_of([*named, *usual], address, port):
                raise self._block(
                    f"{host}{AT}{own}",
                    f"{host} is at {address}, which is not a public address. The operator can allow it "
                    f'in config.yml:\nrunner: {{containment: {{private_addresses: ["{address}"]}}}}',
                )
        return addresses

    async def _is_one_of(self, servers: Sequence[PackageMirror], address: Address, port: int) -> bool:
        """A mirror often serves its files under a second name. A tunnel to either reaches the same."""
        for host in {each.host for each in servers if each.port == port}:
            with suppress(OSError):
                if address in await self._addresses(host):
                    return True
        return False

    async def _dial_upstream(self, upstream: SplitResult) -> Streams:
        tls = self._as_client if upstream.scheme == "https" else None
        async with asyncio.timeout(CONNECT_SECONDS):
            return await asyncio.open_connection(
                upstream.hostname, upstream.port or (443 if tls else 80), ssl=tls
            )

    def _block(self, host: str, explanation: str) -> Refusal:
        _record(self.blocked, host)
        return Refusal(HTTPStatus.FORBIDDEN, explanation)

    def _unreachable(self, host: str, explanation: str) -> Refusal:
        """It counts as used all the same, or the next set-up would be told that the host is not allowed."""
        _record(self.used, host)
        _record(self.blocked, host + UNREACHABLE)
        return Refusal(HTTPStatus.BAD_GATEWAY, explanation)


@asynccontextmanager
async def _answering(streams: Streams) -> AsyncIterator[Connection]:
    client = Connection(h11.SERVER, streams)
    with suppress(h11.ProtocolError):  # a message that breaks off is left unfinished, so that it shows
        try:
            yield client
        except Refusal as refusal:
            await client.refuse(refusal)


def proxy_variables(url: str) -> dict[str, str]:
    return {
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), LOOPBACK_NAMES),
        "NODE_USE_ENV_PROXY": "1",
    }


def proxy_environment(port: int, base: Mapping[str, str]) -> dict[str, str]:
    url = f"http://127.0.0.1:{port}"
    java = " ".join(f"-D{kind}.proxyHost=127.0.0.1 -D{kind}.proxyPort={port}" for kind in ("http", "https"))
    return {
        **proxy_variables(url),
        **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), url),
        # Java reads no proxy variable, and Maven's resolver reads these properties only when told to.
        "MAVEN_OPTS": f"{base.get('MAVEN_OPTS', '')} {java} -Daether.connector.http.useSystemProperties=true",
        "GRADLE_OPTS": f"{base.get('GRADLE_OPTS', '')} {java}",
    }


def _record(seen: set[str], host: str) -> None:
    if len(seen) < MAX_RECORDED_HOSTS:
        seen.add(host)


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
