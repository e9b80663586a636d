"""The functions of `triton.language`, and the builtins that a kernel may call.

Each method takes its arguments by Triton's names. One that is missing here gives an opaque value,
and a gap if it is handed a pointer.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partialmethod, reduce
from typing import Any

from symshape_solver import arithmetic
from symshape_solver.conditions import FALSE, TRUE, all_of, compare
from symshape_solver.poly import ONE, ZERO, Poly, constant

from ...errors import InvalidError
from .blocks import Blocks, numel
from .emission import Effect, Emitter
from .operators import constant_of, described
from .values import (
    BOOL,
    CONSTEXPR,
    INT32,
    Dtype,
    Ints,
    Opaque,
    Pointer,
    PointerType,
    Tensor,
    broadcast,
    derived,
    dtype_named,
    dtype_of,
    shape_of,
    tensors_in,
    wraps_of,
)
from .variables import Read

FLOATING = frozenset(
    "ceil cos div_rn erf exp exp2 fdiv floor fma log log2 rand randn rsqrt sigmoid sin softmax sqrt"
    " sqrt_rn tanh pow log1p expm1".split()
)
_MAX_POWER = 62


@dataclass
class Contents:
    """What earlier passes have learned of the pointer arguments, by their numbers."""

    integers: set[int] = field(default_factory=set)
    written: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Iterations:
    start: Ints
    stop: Ints
    step: Ints
    is_static: bool


@dataclass(frozen=True)
class Config:
    constexprs: dict[str, Any]


class Language:
    def __init__(self, ops: Blocks, emitter: Emitter, contents: Contents) -> None:
        self._ops, self._emitter, self._contents = ops, emitter, contents
        self._variables = ops.variables
        self._views = list(emitter.result.views.values())

    # Programs and lanes

    def program_id(self, axis: Any) -> Ints:
        return Ints((*self._variables.programs, ZERO, ZERO, ZERO)[_grid_axis(axis)], INT32)

    def num_programs(self, axis: Any) -> Ints:
        return Ints((*self._variables.grid, ONE, ONE, ONE)[_grid_axis(axis)], INT32)

    def arange(self, start: Any, end: Any) -> Any:
        limits = self._ops.sizes((start, end))
        if limits is None:
            return self._ops.scrambled(next(tensors_in((start, end))), "")
        size = limits[1] - limits[0]
        if (compiles := self._variables.settled(compare(size, ">=", 1))) is FALSE:
            raise InvalidError("the end of an `arange` must be above its start")
        self._emitter.assume(compiles)
        return Ints(limits[0] + self._variables.lanes((size,))[0], INT32, (size,))

    def range(
        self, arg1: Any, arg2: Any = None, step: Any = None, *_: Any, **__: Any
    ) -> Iterations:
        limits = (0, arg1) if arg2 is None else (arg1, arg2)
        given = (*limits, 1 if step is None else step)
        start, stop, step = (self._ops.ints(limit, "a loop's limit") for limit in given)
        if any(limit.shape for limit in (start, stop, step)):
            raise InvalidError("a loop's limits must be scalars")
        return Iterations(start, stop, step, False)

    def static_range(self, arg1: Any, arg2: Any = None, step: Any = None) -> Iterations:
        return replace(self.range(arg1, arg2, step), is_static=True)

    # Memory

    def load(self, pointer: Any, mask: Any = None, other: Any = None, *_: Any, **__: Any) -> Any:
        ops, live = self._ops, self._access("load", pointer, mask)
        shape = shape_of(pointer, mask, other)
        if not isinstance(pointer, Pointer) or len(pointer.targets) > 1:
            cause = ops.cause("a load through a pointer that is not one argument")
            return Opaque(cause, shape, ops.doubt(cause))
        (target,) = pointer.targets
        view, name = self._views[target], self._emitter.pointers[target]
        dtype = view.dtype or Dtype(None)
        data = Opaque(ops.cause(f"the data in `{name}`"), shape, wraps_of(other))
        if dtype.name and not dtype.kind:
            return replace(data, dtype=dtype.name)
        if dtype.kind or view.has_promises or target in self._contents.integers:
            return self._integers(pointer, live, other, dtype)
        is_whole = isinstance(other, int | Ints | None)
        content = self._integers(pointer, live, other, dtype) if is_whole else None
        return replace(data, untyped=pointer.targets, content=content)

    def _integers(self, pointer: Pointer, live: Ints, other: Any, dtype: Dtype) -> Ints:
        ops, variables, (target,) = self._ops, self._variables, pointer.targets
        view, name = self._views[target], self._emitter.pointers[target]
        shape = broadcast(pointer.shape, live.shape)
        kind = dtype.kind or INT32._replace(
            narrow=variables.flag(f"whether `{name}` holds int32 or int64; give its dtype")
        )
        if target in self._contents.written or shape is None:
            cause = ops.cause(f"a load from `{name}`, which the kernel also writes,")
            number = variables.unknown(cause, shape)
        else:
            low, high = (view.low, view.high)
            if dtype.kind and kind.bits < 64:
                low, high = low or constant(kind.span[0]), high or constant(kind.span[1])
            when = all_of((*self._emitter.path, live.truth))
            number = variables.named(Read(target, pointer.offset.number, when, low, high))
        loaded = Ints(compare(number, "!=", 0) if kind == BOOL else number, kind, shape)
        if live.truth is TRUE:
            return loaded
        if isinstance(other, float) and other.is_integer():
            other = int(other)
        if not isinstance(other, int | Ints):
            other = Ints(variables.unknown(ops.cause("a masked-off lane"), shape), kind, shape)
        return ops.where(replace(live, wraps=()), loaded, ops.cast(ops.ints(other, ""), kind))

    def store(self, pointer: Any, value: Any, mask: Any = None, *_: Any, **__: Any) -> None:
        self._access("store", pointer, mask)

    def _atomic(self, pointer: Any, val: Any = None, mask: Any = None, *_: Any, **__: Any) -> Any:
        self._access("atomic", pointer, mask)
        return Opaque(self._ops.cause("the result of an atomic"), shape_of(pointer, val, mask))

    atomic_add = atomic_and = atomic_max = atomic_min = atomic_or = atomic_xor = _atomic
    atomic_xchg = _atomic

    def atomic_cas(self, pointer: Any, cmp: Any, val: Any, *_: Any, **__: Any) -> Any:
        return self._atomic(pointer, val)

    def _access(self, effect: Effect, pointer: Any, mask: Any) -> Ints:
        """The result is the mask."""
        ops, emitter = self._ops, self._emitter
        live = ops.test(True if mask is None else mask)
        if not isinstance(pointer, Pointer | Opaque):
            raise InvalidError(f"expected a pointer, not {described(pointer)}")
        if effect != "load":
            self._writes(pointer.targets)
        emitter.must_fit(live.wraps)
        if isinstance(pointer, Opaque):
            emitter.gap(pointer.cause, pointer.targets, writes=effect != "load")
            return live
        rank = len(broadcast(pointer.shape, live.shape) or ())
        emitter.must_fit(pointer.wraps, live.truth)
        for target in sorted(pointer.targets):
            here = all_of((live.truth, compare(pointer.which.number, "==", target)))
            emitter.access(effect, target, pointer.offset.number, here, ops.position, rank)
        return live

    def _writes(self, targets: Collection[int]) -> None:
        """With no targets, any argument may be written."""
        storages = [self._views[target].storage for target in targets]
        self._contents.written.update(
            target
            for target, view in enumerate(self._views)
            if not targets or view.storage in storages
        )

    # Arithmetic

    def _operator(self, op: str, x: Any, y: Any, *_: Any, **__: Any) -> Any:
        return self._ops.apply(op, self._ops.held(x) if isinstance(y, int) else x, y)

    add, sub, mul = (
        partialmethod(_operator, "+"),
        partialmethod(_operator, "-"),
        partialmethod(_operator, "*"),
    )
    minimum, maximum = partialmethod(_operator, "min"), partialmethod(_operator, "max")

    def clamp(self, x: Any, min: Any, max: Any, *_: Any, **__: Any) -> Any:
        return self.minimum(self.maximum(x, min), max)

    def abs(self, x: Any) -> Any:
        return self._ops.apply_unary("abs", x)

    def cdiv(self, x: Any, div: Any) -> Any:
        apply = self._ops.apply
        return apply("//", apply("+", x, apply("-", div, 1)), div)

    def swizzle2d(self, i: Any, j: Any, size_i: Any, size_j: Any, size_g: Any) -> tuple[Any, Any]:
        """The place of (i, j) when bands of `size_g` rows are each filled column by column."""
        apply, held = self._ops.apply, self._ops.held
        flat, band = held(apply("+", apply("*", i, size_j), j)), held(apply("*", size_g, size_j))
        top, inside = apply("*", apply("//", flat, band), size_g), apply("%", flat, band)
        height = self.minimum(apply("-", size_i, top), size_g)
        return apply("+", top, apply("%", inside, height)), apply("//", inside, height)

    def where(self, condition: Any, x: Any, y: Any) -> Any:
        return self._ops.held(self._ops.select(self._ops.test(condition), x, y))

    def cast(
        self, input: Any, dtype: Any, fp_downcast_rounding: Any = None, bitcast: Any = False
    ) -> Any:
        if constant_of(bitcast) is False:
            return self._ops.convert(input, dtype)
        bits = derived(self._ops.cause("a bit cast"), input, shape_of(input), typed=True)
        return self._ops.convert(bits, dtype)

    def to_tensor(self, x: Any) -> Any:
        return self._ops.held(x)

    def dot(self, input: Any, other: Any, *rest: Any, **options: Any) -> Opaque:
        left, right = shape_of(input), shape_of(other)
        shape = (*left[:-1], right[-1]) if left and right else None
        whole = derived(self._ops.cause("`tl.dot`"), (input, other, rest, options), typed=True)
        return self._ops.scrambled(whole, "", shape)

    def _reduction(
        self, name: str, input: Any, axis: Any = None, keep_dims: Any = False, dtype: Any = None
    ) -> Any:
        block = input if dtype is None else self._ops.convert(input, dtype)
        return self._ops.reduced(name, block, axis, constant_of(keep_dims))

    sum = partialmethod(_reduction, "sum")

    def _extremum(
        self,
        name: str,
        input: Any,
        axis: Any = None,
        return_indices: Any = False,
        return_indices_tie_break_left: Any = True,
        keep_dims: Any = False,
    ) -> Any:
        value = self._reduction(name, input, axis, keep_dims)
        if constant_of(return_indices):
            return value, self._reduction(f"arg{name}", input, axis, keep_dims)
        return value

    max, min = partialmethod(_extremum, "max"), partialmethod(_extremum, "min")

    def _place(
        self, name: str, input: Any, axis: Any, tie_break_left: Any = True, keep_dims: Any = False
    ) -> Any:
        return self._reduction(name, input, axis, keep_dims)

    argmax, argmin = partialmethod(_place, "argmax"), partialmethod(_place, "argmin")

    # Shapes

    def full(self, shape: Any, value: Any, dtype: Any) -> Any:
        return self._ops.spread(self._ops.convert(value, dtype), self._ops.sizes(shape))

    def zeros(self, shape: Any, dtype: Any) -> Any:
        return self.full(shape, 0, dtype)

    def zeros_like(self, input: Any) -> Any:
        return self._ops.spread(self._ops.convert(0, self._type_of(input)), shape_of(input))

    def broadcast_to(self, input: Any, *shape: Any, **named: Any) -> Any:
        return self._ops.spread(input, self._ops.sizes(_listed(shape, named.get("shape"))))

    def broadcast(self, input: Any, other: Any) -> tuple[Any, ...]:
        return tuple(self._ops.spread(x, shape_of(input, other)) for x in (input, other))

    def expand_dims(self, input: Any, axis: Any) -> Any:
        return self._ops.expanded(input, axis)

    def permute(self, input: Any, *dims: Any, **named: Any) -> Any:
        return self._ops.permuted(input, _listed(dims, named.get("dims")))

    trans = permute

    def reshape(self, input: Any, *shape: Any, can_reorder: Any = False, **named: Any) -> Any:
        sizes = self._ops.sizes(_listed(shape, named.get("shape")))
        block = self._ops.spread(input, ())
        if sizes is None or constant_of(can_reorder):
            return self._ops.scrambled(block, "a `reshape` that can reorder", sizes)
        return self._ops.reshaped(block, sizes)

    def ravel(self, x: Any, can_reorder: Any = False) -> Any:
        shape = shape_of(x)
        size = x if shape is None else Ints(numel(shape), CONSTEXPR)
        return self.reshape(x, size, can_reorder=can_reorder)

    # Hints and assertions

    def _hint(self, input: Any, values: Any = None) -> Any:
        return input

    multiple_of = max_contiguous = max_constancy = constexpr = _hint

    def _nothing(self, *_: Any, **__: Any) -> None:
        pass

    debug_barrier = device_assert = device_print = static_print = _nothing

    def static_assert(self, cond: Any, msg: Any = "") -> None:
        """The kernel compiles only where it holds."""
        holds = self._variables.settled(self._ops.test(cond).truth)
        if holds is FALSE:
            raise InvalidError(f"this assertion fails for the launch{f': {msg}' if msg else ''}")
        self._emitter.assume(TRUE if self._variables.behind((holds,)) else holds)

    def assume(self, cond: Any) -> None:
        test = self._ops.test(cond)
        if test.shape == ():
            self._emitter.assume(self._variables.settled(test.truth))

    # What is not in `triton.language`

    def _outside(self, name: str) -> Callable[..., Any] | None:
        apply = self._ops.apply
        functions: dict[str, Callable[..., Any]] = {
            "builtins.min": lambda x, y, *more: reduce(
                lambda a, b: apply("min", a, b), (y, *more), x
            ),
            "builtins.max": lambda x, y, *more: reduce(
                lambda a, b: apply("max", a, b), (y, *more), x
            ),
            "builtins.abs": self.abs,
            "builtins.range": self.range,
            "builtins.print": self._nothing,
            "triton.cdiv": self.cdiv,
            "triton.next_power_of_2": self._next_power_of_2,
            "triton.Config": lambda kwargs, *_, **__: Config(kwargs),
        }
        return functions.get(name)

    def _next_power_of_2(self, n: Any) -> Any:
        size = self._ops.ints(n, "a size").number
        return constant_of(Ints(next_power_of_2(size), CONSTEXPR))

    def _unmodelled(self, name: str, operands: object, *, elementwise: bool) -> Opaque:
        ops, floating = self._ops, name.rpartition(".")[2] in FLOATING
        cause = ops.cause("floating-point data" if floating else f"`{name}`")
        shape = shape_of(operands) if floating or elementwise else None
        result = derived(cause, operands, shape, typed=True)
        if result.targets:
            self._writes(result.targets)
            self._emitter.gap(cause, result.targets)
        if floating:
            return result
        return replace(result, wraps=ops.doubt(cause))

    def _type_of(self, value: Tensor) -> Dtype | PointerType:
        if isinstance(value, Pointer):
            dtypes = {self._views[target].dtype for target in value.targets}
            return PointerType((len(dtypes) == 1 and dtypes.pop()) or Dtype(None))
        if isinstance(value, Ints):
            return dtype_of(value.kind)
        return (isinstance(value, Opaque) and value.dtype and dtype_named(value.dtype)) or Dtype(
            None
        )


def next_power_of_2(size: Poly) -> Poly:
    """As `triton.next_power_of_2` has it, for sizes up to 2**62."""
    result = constant(2**_MAX_POWER)
    for power in reversed(range(_MAX_POWER)):
        result = arithmetic.choose(compare(size, "<=", 2**power), constant(2**power), result)
    return arithmetic.choose(compare(size, "<=", 0), ZERO, result)


def _grid_axis(axis: Any) -> int:
    axis = constant_of(axis)
    if type(axis) is not int or not 0 <= axis <= 2:
        raise InvalidError("a grid's axis is 0, 1 or 2")
    return axis


def _listed(items: tuple[Any, ...], named: Any) -> Any:
    """Triton takes a shape or axes as one sequence, or one by one."""
    if named is not None:
        return named
    return items[0] if len(items) == 1 and isinstance(items[0], tuple | list | Opaque) else items
