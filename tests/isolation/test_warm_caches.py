"""Real build tools, with one dependency from a registry on disk. What they compiled for the base is kept."""

import hashlib
import io
import json
import os
import subprocess
import tarfile
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler
from urllib.parse import urlsplit

import pytest

from tests.support.machines import linux_only, need_sandbox, serving
from tests.support.puppets import Turn
from tests.support.rail import until
from tests.support.tools import installed, program

pytestmark = [linux_only, pytest.mark.long]


def go():
    program("go")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("example.com/left@v1.0.0/left.go", "package left\nconst One = 1\n")
    files = {
        "proxy/example.com/left/@v/v1.0.0.mod": "module example.com/left\n",
        "proxy/example.com/left/@v/v1.0.0.zip": packed.getvalue(),
        "go.mod": "module shop\n\ngo 1.19\n\nrequire example.com/left v1.0.0\n",
        "shop.go": 'package shop\nimport "example.com/left"\nconst Fee = 5 * left.One\n',
        "shop_test.go": 'package shop\nimport "testing"\nfunc TestFee(t *testing.T) { if Fee != 5 { t.Fail() } }\n',
    }
    # The first names each package that it compiles. The second would take a result from Go's cache.
    command = "export GOPROXY=file://$PWD/proxy GOSUMDB=off; go build -v -mod=mod && go test -vet=off"
    return files, f"{command} .", "shop.go", "example.com/left\n"


def cargo():
    program("cargo")
    packed = io.BytesIO()
    crate = {
        "Cargo.toml": b'[package]\nname = "left"\nversion = "1.0.0"',
        "src/lib.rs": b"pub const ONE: u8 = 1;",
    }
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in crate.items():
            entry = tarfile.TarInfo(f"left-1.0.0/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    listed = {"name": "left", "vers": "1.0.0", "deps": [], "features": {}}
    files = {
        ".cargo/config.toml": '[source]\ncrates-io.replace-with = "disk"\ndisk.local-registry = "registry"\n',
        "registry/index/le/ft/left": json.dumps(
            listed | {"cksum": hashlib.sha256(packed.getvalue()).hexdigest()}
        ),
        "registry/left-1.0.0.crate": packed.getvalue(),
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\nleft = "1"\n',
        "src/lib.rs": "pub const FEE: u8 = 5 * left::ONE;\n#[test] fn fee() { assert_eq!(FEE, 5); }\n",
    }
    return files, "cargo test --offline --lib", "src/lib.rs", "Compiling left"


@pytest.mark.parametrize("project", [go, cargo])
def test_the_dependency_is_not_compiled_again_and_the_change_is(rail, project):
    files, verify, source, compiling = project()
    rail.start(
        files=files | {".github/agent.yml": json.dumps({"setup": "", "verify": verify, "fix_rounds": 0})}
    )
    rail.ask("/agent say what it is", Turn({"README.md": "A shop.\n"}))
    rail.draft()
    rail.settle()

    held = rail.reply(rail.ask("/agent raise the fee", Turn({source: files[source].replace("5 *", "6 *")})))

    rail.settle()
    assert "verify" in held.lower() and "fee" in held.lower().partition("exited with")[2]
    assert compiling in rail.log(1)
    assert compiling not in rail.log(2).partition("Once more")[0]


def test_what_maven_fetched_for_the_base_is_not_fetched_again(rail):
    program("mvn")
    parent = "<groupId>acme</groupId><artifactId>parent</artifactId><version>1</version>"
    project = "<project><modelVersion>4.0.0</modelVersion>{}</project>"
    disk = "<repositories><repository><id>central</id><url>file:registry</url></repository></repositories>"
    files = {
        "registry/acme/parent/1/parent-1.pom": project.format(f"{parent}<packaging>pom</packaging>"),
        "pom.xml": project.format(f"<parent>{parent}</parent><artifactId>shop</artifactId>{disk}"),
        ".github/agent.yml": json.dumps({"setup": "mvn -B validate", "verify": "mvn -B validate"}),
    }
    rail.start(files=files)

    rail.ask("/agent name it", Turn({"pom.xml": files["pom.xml"].replace("shop", "store")}))

    assert rail.conclusions(rail.draft().head_sha)["agent/verify"] == "success"
    assert "Building store" in rail.log(1) and rail.log(1).count("Downloaded from central") == 1


class Packages(SimpleHTTPRequestHandler):
    """The runner's proxy, behind which every host serves one folder."""

    def translate_path(self, path):
        self.server.seen.append(path)
        return super().translate_path(urlsplit(path).path)

    def log_message(self, *_):
        pass


def way_out(proxy):
    return {"HTTP_PROXY": f"http://127.0.0.1:{proxy.server_port}", "NO_PROXY": "127.0.0.1"}


GRADLE = {
    "settings.gradle": "",
    "gradle.properties": "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\norg.gradle.caching=true\n",
    "build.gradle": """plugins { id 'java' }
repositories { maven { url = 'http://packages.invalid'; allowInsecureProtocol = true } }
dependencies { testImplementation 'junit:junit:4.x' }
""",
    "src/main/java/Shop.java": "class Shop { static int fee() { return 5; } }\n",
    "src/test/java/ShopTest.java": """public class ShopTest {
    @org.junit.Test public void fee() { org.junit.Assert.assertEquals(5, Shop.fee()); }
}
""",
    ".github/agent.yml": "fix_rounds: 0\n",
}


def test_gradle_fetches_once_through_the_proxy_and_tests_the_change(rail):
    need_sandbox(rail)
    path = os.pathsep.join([str(installed("compilers/gradle/bin")), os.environ["PATH"]])
    source = "src/main/java/Shop.java"
    with serving(partial(Packages, directory="/usr/share/maven-repo")) as proxy:
        rail.start(files=GRADLE, runner=False)
        rail.start_runner("java", env={"PATH": path, **way_out(proxy)})

        issue = rail.ask("/agent raise the fee", Turn({source: GRADLE[source].replace("5", "6")}))
        until(lambda: rail.agents.calls, "the base to pass")
        held = rail.reply(issue)

    assert "verify failed" in held and "ShopTest.fee" in held
    assert rail.log(1).count("--quiet dependencies") == 1
    assert sum(url.endswith("/junit-4.x.jar") for url in proxy.seen) == 1


GEMSPEC = 'Gem::Specification.new("{}", "1") {{ |s| s.summary = s.author = "a"; {} }}'
RUBY = {
    "Gemfile": 'source "http://packages.invalid"\ngemspec\ngem "rake"\n',
    "shop.gemspec": GEMSPEC.format("shop", "s.files = `git ls-files`.split"),
    "lib/shop.rb": "FEE = 5\n",
    "README.md": "",
    "test/shop_test.rb": 'require "shop"\nabort "The fee is wrong." if FEE != 5\n',
    ".github/agent.yml": "fix_rounds: 0\n",
}


def publish_rake(folder):
    """A stand-in, in a registry that holds nothing else."""
    files = {
        "gems/rake.gemspec": GEMSPEC.format("rake", 's.executables = "rake"'),
        "gems/bin/rake": 'load "test/shop_test.rb"\n',
        "info/rake": "---\n1 |\n",
        "versions": "---\nrake 1 0\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    subprocess.run([program("gem"), "build", "--silent", "rake.gemspec"], cwd=folder / "gems", check=True)


@pytest.mark.parametrize(("edited", "installs"), [("README.md", 1), ("Gemfile", 2)])
def test_bundler_fetches_once_and_installs_again_only_for_a_new_gemfile(rail, tmp_path, edited, installs):
    need_sandbox(rail)
    publish_rake(tmp_path)
    change = {"lib/shop.rb": "FEE = 6\n", edited: RUBY[edited] + "# Edited.\n"}
    with serving(partial(Packages, directory=tmp_path)) as proxy:
        rail.start(files=RUBY, runner=False)
        rail.start_runner("ruby", env=way_out(proxy))

        held = rail.reply(rail.ask("/agent raise the fee", Turn(change)))

    assert "verify failed" in held and "The fee is wrong." in rail.log(1)
    assert rail.log(1).partition("Once more")[0].count("Bundle complete!") == installs
    assert sum(url.endswith("/rake-1.gem") for url in proxy.seen) == 1
