"""The playground's fields, as they are typed and as old links hold them."""

import pytest

from symshape import ParseError, answer
from symshape.errors import InvalidError
from symshape.notation import arguments
from symshape.notation.form import query_of_form

KERNELS = """
@triton.jit
def first(x):
    pass

@triton.jit
def last(x, MODE: tl.constexpr):
    if MODE == "N":
        tl.store(x + 1, 0)
"""


def read(field, text):
    return query_of_form({field: text})[field]


@pytest.mark.parametrize(
    ("text", "declared"),
    [
        ("n", {"n": {"min": 0}}),
        ("n=1..", {"n": {"min": 1}}),
        ("m, n = -3 .. +64", {name: {"min": -3, "max": 64} for name in "mn"}),
        ("x=..", {"x": {}}),
        ("x=..5@2", {"x": {"max": 5, "hint": 2}}),
        ("k>=2", {"k": {"min": 2}}),
        ("k=007", {"k": {"min": 7, "max": 7}}),
        ("é_1@8", {"é_1": {"min": 0, "hint": 8}}),
    ],
)
def test_a_declaration_is_read_as_the_command_reads_it(text, declared):
    assert read("symbols", text) == arguments.symbols([text]) == declared


@pytest.mark.parametrize("text", ["n=", "n=1.5", "n<4", "1n", "n=1..m", "n,n", "n=1...4"])
def test_a_bad_declaration_is_refused_as_the_command_refuses_it(text):
    with pytest.raises(InvalidError):
        arguments.symbols([text])
    with pytest.raises(ParseError, match=r"^symbols: "):
        read("symbols", text)


@pytest.mark.parametrize("between", [" ", "; ", ", "])
def test_several_declarations(between):
    several = ["a=1..", "b, c=..", "d=2..4", "e"]
    assert read("symbols", between.join(several)) == arguments.symbols(several)


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("[]", []),
        ("()", []),
        ("n", ["n"]),
        ("(n, d)", ["n", "d"]),
        ("[n, max(1, d),]", ["n", "max(1, d)"]),
        ("(n + 1)*(d + 1)", ["(n + 1)*(d + 1)"]),
        ("(n), (d)", ["(n)", "(d)"]),
        ("n,,d", ["n", "", "d"]),
    ],
)
def test_lists(text, items):
    assert read("sizes", text) == arguments.view(f"{text}:")["sizes"] == items


def test_a_triton_kernels_arguments():
    text = "x = (M, N) : (ld, 1)\n\ni = n : 1 : 2; values 0..M - 1; unique; dtype int32\nn = 2*n,\n"
    given = read("args", text + "B = 64\nf = 1.0\nE = True\nA = 'a:b'")
    promises = {"min": "0", "max": "M - 1", "unique": True}
    assert isinstance(given.pop("f"), float)
    assert given == {
        "x": {"sizes": ["M", "N"], "strides": ["ld", "1"], "offset": "0"},
        "i": {
            "sizes": ["n"],
            "strides": ["1"],
            "offset": "2",
            "dtype": "int32",
            "values": promises,
        },
        "n": "2*n",
        "B": 64,
        "E": True,
        "A": "'a:b'",
    }
    assert read("args", "i = n : 1; sorted")["i"]["values"]["sorted"]
    for bad in ("n", "n = 1\nn = 2", "x = n : 1; shuffled"):
        with pytest.raises(ParseError, match=r"^args\[\d\]: "):
            read("args", bad)


def test_the_last_kernel_is_launched_and_text_in_quotes_is_no_symbol():
    form = {"op": "triton", "source": KERNELS, "kernel": " ", "grid": "1", "symbols": "N"}
    query = query_of_form({**form, "args": "x = 1 : 1\nMODE = 'N'"})
    assert (query["kernel"], answer(query)["in_bounds"]["verdict"]) == ("last", "refuted")
