"""Build tools that fetch, compile and test by themselves."""

import re

from defusedxml import ElementTree

from launchrail_runner.checks.ecosystems.base import Detected, Project, is_sample
from launchrail_runner.checks.tree import broken

MAKE_TARGET = r"(?m)^(?:[\w./-]+ +)*{}(?: +[\w./-]+)* *::?(?![:=])"
DOTNET_PROJECTS = (".csproj", ".fsproj", ".vbproj")


def cargo(project: Project) -> Detected | None:
    if "Cargo.toml" not in project.files:
        return None
    workspace = " --workspace" if "workspace" in project.manifest("Cargo.toml") else ""
    locked = " --locked" if "Cargo.lock" in project.files else ""
    return Detected(
        manifest="Cargo.toml",
        tool="cargo",
        setup=[f"cargo fetch{locked}"],
        steps={"cargo test": f"cargo test{workspace}{locked} --no-fail-fast"},
        leftovers=["target/", *([] if locked else ["Cargo.lock"])],
    )


def go(project: Project) -> Detected | None:
    manifest = project.first("go.work", "go.mod")
    if not manifest:
        return None
    packages = ["./..."]
    if manifest == "go.work":
        # `./...` stops at the edge of a module.
        used = re.findall(r"(?m)^(?:use)?[ \t]*\"?(\.[\w./-]*)\"?[ \t]*(?://.*)?$", project.text("go.work"))
        packages = [f"{folder.rstrip('/')}/..." for folder in used] or packages
    elif not re.search(r"(?m)^[ \t]*module\b", project.text("go.mod")):
        raise broken(project.path("go.mod"), "it has no `module` line")
    return Detected(
        manifest=manifest,
        tool="go",
        setup=[] if "vendor/modules.txt" in project.files else ["go mod download"],
        # Without -count, a result may come from Go's cache and not from a run.
        steps={"go test": f"go test -count=1 {' '.join(packages)}"},
    )


def dotnet(project: Project) -> Detected | None:
    names = sorted(name for name in project.files if not is_sample(name))
    here = [name for name in names if "/" not in name]
    targets = [name for name in here if name.endswith((".sln", ".slnx"))]
    targets = targets or [name for name in here if name.endswith(DOTNET_PROJECTS)]
    if not targets:
        return None
    if unsafe := next((name for name in targets if re.search(r'["$`%\\]', name)), None):
        raise broken(project.path(unsafe), "its name cannot be passed to a shell")
    # `dotnet test` succeeds where there is no test project.
    tested = any(
        re.search(r"(?i)Test\.Sdk|xunit|nunit|mstest|tunit|IsTestProject", project.text(name))
        for name in names
        if name.endswith((*DOTNET_PROJECTS, ".props"))
    )
    return Detected(
        manifest=targets[0],
        tool="dotnet",
        setup=[f'dotnet restore "{name}"' for name in targets],
        steps={f"dotnet test {name}": f'dotnet test "{name}" --no-restore' for name in targets if tested},
    )


def maven(project: Project) -> Detected | None:
    if "pom.xml" not in project.files:
        return None
    try:
        ElementTree.fromstring(project.tree.read(project.path("pom.xml")) or b"", forbid_entities=False)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise broken(project.path("pom.xml"), str(error)) from error
    program = _wrapper(project, "mvnw", "mvnw.cmd") or "mvn"
    return Detected(
        manifest="pom.xml",
        tool="Maven",
        setup=[f"{program} --batch-mode --quiet process-resources"],
        steps={"maven test": f"{program} --batch-mode test"},
        junit="**/target/surefire-reports/TEST-*.xml",
    )


def gradle(project: Project) -> Detected | None:
    manifest = project.first("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle")
    if not manifest:
        return None
    program = f"{_wrapper(project, 'gradlew', 'gradlew.bat') or 'gradle'} --no-daemon --console=plain"
    return Detected(
        manifest=manifest,
        tool="Gradle",
        setup=[f"{program} --quiet dependencies"],
        steps={"gradle test": f"{program} --continue test"},
        junit="**/build/test-results/**/TEST-*.xml",
    )


def swift(project: Project) -> Detected | None:
    if "Package.swift" not in project.files:
        return None
    tested = ".testTarget" in project.text("Package.swift")
    return Detected(
        manifest="Package.swift",
        tool="swift",
        setup=["swift package resolve"],
        steps={"swift test": "swift test"} if tested else {},
        leftovers=[".build/", *([] if "Package.resolved" in project.files else ["Package.resolved"])],
    )


def make(project: Project) -> Detected | None:
    manifest = project.first("GNUmakefile", "makefile", "Makefile")
    if not manifest:
        return None
    rules = project.text(manifest)
    for target in ("test", "tests", "check"):
        if re.search(MAKE_TARGET.format(target), rules):
            # A folder named `test` would otherwise make the target look up to date, and pass.
            shadowed = any(name.partition("/")[0] == target for name in project.files)
            phony = re.search(rf"(?m)^\.PHONY *:.*(?<![\w-]){target}(?![\w-])", rules)
            flags = " --always-make" if shadowed and not phony else ""
            return Detected(manifest=manifest, tool="make", steps={f"make {target}": f"make{flags} {target}"})
    return None


def _wrapper(project: Project, script: str, batch_file: str) -> str | None:
    if project.windows:
        return f".\\{batch_file}" if batch_file in project.files else None
    if script not in project.files:
        return None
    # Through a shell, because a wrapper committed from Windows has no executable bit.
    return f"{'bash' if 'bash' in project.text(script).partition(chr(10))[0] else 'sh'} ./{script}"
