"""What verify steps kept. A stranger's code may have written it, so a browser shows only plain pictures."""

from pathlib import PurePosixPath
from urllib.parse import quote

from fastapi import HTTPException, Response

from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.model import Mission
from launchrail_bot.store import run_files
from launchrail_bot.web.access import Viewer
from launchrail_protocol import api
from launchrail_protocol.results import Artifact, RunReport, image_type
from launchrail_protocol.text import storable


def of(mission: Mission) -> list[api.ArtifactView]:
    """Those of the head commit, each with the file that the base made under the same path."""
    change, found = Change.of(mission), []
    for spec in change.head_specs:
        after, before = _by_path(change.report(spec)), _by_path(change.base_report(spec))
        found += [
            api.ArtifactView(path=path, platform=spec.platform, after=file, before=before.get(path))
            for path, file in after.items()
        ]
    return found


def _by_path(report: RunReport | None) -> dict[str, Artifact]:
    return {each.path: each for step in (report.steps if report else []) for each in step.artifacts}


async def download(viewer: Viewer, mission: Mission, checksum: str) -> Response:
    data = await viewer.bot.db.read(run_files.get, mission.project.id, storable(checksum))
    if data is None:
        raise HTTPException(404, "This file is no longer kept. Verify again to make it anew.")
    known = [each for run in mission.checks.runs for each in _by_path(run.report).values()]
    name = next((PurePosixPath(each.path).name for each in known if each.checksum == checksum), checksum[:12])
    picture = image_type(data)  # by its bytes, whatever its name or the runner says
    headers = {
        "Content-Disposition": f"{'inline' if picture else 'attachment'}; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return Response(data, media_type=picture or "application/octet-stream", headers=headers)
