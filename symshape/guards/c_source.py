"""Guards as C99 that has no undefined behaviour for any `int64_t` arguments.

Each operation that can overflow or be undefined is a small function that tests first. If the
value cannot be computed, it clears `ok` and gives 0, and the guard fails.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from symshape_solver import (
    TRUE,
    Budget,
    Condition,
    Facts,
    Reasoner,
    Relation,
    defined,
    map_relations,
)

from ..syntax.arrange import arrange
from ..syntax.tree import Tree
from .guard import Guard
from .naming import parameter_names

_INT64 = (-(2**63), 2**63 - 1)

# In an order in which each comes after those that it calls.
_HELPERS = {
    "fail": """(bool *ok) {
    *ok = false;
    return 0;
}""",
    "add": """(bool *ok, int64_t a, int64_t b) {
    return (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b) ? ss_fail(ok) : a + b;
}""",
    "sub": """(bool *ok, int64_t a, int64_t b) {
    return (b < 0 ? a > INT64_MAX + b : a < INT64_MIN + b) ? ss_fail(ok) : a - b;
}""",
    "mul": """(bool *ok, int64_t a, int64_t b) {
    if (a == 0 || b == 0) return 0;
    if (a > 0 ? (b > 0 ? a > INT64_MAX / b : b < INT64_MIN / a)
              : (b > 0 ? a < INT64_MIN / b : a < INT64_MAX / b)) return ss_fail(ok);
    return a * b;
}""",
    "pow": """(bool *ok, int64_t a, int64_t n) {
    int64_t power = 1;
    while (n-- > 0) power = ss_mul(ok, power, a);
    return power;
}""",
    "div": """(bool *ok, int64_t a, int64_t b) {
    if (b == 0 || (a == INT64_MIN && b == -1)) return ss_fail(ok);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}""",
    "mod": """(bool *ok, int64_t a, int64_t b) {
    if (b == 0) return ss_fail(ok);
    if (b == -1) return 0;
    return a % b != 0 && (a < 0) != (b < 0) ? a % b + b : a % b;
}""",
    "shl": """(bool *ok, int64_t a, int64_t n) {
    return n < 0 || n > 62 ? ss_fail(ok) : ss_mul(ok, a, INT64_C(1) << n);
}""",
    "shr": """(bool *ok, int64_t a, int64_t n) {
    if (n < 0) return ss_fail(ok);
    if (n > 63) n = 63;
    return a < 0 ? ~(~a >> n) : a >> n;
}""",
    "next_power_of_2": """(bool *ok, int64_t n) {
    int64_t power = 1;
    if (n > INT64_C(1) << 62) return ss_fail(ok);
    while (power < n) power *= 2;
    return n > 0 ? power : 0;
}""",
    "abs": """(bool *ok, int64_t a) {
    return a < 0 ? ss_sub(ok, 0, a) : a;
}""",
    "min": """(int64_t a, int64_t b) {
    return a < b ? a : b;
}""",
    "max": """(int64_t a, int64_t b) {
    return a > b ? a : b;
}""",
}
_CHECKED = {"*": "mul", "**": "pow", "//": "div", "%": "mod", "<<": "shl", ">>": "shr"}

_TEMPLATE = """\
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

{helpers}/* The first condition that fails, with its source lines, or NULL. */
const char *failed_guard({parameters}) {{
{body}
    return NULL;
}}

/* Whether the ranges, the assumptions and the guards all hold. */
bool check({parameters}) {{
    return failed_guard({arguments}) == NULL;
}}
"""
_SELECTOR = """\
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

{helpers}/* The file of the program that serves these sizes, or NULL. */
const char *select_program({parameters}) {{
{body}
    return NULL;
}}
"""
_RESERVED = re.compile(
    r"""_.* | ss_.* | .*_t | U?INT\w*_(MIN|MAX|C|WIDTH)
    | (SIZE|PTRDIFF|SIG_ATOMIC|WCHAR|WINT)_[A-Z]+
    | NULL|check|failed_guard|select_program|ok|offsetof|linux|unix|i386|unreachable
    | alignas|alignof|asm|auto|bool|break|case|char|const|constexpr|continue|default|do|double|else
    | enum|extern|false|float|for|goto|if|inline|int|long|nullptr|register|restrict|return|short
    | signed|sizeof|static|static_assert|struct|switch|thread_local|true|typedef|typeof
    | typeof_unqual|union|unsigned|void|volatile|while""",
    re.VERBOSE,
)


def c_source(symbols: Collection[str], guards: Sequence[Guard]) -> str:
    names = parameter_names(symbols, _is_identifier)
    tests = _tests(guards, names)
    body = [
        f"if (!({test}){' || !ok' if '&ok' in test else ''}) return {_string(str(guard))};"
        for guard, test in zip(guards, tests, strict=True)
    ]
    return _TEMPLATE.format(arguments=", ".join(names.values()), **_function(names, tests, body))


def c_selector(symbols: Collection[str], choices: Mapping[str, Sequence[Guard]]) -> str:
    """Write `select_program`, which returns the name of the first choice whose guards all hold."""
    names = parameter_names(symbols, _is_identifier)
    body, every = [], []
    for choice, guards in choices.items():
        every += (tests := _tests(guards, names))
        passes = " && ".join(f"({test})" for test in tests) or "true"
        body += ["ok = true;"] if "&ok" in passes else []
        body.append(f"if ({passes}{' && ok' if '&ok' in passes else ''}) return {_string(choice)};")
    return _SELECTOR.format(**_function(names, every, body))


def _tests(guards: Sequence[Guard], names: Mapping[str, str]) -> list[str]:
    machine = Facts(dict.fromkeys(names, _INT64)).reasoner(Budget())
    return [_expression(arrange(_fitted(machine, guard._condition)), names) for guard in guards]


def _function(names: Mapping[str, str], tests: list[str], body: list[str]) -> dict[str, str]:
    """Fill in what a function with these tests needs around its statements."""
    code = " ".join(tests)
    mentioned = set(re.findall(r"\w+", code))
    body[:0] = [f"(void){name};" for name in names.values() if name not in mentioned]
    if "&ok" in code:
        body.insert(0, "bool ok = true;")
    helpers = ""
    for name, definition in reversed(_HELPERS.items()):
        if f"ss_{name}(" in code + helpers:
            helpers = f"static int64_t ss_{name}{definition}\n\n{helpers}"
    return {
        "helpers": helpers,
        "parameters": ", ".join(f"int64_t {name}" for name in names.values()) or "void",
        "body": "\n".join("    " + line for line in body),
    }


def _is_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not _RESERVED.fullmatch(name)


def _fitted(machine: Reasoner, condition: Condition) -> Condition:
    """Settle the likes of `n <= 2**70`, which cannot be computed but holds for every argument."""

    def fitted(relation: Relation) -> Condition:
        too_wide = abs(relation.poly.constant) >= _INT64[1]
        return machine.reduced(relation) if too_wide and defined(relation) is TRUE else relation

    return map_relations(condition, fitted)


def _expression(node: Tree, names: Mapping[str, str]) -> str:
    op = node.op
    match op:
        case "name":
            return names[node.value]
        case "bool":
            return "true" if node.value else "false"
        case "int":
            if node.value == _INT64[0]:
                return "INT64_MIN"
            return str(node.value) if abs(node.value) <= _INT64[1] else "ss_fail(&ok)"
        case "+":
            text = _expression(node.args[0], names)
            for term in node.args[1:]:
                helper, term = ("sub", term.args[0]) if term.op == "neg" else ("add", term)
                text = f"ss_{helper}(&ok, {text}, {_expression(term, names)})"
            return text
    first, *others = args = [_expression(arg, names) for arg in node.args]
    match op:
        case "neg":
            return f"ss_sub(&ok, 0, {first})"
        case "abs" | "next_power_of_2":
            return f"ss_{op}(&ok, {first})"
        case "&" | "|" | "^":  # `int64_t` is two's complement, so these are Python's
            return f"({f' {op} '.join(args)})"
        case "if":
            return f"(({first}) ? {others[0]} : {others[1]})"
        case "and" | "or":
            return (" && " if op == "and" else " || ").join(f"({arg})" for arg in args)
        case "min" | "max" | "*" | "**" | "//" | "%" | "<<" | ">>":
            opening = f"ss_{_CHECKED[op]}(&ok, " if op in _CHECKED else f"ss_{op}("
            for other in others:
                first = f"{opening}{first}, {other})"
            return first
    return f"{first} {op} {others[0]}"


def _string(text: str) -> str:
    """Write a literal. Escaping `?` keeps trigraphs out; C99 promises only 4,095 characters."""
    plain = frozenset(range(32, 127)) - set(b'"\\?')
    data = (text if len(text) <= 1000 else f"{text[:700]} ... {text[-295:]}").encode(
        errors="replace"
    )
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in data) + '"'
