"""The services' own log: readable on a terminal, one JSON object a line anywhere else."""

import logging
import os
import sys

import structlog

from launchrail_protocol.masking import mask


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {key: _masked(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(each) for each in value]
    return value if isinstance(value, int | float | None) else mask(str(value))


def _mask_values(
    _logger: object, _level: str, event: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    """Before rendering: JSON's escapes would hide a secret that follows a line break."""
    return {key: _masked(value) for key, value in event.items()}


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
    processors = [formatter.remove_processors_meta, _mask_values, *render]
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(foreign_pre_chain=shared, processors=processors))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("launchrail", "launchrail_bot", "launchrail_runner"):
        logging.getLogger(package).setLevel(logging.INFO)
