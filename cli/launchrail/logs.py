"""The services' own log: readable on a terminal, one JSON object a line anywhere else."""

import logging
import os
import sys

import structlog

from launchrail_protocol.masking import mask


def configure_logging() -> None:
    render: list[structlog.typing.Processor] = [structlog.processors.JSONRenderer()]
    if sys.stderr.isatty():
        render = [
            structlog.dev.ConsoleRenderer(colors=sys.platform != "win32" and not os.environ.get("NO_COLOR"))
        ]
    shared: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[*shared, formatter.wrap_for_formatter], logger_factory=structlog.stdlib.LoggerFactory()
    )
    processors = [formatter.remove_processors_meta, *render, lambda _logger, _level, text: mask(str(text))]
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(foreign_pre_chain=shared, processors=processors))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("launchrail", "launchrail_bot", "launchrail_runner"):
        logging.getLogger(package).setLevel(logging.INFO)
