"""The bot holds a runner to the limits on artifacts."""

from pydantic import TypeAdapter

from launchrail_bot.store import run_files, tables
from launchrail_protocol import fleet
from launchrail_protocol.jobs import Job
from launchrail_protocol.results import checksum
from tests.support.stores import PROJECT


def test_a_job_has_room_for_so_many_files_and_bytes_and_only_its_project_reads_them(store, monkeypatch):
    monkeypatch.setattr(fleet, "MAX_ARTIFACTS", 2)
    monkeypatch.setattr(fleet, "MAX_ARTIFACT_BYTES", 10)
    store.job("1-1")
    job = TypeAdapter(Job).validate_json(store.column(tables.jobs.c.spec)[0])

    sent = [b"123456", b"123456", b"12345", b"1", b"2"]

    assert [store(run_files.put, job, data) for data in sent] == [True, True, False, True, False]
    assert [store(run_files.get, project, checksum(b"1")) for project in (PROJECT, PROJECT + 1)] == [
        b"1",
        None,
    ]
