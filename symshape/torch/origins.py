"""Who asked a question about sizes, read from the stack."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from traceback import walk_tb
from types import FrameType
from typing import NamedTuple

import torch

from ..guards.guard import SourceLine

# These only pass a question on.
_MACHINERY = (
    "symshape.",
    "torch.fx.experimental.symbolic_shapes",
    "torch.fx.experimental.sym_node",
    "torch.fx.experimental.recording",
    "typing_extensions",
)
_TRACING_MODULE = "symshape.torch.exporting.tracing"  # its frames are just outside the model's
_DYNAMO_VALUES = "torch._dynamo.variables."  # all of it, since a miss would go unnoticed
_HELPERS = frozenset(("numpy", *sys.stdlib_module_names))
_LIBRARIES = _HELPERS | {"torch", "symshape", "sympy"}
# What these return is a Python value that depends on a size, so calling one is a branch.
_BRANCHING_CALLS = frozenset(
    "split split_with_sizes chunk unsafe_split unsafe_chunk unbind __iter__ __len__ tolist "
    "is_contiguous is_same_size __bool__ __int__ __index__".split()
)


class GuardKind(Enum):
    BRANCH = auto()  # the user's `if`, `assert`, `int()` or loop
    CHECK = auto()  # the user's `torch._check`
    REQUIREMENT = auto()  # an operator's `torch._check` of its arguments
    CHOICE = auto()  # an operator's own `if`


class Origin(NamedTuple):
    kind: GuardKind
    source: SourceLine | None  # the innermost line of the model
    operator: str | None  # what that line called
    assumed: bool = False  # a branch on data, turned into an assertion of the example's outcome
    converts: bool = False  # to a plain number, as `int()`, `range()` and `math.sqrt` do

    @property
    def is_users(self) -> bool:
        return self.kind in (GuardKind.BRANCH, GuardKind.CHECK)

    @property
    def is_choice(self) -> bool:
        return self.kind is GuardKind.CHOICE

    @property
    def in_model(self) -> bool:
        return self.source is not None or self.operator is not None


def stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def in_export() -> bool:
    """`torch.compiler.is_exporting()` turns true only after the sizes have got their symbols."""
    return any(is_exporter(module_of(frame)) for frame in stack())


def is_exporter(module: str) -> bool:
    return module.startswith(("torch.export", "torch._export"))


def user_is_calculating() -> bool:
    """Tell whether the running operator on sizes stands in the model's own code."""
    passing = (frame for frame in stack() if module_of(frame) != "torch")
    return is_users(next(frame for frame in passing if not module_of(frame).startswith(_MACHINERY)))


def is_users(frame: FrameType) -> bool:
    return not is_library(module_of(frame)) and not _is_generated(frame)


def is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def in_squeeze(frame: FrameType) -> bool:
    """`squeeze` takes an undecided size to be other than 1, and asserts nothing."""
    return frame.f_code.co_qualname.startswith("squeeze") and not is_users(frame)


def speaks_for_user(frame: FrameType) -> bool:
    """In a strict export, Dynamo makes the model's calls."""
    return is_users(frame) or module_of(frame).startswith(_DYNAMO_VALUES)


def reads_for_user(frame: FrameType) -> bool:
    """In a strict export, Dynamo calls a tensor's methods for the model."""
    return is_users(frame) or module_of(frame).startswith(_DYNAMO_VALUES)


def _is_generated(frame: FrameType) -> bool:
    """PyTorch generates a signature's wrapper, a `torch.cond`'s guards and a graph's code."""
    file, function = frame.f_code.co_filename, frame.f_code.co_name
    is_wrapper = function == "<lambda>" and frame.f_globals.keys() == {"fn", "__builtins__"}
    is_helper = file == "<string>" and (is_wrapper or function == "guard")
    return is_helper or file.startswith("<eval_with_key>")


def _is_layer(frame: FrameType) -> bool:
    """A layer is one of PyTorch's own modules, and may be the whole model."""
    return frame.f_code.co_name == "forward" and module_of(frame).startswith("torch.nn.")


def asking() -> tuple[str, FrameType, bool]:
    """Return the function that called us, who asked it, and whether it has a default answer."""
    frame = sys._getframe(1)
    while frame.f_back and module_of(frame).startswith("symshape."):
        frame = frame.f_back
    caller, lenient = frame.f_code.co_name, False
    while frame.f_back and module_of(frame).startswith(_MACHINERY):
        lenient |= frame.f_code.co_name == "_guard_or"
        frame = frame.f_back
    return caller, frame, lenient


def origin(frames: Iterable[FrameType], lines: Mapping[FrameType, int] | None = None) -> Origin:
    """Classify a question by its frames, innermost first. `lines` are for finished frames."""
    passed: set[str] = set()
    asker = operator = source = None
    in_dynamo = dispatched = False
    for frame in frames:
        module, function = module_of(frame), frame.f_code.co_name
        if asker is None and _passes_on(module):
            passed.add(function)
            continue
        asker = asker or frame
        if module == _TRACING_MODULE:  # the model is all PyTorch's
            break
        if is_users(frame) or (source is None and _is_layer(frame)):
            source = SourceLine(frame.f_code.co_filename, lines[frame] if lines else frame.f_lineno)
            if is_users(frame):
                break
        elif function in ("__torch_function__", "__torch_dispatch__"):
            dispatched = True
            operator = getattr(frame.f_locals.get("func"), "__name__", operator)
        elif module == "torch._dynamo.utils" and function == "run_node":
            dispatched, target = True, frame.f_locals["node"].target
            operator = getattr(target, "__name__", str(target))
        elif module == "torch._tensor" and function in _BRANCHING_CALLS:
            operator = function
        elif module == "torch._dynamo.symbolic_convert":
            in_dynamo = True
            break
    if in_dynamo and (traced := torch._guards.TracingContext.extract_stack()):
        source = SourceLine(traced[-1].filename, traced[-1].lineno or 0)
    operator = operator and operator.partition(".")[0]
    direct = asker is not None and (
        is_users(asker)
        or (_is_generated(asker) and asker.f_code.co_name == "guard")
        or (not dispatched and module_of(asker).startswith("torch._dynamo."))
    )
    if passed & {"_check_with", "expect_true"}:
        is_written = direct and passed.isdisjoint(("__pow__", "__rpow__"))  # which check the base
        kind = GuardKind.CHECK if is_written else GuardKind.REQUIREMENT
    else:
        kind = GuardKind.BRANCH if direct or operator in _BRANCHING_CALLS else GuardKind.CHOICE
    assumed = (
        kind in (GuardKind.BRANCH, GuardKind.CHOICE) and "guard_or_defer_runtime_assert" in passed
    )
    converts = direct and not passed.isdisjoint(("guard_int", "guard_float"))
    return Origin(kind, source, None if direct else operator, assumed, converts)


def of_error(error: BaseException) -> Origin:
    lines = dict(walk_tb(error.__traceback__))
    return origin(reversed(lines), lines)


def _passes_on(module: str) -> bool:
    """NumPy and the standard library ask on behalf of their caller."""
    is_helper = module.partition(".")[0] in _HELPERS
    return is_helper or module == "torch" or module.startswith(_MACHINERY)


def spelled(source: str) -> str:
    """Write `L['x'].size()[1]` as the user would: `x.shape[1]`."""
    return re.sub(r"^L\['(\w+)'\]", r"\1", source).replace(".size()[", ".shape[")


def spellings(frames: Iterable[FrameType]) -> dict[str, str]:
    """Find code for the symbols, in the local variables of the model's innermost function."""
    frame = next(filter(is_users, frames), None)
    found: dict[str, str] = {}
    for variable, value in frame.f_locals.items() if frame else ():
        for code, size in _sizes_in(variable, value):
            if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
                known = found.setdefault(size.node.expr.name, code)
                found[size.node.expr.name] = min(known, code, key=len)
    return found


def _sizes_in(code: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, torch.Tensor) and not value.is_nested:
        with torch._C.DisableTorchFunction():
            shape = value.shape
        yield from ((f"{code}.shape[{at}]", size) for at, size in enumerate(shape))
    elif isinstance(value, list | tuple):
        yield from ((f"{code}[{at}]", item) for at, item in enumerate(value))
    else:
        yield code, value
