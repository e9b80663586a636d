"""The errors that reasoning itself can raise."""


class SymshapeError(Exception):
    """The base of every error that symshape raises. `kind` is its name in a JSON answer."""

    kind = "invalid"


class LimitError(SymshapeError, ValueError):
    """The input is past a stated limit."""

    kind = "limit"


class ContradictionError(SymshapeError, ValueError):
    """No point satisfies the user's ranges and assumptions."""

    kind = "contradiction"


# A stage that meets one of these in its own arithmetic proves nothing and lets the next one try.
# (An integer beyond 1e308 overflows when it meets an interval's infinite end.)
TOO_LARGE = (LimitError, OverflowError, RecursionError)
