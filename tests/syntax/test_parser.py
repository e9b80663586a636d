import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symshape import InvalidError, LimitError, ParseError, SymshapeError, UnsupportedError
from symshape.syntax.parser import parse
from symshape.syntax.printer import show, to_python
from symshape_solver import Point
from tests.oracles import points, value
from tests.strategies import COMPARISONS, NAMES, a_point, conditions, integers, poly, seeded

BOX = list(points({name: {"min": -3, "max": 3} for name in NAMES}))[::5]


def evaluated(tree, point):
    try:
        return tree.evaluate(point)
    except (ZeroDivisionError, InvalidError):
        return None


def without_brackets(rng):
    def operand():
        return rng.choice(("", "", "-", "+", "- -")) + rng.choice((*NAMES, "2", "3", "a**2"))

    text = rng.choice(("", "not ")) + operand()
    for _ in range(rng.randint(1, 6)):
        op = rng.choice(
            ("+", "-", "*", "//", "%", "and", "or not", "or", "if b else", *COMPARISONS)
        )
        text += f" {op} {operand()}"
    return text


def bits_without_brackets(rng):
    text = rng.choice(NAMES)
    for _ in range(rng.randint(1, 5)):
        op = rng.choice(("+", "-", "*", "%", "&", "|", "^", "<<", ">>", "<", "==", "and"))
        text += f" {op} {rng.choice(('', '', '-', '~'))}{rng.choice((*NAMES, '2', '3'))}"
    return text


@given(seeded(bits_without_brackets) | integers(bits=True))
def test_shifts_and_bitwise_operators_mean_what_they_do_in_python(text):
    tree, printed = parse(text, NAMES), show(poly(text))
    for point in BOX:
        expected = value(text, point)
        assert evaluated(tree, point) == expected
        if expected is not None:
            assert value(to_python(tree), point) == value(printed, point) == expected


@given(seeded(without_brackets) | integers() | conditions())
def test_text_means_what_it_does_in_python(text):
    tree = parse(text, NAMES)
    for point in BOX:
        expected = value(text, point)
        assert evaluated(tree, point) == expected
        assert value(to_python(tree), point) == expected
        if expected is not None:
            assert poly(text).evaluate(Point(point)) == expected


@given(integers(4) | conditions(3))
def test_a_normal_form_prints_as_python_with_its_value(text):
    printed = show(poly(text))
    for point in BOX:
        if value(text, point) is not None:
            assert value(printed, point) == value(text, point)


@pytest.mark.parametrize(
    "text",
    [
        "a % 8",
        "min(a, b)",
        "abs(a)",
        "8*((a + 7)//8)",
        "(a//2 + 1)*(b//2 + 1)",
        "c*(a % b)",
        "a - b",
        "(a//64) % 12",
        "(a % 8)**2",
        "a ^ b ^ c",
        "c*(a | b)",
        "(a % 8) ^ b",
        "a >> b",
        "next_power_of_2(a + 1)",
    ],
)
def test_familiar_forms_print_as_written(text):
    assert sorted(show(poly(text))) == sorted(text)


@pytest.mark.parametrize(
    ("pasted", "meaning"),
    [
        ("Ne(Mod(a*c + b*c, a + b), 0)", "(a*c + b*c) % (a + b) != 0"),
        ("Ne(Mod(10*a, ((b*a)//6)), 0)", "(10*a) % ((b*a)//6) != 0"),
        ("(PythonMod(-a - 1, 8)) <= 0", "(-a - 1) % 8 <= 0"),
        ("FloorDiv((6*a + 18)*(((b*c)//4)) + 5, 14)", "((6*a + 18)*((b*c)//4) + 5)//14"),
        ("Eq(Min(2, a, c), Max(1, (b//2)))", "min(2, a, c) == max(1, b//2)"),
        ("Eq(CeilToInt(IntTrueDiv(a, 2)), 1)", "-(-a//2) == 1"),
        ("TruncToInt(IntTrueDiv(a, 2))", "a//2 if a >= 0 else -(-a//2)"),
        ("FloorToInt(IntTrueDiv(a, b))", "a//b"),
        ("TruncToInt(0.375*ToFloat(a))", "int(0.375*a)"),
        ("~((a > 1) & (b < 2)) | Eq(b, 0)", "not (a > 1 and b < 2) or b == 0"),
        ("Piecewise((a, a > 1), (c, b < 0), (b, True))", "a if a > 1 else c if b < 0 else b"),
        ("ModularIndexing(a + 12*b, 4, 6)", "((a + 12*b)//4) % 6"),
        ("floordiv(a, 4) + mod(a + 1, 3)", "a//4 + (a + 1) % 3"),
        ("floor(floor(a/2 - 1/2)/2) + 1", "((a - 1)//2)//2 + 1"),
        ("ceiling(a/2)", "-(-a//2)"),
        ("CeilDiv(a, b)", "-(-a//b)"),
        ("T.floormod(T.floordiv(a + T.int64(3), T.int64(2)), T.int64(4))", "((a + 3)//2) % 4"),
        ("LShift(a, 2) + RShift(a, b) + PowByNatural(2, c)", "(a << 2) + (a >> b) + (1 << c)"),
        ("BitwiseFn_bitwise_and(a, BitwiseFn_bitwise_xor(b, c))", "a & (b ^ c)"),
        ("T.bitwise_or(T.shift_left(a, 1), T.bitwise_not(b))", "a << 1 | ~b"),
        ("triton.next_power_of_2(triton.cdiv(a, 2))", "next_power_of_2(-(-a//2))"),
        ("((a > 0) ^ (b > 0)) + ((a > 0) & c)", "((a > 0) != (b > 0)) + (a > 0)*(c % 2)"),
        ("T.truncmod(a, b)", "a - b*int(a/b)"),
        (" a\t+\r\n0x10 + 1_000 ", "a + 1016"),
    ],
)
def test_spellings(pasted, meaning):
    tree = parse(pasted, NAMES)
    assert [evaluated(tree, point) for point in BOX] == [value(meaning, point) for point in BOX]


def a_fraction(rng, depth=3):
    if depth == 0:
        return rng.choice((*NAMES, "2", "3", "0.5", "1.25"))
    x, y = a_fraction(rng, depth - 1), a_fraction(rng, rng.randrange(depth))
    forms = (f"{x}/{y}", f"{x} + {y}", f"{x} - {y}", f"{x}*{y}", f"{x}//{y}", f"{x} % {y}")
    return f"({rng.choice((*forms, f'max({x}, {y})', f'abs({x})', f'{x}**-1'))})"


@given(st.sampled_from(("floor", "ceil", "trunc")), seeded(a_fraction), a_point())
def test_fractions_under_a_rounding_function_are_exact(rounding, text, point):
    exact = text
    for literal, name in (("0.5", "half"), ("1.25", "more"), ("2", "two"), ("3", "three")):
        exact = exact.replace(literal, name)
    numbers = {**point, "half": 0.5, "more": 1.25, "two": 2, "three": 3}
    exact = exact.replace("(", "(one*")  # `//` on fractions gives an int
    result = value(exact, {name: Fraction(x) for name, x in {**numbers, "one": 1}.items()})
    if not isinstance(result, float):
        expected = None if result is None else getattr(math, rounding)(result)
        assert evaluated(parse(f"{rounding}({text})", NAMES), point) == expected


@pytest.mark.parametrize(
    ("text", "error", "column", "words"),
    [
        ("a + * 2", ParseError, 5, "not `*`"),
        ("a >", ParseError, 4, "nothing follows"),
        ("", ParseError, 1, "nothing follows"),
        ("a = 3", ParseError, 3, "write `==`"),
        ("2*(a + (b c))", ParseError, 11, "expected an operator"),
        ("a + (b", ParseError, 5, "never closed"),
        ("a + b)", ParseError, 6, "no bracket is open"),
        ("a if b", ParseError, 7, "`else`"),
        ("1 + 007", ParseError, 5, "not a number"),
        ("a ≥ 2", ParseError, 3, "not `≥`"),
        ("__import__('os')", ParseError, 12, "not `'`"),
        ("a < 1 + (2*bb)", InvalidError, 12, "`bb` is not a declared symbol (did you mean `b`?)"),
        ("a.__class__", InvalidError, 1, "not a declared symbol"),
        ("1 + Mod(a)", InvalidError, 5, "takes 2 arguments, not 1"),
        ("a + sqrt(b)", UnsupportedError, 5, "`sqrt` is not modelled"),
        ("1 + a/2", UnsupportedError, 6, "use `//`"),
        ("floor(0.29*a)", UnsupportedError, 7, "cannot hold 0.29"),
        ("1 + And(a, 3)", UnsupportedError, 5, "take conditions"),
        ("a << 0.5", UnsupportedError, 6, "makes a fraction"),
        ("(a, b)", UnsupportedError, 3, "tuple"),
        ("(" * 101 + "a" + ")" * 101, LimitError, 1, "more than 100 deep"),
    ],
)
def test_an_error_points_at_its_column(text, error, column, words):
    with pytest.raises(error) as raised:
        parse(text, NAMES)
    message, _, caret = str(raised.value).split("\n")
    assert message.startswith(f"column {column}: ")
    assert words in message
    assert caret == " " * (column + 1) + "^"


@given(st.lists(st.sampled_from([*"ab(),.+-*/%<=>&|~ 019e", "if", "else", "not", "Max", "floor"])))
def test_any_text_parses_or_gets_one_of_our_errors(pieces):
    try:
        assert parse("".join(pieces), NAMES).size >= 1
    except SymshapeError as error:
        assert str(error).startswith("column ")
