"""Guards as a Python module that imports nothing."""

import keyword
import unicodedata
from collections.abc import Collection, Sequence

from ..syntax.arrange import arrange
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
    except {ZeroDivisionError}:
        return {guard}
    return None
'''
_GLOBALS = ("min", "max", "abs", "ZeroDivisionError", "failed_guard")


def is_identifier(name: str) -> bool:
    unchanged = unicodedata.normalize("NFKC", name) == name  # as Python reads identifiers
    return name.isidentifier() and unchanged and not keyword.iskeyword(name) and name != "__debug__"


def python_source(symbols: Collection[str], guards: Sequence[Guard]) -> str:
    names = parameter_names(symbols, is_identifier)
    taken = set(names.values())
    # A symbol may be called `max`. It keeps its name, and what it hides gets another.
    visible = {name: unused(name, taken) for name in (*_GLOBALS, "guard")}
    hidden = [name for name in _GLOBALS if visible[name] != name]
    lines = []
    for guard in guards:
        test = to_python(arrange(guard._condition), names, visible)
        label = visible["guard"]
        lines += [f"{label} = {str(guard)!r}", f"if not ({test}):", f"    return {label}"]
    source = _TEMPLATE.format(
        parameters=", ".join(f"{name}: int" for name in names.values()),
        arguments=", ".join(names.values()),
        tests="\n".join(" " * 8 + line for line in lines or ["pass"]),
        **visible,
    )
    aliases = "".join(f"{visible[name]} = {name}\n" for name in hidden)
    return f"{source}\n\n{aliases}" if hidden else source
