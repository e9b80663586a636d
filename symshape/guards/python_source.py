"""Guards as a Python module that imports nothing."""

import keyword
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from symshape_solver import MAX_EXPONENT, has_bits

from ..syntax.printer import to_python
from .guard import Guard
from .naming import parameter_names, unused

_TEMPLATE = '''\
def check({parameters}) -> bool:
    """Whether the ranges, the assumptions and the guards all hold."""
    return {failed_guard}({arguments}) is None


def failed_guard({parameters}):
    """The first condition that fails, with its source lines, or None."""
    try:
{tests}
    except {errors}:
        return {guard}
    return None
'''
_GLOBALS = ("min", "max", "abs", "ZeroDivisionError")
_BIT_HELPERS = f"""

def shift_left(value: int, count: int) -> int:
    if count > {MAX_EXPONENT}:
        raise ValueError("the result is too large to compute")
    return value << count


def next_power_of_2(n: int) -> int:
    return 1 << (n - 1).bit_length() if n > 0 else 0
"""
_BIT_GLOBALS = ("ValueError", "shift_left", "next_power_of_2")


def is_identifier(name: str) -> bool:
    unchanged = unicodedata.normalize("NFKC", name) == name  # as Python reads identifiers
    return name.isidentifier() and unchanged and not keyword.iskeyword(name) and name != "__debug__"


def python_source(symbols: Collection[str], guards: Sequence[Guard]) -> str:
    scope, lines = _Scope(symbols, guards, "failed_guard"), []
    label = scope.visible["guard"]
    for guard in guards:
        test = scope.test(guard)
        lines += [f"{label} = {str(guard)!r}", f"if not ({test}):", f"    return {label}"]
    source = _TEMPLATE.format(
        parameters=scope.parameters,
        arguments=", ".join(scope.names.values()),
        tests="\n".join(" " * 8 + line for line in lines or ["pass"]),
        errors=scope.errors,
        **scope.visible,
    )
    return source + scope.ending


def python_selector(symbols: Collection[str], choices: Mapping[str, Sequence[Guard]]) -> str:
    """Write `select_program`, which returns the name of the first choice whose guards all hold."""
    scope = _Scope(symbols, [guard for guards in choices.values() for guard in guards])
    lines = [
        f"def select_program({scope.parameters}):",
        '    """The file of the program that serves these sizes, or None."""',
    ]
    for choice, guards in choices.items():
        passes = " and ".join(f"({scope.test(guard)})" for guard in guards) or "True"
        lines += ["    try:", f"        if {passes}:", f"            return {choice!r}"]
        lines += [f"    except {scope.errors}:", "        pass"]
    return "\n".join([*lines, "    return None", ""]) + scope.ending


class _Scope:
    """A symbol may be called `max`. It keeps its name, and what it hides gets another."""

    def __init__(self, symbols: Collection[str], guards: Sequence[Guard], *own: str) -> None:
        self.names = parameter_names(symbols, is_identifier)
        self.parameters = ", ".join(f"{name}: int" for name in self.names.values())
        taken, used = set(self.names.values()), [*_GLOBALS, *own]
        self.visible = {name: unused(name, taken) for name in (*used, *_BIT_GLOBALS, "guard")}
        self.errors, self.ending = self.visible["ZeroDivisionError"], ""
        if has_bits(guard._condition for guard in guards):
            used += _BIT_GLOBALS
            self.errors = f"({self.errors}, {self.visible['ValueError']})"
            self.ending = _BIT_HELPERS
        if hidden := [name for name in used if self.visible[name] != name]:
            self.ending += "\n\n" + "".join(f"{self.visible[name]} = {name}\n" for name in hidden)

    def test(self, guard: Guard) -> str:
        calls = {**self.visible, "<<": self.visible["shift_left"]}
        return to_python(guard._tree, self.names, calls)
