"""The private parts of PyTorch that are replaced, and the check that they are as we know them.

Tracing, `statically_known_true`, guard emission and Inductor all ask
`ShapeEnv._maybe_evaluate_static`. Four more methods tell us of new symbols and guards, and
`SymNode`'s operators let `export` spare SymPy some work.
While any thread has a `Listener`, the classes are patched; other threads get PyTorch's own methods.

A guard is a fact, so it would prove itself and vanish if it were simplified by the facts. Only an
asker that is known to be safe gets them, and none does while PyTorch simplifies or emits guards.
Before the first patch is used, `probing.py` tests that this holds.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from importlib import import_module
from threading import Lock, RLock
from types import FrameType
from typing import Any, Protocol
from unittest.mock import patch

import sympy
import torch
from torch._subclasses import meta_utils
from torch.export import dynamic_shapes as shapes
from torch.fx.experimental import _config, symbolic_shapes
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._pytree import keystr

from ..errors import UnsupportedError
from .probing import Probe

KNOWN_VERSIONS = "2.12 to 2.14"

_PARAMETERS = {
    "_maybe_evaluate_static": "expr unbacked_only compute_hint size_oblivious axioms var_to_range",
    "create_symbol": "val source dynamic_dim constraint_dim positive do_not_specialize_zero_one "
    "symbolic_context",
    "create_symintnode": "sym hint source",
    "create_unbacked_symint": "source",
    "_log_guard": "prefix g forcing_spec",
    "_maybe_guard_rel": "expr",
    "_get_sloc": "framework_loc",
}
_REWRITING = ("simplify", "produce_guards_verbose", "get_nontrivial_guards")
_SAFE_ASKERS = ("_evaluate_expr", "guard_or_defer_runtime_assert", "_static_eval_sym_bool")
_SAFE_PACKAGES = ("symshape.", "torch._inductor.")
_OPERATORS = (
    "eq ne lt le gt ge add sub mul mod int_floordiv int_truediv sym_max sym_min and_ or_ "
    "bitwise_and bitwise_or"
).split()
_STATE = (
    "guards deferred_runtime_asserts num_deferred_runtime_asserts var_to_range var_to_sources "
    "backed_var_to_val replacements source_name_to_debug_name _suppress_guards_tls "
    "_make_data_dependent_error"
)


class Listener(Protocol):
    """`stock` runs PyTorch's own method, with any keyword arguments changed."""

    def evaluate(self, env: Any, expr: Any, options: dict[str, Any], stock: Any) -> Any: ...
    def create_symbol(self, env: Any, arguments: dict[str, Any], stock: Any) -> Any: ...
    def hint(self, env: Any, size: Any, hint: Any) -> Any: ...
    def guard_added(self, env: Any, guard: Any) -> None: ...
    def counted(self, env: Any, count: Any, whole: Any) -> None: ...
    def operate(self, method: str, a: Any, b: Any, stock: Any) -> Any: ...


_listener: ContextVar[Listener | None] = ContextVar("symshape_listener", default=None)
_rewrites_guards: ContextVar[bool] = ContextVar("symshape_rewrites_guards", default=False)
# A trace patches classes, as PyTorch's own does. Two at once would each put back the other's.
one_trace_at_a_time = RLock()
_lock = Lock()
_patches = ExitStack()
_users = 0
_tested: list[Any] = []  # the functions of PyTorch that passed the test


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    global _users
    with _lock:
        if not _users:
            _test_if_changed()
            _patch()
        _users += 1
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
        with _lock:
            _users -= 1
            if not _users:
                _patches.close()


@contextmanager
def configured(*, oblivious: bool, real_values: bool) -> Iterator[None]:
    """Set PyTorch up for one trace, and keep it from printing a partial graph or its guesses.

    If `oblivious`, operators take their general path, not the example's shortcut.
    With `real_values`, a branch on data follows the example's data, and asserts the outcome.
    """
    from torch._functorch import config

    with (
        _config.patch(backed_size_oblivious=oblivious),  # type: ignore[attr-defined]
        config.patch(fake_tensor_propagate_real_tensors=real_values),
        patch("torch.export._trace.print", lambda *args, **options: None, create=True),
        patch.object(meta_utils, "_safe_copy", partial(_copy_weights_too, meta_utils._safe_copy)),
        patch.object(symbolic_shapes.log, "disabled", real_values or symbolic_shapes.log.disabled),
    ):
        yield


def _copy_weights_too(stock: Any, target: Any, source: Any) -> None:
    """PyTorch leaves the real value of a parameter uninitialised."""
    stock(target, source.data if type(source) is torch.nn.Parameter else source)


def replacing_defaults(guard_or: Callable[[Any, Any, bool], Any]) -> Any:
    """In this context `guard_or_false` and `guard_or_true` call `guard_or(stock, ...)`."""
    return patch.object(symbolic_shapes, "_guard_or", partial(guard_or, symbolic_shapes._guard_or))


def add_guard(env: Any, expr: Any, *, solve: bool = False) -> None:
    """Have the program check `expr` when it is called. `solve` lets it eliminate a symbol."""
    env.guards.append(torch._guards.ShapeGuard(expr, env._get_sloc(), False))
    if solve:
        env._maybe_guard_rel(expr)


def forget_answers(env: Any) -> None:
    env._inner_evaluate_expr.cache_clear()
    env.guard_or_defer_runtime_assert.cache_clear()


def rewrite_checks(program: Any) -> None:
    """Bring an exported program's checks up to date after `add_guard`."""
    code: Any = torch.export.exported_program._convert_guards_to_code
    program._guards_code = code(program.graph_module)


def shapes_by_argument(module: Any, args: Any, kwargs: Any, dynamic_shapes: Any) -> Any:
    """Spell out a `ShapesCollection`, and the keys that 2.14 allows for a `**kwargs`."""
    from torch.export._trace import _process_export_inputs

    return _process_export_inputs(module, args, kwargs, dynamic_shapes)[3]


def refuse_unbacked_shapes(dynamic_shapes: Any) -> None:
    """The `ShapesSpec` of 2.14 makes its sizes look like data, whose checks we would not prove."""
    if type(dynamic_shapes).__module__ == "torch.fx.experimental.dynamic_spec":
        kind = type(dynamic_shapes).__name__
        raise UnsupportedError(f"symshape cannot certify the ranges of a `{kind}`: use `Dim`s")


def dims_by_source(module: Any, args: Any, kwargs: Any, dynamic_shapes: Any) -> dict[str, Any]:
    """Return each entry of `dynamic_shapes` under a name such as `L['x'].size()[0]`."""
    found = {}

    def note(path: Any, value: Any, dims: Any) -> None:
        if isinstance(value, torch.Tensor) and isinstance(dims, dict | list | tuple):
            for at, dim in dims.items() if isinstance(dims, dict) else enumerate(dims):
                found[f"L{keystr(path)}.size()[{at}]"] = dim

    inputs = shapes._combine_args(module, args, kwargs)
    if not isinstance(dynamic_shapes, dict):
        dynamic_shapes = dict(zip(inputs, dynamic_shapes, strict=True))
    shapes._tree_map_with_path(note, inputs, dynamic_shapes, tree_name="inputs")
    return found


def guards_code(program: Any) -> list[str]:
    """Return the checks on the inputs, as Python text."""
    if not hasattr(program, "_guards_code"):
        raise _differs("an ExportedProgram has no `_guards_code`")
    return list(program._guards_code)


def _test_if_changed() -> None:
    """The test runs once in a process, and again if another library has replaced a method."""
    functions = [
        *vars(ShapeEnv).values(),
        *vars(SymNode).values(),
        *map(vars(symbolic_shapes).get, ("_guard_or", "guard_or_false", "guard_or_true")),
    ]
    if functions != _tested:
        _check_signatures()
        _check_behaviour()
        _tested[:] = functions


def _check_behaviour() -> None:
    with _patches:
        _patch()
        _patches.callback(_listener.reset, _listener.set(probe := Probe()))
        try:
            differences = probe.differences()
        except Exception as error:
            raise _differs(f"a test of its behaviour raised {error!r}") from error
    if differences:
        raise _differs(differences[0])


def _check_signatures() -> None:
    for method, parameters in _PARAMETERS.items():
        if not callable(found := getattr(ShapeEnv, method, None)):
            raise _differs(f"ShapeEnv has no `{method}`")
        if list(inspect.signature(found).parameters)[1:] != parameters.split():
            raise _differs(f"`ShapeEnv.{method}` takes other arguments")
    env = ShapeEnv()
    for owner, attributes in (
        (env, _STATE),
        (env, " ".join(_REWRITING)),
        (env._maybe_evaluate_static, "cache_clear"),
        (getattr(env, "_inner_evaluate_expr", None), "cache_clear"),
        (SymNode, " ".join(f"_{method}" for method in _OPERATORS)),
        (SymNode(sympy.Integer(1), env, int, 1), "_expr _hint"),
        (_config, "backed_size_oblivious"),
        (symbolic_shapes, "_guard_or"),
        (shapes, "_combine_args _tree_map_with_path"),
        (import_module("torch.export._trace"), "_process_export_inputs"),
        (torch.export.exported_program, "_convert_guards_to_code"),
    ):
        for attribute in attributes.split():
            if not hasattr(owner, attribute):
                raise _differs(f"`{attribute}` is missing")


def _differs(cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"symshape does not know the internals of PyTorch {torch.__version__}: {cause}. "
        f"Nothing was patched. It is made for PyTorch {KNOWN_VERSIONS}."
    )


def _patch() -> None:
    _patches.callback(ShapeEnv._maybe_evaluate_static.cache_clear)
    for (owner, method), hook in _HOOKS.items():
        _patches.enter_context(patch.object(owner, method, _hooked(getattr(owner, method), hook)))


def _hooked(original: Any, hook: Callable[..., Any]) -> Callable[..., Any]:
    """The hook runs only in a thread that has a listener. PyTorch's frame is two above its own."""

    @wraps(original)  # which keeps its `cache_clear`
    def method(*args: Any, **options: Any) -> Any:
        if (listener := _listener.get()) is None:
            return original(*args, **options)
        return hook(listener, original, *args, **options)

    return method


def _evaluate(listener: Listener, original: Any, env: Any, expr: Any, **options: Any) -> Any:
    stock = partial(original, env, expr, **options)
    if _rewrites_guards.get() or (options.get("axioms") is None and not _is_safe(sys._getframe(2))):
        options["axioms"] = ()
    return listener.evaluate(env, expr, options, stock)


def _is_safe(asker: FrameType) -> bool:
    """An asker that is not recognised gets fewer proofs, and so more guards."""
    if asker.f_globals is vars(symbolic_shapes):
        return asker.f_code.co_name in _SAFE_ASKERS
    return str(asker.f_globals.get("__name__")).startswith(_SAFE_PACKAGES)


def _rewrite(listener: Listener, original: Any, *args: Any, **options: Any) -> Any:
    token = _rewrites_guards.set(True)
    try:
        return original(*args, **options)
    finally:
        _rewrites_guards.reset(token)


def _create_symbol(listener: Listener, original: Any, env: Any, *args: Any, **named: Any) -> Any:
    named.update(zip(_PARAMETERS["create_symbol"].split(), args, strict=False))
    return listener.create_symbol(env, named, partial(original, env, **named))


def _log_guard(
    listener: Listener, original: Any, env: Any, prefix: str, g: Any, forcing_spec: bool
) -> None:
    original(env, prefix, g, forcing_spec)
    if "suppressed" not in prefix:
        listener.guard_added(env, g)


def _create_symintnode(
    listener: Listener, original: Any, env: Any, sym: Any, *, hint: Any, source: Any = None
) -> Any:
    return original(env, sym, hint=listener.hint(env, sym, hint), source=source)


def _create_unbacked_symint(listener: Listener, original: Any, env: Any, source: Any = None) -> Any:
    count, caller = original(env, source), sys._getframe(2)
    if caller.f_code.co_name == "nonzero":
        is_rule = caller.f_globals["__name__"] == "torch._subclasses.fake_impls"
        if is_rule and isinstance(mask := caller.f_locals.get("arg"), torch.Tensor):
            listener.counted(env, count, mask.numel())
    return count


def _operate(method: str, listener: Listener, original: Any, a: Any, b: Any) -> Any:
    return listener.operate(method, a, b, original)


_HOOKS: dict[tuple[type, str], Callable[..., Any]] = {
    (ShapeEnv, "_maybe_evaluate_static"): _evaluate,
    (ShapeEnv, "create_symbol"): _create_symbol,
    (ShapeEnv, "create_symintnode"): _create_symintnode,
    (ShapeEnv, "create_unbacked_symint"): _create_unbacked_symint,
    (ShapeEnv, "_log_guard"): _log_guard,
    **{(ShapeEnv, method): _rewrite for method in _REWRITING},
    **{(SymNode, f"_{method}"): partial(_operate, method) for method in _OPERATORS},
}
