import json
import subprocess
import sys

SCRIPT = """
import logging, structlog, sys
from launchrail.logs import configure_logging
configure_logging()
secret = sys.argv[1]
structlog.get_logger("launchrail_bot").info("job taken", job=7, lines=["one\\n" + secret])
try:
    raise ValueError(secret)
except ValueError:
    logging.getLogger("uvicorn.error").exception("failed at postgresql://bot:%s@db/x", "hunter22")
"""


def test_a_service_logs_one_json_object_a_line_without_secrets():
    secret = "ghs_" + "aB3" * 12
    said = subprocess.run([sys.executable, "-c", SCRIPT, secret], capture_output=True, text=True).stderr

    ours, foreign = map(json.loads, said.splitlines())

    assert ours.pop("timestamp")
    assert ours == {"event": "job taken", "level": "info", "job": 7, "lines": ["one\n[masked]"]}
    assert foreign["event"] == "failed at postgresql://bot:[masked]@db/x"
    assert foreign["exception"].endswith("ValueError: [masked]")
