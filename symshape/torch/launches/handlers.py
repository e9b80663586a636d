"""Reads the wrapper's code, to tell what an error, a message or a grid can do to its course."""

import ast
import dis
import linecache
from functools import cache, partial
from types import CodeType, FrameType
from typing import NamedTuple

from ...guards.guard import SourceLine

JUMPS = frozenset((*dis.hasjrel, *dis.hasjabs))
_STORES = ("STORE_ATTR", "STORE_GLOBAL", "STORE_SUBSCR")
_MUTATORS = frozenset("add append extend insert setdefault update".split())


class Text(NamedTuple):
    """The instruction at this `offset` of the `code` made text of a symbol."""

    line: SourceLine
    code: CodeType
    offset: int

    def is_message_of(self, error: BaseException | None) -> bool:
        """Tell whether the code ran straight from here to the error, so the text chose nothing."""
        step = error.__traceback__ if error else None
        while step and step.tb_next:
            step = step.tb_next
        if step is None or step.tb_frame.f_code is not self.code or step.tb_lasti < self.offset:
            return False
        between = range(self.offset, step.tb_lasti + 1)
        steps = [each for each in dis.get_instructions(self.code) if each.offset in between]
        is_raised = bool(steps) and steps[-1].opname == "RAISE_VARARGS"
        return is_raised and not any(each.opcode in JUMPS for each in steps)


def changes_its_surroundings(function: object) -> bool:
    """Tell whether its own code may leave a value where the wrapper can read it."""
    while isinstance(function, partial):
        function = function.func
    code = getattr(function, "__code__", None)
    return code is not None and any(
        step.opname in _STORES
        or (step.opname == "STORE_DEREF" and step.argval in code.co_freevars)
        or (step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS)
        for step in dis.get_instructions(code)
    )


def goes_on_after_error(frame: FrameType) -> bool:
    """Tell whether a handler around the frame's current line may do anything but raise."""
    if not frame.f_code.co_exceptiontable:
        return False
    source = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    spans = _handled_lines(source)
    return spans is None or any(frame.f_lineno in span for span in spans)


@cache
def _handled_lines(source: str) -> list[range] | None:
    """Return None if the source cannot be read."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return None
    bodies = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Try | ast.TryStar):
            if any(not isinstance(each.body[0], ast.Raise) for each in node.handlers):
                bodies.append(node.body)
        elif isinstance(node, ast.With) and any("suppress" in ast.unparse(i) for i in node.items):
            bodies.append(node.body)
    spans = [range(body[0].lineno, (body[-1].end_lineno or 0) + 1) for body in bodies]
    return spans if source else None
