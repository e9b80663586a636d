"""From a kernel and the user's arguments to each launch, and from a launch to the IR."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import permutations
from typing import Any

from symshape_solver.budget import Budget
from symshape_solver.conditions import TRUE, Junction, Relation
from symshape_solver.facts import Facts
from symshape_solver.poly import ZERO, Poly, constant

from ...errors import InvalidError, LimitError, UnsupportedError
from ...symbolic.env import ShapeEnv
from .arguments import Launch, View
from .emission import Emitter, Gap, Translation
from .expressions import Unmodelled
from .language import Config, Contents
from .modules import FileModule, Function, Module
from .operators import HoldsIntegers, constant_of
from .statements import Statements, is_constexpr
from .values import BOOL, CONSTEXPR, INT64, Dtype, Ints, Opaque, Pointer, dtype_named
from .variables import Variables

MAX_CONFIGS = 1000
LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")

Grid = Callable[[Mapping[str, Any]], Sequence[Poly]]


def kernels_in(module: FileModule) -> dict[str, Function]:
    machine = _machine(module, Facts({}))
    return {name: f for name, f in module.functions.items() if machine.is_jitted(f)}


def kernel_named(module: FileModule, name: str) -> Function:
    kernels, file = kernels_in(module), module.source.file
    if name not in kernels:
        known = f"its kernels are {', '.join(kernels)}" if kernels else "it has no such function"
        raise InvalidError(f"{file} has no `@triton.jit` function `{name[:60]}`; {known}")
    if module.is_ambiguous(name):
        raise InvalidError(f"{file} defines `{name}` more than once")
    return kernels[name]


def _machine(module: Module, facts: Facts) -> Statements:
    """One for host code, which touches no memory."""
    variables = Variables(facts, (), Budget())
    return Statements(Emitter(variables, ShapeEnv(), {}), Contents(), module)


def launches(
    kernel: Function,
    given: Mapping[str, Any],
    grid: Grid,
    facts: Facts,
    configs: Sequence[Mapping[str, Any]] | None = None,
) -> list[Launch]:
    """One for each configuration of `autotune`. `configs` stands in for the source's list."""
    names = [parameter.arg for parameter in kernel.parameters]
    for name in given:
        if name not in names and name not in LAUNCH_OPTIONS:
            close = "".join(f"did you mean `{c}`? " for c in get_close_matches(name, names, 1))
            raise InvalidError(f"`{name[:60]}` is not a parameter; {close}{signature(kernel)}")
    _check_sharing(given)
    host, found = _Host(kernel, facts), list[Launch]()
    chosen: list[dict[str, Any]] = []
    for config in host.configs(given) if configs is None else configs:
        own = {name: value for name, value in config.items() if name in names and name not in given}
        chosen += [own] * (own not in chosen)
        if len(chosen) > MAX_CONFIGS:
            raise LimitError(f"the kernel has more than {MAX_CONFIGS:,} configurations")
    for config in chosen or [{}]:
        arguments = host.completed({**config, **{n: v for n, v in given.items() if n in names}})
        whole = Launch(arguments, tuple(grid(arguments)), TRUE, config)
        if not 1 <= len(whole.grid) <= 3:
            raise InvalidError(f"a grid has 1, 2 or 3 sizes, not {len(whole.grid)}")
        found.append(whole)
    return found


def _check_sharing(given: Mapping[str, Any]) -> None:
    views = [(name, view) for name, view in given.items() if isinstance(view, View)]
    for (name, view), (other, sharer) in permutations(views, 2):
        if view.storage is sharer.storage and view.has_promises:
            raise UnsupportedError(
                f"`{name}` has promised values, but shares memory with `{other}`"
            )
        widths = {v.dtype.width for v in (view, sharer) if v.dtype}
        if view.storage is sharer.storage and len(widths) > 1:
            raise UnsupportedError(
                f"`{name}` and `{other}` share memory, but their elements differ in size"
            )


def named_arguments(
    kernel: Function, given: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, Any]:
    names = [parameter.arg for parameter in kernel.parameters]
    if len(given) > len(names):
        raise InvalidError(f"{len(given)} arguments are given, but {signature(kernel)}")
    if twice := [name for name in names[: len(given)] if name in named]:
        raise InvalidError(f"`{twice[0]}` is given twice; {signature(kernel)}")
    return {**dict(zip(names, given, strict=False)), **named}


def signature(kernel: Function) -> str:
    return f"`{kernel.name}` takes ({', '.join(p.arg for p in kernel.parameters)})"


class _Host:
    """Reads what the decorators and the defaults say of the arguments."""

    def __init__(self, kernel: Function, facts: Facts) -> None:
        self.kernel, self.machine = kernel, _machine(kernel.module, facts)

    def options(self, decorator: str, keyword: str) -> Iterator[ast.expr]:
        """The first argument of each such decorator."""
        for node in self.kernel.decorators:
            if (
                isinstance(node, ast.Call)
                and self.machine.decorator(self.kernel, node) == decorator
            ):
                yield from [*node.args[:1], *(k.value for k in node.keywords if k.arg == keyword)]

    @contextmanager
    def reading(self, node: ast.expr, what: str) -> Iterator[None]:
        try:
            yield
        except (Unmodelled, HoldsIntegers, RecursionError):
            cause = f"cannot work out {what} without running it; give the value in the launch"
            raise self.kernel.module.source.error(UnsupportedError(cause), node) from None

    def configs(self, given: Mapping[str, Any]) -> list[dict[str, Any]]:
        kernel = self.kernel
        if all(parameter.arg in given for parameter in kernel.parameters):
            return []
        for node in self.options("autotune", "configs"):
            with self.reading(node, "this list of configurations"):
                listed = self.machine.evaluate(node, kernel.module)
                if not isinstance(listed, tuple) or not all(
                    isinstance(c, Config) and isinstance(c.constexprs, dict) for c in listed
                ):
                    raise Unmodelled
                return [{n: _argument(v) for n, v in c.constexprs.items()} for c in listed]
        return []

    def completed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        kernel, machine = self.kernel, self.machine
        defaults = {name: node for name, node in kernel.defaults.items() if name not in arguments}
        missing = [p.arg for p in kernel.parameters if p.arg not in arguments]
        for name, node in defaults.items():
            with self.reading(node, f"the default of `{name}`"):
                arguments[name] = _argument(machine.evaluate(node, kernel.module))
        heuristics: dict[str, tuple[ast.expr, Any]] = {}
        for node in self.options("heuristics", "values") if missing else ():
            with self.reading(node, "these heuristics"):
                rules = machine.evaluate(node, kernel.module)
                if not isinstance(rules, dict):
                    raise Unmodelled
                heuristics |= {name: (node, r) for name, r in rules.items() if name in missing}
        if missing := [name for name in missing if name not in arguments | heuristics]:
            listed = ", ".join(f"`{name}`" for name in missing)
            raise InvalidError(f"no value is given for {listed}; {signature(kernel)}")
        for name, (node, rule) in heuristics.items():
            with self.reading(node, "these heuristics"):
                arguments[name] = self.applied(rule, arguments)
        return {parameter.arg: arguments[parameter.arg] for parameter in kernel.parameters}

    def applied(self, rule: Any, arguments: dict[str, Any]) -> Any:
        if not isinstance(rule, Function):
            raise Unmodelled
        known = {
            name: Opaque("a tensor", value.sizes) if isinstance(value, View) else _value(value)
            for name, value in arguments.items()
        }
        result = self.machine.run(rule, self.machine.bound(rule, [known], {}))
        if isinstance(result, Ints) and self.machine.variables.behind((result.value,)):
            raise Unmodelled
        return _argument(result)


def _argument(value: Any) -> Any:
    value = constant_of(value)
    if isinstance(value, Ints):
        return value.value
    if not isinstance(value, int | float | str | tuple | Dtype | Function | None):
        raise Unmodelled
    return value


def _value(argument: Any) -> Any:
    """As a constexpr."""
    if isinstance(argument, Poly | Relation | Junction):
        return constant_of(Ints(argument, CONSTEXPR if isinstance(argument, Poly) else BOOL))
    return argument


def translate(kernel: Function, launch: Launch, facts: Facts, budget: Budget) -> Translation:
    """A pass that learns something new of an argument's contents is followed by another."""
    contents, env = Contents(), ShapeEnv._for_query(facts, budget)
    views = {name: view for name, view in launch.arguments.items() if isinstance(view, View)}
    variables = Variables(facts, launch.grid, budget)
    while True:
        emitter = Emitter(variables, env, views)
        machine = Statements(emitter, contents, kernel.module)
        written = set(contents.written)
        try:
            machine.run(kernel, dict(_parameters(kernel, launch, machine)))
        except HoldsIntegers as finding:
            contents.integers |= finding.targets
            continue
        except Unmodelled as construct:
            emitter = Emitter(variables, env, views)
            emitter.result.gaps.append(Gap(str(construct)))
        except RecursionError:
            raise LimitError(f"{kernel.module.source.file}: the kernel nests too deep") from None
        late = {emitter.pointers[target] for target in contents.written - written}
        if late.isdisjoint(emitter.result.indexed):
            return emitter.finish(kernel.name)


def _parameters(kernel: Function, launch: Launch, machine: Statements) -> Iterator[tuple[str, Any]]:
    for parameter in kernel.parameters:
        name, value = parameter.arg, _value(launch.arguments[parameter.arg])
        if isinstance(value, View):
            target = machine.emitter.pointers.index(name)
            which = Ints(constant(target), INT64)
            value = Pointer(frozenset((target,)), which, Ints(ZERO, INT64))
        elif isinstance(value, int | Ints) and not is_constexpr(parameter.annotation):
            stated = parameter.annotation and ast.unparse(parameter.annotation).rpartition(".")[2]
            dtype = dtype_named(stated) if stated else None
            machine.ops.position = kernel.module.source.position(parameter)
            value = machine.ops.convert(value, dtype) if dtype else machine.ops.held(value)
        yield name, value
