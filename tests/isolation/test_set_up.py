"""What set-up gets that the agent does not, and which hosts each may reach. Every server is on loopback."""

from contextlib import ExitStack
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from tests.support import sandboxes
from tests.support.machines import BRANCH, Site, linux_only, need_sandbox, script, serving
from tests.support.puppets import Turn
from tests.support.shop import GOOD, VERIFY, shop_files

pytestmark = linux_only
SET_UP = f"setup: '{script('prepare.py')}'\n"

FETCH = """
import urllib.error, urllib.request
def fetch(url):
    try:
        return urllib.request.urlopen(url).read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.read().decode()
"""


@pytest.mark.long
def test_set_up_alone_gets_the_secrets_and_copied_files_are_never_committed(rail):
    secret, dotenv = "registry-" + "pass-0451", rail.folder / "dotenv"
    dotenv.write_text("MODE=test\n")
    files = shop_files(SET_UP, verify=script("check.py")) | {
        "prepare.py": "import os\nprint('signing in with', os.environ['REGISTRY'])\n",
        "check.py": "import os\nassert 'REGISTRY' not in os.environ and os.path.exists('.env')\n",
    }
    given = {"setup_secrets": {"REGISTRY": secret}, "copy_files": {".env": str(dotenv)}}
    repo = rail.start(files=files, settings={"runner": {"repositories": {"Acme/*": given}}})
    meddle = "found = open('.env').read(); open('.env', 'a').write('X=1'); os.system('git add -f .env')"
    rail.ask("/agent add a discount", Turn(GOOD.writes, run=meddle))

    rail.draft()

    assert rail.conclusions(BRANCH)["agent/verify"] == "success"
    assert "signing in with" in rail.log() and secret not in rail.log()
    assert all(secret not in call.env.values() for call in rail.agents.calls)
    assert rail.agents.calls[0].found == dotenv.read_text() == "MODE=test\n"
    assert repo.git("diff", "--name-only", "main", BRANCH).split() == ["shop.py"]


@pytest.mark.long
def test_hosts_are_learnt_from_the_default_branch_and_a_blocked_one_is_reported_with_its_line(rail):
    need_sandbox(rail)
    with ExitStack() as stack:
        sites = [stack.enter_context(serving(Site, f"127.0.0.{last}")) for last in (2, 3, 4, 5)]
        learnt, allowed, other, from_change = ("http://{}:{}/".format(*site.server_address) for site in sites)
        prepare = f"{FETCH}\nassert fetch({learnt!r}) == 'ok'\n"
        files = shop_files(SET_UP + "network: {allow: [127.0.0.3]}") | {"prepare.py": prepare}
        loopback = {"runner": {"containment": {"private_addresses": ["127.0.0.0/29"]}}}
        repo = rail.start(files=files, settings=loopback)
        changes = GOOD.writes | {"prepare.py": f"{prepare}fetch({from_change!r})\n"}
        look = f"{FETCH}\nfound = [fetch(url) for url in {[learnt, allowed, other]}]"
        issue = rail.ask("/agent add a discount", Turn(changes, run=look))

        rail.draft()

    *reached, refusal = rail.agents.calls[0].found
    assert reached == ["ok", "ok"] and 'network: {allow: ["127.0.0.4"]}' in refusal
    assert sites[2].seen == sites[3].seen == []
    assert "network: {allow: [127.0.0.4, 127.0.0.5]}" in rail.status(issue, "127.0.0.5")
    assert "127.0.0.5" in repo.checks(BRANCH)["agent/verify"].summary


@pytest.mark.long
def test_an_agent_reaches_the_registry_that_set_up_never_needed_and_no_other_kinds(rail, monkeypatch):
    need_sandbox(rail)
    with serving(Site, "127.0.0.2") as ours, serving(Site, "127.0.0.3") as other:
        urls = ["http://{}:{}/".format(*site.server_address) for site in (ours, other)]
        monkeypatch.setenv("PIP_INDEX_URL", urls[0])
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", urls[1])
        rail.start(files=shop_files('setup: ""\n') | {"requirements.txt": ""})
        look = f"{FETCH}\nfound = [fetch(url) for url in {urls}]"

        held = rail.reply(rail.ask("/agent add a discount", Turn(reply="[NEED_HELP] No npm.", run=look)))

    assert rail.agents.calls[0].found[0] == "ok" and other.seen == []
    assert "network: {allow: [127.0.0.3]}" in held


@pytest.mark.long
def test_set_up_uses_the_operators_mirror_on_a_private_address_with_no_setting(rail, monkeypatch):
    need_sandbox(rail)
    with serving(Site, "127.0.0.2") as mirror:
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.2:{mirror.server_port}/simple")
        prepare = f"{FETCH}\nimport os\nassert fetch(os.environ['PIP_INDEX_URL']) == 'ok'\n"
        rail.start(files=shop_files(SET_UP) | {"prepare.py": prepare})
        rail.ask("/agent add a discount", GOOD)

        rail.draft()

    assert rail.conclusions(BRANCH)["agent/verify"] == "success" and "/simple" in mirror.seen


@pytest.mark.long
def test_agent_and_verify_get_the_toolchain_that_the_repository_pins(rail, monkeypatch, tmp_path):
    need_sandbox(rail)
    for version in ("98", "99"):
        sandboxes.script(tmp_path / f"nvm/versions/node/v{version}/bin/node", f"echo {version}")
    monkeypatch.setenv("NVM_DIR", str(tmp_path / "nvm"))
    rail.start(files=shop_files(verify=f"node | cmp .nvmrc - && {VERIFY}") | {".nvmrc": "98\n"})
    rail.ask("/agent add a discount", Turn(GOOD.writes, run="found = os.popen('node').read()"))

    rail.draft()

    assert rail.agents.calls[0].found == "98\n"
    assert rail.conclusions(BRANCH)["agent/verify"] == "success"


def with_submodule(rail, *, private, verify=None, setup="mkdir .venv", nested=False):
    declared = '[submodule "lib"]\n\tpath = lib\n\turl = ../{}.git\n'.format
    library = rail.github.create_repository("acme/library", files={"lib.py": "RATE = 9\n"}, private=private)
    if nested:
        files = {".gitmodules": declared("library")}
        library = link_to(library, rail.github.create_repository("acme/outer", files=files, private=False))
    site = urlsplit(rail.github.web_url)
    files = shop_files(f"setup: {setup}\n", verify=verify or script("lib/lib.py")) | {
        ".gitmodules": declared("outer" if nested else "library")
    }
    repo = rail.start(
        files=files, settings={"runner": {"containment": {"forwards": {site.port: site.netloc}}}}
    )
    return link_to(library, repo)


def link_to(library, repo):
    link = (
        "commit refs/unsaved\nmark :1\ncommitter maintainer <maintainer@example.com> 1700000000 +0000\n"
        f"data 0\nfrom {repo.resolve('main')}\nM 160000 {library.resolve('main')} lib\n\nget-mark :1\n"
    )
    commit = repo.store.text("fast-import", "--quiet", "--force", stdin=link.encode())
    repo.move_ref("maintainer", "refs/heads/main", commit)
    return repo


@pytest.mark.long
def test_a_public_submodule_is_there_for_agent_and_verify_and_an_edit_to_it_holds(rail):
    repo = with_submodule(rail, private=False)
    edit = Turn(GOOD.writes | {"lib/lib.py": "RATE = 8\n"}, run="found = os.listdir('lib')")
    issue = rail.ask("/agent add a discount", edit, Turn({"lib/lib.py": "RATE = 9\n"}))

    assert "cannot deliver changes to submodules" in rail.reply(issue)

    issue.comment("maintainer", "/agent leave the library alone")
    rail.draft()
    assert ".git" in rail.agents.calls[0].found
    assert rail.conclusions(BRANCH)["agent/verify"] == "success"
    assert repo.git("diff", "--name-only", "main", BRANCH).split() == ["shop.py"]
    assert rail.log().count("$ mkdir .venv") == 1


@pytest.mark.long
def test_what_set_up_builds_inside_a_submodule_is_built_in_each_checkout(rail):
    with_submodule(rail, private=False, setup="mkdir lib/built", verify="ls lib/built lib/lib.py")
    rail.ask("/agent add a discount", GOOD)

    assert rail.conclusions(rail.draft().head_sha)["agent/verify"] == "success"


@pytest.mark.long
@pytest.mark.parametrize(
    ("nested", "note"),
    [
        (False, "The submodule lib cannot be fetched without a login, so it was left empty."),
        (True, "A submodule inside lib cannot be fetched without a login, so lib is incomplete."),
    ],
    ids=["direct", "nested"],
)
def test_work_goes_on_without_a_private_submodule_and_the_check_says_so(rail, nested, note):
    repo = with_submodule(rail, private=True, verify=VERIFY, nested=nested)
    rail.ask("/agent add a discount", GOOD)
    rail.draft()

    verify = repo.checks(BRANCH)["agent/verify"]
    assert verify.conclusion == "success"
    assert note in verify.summary
    assert nested or rail.log().count("$ mkdir .venv") == 1


@pytest.mark.long
def test_a_set_up_that_lacked_a_submodule_does_not_serve_once_it_is_there(rail):
    with_submodule(rail, private=True, setup="mkdir .venv && cp -r lib .venv", verify="ls .venv/lib/lib.py")
    rail.ask("/agent add a discount", replace(GOOD, pause=True))
    call = rail.agents.wait_for("code")
    rail.github.repositories[0].private = False
    call.finish()

    assert rail.conclusions(rail.draft().head_sha)["agent/verify"] == "success"


@pytest.mark.long
def test_agent_and_verify_see_the_tags_and_the_origins_branch(rail):
    asks = "git describe --tags && git merge-base origin/main HEAD"
    repo = rail.start(files=shop_files(verify=asks))
    repo.git("tag", "v1.0", "main")
    rail.ask("/agent add a discount", Turn(GOOD.writes, run=f"found = os.popen({asks!r}).read()"))
    rail.draft()

    assert rail.agents.calls[0].found.split() == ["v1.0", repo.resolve("main")]
    assert rail.conclusions(BRANCH)["agent/verify"] == "success" and not rail.mission().kept
