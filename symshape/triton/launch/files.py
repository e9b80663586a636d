"""Reads the decorators of a kernel in a file, and refuses any that is not understood."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from symshape_solver import Budget, Facts, Poly

from ...errors import InvalidError, UnsupportedError
from ..semantics.cases import Case, in_each_case
from ..semantics.files import FileModule
from ..semantics.memory import ArgumentMemory
from ..semantics.operations.host import DEFAULT_OPTIONS
from ..semantics.reading import Reading, Unmodelled
from ..semantics.statements import Interpreter
from ..semantics.values import (
    NONE,
    Config,
    Function,
    Integer,
    Items,
    Nothing,
    Table,
    Text,
    Unknown,
    Value,
    leaves,
)
from ..semantics.variables import Variables
from .hooks import NOT_UNDERSTOOD, Hooks, read_hooks
from .launches import JitKernel, Launch, PendingLaunch, distinct, parameter
from .tuning import ONLY_DROPS, Tuning, only_drops

Grid = Callable[[Mapping[str, Value]], Sequence[Poly]]

_NAMES_NO_DTYPE = re.compile(r"(.*\.)?(Tensor|Any|(Optional|Union|Tuple|tuple)\[.*)|.*\| None")
_NO_HOOKS = "the autotuner has no hook from another file"
_OPTIONS = {
    "triton.jit": "fn version repr launch_metadata do_not_specialize"
    " do_not_specialize_on_alignment debug noinline",
    "triton.heuristics": "values",
    "triton.autotune": "configs key prune_configs_by reset_to_zero restore_value pre_hook post_hook"
    " warmup rep use_cuda_graph do_bench cache_results",
}


def kernel_named(module: FileModule, name: str, budget: Budget) -> JitKernel:
    kernels, source = module.kernels, module.source
    if name not in kernels:
        known = f"its kernels are {', '.join(kernels)}" if kernels else "it has no such function"
        wanted = f" `{name[:60]}`; {known}" if name or kernels else ""
        raise InvalidError(f"{source.file} has no `@triton.jit` function{wanted}")
    if not module.is_bound_once(name):
        raise InvalidError(
            f"{source.file} binds `{name}` more than once, so it may be another kernel"
        )
    if name in module.uses.retuned:
        raise UnsupportedError(f"{source.file} may change how `{name}` is tuned after defining it")
    node, host = kernels[name], _Host(module, Case(Facts({})), budget)
    decorators = module.decorators(node)
    for at, (decorator, known_as) in enumerate(zip(node.decorator_list, decorators, strict=True)):
        if known_as not in _OPTIONS or (known_as == "triton.jit") != (at == len(decorators) - 1):
            cause = "this decorator is not understood, and it may change the launch"
            raise source.error(UnsupportedError(cause), decorator)
    if node.args.vararg or node.args.kwarg:
        raise source.error(UnsupportedError("a kernel's parameters cannot have a `*`"), node)
    function = module.function(node, is_jitted=True)
    fixed = host.unspecialised(node.decorator_list[-1])
    parameters = (
        parameter(each.arg, host.annotation(each), specialises=not {at, each.arg} & fixed)
        for at, each in enumerate(function.parameters)
    )
    return JitKernel(function, tuple(parameters))


def _items(value: Value | None) -> tuple[Value, ...]:
    return value.items if isinstance(value, Items) else ()


def _spelled_out(decorator: ast.expr, name: str) -> dict[str, ast.expr]:
    """Return the options that can be told, even if the decorator has others."""
    if not isinstance(decorator, ast.Call):
        return {}
    found = dict(zip(_OPTIONS[name].split(), decorator.args, strict=False))
    return found | {keyword.arg: keyword.value for keyword in decorator.keywords if keyword.arg}


class _Host:
    """This evaluates the host's code, in one case."""

    def __init__(self, module: FileModule, case: Case, budget: Budget) -> None:
        self.module, source = module, module.source
        variables = Variables(case.facts, (), budget)
        self.reading = Reading(case, variables, ArgumentMemory({}), source.position(module.body[0]))
        self.machine = Interpreter(self.reading, module)

    def refusal(self, node: ast.expr, what: str) -> Exception:
        cause = f"cannot work out {what} without running it; give the value in the launch"
        return self.module.source.error(UnsupportedError(cause), node)

    def known(self, work: Callable[[], Value]) -> Value | None:
        """Return the result of the work, or None unless it is known in full."""
        try:
            value = work()
        except (Unmodelled, RecursionError):
            return None
        for leaf in leaves(value):
            for part in leaves(*leaf.arguments.values()) if isinstance(leaf, Config) else (leaf,):
                is_opaque = isinstance(part, Integer) and not self.reading.can_decide(part.value)
                if is_opaque or isinstance(part, Unknown):
                    return None
        return value

    def value(self, node: ast.expr) -> Value | None:
        return self.known(partial(self.machine.at_top_level, node, self.module))

    def options(self, decorator: ast.expr, name: str) -> dict[str, ast.expr]:
        for keyword in decorator.keywords if isinstance(decorator, ast.Call) else ():
            if keyword.arg not in _OPTIONS[name].split():
                cause = "this option is not understood, and it may change the launch"
                raise self.module.source.error(UnsupportedError(cause), keyword.value)
        return _spelled_out(decorator, name)

    def unspecialised(self, jit: ast.expr) -> set[object]:
        node = self.options(jit, "triton.jit").get("do_not_specialize")
        listed = Items(()) if node is None else self.value(node)
        if node is not None and not isinstance(listed, Items | Nothing):
            raise self.module.source.error(UnsupportedError("cannot work out this list"), node)
        items = _items(listed)
        numbers = {item.literal for item in items if isinstance(item, Integer)}
        return {*numbers, *(item.value for item in items if isinstance(item, Text))}

    def configs(self, node: ast.expr, kernel: JitKernel) -> list[Config]:
        """An option such as `num_warps` need not be known, unless it is also a parameter."""
        with suppress(Unmodelled):
            listed = self.machine.at_top_level(node, self.module)
            configs = [c for c in _items(listed) if isinstance(c, Config)]
            used = [v for c in configs for name, v in c.arguments.items() if name in kernel.names]
            is_whole = isinstance(listed, Items) and len(configs) == len(listed.items)
            if is_whole and self.known(lambda: Items(tuple(used))) is not None:
                return configs or [Config({n: Integer.of(v) for n, v in DEFAULT_OPTIONS.items()})]
        raise self.refusal(node, "this list of configurations")

    def hooks(self, options: Mapping[str, ast.expr], *, is_tuned: bool) -> Hooks:
        """An autotuner runs its own hooks only if it has a choice to make."""
        if not is_tuned:
            return Hooks()
        given = [self.value(options[key]) for key in ("pre_hook", "post_hook") if key in options]
        reset = self.names(options.get("reset_to_zero"))
        if reset is None:
            return NOT_UNDERSTOOD
        # A hook of the user's takes the place of the one that resets and restores.
        is_replaced = not all(isinstance(hook, Nothing) for hook in given)
        restored = self.names(options.get("restore_value")) or frozenset()
        undone = frozenset() if is_replaced else reset | restored
        return read_hooks(given, self.value) | Hooks(reset, undone=(undone,))

    def names(self, node: ast.expr | None) -> frozenset[str] | None:
        """Return the names in a list of them, or None if it may be anything else."""
        listed = NONE if node is None else self.value(node)
        names = [item.value for item in _items(listed) if isinstance(item, Text)]
        is_known = isinstance(listed, Items | Nothing) and len(names) == len(_items(listed))
        return frozenset(names) if is_known else None

    def only_drops(self, pruning: ast.expr) -> bool:
        with suppress(Unmodelled, InvalidError):
            match self.machine.at_top_level(pruning, self.module):
                case Table(entries):
                    pruner = entries.get("early_config_prune", Nothing())
                    is_plain = isinstance(pruner, Function) and only_drops(pruner.node)
                    return is_plain or isinstance(pruner, Nothing)
                case Nothing():
                    return True
        return False

    def annotation(self, node: ast.arg) -> Value | None:
        annotation = node.annotation
        if annotation is None or isinstance(annotation, ast.Constant):
            return None if annotation is None else self.value(annotation)
        text = ast.unparse(annotation)
        if self.module.postpones_annotations or "constexpr" in text:
            return Text(text)
        try:
            value = self.value(annotation)
        except InvalidError:
            value = None
        if value is None and not _NAMES_NO_DTYPE.fullmatch(text):
            cause = "this annotation is not understood, and it may change the argument's type"
            raise self.module.source.error(UnsupportedError(cause), annotation)
        return value


def launches(
    kernel: JitKernel, given: Mapping[str, Value], grid: Grid, facts: Facts, budget: Budget
) -> list[Launch]:
    """An argument that is given takes the place of the autotuner's choices for it."""
    kernel.check_names(given)
    decorators = _Decorators(kernel, given, grid, budget)
    hooks = NOT_UNDERSTOOD if decorators.module.uses.adds_hooks else Hooks()
    return distinct(decorators.launches(PendingLaunch(Case(facts), given, hooks=hooks)))


class _Decorators:
    def __init__(
        self, kernel: JitKernel, given: Mapping[str, Value], grid: Grid, budget: Budget
    ) -> None:
        module, node = kernel.function.module, kernel.function.node
        assert isinstance(module, FileModule) and isinstance(node, ast.FunctionDef)
        self.kernel, self.given, self.grid, self.budget = kernel, given, grid, budget
        self.module = module
        self.wrappers = list(zip(module.decorators(node), node.decorator_list, strict=True))[:-1]

    def launches(self, launch: PendingLaunch, at: int = 0) -> Iterator[Launch]:
        self.budget.step("launching")
        if at == len(self.wrappers):
            yield from in_each_case(launch.case, partial(self.completed, launch))
            return
        name, node = self.wrappers[at]
        step = self.tuned if name == "triton.autotune" else self.with_heuristics
        for results in in_each_case(launch.case, partial(step, launch, node)):
            for result in results:
                yield from self.launches(result, at + 1)

    def tuned(self, launch: PendingLaunch, node: ast.expr, case: Case) -> list[PendingLaunch]:
        host, launch = _Host(self.module, case, self.budget), replace(launch, case=case)
        if all(name in self.given for name in self.kernel.names):
            return self.with_hooks_alone(launch, node, host)
        options = host.options(node, "triton.autotune")
        configs = host.configs(options.get("configs", node), self.kernel)
        if len(configs) > 1:
            listed = host.value(options["key"]) if "key" in options else None
            names = (key.value for key in _items(listed) if isinstance(key, Text))
            keys = (launch.arguments.get(name) for name in names)
            tuning = Tuning(tuple(key.value for key in keys if isinstance(key, Integer)))
            if "prune_configs_by" in options:
                may_change = not host.only_drops(options["prune_configs_by"])
                tuning = replace(tuning, may_be_pruned=True, may_change=may_change)
                launch = replace(launch, given=(*launch.given, ONLY_DROPS))
            launch = replace(launch, tuning=tuning)
        shared = host.hooks(options, is_tuned=len(configs) > 1)
        return [
            launch.tuned_by(c.arguments, self.given, shared | read_hooks([c.hook], host.value))
            for c in configs
        ]

    def with_hooks_alone(
        self, launch: PendingLaunch, node: ast.expr, host: _Host
    ) -> list[PendingLaunch]:
        """With all the arguments given, the configurations matter only for their hooks."""
        try:
            options = host.options(node, "triton.autotune")
            configs = host.configs(options.get("configs", node), self.kernel)
        except (InvalidError, UnsupportedError):
            launch = replace(launch, given=(*launch.given, _NO_HOOKS))
            hooks = host.hooks(_spelled_out(node, "triton.autotune"), is_tuned=True)
            if self.module.uses.may_hide_hooks:
                hooks |= NOT_UNDERSTOOD
        else:
            hooks = host.hooks(options, is_tuned=len(configs) > 1)
            hooks |= read_hooks((config.hook for config in configs), host.value)
        return [launch.tuned_by({}, self.given, hooks)]

    def with_heuristics(
        self, launch: PendingLaunch, node: ast.expr, case: Case
    ) -> list[PendingLaunch]:
        """A heuristic overwrites an argument. If it cannot be read, a given one stands for it."""
        host = _Host(self.module, case, self.budget)
        arguments, given = dict(launch.arguments), launch.given
        values = host.options(node, "triton.heuristics").get("values", node)
        try:
            rules = host.machine.at_top_level(values, self.module)
        except Unmodelled:
            rules = None
        if not isinstance(rules, Table):
            if not all(name in self.given for name in self.kernel.names):
                raise host.refusal(values, "these heuristics")
            return [replace(launch, case=case, given=(*given, "the heuristics change no argument"))]
        self.kernel.check_complete((*arguments, *rules.entries, *self.later(node)))
        for name, rule in rules.entries.items():
            result = None
            if isinstance(rule, Function):
                result = host.known(partial(host.reading.run, rule, [Table(dict(arguments))]))
            if result is not None:
                arguments[name] = result
            elif name in self.given:
                given += (f"the heuristic for `{name}` gives the value in the launch",)
            elif name in self.kernel.names:
                raise host.refusal(values, "these heuristics")
            else:
                arguments[name] = Unknown(f"`{name}`", is_static=True)
        return [replace(launch.overwritten(arguments), case=case, given=given)]

    def later(self, node: ast.expr) -> list[str]:
        """List the arguments that the wrappers inside this one may still supply."""
        return self.kernel.names if node is not self.wrappers[-1][1] else []

    def completed(self, launch: PendingLaunch, case: Case) -> Launch:
        kernel, host = self.kernel, _Host(self.module, case, self.budget)
        kernel.check_complete(launch.arguments)
        arguments = {}
        for name in kernel.names:
            value = launch.arguments.get(name)
            if value is None:
                default = kernel.function.defaults[name]
                assert isinstance(default, ast.expr)
                if (value := host.value(default)) is None:
                    raise host.refusal(default, f"the default of `{name}`")
            arguments[name] = value
        return replace(launch, case=case).launch(arguments, self.grid(arguments))
