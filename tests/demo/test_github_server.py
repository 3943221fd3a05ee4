import os
import socket
import sys

import httpx

from launchrail_demo.github_server import serving
from launchrail_demo.repository import Repository
from tests.support.machines import linux_only


def test_a_request_that_the_end_cuts_short_prints_no_traceback(tmp_path, caplog):
    with socket.socket() as client, serving(Repository(tmp_path / "github", {"a": ""})) as github:
        client.connect(("127.0.0.1", httpx.URL(github.url).port))
        head = "POST /acme/shop.git/git-upload-pack HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n"
        client.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert b"100" in client.recv(100)  # it now waits for the body

    assert not [record for record in caplog.records if record.exc_info]


@linux_only
def test_ctrl_c_does_not_reach_its_git(tmp_path):
    alias = f'alias.group=!"{sys.executable}" -c "import os; print(os.getpgrp())"'

    assert int(Repository(tmp_path / "github", {"a": ""}).git("-c", alias, "group")) != os.getpgrp()
