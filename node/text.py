"""Other people's words, made safe to show."""


def printable(text: str) -> str:
    """Spells out control characters, so that a name or a line of code can't steer a terminal or hide text."""
    return "".join(
        character
        if character.isprintable() or character == "\n"
        else character.encode("unicode_escape").decode()
        for character in text
    )
