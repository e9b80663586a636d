"""Guesses a launch from a kernel's text, as a draft for a person to correct. It proves nothing.

In `tl.load(x + row*ld + cols, mask=cols < N)`, `x` is a pointer with a dimension for `row*ld` and
one for `cols`. The mask gives the second its size, and the guess takes the tensor to be contiguous.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from symshape_solver import Budget

_BLOCK = 64
GUESSED_RANGE = {"min": 1, "max": 4096}
_ACCESS = re.compile(r"load|store|atomic_\w+|make_block_ptr|make_tensor_descriptor")
_AXIS = re.compile(r"program_id\(([012])\)")
_POINTER = re.compile(r"(?i).*ptr$|ptr.*")
_STRIDE = re.compile(r"(?i).*stride.*|ld\w?")
_FLOAT = re.compile(r"(?i)(.*_)?(eps|epsilon|scale|factor|alpha|beta\d?|lr|p|value)")
_FLAG = re.compile(r"(?i)(is|has|use|even)_.*")


def guess_launch(kernel: ast.FunctionDef, module: list[ast.stmt], budget: Budget) -> dict[str, Any]:
    """Return the `symbols`, `grid` and `args` of a `triton` query."""
    return _Guess(kernel, module, budget).launch()


class _Guess:
    def __init__(self, kernel: ast.FunctionDef, module: list[ast.stmt], budget: Budget) -> None:
        self.kernel, self.budget, self.nodes = kernel, budget, list(ast.walk(kernel))
        signature = kernel.args
        parameters = [*signature.posonlyargs, *signature.args]
        self.names = [each.arg for each in parameters]
        self.constexprs = {
            each.arg
            for each in parameters
            if each.annotation and "constexpr" in ast.unparse(each.annotation)
        }
        self.supplied = set(self.names[len(self.names) - len(signature.defaults) :])
        if len(kernel.decorator_list) > 1:
            self.supplied.update(self.constexprs.intersection(_keys(module)))
        self.values: dict[str, ast.expr] = {}
        self.steps: dict[str, list[ast.expr]] = defaultdict(list)
        self.bounds: dict[str, str] = {}
        for node in self.nodes:
            self._note(node)
        self.symbols: dict[str, None] = {}
        self.extents: dict[str, str] = {}  # the size that each axis or local name runs over
        self.args: dict[str, Any] = {}

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for target, value in zip(targets, values, strict=False):
                    self._note(ast.Assign([target], value))
            case ast.Assign([ast.Name(name)], value) if name not in self.names:
                self.values.setdefault(name, value)
            case ast.AugAssign(ast.Name(name), ast.Add(), value) | ast.Assign(
                [ast.Name(name)], ast.BinOp(ast.Name(), ast.Add(), value)
            ) if name in self.names:
                self.steps[name].append(value)
            case ast.Compare(index, [ast.Lt() | ast.LtE()], [size]):
                self._bound(index, size)
            case ast.For(index, ast.Call(_, [size] | [_, size, *_])):
                self._bound(index, size)

    def _bound(self, index: ast.expr, limit: ast.expr) -> None:
        sizes = sorted(self._parameters(limit), key=self.constexprs.__contains__)
        for name in _names(index) if sizes else ():
            if name not in self.names:
                self.bounds.setdefault(name, sizes[0])

    def launch(self) -> dict[str, Any]:
        for node in self.nodes:
            if isinstance(node, ast.Call) and _ACCESS.fullmatch(_called(node)):
                self._access(node)
        for name in self.names:
            if name not in self.args:
                self.args[name] = self._unseen(name)
        grid = self._grid()
        args = {name: self.args[name] for name in self.names if name not in self.supplied}
        return {
            "symbols": {name: {**GUESSED_RANGE} for name in self.symbols},
            "grid": grid,
            "args": args,
        }

    def _access(self, call: ast.Call) -> None:
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        terms = list(self._terms(given[0], set())) if given else []
        bases = [t for t in terms if isinstance(t, ast.Name) and t.id in self.names]
        base = min(bases, key=lambda term: not _POINTER.fullmatch(term.id), default=None)
        if base is None or base.id in self.args or base.id in self.constexprs:
            return
        dims: dict[str | None, list[ast.expr]] = {}  # the terms under each stride
        steps = (term for step in self.steps[base.id] for term in self._terms(step, set()))
        for term in (*steps, *terms):
            if term is not base:
                dims.setdefault(self._stride(term), []).append(term)
        if None in dims:
            dims[None] = dims.pop(None)
        sizes, names = [self._extent(terms) for terms in dims.values()], list(dims)
        stated = {keyword.arg: keyword.value for keyword in call.keywords}
        stated = dict(zip(("shape", "strides"), call.args[1:], strict=False)) | stated
        match stated.get("shape"), stated.get("strides"):
            case (ast.Tuple(shape) | ast.List(shape), ast.Tuple(by) | ast.List(by)) if len(
                shape
            ) == len(by):
                sizes += [self._size(next(self._parameters(size), None)) for size in shape]
                names += [self._stride(stride) for stride in by]
        strides = ["*".join(sizes[at + 1 :]) or "1" for at in range(len(sizes))]
        for name, stride in zip(names, strides, strict=True):
            if name is not None and name not in (*sizes, *self.bounds.values()):
                self.args.setdefault(name, stride)
        self.args[base.id] = {"sizes": sizes or ["1"], "strides": strides or ["1"]}

    def _terms(self, node: ast.expr, seen: set[str]) -> Iterator[ast.expr]:
        """Split a sum. A local name is opened unless it is an index that has a bound."""
        self.budget.step("reading")
        match node:
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                yield from self._terms(left, seen)
                yield from self._terms(right, seen)
            case ast.Subscript(inner):
                yield from self._terms(inner, seen)
            case ast.Name(name) if self._opens(name) and name not in seen:
                seen.add(name)
                yield from self._terms(self.values[name], seen)
            case _:
                yield node

    def _opens(self, name: str) -> bool:
        return name in self.values and name not in self.bounds

    def _parameters(self, node: ast.expr) -> Iterator[str]:
        return (name for name in _names(node) if name in self.names)

    def _stride(self, term: ast.expr) -> str | None:
        """Return the factor that makes the term a dimension of its own, as in `row*N`."""
        factors = [name for name in self._parameters(term) if name not in self.constexprs]
        return min(factors, key=lambda name: not _STRIDE.fullmatch(name), default=None)

    def _reach(self, names: list[str]) -> list[str]:
        """List the names, and then those that their values are made of."""
        found = list(dict.fromkeys(names))
        seen = set(found)
        for name in found:
            self.budget.step("reading")
            if name in self.values:
                found += [n for n in dict.fromkeys(_names(self.values[name])) if n not in seen]
                seen.update(found[len(seen) :])
        return found

    def _extent(self, terms: list[ast.expr]) -> str:
        """Return the size that a sum of terms runs over: a mask's, or else a grid axis's."""
        reached = self._reach([name for term in terms for name in _names(term)])
        local = [name for name in reached if name in self.values or name in self.bounds]
        keys = list(filter(_AXIS.fullmatch, reached)) or local
        known = [*map(self.bounds.get, (*local, *keys)), *map(self.extents.get, keys)]
        size = self._size(next(filter(None, known), None))
        for key in keys:
            self.extents.setdefault(key, size)
        return size

    def _size(self, name: str | None) -> str:
        if name in self.constexprs:
            return str(_BLOCK)
        if name is None:
            taken = {*self.names, *self.symbols}
            name = next(f"size{at}" for at in count() if f"size{at}" not in taken)
        if not name.isdigit():
            self.symbols[name] = None
        return name

    def _unseen(self, name: str) -> Any:
        if name in self.supplied:
            return None
        if name in self.constexprs:
            return False if _FLAG.fullmatch(name) else _BLOCK
        if _POINTER.fullmatch(name):
            return {"sizes": [self._size(None)], "strides": ["1"]}
        return 0.5 if _FLOAT.fullmatch(name) and name not in self.symbols else self._size(name)

    def _grid(self) -> list[str]:
        used = {int(axis[1]) for name in _names(self.kernel) if (axis := _AXIS.fullmatch(name))}
        axes = range(max(used, default=0) + 1)
        return [self._programs(f"program_id({axis})") if axis in used else "1" for axis in axes]

    def _programs(self, axis: str) -> str:
        """A program that scales its id by the length of an `arange` covers a block of that size."""
        size = self.extents.get(axis) or self._size(self.bounds.get(axis))
        ranges = (n for n in self.nodes if isinstance(n, ast.Call) and _called(n) == "arange")
        blocks = self.constexprs.intersection(name for call in ranges for name in _names(call))
        for node in self.nodes:
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
                factors = list(_names(node))
                block = next((name for name in factors if name in blocks), None)
                if block and axis in self._reach(factors):
                    return f"cdiv({size}, {block})"
        return size


def _names(node: ast.AST) -> Iterator[str]:
    """Yield the names in it, and `program_id(0)` and its like as if they were names."""
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and each.id != "tl":
            yield each.id
        elif isinstance(each, ast.Call) and _called(each) == "program_id":
            match [*each.args, *(keyword.value for keyword in each.keywords)]:
                case [ast.Constant(int(axis))]:
                    yield f"program_id({axis})"


def _called(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else ""


def _keys(module: list[ast.stmt]) -> Iterator[object]:
    """Yield the keys of the file's dicts, which is where configurations and heuristics are."""
    for node in (node for statement in module for node in ast.walk(statement)):
        if isinstance(node, ast.Dict):
            yield from (key.value for key in node.keys if isinstance(key, ast.Constant))
