"""Random expressions as SymPy, with the values that Python's integers give them."""

import random
import subprocess
from functools import cache

import sympy

from symshape import LimitError, ShapeEnv, SymBool, SymInt, UnsupportedError
from symshape.syntax.arrange import arrange
from tests.oracles import value
from tests.strategies import NAMES, random_condition, random_integer

SYMBOLS = sympy.symbols(NAMES, integer=True)
BIG = 2**55 + 1
_CHOSEN = [
    *("a // b", "a % b", "3*(a // 8) - a % -7", "-(a % 3)*(b // -2)", "c*(a // b)**2"),
    *("min(a, b, c)", "max(a, b) % 5", "abs(a - b) + 1", "abs(a)", "a if b > c else -c"),
    *("1 << c", "a << c", "a >> c", "a & b", "(a | b) - 1", "2*(a ^ b)", "next_power_of_2(a)"),
    *("a**2", "b - 3*a**2", "a*a % 7", "a*a > b", "(1 if a > b else 2) if c > 0 else a"),
    *("b == 0 or a % b == 0", "c != 0 and a // c > 1", "a if (a if b > 0 else c) > 1 else b"),
]
_POINTS = [(-7, 2, 3), (7, -2, 0), (-9, -4, 40), (5, 0, 0), (0, 3, -1), (1, 1, 70), (-1, 5, 70)]
_POINTS += [(BIG, 3, 1), (-BIG - 2, 7, 2), (BIG + 2, -BIG, 5), (3**19, 2, 1), (3**50, -(5**30), 2)]
_POINTS += [(BIG + 6, BIG - 9, -3), (-BIG, -BIG - 5, 4), (-3, BIG, 1)]


def _fits(tree, point):
    """Every intermediate value has room to spare in 64 bits, in whatever order it is summed."""
    try:
        fits = abs(tree.evaluate(point)) < 2**61
    except (ZeroDivisionError, ValueError):
        fits = True  # in a branch that is not taken
    return fits and all(_fits(arg, point) for arg in tree.args)


@cache
def cases():
    """Each is a text, its `.expr`, and rows of a point, its value and whether it fits in int64."""
    rng, found = random.Random(14), []
    texts = [random_integer(rng, 2, bits=at % 2) for at in range(50)]
    for text in _CHOSEN + texts + [random_condition(rng, 1, bits=at % 2) for at in range(16)]:
        env, rows = ShapeEnv(), []
        for name in NAMES:
            env.size(name, min=None)
        for values in _POINTS:
            point = dict(zip(NAMES, values, strict=True))
            has_power = text not in _CHOSEN and ("<<" in text or "**" in text)
            is_huge = has_power and max(map(abs, values)) > 100
            if not is_huge and (expected := value(text, point)) is not None:
                rows.append((point, expected))
        if rows:
            try:
                ours = (SymBool if isinstance(rows[0][1], bool) else SymInt)(text, env)
            except (LimitError, UnsupportedError):
                continue
            tree = arrange(ours._form)
            rows = [(tuple(p.values()), int(v), p["a"] < 2**61 and _fits(tree, p)) for p, v in rows]
            found.append((text, ours.expr, rows))
    assert len(found) > 80
    return found


def check_compiled(printer, compiler, preamble, folder):
    """Compile what the printer writes, and run it wherever 64 bits are enough."""
    functions, calls, expected = [], [], []
    for at, (text, expr, rows) in enumerate(cases()):
        functions.append(
            f"int64_t f{at}(int64_t a, int64_t b, int64_t c) {{ return {printer(expr)}; }}"
        )
        for values, result, fits in rows:
            if fits:
                calls.append(f'printf("%lld\\n", (long long)f{at}{values});')
                expected.append((text, values, result))
    source, program = folder / "cases.c", folder / "cases"
    source.write_text("\n".join([preamble, *functions, "int main(void) {", *calls, "}"]))
    subprocess.run([*compiler, source, "-o", program], check=True)
    printed = subprocess.run([program], check=True, capture_output=True).stdout.split()
    got = [(*case[:2], int(line)) for case, line in zip(expected, printed, strict=True)]
    assert got == expected, [(a, b) for a, b in zip(got, expected, strict=True) if a != b]
    assert sum(abs(row[2]) > 2**53 for row in got) > 50
