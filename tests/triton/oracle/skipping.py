"""Jump over the iterations of a loop that is too long to run, where that can be done exactly."""

from .operations import is_pure, meaning
from .values import Value

_ADVANCES = ("arith.addi", "arith.subi", "tt.addptr")
_ENDS = 3


def chosen_iterations(start, step, trips, wanted):
    """Choose both ends of the loop, and those in which the counter has a wanted value."""
    chosen = {*range(_ENDS), *range(trips - _ENDS, trips)}
    for value in wanted:
        # A loop that counts down is compiled to one that counts up over the same interval.
        upward = (value - start) // step
        chosen |= {value, upward, trips - upward, trips - upward - 1}
    return sorted(number for number in chosen if 0 <= number < trips)


def skipped(body, carried, count, values, floats_matter):
    """Give the carried values `count` iterations later, or None if one has no closed form.

    `values` has what the last iteration computed. A float stays as it was if it is only data.
    """
    makers = {name: op for op in body.operations for name in op.results}

    def is_invariant(name):
        if name not in makers:
            return name not in body.arguments
        return is_pure(makers[name]) and all(map(is_invariant, makers[name].operands))

    later = []
    yielded = body.operations[-1].operands if carried else ()
    for argument, result, value in zip(body.arguments[1:], yielded, carried, strict=True):
        maker = makers.get(result)
        is_data = type(value) is Value and isinstance(value.lanes[0], float) and not floats_matter
        if result == argument or is_data or is_invariant(result):
            later.append(value)
        elif (
            maker is not None
            and maker.name in _ADVANCES
            and "unsigned" not in maker.text
            and maker.operands[0] == argument
            and is_invariant(maker.operands[1])
        ):
            step = values[maker.operands[1]]
            total = Value([count * x for x in step.lanes], step.history)
            later.append(meaning(maker)(value, total))
        else:
            return None
    return later
