"""A run's updates as CSV, in which a member's name can't become a formula."""

import csv
import io

from ..ledger.scores import METRICS
from ..ledger.state import Run
from ..text import printable
from ..views.updates import update_view

COLUMNS = ("round", "trainer", "state", "verdict", "strike", "norm", "bound", "score", "reputation", *METRICS)
FORMULA_STARTS = ("=", "+", "-", "@")
BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel guesses another encoding.


def updates_csv(run: Run) -> str:
    output = io.StringIO()
    # Quoted, so that a semicolon in a name starts no new cell where that is the separator.
    writer = csv.DictWriter(output, COLUMNS, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for current in run.rounds.values():
        for trainer in range(len(run.roster.trainers)):
            update = update_view(run, current, trainer)
            place = {"round": current.number, "trainer": inert(update.trainer), "bound": current.norm_bound}
            writer.writerow(vars(update) | update.metrics | place)
    return BYTE_ORDER_MARK + output.getvalue()


def inert(text: str) -> str:
    text = printable(text).replace("\n", "\\n")
    return "'" + text if text.lstrip().startswith(FORMULA_STARTS) else text
