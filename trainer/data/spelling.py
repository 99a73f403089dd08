"""When two spellings of a name or of a value mean the same."""

import re
import unicodedata

_DECIMAL = re.compile(r"([+-]?)(\d+)(?:[.,](\d*))?")
_DASHES = str.maketrans(
    "\u2212\u2010\u2011\u2013\u2014\u2018\u2019\u201c\u201d", "-----''\"\"", "\u200b\ufeff"
)


def tidy(text: str) -> str:
    """The text with plain dashes and quotes, and single spaces between its words."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_DASHES).split())


def name_key(name: str) -> str:
    """Equal for `Blood Pressure`, `blood_pressure` and `BLOOD-PRESSURE`."""
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", " ", tidy(name).casefold())


def value_key(value: str) -> str:
    """Equal for `Yes`, ` yes` and `YES.`, and for `1`, `1.0` and `1,0`."""
    text = tidy(value).casefold()
    text = text.removesuffix(".") or text
    if match := _DECIMAL.fullmatch(text):
        sign, whole, fraction = match.groups("")
        return f"{sign.strip('+')}{whole}.{fraction}".rstrip("0").rstrip(".")
    return text
