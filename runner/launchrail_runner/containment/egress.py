"""The HTTP proxy through which traffic leaves a sandbox. It runs outside, in the sandbox's owner."""

import asyncio
import ipaddress
import os
import re
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from launchrail_runner.containment import hosts
from launchrail_runner.containment.environment import LOOPBACK_NAMES
from launchrail_runner.containment.hosts import Address, HostPolicy
from launchrail_runner.containment.proxy_http import Refusal, Request, exchange, read_request
from launchrail_runner.containment.relay import CHUNK_BYTES, CONNECT_SECONDS, Streams, splice

MAX_RECORDED_HOSTS = 1000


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
            request = await read_request(reader)
            upstream = self._upstream(request)
            far_reader, far_writer = await self._connect(request, upstream)
        except Refusal as refusal:
            writer.write(refusal.response)
            await _hang_up(reader, writer)
            return
        with closing(far_writer):
            if request.method != "CONNECT":
                far_writer.write(request.head(upstream))
                await exchange(request, (reader, writer), (far_reader, far_writer))
                return
            if upstream:
                far_writer.write(request.head(upstream))
            else:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            if not upstream or await _tunnel_granted(far_reader, writer):
                await splice((reader, writer), (far_reader, far_writer))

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


def proxy_environment(port: int, base: Mapping[str, str]) -> dict[str, str]:
    url = f"http://127.0.0.1:{port}"
    java = " ".join(f"-D{kind}.proxyHost=127.0.0.1 -D{kind}.proxyPort={port}" for kind in ("http", "https"))
    return {
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url),
        **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), url),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), LOOPBACK_NAMES),
        "NODE_USE_ENV_PROXY": "1",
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
