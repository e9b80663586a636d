"""Notices where the wrapper may have told a symbol from a number, and so left its real course."""

import dis
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

from ...errors import SymshapeError
from ...guards.guard import caller
from .handlers import JUMPS, goes_on_after_error
from .patching import Patches
from .paths import Path

_OURS = frozenset(("symshape", "symshape_solver", "sympy", "z3"))
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_CLASSES = frozenset(("int", "float", "tuple", "Tensor", "Size", "Parameter"))
_IN_MESSAGE = re.compile(
    r"LOAD_(FAST|DEREF)\w* CALL FORMAT_\w+ ((LOAD_CONST|LOAD_FAST\w*|FORMAT_\w+) )*"
    r"BUILD_STRING CALL RAISE_VARARGS"
)
_ABOUT_THE_GPU = re.compile(r"torch\.(cuda(?!\.amp)|accelerator|backends\.cudnn)\b")


class Refusal(RuntimeError):
    """PyTorch would raise here too."""


class IndexRefusal(Refusal, IndexError):
    """A wrapper may catch it as PyTorch's `IndexError`."""


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_called_by_wrapper() -> bool:
    """Tell whether the caller's caller is anyone's code but ours."""
    return _package(sys._getframe(2)) not in _OURS


def is_asked_by_wrapper() -> bool:
    """Tell whether the caller's caller is the wrapper's own code, and not even PyTorch's."""
    return _is_wrappers(sys._getframe(2))


def _is_wrappers(frame: FrameType) -> bool:
    package = _package(frame)
    is_library = package in _OURS or package in ("torch", "triton", "_pytest", "pluggy")
    return not (is_library or package in sys.stdlib_module_names)


def is_refusal(error: BaseException) -> bool:
    """Tell whether the real call would raise it: by `raise` or `assert`, or in PyTorch."""
    if isinstance(error, Refusal | ZeroDivisionError):
        return True
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None:
        return False
    is_descriptor = last.tb_frame.f_globals.get("__name__") == "triton.tools.tensor_descriptor"
    if not (is_descriptor or _is_wrappers(last.tb_frame)):
        return False
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def place_of(error: BaseException) -> str:
    place, step = "", error.__traceback__
    while step:
        if _is_wrappers(step.tb_frame):
            place = f"{step.tb_frame.f_code.co_filename}:{step.tb_lineno}: "
        step = step.tb_next
    return place


def described(error: BaseException) -> str:
    text, place = str(error).partition("\n")[0], place_of(error)
    kind = "" if isinstance(error, SymshapeError | Refusal) else type(error).__name__
    return place + ": ".join(filter(None, (kind, text.removeprefix(place))))


@cache
def _asks_for_class(code: CodeType) -> bool:
    """`isinstance` is answered as for the real value, but `type(n) is int` cannot be."""
    steps = list(dis.get_instructions(code))
    for at, step in enumerate(steps):
        if step.opname == "MATCH_CLASS":
            return True
        if step.argval == "__class__" and step.opname == "LOAD_ATTR":
            after = steps[at + 1]
        elif step.argval == "type" and _loads_callee(step, steps[at + 1 :]):
            if _only_words_an_error(steps[at + 1 :]):
                continue
            after = next(b for a, b in pairwise(steps[at:]) if a.opname.startswith("CALL"))
        elif step.argval == "map" and steps[at + 1].argval == "type":
            return True
        else:
            continue
        if after.argval not in ("__name__", "__qualname__"):
            return True
        # A class's name is harmless in a message, and so is that of `self`.
        if not (_is_of_self(steps, at) or _ends_in_raise(steps[steps.index(after) + 1 :])):
            return True
    return False


def _is_of_self(steps: list[dis.Instruction], at: int) -> bool:
    """To a decorator, `self` is `args[0]`."""
    if steps[at].argval == "type":
        return steps[at + 1].argval == "self" and steps[at + 2].opname.endswith("CALL")
    return steps[at - 1].argval == "self" or [s.argval for s in steps[at - 3 : at - 1]] == [
        "args",
        0,
    ]


def _ends_in_raise(rest: list[dis.Instruction]) -> bool:
    """Tell whether the value is made into text, and the code runs straight on to a `raise`."""
    ends = (
        s for s in rest if s.opcode in JUMPS or s.opname.startswith(("RAISE", "RETURN", "POP_TOP"))
    )
    is_text = rest[0].opname.startswith(("FORMAT_", "CONVERT_VALUE"))
    return is_text and next(ends).opname == "RAISE_VARARGS"


def _only_words_an_error(rest: list[dis.Instruction]) -> bool:
    """Tell whether this `type` is that of `raise Error(f"... {type(name)} ...")`."""
    names = " ".join(step.opname for step in rest if step.opname != "PRECALL")
    return _IN_MESSAGE.match(names) is not None


def _loads_callee(step: dis.Instruction, rest: list[dis.Instruction]) -> bool:
    is_called = step.opname == "LOAD_GLOBAL" and bool((step.arg or 0) & 1)
    return is_called and rest[0].opname not in ("LOAD_ATTR", "LOAD_METHOD")


@cache
def _only_calls(code: CodeType, name: str) -> bool:
    if name not in code.co_names:
        return False
    steps = list(dis.get_instructions(code))
    uses = (at for at, step in enumerate(steps) if step.argval == name and step.opname in _LOADS)
    return all(_loads_callee(steps[at], steps[at + 1 :]) for at in uses)


def _holds_stand_in(values: Iterable[Any], depth: int = 2) -> bool:
    for value in values:
        if type(value).__module__.startswith("symshape."):
            return True
        if depth and type(value) in (tuple, list, dict):
            items = value.values() if type(value) is dict else value
            if _holds_stand_in(items, depth - 1):
                return True
    return False


def _may_be_ours(error: BaseException) -> bool:
    if isinstance(error, AttributeError):
        return type(error.obj).__module__.startswith("symshape.symbolic.")
    kinds = TypeError, RuntimeError, AssertionError, SymshapeError
    return isinstance(error, kinds)


class Watcher:
    """It follows the wrapper's frames, with the `patches` in place.

    `int` and `float` are classes, and cannot be patched. So a function that only calls them sees
    the `conversions` among its globals, which keep a symbol symbolic. The code that is `launching`
    a kernel reads the same globals, and must not see them.
    """

    def __init__(
        self, path: Path, patches: Patches, conversions: Mapping[str, object], launching: CodeType
    ) -> None:
        self._launching = launching
        self._path, self._patches, self._conversions = path, patches, conversions
        self._import: FrameType | None = None
        self._frames: list[FrameType] = []
        path.is_handling = self._is_handling

    def _is_handling(self) -> bool:
        return any(map(goes_on_after_error, filter(_is_wrappers, self._frames)))

    @contextmanager
    def watching(self) -> Iterator[None]:
        earlier, own = sys.gettrace(), self._on_call
        try:
            self._patches.apply()
            sys.settrace(own)
            yield
        finally:
            if sys.gettrace() is not own:
                self._path.note_gap("a debugger or the wrapper took over `sys.settrace`")
            sys.settrace(earlier)
            self._patches.lift()
            while self._frames:
                self._convert(self._frames.pop(), is_running=False)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self._import is not None:
            return None
        if frame.f_code.co_name == "_find_and_load" and _package(frame) == "importlib":
            self._import = frame  # a module would keep the stand-ins that it saw
            self._patches.lift()
        elif _is_wrappers(frame) or frame.f_code is self._launching:
            if self._frames:
                self._convert(self._frames[-1], is_running=False)
            self._frames.append(frame)
            self._convert(frame, is_running=True)
            self._check_class_tests(frame)
        else:
            is_dispatch = frame.f_code.co_name == "dispatch" and _package(frame) == "functools"
            if is_dispatch and frame.f_locals["cls"].__module__.startswith("symshape."):
                self._path.note_gap("`functools.singledispatch` tests the class of a symbol")
            self._check_question(frame)
            return None
        frame.f_trace_lines = False
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if frame is self._import:
            if event == "return":
                self._import = None
                self._patches.apply()
        elif event == "return" and self._frames and frame is self._frames[-1]:
            self._check_class_tests(frame)
            self._convert(self._frames.pop(), is_running=False)
            if self._frames:
                self._convert(self._frames[-1], is_running=True)
        elif event == "exception" and not self._path.is_launching:
            # An error that a stand-in caused is a gap, even if the wrapper catches it and goes on.
            error = argument[1].with_traceback(argument[2])
            if _may_be_ours(error) and not is_refusal(error):
                self._path.note_gap(described(error))
        return self._on_event

    def _convert(self, frame: FrameType, *, is_running: bool) -> None:
        for name, conversion in self._conversions.items():
            if is_running and _only_calls(frame.f_code, name):
                frame.f_globals.setdefault(name, conversion)
            elif frame.f_globals.get(name) is conversion:
                del frame.f_globals[name]

    def _check_question(self, frame: FrameType) -> None:
        """A function that has no stand-in, or was imported by name, answers for this machine."""
        if self._frames and frame.f_back is self._frames[-1]:
            module = str(frame.f_globals.get("__name__"))
            if _ABOUT_THE_GPU.match(module):
                asked = f"{module}.{frame.f_code.co_qualname}"
                self._path.note_gap(f"{caller()}: `{asked}` does not answer for our GPU")

    def _check_class_tests(self, frame: FrameType) -> None:
        code = frame.f_code
        if _asks_for_class(code) and (
            not _CLASSES.isdisjoint(code.co_names) or _holds_stand_in(frame.f_locals.values())
        ):
            cause = f"`{code.co_name}` tests a class, which differs for a symbol"
            self._path.note_gap(f"{code.co_filename}:{code.co_firstlineno}: {cause}")
