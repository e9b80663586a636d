"""Ground truth by Python's own arithmetic. Only text that the tests wrote is evaluated."""

import itertools
import math
from functools import lru_cache

WINDOW = 5  # how far an unbounded range is enumerated


@lru_cache(maxsize=4096)
def _compiled(text):
    # Python makes a float of `(2**((-1)))`, where a shift raises the error that we want.
    return compile(text.replace("(2**((", "(1 << (("), "<test>", "eval")


def next_power_of_2(n):
    return next(p for p in (2**k for k in itertools.count()) if p >= n) if n > 0 else 0


def value(text, point):
    """None where Python would divide by zero, or where an exponent or a shift is negative."""
    try:
        return eval(_compiled(str(text)), {"next_power_of_2": next_power_of_2}, dict(point))
    except ZeroDivisionError:
        return None
    except ValueError as error:
        if "negative" not in str(error):
            raise
        return None


def points(symbols):
    """Every point of the ranges, or of a window where a range is open."""

    def values(spec):
        low = spec.get("min", min(spec.get("max", WINDOW), WINDOW) - 2 * WINDOW)
        return range(low, spec.get("max", low + 2 * WINDOW) + 1)

    for point in itertools.product(*map(values, symbols.values())):
        yield dict(zip(symbols, point, strict=True))


def is_finite(symbols):
    return all("min" in spec and "max" in spec for spec in symbols.values())


def views(query):
    return [query] if "sizes" in query else [query[key] for key in "ab" if key in query]


def is_admissible(query, point):
    for name, spec in query["symbols"].items():
        if not spec.get("min", -math.inf) <= point[name] <= spec.get("max", math.inf):
            return False
    if not all(value(fact, point) for fact in query.get("assume", ())):
        return False
    if value(query.get("claim", query.get("expr", 0)), point) is None:
        return False
    for view in views(query):
        sizes, strides, offset = concrete(view, point)
        if None in (*sizes, *strides, offset) or any(size < 0 for size in sizes):
            return False
    return True


def admissible_points(query):
    return [point for point in points(query["symbols"]) if is_admissible(query, point)]


def concrete(view, point):
    sizes, strides = ([value(text, point) for text in view[key]] for key in ("sizes", "strides"))
    return sizes, strides, value(view.get("offset", 0), point)


def address(view, point, index):
    sizes, strides, offset = concrete(view, point)
    assert all(0 <= i < size for i, size in zip(index, sizes, strict=True))
    return offset + sum(i * stride for i, stride in zip(index, strides, strict=True))


def addresses(sizes, strides, offset=0):
    steps = ([i * stride for i in range(size)] for size, stride in zip(sizes, strides, strict=True))
    return [offset + sum(step) for step in itertools.product(*steps)]


def layout(sizes, strides):
    """The six properties, each from what it means. `test_against_torch` checks these too."""
    rank = len(sizes)
    last = [1, *reversed(range(2, rank)), 0]

    def packed(order):
        return all(
            sizes[dim] == 1 or strides[dim] == math.prod(sizes[inner] for inner in order[:at])
            for at, dim in enumerate(order)
        )

    def ascending():
        reach = [0] + [sizes[dim] * strides[dim] for dim in last]
        clears = all(strides[dim] >= reach[at] for at, dim in enumerate(last))
        return clears and 0 not in sizes and strides[1] not in (0, reach[-2])

    return {
        "is_contiguous": 0 in sizes or packed(list(reversed(range(rank)))),
        "is_channels_last_contiguous": rank == 4 and packed(last),
        "is_channels_last_3d_contiguous": rank == 5 and packed(last),
        "is_channels_last": rank == 4 and ascending(),
        "is_channels_last_3d": rank == 5 and ascending(),
        "is_non_overlapping_and_dense": 0 in sizes
        or any(packed(order) for order in itertools.permutations(range(rank))),
    }


def assert_verdict(query, answer, truth):
    """That neither it nor its witnesses are wrong."""
    for key, wanted in (("true_at", True), ("false_at", False)):
        if answer["verdict"] == "sometimes" or answer[key] is not None:
            assert is_admissible(query, answer[key])
            assert bool(truth(answer[key])) == wanted
    seen = {bool(truth(point)) for point in admissible_points(query)}
    if answer["verdict"] in ("always", "never"):
        assert seen <= {answer["verdict"] == "always"}
    assert seen or answer["verdict"] == "unknown" or not is_finite(query["symbols"])
