"""As much of HTTP/1.1 as the egress proxy needs: one request a connection, strictly read."""

import asyncio
import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import SplitResult, unquote, urlsplit

from launchrail_runner.containment import hosts
from launchrail_runner.containment.relay import CHUNK_BYTES, MAX_HEAD_BYTES, Streams, pump

HEAD_SECONDS = 60
HOP_HEADERS = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")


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
    body_bytes: int | None  # None: sent in chunks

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


async def read_request(reader: asyncio.StreamReader) -> Request:
    try:
        async with asyncio.timeout(HEAD_SECONDS):
            return _parse(await reader.readuntil(b"\r\n\r\n"))
    except asyncio.LimitOverrunError:
        status = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
        raise Refusal(status, f"a request's headers may take {MAX_HEAD_BYTES} bytes at most.") from None


async def exchange(request: Request, near: Streams, far: Streams) -> None:
    """The reply says `close`, or the client would send its next request here, whatever the host."""
    sending = asyncio.create_task(_send_body(request, near[0], far[1]))
    try:
        while re.match(rb"HTTP/1\.[01] 1", head := await far[0].readuntil(b"\r\n\r\n")):
            near[1].write(head)
            await near[1].drain()
        status, *headers = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
        lines = [status, *_end_to_end(headers), "Connection: close", "", ""]
        near[1].write("\r\n".join(lines).encode("latin-1"))
        await pump(far[0], near[1])
    finally:
        sending.cancel()


def _parse(head: bytes) -> Request:
    first, *headers = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    line = re.fullmatch(r"([A-Z-]+) ([!-~\x80-\xff]+) (HTTP/1\.[01])", first)
    if line and all(re.fullmatch(r"[!-9;-~]+:[^\r\n\0]*", header) for header in headers):
        method, target, version = line.groups()
        with suppress(ValueError):
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            host = hosts.canonical(url.hostname or "")
            if hosts.is_host(host) and (url.port if method == "CONNECT" else url.scheme == "http"):
                path = (url.path or "/") + (f"?{url.query}" if url.query else "")
                return Request(
                    method, host, url.port or 80, path, version, _end_to_end(headers), _body_bytes(headers)
                )
    raise Refusal(HTTPStatus.BAD_REQUEST, "this proxy takes `CONNECT HOST:PORT`, or an http:// URL.")


def _end_to_end(headers: Sequence[str]) -> list[str]:
    return [header for header in headers if header.partition(":")[0].lower() not in HOP_HEADERS]


def _body_bytes(headers: Sequence[str]) -> int | None:
    fields = (header.lower().partition(":") for header in headers)
    match [
        (name, value.strip()) for name, _, value in fields if name in ("content-length", "transfer-encoding")
    ]:
        case []:
            return 0
        case [("transfer-encoding", "chunked")]:
            return None
        case [("content-length", length)] if re.fullmatch(r"[0-9]{1,18}", length):
            return int(length)
    raise Refusal(HTTPStatus.BAD_REQUEST, "a request needs one Content-Length, or chunked encoding alone.")


async def _send_body(request: Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Sends nothing past the body: a company's proxy would take it for a second, unchecked request."""
    with suppress(OSError, EOFError, asyncio.LimitOverrunError):
        if request.body_bytes is None:
            await _copy_chunks(reader, writer)
        else:
            await _copy(reader, writer, request.body_bytes)
        while await reader.read(CHUNK_BYTES):
            pass
    with suppress(OSError):
        if writer.can_write_eof():
            writer.write_eof()


async def _copy_chunks(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while line := re.match(rb"([0-9a-fA-F]{1,15})[;\r]", await reader.readuntil(b"\r\n")):
        size = int(line[1], 16)
        writer.write(b"%x\r\n" % size)
        await _copy(reader, writer, size)
        writer.write(b"\r\n")
        if size == 0:
            return
        await reader.readexactly(2)
    raise EOFError


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, size: int) -> None:
    while size:
        if not (chunk := await reader.read(min(size, CHUNK_BYTES))):
            raise EOFError
        size -= len(chunk)
        writer.write(chunk)
        await writer.drain()
