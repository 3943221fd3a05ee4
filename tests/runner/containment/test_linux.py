import asyncio
import os
import shutil
import socket
import sys
from pathlib import Path

import psutil
import pytest

from launchrail_runner.containment.base import ContainmentError, SandboxSpec
from launchrail_runner.containment.select import select_containment
from launchrail_runner.containment.settings import ContainmentSettings
from tests.support.sandboxes import (
    CLIENT,
    DETACH,
    MODES,
    contain,
    link,
    marked,
    opens,
    output,
    put_on_path,
    python,
    script,
    serve,
    spec_in,
    write,
)
from tests.support.tools import ROOT

if sys.platform != "linux":
    pytest.skip("needs Linux", allow_module_level=True)

import tomllib

from launchrail_runner.containment.linux import landlock, limits, select


@pytest.fixture(params=MODES)
def mode(request):
    if request.param == "process" and not landlock.version():
        pytest.skip("this kernel has no Landlock")
    return request.param


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The operator's."""
    (home := tmp_path / "operator").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("PYENV_ROOT", "RUSTUP_HOME", "NVM_DIR", "SDKMAN_DIR"):
        monkeypatch.delenv(name, raising=False)
    return home


async def test_home_state_and_other_missions_are_out_of_reach(mode, home):
    state = home / "state"
    private = [write(home / ".ssh/key"), write(state / "app.pem"), write(state / "m/2/work/file")]
    own, mirror = write(state / "m/1/work/file"), write(state / "mirror/objects/pack")
    async with contain(mode, state).open(spec_in(state / "m/1", readable=[mirror.parent])) as sandbox:
        assert await opens(sandbox, "r", own, mirror, *private) == [own, mirror]
        assert await opens(sandbox, "r+", own, mirror, *private) == [own]


async def test_state_and_hidden_paths_stay_hidden_inside_a_readable_tree(mode, tmp_path):
    tree = tmp_path / "srv"
    shown, own = write(tree / "data/file"), write(tree / "state/m/1/work/file")
    private = [write(tree / "state/app.pem"), write(tree / "data/token")]
    link(tmp_path / "state-link", tree / "state")
    containment = contain(mode, tmp_path / "state-link", readable_paths=[tree], hidden_paths=[private[1]])
    async with containment.open(spec_in(tree / "state/m/1")) as sandbox:
        assert await opens(sandbox, "r", shown, own, *private) == [shown, own]
        assert await opens(sandbox, "a", shown, own, tree / "state/new") == [own]


async def test_a_hidden_path_that_does_not_exist_is_no_obstacle(mode, tmp_path):
    spec = spec_in(tmp_path)
    async with contain(mode, tmp_path / "state", hidden_paths=[spec.workdir / "absent"]).open(
        spec
    ) as sandbox:
        assert await opens(sandbox, "w", spec.workdir / "new") == [spec.workdir / "new"]


async def test_a_reviewer_cannot_change_the_worktree(mode, tmp_path):
    spec = spec_in(tmp_path, read_only_workdir=True)
    code = write(spec.workdir / "code.py")
    async with contain(mode, tmp_path / "state").open(spec) as sandbox:
        assert await opens(sandbox, "r", code) == [code]
        assert await opens(sandbox, "w", code, spec.workdir / "new", spec.home / "new") == [spec.home / "new"]


async def test_a_link_that_a_job_left_is_not_followed_next_time(mode, tmp_path):
    spec = spec_in(tmp_path, writable=[tmp_path / "work/cache"])
    link(spec.workdir / "cache", write(tmp_path / "private/key").parent)
    with pytest.raises(ContainmentError, match="is a link that a job may have made"):
        async with contain(mode, tmp_path / "state").open(spec):
            pass


async def test_a_worktree_behind_a_link_keeps_its_path(mode, tmp_path):
    write(tmp_path / "disk/m/work/file")
    link(tmp_path / "data", "disk")
    spec = spec_in(tmp_path / "data/m")
    async with contain(mode, tmp_path / "data").open(spec) as sandbox:
        assert await output(sandbox, ["cat", str(spec.workdir / "file")]) == "content"


async def test_toolchains_under_home_work_without_their_credentials(mode, home, tmp_path, monkeypatch):
    script(home / ".pyenv/shims/py", 'exec "$PYENV_ROOT/versions/3.12/bin/py"')
    script(home / ".pyenv/versions/3.12/bin/py", "echo pyenv")
    script(home / ".cargo/bin/rs", 'exec "$RUSTUP_HOME/toolchains/stable/bin/rs"')
    script(home / ".rustup/toolchains/stable/bin/rs", 'mkdir "${CARGO_HOME:-$HOME/.cargo}" && echo rustup')
    node = home / ".nvm/versions/node/v22"
    script(node / "lib/node_modules/pm/bin/cli", "echo nvm")
    link(node / "bin/pm", "../lib/node_modules/pm/bin/cli")
    script(home / ".sdkman/candidates/jdk/21/bin/jv", "echo sdkman")
    link(home / ".sdkman/candidates/jdk/current", "21")
    tool = home / ".local/share/uv/tools/lint"
    script(tool / "bin/lint", f"cat {write(tool / 'lib/name', 'uv')}; echo")
    link(home / ".local/bin/lint", tool / "bin/lint")
    script(home / "sdk/go/bin/golang", f"cat {write(home / 'sdk/go/pkg/tool/name', 'go')}; echo")
    script(home / "project/bin/task", "echo project")
    folders = [".pyenv/shims", ".cargo/bin", node / "bin", ".sdkman/candidates/jdk/current/bin", ".local/bin"]
    put_on_path(monkeypatch, *(home / name for name in [*folders, "sdk/go/bin", "project/bin", "."]))
    names = [".cargo/credentials.toml", ".npmrc", ".nvm/.npmrc", node / "etc/npmrc", "project/.env"]
    private = [write(home / name) for name in [*names, ".local/share/keyrings/login"]]
    async with contain(mode, tmp_path / "state").open(spec_in(tmp_path)) as sandbox:
        printed = await output(sandbox, "set -e; py; rs; pm; jv; lint; golang; task")
        assert printed.split() == ["pyenv", "rustup", "nvm", "sdkman", "uv", "go", "project"]
        assert await opens(sandbox, "r", *private) == []
        assert await opens(sandbox, "a", home / ".pyenv/shims/py", home / ".cargo/bin/new") == []


async def test_a_tools_settings_keep_their_mirror_and_lose_their_login(mode, home, tmp_path, monkeypatch):
    put_on_path(monkeypatch, script(home / "conda/bin/python3", "").parent)
    write(home / "conda/conda-meta/history")
    settings = write(home / "conda/pip.conf", "[global]\nindex-url = https://me:hunter2@mirror.test/simple")
    command = f'cat {settings} || true; cat "${{PIP_CONFIG_FILE:-{settings}}}"'
    async with contain(mode, tmp_path / "state").open(spec_in(tmp_path)) as sandbox:
        seen = await output(sandbox, command)
    assert "hunter2" not in seen and seen.endswith("index-url = https://mirror.test/simple")
    async with contain(mode, tmp_path / "state", readable_paths=[settings]).open(
        spec_in(tmp_path)
    ) as sandbox:
        assert "hunter2" in await output(sandbox, ["cat", str(settings)])


async def test_a_socket_in_a_toolchain_is_out_of_reach_unless_it_is_named(tmp_path, monkeypatch):
    put_on_path(monkeypatch, script(tmp_path / "db/bin/client", "").parent)
    path = tmp_path / "db/bin/s"
    connect = python("import socket, sys; print(socket.socket(socket.AF_UNIX).connect_ex(sys.argv[1]))", path)
    with socket.create_server(str(path), family=socket.AF_UNIX):
        path.chmod(0o777)
        for named in ([], [path.parent]):
            containment = contain("sandbox", tmp_path / "state", readable_paths=named)
            async with containment.open(spec_in(tmp_path)) as sandbox:
                assert (await output(sandbox, connect) == "0") == bool(named)


async def test_the_operators_choice_of_tool_versions_applies(mode, home, tmp_path, monkeypatch):
    write(home / ".tool-versions", "nodejs 22.1.0")
    write(home / "mise.toml", 'env.KEY = "secret"\ntools."npm:a" = {version = "1", token = "secret"}')
    monkeypatch.setenv("MISE_GLOBAL_CONFIG_FILE", str(home / "mise.toml"))
    containment, linked = contain(mode, tmp_path / "state"), spec_in(tmp_path / "linked")
    link(linked.home / ".tool-versions", tmp_path / "elsewhere")
    async with containment.open(spec_in(tmp_path)) as sandbox, containment.open(linked):
        assert await output(sandbox, "cat ~/.tool-versions") == "nodejs 22.1.0"
        given = tomllib.loads(await output(sandbox, "cat ~/.config/mise/config.toml"))
        assert given == {"tools": {"npm:a": ["1"]}}
    assert not (tmp_path / "elsewhere").exists()


async def test_a_real_virtualenv_under_home_finds_its_packages(mode, home, tmp_path, monkeypatch):
    import venv

    venv.create(home / "env", symlinks=True)
    write(next((home / "env").glob("lib/*/site-packages")) / "mine.py", "print('imported')")
    put_on_path(monkeypatch, home / "env/bin")
    async with contain(mode, tmp_path / "state").open(spec_in(tmp_path)) as sandbox:
        assert await output(sandbox, ["python", "-c", "import mine"]) == "imported"


async def test_a_job_cannot_read_the_runners_environment(mode, tmp_path):
    async with contain(mode, tmp_path / "state").open(spec_in(tmp_path)) as sandbox:
        assert await opens(sandbox, "r", f"/proc/{os.getpid()}/environ") == []


async def test_a_job_inherits_no_file_and_no_ignored_signal(mode, tmp_path):
    async with contain(mode, tmp_path / "state").open(spec_in(tmp_path)) as sandbox:
        assert (await output(sandbox, "ls /proc/$$/fd; true")).split() == ["0", "1", "2"]
        for name, code in (("TERM", -15), ("INT", -2), ("PIPE", -13)):
            assert await (await sandbox.start(f"kill -{name} $$")).wait() == code


async def test_a_closed_folder_on_path_does_not_disguise_a_missing_program(mode, tmp_path):
    spec = spec_in(tmp_path)
    (spec.workdir / "closed").mkdir(mode=0)
    async with contain(mode, tmp_path / "state").open(spec) as sandbox:
        with pytest.raises(FileNotFoundError):
            await sandbox.start(["absent"], env={"PATH": f"{spec.workdir}/closed"})
    (spec.workdir / "closed").rmdir()


async def test_bad_input_is_named(mode, tmp_path):
    containment = contain(mode, tmp_path / "state")
    with pytest.raises(ContainmentError, match="absent does not exist"):
        async with containment.open(SandboxSpec(workdir=tmp_path / "absent", home=tmp_path / "home")):
            pass
    async with containment.open(spec_in(tmp_path)) as sandbox:
        with pytest.raises(ValueError, match="NUL"):
            await sandbox.start("echo \0")
        with pytest.raises(ValueError, match="'A=B' cannot be"):
            await sandbox.start("true", env={"A=B": ""})
        with pytest.raises(OSError, match="too long"):
            await sandbox.start(["true", "x" * 3_000_000])
    with pytest.raises(ContainmentError, match="has ended"):
        await sandbox.start("true")


async def test_sandboxes_leave_no_open_file_in_their_owner(mode, tmp_path):
    containment = contain(mode, tmp_path / "state")
    before = set(os.listdir("/proc/self/fd"))
    for _ in range(3):
        async with containment.open(spec_in(tmp_path)) as sandbox:
            unread = await sandbox.start("cat")
            unread.stdin.write(b"x" * 1_000_000)
        await asyncio.sleep(0)
    assert set(os.listdir("/proc/self/fd")) <= before


async def test_a_second_cancellation_does_not_cut_the_clean_up_short(mode, tmp_path):
    containment, started = contain(mode, tmp_path / "state"), asyncio.Event()

    async def job():
        async with containment.open(spec_in(tmp_path)) as sandbox:
            await output(sandbox, python(DETACH, tmp_path))
            started.set()
            await asyncio.Event().wait()

    task = asyncio.create_task(job())
    await started.wait()
    while task.cancel():
        await asyncio.sleep(0)
    assert not marked(str(tmp_path))


async def test_two_missions_bind_port_3000_and_neither_reaches_the_other(tmp_path):
    containment = contain("sandbox", tmp_path / "state")
    async with (
        containment.open(spec_in(tmp_path / "a")) as first,
        containment.open(spec_in(tmp_path / "b")) as second,
    ):
        await serve(first, "first", 3000)
        assert await output(second, python(CLIENT, 3000)) == "refused"
        await serve(second, "second", 3000)
        assert [await output(each, python(CLIENT, 3000)) for each in (first, second)] == ["first", "second"]


async def test_the_sandbox_has_namespaces_of_its_own(tmp_path):
    links = [f"/proc/self/ns/{kind}" for kind in ("pid", "mnt", "net", "ipc", "user")]
    async with contain("sandbox", tmp_path / "state").open(spec_in(tmp_path)) as sandbox:
        inside = (await output(sandbox, ["readlink", *links])).split()
        assert len(inside) == len(links)
        assert not set(inside) & set(map(os.readlink, links))
        assert await output(sandbox, "echo /proc/[0-9]*") == "/proc/1 /proc/3"


async def test_a_job_that_kills_all_it_can_does_not_end_its_sandbox(tmp_path):
    async with contain("sandbox", tmp_path / "state").open(spec_in(tmp_path)) as sandbox:
        assert await output(sandbox, "echo $PPID") == "1"
        await output(sandbox, "kill -KILL $PPID || true; kill -STOP $PPID || true")
        assert await output(sandbox, "echo fine") == "fine"


async def test_the_sandbox_refuses_processes_over_the_limit(tmp_path):
    code = """
import os, signal
for made in range(40):
    try:
        if os.fork() == 0:
            os.closerange(0, 3)
            signal.pause()
    except BlockingIOError:
        break
print(made)
"""
    async with contain("sandbox", tmp_path / "state", max_processes=12).open(spec_in(tmp_path)) as sandbox:
        assert 8 <= int(await output(sandbox, python(code))) < 12


async def test_without_bubblewrap_a_job_over_the_process_limit_is_ended(tmp_path):
    async with contain("process", tmp_path / "state", max_processes=8).open(spec_in(tmp_path)) as sandbox:
        process = await sandbox.start("for n in $(seq 20); do sleep 600 & done; wait")
        assert await process.wait() != 0
        assert not sandbox.out_of_memory


async def test_files_in_the_sandboxs_temp_folder_count_as_memory(tmp_path):
    async with contain("sandbox", tmp_path / "state", memory_mb=48).open(spec_in(tmp_path)) as sandbox:
        await (await sandbox.start("head -c 64M /dev/zero >/tmp/big; sleep 600")).wait()
        assert sandbox.out_of_memory


async def test_memory_that_processes_share_is_counted_once():
    from launchrail_runner.containment.watchdog import _uses_more_than

    code = (
        "import os, sys; held = b'x' * 60_000_000; os.fork(); os.fork(); os.write(1, b'.'); sys.stdin.read()"
    )
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*python(code), stdin=pipe, stdout=pipe)
    await process.stdout.readexactly(4)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    verdicts = [_uses_more_than(family, limit) for limit in (50_000_000, 150_000_000)]
    await process.communicate(b"")
    assert verdicts == [True, False]


async def test_without_bubblewrap_the_operators_proxy_is_passed_on(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.test:8080")
    monkeypatch.setenv("no_proxy", "corp.test")
    async with contain("process", tmp_path / "state").open(spec_in(tmp_path)) as sandbox:
        printed = await output(sandbox, "echo $HTTPS_PROXY $NO_PROXY")
    assert printed == "http://proxy.test:8080 corp.test,localhost,127.0.0.1,::1"


async def test_without_landlock_jobs_still_run_and_the_report_says_what_is_open(tmp_path, monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    containment = contain("process", tmp_path / "state")
    assert "no Landlock" in " ".join(containment.report.gaps)
    async with containment.open(spec_in(tmp_path)) as sandbox:
        await output(sandbox, python(DETACH, tmp_path))
    assert not marked(str(tmp_path))


def test_only_the_sandbox_is_a_boundary_and_admits_public_repositories(tmp_path):
    full, fallback = (contain(mode, tmp_path).report for mode in MODES)
    assert (full.boundary, fallback.boundary) == (True, False)
    assert ContainmentSettings().admits_public_repositories(full)
    assert not ContainmentSettings().admits_public_repositories(fallback)
    assert ContainmentSettings(public_without_sandbox=True).admits_public_repositories(fallback)


@pytest.mark.parametrize(
    ("complaint", "fix"),
    [("loopback: Failed RTM_NEWADDR", "apparmor_parser"), ("No permissions", "user namespaces")],
)
def test_a_bubblewrap_that_fails_is_found_out_and_the_fix_given(complaint, fix, tmp_path, monkeypatch):
    put_on_path(monkeypatch, script(tmp_path / "bin/bwrap", f"echo 'bwrap: {complaint}' >&2; exit 1").parent)
    report = select_containment(ContainmentSettings(), tmp_path / "state").report
    assert report.level == "process"
    assert complaint in report.gaps[0]
    with pytest.raises(ContainmentError, match=fix):
        select_containment(ContainmentSettings(minimum_level="sandbox"), tmp_path / "state")


def test_the_copy_that_the_apparmor_profile_names_is_preferred(tmp_path, monkeypatch):
    assert f" {select.OWN_BUBBLEWRAP} " in (ROOT / "deploy/apparmor/launchrail-bwrap").read_text()
    contain("sandbox", tmp_path / "state")
    monkeypatch.setattr(select, "OWN_BUBBLEWRAP", Path(shutil.copy(shutil.which("bwrap"), tmp_path)))
    assert not any("differs" in gap for gap in contain("sandbox", tmp_path / "state").report.gaps)
    put_on_path(monkeypatch, script(tmp_path / "bin/bwrap", "exit 1").parent)
    assert "differs from the system's" in contain("sandbox", tmp_path / "state").report.gaps[0]


def test_a_missing_bubblewrap_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(ContainmentError, match="apt install bubblewrap"):
        select_containment(ContainmentSettings(mode="sandbox"), tmp_path)


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    """Plain files in the shape of a delegated cgroup: they show what we write, not what a kernel does."""
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path / "cgroup")
    group = tmp_path / "cgroup" / Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    write(group / "cgroup.controllers", "cpu memory pids")
    write(group / "cgroup.procs", str(os.getpid()))
    return group


async def test_a_delegated_cgroup_gets_the_limits_and_its_verdict_is_read(cgroup, tmp_path):
    containment = contain("process", tmp_path / "state", memory_mb=64, max_processes=9, cpu_cores=1.5)
    assert (cgroup / "cgroup.subtree_control").read_text() == "+cpu +memory +pids"
    earlier = set(cgroup.glob("job-*"))
    async with containment.open(spec_in(tmp_path)) as sandbox:
        (job,) = set(cgroup.glob("job-*")) - earlier
        written = [(job / name).read_text() for name in ("memory.max", "pids.max", "cpu.max", "cgroup.procs")]
        assert written == ["67108864", "9", "150000 100000", await output(sandbox, "echo $PPID")]
        assert not sandbox.out_of_memory
        write(job / "memory.events", "oom 1\noom_kill 1\n")
        assert sandbox.out_of_memory


def test_a_cgroup_shared_with_strangers_is_left_alone_and_the_gap_named(cgroup):
    write(cgroup / "cgroup.procs", f"{os.getpid()}\n{os.getppid()}")
    found = limits.find_limits(ContainmentSettings(cpu_cores=1))
    assert "CPU limit is not enforced" in " ".join(found.gaps)
    assert not (cgroup / "cgroup.subtree_control").exists()


def test_a_limit_that_does_not_read_back_is_not_believed(tmp_path):
    link(tmp_path / "memory.max", "/dev/null")
    with pytest.raises(OSError, match="did not keep"):
        limits.write_limits(tmp_path, ContainmentSettings())
