"""The inputs of a finished program: a symbol for each size, named as the user would write it."""

import re
from collections.abc import Iterator
from math import inf
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Node as Step
from torch.utils._pytree import keystr, tree_leaves_with_path, tree_unflatten

from symshape_solver import EVERYTHING, Condition, Interval, Poly, compare, symbol

from ...errors import SymshapeError
from ...explain.scanning import PATH
from ...syntax import normalise
from ...syntax.arrange import arrange
from ...syntax.parser import parse
from ...syntax.tree import Tree, name, number
from ..expressions import Translator
from ..knowledge import interval
from ..origins import spelled

_SOURCE = re.compile(rf"(?=\bL\[){PATH}")
_ROUNDS = re.compile(r"(?<!/)/(?!/)|\d\.|\de")  # a true division, or a float


class Inputs:
    """`ties` is what the `Dim`s say besides their ranges: equal sizes, and multiples."""

    def __init__(self, program: ExportedProgram) -> None:
        self.ranges: dict[str, Interval] = {}
        self.ties: list[Condition] = []
        self.known: dict[str, Tree] = {}  # each of PyTorch's symbols, by its name
        self.translator = Translator(lambda size: self.known.get(size.name))
        self.sizes: dict[Step, list[Tree]] = {}  # of each tensor; an integer input has one
        self.exprs: dict[str, Any] = {}  # what each dynamic size is to PyTorch
        self.example: dict[str, int] = {}  # the sizes that a trace of the program follows
        self.places: dict[str, tuple[Step, int | None]] = {}  # its input, and its axis if any
        self._sources: dict[str, Tree] = {}
        declared = {str(size): span for size, span in program.range_constraints.items()}
        for step, spellings in _user_inputs(program):
            value = step.meta.get("val")
            is_tensor = isinstance(value, torch.Tensor)
            for at, size in enumerate(value.shape if is_tensor else [value]):  # type: ignore[union-attr]
                if not isinstance(size, int | torch.SymInt):
                    continue
                sources = [f"{each}.size()[{at}]" for each in spellings] if is_tensor else spellings
                expr: Any = size.node.expr if isinstance(size, torch.SymInt) else None
                if expr is None or expr.is_Integer:
                    tree = number(int(size if expr is None else expr))
                else:
                    tree = name(label := spelled(sources[0]))
                    span = interval(declared[str(expr)]) if str(expr) in declared else EVERYTHING
                    self.ranges[label] = (max(span[0], 0 if is_tensor else -inf), span[1])
                    self.exprs[label] = expr
                    hint: Any = size.node.hint  # type: ignore[union-attr]
                    self.example[label] = int(max(span[0], 2) if hint is None else hint)
                    self.places[label] = (step, at if is_tensor else None)
                self.sizes.setdefault(step, []).append(tree)
                self._sources.update(dict.fromkeys(sources, tree))
        for label, expr in sorted(self.exprs.items(), key=lambda pair: not pair[1].is_Symbol):
            self._tie(symbol(label), expr)

    @property
    def symbols(self) -> list[Any]:
        """List PyTorch's symbols for the sizes of the inputs."""
        found = {each for expr in self.exprs.values() for each in expr.free_symbols}
        return sorted((each for each in found if each.name in self.known), key=str)

    def _tie(self, size: Poly, expr: Any) -> None:
        new = [each for each in expr.free_symbols if each.name not in self.known]
        if not new:
            value = normalise.integer(self.translator.tree(expr))[0]
            if value.symbols <= self.ranges.keys():
                self.ties.append(compare(size, "==", value))
        elif len(new) == 1:
            shift, rest = expr.as_coeff_Add()
            scale, root = rest.as_coeff_Mul()
            if root.is_Symbol and scale.is_Integer and shift.is_Integer:
                tree = Tree("//", arrange(size - int(shift)), number(int(scale)))
                self.known[root.name] = tree
                whole = normalise.integer(tree)[0] * int(scale) + int(shift)
                self.ties.append(compare(size, "==", whole))

    def guard(self, code: str) -> Tree | None:
        """Read one of the program's checks on its inputs. Return None if it is not modelled."""
        sources = {source: f"_{at}" for at, source in enumerate(_SOURCE.findall(code))}
        text = _SOURCE.sub(lambda match: sources[match.group()], code)
        if len(_ROUNDS.findall(text)) > 1 or not sources.keys() <= self._sources.keys():
            return None
        try:
            tree = parse(text, sources.values())
        except SymshapeError:
            return None
        return _renamed(tree, {alias: self._sources[source] for source, alias in sources.items()})


def readable(code: str) -> str:
    return _SOURCE.sub(lambda match: spelled(match.group()), code)


def _renamed(tree: Tree, values: dict[str, Tree]) -> Tree:
    if tree.op == "name":
        return values[str(tree.value)]
    return Tree(tree.op, *[_renamed(arg, values) for arg in tree.args]) if tree.args else tree


def _user_inputs(program: ExportedProgram) -> Iterator[tuple[Step, list[str]]]:
    """Yield each input with the sources by which a guard may call it, the plainest first."""
    placeholders = program.graph.find_nodes(op="placeholder")
    specs = zip(placeholders, program.graph_signature.input_specs, strict=True)
    steps = [step for step, spec in specs if spec.kind is InputKind.USER_INPUT]
    args, kwargs = tree_unflatten(steps, program.call_spec.in_spec)
    signature = program.module_call_graph[0].signature
    names = (signature and signature.forward_arg_names) or [f"arg_{i}" for i in range(len(args))]
    named = {**dict(zip(names, args, strict=False)), **kwargs}
    for path, step in tree_leaves_with_path(named):
        source = f"L{keystr(path)}"
        starred = re.sub(r"^L\['(\w+)_(\d+)'\]", r"L['\1'][\2]", source)  # of a `*args`
        keyword = f"L['kwargs']{source[1:]}"
        yield step, [source, starred, keyword, f"L['flat_args'][{steps.index(step)}]"]
