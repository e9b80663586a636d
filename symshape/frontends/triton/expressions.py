"""Evaluates the expressions of a kernel, and the host code that chooses its constexprs."""

from __future__ import annotations

import ast
import builtins
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from symshape_solver.conditions import FALSE, TRUE, Condition

from ...errors import InvalidError, LimitError, SymshapeError
from ...ir.expr import Position
from ..expressions import OPERATORS
from .blocks import Blocks, numel
from .emission import Emitter
from .language import Contents, Iterations, Language
from .modules import MISSING, Function, LiveNamespace, Module, from_python
from .operators import constant_of, described
from .values import (
    CONSTEXPR,
    Dtype,
    Imported,
    Ints,
    Method,
    Opaque,
    PointerType,
    Tensor,
    derived,
    dtype_named,
    tensors_in,
)

MAX_STEPS = 200_000

_IN_LANGUAGE = re.compile(r"triton\.language\.(?:core\.|standard\.)?(\w+)")
_ELEMENTWISE = re.compile(r"triton\.language\.(?:math|.*libdevice)\.\w+")
_ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    f"builtins.{kind.__name__}": kind for kind in (bool, dict, float, int, len, list, tuple)
}


class Unmodelled(Exception):
    """Something that leaves none of the kernel certain."""


@dataclass
class Frame:
    """One call. `returns` has each result so far, with the condition under which it is given."""

    module: Module
    names: dict[str, Any] = field(default_factory=dict)
    jitted: bool = False
    entered: int = 0  # the length of the path at the call
    loops: int = 0
    returns: list[tuple[Condition, Any]] = field(default_factory=list)


class Expressions(ABC):
    def __init__(self, emitter: Emitter, contents: Contents, module: Module) -> None:
        self.emitter, self.variables = emitter, emitter.variables
        self.ops = Blocks(emitter, Position(module.source.file, 1))
        self.language = Language(self.ops, emitter, contents)
        self.frame = Frame(module)
        self.steps = 0

    @abstractmethod
    def run(self, function: Function, arguments: dict[str, Any]) -> Any: ...

    @contextmanager
    def inside(self, frame: Frame) -> Iterator[None]:
        outer, position, self.frame = self.frame, self.ops.position, frame
        yield
        self.frame, self.ops.position = outer, position

    @contextmanager
    def only_if(self, condition: Condition) -> Iterator[None]:
        path = self.emitter.path
        self.emitter.assume(condition)
        yield
        self.emitter.path = path

    def at(self, node: ast.expr | ast.stmt) -> None:
        self.ops.position = self.frame.module.source.position(node)

    def step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise LimitError(f"the kernel has more than {MAX_STEPS:,} operations once unrolled")

    def evaluate(self, node: ast.expr, module: Module) -> Any:
        """An expression at a module's top level."""
        with self.inside(Frame(module)):
            return self.value(node)

    def value(self, node: ast.expr) -> Any:
        source = self.frame.module.source
        try:
            self.step()
            return self._value(node)
        except SymshapeError as error:
            raise source.error(error, node) from None

    def _value(self, node: ast.expr) -> Any:
        value, ops = self.value, self.ops
        match node:
            case ast.Name(name):
                return self.lookup(name)
            case ast.Constant(constant):
                return constant
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                operands = value(left), value(right)
                self.at(node)
                return ops.apply(OPERATORS[type(op)], *operands)
            case ast.Call():
                return self.call(node)
            case ast.Attribute(owner, name):
                return self.attribute(value(owner), name)
            case ast.Subscript(owner, index):
                operands = value(owner), value(index)
                self.at(node)
                return self.item(*operands)
            case ast.Compare():
                return self.connective("&", self.comparisons(node))
            case ast.BoolOp(op, parts):
                return self.connective("|" if isinstance(op, ast.Or) else "&", map(value, parts))
            case ast.UnaryOp(op, operand):
                inner = value(operand)
                self.at(node)
                plus = isinstance(op, ast.UAdd)
                return inner if plus else ops.apply_unary(OPERATORS[type(op)], inner)
            case ast.IfExp():
                return self.conditional(node)
            case ast.Tuple(items) | ast.List(items):
                return tuple(self.items(items))
            case ast.Slice(lower, upper, step):
                return slice(*(end and constant_of(value(end)) for end in (lower, upper, step)))
        return self.host_value(node)

    def host_value(self, node: ast.expr) -> Any:
        """What an `autotune` list or a heuristic is written with."""
        match node:
            case ast.Dict(keys, values):
                pairs = zip(keys, map(self.value, values), strict=True)
                found: dict[Any, Any] = {}
                for key, item in pairs:
                    found.update({_key(self.value(key)): item} if key else _mapping(item))
                return found
            case ast.ListComp(element, loops) | ast.GeneratorExp(element, loops):
                names, self.frame.names = self.frame.names, dict(self.frame.names)
                results = tuple(self.value(element) for _ in self.bindings(loops))
                self.frame.names = names
                return results
            case ast.Lambda():
                return Function(node, self.frame.module, dict(self.frame.names))
            case ast.JoinedStr():
                return ""  # only ever a message
        raise self.unmodelled(node)

    def unmodelled(self, node: ast.expr | ast.stmt, what: str | None = None) -> Unmodelled:
        what = what or f"`{ast.unparse(node).partition(chr(10))[0][:40]}`"
        return Unmodelled(f"{what} at line {node.lineno}")

    def bindings(self, loops: Sequence[ast.comprehension]) -> Iterator[None]:
        if not loops:
            yield
            return
        for item in self.items([ast.Starred(loops[0].iter)]):
            self.bind(loops[0].target, item)
            tests = [constant_of(self.value(test)) for test in loops[0].ifs]
            if any(tensors_in(tests)):
                raise self.unmodelled(loops[0].ifs[0])
            if all(tests):
                yield from self.bindings(loops[1:])

    def items(self, nodes: Sequence[ast.expr]) -> Iterator[Any]:
        for node in nodes:
            if not isinstance(node, ast.Starred):
                yield self.value(node)
                continue
            sequence = self.value(node.value)
            if isinstance(sequence, Iterations):
                sequence = constant_range(sequence)
            if not isinstance(sequence, tuple | range):
                raise self.unmodelled(node.value)
            for item in sequence:
                self.step()
                yield item

    def bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.frame.names[target.id] = value
        elif not isinstance(target, ast.Tuple | ast.List):
            raise self.unmodelled(target, "an assignment to a part of a value")
        elif isinstance(value, Opaque):
            for inner in target.elts:
                self.bind(inner, derived(value.cause, value))
        elif isinstance(value, tuple) and len(value) == len(target.elts):
            for pair in zip(target.elts, value, strict=True):
                self.bind(*pair)
        else:
            raise InvalidError(f"cannot unpack {described(value)} into {len(target.elts)} names")

    def lookup(self, name: str) -> Any:
        frame = self.frame
        if name in frame.names:
            return frame.names[name]
        found = frame.module.lookup(name, self.evaluate)
        if found is MISSING and not hasattr(builtins, name):
            raise InvalidError(f"`{name}` is not defined")
        found = Imported(f"builtins.{name}") if found is MISSING else found
        return _resolved(found) if isinstance(found, Imported) else found

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Imported):
            return _resolved(Imported(f"{owner.path}.{name}"))
        if isinstance(owner, LiveNamespace) and name in vars(owner.module):
            return from_python(vars(owner.module)[name], name)
        if isinstance(owner, Tensor):
            shape = owner.shape
            if name in ("dtype", "type"):
                return self.language._type_of(owner)
            if name == "T":
                return self.ops.permuted(owner, ())
            if name in ("shape", "numel") and shape is not None:
                sizes = shape if name == "shape" else (numel(shape),)
                listed = tuple(constant_of(Ints(size, CONSTEXPR)) for size in sizes)
                return listed if name == "shape" else listed[0]
        if isinstance(owner, PointerType) and name == "element_ty":
            return owner.element
        if isinstance(owner, PointerType | Dtype) and name in ("element_ty", "scalar"):
            return owner
        if name == "value" and not isinstance(owner, Opaque):  # of a constexpr
            return owner
        if isinstance(owner, Tensor | int | float) and name not in ("shape", "numel"):
            return Method(name, owner)
        return derived(self.ops.cause(f"`.{name}`"), owner)

    def item(self, owner: Any, index: Any) -> Any:
        if isinstance(owner, tuple | dict):
            try:
                return owner[constant_of(index)]
            except (TypeError, ValueError, LookupError):
                if any(tensors_in(index)):
                    return derived(self.ops.cause("this indexing"), (owner, index))
                raise InvalidError(f"there is no item {index!r:.60}") from None
        if isinstance(owner, Opaque) and owner.shape is None:
            return self.ops.scrambled(owner, "")
        if not isinstance(owner, Tensor | int | float):
            return derived(self.ops.cause("this indexing"), owner)
        return self.ops.indexed(owner, index if isinstance(index, tuple) else (index,))

    def comparisons(self, node: ast.Compare) -> Iterator[Any]:
        left = self.value(node.left)
        for op, other in zip(node.ops, node.comparators, strict=True):
            right = self.value(other)
            self.at(node)
            yield self.comparison(op, left, right)
            left = right

    def comparison(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        ops = self.ops
        if isinstance(op, ast.NotIn | ast.IsNot):
            positive = ast.In() if isinstance(op, ast.NotIn) else ast.Is()
            return ops.apply_unary("not", self.comparison(positive, left, right))
        if isinstance(op, ast.In) and isinstance(right, tuple | dict):
            return self.connective("|", (False, *(ops.apply("==", left, x) for x in right)))
        if isinstance(op, ast.In):
            return ops.test(derived(ops.cause("`in`"), (left, right), ()))
        if isinstance(op, ast.Is) and (left is None or right is None):
            other = right if left is None else left
            unsure = isinstance(other, Opaque) and other.shape is None and not other.targets
            return ops.test(other) if unsure else other is None
        return ops.apply(OPERATORS.get(type(op), "=="), left, right)

    def connective(self, op: str, parts: Any) -> Any:
        """Triton stops at a constexpr that settles it, and evaluates every tensor."""
        tensors, last = [], None
        for last in parts:
            if isinstance(last, Tensor):
                tensors.append(last)
            elif bool(last) == (op == "|"):
                return last
        for other in tensors[1:]:
            tensors[0] = self.ops.binary(op, self.ops.test(tensors[0]), self.ops.test(other))
        return tensors[0] if tensors else last

    def decision(self, node: ast.expr) -> Ints:
        """The test of a branch."""
        test = self.ops.test(self.value(node))
        if test.shape and any(size.terms or size.constant > 1 for size in test.shape):
            raise InvalidError("a branch needs a scalar, not a block; use a mask or `tl.where`")
        self.emitter.must_fit(test.wraps)
        return Ints(self.variables.settled(test.truth), test.kind)

    def conditional(self, node: ast.IfExp) -> Any:
        test = self.decision(node.test)
        if test.truth is TRUE or test.truth is FALSE:
            return self.value(node.body if test.truth is TRUE else node.orelse)
        with self.only_if(test.truth):
            then = self.value(node.body)
        with self.only_if(~test.truth):
            otherwise = self.value(node.orelse)
        self.at(node)
        merged = self.ops.merged(test, then, otherwise)
        return self.ops.held(merged) if self.frame.jitted else merged

    def call(self, node: ast.Call) -> Any:
        callee, given = self.value(node.func), list(self.items(node.args))
        named: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            named.update({keyword.arg: value} if keyword.arg else _mapping(value))
        self.at(node)
        if isinstance(callee, Function):
            return self.run(callee, self.bound(callee, given, named))
        label = ast.unparse(node.func)[-60:]
        path = callee.path if isinstance(callee, Imported) else ""
        if isinstance(callee, Method):
            path = f"triton.language.{'cast' if callee.name == 'to' else callee.name}"
            given.insert(0, callee.receiver)
        if path in _ON_CONSTANTS and (path == "builtins.dict" or not any(tensors_in(given))):
            return _called(_on_constants, label, [_ON_CONSTANTS[path], *given], named)
        if path == "builtins.len" and given and isinstance(given[0], tuple):
            return len(given[0])
        known = _IN_LANGUAGE.fullmatch(path)
        function = self.language._outside(path)
        if known and not known[1].startswith("_"):
            function = getattr(self.language, known[1], None)
        if function:
            return _called(function, label, given, named)
        elementwise = _ELEMENTWISE.fullmatch(path) is not None
        name = f"tl.{known[1]}" if known else label
        return self.language._unmodelled(name, (callee, given, named), elementwise=elementwise)

    def bound(self, function: Function, given: list[Any], named: dict[str, Any]) -> dict[str, Any]:
        names = [parameter.arg for parameter in function.parameters]
        if function.node.args.vararg or function.node.args.kwarg:
            raise self.unmodelled(function.node, f"the `*` in the parameters of `{function.name}`")
        arguments = dict(zip(names, given, strict=False))
        wrong = [name for name in named if name in arguments or name not in names]
        arguments |= named
        for name, default in function.defaults.items():
            if name not in arguments:
                arguments[name] = self.evaluate(default, function.module)
        if wrong or len(given) > len(names) or len(arguments) < len(names):
            raise InvalidError(f"`{function.name}` takes ({', '.join(names)})")
        return arguments


def constant_range(loop: Iterations) -> range | None:
    limits = [constant_of(limit) for limit in (loop.start, loop.stop, loop.step)]
    if limits[2] == 0:
        raise InvalidError("a loop's step is 0")
    return range(*limits) if all(isinstance(limit, int) for limit in limits) else None


def _resolved(name: Imported) -> Imported | Dtype:
    known = _IN_LANGUAGE.fullmatch(name.path)
    return (known and dtype_named(known[1])) or name


def _key(value: Any) -> str | int:
    if not isinstance(value, str | int):
        raise InvalidError(f"a key must be a string, not {described(value)}")
    return value


def _mapping(value: Any) -> dict[Any, Any]:
    if not isinstance(value, dict):
        raise InvalidError(f"`**` needs a dict, not {described(value)}")
    return value


def _on_constants(kind: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    try:
        result = kind(*given, **named)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidError(str(error)) from None
    return tuple(result) if kind is list else result


def _called(
    function: Callable[..., Any], label: str, given: list[Any], named: dict[str, Any]
) -> Any:
    try:
        return function(*given, **named)
    except TypeError:
        try:
            inspect.signature(function).bind(*given, **named)
        except TypeError as error:
            raise InvalidError(f"`{label}`: {error}") from None
        raise
