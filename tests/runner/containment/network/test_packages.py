"""The mirror is a server of the test's own, on loopback."""

import base64
import hashlib
import io
import json
import os
import ssl
import sys
import tarfile
import zipfile
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from types import SimpleNamespace

import pytest

from launchrail_runner.containment.network.hosts import HostPolicy
from launchrail_runner.containment.network.http import Refusal
from launchrail_runner.containment.network.packages.certificates import certificate_for
from launchrail_runner.containment.network.packages.mirror import basic, mirror_at
from launchrail_runner.containment.network.packages.mirrors import find_mirrors
from launchrail_runner.containment.network.packages.tool_settings import read_tool_settings
from launchrail_runner.containment.network.proxy import Proxy
from tests.support.machines import serving
from tests.support.sandboxes import contain, linux_only, output, python, script, spec_in, write
from tests.support.tools import installed, program

pytestmark = linux_only

SECRET = "not-for-jobs"
LOGINS = (basic("me", SECRET), f"Bearer {SECRET}", SECRET)
ASK = """
import sys, urllib.error, urllib.request
for method, url in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        print(urllib.request.urlopen(urllib.request.Request(url, method=method)).status)
    except urllib.error.HTTPError as error:
        print(error.code)
"""


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        let_in = self.server.open or self.headers["Authorization"] in LOGINS
        body = self.server.files.get(self.path, b"") if let_in else b""
        self.send_response(200 if body else 404 if let_in else 401)
        self.send_header("Content-Type", "text/html" if body.startswith(b"<") else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_PUT = do_GET

    def log_message(self, *_):
        pass


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (entry := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def packages(url):
    """One package, `fee`, for each tool."""
    wheel, info = "/py/files/fee-1.0-py3-none-any.whl", "fee-1.0.dist-info"
    node = {"name": "fee", "version": "1.0.0"}
    crate = tarred(
        {"fee-1.0.0/Cargo.toml": '[package]\nname="fee"\nversion="1.0.0"', "fee-1.0.0/src/lib.rs": ""}
    )
    listed = {"name": "fee", "vers": "1.0.0", "deps": [], "features": {}}
    files = {
        "/py/simple/fee/": f'<a href="{url}{wheel}">{os.path.basename(wheel)}</a>'.encode(),
        wheel: zipped(
            {
                "fee.py": "",
                f"{info}/METADATA": "Metadata-Version: 2.1\nName: fee\nVersion: 1.0\n",
                f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                f"{info}/RECORD": "",
            }
        ),
        "/npm/fee": {
            "name": "fee",
            "dist-tags": {"latest": "1.0.0"},
            "versions": {"1.0.0": node | {"dist": {"tarball": f"{url}/npm/fee/-/fee-1.0.0.tgz"}}},
        },
        "/npm/fee/-/fee-1.0.0.tgz": tarred({"package/package.json": json.dumps(node)}),
        "/go/shop.test/fee/@v/v1.0.0.info": {"Version": "v1.0.0"},
        "/go/shop.test/fee/@v/v1.0.0.mod": b"module shop.test/fee\n",
        "/go/shop.test/fee/@v/v1.0.0.zip": zipped({"shop.test/fee@v1.0.0/go.mod": "module shop.test/fee\n"}),
        "/cargo/index/config.json": {"dl": f"{url}/cargo/crates", "auth-required": True},
        "/cargo/index/3/f/fee": listed | {"cksum": hashlib.sha256(crate).hexdigest()},
        "/cargo/crates/fee/1.0.0/download": crate,
        "/admin/token": b"another secret",
    }
    return {path: it if isinstance(it, bytes) else json.dumps(it).encode() for path, it in files.items()}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if (
            name.upper().startswith(("PIP_", "UV_", "NPM_", "GO", "CARGO_", "COREPACK_", "YARN_", "XDG_"))
            or "PROXY" in name.upper()
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "operator"))
    return tmp_path / "operator"


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def start(scheme, host="127.0.0.2"):  # NO_PROXY in a job names 127.0.0.1
            server = stack.enter_context(serving(Mirror, host))
            server.url, server.open = f"{scheme}://{host}:{server.server_port}", False
            server.files, server.settings = packages(server.url), {}
            if scheme == "https":
                server.settings["ca_file"], certificate = certificate_for([host], tmp_path / "company")
                (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            return server

        yield start


def configure(home, url):
    with_login, place = url.replace("://", f"://me:{SECRET}@"), url.partition(":")[2]
    write(home / ".config/pip/pip.conf", f"[global]\nindex-url = {with_login}/py/simple")
    write(home / ".config/uv/uv.toml", f'[[index]]\nurl = "{with_login}/py/simple"\ndefault = true')
    write(home / ".npmrc", f"registry={url}/npm/\n{place}/npm/:_authToken={SECRET}")
    write(
        home / ".cargo/config.toml",
        f'[source.crates-io]\nreplace-with = "acme"\n[registries.acme]\nindex = "sparse+{url}/cargo/index/"',
    )
    write(home / ".cargo/credentials.toml", f'[registries.acme]\ntoken = "{SECRET}"')


@pytest.mark.long
async def test_each_tool_installs_from_the_operators_mirror_and_never_sees_the_login(start, home, tmp_path):
    configure(home, (mirror := start("https")).url)
    for_go = start("http", "127.0.0.1").url.replace(
        "://", f"://me:{SECRET}@"
    )  # it proxies nothing on loopback
    write(home / ".config/go/env", f"GOPROXY={for_go}/go\nGOSUMDB=off")
    spec = spec_in(tmp_path, any_public_host=True, readable=[installed("bin"), installed("installers")])
    write(spec.workdir / "Cargo.toml", '[package]\nname="shop"\nversion="1.0.0"\n[dependencies]\nfee="1"')
    write(spec.workdir / "src/lib.rs", "")
    write(spec.workdir / "package.json", "{}")
    commands = {
        f"{sys.executable} -m pip download --disable-pip-version-check fee": "fee-1.0-py3-none-any.whl",
        f"{installed('bin/uv')} pip install --python {sys.executable} --target uv fee": "uv/fee.py",
        f"{program('npm')} install --fetch-retries=0 --no-audit fee": "node_modules/fee/package.json",
        f"GOFLAGS=-modcacherw {program('go')} mod download shop.test/fee@v1.0.0": "~/go/pkg/mod/shop.test/fee*",
    }
    if tuple(map(int, os.popen(f"{program('cargo')} -V").read().split()[1].split(".")[:2])) >= (1, 74):
        commands["cargo fetch"] = "~/.cargo/registry/cache/*/fee-1.0.0.crate"  # older ones send no token
    async with contain("sandbox", tmp_path / "state", **mirror.settings).open(spec) as sandbox:
        for command, made in commands.items():
            await output(sandbox, f"{command} && ls {made}")
        seen = await output(sandbox, "env")
    seen += "".join(
        it.read_text("latin-1") for it in [*spec.home.rglob("*"), *spec.workdir.rglob("*")] if it.is_file()
    )
    assert SECRET not in seen and LOGINS[0] not in seen


@pytest.mark.parametrize(
    ("mode", "scheme", "host"),
    [
        ("sandbox", "http", "127.0.0.2"),
        ("sandbox", "http", "127.0.0.1"),
        ("sandbox", "https", "127.0.0.1"),
        ("process", "https", "127.0.0.2"),
    ],
)
async def test_the_login_is_lent_for_downloads_alone(start, home, tmp_path, mode, scheme, host):
    configure(home, url := (mirror := start(scheme, host)).url)
    asked = ["GET", f"{url}/npm/fee", "PUT", f"{url}/npm/fee", "GET", f"{url}/admin/token"]
    containment = contain(mode, tmp_path / "state", **mirror.settings)
    async with containment.open(spec_in(tmp_path, any_public_host=True)) as sandbox:
        assert (await output(sandbox, python(ASK, *asked))).split() == ["200", "401", "401"]


async def test_only_the_operators_settings_open_an_address_and_only_its_port(start, tmp_path, monkeypatch):
    ours, theirs = start("http"), start("http")
    ours.open = theirs.open = True
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", f"{ours.url}/npm/")
    spec = spec_in(tmp_path, allowed_hosts=["127.0.0.2"], env={"PIP_INDEX_URL": theirs.url})
    configure(spec.workdir, theirs.url)
    monkeypatch.chdir(spec.workdir)
    monkeypatch.setenv("PIP_CONFIG_FILE", ".config/pip/pip.conf")
    asked = ["GET", f"{ours.url}/npm/fee", "GET", f"{theirs.url}/npm/fee"]
    async with contain("sandbox", tmp_path / "state").open(spec) as sandbox:
        assert (await output(sandbox, python(ASK, *asked))).split() == ["200", "403"]


async def test_without_the_sandbox_the_proxy_serves_its_own_job_alone(start, home, tmp_path):
    configure(home, url := start("http").url)
    async with contain("process", tmp_path / "state").open(spec_in(tmp_path)) as sandbox:
        address = (await output(sandbox, "echo $http_proxy")).partition("@")[2]
        stranger = {"http_proxy": f"http://{address}"}
        assert await output(sandbox, python(ASK, "GET", f"{url}/npm/fee"), env=stranger) == "407"


async def test_a_default_registry_that_dns_leads_to_a_private_address_is_admitted(tmp_path, monkeypatch):
    """Only the rule is asked. Nothing connects."""
    tools = script(tmp_path / "bin/npm", f"echo asked >> {tmp_path}/asked; echo https://usual.test/").parent
    monkeypatch.setenv("PATH", str(tools))
    table = {"usual.test": "10.0.0.7", "files.test": "10.0.0.7", "wiki.test": "10.0.0.8"}

    async def resolve(host):
        return [ip_address(table[host])]

    proxy = Proxy(HostPolicy(), set(), set(), mirrors=find_mirrors(tmp_path / "state"), resolve=resolve)
    assert not (tmp_path / "asked").exists()
    for host in ("usual.test", "files.test"):
        assert await proxy._checked_addresses(host, 443, behind_proxy=False)
    for host, port in (("wiki.test", 443), ("usual.test", 22)):
        with pytest.raises(Refusal):
            await proxy._checked_addresses(host, port, behind_proxy=False)
    assert (tmp_path / "asked").read_text() == "asked\n"


@pytest.mark.parametrize(
    ("kinds", "admitted"),
    [
        ([], []),
        (["npm"], ["npm.test", "yarn.test"]),
        (["python", "go"], ["index.test", "files.test", "go.test", "sums.test"]),
    ],
)
async def test_only_the_registries_of_a_jobs_kinds_are_open_to_it(kinds, admitted, tmp_path, monkeypatch):
    """Only the rule is asked. Nothing connects."""
    script(tmp_path / "bin/npm", "echo https://me:pass.word@npm.test/a.b")
    script(tmp_path / "bin/yarn", "echo https://yarn.test")
    script(tmp_path / "bin/python3", "echo https://index.test/simple files.test")
    script(tmp_path / "bin/go", "echo https://go.test,direct; echo sums.test")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    proxy = Proxy(HostPolicy(registries=kinds), set(), set(), mirrors=find_mirrors(tmp_path / "state"))
    asked = ["npm.test", "yarn.test", "index.test", "files.test", "go.test", "sums.test", "a.b", "direct"]

    assert [it for it in asked if await proxy._is_registry(SimpleNamespace(host=it, port=443))] == admitted


@pytest.mark.parametrize(
    ("kind", "path", "lent"),
    [
        ("python", "/team/files/fee-1.0%2Blocal.whl", True),
        ("python", "/team-b/simple/fee/", False),
        ("python", "/team/../api/token", False),
        ("python", "/team/%2e%2e/api/token", False),
        ("python", "/team/%252e%252e/api/token", False),
        ("python", "/team/..;/api/token", False),
        ("npm", "/team/simple/@acme%2ffee", True),
        ("npm", "/team/simple/@acme/fee/-/fee-1.0.0.tgz", True),
        ("npm", "/team/simple/-/npm/v1/tokens", False),
        ("npm", "/team/simple/auth/acme.tgz", False),
    ],
)
def test_which_paths_are_downloads(kind, path, lent):
    assert mirror_at("https://mirror.test/team/simple/", kind).serves(path) is lent


def test_logins_are_found_where_each_tool_keeps_them(home, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://a.test/simple")
    write(home / ".netrc", f"machine a.test login me password {SECRET}\ndefault login any password other")
    write(home / ".config/uv/uv.toml", '[[index]]\nname = "my-b"\nurl = "https://b.test/simple"')
    monkeypatch.setenv("UV_INDEX_MY_B_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_MY_B_PASSWORD", SECRET)
    monkeypatch.setenv("TOKEN", SECRET)
    write(
        home / ".npmrc",
        "@c:registry=https://c.test/npm\n//c.test/:_authToken=${TOKEN}\n//other.test/:_authToken=other\n"
        f"registry=https://d.test\n//d.test/:username=me\n//d.test/:_password={base64.b64encode(SECRET.encode()).decode()}",
    )
    monkeypatch.setenv("GOPROXY", "https://e.test,direct")
    monkeypatch.setenv("CARGO_REGISTRIES_F_INDEX", "sparse+https://f.test/")
    monkeypatch.setenv("CARGO_REGISTRIES_F_TOKEN", SECRET)
    write(home / ".config/pip/pip.conf", f"index-url = https://me:{SECRET}@broken.test")
    found = read_tool_settings()
    assert {each.host[0]: each.authorization for each in found.mirrors if each.host.endswith(".test")} == {
        **dict.fromkeys("abd", LOGINS[0]),
        "c": LOGINS[1],
        "e": None,
        "f": SECRET,
    }
    assert found.unreadable == ["pip"] and SECRET not in repr(found)


async def test_a_forks_code_is_lent_no_login(start, home, tmp_path):
    configure(home, url := (mirror := start("http")).url)
    containment = contain("sandbox", tmp_path / "state", **mirror.settings)
    async with containment.open(spec_in(tmp_path, any_public_host=True, untrusted=True)) as sandbox:
        assert (await output(sandbox, python(ASK, "GET", f"{url}/npm/fee"))).split() == ["401"]
