"""What is particular to Windows. test_contract.py holds what every platform promises."""

import asyncio
import ctypes
import json
import os
import pickle
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from launchrail_runner.containment.base import SandboxSpec
from launchrail_runner.containment.settings import ContainmentSettings
from tests.support.sandboxes import output

ON_WINDOWS = sys.platform == "win32"
UNDER_WINE = ON_WINDOWS and hasattr(ctypes.cdll.ntdll, "wine_get_version")
pytestmark = pytest.mark.skipif(not ON_WINDOWS, reason="needs Windows Python")

if ON_WINDOWS:
    from launchrail_runner.containment import windows_check
    from launchrail_runner.containment.windows import WindowsContainment
    from launchrail_runner.containment.windows_job import JobObject

PYTHON = getattr(sys, "_base_executable", sys.executable)
SHOW_ARGUMENTS = "import json, sys; print(json.dumps(sys.argv[1:]))"
AWKWARD = ["x&echo SECOND", "!OS!", "a b", "", "a|b>c<d", "^", "(x)", "end\\", "a b\\", "é,;="]
QUOTED = ['say "hi"', '"&echo SECOND&"', 'back\\"slash', '"']

OWNER = """
import asyncio, os, sys
from pathlib import Path
from launchrail_runner.containment import windows, windows_check
async def main():
    folder = Path(sys.argv[1])
    containment = windows.WindowsContainment(windows.ContainmentSettings(), folder / "state")
    async with containment.open(windows.SandboxSpec(folder, folder)) as sandbox:
        process = await sandbox.start([sys.executable, "-c", windows_check.LEAVE_A_CHILD])
        print(os.getpid(), int(await process.stdout.readline()), flush=True)
        await asyncio.sleep(300)
asyncio.run(main())
"""


def real_windows(because):
    return pytest.mark.skipif(not ON_WINDOWS or UNDER_WINE, reason=f"needs real Windows: Wine {because}")


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work (1) & co").mkdir()
    return tmp_path / "work (1) & co"


@pytest.fixture
def contain(tmp_path):
    return lambda **settings: WindowsContainment(ContainmentSettings(**settings), tmp_path / "state")


@pytest.fixture
def spec(tmp_path, work):
    return SandboxSpec(workdir=work, home=tmp_path / "home")


@pytest.fixture
async def sandbox(contain, spec):
    async with pickle.loads(pickle.dumps(contain())).open(spec) as opened:
        yield opened


async def run(sandbox, command, **options):
    process = await sandbox.start(command, merge_stderr=True, **options)
    output = await process.stdout.read()
    return await process.wait(), output.decode(errors="replace").strip()


def test_the_report_says_that_the_same_user_is_no_boundary(contain):
    report = contain().report
    assert (report.level, report.boundary) == ("process", False)
    assert "no security boundary" in report.gaps[0]


@pytest.mark.parametrize(("limit", "gap"), [("memory", "memory"), ("processes", "process"), ("cpu", "CPU")])
def test_a_limit_that_is_not_kept_is_reported_alone(contain, monkeypatch, limit, gap):
    for name in ("memory", "processes", "cpu"):
        monkeypatch.setattr(JobObject, f"limit_{name}", lambda *_, kept=name != limit: kept)
    [reported] = contain(cpu_cores=1).report.gaps[2:]
    assert f"{gap} limit" in reported


@pytest.mark.parametrize("arguments", [AWKWARD, QUOTED], ids=["syntax", "quotes"])
async def test_a_batch_file_gets_its_arguments_as_text(sandbox, work, arguments):
    (work / "show.cmd").write_text(f'@"{PYTHON}" -c "{SHOW_ARGUMENTS}" %*\n')
    code, output = await run(sandbox, ["show", *arguments], env={"Path": str(work)})
    assert (code, output) == (0, json.dumps(arguments))


async def test_a_batch_files_exit_code_is_kept(sandbox, work):
    (work / "fail.cmd").write_text("@exit /b 3\n")
    assert await run(sandbox, ["./fail"]) == (3, "")


async def test_a_program_gets_its_arguments_exactly(sandbox):
    arguments = [*AWKWARD, *QUOTED, "%OS%", "two\nlines"]
    assert await run(sandbox, [PYTHON, "-c", SHOW_ARGUMENTS, *arguments]) == (0, json.dumps(arguments))


async def test_a_string_goes_through_cmd_exe_with_its_quotes(sandbox):
    command = f'"{PYTHON}" -c "{SHOW_ARGUMENTS}" "a & b" %WORD% && exit 4'
    assert await run(sandbox, command, env={"WORD": "hello"}) == (4, '["a & b", "hello"]')


async def test_every_line_of_a_string_runs(sandbox):
    code, output = await run(sandbox, "echo one\r\n\nrem a note\necho ^\ntwo\nexit 5\n")
    assert (code, output.split()) == (5, ["one", "two"])


async def test_a_failing_line_ends_a_string(sandbox):
    assert await run(sandbox, f'"{PYTHON}" -c "exit(5)"\necho later') == (5, "")


@pytest.mark.parametrize("first", ["if exist nothing echo found", "echo fine || echo not"])
async def test_a_condition_on_one_line_does_not_skip_the_next(sandbox, first):
    assert (await run(sandbox, f"{first}\nexit 5"))[0] == 5


async def test_the_python_install_manager_is_led_to_the_operators_runtimes(contain, spec, monkeypatch):
    """It reads %APPDATA%\\Python\\PyManager.json, and then the file in PYTHON_MANAGER_CONFIG."""
    monkeypatch.setenv("LOCALAPPDATA", r"C:\Users\Zoë\AppData\Local")
    monkeypatch.setenv("APPDATA", r"C:\Users\me\AppData\Roaming")
    async with contain().open(spec) as sandbox:
        settings = await output(sandbox, r'type "%APPDATA%\Python\PyManager.json"')
        names = await output(sandbox, "echo %PYTHON_MANAGER_CONFIG%\necho %LOCALAPPDATA%")
    assert json.loads(settings)["install_dir"] == r"C:\Users\Zoë\AppData\Local\Python"
    operators, caches = map(Path, names.splitlines())
    assert operators == Path(r"C:\Users\me\AppData\Roaming\Python\PyManager.json")
    assert caches.is_relative_to(spec.home)


async def test_the_temp_folder_is_removed_with_its_read_only_files(contain, spec):
    async with contain().open(spec) as sandbox:
        temp = Path((await run(sandbox, "echo %TEMP%"))[1])
        (temp / "object").touch()
        os.chmod(temp / "object", stat.S_IREAD)
    assert not temp.exists()


async def test_output_can_be_read_after_the_sandbox_has_closed(contain, spec):
    async with contain().open(spec) as sandbox:
        process = await sandbox.start("echo last words")
        await process.wait()
    assert await process.stdout.read() == b"last words\r\n"


async def test_a_killed_owner_takes_detached_processes_with_it(tmp_path):
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path], stdout=subprocess.PIPE) as started:
        owner, detached = (psutil.Process(int(pid)) for pid in started.stdout.readline().split())
        owner.kill()
    assert psutil.wait_procs([detached], timeout=30)[1] == []


async def test_the_watchdog_ends_a_job_with_too_many_processes(contain, spec, monkeypatch):
    monkeypatch.setattr(JobObject, "limit_processes", lambda *_: False)
    async with contain(max_processes=8).open(spec) as sandbox:
        process = await sandbox.start([PYTHON, "-S", "-c", windows_check.START_MANY + "input()"])
        assert await asyncio.wait_for(process.wait(), 120) == 1
        assert not sandbox.out_of_memory


async def test_the_self_check_finds_which_limits_hold(tmp_path):
    """Wine enforces none of the Job Object's caps, and the check must notice. Windows enforces them all."""
    failing = [finding.name for finding in await windows_check.run(tmp_path / "state") if not finding.holds]
    assert failing == (["memory cap", "process cap", "CPU cap"] if UNDER_WINE else [])


@real_windows("forgets a job's limits")
def test_every_limit_reads_back(contain):
    assert contain(memory_mb=100, cpu_cores=0.5).report.gaps[2:] == []


@real_windows("does not enforce a job's memory limit")
async def test_a_refused_allocation_counts_as_out_of_memory(contain, spec):
    async with contain(memory_mb=96).open(spec) as sandbox:
        code, _ = await run(sandbox, [PYTHON, "-c", windows_check.ALLOCATE])
    assert code != 0
    assert sandbox.out_of_memory


@real_windows("has no junctions")
async def test_clean_up_does_not_follow_a_junction_out_of_the_temp_folder(contain, spec, work):
    (work / "precious").touch()
    async with contain().open(spec) as sandbox:
        assert (await run(sandbox, f'mklink /j "%TEMP%\\link" "{work}"'))[0] == 0
        temp = Path((await run(sandbox, "echo %TEMP%"))[1])
    assert (work / "precious").exists()
    assert not temp.exists()


@real_windows("has no limit on the length of a path")
async def test_clean_up_removes_paths_longer_than_max_path(contain, spec):
    async with contain().open(spec) as sandbox:
        temp = Path((await run(sandbox, "echo %TEMP%"))[1])
        os.makedirs(f"\\\\?\\{temp}" + "\\node_modules" * 40)
    assert not temp.exists()


@real_windows("has no console to share")
async def test_a_job_is_not_on_the_console_that_gets_ctrl_c(sandbox):
    script = (
        "import ctypes; ids = (ctypes.c_uint32 * 64)();"
        "print(ids[: ctypes.windll.kernel32.GetConsoleProcessList(ids, 64)])"
    )
    sharing = json.loads((await run(sandbox, [PYTHON, "-c", script]))[1])
    assert sharing
    assert os.getpid() not in sharing
