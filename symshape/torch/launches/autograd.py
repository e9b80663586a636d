"""Runs `autograd.Function`s and custom operators on traced tensors, and then their backwards.

PyTorch's own operators launch no Triton kernel, so their gradients are not followed.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Integral
from threading import get_ident
from typing import Any

import torch
from torch._functorch import utils
from torch._library import custom_ops
from torch.autograd import function

from ...symbolic.values import SymInt
from ...tensor.tensor import SymTensor
from .numbers import Real
from .patching import Patch
from .registered import registered_body
from .tensors import (
    CPU,
    GPU,
    Trace,
    Traced,
    has_real,
    is_differentiable,
    leaves_of,
    mapped,
    traced_in,
)
from .watching import is_refusal

GRADIENTS = "each gradient that a backward receives is contiguous, and shares no memory"


def bound_late(wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """Look up a `Function`'s `apply` at each call, so that it is the patched one."""
    owner: Any = getattr(wrapper, "__self__", None)
    if inspect.isbuiltin(wrapper) and isinstance(owner, function.FunctionMeta):
        return lambda *args, **kwargs: getattr(owner, wrapper.__name__)(*args, **kwargs)
    return wrapper


def _needs_grad(value: Any) -> bool:
    return type(value) is Traced and value.requires_grad


def _each_needs_grad(value: Any) -> bool | list[bool]:
    """A custom operator looks into a list of tensors, which a `Function` does not."""
    is_tensors = type(value) is list and all(type(each) is Traced for each in value)
    return list(map(_needs_grad, value)) if is_tensors else _needs_grad(value)


class Context:
    """It is the `ctx` of a forward and its backward."""

    def __init__(self, needs_input_grad: tuple[Any, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._is_recorded = any(leaves_of(needs_input_grad)) and torch.is_grad_enabled()
        self.saved_tensors: tuple[Any, ...] = ()
        self._constants: set[int] = set()
        self._dirty: set[int] = set()
        self._materialises = True

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *tensors: Any) -> None:
        self._constants.update(map(id, tensors))

    def mark_dirty(self, *tensors: Any) -> None:
        self._dirty.update(map(id, tensors))

    def set_materialize_grads(self, value: bool) -> None:
        self._materialises = value


class Tape:
    def __init__(self, trace: Trace) -> None:
        self.trace, trace.enter = trace, self._by_name
        self.entries: list[tuple[Callable[..., Any], Context, Any]] = []
        self._devices: dict[torch.Tensor, torch.device] = {}
        self._borrowed: set[object] = set()

    def patches(self) -> Iterator[Patch]:
        """`Function.apply` may be bound already, so the patch is on what it calls."""

        def apply(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
            return self._function(cls, *self._adopted(args), **self._adopted(kwargs))

        def call(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
            return self._operator(operator, *self._adopted(args), **self._adopted(kwargs))

        yield function._SingleLevelFunction, "apply", classmethod(apply)
        yield utils, "unwrap_dead_wrappers", lambda args: args
        yield custom_ops.CustomOpDef, "__call__", call
        if not isinstance(vars(function.Function)["apply"], classmethod):
            yield from self._patches_of_native_apply(apply)

    def _patches_of_native_apply(self, apply: Callable[..., Any]) -> Iterator[Patch]:
        """From PyTorch 2.14 on `apply` is C++, which would crash on a traced tensor.

        One that is bound already can only be stopped, as it looks up `setup_context`.
        """
        thread = get_ident()

        def with_defaults(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
            if cls.setup_context is not function._SingleLevelFunction.setup_context:
                bound = inspect.signature(cls.forward).bind(*args, **kwargs)
                bound.apply_defaults()
                args, kwargs = bound.args, bound.kwargs
            return apply(cls, *args, **kwargs)

        def setup_context(cls: Any) -> Any:
            if get_ident() == thread and sys._getframe(1).f_globals is not globals():
                self.trace.path.abandon(
                    f"on this PyTorch, write `{cls.__name__}.apply(...)` in place of an alias of it"
                )
            owner = next(each for each in cls.__mro__ if "setup_context" in vars(each))
            return vars(owner)["setup_context"].__get__(None, cls)

        yield function.Function, "apply", classmethod(with_defaults)
        yield function.FunctionMeta, "setup_context", property(setup_context)

    def _adopted(self, values: Any) -> Any:
        return mapped(self._borrow, values) if has_real(values) else values

    def _borrow(self, value: Any) -> Any:
        """A real tensor that is no argument may be a buffer for the GPU, or a value on the host."""
        if not has_real(value):
            return self.trace.adopted(value)
        if value not in self._devices:
            is_weight = value.requires_grad or isinstance(value, torch.nn.Parameter)
            self._devices[value] = GPU if is_weight or self.trace.path.either() else CPU
        made = self.trace.adopted(value, self._devices[value])
        self._borrowed.update(made._allocations)
        self.trace.promised.update(made._allocations)  # so that kernels' writes are counted
        return made

    def refuse_real_writes(self) -> None:
        """The wrapper would read the values that such a tensor had before."""
        if any(self.trace.writes[each] for each in self._borrowed):
            self.trace.path.note_gap("it may write to a real tensor that is not an argument")

    def _function(self, cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs:  # `needs_input_grad` has the order of the parameters
            bound = inspect.signature(cls.forward).bind(None, *args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args[1:], bound.kwargs
        context = Context(tuple(map(_needs_grad, args)))
        with torch.no_grad():
            if cls.setup_context is function._SingleLevelFunction.setup_context:
                result = cls.forward(context, *args, **kwargs)
            else:
                result = cls.forward(*args, **kwargs)
                cls.setup_context(context, args, result)
        inputs = {*map(id, args)} - context._dirty

        def returned(output: Any) -> Any:
            """An input comes back as a view, so its own `requires_grad` does not change."""
            if type(output) is not Traced or id(output) not in inputs:
                return output
            view = output.detach()
            if id(output) in context._constants:
                context._constants.add(id(view))
            return view

        is_changed = not inputs.isdisjoint(map(id, traced_in(result)))
        return self._recorded(
            cls.backward, context, mapped(returned, result) if is_changed else result
        )

    def _by_name(self, overload: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(overload, torch._ops.OpOverload):
            if len(overloads := overload.overloads()) != 1:
                self.trace.path.abandon(
                    f"the choice among the overloads of `{overload}` is not modelled"
                )
            overload = getattr(overload, overloads[0])
        name = overload.name()
        if (operator := custom_ops.OPDEFS.get(name)) is None:
            if body := registered_body(overload, args, kwargs):
                return body(*args, **kwargs)
            self.trace.path.abandon(
                f"the operator `{name}` has no body in Python that we can enter"
            )
        return self._operator(operator, *args, **kwargs)

    def _operator(self, operator: Any, /, *args: Any, **kwargs: Any) -> Any:
        schema = operator._opoverload._schema.arguments
        kinds = {each.name: each.type for each in schema}
        args = tuple(self._converted(schema[at].type, value) for at, value in enumerate(args))
        kwargs = {name: self._converted(kinds[name], value) for name, value in kwargs.items()}
        later = [each for each in schema[len(args) :] if not each.kwarg_only]
        # The body uses its own defaults. The schema's differ: a dtype there is an int.
        given = args, dict(kwargs)
        args += tuple(kwargs.pop(each.name, each.default_value) for each in later)
        context, bodies = Context(tuple(map(_each_needs_grad, args))), operator._backend_fns
        has_kernel = partial(torch._C._dispatch_has_kernel_for_dispatch_key, operator._qualname)
        is_cast = torch.is_autocast_enabled("cuda") and has_kernel("AutocastCUDA")
        if is_cast or ("cuda" not in bodies and has_kernel("CUDA")):
            self.trace.path.abandon(
                f"another kernel runs before the body of `{operator._qualname}`"
            )
        with torch.set_grad_enabled(torch.is_grad_enabled() and not context._is_recorded):
            result = bodies.get("cuda", bodies.get(None))(*given[0], **given[1])
            if operator._setup_context_fn and context._is_recorded:
                extra = {"keyword_only_inputs": kwargs} if kwargs else {}
                operator._setup_context_fn(ctx=context, inputs=args, output=result, **extra)
        return self._recorded(operator._backward_fn or self._no_backward, context, result)

    def _converted(self, declared: Any, value: Any) -> Any:
        """PyTorch gives the body each argument in the class that the schema declares."""
        kind = declared.kind()
        if value is None or kind == "TensorType":
            return value
        if kind == "OptionalType":
            return self._converted(declared.getElementType(), value)
        if isinstance(value, torch.Tensor):
            self.trace.path.abandon("a custom operator gets a tensor where it declares none")
        if kind == "ListType":
            return [self._converted(declared.getElementType(), item) for item in value]
        if kind == "FloatType" and type(value) is SymInt:
            return Real(self.trace.path, is_data=False, ratio=(value, 1))
        if kind == "FloatType":
            return value if isinstance(value, Real) else float(value)
        if kind == "DeviceObjType":
            return torch.device("cuda", value) if type(value) is int else torch.device(value)
        if kind == "BoolType":
            return bool(value)
        is_integer = type(value) is not SymInt and isinstance(value, Integral)
        return int(value) if is_integer and kind in ("IntType", "SymIntType") else value

    def _no_backward(self, *_: Any) -> None:
        self.trace.path.abandon("a custom operator has no backward")

    def _recorded(self, backward: Callable[..., Any], context: Context, result: Any) -> Any:
        if context._is_recorded:
            for each in traced_in(result):
                each.requires_grad |= (
                    is_differentiable(each.dtype) and id(each) not in context._constants
                )
            self.entries.append((backward, context, result))
        return result

    def run_backward(self) -> None:
        """A backward that raises may be one that no gradient reaches, so the others still run."""
        refusals = []
        with torch.no_grad():
            for backward, context, result in self.entries[::-1]:
                self.trace.given[GRADIENTS] = None
                outputs = result if isinstance(result, tuple) else (result,)
                try:
                    backward(context, *(self._gradient(context, each) for each in outputs))
                except Exception as error:
                    if not is_refusal(error):
                        raise
                    refusals.append(error)
        if refusals:
            raise refusals[0]

    def _gradient(self, context: Context, output: Any) -> Any:
        if type(output) is list:
            return [self._gradient(context, each) for each in output]
        if type(output) is not Traced or (not context._materialises and self.trace.path.either()):
            return None
        tensor = SymTensor.empty(output._tensor.sizes, dtype=output.dtype, env=self.trace.path.env)
        return Traced(self.trace, tensor, output.device)
