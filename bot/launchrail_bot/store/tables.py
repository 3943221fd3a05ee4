"""The schema. A change here needs a migration in `migrations/versions`. Times are Unix seconds."""

import time
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

metadata = MetaData()


def _serial(name: str, *columns: Column[Any] | Index) -> Table:
    """A table whose ids are never used twice, even after its newest row is deleted."""
    key = Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    return Table(name, metadata, key, *columns, sqlite_autoincrement=True)


def _required(name: str, kind: Any, default: object = None) -> Column[Any]:
    return Column(name, kind, nullable=False, default=default)


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


projects = _serial(
    "projects",
    _required("forge", Text),
    _required("key", Text),
    _required("name", Text),
    Column("installation", BigInteger),
    _required("public", Boolean, False),
    _required("url", Text, ""),
    Column("overrides", JSON(none_as_null=True)),  # a local project's own set-up and verify
    Column("cursor", Text),  # how far polling has read
    _required("removed", Boolean, False),
    Index("projects_by_key", "forge", "key", unique=True),
)

# The document is the mission. The other columns repeat parts of it, to find it by.
missions = _serial(
    "missions",
    _required("project_id", BigInteger),
    Column("parent_id", BigInteger),
    Column("name", Text),
    Column("automation", Text),
    Column("thread", Integer),
    Column("pull", Integer),
    _required("branch", Text, ""),
    _required("base_branch", Text, ""),
    Column("head", Text),
    _required("stage", Text, ""),
    Column("hold", Text),
    _required("live", Boolean, True),
    _required("deploying", Boolean, False),
    Column("wake_at", Double),
    Column("paths", JSON(none_as_null=True)),  # named and changed, while it is live
    Column("place", JSON(none_as_null=True)),  # in the line for its base
    _required("title", Text, ""),
    Column("asked", Text),  # the start of the request, and the title of its issue
    Column("deploy_failed_at", Double),  # where it has a failed deployment
    _required("created_at", Double),
    _required("updated_at", Double),
    _required("document", Text, ""),
    Index("missions_by_thread", "project_id", "thread"),
    Index("missions_by_pull", "project_id", "pull"),
    Index("missions_by_head", "project_id", "head"),
    Index("missions_by_life", "live", "project_id", "stage"),
    Index("missions_by_deploying", "deploying", "project_id"),
    Index("missions_by_failed_deploy", "deploy_failed_at"),
    Index("missions_by_parent", "parent_id"),
    Index("missions_by_name", "name"),
    Index("missions_by_automation", "project_id", "automation"),
    Index("missions_by_wake", "wake_at"),
    Index("missions_by_hold", "hold", "id"),
    Index("missions_by_age", "live", "id"),
    Index("missions_by_project", "project_id", "live", "id"),
)

history = _serial(
    "history",
    Column("mission_id", BigInteger),
    _required("at", Double),
    _required("text", Text),
    Column("actor", Text),  # rows with an actor are the audit trail
    Column("refused", Boolean, nullable=False, server_default=false()),
    Index("history_by_mission", "mission_id", "id"),
)

costs = _serial(
    "costs",
    _required("project_id", BigInteger),
    _required("family_id", BigInteger),
    _required("at", Double),
    _required("usd", Double),
    _required("estimate", Boolean),
    Index("costs_by_day", "project_id", "at"),
    Index("costs_by_family", "family_id"),
)

# One row for each agent that wrote for a mission. `missions/agent_stats.py` explains the columns.
record = Table(
    "record",
    metadata,
    _key("mission_id", BigInteger),
    _key("number", Integer),
    _required("project_id", BigInteger),
    _required("day", Integer),  # on which the mission began, counted from 1970
    _required("agent", Text),
    Column("model", Text),
    _required("default_model", Boolean),
    Column("first_try", Boolean),
    _required("merged", Boolean),
    Column("went_well", Boolean),
    Column("won", Boolean),
    _required("usd", Double),
    _required("unpriced", Boolean),
    _required("seconds", Double),
    Index("record_by_day", "project_id", "day"),
)

artifacts = Table(
    "artifacts",
    metadata,
    _key("project_id", BigInteger),
    _key("name", Text),
    _required("data", LargeBinary),
)

# What a mission's checks have run. `key` is set while there is no result, and where other missions may use it.
runs = _serial(
    "runs",
    _required("mission_id", BigInteger),
    _required("job_id", Text),
    Column("key", Text),
    _required("ran_at", Double),
    _required("document", Text),
    Column("base_of", BigInteger),  # the project, for a run on its base
    Index("runs_by_base", "base_of", "id"),
    Index("runs_by_mission", "mission_id"),
    Index("runs_by_key", "key"),
)

# What verify steps keep under `artifacts`.
run_files = Table(
    "run_files",
    metadata,
    _key("job_id", Text),
    _key("checksum", Text),
    _required("mission_id", BigInteger),
    _required("project_id", BigInteger),
    _required("at", Double),
    _required("data", LargeBinary),
    Index("run_files_by_checksum", "project_id", "checksum"),
)

# The commit of a mission that a person last looked at, and the one before that.
looks = Table(
    "looks",
    metadata,
    _key("mission_id", BigInteger),
    _key("viewer", Text),
    _required("commit_id", Text),
    Column("before_id", Text),
)

# Intake

automations = Table(
    "automations",
    metadata,
    _key("project_id", BigInteger),
    Column("look_at", Double),
    Column("pushed_at", Double),
    Column("document", Text),
    Index("automations_by_look", "look_at"),
)

deliveries = _serial(
    "deliveries",
    _required("guid", Text),
    _required("event", Text),
    _required("body", LargeBinary),
    _required("at", Double),
    _required("sorted", Boolean, False),
    Index("deliveries_to_sort", "sorted", "id"),
)

# One row for each thing a person did. Retention never removes these: they are what stops a replay.
requests = Table(
    "requests",
    metadata,
    _key("project_id", BigInteger),
    _key("key", Text),
    Column("login", Text),
    Column("closed_thread", Integer),
    Column("mission_id", BigInteger),  # that a request to the API went to
    _required("at", Double),
    Index("requests_by_person", "login", "at"),
    Index("requests_by_closed_thread", "project_id", "closed_thread"),
)


def _queue(name: str) -> Table:
    return _serial(
        name,
        _required("lane", Text),
        _required("strand", Text),
        _required("project_id", BigInteger),
        Column("mission_id", BigInteger),
        _required("payload", Text),
        _required("not_before", Double, 0),
        _required("attempts", Integer, 0),
        _required("faults", Integer, 0),
        _required("queued_at", Double, time.time),
        _required("rank", Integer, 1),
        _required("failures", Integer, 0),
        Column("trouble", Text),
        Index(f"{name}_by_lane", "lane", "rank", "id"),
        Index(f"{name}_by_strand", "strand", "attempts"),
    )


inbox = _queue("inbox")
outbox = _queue("outbox")

# Items of one lane are handled in order, by whichever replica holds its lease.
lanes = Table(
    "lanes",
    metadata,
    _key("name", Text),
    Column("holder", Text),
    _required("busy_until", Double, 0),
)

# What a status comment or a check run last looked like on the forge.
posts = Table(
    "posts",
    metadata,
    _key("mission_id", BigInteger),
    _key("key", Text),
    _required("generation", Integer),
    Column("forge_id", BigInteger),
    Column("digest", Text),
    _required("concluded", Boolean, False),
)

# Fleet

runners = _serial(
    "runners",
    _required("name", Text),
    _required("secret_hash", Text),
    _required("repositories", Text, "[]"),
    _required("revoked", Boolean, False),
    _required("draining", Boolean, False),
    Column("budget", JSON(none_as_null=True)),
    Column("status", Text),
    _required("agents", Text, "[]"),
    _required("seen_at", Double, 0),
    _required("waiting_until", Double, 0),
    Column("served", JSON(none_as_null=True)),  # when it last took a job of each project
    Column("paused_agents", JSON(none_as_null=True)),  # until their quota resets
    Column("pool", Text),
    Column("joined_at", Double),
    Index("runners_by_secret", "secret_hash", unique=True),
)

# A pool's key enrols any number of short-lived runners, and can do nothing else.
pools = Table(
    "pools",
    metadata,
    _key("name", Text),
    _required("key_hash", Text),
    _required("repositories", Text),
)

enrolments = Table(
    "enrolments",
    metadata,
    _key("token_hash", Text),
    _required("repositories", Text),
    _required("expires_at", Double),
)

jobs = Table(
    "jobs",
    metadata,
    _key("id", Text),
    _required("mission_id", BigInteger),
    _required("project_id", BigInteger),
    _required("spec", Text),
    _required("state", Text),  # queued, leased or done
    _required("weight", Text),
    _required("needs", Text),
    _required("priority", Integer),
    _required("rank", Double),
    Column("prefer_runner", BigInteger),
    _required("queued_at", Double),
    Column("waiting", Text),
    _required("attempt", Integer, 0),
    Column("runner_id", BigInteger),
    Column("lease_until", Double),
    _required("stopping", Boolean, False),
    Index("jobs_by_state", "state", "project_id", "weight", "needs", "prefer_runner", "rank"),
    Index("jobs_by_mission", "mission_id"),
)

attempts = Table(
    "attempts",
    metadata,
    _key("job_id", Text),
    _key("number", Integer),
    _required("mission_id", BigInteger),
    _required("runner_id", BigInteger),
    _required("claim", Text),
    Column("salvage_branch", Text),
    Column("branch_push", Text),
    Column("salvage_push", Text),
    _required("reported", Boolean, False),
    _required("log_size", BigInteger, 0),
    Index("attempts_by_claim", "runner_id", "claim", unique=True),
    Index("attempts_by_mission", "mission_id"),
)

controls = Table(
    "controls",
    metadata,
    _key("job_id", Text),
    _key("number", Integer),
    _required("payload", Text),
)

# All of a mission's jobs write to one log, so that a reader's place is one number.
logs = Table("logs", metadata, _key("mission_id", BigInteger), _required("size", BigInteger))

log_chunks = Table(
    "log_chunks",
    metadata,
    _key("mission_id", BigInteger),
    _key("ends_at", BigInteger),
    _required("data", LargeBinary),
    _required("at", Double),
    _required("part", Text, "work"),
    Index("log_chunks_by_age", "at"),
)

# Named moments, such as when a bot was last alive.
marks = Table("marks", metadata, _key("name", Text), _required("at", Double))

# Browser sessions, and the one-time links that open one. The operator has no login.
sign_ins = Table(
    "sign_ins",
    metadata,
    _key("secret_hash", Text),
    _required("kind", Text),  # link or session
    Column("login", Text),
    Column("user_id", BigInteger),
    _required("expires_at", Double),
)
