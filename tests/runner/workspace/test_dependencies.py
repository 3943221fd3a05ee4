import os

import pytest

from launchrail_runner.workspace.dependencies import MAX_ENTRIES, DependencyCache

MANIFESTS = {"work/package.json": "{}", "work/packages/a/package.json": "{}"}
MODULES = {"work/node_modules/x/i.js": "1", "work/packages/a/node_modules/y/i.js": "1"}
DOWNLOADS = {
    "home/.npm/_cacache/x": "1",
    "home/.m2/repository/x.jar": "1",
    "home/.cache/uv/archive-v0/x": "1",
}
UNMOVABLE = dict.fromkeys(
    [
        *("work/.venv/x", "work/node_modules/.cache/x", "home/.cache/uv/sdists-v9/editable/x"),
        *("home/.npmrc", "home/.npm/_logs/x", "home/.m2/settings.xml", "home/.cargo/credentials.toml"),
    ],
    "1",
)


@pytest.fixture
def cache(tmp_path):
    return DependencyCache(tmp_path / "cache")


def job(project, name, files):
    project.write(project.root / name, MANIFESTS | files)
    return project.root / name / "work", project.root / name / "home"


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*") if p.is_file()}


def test_the_key_follows_lockfiles_and_the_command_but_not_the_code(project, cache):
    base = project.commit({"web/package-lock.json": "1", "a.js": "1"})
    code = project.commit({"a.js": "2"}, on=base)
    lock = project.commit({"web/package-lock.json": "2"}, on=base)
    keys = [cache.key(project.mirror.tree(commit), "npm ci") for commit in (base, code, lock)]
    assert keys[0] == keys[1] != keys[2]
    assert cache.key(project.mirror.tree(base), "npm install") != keys[0]


def test_only_what_can_be_moved_is_restored_and_an_agents_edits_stay_its_own(project, cache):
    assert not cache.restore("k", *job(project, "first", {}))
    cache.store("k", *job(project, "first", MODULES | DOWNLOADS | UNMOVABLE))
    assert cache.restore("k", *job(project, "second", {}))
    edited = dict.fromkeys(MODULES | DOWNLOADS, "edited")
    assert cache.restore("k", *job(project, "second", edited))
    assert contents(project.root / "second") == MANIFESTS | edited
    assert cache.restore("k", *job(project, "third", {}))
    assert contents(project.root / "third") == MANIFESTS | MODULES | DOWNLOADS


def test_pnpms_modules_are_set_up_in_place(project, cache):
    cache.store("k", *job(project, "first", MODULES | {"work/pnpm-lock.yaml": ""}))
    assert cache.restore("k", *job(project, "second", {}))
    assert contents(project.root / "second") == MANIFESTS


def test_a_miss_gets_the_newest_downloads_and_old_entries_go(project, cache):
    for number in range(MAX_ENTRIES + 1):
        cache.store(f"k{number}", *job(project, "first", MODULES | {"home/.cache/pip/x": str(number)}))
        os.utime(project.root / "cache/entries" / f"k{number}", (number, number))
    assert not cache.has("k0") and cache.has("k1")
    assert not cache.restore("other", *job(project, "second", {}))
    assert contents(project.root / "second") == MANIFESTS | {"home/.cache/pip/x": str(MAX_ENTRIES)}


def test_hosts_add_up(cache):
    assert cache.hosts() == set()
    cache.remember_hosts({"a.example"})
    cache.remember_hosts({"b.example"})
    assert cache.hosts() == {"a.example", "b.example"}
