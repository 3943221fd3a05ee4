"""Git's smart HTTP. Fetches are git's own; pushes are applied here, so that refusing one needs no hook."""

import base64
import gzip
import io
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from tests.support.github.accounts import Token
from tests.support.github.errors import Refusal
from tests.support.github.exchange import Reply, Request
from tests.support.github.gitdir import GitError
from tests.support.github.protection import PushRefusal, push_refusal
from tests.support.github.repository import Repository
from tests.support.github.world import World

PATH = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)")
UPDATE = re.compile(r"([0-9a-f]{40}) ([0-9a-f]{40}) (refs/\S+)")
FLUSH = b"0000"
MAX_BAND_BYTES = 65_515
REFUSALS = {
    401: "Invalid username or token.",
    403: "Write access to repository not granted.",
    404: "Repository not found.",
}
Update = tuple[str, str, str]  # old, new, ref
_capabilities: dict[str, bytes] = {}  # version 2 advertises no refs, so every repository says the same


def packet(data: bytes) -> bytes:
    return b"%04x%s" % (len(data) + 4, data)


def serve(world: World, request: Request, raw: bytes) -> Reply:
    try:
        reply = exchange(world, request, raw)
        with world.lock:
            world.faults.after(request)
    except Refusal as refusal:
        reply = Reply(f"{refusal.message}\n".encode(), refusal.status, refusal.headers, "text/plain")
    with world.lock:
        request.status = reply.status
        world.git_requests.append(request)
        world.lock.notify_all()
    return reply


def exchange(world: World, request: Request, raw: bytes) -> Reply:
    name, tail = PATH.findall(request.path)[0]
    advertise = tail == "info/refs"
    service = request.query.get("service", "") if advertise else tail
    if service not in ("git-upload-pack", "git-receive-pack") or advertise != (request.method == "GET"):
        raise Refusal(403, "Only git's smart protocol is supported.")
    with world.lock:
        repo, token = admit(world, request, name, pushing=service == "git-receive-pack")
    protocol = request.headers.get("git-protocol", "") if service == "git-upload-pack" else ""
    command = (service.removeprefix("git-"), "--stateless-rpc", str(repo.store.path))
    if advertise:
        refs = _capabilities.get(protocol) or repo.store.run(
            *command, "--advertise-refs", env={"GIT_PROTOCOL": protocol}
        )
        if protocol == "version=2":
            _capabilities[protocol] = refs
        content = packet(f"# service={service}\n".encode()) + FLUSH + refs
        return Reply(content, media_type=f"application/x-{service}-advertisement")
    if request.headers.get("content-type") != f"application/x-{service}-request":
        raise Refusal(415, f"The Content-Type must be application/x-{service}-request.")
    if request.headers.get("content-encoding") == "gzip":
        raw = gzip.decompress(raw)
    if service == "git-receive-pack" and token:
        content = receive(repo, token, raw)
    else:
        content = repo.store.attempt(*command, stdin=raw, env={"GIT_PROTOCOL": protocol}).stdout
    return Reply(content, media_type=f"application/x-{service}-result")


def admit(world: World, request: Request, name: str, pushing: bool) -> tuple[Repository, Token | None]:
    repo, token = world.find_repository(name), token_of(world, request)
    request.installation = token.installation.id if token else None
    world.faults.before(request)
    if token and (early := token.too_new()):
        raise Refusal(early, REFUSALS[early])
    if not token:
        if "authorization" in request.headers or pushing or not repo or repo.private:
            challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'}
            raise Refusal(401, REFUSALS[401], headers=challenge)
        return repo, None
    if not repo or (repo.private and not token.reaches(repo.id)):
        raise Refusal(404, REFUSALS[404])
    allowed = token.reaches(repo.id) and token.may("contents", "write" if pushing else "read")
    if token.installation.suspended or (not allowed and (pushing or repo.private)):
        raise Refusal(403, REFUSALS[403])
    if pushing and repo.archived:
        raise Refusal(403, "This repository was archived so it is read-only.")
    return repo, token


def token_of(world: World, request: Request) -> Token | None:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    try:
        user, _, secret = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return None
    token = world.tokens.get(secret) if (scheme.lower(), user) == ("basic", "x-access-token") else None
    return token if token and token.expires_at > world.now() else None


def parse_push(raw: bytes) -> tuple[list[Update], list[str], bytes]:
    """The updates, the client's capabilities and the pack."""
    stream = io.BytesIO(raw)
    updates: list[Update] = []
    capabilities: list[str] = []
    while (size := stream.read(4)) != FLUSH:
        if not re.fullmatch(rb"[0-9a-f]{4}", size) or int(size, 16) <= 4:
            raise Refusal(400, "Bad packet line.")
        line, _, offered = stream.read(int(size, 16) - 4).decode(errors="replace").partition("\0")
        capabilities += offered.split()
        if match := UPDATE.fullmatch(line.strip()):
            updates.append((match[1], match[2], match[3]))
        elif not line.startswith("shallow "):
            raise Refusal(400, "Bad command.")
    return updates, capabilities, stream.read()


def receive(repo: Repository, token: Token, raw: bytes) -> bytes:
    updates, capabilities, pack = parse_push(raw)
    if not updates:  # the probe that opens a large push
        return b""
    objects = repo.store.path / "objects"
    # The objects of a refused push must not stay, or a check run could be made for its commit.
    with tempfile.TemporaryDirectory(dir=objects, prefix="incoming-") as folder:
        incoming = Path(folder)
        (incoming / "pack").mkdir()
        (incoming / "info").mkdir()
        (incoming / "info" / "alternates").write_bytes(b"..\n")
        quarantine = {"GIT_OBJECT_DIRECTORY": folder}
        if (
            pack
            and repo.store.attempt(
                "index-pack", "--stdin", "--fix-thin", stdin=pack, env=quarantine
            ).returncode
        ):
            failed = {ref: PushRefusal("unpacker error") for _, _, ref in updates}
            return report("index-pack failed", failed, capabilities)
        with repo.lock:
            outcomes = {
                ref: push_refusal(repo, token, ref, old, new, quarantine) for old, new, ref in updates
            }
            if "atomic" in capabilities and any(outcomes.values()):
                outcomes = {
                    ref: no or PushRefusal("atomic transaction failed") for ref, no in outcomes.items()
                }
            if not all(outcomes.values()):
                keep_packs(incoming / "pack", objects / "pack")
            for _, new, ref in updates:
                outcomes[ref] = outcomes[ref] or move(repo, token, ref, new)
    return report("ok", outcomes, capabilities)


def keep_packs(source: Path, target: Path) -> None:
    # The index comes last: it is what makes a pack visible.
    for file in sorted(source.iterdir(), key=lambda file: file.suffix == ".idx"):
        if not (target / file.name).exists():
            file.rename(target / file.name)


def move(repo: Repository, token: Token, ref: str, new: str) -> PushRefusal | None:
    try:
        repo.move_ref(token.installation.app.login, ref, new)
    except GitError as error:  # such as `agent/x` beside a branch named `agent`
        return PushRefusal("failed to update ref", f"error: {error}\n")
    return None


def report(unpacked: str, outcomes: Mapping[str, PushRefusal | None], capabilities: list[str]) -> bytes:
    lines = [f"unpack {unpacked}"]
    lines += [f"ng {ref} {no.reason}" if no else f"ok {ref}" for ref, no in outcomes.items()]
    status = b"".join(packet(f"{line}\n".encode()) for line in lines) + FLUSH
    if not {"report-status", "report-status-v2"} & set(capabilities):
        status = b""
    if "side-band-64k" not in capabilities:
        return status
    remarks = [packet(b"\2" + no.remarks.encode()) for no in outcomes.values() if no and no.remarks]
    bands = [packet(b"\1" + status[at : at + MAX_BAND_BYTES]) for at in range(0, len(status), MAX_BAND_BYTES)]
    return b"".join([*remarks, *bands, FLUSH])
