import asyncio
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from launchrail_runner.checks.output import EXCERPT_LIMIT, Decoder, clean, excerpt
from launchrail_runner.checks.run import run_command

# Exits 1 if another process holds the port, which `LISTEN` does for as long as it lives.
BIND = "held = socket.socket(); held.bind(('127.0.0.1', int(os.environ['PORT'])))\n"
LISTEN = f"{BIND}print('listening'); time.sleep(600)"


async def test_a_passing_command_is_logged_and_keeps_no_output(sandbox, script, log, workdir):
    command = script("print(os.environ['WORD'], repr(sys.stdin.read())); print('warned', file=sys.stderr)")
    report = await run_command(sandbox, "test", command, log, workdir=workdir, env={"WORD": "hello"})
    assert (report.outcome, report.exit_code, report.output, report.command) == ("passed", 0, "", command)
    assert log.text == "hello ''\nwarned\n"


async def test_a_missing_program_is_a_failed_step(sandbox, log, workdir):
    report = await run_command(sandbox, "test", "no-such-program", log, workdir=workdir)
    assert report.outcome == "failed" and report.output


async def test_colours_and_foreign_encodings_become_plain_text(sandbox, script, log, workdir):
    data = b"\x1b[31mred\x1b[0m\r\ncaf\xe9\n" + "wide".encode("utf-16-le")
    command = script(f"sys.stdout.buffer.write({data!r}); sys.exit(3)")
    report = await run_command(sandbox, "test", command, log, workdir=workdir)
    assert (report.exit_code, report.output) == (3, "red\ncaf\ufffd\nwide")


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["é", "●", "a", "\r\n", "\x1b[1;31m", "\x1b]8;;link\x1b\\"])), st.integers(1, 9)
)
def test_where_chunks_are_cut_makes_no_difference(pieces, size):
    data, decoder = "".join(pieces).encode(), Decoder()
    chunks = [decoder.feed(data[start : start + size]) for start in range(0, len(data), size)]
    assert "".join(chunks) + decoder.feed(b"", final=True) == clean("".join(pieces))


async def test_the_excerpt_keeps_an_early_error_and_the_summary(sandbox, script, log, workdir):
    command = script(
        "noise = 'compiling\\n' * 9000\nsys.exit(noise + 'a.py:3: error: Bad\\n' + noise + '1 error')"
    )
    (workdir / "a.py").touch()
    report = await run_command(sandbox, "test", command, log, workdir=workdir)
    assert "a.py:3: error: Bad" in report.output and report.output.endswith("1 error")
    assert len(report.output) <= EXCERPT_LIMIT
    assert [(problem.path, problem.line) for problem in report.problems] == [("a.py", 3)]


def test_the_excerpt_keeps_the_cause_that_npm_names_first():
    missing = "npm error Missing: a@1.0.0 from lock file\n" * 1000
    assert "in sync" in excerpt(f"npm error The lock file is not in sync.\n{missing}")


@pytest.mark.parametrize("piece", [b"x" * 64, b"x" * 63 + b"\n"], ids=["one line", "many lines"])
@pytest.mark.long
async def test_huge_output_reaches_the_log_in_bounded_memory(piece, sandbox, script, workdir):
    megabytes, logged = 64, 0

    async def count(text):
        nonlocal logged
        logged += len(text)

    command = script(f"for _ in range({megabytes}): sys.stdout.buffer.write({piece!r} * 16384)\nos._exit(1)")
    tracemalloc.start()
    try:
        report = await run_command(sandbox, "test", command, count, workdir=workdir)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert logged == megabytes << 20
    assert peak < 50 << 20 and len(report.output) <= EXCERPT_LIMIT


async def test_a_slow_log_loses_nothing_of_a_command_that_has_ended(
    sandbox, script, log, workdir, monkeypatch
):
    monkeypatch.setattr("launchrail_runner.containment.output.LINGER_SECONDS", 0.2)

    async def slow(text):
        await asyncio.sleep(0.1)
        await log(text)

    await run_command(sandbox, "test", script("print('x' * 4_000_000)"), slow, workdir=workdir)
    assert len(log.text) == 4_000_001


@pytest.mark.parametrize(
    "daemon", ["time.sleep(600)", "while True: print('tick', flush=True); time.sleep(0.01)"]
)
async def test_a_daemon_that_holds_the_pipe_does_not_hold_the_step(daemon, sandbox, script, log, workdir):
    start = (
        f"subprocess.Popen([sys.executable, '-c', {f'import time{chr(10)}{daemon}'!r}], stdout=sys.stdout)"
    )
    report = await run_command(sandbox, "test", script(f"{start}; print('done')"), log, workdir=workdir)
    assert report.outcome == "passed" and "done" in log.text


async def test_cancelling_kills_the_command(sandbox, script, log, workdir):
    listening = asyncio.Event()

    async def notice(_):
        listening.set()

    async def port_is_free():
        return (await run_command(sandbox, "bind", script(BIND), log, workdir=workdir)).outcome == "passed"

    step = asyncio.create_task(run_command(sandbox, "test", script(LISTEN), notice, workdir=workdir))
    await listening.wait()
    assert not await port_is_free()
    step.cancel()
    with pytest.raises(asyncio.CancelledError):
        await step
    async with asyncio.timeout(60):
        while not await port_is_free():
            pass


async def test_junit_names_the_tests_and_the_output_the_type_errors(sandbox, script, log, workdir):
    xml = '<testsuite><testcase name="adds"><failure/></testcase><testcase name="fine"/></testsuite>'
    command = script(
        f"pathlib.Path('r.xml').write_text({xml!r}); sys.exit('FAILED a.py::adds\\na.py:1: error: Bad')"
    )
    report = await run_command(sandbox, "test", command, log, workdir=workdir, junit="r.xml")
    assert [problem.name for problem in report.problems] == ["adds", "a.py: Bad"]
