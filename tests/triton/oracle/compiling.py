"""Launch a kernel through Triton's own wrappers, binder and code generator, and keep the TTIR.

No pass runs, not even the inliner: folding would hide an overflow, or drop a load whose result is
unused. The interfaces used here are private to Triton, and alike in 3.7, 3.8 and 3.9.
"""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from unittest.mock import patch

from triton import Config, knobs
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import ASTSource, make_backend
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.language.semantic import TritonSemantic
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction, create_function_from_signature

from .parsing import Module, parse

_TARGET = GPUTarget("cuda", 90, 32)
_STATIC_ASSERT = "a static_assert fails"


@dataclass(frozen=True)
class Launch:
    """One run of a compiled kernel. It has an `error` if it has no `module`.

    `parameters` has the name, Triton's type and the value of each parameter that is left at run
    time. `config` has what the autotuner chose, and `bound` every argument and option.
    """

    module: Module | None
    error: str | None
    grid: tuple[int, ...]
    parameters: list[tuple[str, str, object]]
    config: dict[str, object]
    bound: dict[str, object]


class Compiler:
    """It compiles each specialisation of one kernel once. Use it inside `annotated_ir()`."""

    def __init__(self, kernel):
        if knobs.runtime.interpret:
            raise RuntimeError("Triton's interpreter is on; call this through `with_the_compiler`")
        self._kernel, self._autotuners, self._modules = kernel, [], {}
        while not isinstance(kernel, JITFunction):
            if isinstance(kernel, Autotuner):
                kernel.do_bench = _run_once
                self._autotuners.append(kernel)
            kernel = kernel.fn
        self._function = kernel
        self._bind = create_function_from_signature(kernel.signature, kernel.params, _backend())
        self._context = ir.context()
        ir.load_dialects(self._context)
        _backend().load_dialects(self._context)

    def launches(self, grid, args, kwargs):
        """There is one for each configuration that the autotuner would try."""
        found, chosen = {}, {}
        all_kwargs = Config.all_kwargs

        def note_config(config):
            chosen.clear()
            named = self._function.arg_names
            chosen.update({k: v for k, v in all_kwargs(config).items() if k in named})
            return all_kwargs(config)

        def run(*args, grid, warmup, **kwargs):
            launch = self._launch(grid, args, kwargs, dict(chosen))
            found[repr(launch.config)] = launch

        for autotuner in self._autotuners:
            autotuner.cache.clear()
        with _replaced(self._function, "run", run), _replaced(Config, "all_kwargs", note_config):
            self._kernel[grid](*args, **kwargs)
        # An autotuner passes over a configuration that fails a `static_assert`.
        usable = [launch for launch in found.values() if launch.error != _STATIC_ASSERT]
        return usable or list(found.values())

    def _launch(self, grid, args, kwargs, config):
        bound, specialisation, options = self._bind(*args, **kwargs)
        # Alignment only adds attributes, so sizes that differ in it can share a module.
        key = repr([_without_alignment(*entry) for entry in specialisation])
        if key not in self._modules:
            self._modules[key] = self._compile(kwargs, bound, specialisation, options)
        parameters = []
        for (name, value), (kind, _) in zip(bound.items(), specialisation, strict=True):
            parameters += _flattened(name, kind, value)
        sizes = tuple(grid(bound) if callable(grid) else grid)
        padded = sizes + (1,) * (3 - len(sizes))
        return Launch(*self._modules[key], padded, parameters, config, kwargs | bound)

    def _compile(self, kwargs, bound, specialisation, options):
        backend = _backend()
        # Outside debug builds, the overflow checks are dead code.
        kwargs = kwargs | {"sanitize_overflow": False}
        packed = self._function._pack_args(backend, kwargs, bound, specialisation, options)
        options, signature, constexprs, _ = packed
        source = ASTSource(self._function, signature, constexprs, {})
        functions = backend.get_codegen_implementation(options)
        try:
            module = source.make_ir(
                _TARGET, options, functions, backend.get_module_map(), self._context
            )
        except CompileTimeAssertionFailure:
            return None, _STATIC_ASSERT
        except CompilationError as error:
            while error.__cause__:
                error = error.__cause__
            return None, (str(error).strip() or repr(error)).splitlines()[-1]
        return parse(str(module)), None


@cache
def _backend():
    return make_backend(_TARGET)


def _run_once(kernel_call, quantiles):
    kernel_call()
    return [0.0] * len(quantiles)


def _without_alignment(kind, detail):
    if isinstance(kind, tuple):
        return [_without_alignment(*entry) for entry in zip(kind, detail, strict=True)]
    return (kind, detail) if kind == "constexpr" else kind


def _flattened(name, kind, value):
    if not isinstance(kind, tuple):
        return [] if kind == "constexpr" else [(name, kind, value)]
    items = enumerate(zip(kind, value, strict=True))
    return [leaf for index, item in items for leaf in _flattened(f"{name}[{index}]", *item)]


@contextmanager
def _replaced(owner, name, value):
    """This is much cheaper than `patch.object`, which matters once for each launch."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def annotated_ir():
    """Have the code generator write down two things that TTIR otherwise loses.

    Its integers have no sign, so arithmetic and casts get attributes that say which range the
    source meant. A hint becomes an attribute of whichever operation made its operand, or vanishes
    if none did, so each also becomes a `tt.print` at the place of the call.
    """
    wrappers = dict.fromkeys(("add", "sub", "mul", "shl"), _marking_arithmetic)
    wrappers |= dict.fromkeys(("multiple_of", "max_contiguous", "max_constancy"), _marking_hint)
    wrappers["cast"] = _marking_cast
    with ExitStack() as stack:
        for name, wrapper in wrappers.items():
            method = wrapper(getattr(TritonSemantic, name))
            stack.enter_context(patch.object(TritonSemantic, name, method))
        yield


def _mark(semantic, result, role, dtype):
    sign = "signed" if dtype.is_int_signed() else "unsigned"
    result.handle.set_attr(f"oracle.{role}_{sign}", semantic.builder.get_unit_attr())


def _marking_arithmetic(method):
    def marked(semantic, *args, **kwargs):
        result = method(semantic, *args, **kwargs)
        if result.dtype.is_int():
            _mark(semantic, result, "gives", result.dtype)
        return result

    return marked


def _marking_cast(method):
    def marked(semantic, value, *args, **kwargs):
        result = method(semantic, value, *args, **kwargs)
        source, target = value.dtype, result.dtype
        if source.is_int() and target.is_int() and source != target and not target.is_bool():
            _mark(semantic, result, "takes", source)
            _mark(semantic, result, "gives", target)
        return result

    return marked


def _marking_hint(method):
    def marked(semantic, value, amounts):
        result = method(semantic, value, amounts)
        label = " ".join(map(str, ["hint", method.__name__, *amounts]))
        semantic.builder.create_print(label, False, [value.handle], [True])
        return result

    return marked
