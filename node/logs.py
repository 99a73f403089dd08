"""A node's log: one line for each record, on stderr, for people or as JSON."""

import json
import logging
from datetime import UTC, datetime

from .text import printable


class Lines(logging.Formatter):
    def __init__(self, site: str, as_json: bool) -> None:
        super().__init__()
        self._site, self._as_json = site, as_json

    def format(self, record: logging.LogRecord) -> str:
        time, run = datetime.fromtimestamp(record.created, UTC), getattr(record, "run", None)
        level, message = record.levelname.lower(), record.getMessage()
        if record.exc_info:
            message += "\n" + self.formatException(record.exc_info)
        if self._as_json:
            stamp = time.isoformat(timespec="milliseconds")
            return json.dumps(
                {"time": stamp, "level": level, "site": self._site, "run": run, "message": message}
            )
        place = self._site if run is None else f"{self._site}, run {run}"
        return printable(f"{time:%Y-%m-%dT%H:%M:%SZ} {level:7} [{place}] {' '.join(message.splitlines())}")


def start_logging(level: int, site: str, as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(site, as_json))
    logger = logging.getLogger("fedseal")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(level)
