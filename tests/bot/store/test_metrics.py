import time

from prometheus_client.parser import text_string_to_metric_families

from launchrail_bot import monitoring
from launchrail_bot.store import jobs, runners, tables
from launchrail_protocol.fleet import RunnerStatus
from tests.support.bare_runner import STATUS
from tests.support.stores import PROJECT


def test_the_metrics_count_the_whole_installation_and_name_nothing(store):
    now = float(int(time.time()))
    for name, tags in {
        "a": ["windows"],
        "b": ["windows", "gpu"],
        "c": [],
        "running": ["gpu"],
        "done": [],
    }.items():
        store.job(name, tags=tags, at=now - 30)
    store(jobs.lease, "running", 1, "claim", 60)
    store(jobs.finish, "done")
    store.mission(stage="coding", hold="question")
    store.mission(stage="coding")
    store.mission(stage="merged", live=False)
    store.add(tables.outbox, lane="a", strand="a", project_id=PROJECT, payload="", queued_at=now - 90)
    for name, at in {"desk-1": now, "desk-2": now, "desk-3": now - 61}.items():
        runner = store(runners.enrol, store(runners.invite), name).runner
        store(runners.report, runner, RunnerStatus(**STATUS), 0, at=at)
    store(runners.change, 2, draining=True)

    text = store(monitoring.measure, 60, at=now).decode()

    found = {
        family.name.removeprefix("launchrail_"): {
            next(iter(each.labels.values())): each.value for each in family.samples
        }
        for family in text_string_to_metric_families(text)
    }
    assert {stage: count for stage, count in found.pop("missions").items() if count} == {
        "coding": 2,
        "merged": 1,
    }
    assert found == {
        "jobs_queued": {"any": 1, "linux": 0, "windows": 2, "gpu": 1},
        "jobs_running": {"any": 0, "linux": 0, "gpu": 1},
        "jobs": {"coding": 0, "verify": 4, "light": 0},
        "job_wait_seconds": {"coding": 0, "verify": 30, "light": 0},
        "missions_held": {"question": 1},
        "backlog": {"deliveries": 0, "inbox": 0, "outbox": 1},
        "backlog_age_seconds": {"deliveries": 0, "inbox": 0, "outbox": 90},
        "runners": {"online": 1, "paused": 0, "draining": 1, "offline": 1},
        "slots_free": {"coding": 1, "verify": 1, "light": 1},
    }
    assert "acme" not in text and "desk" not in text


def test_typed_tags_cannot_grow_the_metrics_without_end(store):
    store.job("j", tags=[f'"{number}\n' for number in range(500)])

    families = text_string_to_metric_families(store(monitoring.measure, 60).decode())

    assert len(next(iter(families)).samples) == monitoring.MAX_TAGS
