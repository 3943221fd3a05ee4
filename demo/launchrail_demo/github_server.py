"""Just enough of GitHub, on loopback, for a mission to go from a comment to a draft.

It checks none of GitHub's rules. The stand-in that does is the tests', in `tests/support/github`.
"""

import base64
import gzip
import hmac
import itertools
import json
import logging
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import httpx
import jwt
import uvicorn
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from fastapi import APIRouter, Body, Depends, FastAPI, Header, HTTPException, Request, Response

from launchrail_bot.forge import GitService
from launchrail_demo.repository import BOT, MAINTAINER, Check, Comment, Json, Pull, Repository

APP_ID = 1
REPO = "/repos/acme/shop"
INSTALLATION = {"id": 1, "account": {"login": "acme"}}


class DemoGitHub:
    def __init__(self, repo: Repository, url: str) -> None:
        self.repo, self.url = repo, url
        self.webhook_secret, self.token = secrets.token_hex(20), secrets.token_hex(20)
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        self.private_key = self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        self.ids = itertools.count(1)
        self.unknown: list[str] = []  # requests that it has no answer for
        self.about = {
            "id": 1,
            "full_name": "acme/shop",
            "default_branch": "main",
            "html_url": f"{url}/acme/shop",
        }

    def ask(self, webhook_url: str, title: str, body: str, command: str) -> None:
        """The maintainer gives the command on a new issue."""
        comment = Comment(next(self.ids), MAINTAINER, command)
        self.repo.comments.append(comment)
        issue = {"number": 1, "title": title, "body": body, "user": {"login": MAINTAINER}, "comments": 0}
        event = {"action": "created", "installation": INSTALLATION, "repository": self.about, "issue": issue}
        content = json.dumps(event | {"comment": _comment(comment)}).encode()
        signature = hmac.digest(self.webhook_secret.encode(), content, "sha256").hex()
        headers = {
            "X-GitHub-Event": "issue_comment",
            "X-GitHub-Delivery": "1",
            "X-Hub-Signature-256": f"sha256={signature}",
        }
        httpx.post(webhook_url, content=content, headers=headers, trust_env=False, timeout=60)

    def authenticate(self, authorization: Annotated[str, Header()] = "") -> None:
        """Other users of this machine can reach loopback, and the runner executes what is in the repository."""
        given = authorization.partition(" ")[2].encode()
        token, login = self.token.encode(), base64.b64encode(f"x-access-token:{self.token}".encode())
        if secrets.compare_digest(given, token) or secrets.compare_digest(given, login):
            return
        with suppress(jwt.PyJWTError):
            jwt.decode(given, self._key.public_key(), ["RS256"])
            return
        raise HTTPException(401)


@contextmanager
def serving(repo: Repository) -> Iterator[DemoGitHub]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        github = DemoGitHub(repo, f"http://127.0.0.1:{listener.getsockname()[1]}")
        site = FastAPI(openapi_url=None, dependencies=[Depends(github.authenticate)])
        for routes in (_app_routes, _code_routes, _thread_routes, _check_routes):
            site.include_router(routes(github))

        @site.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH"], status_code=404)
        def unknown(request: Request) -> None:
            github.unknown.append(f"{request.method} {request.url.path}")

        config = uvicorn.Config(site, log_config=None, lifespan="off", ws="none", timeout_keep_alive=600)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield github
        finally:
            errors = logging.getLogger("uvicorn.error")
            errors.disabled = True  # it would print a traceback for each request that is cut short
            server.should_exit = server.force_exit = True
            thread.join()
            errors.disabled = False


def _app_routes(github: DemoGitHub) -> APIRouter:
    routes = APIRouter()
    fixed: dict[str, object] = {
        "/app": {"slug": BOT.removesuffix("[bot]"), "owner": {"login": "acme"}},
        "/app/installations": [INSTALLATION],
        "/app/hook/deliveries": [],
        "/installation/repositories": {"repositories": [github.about]},
        f"/users/{BOT}": {"login": BOT, "id": 2},
        REPO: github.about,
        f"{REPO}/collaborators/{MAINTAINER}/permission": {"permission": "write"},
    }

    def always(request: Request) -> object:
        return fixed[request.scope["path"]]

    for path in fixed:
        routes.add_api_route(path, always)

    @routes.post("/app/installations/1/access_tokens")
    def token() -> Json:
        return {"token": github.token, "expires_at": time.time() + 3600}

    return routes


def _code_routes(github: DemoGitHub) -> APIRouter:
    routes, repo = APIRouter(), github.repo

    @routes.get(REPO + "/branches/{name:path}")
    def branch(name: str) -> Json:
        if name not in repo.branches:
            raise HTTPException(404)
        return {"name": name, "commit": {"sha": repo.branches[name]}}

    @routes.get(REPO + "/git/trees/{commit}")
    def tree(commit: str) -> Json:
        rows = (line.split(maxsplit=3) for line in repo.lines("ls-tree", "-r", commit))
        return {"tree": [dict(zip(("mode", "type", "sha", "path"), row, strict=True)) for row in rows]}

    @routes.get(REPO + "/contents/{path:path}")
    def content(path: str, ref: str) -> Response:
        return Response(repo.git("cat-file", "blob", f"{ref}:{path}"))

    @routes.get("/acme/shop.git/info/refs")
    def advertise(service: GitService, git_protocol: Annotated[str, Header()] = "") -> Response:
        line = f"# service={service}\n"
        command = (service.removeprefix("git-"), "--stateless-rpc", "--advertise-refs", ".")
        body = f"{len(line) + 4:04x}{line}0000".encode() + repo.git(*command, protocol=git_protocol)
        return Response(body, media_type=f"application/x-{service}-advertisement")

    @routes.post("/acme/shop.git/{service}")
    def fetch_or_push(service: GitService, request: Request, body: Annotated[bytes, Body()]) -> Response:
        body = gzip.decompress(body) if request.headers.get("content-encoding") == "gzip" else body
        protocol = request.headers.get("git-protocol", "")
        result = repo.git(service.removeprefix("git-"), "--stateless-rpc", ".", stdin=body, protocol=protocol)
        repo.read_branches()
        return Response(result, media_type=f"application/x-{service}-result")

    return routes


def _thread_routes(github: DemoGitHub) -> APIRouter:
    routes, repo = APIRouter(prefix=REPO), github.repo

    def comment(number: int) -> Comment:
        return next(each for each in repo.comments if each.id == number)

    @routes.post("/issues/{thread}/comments")
    def add_comment(fields: Json) -> Json:
        added = Comment(next(github.ids), BOT, fields["body"])
        repo.comments.append(added)
        return _comment(added)

    @routes.patch("/issues/comments/{number}")
    def edit_comment(number: int, fields: Json) -> None:
        comment(number).body = fields["body"]

    @routes.post("/pulls")
    def open_pull(fields: Json) -> Json:
        repo.pull = Pull(2, fields["title"], fields["body"], fields["head"], fields["draft"])
        return get_pull()

    @routes.get("/pulls/2")
    def get_pull() -> Json:
        assert repo.pull
        head, base = (
            {"ref": ref, "sha": repo.branches[ref], "repo": github.about}
            for ref in (repo.pull.branch, "main")
        )
        return vars(repo.pull) | {"head": head, "base": base, "mergeable": True}

    @routes.post("/pulls/2/requested_reviewers")
    def request_review() -> None:
        pass

    return routes


def _check_routes(github: DemoGitHub) -> APIRouter:
    routes, runs = APIRouter(prefix=f"{REPO}/check-runs"), github.repo.check_runs

    @routes.post("")
    def create(fields: Json) -> Json:
        number = next(github.ids)
        runs[number] = Check(fields["name"], fields["head_sha"])
        return update(number, fields)

    @routes.patch("/{number}")
    def update(number: int, fields: Json) -> Json:
        run, output = runs[number], fields["output"]
        notes = (*run.annotations, *output.get("annotations", ()))
        runs[number] = Check(run.name, run.commit, fields.get("conclusion"), output["title"], notes)
        return {"id": number}

    @routes.get("/{number}/annotations")
    def annotations(number: int) -> tuple[Json, ...]:
        return runs[number].annotations

    return routes


def _comment(comment: Comment) -> Json:
    user = {"login": comment.author}
    return {"id": comment.id, "user": user, "body": comment.body, "created_at": time.time()}
