"""The functions that PyTorch, SymPy, Triton, JAX, ONNX and TVM print, as Python's operators."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import partial, reduce
from typing import Any, NamedTuple

from ..errors import InvalidError, UnsupportedError
from . import rationals
from .rationals import Number, Ratio
from .tree import Tree, chain, negated


class Group(NamedTuple):
    """A tuple, as `Piecewise` takes."""

    items: tuple[Any, ...]


Value = Number | Group


def as_number(value: Value) -> Number:
    if isinstance(value, Group):
        raise UnsupportedError("a tuple is not an expression; give its elements one at a time")
    return value


def as_integer(value: Value) -> Tree:
    value = as_number(value)
    if isinstance(value, Ratio):
        raise UnsupportedError(
            "`/`, a decimal or a negative power makes a fraction; "
            "use `//`, or round it with floor(), ceiling() or trunc()"
        )
    return value


def logical(op: str, values: Sequence[Value]) -> Tree:
    """Apply SymPy's `And`, `Or` or `Not`, which take only conditions."""
    nodes = [as_integer(value) for value in values]
    if not all(node.is_condition for node in nodes):
        raise UnsupportedError("`And`, `Or` and `Not` take conditions; compare each number")
    return Tree("not", *nodes) if op == "not" else chain(op, nodes)


def bitwise(op: str, *operands: Tree) -> Tree:
    """Apply `&`, `|` or `^`. As in Python, conditions alone give a condition."""
    if not all(operand.is_condition for operand in operands):
        return Tree(op, *operands)
    if op == "^":
        return reduce(partial(Tree, "!="), operands)
    return Tree("and" if op == "&" else "or", *operands)


def inverted(operand: Tree) -> Tree:
    """Apply `~`, which is `not` on a condition, as it is in SymPy."""
    return Tree("not" if operand.is_condition else "~", operand)


def _piecewise(*pieces: Value) -> Tree:
    pairs = [piece.items for piece in pieces if isinstance(piece, Group) and len(piece.items) == 2]
    if len(pairs) < len(pieces):
        raise InvalidError("Piecewise takes pairs of a value and a condition")
    (result, last), *earlier = [[as_integer(item) for item in pair] for pair in reversed(pairs)]
    if last.op != "bool" or not last.value:
        raise UnsupportedError("the last condition of a Piecewise must be True")
    for value, test in earlier:
        result = Tree("if", test, value, result)
    return result


def _truncated_remainder(a: Tree, b: Tree) -> Tree:
    return Tree("+", a, negated(Tree("*", b, rationals.truncate(Ratio(a, b)))))


class _Function(NamedTuple):
    arity: int | None  # None is one or more
    accepts: Callable[[Value], Any]
    build: Callable[..., Number]


_SPELLINGS: dict[str, _Function] = {
    "min Min": _Function(None, as_number, lambda *xs: rationals.extremum("min", xs)),
    "max Max": _Function(None, as_number, lambda *xs: rationals.extremum("max", xs)),
    "abs Abs": _Function(1, as_number, rationals.absolute),
    "FloorDiv CleanDiv floordiv": _Function(2, as_number, rationals.floor_divide),
    "Mod PythonMod mod floormod": _Function(2, as_number, rationals.remainder),
    "CeilDiv ceildiv cdiv": _Function(2, as_integer, lambda a, b: rationals.ceiling(Ratio(a, b))),
    "truncdiv": _Function(2, as_integer, lambda a, b: rationals.truncate(Ratio(a, b))),
    "truncmod": _Function(2, as_integer, _truncated_remainder),
    "ModularIndexing": _Function(3, as_integer, lambda a, b, c: Tree("%", Tree("//", a, b), c)),
    "PowByNatural": _Function(2, as_integer, partial(Tree, "**")),
    "LShift shift_left": _Function(2, as_integer, partial(Tree, "<<")),
    "RShift shift_right": _Function(2, as_integer, partial(Tree, ">>")),
    "BitwiseAnd BitwiseFn_bitwise_and bitwise_and": _Function(2, as_integer, partial(bitwise, "&")),
    "BitwiseOr BitwiseFn_bitwise_or bitwise_or": _Function(2, as_integer, partial(bitwise, "|")),
    "BitwiseXor BitwiseFn_bitwise_xor bitwise_xor": _Function(2, as_integer, partial(bitwise, "^")),
    "bitwise_not": _Function(1, as_integer, inverted),
    "next_power_of_2 NextPowerOf2": _Function(1, as_integer, partial(Tree, "next_power_of_2")),
    "IntTrueDiv FloatTrueDiv": _Function(2, as_number, rationals.divide),
    "ToFloat": _Function(1, as_number, rationals.as_ratio),
    "floor FloorToInt": _Function(1, as_number, rationals.floor),
    "ceil ceiling CeilToInt": _Function(1, as_number, rationals.ceiling),
    "int trunc TruncToInt": _Function(1, as_number, rationals.truncate),
    "Identity": _Function(1, as_integer, lambda x: x),
    "int32 int64": _Function(1, as_integer, rationals.as_int),
    "Eq Equality": _Function(2, as_integer, partial(Tree, "==")),
    "Ne Unequality": _Function(2, as_integer, partial(Tree, "!=")),
    "Lt StrictLessThan": _Function(2, as_integer, partial(Tree, "<")),
    "Le LessThan": _Function(2, as_integer, partial(Tree, "<=")),
    "Gt StrictGreaterThan": _Function(2, as_integer, partial(Tree, ">")),
    "Ge GreaterThan": _Function(2, as_integer, partial(Tree, ">=")),
    "And": _Function(None, as_integer, lambda *xs: logical("and", xs)),
    "Or": _Function(None, as_integer, lambda *xs: logical("or", xs)),
    "Not": _Function(1, as_integer, lambda x: logical("not", [x])),
    "Where ITE Select if_then_else": _Function(3, as_integer, partial(Tree, "if")),
    "Piecewise": _Function(None, lambda piece: piece, _piecewise),
}
_FUNCTIONS = {name: function for names, function in _SPELLINGS.items() for name in names.split()}
_MODULES = ("T", "math", "sympy", "triton")


def call(name: str, args: Sequence[Value]) -> Number:
    module, _, bare = name.rpartition(".")
    function = _FUNCTIONS.get(bare if module in _MODULES else name)
    if function is None:
        close = get_close_matches(bare, _FUNCTIONS, 1, cutoff=0.8)
        advice = f"; did you mean `{close[0]}`?" if close else ""
        raise UnsupportedError(f"the function `{name[:60]}` is not modelled{advice}")
    if not args or function.arity not in (None, len(args)):
        wanted = function.arity or "one or more"
        noun = "argument" if wanted == 1 else "arguments"
        raise InvalidError(f"`{name}` takes {wanted} {noun}, not {len(args)}")
    return function.build(*map(function.accepts, args))


def given_by(name: str, args: Sequence[Value]) -> set[str]:
    """List what a call takes for granted, where the tool that printed it may round or wrap.

    A fraction becomes an integer only through a call, so the calls show every fraction.
    """
    bare, first = name.rpartition(".")[2], args[0]
    if bare in ("int32", "int64") and isinstance(first, Tree):
        fits = first.op == "int" and abs(first.value) < 2 ** (int(bare[3:]) - 1)
        return set() if fits else {f"{bare}() does not wrap"}
    return {"fractions are exact"} if Ratio in map(type, args) else set()
