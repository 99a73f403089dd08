"""Other people's words, made safe to show."""

import re

NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def printable(text: str) -> str:
    """Spells out control characters, so that a name or a line of code can't steer a terminal or hide text."""
    return "".join(
        character
        if character.isprintable() or character == "\n"
        else character.encode("unicode_escape").decode()
        for character in text
    )


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def inert(cell: str) -> str:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) and not NUMBER.fullmatch(cell) else cell
