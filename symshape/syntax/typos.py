"""Finds the name that a slip of the keyboard was meant to be.

Only one slip is allowed for, since a name that is merely similar may be real: `tl.atomic_load` is
not a misspelling of `tl.atomic_and`.
"""

from collections.abc import Iterable
from itertools import takewhile

_MIN_LENGTH = 3  # Any two shorter names are a slip apart.


def meant(typed: str, known: Iterable[str]) -> str | None:
    """Return the known name that is one slip away. One with the same letters is the likeliest."""
    close = [name for name in known if _is_slip(typed.lower(), name.lower())]
    if typed in close or len(typed) < _MIN_LENGTH:
        return None
    return min(close, key=lambda name: (sorted(name) != sorted(typed), name), default=None)


def did_you_mean(typed: str, known: Iterable[str], prefix: str = "") -> str:
    """Return words to follow the name in a message, or none."""
    name = meant(typed, known)
    return f" (did you mean `{prefix}{name}`?)" if name else ""


def _is_slip(a: str, b: str) -> bool:
    """A character is wrong, missing or spare, or two neighbours are swapped."""
    same = len(list(takewhile(bool, map(str.__eq__, a, b))))
    a, b = a[same:], b[same:]
    return a[1:] in (b[1:], b) or a == b[1:] or a[:2][::-1] + a[2:] == b
