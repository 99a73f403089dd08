"""A site's own records."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..config.site import SiteConfig
from ..errors import ConfigError

if TYPE_CHECKING:
    from ...trainer.data.records import Records
    from ...trainer.data.schema import Schema

# Exports drift a little between the day of the roster and the day of the run.
LEAST_SHARE_OF_ROSTER_ROWS = 0.9


def load_site_records(site: SiteConfig, schema: "Schema", override: Path | None = None) -> "Records":
    from ...trainer.data.load import load

    return load(require_data(override or site.data), schema, renames=site.renames)


def require_data(path: Path | None) -> Path:
    if path is None:
        raise ConfigError("This site trains, but has no data. Set `data` in site.toml, or pass --data.")
    return path


def check_row_count(rows: int, on_roster: int) -> None:
    """The count sets the site's weight, its pay, and how many rows an explanation is pooled over."""
    if rows < LEAST_SHARE_OF_ROSTER_ROWS * on_roster:
        raise ConfigError(
            f"This site has {rows:,} rows, and the roster counts on {on_roster:,}. "
            "Point `data` at the full file, or ask the admin for a run with the right count."
        )
