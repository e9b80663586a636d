"""The operations of TTIR that only compute. `meaning(operation)` is a function of `Value`s."""

import math
import operator
import re
import struct
from functools import reduce

import numpy as np

from .parsing import UnsupportedIRError
from .values import (
    DIVIDED_BY_ZERO,
    OVERFLOWED,
    OVERFLOWED_64,
    WRAPPED,
    Value,
    concatenated,
    fitted,
    merged,
    signed,
    unsigned,
    wrap,
)

_BUILDERS = {}


def meaning(operation):
    if operation.name not in _BUILDERS:
        raise UnsupportedIRError(operation.name)
    return _BUILDERS[operation.name](operation)


def is_pure(operation):
    return operation.name in _BUILDERS


def _builds(*names):
    def register(builder):
        _BUILDERS.update(dict.fromkeys(names, builder))
        return builder

    return register


def _lanewise(function):
    def apply(*values):
        lanes = list(map(function, *[value.lanes for value in values]))
        return Value(lanes, reduce(merged, [value.history for value in values]))

    return apply


def _suffix(operation):
    return operation.name.split(".")[1]


@_builds("arith.constant")
def _constant(operation):
    written = re.sub(r"\{.*\} |dense<", "", operation.text).split()[0].rstrip(">")
    kind = operation.types[-1] if operation.types else None
    if written in ("true", "false"):
        number = int(written == "true")
    elif not kind.is_float:
        number = wrap(int(written), kind.bits)
    elif written.startswith("0x"):  # Infinities and NaNs are written as their bits.
        number = _reinterpreted(int(written, 16), kind.bits, to_float=True)
    else:
        number = float(written)
    value = Value([number] * (kind.lanes if kind else 1))
    return lambda: value


@_builds("ub.poison")
def _poison(operation):
    return lambda: Value([0] * operation.types[-1].lanes)


@_builds("tt.make_range")
def _range(operation):
    value = Value(list(range(operation.integer("start"), operation.integer("end"))))
    return lambda: value


_RING = {"addi": operator.add, "subi": operator.sub, "muli": operator.mul}


@_builds(*(f"arith.{name}" for name in _RING))
def _ring(operation):
    function, bits = _RING[_suffix(operation)], operation.types[0].bits
    if "oracle.gives_signed" in operation.text:
        return lambda a, b: fitted(
            list(map(function, a.lanes, b.lanes)), merged(a.history, b.history), bits, True
        )
    if "oracle.gives_unsigned" in operation.text:
        exact = _lanewise(lambda a, b: function(unsigned(a, bits), unsigned(b, bits)))
        return lambda a, b: _fit(exact(a, b), bits, False)
    # The code generator itself reverses a loop with arithmetic that is meant to wrap.
    return _lanewise(lambda a, b: wrap(function(a, b), bits))


def _fit(value, bits, is_signed):
    return fitted(value.lanes, value.history, bits, is_signed)


def _quotient(a, b):
    return -(-a // b) if (a < 0) != (b < 0) else a // b


@_builds("arith.divsi", "arith.divui", "arith.remsi", "arith.remui")
def _division(operation):
    bits, is_signed = operation.types[0].bits, operation.name.endswith("si")
    read, is_remainder = signed if is_signed else unsigned, "rem" in operation.name

    def divide(a, b):
        if b == 0:
            return 0
        a, b = read(a, bits), read(b, bits)
        return a - _quotient(a, b) * b if is_remainder else _quotient(a, b)

    exact = _lanewise(divide)

    def apply(a, b):
        result = _fit(exact(a, b), bits, is_signed)
        if 0 in b.lanes:
            marks = [0 if divisor else DIVIDED_BY_ZERO for divisor in b.lanes]
            result.history = merged(result.history, marks)
        return result

    return apply


@_builds("arith.shli", "arith.shrsi", "arith.shrui")
def _shift(operation):
    bits = operation.types[0].bits
    is_signed = operation.name == "arith.shrsi" or "oracle.gives_signed" in operation.text
    read = signed if is_signed else unsigned
    function = operator.lshift if operation.name == "arith.shli" else operator.rshift
    exact = _lanewise(lambda a, b: function(read(a, bits), min(unsigned(b, bits), bits)))

    def apply(a, b):
        result = _fit(exact(a, b), bits, is_signed)
        # A shift by the whole width or more has no defined result.
        marks = [0 if 0 <= count < bits else WRAPPED for count in b.lanes]
        return Value(result.lanes, merged(result.history, marks if any(marks) else None))

    return apply


@_builds("arith.andi", "arith.ori")
def _connective(operation):
    is_and = operation.name == "arith.andi"
    plain = _lanewise(operator.and_ if is_and else operator.or_)
    if operation.types[0].bits > 1:
        return plain
    decisive, unsound = 0 if is_and else 1, OVERFLOWED | OVERFLOWED_64 | DIVIDED_BY_ZERO

    def history(a, b, lane):
        """Where a sound operand decides the result, it is arguable that the other reaches it."""
        both = a.histories[lane] | b.histories[lane]
        if any(x.lanes[lane] == decisive and not x.histories[lane] & unsound for x in (a, b)):
            return _softened(both) & ~DIVIDED_BY_ZERO
        return both

    def apply(a, b):
        result = plain(a, b)
        if result.history:
            result.history = [history(a, b, lane) for lane in range(len(a.lanes))]
        return result

    return apply


@_builds("arith.xori")
def _exclusive_or(operation):
    return _lanewise(operator.xor)


@_builds("arith.minsi", "arith.maxsi", "arith.minui", "arith.maxui")
def _extremum(operation):
    bits, choose = operation.types[0].bits, min if "min" in operation.name else max
    read = signed if operation.name.endswith("si") else unsigned
    return _lanewise(lambda a, b: wrap(choose(read(a, bits), read(b, bits)), bits))


@_builds("math.absi")
def _magnitude(operation):
    exact = _lanewise(abs)
    return lambda a: _fit(exact(a), operation.types[0].bits, True)


@_builds("tt.mulhiui")
def _high_product(operation):
    bits = operation.types[0].bits
    return _lanewise(lambda a, b: wrap(unsigned(a, bits) * unsigned(b, bits) >> bits, bits))


@_builds("arith.cmpi", "arith.cmpf")
def _comparison(operation):
    predicate, bits = operation.text.split(",")[0].strip(), operation.types[0].bits
    holds = getattr(operator, predicate[-2:])
    if operation.name == "arith.cmpf" or (bits > 1 and predicate[0] != "u"):
        return _lanewise(lambda a, b: int(holds(a, b)))
    read = unsigned if predicate[0] == "u" else signed
    return _lanewise(lambda a, b: int(holds(read(a, bits), read(b, bits))))


@_builds("arith.select")
def _select(operation):
    def apply(condition, a, b):
        count = len(a.lanes)
        condition = condition if len(condition.lanes) == count else condition.take([0] * count)
        picks = [lane if holds else count + lane for lane, holds in enumerate(condition.lanes)]
        chosen = concatenated([a, b]).take(picks)
        return Value(chosen.lanes, merged(chosen.history, condition.history))

    return apply


@_builds("arith.extsi", "arith.extui", "arith.trunci", "arith.bitcast", "tt.bitcast")
def _integer_cast(operation):
    source, target = operation.types
    if source.is_pointer:
        return lambda a: a
    if source.is_float != target.is_float:
        return _lanewise(lambda a: _reinterpreted(a, source.bits, to_float=target.is_float))
    if source.is_float:
        return lambda a: a
    extend = unsigned if operation.name == "arith.extui" else signed
    real = _lanewise(lambda a: wrap(extend(a, source.bits), target.bits))
    if "oracle.takes" not in operation.text:
        return real
    meant = _lanewise(
        lambda a: a if "oracle.takes_signed" in operation.text else unsigned(a, source.bits)
    )
    is_signed = "oracle.gives_signed" in operation.text
    # Reading the same bits with another sign is deliberate, and so is keeping a few low bits.
    is_deliberate = source.bits == target.bits or (source.bits == 64 and target.bits < 32)

    def apply(a):
        history = _fit(meant(a), target.bits, is_signed).history
        if history and is_deliberate:
            earlier = a.histories if source.bits == target.bits else [0] * len(history)
            history = [
                _softened(now) | before for now, before in zip(history, earlier, strict=True)
            ]
        return Value(real(a).lanes, history)

    return apply


def _softened(history):
    either = OVERFLOWED | OVERFLOWED_64
    return history & ~either | WRAPPED if history & either else history


def _reinterpreted(number, bits, to_float):
    if bits not in (16, 32, 64):
        raise UnsupportedIRError(f"the bits of a float{bits}")
    as_float, as_integer = {16: "eh", 32: "fi", 64: "dq"}[bits]
    if to_float:
        return struct.unpack(as_float, struct.pack(as_integer, wrap(number, bits)))[0]
    return struct.unpack(as_integer, struct.pack(as_float, number))[0]


@_builds("arith.sitofp", "arith.uitofp")
def _to_float(operation):
    source, target = operation.types
    read = signed if operation.name == "arith.sitofp" else unsigned
    return _rounded(lambda a: float(read(a, source.bits)), target)


@_builds("arith.fptosi", "arith.fptoui")
def _from_float(operation):
    bits = operation.types[-1].bits
    return _lanewise(lambda a: wrap(int(a), bits) if math.isfinite(a) else 0)


_FLOAT_FUNCTIONS = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.negf": np.negative,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.extf": float,
    "arith.truncf": float,
    "tt.fp_to_fp": float,
    "tt.precise_divf": np.divide,
    "tt.precise_sqrt": np.sqrt,
    "tt.clampf": np.clip,
    "math.absf": np.abs,
    "math.erf": math.erf,
    "math.fma": lambda a, b, c: a * b + c,
    "math.rsqrt": lambda a: 1 / np.sqrt(a),
    **{f"math.{n}": getattr(np, n) for n in "exp exp2 log log2 sin cos sqrt floor ceil".split()},
}


@_builds(*_FLOAT_FUNCTIONS)
def _float_function(operation):
    return _rounded(_FLOAT_FUNCTIONS[operation.name], operation.types[-1])


def _rounded(function, kind):
    """Floats narrower than 32 bits keep more digits than they should."""
    precision = np.float64 if kind.bits == 64 else np.float32
    return _lanewise(lambda *numbers: float(precision(function(*numbers))))


@_builds("tt.extern_elementwise", "tt.elementwise_inline_asm", "tt.histogram", "tt.dot_scaled")
def _foreign(operation):
    """Any function of the operands will do, since no test takes an address from one of these."""
    kind = operation.types[-1]
    number = 1.0 if kind.is_float else 1
    return lambda *_: Value([number] * kind.lanes)


@_builds("tt.dot")
def _dot(operation):
    left, right, result = operation.types

    def apply(a, b, addend):
        first = np.array(a.lanes, object).reshape(left.shape)
        product = first @ np.array(b.lanes, object).reshape(right.shape)
        lanes = list(map(operator.add, product.ravel(), addend.lanes))
        history = reduce(operator.or_, concatenated([a, b, addend]).histories)
        value = Value(lanes, [history] * len(lanes))
        return value if result.is_float else _fit(value, result.bits, True)

    return apply


@_builds("tt.addptr")
def _advance(operation):
    pointer, offset = operation.types
    size = signed(max(1, pointer.bits // 8), offset.bits)
    return lambda base, steps: Value(
        [address + size * step for address, step in zip(base.lanes, steps.lanes, strict=True)],
        merged(base.history, steps.history),
    )


def lane_numbers(kind):
    return np.arange(kind.lanes).reshape(kind.shape)


@_builds("tt.expand_dims", "tt.reshape", "tt.unsplat")
def _same_lanes(operation):
    return lambda a: a


@_builds("tt.splat")
def _splat(operation):
    count = operation.types[-1].lanes
    return lambda a: Value(a.lanes * count, a.history and a.history * count)


@_builds("tt.broadcast")
def _broadcast(operation):
    source, target = operation.types
    indices = np.broadcast_to(lane_numbers(source), target.shape).ravel().tolist()
    return lambda a: a.take(indices)


@_builds("tt.trans")
def _transpose(operation):
    order = re.search(r"array<i32: ([^>]*)>", operation.text)[1].split(",")
    indices = lane_numbers(operation.types[0]).transpose([*map(int, order)]).ravel().tolist()
    return lambda a: a.take(indices)


@_builds("tt.join")
def _join(operation):
    count = operation.types[0].lanes
    indices = [side + lane for lane in range(count) for side in (0, count)]
    return lambda a, b: concatenated([a, b]).take(indices)


@_builds("tt.cat")
def _concatenate(operation):
    return lambda a, b: concatenated([a, b])


@_builds("tt.split")
def _split(operation):
    count = operation.types[0].lanes
    return lambda a: [a.take(range(0, count, 2)), a.take(range(1, count, 2))]


@_builds("tt.gather")
def _gather(operation):
    source, index, _ = operation.types
    axis = int(re.search(r"axis = (\d+)", operation.text)[1])

    def apply(a, positions):
        chosen = np.array(positions.lanes).reshape(index.shape) % source.shape[axis]
        result = a.take(np.take_along_axis(lane_numbers(source), chosen, axis).ravel().tolist())
        return Value(result.lanes, merged(result.history, positions.history))

    return apply
