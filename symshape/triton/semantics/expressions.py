"""Evaluates expressions: by Triton's rules in a jitted function, and by Python's elsewhere."""

import ast
import builtins
import types
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from symshape_solver import FALSE, TRUE, Condition, all_of, any_of

from ...errors import InvalidError, LimitError, SymshapeError
from ...ir.source import OPERATORS
from ...syntax.typos import did_you_mean
from . import constexprs, integers, members, operations, operators
from .data import lost
from .operations.host import items_in
from .operators import resolved
from .reading import Reading, Unmodelled
from .values import (
    NONE,
    Config,
    Function,
    Integer,
    Items,
    Method,
    Module,
    Named,
    Nothing,
    Real,
    Slice,
    Table,
    Tensor,
    Text,
    Type,
    Unknown,
    Value,
    defaults_of,
    described,
    is_static,
)

MAX_STEPS = 200_000


@dataclass
class Frame:
    """A frame is one call. `returns` has each result so far, with the condition for it."""

    module: Module
    names: dict[str, Value] = field(default_factory=dict)
    function: Function | None = None
    entered: int = 0  # the length of the path at the call
    loops: int = 0
    returns: list[tuple[Condition, Value]] = field(default_factory=list)
    may_skip_code: bool = False  # some branch was read on both sides, but may be static

    @property
    def is_jitted(self) -> bool:
        return self.function is not None and self.function.is_jitted


class AstEvaluator(ABC):
    """Evaluates expressions. `Interpreter` adds the statements, and with them the control flow."""

    def __init__(self, reading: Reading, module: Module) -> None:
        self.r, self.frame = reading, Frame(module)
        self._steps = 0
        self._globals: dict[ast.expr, Value] = {}

    @abstractmethod
    def run(self, function: Function, arguments: dict[str, Value]) -> Value: ...

    @abstractmethod
    def conditional(self, node: ast.IfExp) -> Value: ...

    @abstractmethod
    def block(self, body: Sequence[ast.stmt]) -> None: ...

    @property
    def has_returned(self) -> bool:
        return FALSE in self.r.path[self.frame.entered :]

    @contextmanager
    def inside(self, frame: Frame) -> Iterator[None]:
        outer, position, self.frame = self.frame, self.r.position, frame
        try:
            yield
        finally:
            self.frame = outer
        self.r.position = position  # after an error, it stays where that was

    def at(self, node: ast.expr | ast.stmt) -> None:
        self.r.position = self.frame.module.source.position(node)

    def step(self) -> None:
        self.r.variables.budget.step("reading")
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise LimitError(f"the kernel has more than {MAX_STEPS:,} operations once unrolled")

    def unmodelled(self, node: ast.expr | ast.stmt, what: str | None = None) -> Unmodelled:
        what = what or f"`{ast.unparse(node).splitlines()[0][:40]}`"
        return Unmodelled(f"{what} at line {node.lineno}")

    def at_top_level(self, node: ast.expr, module: Module) -> Value:
        with self.inside(Frame(module)):
            return self.value(node)

    def value(self, node: ast.expr) -> Value:
        source = self.frame.module.source
        try:
            self.step()
            return self._value(node)
        except SymshapeError as error:
            raise source.error(error, node) from None

    def _value(self, node: ast.expr) -> Value:
        r, value = self.r, self.value
        match node:
            case ast.Name(name):
                return self.lookup(name)
            case ast.Constant(None):
                return NONE
            case ast.Constant(int(number)):
                return Integer.of(number)
            case ast.Constant(float(number)):
                return Real(number)
            case ast.Constant(str(text)):
                return Text(text)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                operands = value(left), value(right)
                self.at(node)
                return operators.binary(r, OPERATORS[type(op)], *operands)
            case ast.UnaryOp(op, operand):
                inner = value(operand)
                self.at(node)
                return operators.unary(r, OPERATORS.get(type(op), "+"), inner)
            case ast.Call():
                return self.call(node)
            case ast.Attribute(owner, name):
                inner = value(owner)
                self.at(node)
                return members.attribute(r, inner, name)
            case ast.Subscript(owner, index):
                operands = value(owner), value(index)
                self.at(node)
                return members.item(r, *operands)
            case ast.Compare(_, [_]):
                return next(self.comparisons(node))
            case ast.Compare():
                if self.frame.is_jitted and r.case.versions[-1] < (3, 9):
                    r.forbid(TRUE, "before 3.9, Triton does not chain comparisons")
                return self.connective("&", self.comparisons(node))
            case ast.BoolOp(op, parts):
                return self.connective("|" if isinstance(op, ast.Or) else "&", map(value, parts))
            case ast.IfExp():
                return self.conditional(node)
            case ast.Constant(types.EllipsisType()):
                return Unknown("`...`", is_static=True)
            case ast.Tuple(items) | ast.List(items):
                return Items(tuple(self.items(items)), is_tuple=isinstance(node, ast.Tuple))
            case ast.Slice():
                return self.slice(node)
            case ast.ListComp() | ast.GeneratorExp():
                return self.comprehension(node)
            case ast.JoinedStr(parts):
                shown = [
                    value(part.value) for part in parts if isinstance(part, ast.FormattedValue)
                ]
                return Unknown(r.cause("this formatted string"), is_static(*shown))
            case ast.Dict() if not self.frame.is_jitted:
                return self.table(node)
            case ast.Lambda() if not self.frame.is_jitted and not self.frame.loops:
                closure = self.frame.names  # shared, since Python binds its names late
                defaults = {name: value(default) for name, default in defaults_of(node).items()}
                return Function(node, self.frame.module, False, defaults, closure)
        raise self.unmodelled(node)

    def lookup(self, name: str) -> Value:
        frame = self.frame
        if name in frame.names:
            return frame.names[name]
        found = frame.module.lookup(name)
        if found is None:
            if not hasattr(builtins, name):
                raise InvalidError(f"`{name}` is not defined{did_you_mean(name, frame.names)}")
            return Named(f"builtins.{name}")
        if isinstance(found, ast.expr):
            return self._global(name, found)
        return members.imported(found.path) if isinstance(found, Named) else found

    def is_global(self, name: str) -> bool:
        return self.frame.module.lookup(name) is not None or hasattr(builtins, name)

    def _global(self, name: str, node: ast.expr) -> Value:
        if node not in self._globals:
            self._globals[node] = Unknown(f"`{name}`, whose value the file does not settle,", True)
            kept = self.r.path, self.r.compiled
            try:
                value = self.at_top_level(node, self.frame.module)
                module, is_nested = self.frame.module, any(map(_is_mutable, _items_of(value)))
                if not (_is_mutable(value) and module.may_change(name, is_nested=is_nested)):
                    self._globals[node] = value
            except (Unmodelled, InvalidError):
                self.r.path, self.r.compiled = kept
        return self._globals[node]

    # Containers

    def items(self, nodes: Sequence[ast.expr]) -> Iterator[Value]:
        for node in nodes:
            if isinstance(node, ast.Starred):
                yield from self.iterated(node.value)
            else:
                yield self.value(node)

    def iterated(self, node: ast.expr) -> Iterator[Value]:
        items = items_in(self.r, self.value(node))
        if items is None:
            raise self.unmodelled(node)
        for item in items:
            self.step()
            yield item

    def slice(self, node: ast.Slice) -> Value:
        ends: list[int | None] = []
        for part in (node.lower, node.upper, node.step):
            end = NONE if part is None else resolved(self.r, self.value(part))
            ends.append(self.r.concrete(end.number) if isinstance(end, Integer) else None)
            if (ends[-1] is None and not isinstance(end, Nothing)) or ends[2:] == [0]:
                raise self.unmodelled(node, "this slice")
        return Slice(slice(*ends))

    def table(self, node: ast.Dict) -> Value:
        entries: dict[str, Value] = {}
        for key, item in zip(node.keys, node.values, strict=True):
            match NONE if key is None else self.value(key), self.value(item):
                case Text(name), entry:
                    entries[name] = entry
                case Nothing(), Table(more) if key is None:
                    entries |= more
                case _:
                    raise self.unmodelled(node)
        return Table(entries)

    def comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        """In a kernel its variable lives on, and the versions differ on all but the plainest."""
        frame, (first, *more) = self.frame, node.generators
        if frame.is_jitted:
            if more or first.ifs or isinstance(node, ast.GeneratorExp):
                raise self.unmodelled(node)
            return Items(tuple(self.value(node.elt) for _ in self.bindings(node.generators)))
        with self.inside(Frame(frame.module, dict(frame.names), loops=1)):
            return Items(tuple(self.value(node.elt) for _ in self.bindings(node.generators)))

    def bindings(self, loops: Sequence[ast.comprehension]) -> Iterator[None]:
        if not loops:
            yield
            return
        for item in self.iterated(loops[0].iter):
            self.bind(loops[0].target, item)
            if all(self.is_true(self.value(test)) for test in loops[0].ifs):
                yield from self.bindings(loops[1:])

    def bind(self, target: ast.expr, value: Value) -> None:
        match target, value:
            case ast.Name(name), _:
                self.frame.names[name] = value
            case ast.Tuple(targets) | ast.List(targets), Unknown():
                for inner in targets:
                    self.bind(inner, value)
            case ast.Tuple(targets) | ast.List(targets), Items(items) if len(items) == len(targets):
                for pair in zip(targets, items, strict=True):
                    self.bind(*pair)
            case ast.Tuple(targets) | ast.List(targets), _ if not any(
                isinstance(inner, ast.Starred) for inner in targets
            ):
                raise InvalidError(f"cannot unpack {described(value)} into {len(targets)} names")
            case _:
                raise self.unmodelled(target, "an assignment to a part of a value")

    # Truth

    def is_true(self, constexpr: Value) -> bool:
        return self.r.decide(constexprs.truth_of(self.r, constexpr))

    def comparisons(self, node: ast.Compare) -> Iterator[Value]:
        left = self.value(node.left)
        for op, other in zip(node.ops, node.comparators, strict=True):
            right = self.value(other)
            self.at(node)
            yield self.comparison(op, left, right)
            left = right

    def comparison(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        r = self.r
        if isinstance(op, ast.Is | ast.IsNot):
            if not (isinstance(left, Nothing) or isinstance(right, Nothing)):
                left, right = resolved(r, left), resolved(r, right)
            same = constexprs.identical(r, left, right)
            return Integer(same if isinstance(op, ast.Is) else ~same)
        if not isinstance(op, ast.In | ast.NotIn):
            return operators.binary(r, OPERATORS[type(op)], left, right)
        if isinstance(right, Table):
            right = Items(tuple(map(Text, right.entries)))
        if not (isinstance(right, Items) and all(is_static(v) for v in (left, right))):
            return lost(r, r.cause("`in`"), left, right)
        inside = any_of(constexprs.equal(r, left, item) for item in right.items)
        return Integer(inside if isinstance(op, ast.In) else ~inside)

    def connective(self, op: str, parts: Iterable[Value]) -> Value:
        """Triton stops at a constexpr that settles it, drops the others, and joins the tensors."""
        r, path, compiled = self.r, self.r.path, self.r.compiled
        tensors: list[Value] = []
        unsettled: list[Value] = []
        last: Value = NONE
        for part in parts:
            last = resolved(r, part)
            if isinstance(last, Tensor):
                tensors.append(last)
            elif not r.can_decide(holds := constexprs.truth_of(r, last)):
                unsettled.append(last)
                goes_on = ~holds if op == "|" else holds
                r.assume(goes_on)
                r.compiled = all_of((r.compiled, goes_on))
            elif r.decide(holds) == (op == "|"):
                if not unsettled:
                    return last
                break
        if unsettled:
            r.path, r.compiled = path, compiled
            bools = [v.truth for v in (*unsettled, last) if isinstance(v, Integer) and v.is_bool]
            if tensors or len(bools) <= len(unsettled):
                return lost(r, r.cause("this `and` or `or`"), *unsettled, *tensors)
            return Integer(any_of(bools) if op == "|" else all_of(bools))
        result, *others = tensors or [last]
        for other in others:
            result = integers.binary(r, op, operators.test(r, result), operators.test(r, other))
        return result

    # Calls

    def call(self, node: ast.Call) -> Value:
        r, callee = self.r, self.value(node.func)
        given, named = list(self.items(node.args)), dict[str, Value]()
        for keyword in node.keywords:
            value = self.value(keyword.value)
            if keyword.arg:
                named[keyword.arg] = value
            elif isinstance(value, Table):
                named |= value.entries
            else:
                raise self.unmodelled(keyword.value)
        self.at(node)
        result: Value | None = None
        match callee:
            case Function(is_bare=True):
                # Other values may come in a `constexpr`, which the body could tell from the value.
                are_raw = all(getattr(each, "attr", None) == "element_ty" for each in node.args)
                if are_raw and not named and all(isinstance(each, Type) for each in given):
                    made = self.call_function(callee, given, named)
                    result = made if isinstance(made, Type) else None
            case Function():
                result = self.call_function(callee, given, named)
            case Named(path):
                result = operations.call(r, operations.canonical(path), given, named)
            case Method(name, receiver):
                result = operations.call(r, name, [receiver, *given], named)
            case Unknown() if isinstance(node.func, ast.Attribute) and not callee.is_static:
                # It is taken for a tensor, since making anything else is itself an unknown call.
                if method := members.method_row(node.func.attr):
                    result = operations.call(r, method, [callee, *given], named)
        if result is not None:
            return result
        cause = r.cause(f"`{ast.unparse(node.func)[-60:]}`") + _advice(callee, node)
        arguments = (*given, *named.values())
        if self.frame.is_jitted:
            is_users = isinstance(callee, Unknown) and callee.is_static
            return operations.unknown_call(r, cause, arguments if is_users else None)
        changeable = Items | Table | Config
        is_method = isinstance(node.func, ast.Attribute) and not isinstance(callee, Named)
        if is_method or any(isinstance(argument, changeable) for argument in arguments):
            raise Unmodelled(cause)
        return Unknown(cause, is_static=True)

    def call_function(
        self, function: Function, given: Sequence[Value], named: Mapping[str, Value]
    ) -> Value | None:
        r, arguments = self.r, self.bound(function, given, named)
        if function.is_jitted or not self.frame.is_jitted:
            is_allowed = function.is_jitted == self.frame.is_jitted
            return self.run(function, arguments) if is_allowed else None
        arguments = {name: resolved(r, value) for name, value in arguments.items()}
        if not is_static(*arguments.values()):
            return None
        kept = r.path, r.compiled
        try:
            return self.run(function, arguments)
        except Unmodelled as construct:
            r.path, r.compiled = kept
            return Unknown(str(construct))

    def bound(
        self, function: Function, given: Sequence[Value], named: Mapping[str, Value]
    ) -> dict[str, Value]:
        names = function.names
        if function.node.args.vararg or function.node.args.kwarg:
            raise self.unmodelled(function.node, f"the `*` in the parameters of `{function.name}`")
        arguments = dict(zip(names, given, strict=False))
        wrong = [name for name in named if name in arguments or name not in names]
        arguments |= named
        for name, default in function.defaults.items():
            if name not in arguments:
                if isinstance(default, ast.expr):
                    default = self.at_top_level(default, function.module)
                arguments[name] = default
        if wrong or len(given) > len(names) or len(arguments) < len(names):
            raise InvalidError(f"`{function.name}` takes ({', '.join(names)})")
        return arguments


def _advice(callee: Value, call: ast.Call) -> str:
    """Suggest a spelling for a call that is not understood: of its name, or of an option's."""
    if isinstance(callee, Named):
        name = operations.canonical(callee.path)
    elif isinstance(callee, Method):
        name = callee.name
    elif isinstance(call.func, ast.Attribute):
        return members.method_advice(call.func.attr)
    else:
        return ""
    if name in operations.ROWS:
        options = operations.ROWS[name].signature.parameters
        advice = (did_you_mean(keyword.arg or "", options) for keyword in call.keywords)
        return next(filter(None, advice), "")
    module, dot, bare = name.rpartition(".")
    rows = (row.rpartition(".") for row in operations.ROWS)
    return did_you_mean(bare, (known for home, _, known in rows if home == module), module + dot)


def _items_of(value: Value) -> Iterable[Value]:
    match value:
        case Items(items):
            return items
        case Table(entries):
            return entries.values()
        case Config(arguments):
            return (Table(arguments),)
    return ()


def _is_mutable(value: Value) -> bool:
    if isinstance(value, Items) and value.is_tuple:
        return any(map(_is_mutable, value.items))
    return isinstance(value, Items | Table | Config)
