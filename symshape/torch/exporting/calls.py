"""Redirects a module's calls of a builtin, such as `int(x)`, and no other use of its name.

Rebinding the name would change `type(x) is int` and `dtype=int` too. So a function gets a copy of
its code, in which only the instructions that load the name in order to call it load another.
"""

import dis
import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import CodeType, FrameType, FunctionType

_CALLS = frozenset(("CALL", "CALL_KW", "CALL_FUNCTION_EX"))
_MAX_NAMES = 128  # whose index fits in an instruction's byte, beside one flag


def functions_around(frames: Sequence[FrameType]) -> set[FunctionType]:
    """Find the functions of the modules that these finished frames ran in.

    After `gc.freeze()` a search of the heap misses some, so the frames' own are added.
    """
    modules = {id(frame.f_globals): frame.f_globals for frame in frames}
    found = [*gc.get_referrers(*modules.values()), *gc.get_referents(*frames)]
    return {f for f in found if type(f) is FunctionType and id(f.__globals__) in modules}


def redirections(
    functions: Iterable[FunctionType], names: Mapping[str, str]
) -> Iterator[tuple[FunctionType, CodeType]]:
    """Yield new code for those that need it. `names` maps old to new."""
    for each in functions:
        builtin = {old: new for old, new in names.items() if old not in each.__globals__}
        if (code := redirected(each.__code__, builtin)) != each.__code__:
            yield each, code


def redirected(code: CodeType, names: Mapping[str, str]) -> CodeType:
    """Lambdas, comprehensions and nested functions are among the constants."""
    constants = [redirected(c, names) if type(c) is CodeType else c for c in code.co_consts]
    instructions, table = bytearray(code.co_code), (*code.co_names, *names.values())
    loads = list(callees(code, names)) if len(table) <= _MAX_NAMES else []
    for load in loads:
        flag = instructions[load.offset + 1] & 1
        instructions[load.offset + 1] = 2 * table.index(names[load.argval]) + flag
    return code.replace(
        co_code=bytes(instructions),
        co_names=table if loads else code.co_names,
        co_consts=tuple(constants),
    )


def callees(code: CodeType, names: Mapping[str, str]) -> Iterator[dis.Instruction]:
    """Yield each load of one of these globals that is called, or that `map` is to call."""
    if names.keys().isdisjoint(code.co_names):
        return
    instructions = [each for each in dis.get_instructions(code) if each.opname != "PUSH_NULL"]
    for at, load in enumerate(instructions):
        if load.opname != "LOAD_GLOBAL" or load.argval not in names:
            continue
        uses, before = _starting_with(load, instructions), instructions[at - 1]
        if load.argval == "range":
            is_called = _is_loop_from_a_start(uses, instructions)
        elif not uses and (before.opname, before.argval) == ("LOAD_GLOBAL", "map"):
            is_called = any(use.opname in _CALLS for use in _starting_with(before, instructions))
        else:
            is_called = any(use.opname in _CALLS for use in uses)
        if is_called:
            yield load


def _is_loop_from_a_start(uses: list[dis.Instruction], instructions: list[dis.Instruction]) -> bool:
    """Any iterable may stand for the `range(a, b)` of a `for`, since nothing else sees it."""
    calls = [use for use in uses if use.opname == "CALL" and use.argval > 1]
    return any(instructions[instructions.index(call) + 1].opname == "GET_ITER" for call in calls)


def _starting_with(
    load: dis.Instruction, instructions: list[dis.Instruction]
) -> list[dis.Instruction]:
    """List the instructions of the shortest expression whose text starts with the loaded name."""
    start, end = _span(load)
    longer = [each for each in instructions if _span(each)[0] == start and _span(each)[1] > end]
    shortest = min(map(_span, longer), default=None)
    return [each for each in longer if _span(each) == shortest]


def _span(instruction: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    line, last_line, column, last_column = (part or 0 for part in instruction.positions or [0] * 4)
    return (line, column), (last_line, last_column)
