"""Only the calls of a name are redirected."""

import pytest

from symshape.torch.exporting.calls import redirections


def result(source, **namespace):
    namespace["other"] = lambda *args, **options: "other"
    exec(f"def function(x):\n    return {source}", namespace)
    for function, code in list(
        redirections([namespace["function"]], {"int": "other", "range": "other"})
    ):
        function.__code__ = code
    return namespace["function"](2.5)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("int(x)", "other"),
        ("int(*[x])", "other"),
        ("int('7', base=8)", "other"),
        ("int(\n x if x else 0\n).upper()", "OTHER"),
        ("[(lambda: int(v))() for v in [x]]", ["other"]),
        ("list(map(int, [x]))", ["other"]),
        ("(int(x), int, isinstance(1, int))", ("other", int, True)),
        ("int.from_bytes(*[b'a', 'big'])", 97),
        ("int.__name__.upper()", "INT"),
        ("(int if x else float)(x)", 2),
        ("{int: abs}[int](x)", 2.5),
        ("list(map(int.bit_length, [4]))", [3]),
        ("(map, int)[1]", int),
        ("[v for v in range(0, 2)]", list("other")),
        ("[v for v in range(2)]", [0, 1]),
        ("[v for v in range(0, 2)[1:]]", [1]),
        ("range(0, 2)", range(2)),
        ("list(map(isinstance, [1], [int]))", [True]),
    ],
)
def test_a_use_of_the_name(source, expected):
    assert result(source) == expected


def test_a_modules_own_function_of_that_name_is_left_alone():
    assert result("int(x)", int=str) == "2.5"
