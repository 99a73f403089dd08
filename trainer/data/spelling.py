"""When two spellings of a name or of a value mean the same."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice

# A comma before exactly three digits may group thousands, so "1,000" is not taken for 1.
_DECIMAL = re.compile(r"[+-]?[0-9]{1,28}(\.[0-9]*|,(?![0-9]{3}$)[0-9]+)?(e[+-][0-9]{1,2})?")
_PLAIN = str.maketrans(
    "\u2212\u2010\u2011\u2013\u2014\u2018\u2019\u201c\u201d", "-----''\"\"", "\0\u200b\ufeff"
)
_QUOTED_LENGTH = 40


def tidy(text: str) -> str:
    """The text with plain digits, dashes and quotes, and single spaces between its words."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN)
    return " ".join(text.split())


def name_key(name: str) -> str:
    """Equal for `Blood Pressure`, `blood_pressure` and `BLOOD-PRESSURE`."""
    return re.sub(r"(?<=[^\W_])[ _-]+(?=[^\W_])", " ", tidy(name).casefold())


def value_key(value: str) -> str:
    """Equal for `Yes`, ` yes` and `YES.`, and for `1`, `01`, `1.0` and `1,0`."""
    text = tidy(value).casefold()
    text = text.rstrip(". ") or text
    if _DECIMAL.fullmatch(text):
        return f"{Decimal(text.replace(',', '.')).normalize() + 0:f}"
    return text


def quoted(text: str) -> str:
    """A user's text for a message: short, and with its control characters escaped."""
    return repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "...")


def listed(texts: Iterable[str], most: int = 12) -> str:
    shown = [quoted(text) for text in islice(texts, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
