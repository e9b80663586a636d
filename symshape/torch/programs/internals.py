"""The private names of PyTorch that rewriting and tracing a finished program need."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy, deepcopy
from functools import partial
from itertools import islice
from types import FrameType, SimpleNamespace
from typing import Any, Literal
from unittest.mock import patch

import sympy
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensor, FakeTensorMode, fake_impls
from torch.export import ExportedProgram
from torch.fx.experimental import _config
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._pytree import tree_leaves
from torch.utils._traceback import CapturedTraceback

SYMBOLIC = (torch.SymInt, torch.SymBool, torch.SymFloat)


def fake_mode_of(program: ExportedProgram) -> Any:
    return torch._export.utils._detect_fake_mode_from_gm(program.graph_module)


def env_of(program: ExportedProgram) -> Any:
    env_of_module: Any = torch.export.exported_program._get_shape_env
    return env_of_module(program.graph_module)


def new_fake_mode(env: ShapeEnv) -> FakeTensorMode:
    return FakeTensorMode(shape_env=env, allow_non_fake_inputs=True, export=True)


def fake_tensor(mode: Any, shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    """Make a tensor of fixed shape on the CPU, without the cost of dispatching an operator."""
    meta = torch.empty(shape, dtype=dtype, device="meta")
    return FakeTensor(mode, meta, torch.device("cpu"))


def is_nonnegative(number: Any) -> torch.SymBool:
    """Make `number >= 0`, without the long time that SymPy would take to fail to decide it."""
    node = number.node
    hint = None if node.hint is None else node.hint >= 0
    condition = sympy.Ge(node.expr, 0, evaluate=False)
    return torch.SymBool(SymNode(condition, node.shape_env, bool, hint))  # type: ignore[no-untyped-call]


def general_paths(enabled: bool = True) -> Any:
    """In this context an operator takes its general path, not the example's shortcut."""
    return _config.patch(backed_size_oblivious=enabled)  # type: ignore[attr-defined]


@contextmanager
def computing_shapes(mode: Any) -> Iterator[None]:
    """Run operators on fake tensors, and let PyTorch learn nothing from that."""
    quiet = mode.shape_env.suppress_guards()
    with mode, quiet, general_paths(), torch.no_grad(), enable_python_dispatcher():
        yield


def fake_like(mode: Any, tensor: torch.Tensor, number: Callable[[Any], Any]) -> torch.Tensor:
    """Make a new tensor, with `number` of each of this one's sizes and strides."""
    shape, strides = ([*map(number, sizes)] for sizes in (tensor.shape, tensor.stride()))
    with computing_shapes(mode):
        fake = torch.empty_strided(shape, strides, dtype=tensor.dtype, device=tensor.device)
    return fake.requires_grad_(tensor.requires_grad)


def symbolic_values(value: Any) -> Iterator[Any]:
    """Yield each symbolic number of a traced value, the strides of its tensors included."""
    for leaf in tree_leaves(value) if isinstance(value, list | tuple | dict) else (value,):
        if isinstance(leaf, SYMBOLIC):
            yield leaf
        elif isinstance(leaf, torch.Tensor) and leaf._has_symbolic_sizes_strides:
            numbers: list[Any] = list(leaf.shape)
            if leaf.layout is torch.strided:
                numbers += [*leaf.stride(), leaf.storage_offset(), leaf.numel()]
            yield from (each for each in numbers if isinstance(each, SYMBOLIC))


def set_hint(number: Any, hint: Any) -> None:
    number.node._hint = number.node.pytype(hint)


def set_example(env: Any, values: Mapping[Any, int]) -> None:
    for symbol in env.backed_var_to_val:
        value = env.replace(symbol).xreplace(values)
        if sympy.sympify(value).is_Integer:
            env.backed_var_to_val[symbol] = sympy.Integer(value)


def forget_answers(env: Any) -> None:
    """Drop all that PyTorch has cached about this environment's sizes."""
    env.fake_tensor_cache.clear()
    for method in vars(ShapeEnv).values():
        if hasattr(method, "cache_clear"):
            method.cache_clear()


def forget_replacement(env: Any, symbol: Any) -> None:
    del env.replacements[symbol]
    env._replacements_version_counter += 1
    forget_answers(env)


def declare_symbol(env: Any, symbol: Any, span: Any, hint: int) -> None:
    """Declare a size as loading a program does."""
    env.add_backed_var_to_val(symbol, hint)
    env.constrain_symbol_range(symbol, span.lower, span.upper)
    env.var_to_stack[symbol] = CapturedTraceback.extract()  # type: ignore[no-untyped-call]


def static_value(env: Any, expr: Any) -> Any:
    return env._maybe_evaluate_static(expr)


def with_graph(program: ExportedProgram, module: Any, ranges: dict[Any, Any]) -> ExportedProgram:
    """Copy a program but for its weights. It is not validated, and has no guards as text."""
    result = copy(program)
    result._graph_module, result._range_constraints, result._guards_code = module, ranges, []
    result._graph_signature = deepcopy(program.graph_signature)
    result._module_call_graph = deepcopy(program.module_call_graph)
    result._state_dict, result._constants = dict(program.state_dict), dict(program.constants)
    return result


@contextmanager
def deciding(env: Any, decide: Callable[[Any], Any]) -> Iterator[None]:
    """Call `decide(expr)` where PyTorch would add a guard on the sizes of the inputs."""
    evaluate, require = env.evaluate_expr, env.guard_or_defer_runtime_assert

    def is_open(expr: Any) -> bool:
        symbols = expr.free_symbols
        is_backed = bool(symbols) and symbols <= env.backed_var_to_val.keys()
        return is_backed and not env._suppress_guards_tls()

    def evaluate_expr(expr: Any, hint: Any = None, *args: Any, **options: Any) -> Any:
        return decide(expr) if is_open(expr) else evaluate(expr, hint, *args, **options)

    def guard_or_defer_runtime_assert(expr: Any, *args: Any, **options: Any) -> Any:
        return bool(decide(expr)) if is_open(expr) else require(expr, *args, **options)

    hooks = {each.__name__: each for each in (evaluate_expr, guard_or_defer_runtime_assert)}
    vars(env).update(hooks)
    try:
        yield
    finally:
        for name in hooks:
            delattr(env, name)
        forget_answers(env)


def symbolic_layouts(env: Any) -> Any:
    """Have PyTorch's C++ keep "is it contiguous?" as a formula, with a general answer.

    It does so only for sizes without a hint, and otherwise guards on each size in turn.
    """
    stock = SymNode.has_hint

    def has_hint(node: Any) -> bool:
        # C++ has no frame, and the Python that called it does not name this method.
        if node.shape_env is env and "has_hint" not in sys._getframe(1).f_code.co_names:
            return False
        return stock(node)

    return patch.object(SymNode, "has_hint", has_hint)


def general_views() -> Any:
    """Have Inductor find the strides of a view as it does for sizes from data: with no guard."""
    stock: Any = fake_impls._compute_stride

    def compute_stride(*args: Any, size_oblivious: bool = False) -> Any:
        for_inductor = sys._getframe(1).f_globals["__name__"] == "torch._inductor.ir"
        is_general = for_inductor and _config.backed_size_oblivious
        return stock(*args, size_oblivious=size_oblivious or is_general)

    return patch.object(fake_impls, "_compute_stride", compute_stride)


def inductors_purpose(frames: Iterable[FrameType]) -> Literal["order", "overlap"] | None:
    """Recognise two of Inductor's questions that need no guard.

    It sorts strides to choose a buffer's layout, and any order gives the same values. And it takes
    two views to overlap, which is safe, if it is told that this depends on data.
    """
    for frame in islice(frames, 32):
        caller = (frame.f_globals.get("__name__"), frame.f_code.co_name)
        if caller == ("torch._inductor.ir", "get_fill_order"):
            return "order"
        if caller == ("torch._inductor.fx_passes.reinplace", "_overlap"):
            return "overlap"
    return None


def running_shape_rules(mode: Any, run: Callable[..., Any]) -> Any:
    """Call `run(rule, operator, args, kwargs)` in place of each `rule(args, kwargs)`."""
    stock = mode._dispatch_impl

    def dispatch(operator: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return run(partial(stock, operator, types), operator, args, kwargs)

    return patch.object(mode, "_dispatch_impl", dispatch)


@contextmanager
def without_cached_shapes(mode: Any) -> Iterator[None]:
    mode.shape_env.fake_tensor_cache.clear()
    with patch.object(mode, "cache_enabled", False):
        yield


def is_pure(operator: Any) -> bool:
    return isinstance(operator, torch._ops.OpOverload) and not operator._schema.is_mutable


def set_guards_code(program: ExportedProgram, code: list[str]) -> None:
    """`run_decompositions` prints the guards anew, so each is also a symbol with it as its name."""
    program._guards_code = code
    if (env := env_of(program)) is not None:
        for text in code:
            symbol = sympy.Symbol(f"guard{len(env.guards)}")
            env.var_to_sources[symbol] = [SimpleNamespace(name=text)]
            env.guards.append(torch._guards.ShapeGuard(symbol, env._get_sloc(), False))
