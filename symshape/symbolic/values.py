"""`SymInt` and `SymBool`.

Each is the solver's normal form and its environment. Arithmetic asks the prover nothing, except
whether a symbolic divisor may be zero, or a symbolic exponent or shift count negative. The SymPy
expression and the hint are worked out on demand.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Mapping
from numbers import Integral, Number
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, ZERO, Condition, Poly, all_of, any_of, compare

from ..errors import InvalidError, LimitError, UnsupportedError
from ..guards.guard import caller
from ..pickling import Picklable
from ..syntax import normalise
from ..syntax.arrange import arrange
from ..syntax.declarations import point_of
from ..syntax.parser import parse
from ..syntax.printer import excerpt, show
from ..syntax.tree import Tree, boolean, number
from .copying import Memo, when_copied

if TYPE_CHECKING:
    from .env import ShapeEnv

IntLike: TypeAlias = "SymInt | SymBool | int"
BoolLike: TypeAlias = "SymBool | bool"

_UNDEFINED = "has a negative exponent or shift count, or divides by zero,"


class _Symbolic(Picklable):
    __slots__ = ("_env", "_expr")
    _env: ShapeEnv | None
    _expr: tuple[int, Any]  # with the number of the user's own symbols that were known then
    __array_priority__ = 1000  # a NumPy integer on the left then defers to our operators

    @property
    def _form(self) -> Poly | Condition:
        raise NotImplementedError

    @property
    def env(self) -> ShapeEnv | None:
        """A constant that was made without an environment has None."""
        return self._env

    @property
    def expr(self) -> Any:
        """The SymPy expression is built on first use."""
        env = self._env
        known = len(env._sympy_symbols) if env else 0
        if not hasattr(self, "_expr") or self._expr[0] != known:
            from ..syntax.sympy_bridge import to_sympy

            setting = (env._sympy_symbols, env._always_holds) if env else ()
            self._expr = known, to_sympy(arrange(self._form), *setting)
        return self._expr[1]

    @property
    def __sympy__(self) -> Any:
        """SymPy reads this before it converts an operand. The error makes its operators defer to
        ours. It would otherwise call `float` or `int`, and so specialise."""
        if (sympy := sys.modules.get("sympy")) is None:
            raise AttributeError("__sympy__")
        raise sympy.SympifyError(self, TypeError("give SymPy's functions its `.expr`"))

    @property
    def free_symbols(self) -> frozenset[str]:
        """These are the names of the symbols in its normal form, as `subs` takes them."""
        return frozenset(map(str, self._form.symbols))

    def _replacements(self, values: Mapping[Any, Any]) -> dict[str, Poly]:
        """Read the argument of `subs`, and require that this value is defined after it."""
        if not isinstance(values, Mapping):
            raise TypeError(f"`subs` takes a dict from names to values, not {values!r}")
        env, polys = self._env, {}
        for key, value in values.items():
            label = key.name if is_sympy(key) and key.is_Symbol else key
            if not isinstance(label, str):
                raise TypeError(f"`subs` replaces a name or a SymPy symbol, not `{key}`")
            if env is not None:
                if is_sympy(key):
                    tree_of(key, env)  # it may be another symbol of the same name
                elif label not in env._shared.ranges:
                    raise InvalidError(f"`{label}` is not a declared symbol")
                polys[label] = SymInt(value, env)._poly
        needs = solver.substitute_in(solver.defined(self._form), polys)
        _require_defined(env, arrange(self._form), needs)
        return polys

    @property
    def key(self) -> tuple[object, ...]:
        """The key is hashable, and is equal for two values that have the same normal form."""
        return self._env if self._form.symbols else None, self._form

    def evaluate(self, values: Mapping[str, int]) -> int:
        point = point_of(values, self._form.symbols)
        if not solver.defined(self._form).evaluate(point):
            if arrange(self._form).has_count:
                raise InvalidError(f"`{self}` {_UNDEFINED} at these values")
            raise ZeroDivisionError(f"`{self}` divides by zero at these values")
        return self._form.evaluate(point)

    def __repr__(self) -> str:
        return show(self._form)

    def _repr_latex_(self) -> str | None:
        from ..syntax.sympy_bridge import to_latex

        return to_latex(arrange(self._form))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Memo) -> Self:
        twin = object.__new__(type(self))
        twin.__setstate__(self._fields())
        when_copied(self._env, memo, twin._move_to)
        return twin

    def _move_to(self, env: ShapeEnv) -> None:
        self.__setstate__(self.__getstate__() | {"_env": env})

    def _fields(self) -> dict[str, Any]:
        names = (name for kind in type(self).__mro__ for name in vars(kind).get("__slots__", ()))
        return {name: getattr(self, name) for name in names if name != "_expr"}

    def __getstate__(self) -> dict[str, Any]:
        return self._fields()

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)


def _reflected(operation: Callable[[SymInt, SymInt], SymInt]) -> Callable[[SymInt, int], SymInt]:
    return lambda self, other: operation(as_sym_int(lifted(other, self._env)), self)


class SymInt(_Symbolic):
    """An unbounded integer that may depend on symbols. `//` and `%` are Python's."""

    __slots__ = ("_poly",)
    _poly: Poly

    def __init__(self, value: Any, env: ShapeEnv | None = None) -> None:
        """Read an int, an integer SymPy expression or text, on the symbols of `env`."""
        if isinstance(value, _Symbolic):
            self._poly, self._env = poly_of(value), common_env(value, env=env)
            return
        self._poly, needs = normalise.integer(tree := tree_of(value, env))
        self._env = env
        _require_defined(env, tree, needs)

    @property
    def _form(self) -> Poly:
        return self._poly

    @property
    def hint(self) -> int | None:
        """The hint is the value at the symbols' hints, or None if one is missing."""
        return self._env._hints.value(self._poly) if self._env else self._poly.constant

    def subs(self, values: Mapping[Any, Any]) -> SymInt:
        """Replace symbols, all at once, by ints, `SymInt`s, text or SymPy expressions."""
        return sym_int(solver.substitute(self._poly, self._replacements(values)), self._env)

    def __int__(self) -> int:
        """Specialise: return the proved value, or else the hint, with a guard."""
        return self._env._specialise(self._poly) if self._env else self._poly.constant

    __index__ = __int__

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __add__(self, other: IntLike) -> SymInt:
        if type(other) is int:
            return sym_int((self._poly + other).checked(), self._env)
        poly, env = self._operand(other)
        return NotImplemented if poly is None else sym_int(self._poly + poly, env)

    __radd__ = __add__

    def __sub__(self, other: IntLike) -> SymInt:
        poly, env = self._operand(other)
        return NotImplemented if poly is None else sym_int(self._poly - poly, env)

    def __rsub__(self, other: IntLike) -> SymInt:
        return (-self).__add__(other)

    def __mul__(self, other: IntLike) -> SymInt:
        if type(other) is float and not self._poly.terms:
            return self._poly.constant * other
        poly, env = self._operand(other)
        return NotImplemented if poly is None else sym_int(solver.product(self._poly, poly), env)

    __rmul__ = __mul__

    def __floordiv__(self, other: IntLike) -> SymInt:
        return self._divide(solver.floor_divide, other)

    def __mod__(self, other: IntLike) -> SymInt:
        return self._divide(solver.remainder, other)

    def __divmod__(self, other: IntLike) -> tuple[SymInt, SymInt]:
        return self // other, self % other

    def __pow__(self, exponent: IntLike) -> SymInt:
        if type(exponent) is float and not self._poly.terms:
            return self._poly.constant**exponent
        if (bits := solver.binary_logarithm(self._poly)) is not None:
            return self._counted(
                lambda _, k: solver.power_of_two(k * bits), exponent, "an exponent"
            )
        if poly_of(lifted(exponent, self._env)).terms:
            raise UnsupportedError(
                f"the exponent `{exponent}` must be a constant, unless the base is a constant power"
                " of two; `int()` specialises it"
            )
        return self._counted(lambda base, k: base ** max(k.constant, 0), exponent, "an exponent")

    def __lshift__(self, count: IntLike) -> SymInt:
        return self._counted(solver.shift_left, count, "a shift count")

    def __rshift__(self, count: IntLike) -> SymInt:
        return self._counted(solver.shift_right, count, "a shift count")

    def __and__(self, other: IntLike) -> SymInt:
        return self._bitwise("&", other)

    def __or__(self, other: IntLike) -> SymInt:
        return self._bitwise("|", other)

    def __xor__(self, other: IntLike) -> SymInt:
        return self._bitwise("^", other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    __rfloordiv__ = _reflected(operator.floordiv)
    __rmod__ = _reflected(operator.mod)
    __rpow__ = _reflected(operator.pow)
    __rlshift__ = _reflected(operator.lshift)
    __rrshift__ = _reflected(operator.rshift)

    def __rdivmod__(self, other: int) -> tuple[SymInt, SymInt]:
        return divmod(as_sym_int(lifted(other, self._env)), self)

    def __truediv__(self, other: object) -> Any:
        if not isinstance(other, _Symbolic | Number):
            return NotImplemented  # a tensor, say
        return _dividable(self) / _dividable(other)

    def __rtruediv__(self, other: object) -> Any:
        return _dividable(other) / _dividable(self) if isinstance(other, Number) else NotImplemented

    def __float__(self) -> float:
        """Only a constant converts, such as the head size in `math.sqrt(q.size(-1))`."""
        if self._poly.terms:  # `math.sqrt(n)` must not fall back on `__index__` and specialise
            raise TypeError("a SymInt does not become a float; `int(n)` specialises it")
        return float(self._poly.constant)

    def __neg__(self) -> SymInt:
        return sym_int(-self._poly, self._env)

    def __invert__(self) -> SymInt:
        return -self - 1

    def __abs__(self) -> SymInt:
        return sym_int(solver.absolute(self._poly), self._env)

    def __pos__(self) -> Self:
        return self

    __floor__ = __ceil__ = __trunc__ = __pos__

    def __round__(self, digits: int = 0) -> Self:
        if digits < 0:
            raise UnsupportedError("rounding to tens is not modelled; write it with `//`")
        return self

    def __eq__(self, other: object) -> SymBool:  # type: ignore[override]
        return self._compare("==", other)

    def __ne__(self, other: object) -> SymBool:  # type: ignore[override]
        return self._compare("!=", other)

    def __lt__(self, other: IntLike) -> SymBool:
        return self._compare("<", other)

    def __le__(self, other: IntLike) -> SymBool:
        return self._compare("<=", other)

    def __gt__(self, other: IntLike) -> SymBool:
        return self._compare(">", other)

    def __ge__(self, other: IntLike) -> SymBool:
        return self._compare(">=", other)

    def _compare(self, op: str, other: object) -> SymBool:
        poly, env = self._operand(other)
        if poly is None:
            return NotImplemented  # type: ignore[no-any-return]
        return sym_bool(compare(self._poly, op, poly), env)

    def _operand(self, other: object) -> tuple[Poly | None, ShapeEnv | None]:
        if type(other) is SymInt and other._env is self._env:
            return other._poly, self._env
        if type(other) is int:
            return solver.constant(other).checked(), self._env
        other = lifted(other, self._env)
        # Any other kind of number is an error, or `n == 2.0` would quietly be False.
        if isinstance(other, _Symbolic | Number) or hasattr(type(other), "__float__"):
            return poly_of(other), common_env(self, other)
        return None, None

    def _counted(self, operation: Callable[[Poly, Poly], Poly], other: object, role: str) -> SymInt:
        """Apply an operator whose right side must not be negative, which may take a guard."""
        other = lifted(other, self._env)
        count, env = poly_of(other), common_env(self, other)
        result = operation(self._poly, count)
        if not _is_required(env, solver.nonnegative(count)):
            where = " at the hints or everywhere" if count.terms else ""
            raise InvalidError(
                f"{caller()}: {role} must be at least 0, but `{other}` is not{where}"
            )
        return sym_int(result, env)

    def _bitwise(self, op: str, other: object) -> SymInt:
        poly, env = self._operand(other)
        if poly is None:
            return NotImplemented  # type: ignore[no-any-return]
        return sym_int(solver.BITWISE[op](self._poly, poly), env)

    def _divide(self, division: Callable[[Poly, Poly], Poly], other: object) -> SymInt:
        divisor, env = self._operand(other)
        if divisor is None:
            return NotImplemented  # type: ignore[no-any-return]
        if divisor.terms or divisor == ZERO:
            _require_divisors(env, solver.nonzero(divisor))
        return sym_int(division(self._poly, divisor), env)


class SymBool(_Symbolic):
    """A condition that may depend on symbols. Combine them with `&`, `|`, `^` and `~`."""

    __slots__ = ("_condition",)
    _condition: Condition

    def __init__(self, value: Any, env: ShapeEnv | None = None) -> None:
        """Read a bool, a Boolean SymPy expression or text, on the symbols of `env`."""
        if isinstance(value, _Symbolic):
            self._condition, self._env = condition_of(value), common_env(value, env=env)
            return
        self._condition, needs = normalise.claim(tree := tree_of(value, env))
        self._env = env
        _require_defined(env, tree, needs)

    @property
    def _form(self) -> Condition:
        return self._condition

    @property
    def hint(self) -> bool | None:
        """The hint is the truth at the symbols' hints, or None if those do not settle it."""
        return self._env._hints.truth(self._condition) if self._env else self._condition is TRUE

    def subs(self, values: Mapping[Any, Any]) -> SymBool:
        """Replace symbols, all at once, by ints, `SymInt`s, text or SymPy expressions."""
        replaced = solver.substitute_in(self._condition, self._replacements(values))
        return sym_bool(replaced, self._env)

    def evaluate(self, values: Mapping[str, int]) -> bool:
        return bool(super().evaluate(values))

    def __bool__(self) -> bool:
        """Follow a proof, or else the hint with a guard, or else raise `UndecidedError`."""
        if self._condition is TRUE or self._condition is FALSE or self._env is None:
            return self._condition is TRUE
        return self._env._branch(self._condition)

    def __int__(self) -> int:
        return int(bool(self))

    def __invert__(self) -> SymBool:
        return sym_bool(~self._condition, self._env)

    def __and__(self, other: BoolLike) -> SymBool:
        other = lifted(other, self._env)
        return sym_bool(all_of((self._condition, condition_of(other))), common_env(self, other))

    def __or__(self, other: BoolLike) -> SymBool:
        other = lifted(other, self._env)
        return sym_bool(any_of((self._condition, condition_of(other))), common_env(self, other))

    def __xor__(self, other: BoolLike) -> SymBool:
        other = lifted(other, self._env)
        that = sym_bool(condition_of(other), common_env(self, other))
        return (self & ~that) | (~self & that)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __eq__(self, other: object) -> SymBool:  # type: ignore[override]
        other = lifted(other, self._env)
        if isinstance(other, SymBool | bool):
            return ~(self ^ other)
        return SymInt(self).__eq__(other)

    def __ne__(self, other: object) -> SymBool:  # type: ignore[override]
        other = lifted(other, self._env)
        return self ^ other if isinstance(other, SymBool | bool) else SymInt(self).__ne__(other)

    # As in Python, a condition counts as 0 or 1.
    def __add__(self, other: IntLike) -> SymInt:
        return SymInt(self) + other

    def __sub__(self, other: IntLike) -> SymInt:
        return SymInt(self) - other

    def __rsub__(self, other: IntLike) -> SymInt:
        return -SymInt(self) + other

    def __mul__(self, other: IntLike) -> SymInt:
        return SymInt(self) * other

    def __neg__(self) -> SymInt:
        return -SymInt(self)

    __radd__, __rmul__ = __add__, __mul__


def sym_int(poly: Poly, env: ShapeEnv | None) -> SymInt:
    value = object.__new__(SymInt)
    value._poly, value._env = poly, env
    return value


def sym_bool(condition: Condition, env: ShapeEnv | None) -> SymBool:
    value = object.__new__(SymBool)
    value._condition, value._env = condition, env
    return value


def is_sympy(value: object) -> bool:
    """No value can be SymPy's unless someone has imported it."""
    return isinstance(value, getattr(sys.modules.get("sympy"), "Basic", ()))


def lifted(value: Any, env: ShapeEnv | None) -> Any:
    """Read a SymPy operand as a `SymInt` or a `SymBool`, and leave any other as it is."""
    if type(value) in PLAIN_TYPES or not is_sympy(value):
        return value
    is_condition = value.is_Boolean or value.is_Relational
    return SymBool(value, env) if is_condition else SymInt(value, env)


PLAIN_TYPES = frozenset((int, bool, SymInt, SymBool))


def as_sym_int(value: object) -> SymInt:
    return value if isinstance(value, SymInt) else sym_int(poly_of(value), common_env(value))


def poly_of(value: object) -> Poly:
    if isinstance(value, SymInt):
        return value._poly
    if isinstance(value, SymBool):
        return solver.indicator(value._condition)
    if isinstance(value, Integral):
        return solver.constant(int(value))
    raise TypeError(f"expected a SymInt or an int, not {type(value).__name__}")


def condition_of(value: object) -> Condition:
    if isinstance(value, SymBool):
        return value._condition
    if isinstance(value, bool):
        return solver.truth(value)
    kind = type(value)
    raise TypeError(f"expected a SymBool or a bool, not {kind.__module__}.{kind.__name__}")


def common_env(*values: object, env: ShapeEnv | None = None) -> ShapeEnv | None:
    for value in values:
        if isinstance(value, _Symbolic) and value._env is not None and value._env is not env:
            if env is not None:
                raise InvalidError(
                    f"`{value}` belongs to another ShapeEnv; their symbols don't mix"
                )
            env = value._env
    return env


def tree_of(value: Any, env: ShapeEnv | None) -> Tree:
    declared = env._shared.ranges if env else {}
    if isinstance(value, bool):
        return boolean(value)
    if isinstance(value, Integral):
        return number(int(value))
    if isinstance(value, str):
        return parse(value, declared)
    from ..syntax.sympy_bridge import from_sympy

    try:
        return from_sympy(value, declared, env._sympy_symbols if env else None)
    except RecursionError:
        raise LimitError("the SymPy expression nests too deep") from None


def _is_required(env: ShapeEnv | None, condition: Condition) -> bool:
    """Prove it or guard it. Return False if it fails at the hints or everywhere."""
    return condition is TRUE or (
        condition is not FALSE and env is not None and env._require(condition)
    )


def _require_defined(env: ShapeEnv | None, tree: Tree, needs: Condition) -> None:
    if needs is TRUE or not tree.has_count:
        _require_divisors(env, needs)
    elif not _is_required(env, needs):
        raise InvalidError(f"{caller()}: `{excerpt(tree)}` {_UNDEFINED} at the hints or everywhere")


def _require_divisors(env: ShapeEnv | None, nonzero_divisors: Condition) -> None:
    if nonzero_divisors is FALSE:
        raise ZeroDivisionError("integer division or modulo by zero")
    if env is not None and nonzero_divisors is not TRUE:
        env._require_divisors(nonzero_divisors)


def _dividable(value: object) -> Any:
    if not isinstance(value, _Symbolic):
        return value
    if (poly := poly_of(value)).terms:
        raise TypeError("`/` would make a float; use `a // b`, or `-(-a // b)` to round up")
    return poly.constant
