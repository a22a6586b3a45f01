"""What web, worker, beat and watcher do before their own work."""

import logging

from controlplane.serving import health, logs, schema

logger = logging.getLogger(__name__)


def begin(part: str) -> None:
    logs.catch_strays()
    health.forget(part)
    schema.wait_until_current()
    logger.info("Starting the %s process", part)
