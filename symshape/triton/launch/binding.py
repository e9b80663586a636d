"""Gives a kernel its arguments as Triton's launcher does, and reads it."""

from dataclasses import replace
from functools import partial
from itertools import permutations

from symshape_solver import FALSE, ONE, TRUE, ZERO, Budget, compare, constant

from ...errors import InvalidError, LimitError, UnsupportedError
from ..semantics.cases import Case
from ..semantics.dtypes import BOOL, FLOAT32, bytes_in
from ..semantics.integers import of_argument
from ..semantics.memory import ArgumentMemory, ReadAgain
from ..semantics.operators import convert
from ..semantics.reading import Reading, Refused, Unmodelled
from ..semantics.records import Omission, Record, Violation
from ..semantics.statements import Interpreter
from ..semantics.tiles import from_the_host
from ..semantics.values import (
    HostDescriptor,
    HostTensor,
    Integer,
    Ints,
    Items,
    Pointers,
    Real,
    Specialisable,
    Type,
    Unknown,
    Value,
    leaves,
)
from ..semantics.variables import Variables
from ..semantics.views import ArgumentView
from .launches import JitKernel, Launch, Parameter


def views_of(kernel: JitKernel, launch: Launch) -> dict[str, ArgumentView]:
    """An annotation of a pointer says what the kernel takes its elements to be."""
    views = launch.views
    for parameter in kernel.parameters:
        name, stated = parameter.name, parameter.stated
        if name in views and stated is not None:
            dtype = views[name].dtype
            if not stated.is_pointer or (dtype and bytes_in(dtype) != bytes_in(stated.element)):
                raise UnsupportedError(f"the annotation of `{name}` does not fit its tensor")
            if views[name].has_promises and dtype not in (None, stated.element):
                raise UnsupportedError(f"`{name}` has promised values, but is read as another type")
            views[name] = replace(views[name], dtype=stated.element)  # type: ignore[arg-type]
    for (name, view), (other, sharer) in permutations(views.items(), 2):
        if view.storage is not sharer.storage:
            continue
        if len({bytes_in(each.dtype) for each in (view, sharer) if each.dtype}) > 1:
            cause = "share memory, but their elements differ in size"
            raise UnsupportedError(f"`{name}` and `{other}` {cause}")
    return views


def read(
    kernel: JitKernel, launch: Launch, case: Case, budget: Budget, *, undisturbed: bool = False
) -> tuple[Record, Variables]:
    """Read the kernel, or raise `SplitCase` if the case is more than one compiled kernel."""
    function, memory = kernel.function, ArgumentMemory(views_of(kernel, launch), undisturbed)
    source = function.module.source
    while True:
        variables = Variables(case.facts, launch.grid, budget)
        r = Reading(case, variables, memory, source.position(function.node))
        memory.begin()
        try:
            Interpreter(r, function.module).run(function, _arguments(r, kernel, launch))
            memory.end()
        except ReadAgain:
            continue
        except Unmodelled as construct:
            return Record(omissions=[Omission(str(construct))]), variables
        except Refused as refusal:
            return _refusal(r, str(refusal), refused=True), variables
        except InvalidError as error:
            return _failure(r, error), variables
        except RecursionError:
            raise LimitError(f"{source.file}: the kernel nests too deep") from None
        return r.record, variables


def _refusal(r: Reading, complaint: str, *, refused: bool) -> Record:
    text = complaint.replace("{", "{{").replace("}", "}}")
    violation = Violation(r.position, (), r.compiled, text, in_programs=False)
    return Record(violations=[violation], refused=refused)


def _failure(r: Reading, error: InvalidError) -> Record:
    place, _, cause = str(error).splitlines()[0].partition(": ")
    record = _refusal(r, f"Triton cannot compile the kernel: {cause or place}", refused=False)
    record.omissions.append(Omission(f"code that Triton cannot compile ({place}: {cause})"))
    record.error = error if r.compiled is TRUE else None
    return record


def _arguments(r: Reading, kernel: JitKernel, launch: Launch) -> dict[str, Value]:
    arguments: dict[str, Value] = {}
    for node, parameter in zip(kernel.function.parameters, kernel.parameters, strict=True):
        name, value = parameter.name, launch.arguments[parameter.name]
        r.position = kernel.function.module.source.position(node)
        if parameter.is_constexpr or name in launch.constexprs:
            arguments[name] = Unknown(f"the tensor `{name}`") if name in launch.views else value
        elif launch.hooks.set_blocks and any(isinstance(v, HostDescriptor) for v in leaves(value)):
            arguments[name] = Unknown(f"`{name}`, whose block an autotuner's hook may change,")
        else:
            arguments[name] = _at_run_time(r, parameter, value)
    return arguments


def _at_run_time(r: Reading, parameter: Parameter, value: Value) -> Value:
    stated = parameter.stated
    match value:
        case HostTensor():
            target = r.memory.pointers.index(parameter.name)
            return Pointers(frozenset((target,)), constant(target), ZERO)
        case HostDescriptor() if stated is None:
            base = _at_run_time(r, parameter, HostTensor(value.view))
            return from_the_host(r, base, value)
        case Items(items, fields) if stated is None:
            names = (f"{parameter.name}[{at}]" for at in range(len(items)))
            inner = (Parameter(name, False, None, True) for name in names)
            return Items(tuple(map(partial(_at_run_time, r), inner, items)), fields)
        case Integer():
            tensor = Ints(value.value, BOOL) if value.is_bool else of_argument(r, value.number)
            if stated is not None:
                return convert(r, tensor, stated)
            may_specialise = parameter.specialises and not value.is_bool
            return _specialised(r, tensor) if may_specialise else tensor
        case Real():
            return convert(r, value, Type(FLOAT32) if stated is None else stated)
        case Unknown(cause):
            return Unknown(cause)
    return value if stated is None else Unknown(f"`{parameter.name}`, which has another type,")


def _specialised(r: Reading, tensor: Ints) -> Value:
    is_one = r.variables.settled(compare(tensor.number, "==", 1))
    if is_one is FALSE or ~is_one in r.case.choices:
        return tensor
    if is_one is TRUE or is_one in r.case.choices:
        return Integer(ONE)
    return Specialisable(is_one, Integer(ONE), tensor)
