"""A run's updates as CSV, in which a member's name can't become a formula."""

import csv
import io
from collections.abc import Iterator
from threading import Lock

from ..ledger.scores import METRICS
from ..ledger.state import Round, Run
from ..text import inert, one_line
from ..views.updates import update_view

COLUMNS = ("round", "trainer", "state", "verdict", "strike", "norm", "bound", "score", "reputation", *METRICS)
BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel guesses another encoding.


def updates_csv(run: Run, lock: Lock) -> str:
    """Takes the lock for a round at a time, so that a long run holds up no other request."""
    output = io.StringIO()
    # Quoted, so that a semicolon in a name starts no new cell where that is the separator.
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS)
    names = [inert(one_line(name)) for name in run.trainer_names(range(len(run.roster.trainers)))]
    for current in list(run.rounds.values()):
        with lock:
            rows = list(_rows(run, current, names))
        writer.writerows(rows)
    return BYTE_ORDER_MARK + output.getvalue()


def _rows(run: Run, current: Round, names: list[str]) -> Iterator[list[object]]:
    for trainer, name in enumerate(names):
        update = update_view(run, current, trainer)
        place = {"round": current.number, "trainer": name, "bound": current.norm_bound}
        cells = vars(update) | update.metrics | place
        yield [cells.get(column) for column in COLUMNS]
