"""`launchrail check` on projects that real compilers and build tools build, with no network."""

import json
import os
import sys

import pytest

from tests.support.tools import installed, program

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(sys.platform != "linux", reason="the tools are installed for Linux"),
]

POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>
    <maven.test.failure.ignore>true</maven.test.failure.ignore><forkCount>0</forkCount>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
  </dependencies>
</project>
"""
JAVA, JAVA_TEST = "src/main/java/shop/Shop.java", "src/test/java/shop/ShopTest.java"
MAVEN = {
    "pom.xml": POM,
    ".mvn/maven.config": "--offline -Dmaven.repo.local=/usr/share/maven-repo\n",
    ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xverify:none\n",
    JAVA: """package shop;
class Shop {
    static int fee(int order) {
        return 5;
    }
    // new
}
""",
    JAVA_TEST: """package shop;
import static org.junit.Assert.assertEquals;
import org.junit.*;
public class ShopTest {
    @Test public void small() { assertEquals(5, Shop.fee(10)); }
    @Test @Ignore public void later() {}
    // more
}
""",
}
# NuGet's test frameworks cannot be had offline. This adapter stands in for one; VSTest writes the report.
ADAPTER = """using System; using System.Collections.Generic;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;
[FileExtension(".dll"), DefaultExecutorUri("executor://shop"), ExtensionUri("executor://shop")]
public class Adapter : ITestDiscoverer, ITestExecutor {
    public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle handle) {
        foreach (var source in sources) foreach (var method in typeof(ShopTests).GetMethods()) {
            if (!method.IsStatic) continue;
            var test = new TestCase($"ShopTests.{method.Name}", new Uri("executor://shop"), source);
            var result = new TestResult(test) { Outcome = TestOutcome.Passed };
            try { method.CreateDelegate<Action>()(); } catch (Exception error) {
                result.Outcome = TestOutcome.Failed;
                (result.ErrorMessage, result.ErrorStackTrace) = (error.Message, error.StackTrace);
            }
            handle.RecordResult(result);
        }
    }
    public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle handle) {}
    public void DiscoverTests(IEnumerable<string> s, IDiscoveryContext c, IMessageLogger l, ITestCaseDiscoverySink k) {}
    public void Cancel() {}
}
"""
DOTNET = {
    "nuget.config": "<configuration><packageSources><clear /></packageSources></configuration>\n",
    "Shop.csproj": """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net10.0</TargetFramework><AssemblyName>Shop.TestAdapter</AssemblyName>
    <IsTestProject>true</IsTestProject><RunAnalyzers>false</RunAnalyzers>
    <UseSharedCompilation>false</UseSharedCompilation>
    <GenerateRuntimeConfigurationFiles>true</GenerateRuntimeConfigurationFiles>
  </PropertyGroup>
  <ItemGroup>
    <Reference Include="$(MSBuildToolsPath)/testhost.dll" />
    <Reference Include="$(MSBuildToolsPath)/Microsoft.VisualStudio.TestPlatform.ObjectModel.dll" />
  </ItemGroup>
</Project>
""",
    "Adapter.cs": ADAPTER,
    "Shop.cs": """static class Shop {
    public static int Fee(int order) {
        return 5;
    }
    // new
}
""",
    "ShopTests.cs": """public class ShopTests {
    static void Equal(int want, int got) { if (want != got) throw new System.Exception($"{got} is not {want}"); }
    public static void Small() => Equal(5, Shop.Fee(10));
    // more
}
""",
}
QUIET_DOTNET = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    "DOTNET_TieredPGO": "0",
    "DOTNET_TC_CallCountThreshold": "FFFF",  # short runs gain nothing from the optimising compiler
}
TYPESCRIPT = {
    "lint.js": "",
    "tsconfig.json": json.dumps(
        {
            "compilerOptions": {
                "strict": True,
                "outDir": "dist",
                "module": "commonjs",
                "lib": ["es5"],
                "skipLibCheck": True,
                "types": [],
            }
        }
    ),
    "shop.ts": "export function fee(order: number | null): number {\n    return 5;\n}\n// new\n",
    "shop.test.ts": """import { fee } from './shop';
declare const require: any;
const test = require('node:test'), { equal } = require('node:assert');
test('small', () => equal(fee(10), 5));
// more
""",
}
CARGO = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
    "src/lib.rs": """pub fn fee(order: u32) -> u32 {
    return 5;
}
#[cfg(test)]
mod tests {
    #[test] fn small() { assert_eq!(super::fee(10), 5); }
    // more
}
""",
}
GO = {
    "go.mod": "module shop\ngo 1.19\n",
    "shop.go": "package shop\nfunc Fee(order int) int {\n    return 5;\n}\n",
    "shop_test.go": """package shop
import "testing"
func TestSmall(t *testing.T) { if Fee(10) != 5 { t.Fail() } }
// more
""",
}
NOTICED = "1 test fails before; it notices 1 of 1 deliberate fault"


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """How many faults are tried must not depend on the machine's load."""
    monkeypatch.setattr("launchrail_runner.steps.faults.MIN_BUDGET_SECONDS", 600)
    monkeypatch.setattr("launchrail_runner.steps.faults.HANG_SECONDS", 120)


def changed(files, code="return 5;", test="// more", new="// new"):
    return {
        name: text.replace("return 5;", code).replace("// more", test).replace("// new", new)
        for name, text in files.items()
    }


def titles(checks):
    return [each["title"] for each in checks.values()]


def on_path(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_typescript_is_built_again_for_each_fault_and_one_that_tsc_refuses_counts_for_nothing(
    terminal, monkeypatch
):
    on_path(monkeypatch, installed("compilers/node_modules/.bin"))
    terminal.start_over(TYPESCRIPT, verify=["node --check lint.js", "tsc", "node --test dist"])
    body = "if (order === null) throw Error();\n    return order >= 100 ? 0 : 5;"

    code, checks = terminal.verdicts(changed(TYPESCRIPT, body, "test('large', () => equal(fee(120), 0));"))

    assert (code, titles(checks)) == (
        0,
        ["2 tests passed, 1 new", "1 test fails before; it notices 1 of 2 deliberate faults"],
    )
    (note,) = checks["proof"]["annotations"]
    assert (note["path"], note["line"]) == ("shop.ts", 3) and "`>=` became `>`" in note["message"]
    assert "| not built |" in checks["proof"]["text"]


def test_a_type_test_that_is_dropped_with_what_it_checked_is_no_pass(terminal, monkeypatch):
    on_path(monkeypatch, installed("compilers/node_modules/.bin"))
    base = {
        "index.d.ts": "export function id(x: string | number): string;",
        "test-d/index.ts": "import {id} from '../index';\nid('a');\nid(1);\n",
        "index.test.js": "require('node:test')('runs', () => {});",
    }
    terminal.start_over(base, verify="node --test index.test.js && tsc --noEmit --lib es5 test-d/index.ts")
    change = {path: text.replace(" | number", "").replace("id(1);", "") for path, text in base.items()}

    verify = terminal.verdicts(change)[1]["verify"]

    assert verify["title"] == "Changes what 1 existing test expects"
    assert "`test-d/index.ts` fails as it was: `TS2345" in verify["summary"]


def test_a_typescript_test_that_imports_a_new_name_is_proof_although_tsc_stops_it(terminal, monkeypatch):
    on_path(monkeypatch, installed("compilers/node_modules/.bin"))
    terminal.start_over(TYPESCRIPT, verify="tsc && node --test dist")
    test = "import { free } from './shop';\ntest('free', () => equal(free(100), true));"
    function = "export const free = (order: number) => order >= 100;"

    code, checks = terminal.verdicts(changed(TYPESCRIPT, new=function, test=test))

    assert (code, titles(checks)) == (0, ["2 tests passed, 1 new", NOTICED])
    assert "has no exported member" in checks["proof"]["summary"]


def test_java_under_maven(terminal):
    program("mvn")
    terminal.start_over(MAVEN, setup="")
    method = "static boolean free(int order) { return order >= 100; }"
    test = "@Test public void free() { assertEquals(true, Shop.free(100)); }"

    code, checks = terminal.verdicts(changed(MAVEN, new=method, test=test))

    assert (code, titles(checks)) == (0, ["2 tests passed, 1 new, 1 skipped", NOTICED])
    assert "`shop.ShopTest.free` passes. Before: `cannot find symbol" in checks["proof"]["summary"]


def test_a_failure_in_surefires_report_counts_although_maven_exits_with_0(terminal):
    program("mvn")
    terminal.start_over(MAVEN, setup="", verify="mvn --batch-mode test")

    code, checks = terminal.verdicts(changed(MAVEN, "return 6;"))

    assert (code, titles(checks)) == (1, ["1 of 1 test failed"])
    (note,) = checks["verify"]["annotations"]
    assert (note["path"], note["line"], note["message"]) == (JAVA_TEST, 5, "expected:<5> but was:<6>")
    assert "| failed | 0 |" in checks["verify"]["summary"]


def test_c_sharp_under_dotnet_test(terminal, monkeypatch):
    on_path(monkeypatch, installed("compilers/dotnet/lib/dotnet"))
    terminal.start_over(DOTNET, setup="", verify="dotnet test", env=QUIET_DOTNET)
    method = "public static int Tax(int order) => order * 2;"
    test = "public static void Taxes() => Equal(8, Shop.Tax(4));"

    code, checks = terminal.verdicts(changed(DOTNET, new=method, test=test))

    assert (code, titles(checks)) == (0, ["2 tests passed, 1 new", NOTICED])
    assert "`ShopTests.Taxes` passes. Before: `CS0117" in checks["proof"]["summary"]


def test_rusts_tests_inside_a_source_file_are_proof(terminal):
    program("cargo")
    terminal.start_over(CARGO)
    test = "#[test] fn free() { assert_eq!(super::fee(100), 0); }"

    code, checks = terminal.verdicts(changed(CARGO, "if order >= 100 { 0 } else { 5 }", test))

    assert (code, titles(checks)) == (0, ["2 tests passed, 1 new", NOTICED])
    assert "`shop::tests::free` passes. Before: " in checks["proof"]["summary"]
    assert "left == right" in checks["proof"]["summary"]


def test_rusts_tests_inside_a_source_file_also_run_as_they_were(terminal):
    program("cargo")
    terminal.start_over(CARGO)

    code, checks = terminal.verdicts({"src/lib.rs": CARGO["src/lib.rs"].replace("5", "6")})

    assert (code, titles(checks)[0]) == (3, "Changes what 1 existing test expects")


def test_go(terminal):
    program("go")
    terminal.start_over(GO)
    test = 'func TestFree(t *testing.T) { if Fee(100) != 0 { t.Error("it is charged") } }'

    code, checks = terminal.verdicts(changed(GO, "if order >= 100 { return 0 }; return 5;", test))

    assert (code, titles(checks)) == (0, ["2 tests passed, 1 new", NOTICED])
    assert "`shop.TestFree` passes. Before: `it is charged`" in checks["proof"]["summary"]


def test_a_change_to_the_requirements_is_tested_with_them_and_not_with_the_bases(terminal):
    tools, programs = installed("toolchains"), installed("bin")
    terminal.configure({}, readable_paths=[str(tools), str(programs), sys.base_prefix])
    offline = {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(tools / "wheels")}
    files = {
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n[tool.uv]\n',
        "tox.ini": "[testenv]\ndeps = colorama\n",
        "test_shop.py": "def test_colours():\n    import colorama\n",
    }
    terminal.start_over(files, env=offline | {"PATH": os.pathsep.join([str(programs), os.defpath])})

    verify = terminal.verdicts({"tox.ini": "[testenv]\n"})[1]["verify"]

    assert verify["conclusion"] == "failure" and "No module named 'colorama'" in verify["text"]
