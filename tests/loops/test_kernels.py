import pytest
from hypothesis import given

import symshape
from symshape import ShapeEnv, check_kernel, parse_kernel
from symshape.ir import Buf, For, Kernel, Store, Var, walk
from tests.loop_nests import random_nest
from tests.strategies import seeded

EVERYTHING = """\
def everything(
    n: int,
    ld: int,
    alpha: "float16",
    A: 'float32[n, 4](strides=[ld, 1], initializer=1.5)',
    Q: 'quint8[n](qscale=0.25, qzero=3)',
    V: 'int32x4[()]',
):
    assert n >= 0
    assert ld >= 4
    for b in prange(n, axis="blockIdx.x"):
        S = allocate(float32[4](memory="shared"))
        for t in prange(3, -1, -1, axis="threadIdx.x", dtype=int32):
            x: float64 = -(alpha + 1)**2 / exp(A[b, t]) if t > 0 and not b == 1 else float16("inf")
            S[t] = select(x <= 0, pow(x, 2), min(x, -1.0))
            barrier()
            if (t & 1 | b << 2) ^ ~n:
                atomic_add(A[b, 0], S[(t + 1) % 4])
            else:
                reduce_max(A[b, 1], cast(cast(Q[b], int32), float32))
        free(S)
    V[()] += broadcast(bitcast(A[0, 0], int32), 4)
"""


def structure(kernel):
    return [(type(node), getattr(node, "dtype", None)) for node in walk(kernel.body)]


def test_every_construct_round_trips():
    assert str(parse_kernel(EVERYTHING)) == EVERYTHING


@given(seeded(random_nest))
def test_printing_and_parsing_round_trip(source):
    first = parse_kernel(source)
    second = parse_kernel(str(first))
    assert (str(first), structure(first)) == (str(second), structure(second))


def test_any_name_prints_as_a_plain_one():
    n = ShapeEnv().size("L['x'].size()[0]")
    i, buf = Var("import os"), Buf("a\nb", [n])
    again = parse_kernel(str(Kernel(For(i, 0, n, Store(buf, i, 1)), name="class")))
    assert check_kernel(again, parallel=list(check_kernel(again).parallel)).verdict == "proved"


def test_a_function_is_read_and_never_called():
    def shift(A: "float32[N]"):  # noqa: F821
        for i in range(len(A)):
            A[i + 1] = 0

    (finding,) = check_kernel(parse_kernel(shift)).accesses
    assert finding.node.position[:2] == (__file__, shift.__code__.co_firstlineno + 2)
    assert str(finding) == "refuted: at N=1, A[1] is out of bounds in iteration i=0"


@pytest.mark.parametrize(
    ("line", "kind", "message"),
    [
        ("while n: pass", "unsupported", "2:3: `while` is not supported"),
        ("A[0:2] = 1", "unsupported", "2:5: this slice expression"),
        ("print(n)", "unsupported", "2:3: this call of `print`"),
        ("for x in A: pass", "unsupported", "2:3: a loop other than"),
        ("A[0] = B[0]", "invalid", "2:10: this is not a buffer|2:10: `B` is not"),
        ("A[0, 0] = 1", "invalid", "2:3: `A` has rank 1"),
        ("A[0] = (1", "syntax", "2:10: '\\(' was never closed"),
        ("A[0] = " + "-" * 200 + "n", "limit", "nest more than 150"),
        ("A[0] = " + "(" * 5000, "limit", "too many"),
        ("pass\n" + "#" * 1_000_000, "limit", "more than 1,000,000 characters"),
        (
            "\n  ".join(f"{' ' * k}for i{k} in range(n):" for k in range(65)) + " pass",
            "limit",
            "64",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_what_cannot_be_read_is_named_with_its_place(line, kind, message):
    with pytest.raises(symshape.SymshapeError, match=message) as error:
        parse_kernel(f'def kernel(A: "float32[n]"):\n  {line}')
    assert error.value.kind == kind
