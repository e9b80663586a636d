"""What an operation gives: a number for each lane, and what happened on the way to each."""

# A lane's history is a union of these bits.
OVERFLOWED = 1  # An int32 could not hold an exact result.
WRAPPED = 2  # A narrow or unsigned integer could not, which C defines and kernels may intend.
DIVIDED_BY_ZERO = 4
LOADED = 8
OVERFLOWED_64 = 16  # An int64 could not.

# A pointer is an argument's number times this, plus a count of bytes that may be negative.
ARGUMENT_SPACING = 2**100


class Value:
    """The lanes are in row-major order, and `history` is None when it would be all zeros.

    An integer is held as the signed reading of its bits, but for an i1, which is 0 or 1. Python's
    own integers hold them, so that the exact result is at hand beside the wrapped one.
    """

    __slots__ = ("history", "lanes")

    def __init__(self, lanes, history=None):
        self.lanes, self.history = lanes, history

    @property
    def histories(self):
        return self.history or [0] * len(self.lanes)

    def take(self, indices):
        lanes, history = self.lanes, self.history
        return Value([lanes[i] for i in indices], history and [history[i] for i in indices])


def concatenated(values):
    history = [bits for value in values for bits in value.histories]
    return Value([x for value in values for x in value.lanes], history if any(history) else None)


def merged(first, second):
    if first is None or second is None:
        return first or second
    return [a | b for a, b in zip(first, second, strict=True)]


def limits(bits, is_signed):
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if is_signed else (0, 2**bits - 1)


def wrap(number, bits):
    if bits == 1:
        return number & 1
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def signed(number, bits):
    return -number if bits == 1 else number


def unsigned(number, bits):
    return number % (1 << bits)


def fitted(exact, history, bits, is_signed):
    """Wrap exact results to a type, and mark the lanes that this changes."""
    low, high = limits(bits, is_signed)
    if min(exact) < low or max(exact) > high:
        mark = {32: OVERFLOWED, 64: OVERFLOWED_64}.get(bits, WRAPPED) if is_signed else WRAPPED
        history = merged(history, [0 if low <= x <= high else mark for x in exact])
    elif is_signed:
        return Value(exact, history)
    return Value([wrap(x, bits) for x in exact], history)
