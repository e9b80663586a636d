"""Splits a list of expressions, which are left unread."""


def items(text: str) -> list[str]:
    """Split a list, in brackets or not, at its own commas."""
    text = text.strip()
    found, start, depth, closings = [], 0, 0, 0
    for at, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        closings += depth == 0
        if character == "," and depth == 0:
            found.append(text[start:at].strip())
            start = at + 1
    if closings == 1 and text[:1] + text[-1:] in ("()", "[]"):
        return items(text[1:-1])
    return [*found, text[start:].strip()] if text[start:].strip() else found
