"""`convert()`: PyTorch's symbolic values, environments and layouts, as ours."""

from collections.abc import Mapping
from functools import partial
from math import inf
from threading import Lock
from typing import Any, overload
from weakref import WeakKeyDictionary

import sympy
import torch
from torch.fx.experimental import symbolic_shapes

import symshape_solver as solver
from symshape_solver import EVERYTHING, Condition, Facts, Interval, Point, all_of

from ..errors import ContradictionError, UnsupportedError
from ..layout.memory import RealMemory
from ..layout.meta import SymbolicShapeMeta
from ..symbolic.env import ShapeEnv
from ..symbolic.values import SymBool, SymInt, sym_bool, sym_int
from ..syntax import normalise
from ..syntax.tree import name
from .expressions import Translator, value_at
from .knowledge import interval, stated_facts


class _Mirror:
    """Our environment for one of PyTorch's, to which it holds no reference."""

    def __init__(self) -> None:
        self.env = ShapeEnv()
        self._translator = Translator(lambda size: name(size.name))
        self.env._realise = partial(_real_point, self._translator.opaque)
        self._ranges: dict[str, Interval] = {}
        self._stated: set[Any] = set()

    def update(self, theirs: Any) -> None:
        """PyTorch's facts only grow, so add the new ones."""
        for size, values in theirs.var_to_range.items():
            if values.is_int and size.is_integer:
                self._bound(size.name, interval(values), theirs.backed_var_to_val.get(size))
                self.env._sympy_symbols.setdefault(size.name, size)
        equations = [sympy.Eq(*pair, evaluate=False) for pair in theirs.replacements.items()]
        for kind, facts in (
            (self.env._guards, stated_facts(theirs)),
            (self.env._assumptions, equations),
        ):
            for fact in facts:
                if fact not in self._stated:
                    condition = self._translator.passes(fact)
                    self._declare(condition.symbols)
                    if not self.env._add(kind, condition):
                        raise ContradictionError(f"PyTorch's fact `{fact}` contradicts its others")
                    self._stated.add(fact)

    def value(self, value: torch.SymInt | torch.SymBool) -> SymInt | SymBool:
        tree = self._translator.tree(value.node.expr)
        if isinstance(value, torch.SymBool):
            condition = normalise.condition(tree)[0]
            self._declare(condition.symbols)
            return sym_bool(condition, self.env)
        poly = normalise.integer(tree)[0]
        self._declare(poly.symbols)
        return sym_int(poly, self.env)

    def _declare(self, names: frozenset[str]) -> None:
        for each in sorted(names - self._ranges.keys()):
            self._bound(each, EVERYTHING, None)

    def _bound(self, label: str, span: Interval, hint: Any) -> None:
        if label not in self._ranges:
            low, high = (None if abs(end) == inf else int(end) for end in span)
            fits = hint is not None and hint.is_Integer and span[0] <= hint <= span[1]
            self.env.size(label, hint=int(hint) if fits else None, min=low, max=high)
        elif span != self._ranges[label]:
            self.env.assume(sym_bool(all_of(solver.within(solver.symbol(label), span)), self.env))
        self._ranges[label] = span


def _real_point(
    opaque: Mapping[str, Any], facts: Facts, goal: Condition, point: Point
) -> Point | None:
    """Try the point and then the hints against the goal, with real values for opaque symbols."""
    # An opaque symbol hides its operands, so a condition on any of them may bear on the goal.
    used = goal.symbols.union(*(condition.symbols for condition in facts.conditions))
    for start in (point, facts.guess):
        real = Point(facts.values_at(start))
        for label in opaque.keys() & real.keys():
            values = {s: real[s.name] for s in opaque[label].free_symbols if s.name in real}
            if (value := value_at(opaque[label], values)) is not None:
                real[label] = value
            elif label in used:
                break
        else:
            if all(c.evaluate(real) for c in (*facts.conditions, solver.defined(goal), goal)):
                return real
    return None


_mirrors: WeakKeyDictionary[Any, _Mirror] = WeakKeyDictionary()
_lock = Lock()


@overload
def convert(value: torch.SymBool) -> SymBool: ...
@overload
def convert(value: torch.SymInt | int) -> SymInt: ...
@overload
def convert(value: torch.Tensor) -> SymbolicShapeMeta: ...
@overload
def convert(value: symbolic_shapes.ShapeEnv) -> ShapeEnv: ...
def convert(value: Any) -> SymInt | SymBool | SymbolicShapeMeta | ShapeEnv:
    """Convert a `SymInt`, `SymBool`, `ShapeEnv`, or a real or fake tensor's layout.

    Values from one of PyTorch's environments share one of ours, which each call brings up to date.
    Nothing is added to PyTorch's. A function that is not modelled becomes a symbol of any value.
    """
    if isinstance(value, torch.Tensor):
        return _layout(value)
    if isinstance(value, symbolic_shapes.ShapeEnv):
        with _lock:
            return _mirror(value).env
    scalar: SymInt | SymBool = _scalars([value])[0]
    return scalar


def _layout(tensor: torch.Tensor) -> SymbolicShapeMeta:
    if tensor.is_nested:
        raise UnsupportedError("a nested tensor has no one list of sizes")
    if tensor.layout is not torch.strided:
        return SymbolicShapeMeta(_scalars(tensor.shape), strides_valid=False)
    *numbers, offset = _scalars([*tensor.shape, *tensor.stride(), tensor.storage_offset()])
    meta = SymbolicShapeMeta(numbers[: tensor.dim()], numbers[tensor.dim() :], offset)
    meta._item_size, meta._memory = tensor.element_size(), RealMemory(tensor.untyped_storage())
    return meta


def _scalars(values: Any) -> list[Any]:
    converted: list[SymInt | SymBool] = []
    with _lock:
        mirror = None
        for value in values:
            if isinstance(value, int):
                converted.append(SymBool(value) if isinstance(value, bool) else SymInt(value))
            elif not isinstance(value, torch.SymInt | torch.SymBool):
                raise TypeError(
                    f"a {type(value).__name__} is no SymInt, SymBool, ShapeEnv or tensor"
                )
            elif getattr(value.node, "shape_env", None) is None:
                raise UnsupportedError(f"`{value}` belongs to no ShapeEnv")
            else:
                mirror = mirror or _mirror(value.node.shape_env)
                converted.append(mirror.value(value))
    return converted


def _mirror(theirs: Any) -> _Mirror:
    mirror = _mirrors.get(theirs) or _mirrors.setdefault(theirs, _Mirror())
    mirror.update(theirs)
    return mirror
