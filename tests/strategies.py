"""Random expressions as text, so that Python itself says what they mean."""

from math import inf

from hypothesis import strategies as st

from symshape.syntax import normalise
from symshape.syntax.parser import parse
from symshape_solver import Facts, all_of

NAMES = ("a", "b", "c")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


_BIT_FORMS = (
    *("{x} & {y}", "{x} | {y}", "{x} ^ {y}", "~{x}", "({x} ^ {y}) ^ c", "({x} | {y}) & ~b"),
    *("{x} & {k}", "{x} | {d}", "{x} ^ {d}", "{x} & ({x} - 1)", "{x} & -{x}", "4*{x} | {y} % 4"),
    *("2**(({count}))", "{x} << {count}", "{x} >> {count}", "{x} % (1 << {count})"),
    *("{x} & ((1 << {count}) - 1)", "{x} & -(2 << {count})", "{x} ^ (1 << {count})"),
    *("next_power_of_2({x})", "next_power_of_2({x})//{d}", "{y} & (next_power_of_2({x}) - 1)"),
    *("{y} % next_power_of_2({x})", "{x} ^ {x} >> 1"),
)
# They stay small enough for Python to compute. Some can be negative.
_COUNTS = ("{0}", "{0}", "({0} + 1)", "({0} - 1)", "({0} + {1})", "(5 - {0})", "({0} % 3)", "2*{0}")


def random_integer(rng, depth, bits=False):
    """With `bits`, half of the operations are shifts, powers of two and bitwise ones."""
    if depth == 0 or rng.random() < 0.12:
        return rng.choice(NAMES) if rng.random() < 0.75 else f"({rng.randint(-4, 8)})"
    x, y = random_integer(rng, depth - 1, bits), random_integer(rng, rng.randrange(depth), bits)
    k, d = rng.randint(-3, 6), rng.choice((2, 2, 3, 4, 4, 6, 8, -2, -3))
    if bits and rng.random() < 0.5:
        count = rng.choice(_COUNTS).format(*rng.sample(NAMES, 2))
        return f"({rng.choice(_BIT_FORMS).format(x=x, y=y, k=k, d=d, count=count)})"
    forms = (
        *("{x} + {y}", "{x} - {y}", "{x}*{y}", "{k}*{x} + {y}", "{x} + {k}", "-{x}"),
        *("{x}//{d}", "({x} + {k})//{d}", "{x} % {d}", "{x}//{y}", "{x} % {y}"),
        *("({x}*{y} + c)//{y}", "({k}*{x})//({d}*{y})", "{x}//{d}*{d}", "{y}**2"),
        *("max({x}, {y})", "min({x}, {y}, {k})", "abs({x})", "{x} if {test} else {y}"),
    )
    form = rng.choice(forms)
    test = random_condition(rng, depth - 1, bits) if "test" in form else None
    return f"({form.format(x=x, y=y, k=k, d=d, test=test)})"


def random_condition(rng, depth, bits=False):
    if depth == 0 or rng.random() < 0.7:
        left = random_integer(rng, depth, bits)
        right = random_integer(rng, rng.randint(0, depth), bits)
        return f"{left} {rng.choice(COMPARISONS)} {right}"
    p, q = random_condition(rng, depth - 1, bits), random_condition(rng, depth - 1, bits)
    return rng.choice((f"({p} and {q})", f"({p} or {q})", f"({p} or {q})", f"(not {p})"))


def random_symbols(rng, *, finite=False):
    symbols = {}
    for name in NAMES:
        low = rng.choice((-4, -1, 0, 0, 1, 1, 2, 3))
        spec = {"min": low, "max": low + rng.randint(1, 7), "hint": low + rng.randint(0, 5)}
        optional = ("hint",) if finite else ("min", "max", "max", "hint")
        dropped = {key for key in optional if rng.random() < 0.3}
        symbols[name] = {key: value for key, value in spec.items() if key not in dropped}
    return symbols


def seeded(build):
    """Hypothesis draws the seed. Its own draws would favour the most trivial expressions."""
    return st.randoms(use_true_random=True).map(build)


def integers(depth=3, bits=False):
    return seeded(lambda rng: random_integer(rng, depth, bits))


def conditions(depth=2, bits=False):
    return seeded(lambda rng: random_condition(rng, depth, bits))


def random_setting(rng, *, finite=False, most=2, bits=False):
    """The `symbols` and `assume` of a query."""
    return {
        "symbols": random_symbols(rng, finite=finite),
        "assume": [random_condition(rng, 1, bits) for _ in range(rng.randint(0, most))],
    }


def settings_of(**options):
    return seeded(lambda rng: random_setting(rng, **options))


def a_point():
    return st.fixed_dictionaries({name: st.integers(-9, 9) for name in NAMES})


def poly(text):
    return normalise.integer(parse(text, NAMES))[0]


def condition(text):
    """True where the text is defined and true."""
    return all_of(normalise.condition(parse(text, NAMES))[::-1])


def facts(setting):
    symbols = setting["symbols"]
    ranges = {name: (s.get("min", -inf), s.get("max", inf)) for name, s in symbols.items()}
    hints = {name: s["hint"] for name, s in symbols.items() if "hint" in s}
    return Facts(ranges, hints).assuming(map(condition, setting["assume"]))
