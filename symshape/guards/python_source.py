"""Guards as a Python module that imports nothing."""

import keyword
import unicodedata
from collections.abc import Collection, Sequence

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
_GLOBALS = ("min", "max", "abs", "ZeroDivisionError", "failed_guard")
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
    names = parameter_names(symbols, is_identifier)
    taken = set(names.values())
    # A symbol may be called `max`. It keeps its name, and what it hides gets another.
    visible = {name: unused(name, taken) for name in (*_GLOBALS, *_BIT_GLOBALS, "guard")}
    used, errors, helpers = list(_GLOBALS), visible["ZeroDivisionError"], ""
    if has_bits(guard._condition for guard in guards):
        used += _BIT_GLOBALS
        errors, helpers = f"({errors}, {visible['ValueError']})", _BIT_HELPERS
    hidden = [name for name in used if visible[name] != name]
    calls = {**visible, "<<": visible["shift_left"]}
    lines = []
    for guard in guards:
        test = to_python(guard._tree, names, calls)
        label = visible["guard"]
        lines += [f"{label} = {str(guard)!r}", f"if not ({test}):", f"    return {label}"]
    source = _TEMPLATE.format(
        parameters=", ".join(f"{name}: int" for name in names.values()),
        arguments=", ".join(names.values()),
        tests="\n".join(" " * 8 + line for line in lines or ["pass"]),
        errors=errors,
        **visible,
    )
    source += helpers
    aliases = "".join(f"{visible[name]} = {name}\n" for name in hidden)
    return f"{source}\n\n{aliases}" if hidden else source
