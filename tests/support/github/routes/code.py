"""The repository and its code: access, branches, rules, trees, files and diffs."""

import base64
import hashlib

from tests.support.github import payloads
from tests.support.github.errors import Json, Refusal, not_found
from tests.support.github.exchange import Reply
from tests.support.github.protection import Protection
from tests.support.github.routing import REPO, Call, Routes

READ = "contents=read"
MAX_INLINE_FILE_BYTES = 1024 * 1024
ENTRY_TYPES = {"blob": "file", "tree": "dir", "commit": "submodule"}

routes = Routes()


@routes.add("GET", REPO, "metadata=read")
def get_repository(call: Call) -> Json:
    content = payloads.repository(call.repo)
    if call.token.may("contents", "write"):  # GitHub shows merge settings only to those who can merge
        names = {
            "merge": "allow_merge_commit",
            "squash": "allow_squash_merge",
            "rebase": "allow_rebase_merge",
        }
        content |= {name: method in call.repo.merge_methods for method, name in names.items()}
    return content


@routes.add("GET", REPO + "/collaborators/{login}/permission", "metadata=read")
def get_permission(call: Call) -> Json:
    login = call.params["login"]
    if login.lower() not in call.world.users:
        raise Refusal(404, f"{login} is not a user")
    user = payloads.user(call.world, login)
    return {"permission": call.repo.permission(login), "role_name": call.repo.role(login), "user": user}


def branch(call: Call, name: str, commit: Json) -> Json:
    rules = call.repo.protections_of(name)
    classic = [rule for rule in rules if rule.classic]
    contexts = [context for rule in classic for context in rule.required_checks]
    required = {"contexts": contexts, "checks": [{"context": it, "app_id": None} for it in contexts]}
    protection = {"enabled": bool(classic), "required_status_checks": required}
    return {"name": name, "commit": commit, "protected": bool(rules), "protection": protection}


@routes.add("GET", REPO + "/branches/{name:path}", READ)
def get_branch(call: Call) -> Json:
    sha = call.repo.branches().get(call.params["name"])
    if not sha:
        raise Refusal(404, "Branch not found")
    return branch(call, call.params["name"], commit(call, sha))


def rules_of(call: Call, rule: Protection) -> list[Json]:
    kinds: dict[str, Json] = {"deletion": {}, "non_fast_forward": {}}  # a new ruleset starts with these
    if rule.pull_required:
        review = {
            "required_approving_review_count": rule.approvals,
            "allowed_merge_methods": call.repo.merge_methods,
        }
        kinds["pull_request"] = review
    if rule.required_checks:
        contexts = [{"context": name} for name in rule.required_checks]
        kinds["required_status_checks"] = {
            "required_status_checks": contexts,
            "strict_required_status_checks_policy": rule.strict,
        }
    if rule.signed:
        kinds["required_signatures"] = {}
    if rule.merge_queue:
        kinds["merge_queue"] = {"merge_method": call.repo.merge_methods[0].upper()}
    source = {"ruleset_source_type": "Repository", "ruleset_source": call.repo.name}
    source_id = {"ruleset_id": call.repo.protections.index(rule) + 1}
    return [
        {"type": kind, **source, **source_id} | ({"parameters": it} if it else {})
        for kind, it in kinds.items()
    ]


@routes.add("GET", REPO + "/rules/branches/{name:path}", "metadata=read")
def list_rules(call: Call) -> Reply:
    rulesets = [rule for rule in call.repo.protections_of(call.params["name"]) if not rule.classic]
    return call.page([it for rule in rulesets for it in rules_of(call, rule)], dict)


def commit(call: Call, sha: str) -> Json:
    return payloads.commit(call.repo, call.repo.store.commit(sha))


@routes.add("GET", REPO + "/git/commits/{sha}", READ)
def get_git_commit(call: Call) -> Json:
    if not call.repo.store.find(f"{call.params['sha']}^{{commit}}"):
        raise not_found()
    found = commit(call, call.params["sha"])
    return {"sha": found["sha"], "parents": found["parents"], **found["commit"]}


def entries(call: Call, tree: str, *flags: str) -> list[Json]:
    found = []
    for line in call.repo.store.run("ls-tree", "-z", "--long", *flags, tree).split(b"\0")[:-1]:
        facts, path = line.decode(errors="replace").split("\t", 1)
        mode, kind, sha, size = facts.split()
        entry: Json = {"path": path, "mode": mode, "type": kind, "sha": sha}
        found.append(entry | {"size": int(size)} if kind == "blob" else entry)
    return found


@routes.add("GET", REPO + "/git/trees/{ref:path}", READ)
def get_tree(call: Call) -> Json:
    tree = call.repo.store.find(f"{call.params['ref']}^{{tree}}")
    if not tree:
        raise not_found()
    flags = ("-r", "-t") if "recursive" in call.query else ()  # any value counts, even `false`
    return {"sha": tree, "tree": entries(call, tree, *flags), "truncated": False}


def blob(call: Call, content: bytes, extra: Json) -> Json | Reply:
    if call.accepts("raw"):
        return Reply(content, media_type="application/vnd.github.raw")
    sha = hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
    encoded = base64.encodebytes(content).decode()
    return {"sha": sha, "size": len(content), "encoding": "base64", "content": encoded} | extra


@routes.add("GET", REPO + "/contents/{path:path}", READ)
def get_contents(call: Call) -> Json | Reply | list[Json]:
    ref, path = call.query.get("ref", call.repo.default_branch), call.params["path"].strip("/")
    sha = call.repo.resolve(ref)
    if not sha:
        raise Refusal(404, f"No commit found for the ref {ref}")
    content = call.repo.store.blob(f"{sha}:{path}")
    if content is not None:
        too_large = {"encoding": "none", "content": ""} if len(content) > MAX_INLINE_FILE_BYTES else {}
        return blob(
            call, content, {"type": "file", "name": path.rsplit("/", 1)[-1], "path": path} | too_large
        )
    tree = call.repo.store.find(f"{sha}:{path}")
    if not tree:
        raise not_found()
    return [
        {
            "type": ENTRY_TYPES[it["type"]], "name": it["path"], "path": f"{path}/{it['path']}".lstrip("/"),
            "sha": it["sha"], "size": it.get("size", 0),
        }
        for it in entries(call, tree)
    ]  # fmt: skip


def diff(call: Call, base: str, head: str) -> Reply:
    content = call.repo.store.run("diff", f"{base}...{head}")
    return Reply(content, media_type="application/vnd.github.diff; charset=utf-8")


@routes.add("GET", REPO + "/compare/{range:path}", READ)
def compare(call: Call) -> Reply:
    repo = call.repo
    names = call.params["range"].partition("...")[::2]
    base, head = (repo.resolve(name.removeprefix(f"{repo.owner}:")) for name in names)
    if not base or not head:
        raise not_found()
    ancestor = repo.store.merge_base(base, head)
    if not ancestor:
        raise Refusal(404, f"No common ancestor between {names[0]} and {names[1]}.")
    if not call.accepts("diff"):
        ahead = int(repo.store.text("rev-list", "--count", f"{base}..{head}"))
        paths = repo.store.text("diff", "--name-only", "--no-renames", "-z", ancestor, head).split("\0")
        files = [{"filename": path} for path in paths if path][:300]
        return Reply({"merge_base_commit": {"sha": ancestor}, "ahead_by": ahead, "files": files})
    return diff(call, base, head)
