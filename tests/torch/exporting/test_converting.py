"""`int()` and `float()` of a size stay symbolic, and no size is frozen in silence."""

import builtins
import math
import numbers
import random
import warnings
from queue import SimpleQueue

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim
from torch.fx.experimental.sym_node import SymNode

from symshape.torch import ExportError, decompose, export, export_all

from ..checking import Function, assert_agrees, export_rows, matrices, reloaded, rows
from ..deploying.outcomes import refused_rows
from ..deploying.test_runtimes import in_onnxruntime

EVERY = matrices(range(1, 61))


def of_size(function):
    return lambda x: x * 0 + function(x.shape[0])


def halved(n):
    return int(n / 2)


def as_in_eager_mode(n):
    half, ratio = int(n / 2), float(n)
    answers = [
        isinstance(half, int),
        isinstance(half + 1, numbers.Integral),
        isinstance(half, float),
        isinstance(ratio, float),
        type(half) is int,
        type(ratio) is float,
        type(len(NUMBERS)) is int,
        {int: True}.get(builtins.int),
        torch.ones(1, dtype=int).dtype is torch.int64,
        int("11", base=2) == int(3.9) == int.from_bytes(*[b"\3", "big"]),
    ]
    return half + sum(100 << at for at, answer in enumerate(answers) if answer)


NUMBERS = {
    "a size": lambda n: int(n),
    "a quotient": lambda n: int(n / 3),
    "a quotient of either sign": lambda n: int((n - 20) / 3),
    "a negative divisor": lambda n: int(n / -4),
    "a product that rounds": lambda n: int(n * 0.7),
    "products that do not associate": lambda n: int(n / 7 * 0.7 * 10) + int(n * 0.7 * 10 * (1 / 7)),
    "a root": lambda n: int(n**0.5),
    "a float": lambda n: int(float(n) / 1.5 - 9.5),
    "a ceiling": lambda n: int(math.ceil(n / 4)),  # noqa: RUF046
    "in a helper": lambda n: halved(halved(n) + 7),
    "in a comprehension": lambda n: sum([int(n / k) for k in (2, 5)]),
    "through map": lambda n: sum(map(int, (n / 2, n, 2.5))),
    "rounded to tens": lambda n: round(int(n * 5 / 2) - 70, -1) + round(25 * n, -2) + round(n, 1),
    "a floor that is exact": lambda n: int(float(n - 20) // 1.5 + n * 0.7 // 3),
    "a quotient and a remainder": lambda n: math.prod(divmod(n - 9, 4)) + divmod(50, n)[1] + ~n,
    "a scalar to NumPy": lambda n: 1 + np.isscalar(int(n / 2)),
    "a long loop that is left": lambda n: next(i for i in range(n, n + 10**12)),
    "beside other uses of the name": as_in_eager_mode,
}


@pytest.mark.parametrize("name", NUMBERS)
def test_a_conversion_has_pythons_value_at_every_size(name):
    function = of_size(NUMBERS[name])
    program = export_rows(function, 1, 60, 21)
    assert_agrees(program, function, EVERY)
    assert_agrees(reloaded(program).run_decompositions(), function, EVERY)


@pytest.mark.parametrize("seed", range(6))
def test_random_float_arithmetic_rounds_as_in_python(seed):
    choice = random.Random(seed).choice
    steps = [(choice("+-**/"), choice([0.1, 0.3, 0.7, 1 / 3, 1.5, 3, 7, 10])) for _ in range(24)]

    def function(x):
        results = []
        for start in range(0, len(steps), 4):
            v = x.shape[0]
            for op, k in steps[start : start + 4]:
                v = v + k if op == "+" else k - v if op == "-" else v * k if op == "*" else v / k
            results.append(x * 0 + int(v))
        return results

    assert_agrees(reloaded(export_rows(function, 1, 60, 21)), function, EVERY)


@pytest.mark.parametrize(
    "dims",
    [
        (Dim.DYNAMIC, Dim.DYNAMIC),
        (Dim.AUTO, Dim.AUTO),
        (Dim("h", min=2, max=90), Dim("w", min=2, max=90)),
    ],
)
def test_a_converted_size_may_be_a_shape(dims):
    module = Function(lambda x: F.interpolate(x, (int(x.shape[2] / 2), int(x.shape[3] * 0.8))))
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        program = export(
            module, (torch.randn(1, 2, 20, 28),), dynamic_shapes=((None, None, *dims),)
        )
    inputs = [(torch.randn(1, 2, h, w),) for h in (8, 21, 90) for w in (9, 28, 90)]
    assert_agrees(reloaded(program), module, inputs)


@pytest.mark.parametrize("strict", [False, True])
def test_a_branch_is_not_proved_by_regrouping_floats(strict):
    def function(x):
        n = x.shape[0]
        return x + 1 if math.trunc(n * 0.7 * 10) == 7 * n else x

    with pytest.raises(ExportError) as refusal:
        export_rows(function, 2, 60, 21, strict=strict)
    n = refusal.value.failing_at["n"]
    assert math.trunc(n * 0.7 * 10) != 7 * n


@pytest.mark.parametrize(
    ("number", "lost"),
    [
        (lambda n: int(n * 0.75 + 0.5) + int((n - 20) / 3) + int(n**0.5), []),
        (lambda n: int(n * 0.7), list(range(90, 181, 10))),
    ],
)
def test_onnx_refuses_the_sizes_that_its_floats_would_get_wrong(number, lost):
    function = of_size(number)
    program = export_rows(function, 1, 200, 21)
    assert_agrees(program, function, matrices([1, 90, 170, 200]))
    for each in (program, decompose(reloaded(program))):
        found = refused_rows(in_onnxruntime(each), function, range(1, 201))
        assert found == lost


def test_onnx_is_never_wrong_on_other_roundings():
    function = of_size(lambda n: math.ceil(n * 1.1) + round(n * 0.35) + math.floor(n / 0.7))
    program = export_rows(function, 1, 200, 21)
    found = refused_rows(in_onnxruntime(program), function, range(1, 201))
    assert 0 < len(found) <= 20


LOOPS = {
    "one round": (lambda n: sum(i + 1 for i in range(0, n, n)), 1),
    "from a size": (lambda n: sum([i * i for i in range(n, n + 3)]), 1),
    "downwards": (lambda n: sum(i for i in range(3 * n, 0, -n)), 1),
    "no round": (lambda n: sum(i for i in range(n, 0, 2)), 1),
    "in chunks": (lambda n: sum(i + n for i in range(0, n, 16)), 4),
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_fixes_only_the_number_of_its_rounds(name):
    number, count = LOOPS[name]
    function, shapes = of_size(number), ({0: Dim("n", min=1, max=60)},)
    programs = export_all(Function(function), (rows(21),), dynamic_shapes=shapes)
    assert len(programs) == count
    assert_agrees(programs, function, EVERY)


def or_zero(function):
    def attempt(n):
        try:
            return function(n)
        except TypeError:
            return 0

    return attempt


PLAIN = {
    "a quotient that would round up": lambda n: n // 0.1,
    "a quotient by a size's fraction": lambda n: 7 // (n / 10) + float(n) // 0.2,
    "a remainder that is not whole": lambda n: 1 if int(n % 2.5) == n % 2.5 else 2,
    "a fractional part": lambda n: (1 if n / 4 % 1 == 0 else 2) + (3 if 4.5 % n == 0.5 else 5),
    "text of a sum": lambda n: {"3": 5}.get(str(int(n / 2) + 1), 0),
    "a key, in a try": or_zero(lambda n: TABLE[int(n / 2)]),
    "a format, in a try": or_zero(lambda n: f"{int(n / 2):02d}".count("1")),
}


@pytest.mark.parametrize("name", PLAIN)
def test_what_needs_a_plain_number_gets_it(name):
    function, shapes = of_size(PLAIN[name]), ({0: Dim("n", min=1, max=5)},)
    programs = export_all(Function(function), (rows(4),), dynamic_shapes=shapes)
    assert_agrees(programs, function, matrices(range(1, 6)))


def test_a_strict_export_rounds_to_tens():
    function = of_size(lambda n: round(n, -1))
    assert_agrees(export_rows(function, 1, 60, 21, strict=True), function, EVERY)


def test_a_number_from_data():
    def function(x):
        return x + int((x > 0).sum().item() / 2)

    assert_agrees(export_rows(function, 1, 60, 21), function, EVERY)


def test_the_branches_of_a_cond_may_convert_too():
    def function(x):
        y = x + halved(x.shape[0])
        return torch.cond(x.sum() > 0, lambda y: y + halved(y.shape[0]), lambda y: y - 1, (y,))

    def eager(x):
        return x + 2 * halved(len(x)) if x.sum() > 0 else x + halved(len(x)) - 1

    assert_agrees(export_rows(function, 2, 60, 21), eager, EVERY[1:])


TO_INT, TABLE = int, {k: k * k for k in range(200)}
# Each has a way to freeze a size, words of the advice, and what those words say to write.
FREEZING = {
    "len": (lambda x: x + len(x), "`x.shape[0]`", of_size(lambda n: n)),
    "range": (
        lambda x: x + sum(range(int(x.shape[0] / 2))),
        "`torch.arange(n)`",
        lambda x: x + torch.arange(int(x.shape[0] / 2)).sum(),
    ),
    "sqrt": (of_size(lambda n: math.sqrt(n)), "`n**0.5`", of_size(lambda n: n**0.5)),
    "log": (
        of_size(lambda n: math.log(n)),
        "`torch.scalar_tensor(n, dtype=torch.float64).log()`",
        of_size(lambda n: torch.scalar_tensor(n, dtype=torch.float64).log()),
    ),
    "numpy": (
        lambda x: x + np.full(x.shape, 1).size,
        "`math.prod`",
        lambda x: x + math.prod(x.shape),
    ),
    "an alias": (
        of_size(lambda n: TO_INT(n / 2)),
        "`torch.sym_int(v)`",
        of_size(lambda n: torch.sym_int(n / 2)),
    ),
    "a key": (of_size(lambda n: TABLE[int(n / 2)]), "a key", None),
    "text": (of_size(lambda n: f"{int(n / 2)}".count("1")), "text", None),
}


@pytest.mark.parametrize("name", FREEZING)
def test_a_refusal_names_a_rewrite_that_works(name):
    function, advice, rewritten = FREEZING[name]
    with pytest.raises(ExportError, match="plain number") as refusal:
        export_rows(function, 2, 200, 21)
    assert advice in str(refusal.value)
    assert (refusal.value.origin, refusal.value.source.file) == ("user", __file__)
    if rewritten:
        assert_agrees(export_rows(rewritten, 1, 60, 21), rewritten, EVERY)


@pytest.mark.parametrize("dim", [Dim.DYNAMIC, Dim.AUTO])
@pytest.mark.parametrize("name", FREEZING)
def test_a_size_with_no_range_is_not_frozen_in_silence(name, dim):
    function, advice, _ = FREEZING[name]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            program = export(Function(function), (rows(21),), dynamic_shapes=({0: dim},))
        except ExportError as error:
            told = str(error)
        else:
            told = "\n".join(str(each.message) for each in caught)
            assert_agrees(program, function, matrices([21]))
    assert f"{__file__}:" in told and advice in told


def test_a_model_that_converts_no_size_is_traced_once():
    calls = SimpleQueue()  # a list would be put back between traces
    export_rows(lambda x: calls.put(int(x.shape[1] / 2)) or x, 2, 60, 21)
    assert [calls.get() for _ in range(calls.qsize())] == [2]


def test_everything_is_restored():
    def state():
        return halved.__code__, *(
            dict(vars(each)) for each in (torch.SymInt, torch.SymFloat, SymNode)
        )

    before, closures = state(), SimpleQueue()
    export_rows(lambda x: closures.put(lambda v: int(v)) or x + halved(x.shape[0]), 2, 60, 21)
    assert state() == before
    assert [closures.get()(2.5) for _ in range(closures.qsize())] == [2, 2]
