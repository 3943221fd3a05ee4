"""Tools for which a manifest, a sign of tests and a lockfile decide everything."""

import re
from dataclasses import dataclass

from launchrail_runner.checks.ecosystems.base import Detected, Project, is_sample


@dataclass(frozen=True)
class Tool:
    name: str
    manifest: str
    test: str
    says: str = ""  # a pattern that the manifest must hold
    has: str = ""  # a pattern that some file's path must match
    setup: str = ""
    lockfile: str = ""
    locked: str = ""  # the set-up where the lockfile is there
    leftovers: tuple[str, ...] = ()
    recursive: bool = False  # manifests further down are part of this one

    def __call__(self, project: Project) -> Detected | None:
        if self.manifest not in project.files or not re.search(self.says, project.text(self.manifest)):
            return None
        if not any(re.search(self.has, name) for name in project.files if not is_sample(name)):
            return None
        locked = self.lockfile in project.files
        setup = self.locked if locked else self.setup
        return Detected(
            manifest=self.manifest,
            tool=self.name,
            setup=[setup] if setup else [],
            steps={f"{self.name} test": self.test},
            leftovers=[*self.leftovers, *([self.lockfile] if self.lockfile and not locked else [])],
            covers=lambda _: self.recursive,
        )


def _bundler(name: str, test: str, has: str) -> Tool:
    # Gems go into the checkout, since a job cannot write to Ruby's own folder. Only their cache is in the home.
    configure = "bundle config set --local"
    install = f"{configure} path .bundle && {configure} global_gem_cache true && bundle install"
    return Tool(
        name,
        "Gemfile",
        f"bundle exec {test}",
        has=has,
        setup=install,
        lockfile="Gemfile.lock",
        locked=f"{configure} frozen true && {install} && bundle config unset --local frozen",
        leftovers=(".bundle/",),
    )


def _composer(name: str, test: str, says: str) -> Tool:
    install = "composer install --no-interaction"
    return Tool(
        name, "composer.json", test, says, "", install, "composer.lock", install, leftovers=("vendor/",)
    )


def _pub(name: str, says: str) -> Tool:
    get = f"{name} pub get"
    return Tool(
        name,
        "pubspec.yaml",
        f"{name} test",
        says,
        has=r"^test/.*_test\.dart$",
        setup=get,
        lockfile="pubspec.lock",
        locked=f"{get} --enforce-lockfile",
        leftovers=(".dart_tool/",),
    )


TOOLS = (
    _bundler("rspec", "rspec", r"^spec/.*_spec\.rb$"),
    _bundler("rake", "rake test", r"^test/(?:.*/)?(?:test_[^/]*|[^/]*_test)\.rb$"),
    _composer("composer", "composer run-script --timeout=0 test", r'"test"\s*:'),
    _composer("phpunit", "composer exec phpunit", r'(?s)\A(?!.*"test"\s*:).*"phpunit/phpunit"'),
    _pub("flutter", r"sdk: *flutter"),
    _pub("dart", r"(?s)\A(?!.*sdk: *flutter)"),
    *(
        Tool(
            "deno",
            manifest,
            "deno test --allow-all",
            has=r"(?:^|[/._])test\.[jt]sx?$",
            setup="deno install",
            lockfile="deno.lock",
            locked="deno install --frozen",
            recursive=True,
        )
        for manifest in ("deno.json", "deno.jsonc")
    ),
    Tool(
        "mix",
        "mix.exs",
        "mix test",
        has=r"_test\.exs$",
        setup="mix local.hex --force && mix deps.get",
        lockfile="mix.lock",
        locked="mix local.hex --force && mix deps.get --check-locked",
        leftovers=("deps/", "_build/"),
        recursive=True,
    ),
    Tool(
        "swift",
        "Package.swift",
        "swift test",
        says=r"\.testTarget",
        setup="swift package resolve",
        lockfile="Package.resolved",
        locked="swift package --force-resolved-versions resolve",
        leftovers=(".build/",),
    ),
    Tool(
        "cmake",
        "CMakeLists.txt",
        "cmake -B .cmake-build && cmake --build .cmake-build --config Debug"
        " && ctest --test-dir .cmake-build -C Debug --output-on-failure --no-tests=error",
        says=r"(?ims)\A(?=.*^\s*project\s*\().*^\s*(?:enable_testing|include\s*\(\s*CTest)",
        leftovers=(".cmake-build/",),
        recursive=True,
    ),
    Tool(
        "meson",
        "meson.build",
        "meson setup .meson-build && meson test -C .meson-build --print-errorlogs",
        # With Python's build backend, the tests are pytest's.
        says=r"(?ms)\A(?!.*import\('python'\))(?=.*^project\s*\().*(?:\btest\s*\(|subdir\('tests?'\))",
        leftovers=(".meson-build/",),
        recursive=True,
    ),
    Tool(
        "autotools", "configure.ac", "autoreconf -i && ./configure && make check", "AM_INIT_AUTOMAKE", "test"
    ),
    Tool("sbt", "build.sbt", "sbt --batch test", has="src/test/", setup="sbt --batch update", recursive=True),
    Tool("zig", "build.zig", "zig build test", says=r'step\(\s*"test"'),
    Tool("task", "Taskfile.yml", "task test", says=r"(?m)^ {2,4}test:"),
)
