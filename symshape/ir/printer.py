"""The IR as the Python source that `loops/kernels.py` reads back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isfinite

from symshape_solver import ZERO

from ..guards.guard_set import GuardSet
from ..guards.naming import parameter_names, unused
from ..guards.python_source import is_identifier
from ..symbolic.values import SymBool, SymInt
from ..syntax.arrange import arrange
from ..syntax.printer import to_python
from .buffer import Buf, Load, Memory
from .dtypes import BOOL, FLOAT32, INT64
from .expr import (
    Binary,
    BitCast,
    Broadcast,
    Cast,
    CompareSelect,
    Const,
    Expr,
    IfThenElse,
    Node,
    Size,
    Unary,
    Var,
)
from .intrinsics import Intrinsic
from .stmt import Allocate, AtomicAdd, Axis, Block, For, Free, If, Let, Reduce, Stmt, Store
from .storages import Place

_ORDER = ("if", "or", "and", "not", "<", "|", "^", "&", "<< >>", "+ -", "* / // %", "~", "**", "()")
_LEVEL = {op: level for level, ops in enumerate(_ORDER) for op in ops.split()}


def to_text(node: Node) -> str:
    printer = _Printer({}, {})
    if isinstance(node, Stmt):
        return "\n".join(printer.statement(node))
    assert isinstance(node, Expr)
    return printer.text(node)


def kernel_text(
    name: str,
    guards: GuardSet,
    scalars: Iterable[Var],
    buffers: Iterable[Buf],
    body: Stmt,
    every_buffer: Sequence[Buf],
    places: Mapping[Buf, Place],
) -> str:
    symbols = parameter_names(guards.symbols, is_identifier)
    printer = _Printer(symbols, places)
    parameters = [f"{name}: int" for name in symbols.values()]
    parameters += [f'{printer.name(var)}: "{var.dtype}"' for var in scalars]
    if places or any(buf.storage for buf in every_buffer):
        printer.name_storages(every_buffer)
    parameters += [f"{printer.name(buf)}: {printer.type_of(buf)!r}" for buf in buffers]
    facts = [f"assert {to_python(arrange(test._condition), symbols)}" for test in guards._tests()]
    (name,) = parameter_names([name], is_identifier).values()
    lines = [f"{parameter}," for parameter in parameters]
    suite = [*facts, *printer.statement(body)] or ["pass"]
    return "\n".join([f"def {name}(", *_indented(lines), "):", *_indented(suite)]) + "\n"


def _indented(lines: list[str]) -> list[str]:
    return ["    " + line for line in lines]


class _Printer:
    """A printer gives each variable and buffer a name of its own."""

    def __init__(self, symbols: dict[str, str], places: Mapping[Buf, Place]) -> None:
        self.symbols, self.places = symbols, places
        self.storages: dict[Buf, str] = {}  # the text after `storage=`
        self.names: dict[Var | Buf, str] = {}
        self.taken = set(symbols.values())
        self.typed: set[Var] = set()

    def name(self, owner: Var | Buf) -> str:
        if owner not in self.names:
            (plain,) = parameter_names([owner.name], is_identifier).values()
            self.names[owner] = unused(plain, self.taken)
            self.taken.add(self.names[owner])
        return self.names[owner]

    def name_storages(self, buffers: Sequence[Buf]) -> None:
        """A storage must not take the name of a buffer outside it, which would then be a view."""
        owners = {self.name(buf): buf for buf in buffers}
        chosen: dict[object, str] = {}

        def quoted(part: object, wanted: str, views: Sequence[Buf]) -> str:
            if part not in chosen:
                (plain,) = parameter_names([wanted], is_identifier).values()
                others = [name for name, owner in owners.items() if owner not in views]
                chosen[part] = unused(plain, {*others, *chosen.values()})
            return f'"{chosen[part]}"'

        for buf in buffers:
            if place := self.places.get(buf):
                storage, choices = place.storage, []
                views = storage.views if len(storage.names) == 1 else ()
                for number, where in place.parts:
                    name = quoted((storage, number), storage.names[number], views)
                    choices.append(f"{name} if ({self.symbolic(where)})")
                self.storages[buf] = " else ".join([*choices[:-1], name])
            elif buf.storage:
                self.storages[buf] = quoted(buf, buf.storage, (buf,))

    def symbolic(self, value: SymInt | SymBool) -> str:
        return to_python(arrange(value._form), self.symbols)

    def type_of(self, buf: Buf) -> str:
        def listed(sizes: Iterable[SymInt]) -> str:
            return ", ".join(map(self.symbolic, sizes))

        options = [] if buf.strides is None else [f"strides=[{listed(buf.strides)}]"]
        offset = self.places[buf].offset if buf in self.places else buf.offset
        options += [] if offset._poly == ZERO else [f"offset={self.symbolic(offset)}"]
        if storage := self.storages.get(buf, buf.storage and repr(buf.storage)):
            options.append(f"storage={storage}")
        options += [] if buf.memory is Memory.GLOBAL else [f'memory="{buf.memory}"']
        for key in ("initializer", "qscale", "qzero"):
            if (value := getattr(buf, key)) is not None:
                options.append(f"{key}={self.text(value)}")
        shape = f"{buf.dtype}[{listed(buf.dims) or '()'}]"
        return f"{shape}({', '.join(options)})" if options else shape

    def statement(self, stmt: Stmt) -> Iterator[str]:
        match stmt:
            case Block():
                for inner in stmt.stmts:
                    yield from self.statement(inner)
            case Store():
                yield f"{self.element(stmt.buf, stmt.indices)} = {self.text(stmt.value)}"
            case Reduce(op="+" | "*"):
                yield f"{self.element(stmt.buf, stmt.indices)} {stmt.op}= {self.text(stmt.value)}"
            case Reduce() | AtomicAdd():
                function = f"reduce_{stmt.op}" if isinstance(stmt, Reduce) else "atomic_add"
                yield f"{function}({self.element(stmt.buf, stmt.indices)}, {self.text(stmt.value)})"
            case Let():
                inferred = stmt.var.dtype == stmt.value.dtype or stmt.var in self.typed
                self.typed.update(() if inferred else (stmt.var,))
                value, kind = self.text(stmt.value), "" if inferred else f": {stmt.var.dtype}"
                yield f"{self.name(stmt.var)}{kind} = {value}"
            case For():
                yield f"for {self.name(stmt.var)} in {self.iterations(stmt)}:"
                yield from self.suite(stmt.body)
            case If():
                yield f"if {self.text(stmt.condition)}:"
                yield from self.suite(stmt.then)
                if stmt.otherwise.stmts:
                    yield "else:"
                    yield from self.suite(stmt.otherwise)
            case Allocate():
                yield f"{self.name(stmt.buf)} = allocate({self.type_of(stmt.buf)})"
            case Free():
                yield f"free({self.name(stmt.buf)})"
            case _:
                yield "barrier()"

    def suite(self, block: Block) -> list[str]:
        return _indented(list(self.statement(block)) or ["pass"])

    def iterations(self, loop: For) -> str:
        limits = [self.text(limit) for limit in (loop.start, loop.stop, loop.step)]
        if limits[2] == "1":
            limits = limits[1:2] if limits[0] == "0" else limits[:2]
        options = [] if loop.axis in (None, Axis.PARALLEL) else [f'axis="{loop.axis}"']
        options += ["unroll=True"] if loop.unroll else []
        options += [] if loop.var.dtype == INT64 else [f"dtype={loop.var.dtype}"]
        return f"{'prange' if loop.axis else 'range'}({', '.join(limits + options)})"

    def element(self, buf: Buf, indices: tuple[Expr, ...]) -> str:
        return f"{self.name(buf)}[{', '.join(map(self.text, indices)) or '()'}]"

    def text(self, expr: Expr, floor: int = 0) -> str:
        op, text = self.spelled(expr)
        return text if _LEVEL[op] >= floor else f"({text})"

    def spelled(self, expr: Expr) -> tuple[str, str]:
        """Return the operator that binds most loosely in the expression, and its text."""
        text = self.text
        match expr:
            case Const():
                return _constant(expr)
            case Size():
                return "()", self.symbols.get(expr.name, expr.name)
            case Var():
                return "()", self.name(expr)
            case Load():
                return "()", self.element(expr.buf, expr.indices)
            case Binary(op) if op in _LEVEL:
                left = text(expr.left, _LEVEL[op] + (op == "**"))
                sign = op if op in ("*", "//", "**") else f" {op} "
                return op, f"{left}{sign}{text(expr.right, _LEVEL[op] + 1)}"
            case Unary("not"):
                return "not", f"not {text(expr.operand, _LEVEL['not'])}"
            case Unary():
                return "~", expr.op + text(expr.operand, _LEVEL["**"])
            case CompareSelect():
                left, right = (text(side, _LEVEL["|"]) for side in (expr.left, expr.right))
                if not expr.arms:
                    return "<", f"{left} {expr.op} {right}"
                return "()", f"select({left} {expr.op} {right}, {', '.join(map(text, expr.arms))})"
            case IfThenElse():
                then, test = text(expr.then, 1), text(expr.condition, 1)
                return "if", f"{then} if {test} else {text(expr.otherwise)}"
            case Cast() | BitCast():
                return "()", f"{type(expr).__name__.lower()}({text(expr.operand)}, {expr.dtype})"
            case Broadcast():
                return "()", f"broadcast({text(expr.operand)}, {expr.lanes})"
        assert isinstance(expr, Intrinsic | Binary)
        function = expr.name if isinstance(expr, Intrinsic) else expr.op
        return "()", f"{function}({', '.join(map(text, expr.children()))})"


def _constant(const: Const) -> tuple[str, str]:
    if not isfinite(const.value):
        return "()", f'{const.dtype}("{const.value}")'
    if const.dtype not in (BOOL, INT64, FLOAT32):
        return "()", f"{const.dtype}({const.value!r})"
    return "~" if repr(const.value)[0] == "-" else "()", repr(const.value)
