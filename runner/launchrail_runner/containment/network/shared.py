"""The way out for jobs that share the machine's network."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from launchrail_runner.containment.environment import operator_proxy_environment
from launchrail_runner.containment.network.hosts import HostPolicy
from launchrail_runner.containment.network.packages.mirrors import PackageMirrors
from launchrail_runner.containment.network.proxy import Proxy, proxy_variables
from launchrail_runner.containment.network.relay import serving


@asynccontextmanager
async def way_out(mirrors: PackageMirrors, ca_file: Path | None) -> AsyncIterator[dict[str, str]]:
    """The job's proxy variables. Only to add a mirror's login does it get a proxy, which filters nothing."""
    if not any(each.authorization for each in mirrors.named):
        yield operator_proxy_environment()
        return
    password = secrets.token_hex(16)  # other accounts on this machine can reach the port too
    policy = HostPolicy(any_public_host=True)
    proxy = Proxy(policy, set(), set(), ca_file, mirrors, password, is_public=lambda _: True)
    async with serving(proxy.handle) as port:
        yield proxy_variables(f"http://job:{password}@127.0.0.1:{port}")
