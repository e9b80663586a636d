"""Buffers as views: which of them alias, and what each front end makes of that."""

import re
from copy import deepcopy
from itertools import product
from random import Random

import numpy as np
import pytest

from symshape import ShapeEnv, SymbolicShapeMeta, SymTensor, answer, check_kernel, parse_kernel
from symshape.analysis import MemDependencyChecker
from symshape.errors import InvalidError, SymshapeError, UnsupportedError
from symshape.ir import Buf, For, Kernel, Store, Var
from symshape.render import dependence_graph, dependence_picture, memory_map


def copying(source, target, size):
    i = Var("i")
    return Kernel(For(i, 0, size, Store(target, i, source[i]), axis="parallel"))


def kernel_of(parameters, *lines):
    return parse_kernel(f"def f({parameters}):\n" + "".join(f"    {line}\n" for line in lines))


def test_a_buffer_takes_a_layout():
    n = ShapeEnv().size("n")
    buf = Buf.from_layout("A", SymbolicShapeMeta([n, 2], [3, 1], n + 1), "arena", "int32")
    assert repr(buf.layout) == repr(SymbolicShapeMeta([n, 2], [3, 1], n + 1))
    assert (buf.storage, str(buf.dtype)) == ("arena", "int32")
    assert str(Buf.from_layout("B", SymTensor.empty(n, dtype="half")).dtype) == "float16"


@pytest.mark.parametrize(
    ("make", "aliases"),
    [
        (lambda x, y: ((x[1:], None), (x[:-1], None)), True),
        (lambda x, y: ((x[1:].meta, None), (x[:-1], None)), True),
        (lambda x, y: ((x[1:], "named"), (x[:-1], None)), True),
        (lambda x, y: ((x[1:], "one"), (x[:-1], "other")), True),
        (lambda x, y: ((x[1:], "one"), (y[:-1], "one")), True),
        (lambda x, y: ((x[1:], None), (y[:-1], "A")), True),
        (lambda x, y: ((x[1:], None), (y[:-1], None)), False),
        (lambda x, y: ((x[1:], "one"), (y[:-1], "other")), False),
        (lambda x, y: ((x[1:], None), (x[:-1].clone(), None)), False),
    ],
)
def test_buffers_alias_by_a_tensor_or_a_name(make, aliases):
    n = ShapeEnv().size("n", min=1)
    first, second = make(SymTensor.empty(n + 1), SymTensor.empty(n + 1))
    kernel = copying(Buf.from_layout("A", *first), Buf.from_layout("B", *second), n)
    for each in (kernel, parse_kernel(str(kernel))):
        report = check_kernel(each)
        assert report.verdict == ("refuted" if aliases else "proved")
        assert ("B does not overlap A" in report.dependences_given) != aliases


def test_views_that_tensors_make_run_as_pytorchs_do():
    """Some of the steps copy at some sizes only, so whether the two alias depends on the sizes."""
    torch = pytest.importorskip("torch")
    steps = [
        lambda x: x.t(),
        lambda x: x[1:],
        lambda x: x[:, ::2],
        lambda x: x.contiguous(),
        lambda x: x.reshape(-1).unsqueeze(0),
    ]
    conditional = 0
    for seed in range(20):
        rng, env = Random(seed), ShapeEnv()
        n, m, ld = env.size("n", min=3), env.size("m", min=3), env.size("ld")
        env.assume(ld >= m)
        chains = [rng.choices(steps, k=rng.randint(0, 2)) for _ in "AB"]

        def viewed(x, chains=chains):
            for chain in chains:
                view = x
                for step in chain:
                    view = step(view)
                yield view

        A, B = map(Buf.from_layout, "AB", viewed(SymTensor.empty_strided((n, m), (ld, 1))))
        i, j = Var("i"), Var("j")
        fill = For(i, 0, A.dims[0], For(j, 0, A.dims[1], Store(A, (i, j), 100 * i + j + 1)))
        kernel = Kernel(fill, buffers=[A, B])
        conditional += " else " in str(kernel)
        for rows, columns, gap in product((3, 4), (3, 4), (0, 1)):
            at = {"n": rows, "m": columns, "ld": columns + gap}
            a, b = viewed(torch.zeros(rows, columns + gap)[:, :columns])
            a.copy_(100 * torch.arange(a.shape[0])[:, None] + torch.arange(a.shape[1]) + 1)
            for each in (kernel, parse_kernel(str(kernel))):
                assert each.run(at)["B"].tolist() == b.tolist(), f"{at}\n{kernel}"
    assert conditional >= 3


def test_a_race_exists_only_where_a_tensor_is_not_copied():
    env = ShapeEnv()
    n, s = env.size("n", min=2), env.size("s", min=1)
    x = SymTensor.empty_strided((n + 1,), (s,))
    kernel = copying(Buf.from_layout("A", x[1:].contiguous()), Buf.from_layout("B", x), n)
    assert check_kernel(kernel).parallel["i"].counterexample.at == {"n": 2, "s": 1}
    with env.assuming(s > 1):
        assert check_kernel(kernel).verdict == "proved"


def test_two_storages_over_the_same_bytes_alias():
    torch = pytest.importorskip("torch")
    array = np.zeros(12, np.float32)

    def over(name, start):
        return Buf.from_layout(name, torch.from_numpy(array[start : start + 4]))

    kernel = copying(over("A", 2), over("B", 0), 4)
    for each in (kernel, deepcopy(kernel), parse_kernel(str(kernel))):
        assert [(d.kind, d.distance) for d in check_kernel(each).dependences] == [("anti", 2)]
    assert check_kernel(copying(over("A", 4), over("B", 0), 4)).verdict == "proved"
    askew = torch.frombuffer(array, dtype=torch.float32, offset=2, count=4)
    with pytest.raises(UnsupportedError, match="middle of an element"):
        copying(over("A", 0), Buf.from_layout("B", askew), 4)


def test_a_write_through_one_view_changes_a_load_through_another():
    parameters = 'I: "int64[1](storage=s)", J: "int64[1](storage={})", A: "float32[4]"'
    lines = "if 0 <= I[0] < 4:", "    J[0] = 4", "    A[I[0]] = 0"
    assert check_kernel(kernel_of(parameters.format("t"), *lines)).in_bounds == "proved"
    assert check_kernel(kernel_of(parameters.format("s"), *lines)).in_bounds == "refuted"


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_loads_through_two_views_are_equal_only_as_one_dtype(dtype):
    """An int8 of -1 passes the test, and is 255 as a uint8."""
    parameters = f'I: "{dtype}[2](storage=s)", J: "uint8[1](storage=s, offset=1)", A: "float32[4]"'
    report = check_kernel(kernel_of(parameters, "if I[1] < 4:", "    A[J[0]] = 0"))
    assert (report.in_bounds == "proved") == (dtype == "uint8")


def test_a_view_of_another_dtype_reads_the_same_bits():
    kernel = kernel_of('F: "float32[2]", I: "int32[2](storage=F)"', "I[0] += 1 << 23")
    result = kernel.run(F=[1.5, -2.0])
    assert result["F"].tolist() == [3.0, -2.0]
    assert result["I"].tolist() == result["F"].view(np.int32).tolist()


def test_an_allocated_storage_lasts_while_a_view_of_it_does():
    first, second = (
        "S = allocate(int64[2](storage=t))",
        "T = allocate(int64[1](storage=t, offset=1))",
    )
    for between, verdict in (((second, "free(S)"), "proved"), (("free(S)", second), "refuted")):
        kernel = kernel_of('A: "int64[1]"', first, "S[1] = 7", *between, "A[0] = T[0]")
        assert check_kernel(kernel).verdict == verdict
        assert kernel.run()["A"].tolist() == [7 if verdict == "proved" else 0]
        checker, statements = MemDependencyChecker(kernel), kernel.body.stmts
        assert checker.depends_directly(statements[-1], statements[1]) == (verdict == "proved")


@pytest.mark.parametrize(("storage", "verdict"), [("own", "proved"), ("A", "refuted")])
def test_a_view_in_a_loop_is_private_unless_its_storage_is_from_outside(storage, verdict):
    views = (f"    {name} = allocate(int64[1](storage={storage}))" for name in "ST")
    lines = "for i in prange(n):", *views, "    S[0] = i", "    B[i] = T[0]"
    report = check_kernel(kernel_of('A: "int64[1]", B: "int64[n]"', *lines))
    assert (report.verdict, report.initialised[0].verdict) == (verdict, "proved")
    assert ("S does not overlap B" in report.dependences_given) == (storage == "A")


def test_an_input_feeds_only_the_views_that_it_overlaps():
    n = ShapeEnv().size("n", min=1)
    x = SymTensor.empty(3 * n)
    low, high, whole = map(Buf.from_layout, ("low", "high", "whole"), (x[:n], x[n : 2 * n], x))
    out = Buf("out", [n])
    checker = MemDependencyChecker(copying(whole, out, n), [low, high], [out])
    assert checker.depends_indirectly(out, low) and not checker.depends_indirectly(out, high)


def test_a_printed_storage_does_not_take_another_buffers_name():
    x = SymTensor.empty(5)
    A, B, other = Buf.from_layout("A", x[1:]), Buf.from_layout("B", x), Buf("storage", [4])
    kernel = Kernel(copying(other, A, 4).body, buffers=[B])
    assert check_kernel(parse_kernel(str(kernel))).verdict == "proved"


def test_the_pictures_show_aliasing():
    kernel = kernel_of(
        'A: "float32[n]", B: "float32[n](storage=A, offset=1)"',
        "for i in range(n):",
        "    B[i] = A[i]",
    )
    assert memory_map(*kernel.buffers).description.endswith("n=2, A[1] and B[0] share address 1")
    dependences = check_kernel(kernel).dependences
    for drawn in (dependence_graph(dependences), dependence_picture(dependences).svg):
        assert "flow, loop i, distance 1, aliased" in drawn
    with pytest.raises(InvalidError, match="different storages"):
        memory_map(Buf("A", [1]), Buf("B", [1]))


def deps(view):
    buffers = {"A": {"sizes": ["n"], "strides": [2], "storage": "x"}, "B": view}
    source, symbols = "for i in range(n):\n    B[i] = A[i]", {"n": {"min": 0}}
    return answer({"op": "deps", "symbols": symbols, "buffers": buffers, "source": source})


def test_the_deps_query_takes_views():
    view = {"sizes": ["n"], "strides": [2], "storage": "x"}
    assert deps(view | {"offset": 1})["parallel"]["i"] == {"verdict": "proved", "given": []}
    assert deps(["n"])["parallel"]["i"]["given"] == ["B does not overlap A"]
    result = deps(view | {"offset": 2})
    example, (dependence,) = result["parallel"]["i"]["counterexample"], result["dependences"]
    assert (example["buffer"], example["index"]) == ("B", [0])
    assert example["alias"] == {"buffer": "A", "index": [1]}
    assert [dependence[key] for key in ("buffer", "sink_buffer", "distance")] == ["B", "A", 1]


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (3, "buffers.B should be a list of sizes or a view"),
        ([1.5], "buffers.B[0] should be an expression"),
        ({"sizes": [1]}, "`buffers.B.strides` is missing"),
        ({"sizes": [1], "strides": [1, 2]}, "buffers.B: sizes and strides differ in rank"),
        ({"sizes": [1], "strides": [1], "storag": "x"}, "did you mean `storage`?"),
        ({"sizes": [1], "strides": [1], "storage": 3}, "buffers.B.storage should be a string"),
        ({"sizes": [1], "strides": [1], "offset": "q"}, "buffers.B.offset: "),
    ],
)
def test_a_bad_view_in_a_query_is_an_error(view, message):
    assert message in deps(view)["error"]["message"]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("float16[n](storage=A)", "elements differ in size or lanes: float32 and float16"),
        ("float16x2[n](storage=A)", "elements differ in size or lanes"),
        ("float32[n](storage=A, initializer=1)", "`B` cannot have an initializer"),
        ("float32[n](storage=A, memory='shared')", "are in global and shared memory"),
        ("float32[n](storage=3)", "`storage` is a name"),
        ("float32[n](offset=1.5)", "in the size `1.5`"),
        ("float32[n](base=A)", "the options are strides, offset, storage"),
    ],
)
def test_a_bad_annotation_is_an_error_with_its_line(kind, message):
    with pytest.raises(SymshapeError, match=rf"<kernel>:1:.*{re.escape(message)}"):
        kernel_of(f'A: "float32[n]", B: "{kind}"', "pass")
    with pytest.raises(SymshapeError, match=rf"<kernel>:2:.*{re.escape(message)}"):
        kernel_of('A: "float32[n]"', f"B = allocate({kind})")


def test_a_bad_layout_is_an_error():
    x, other = SymTensor.empty(4), ShapeEnv().size("k")
    with pytest.raises(TypeError, match="expected a SymbolicShapeMeta or a SymTensor, not list"):
        Buf.from_layout("A", [4])
    with pytest.raises(InvalidError, match="without valid strides"):
        Buf.from_layout("A", SymbolicShapeMeta([4], strides_valid=False))
    with pytest.raises(InvalidError, match="differ in size from int64"):
        Buf.from_layout("A", x, dtype="int64")
    with pytest.raises(InvalidError, match="storage is a name"):
        Buf.from_layout("A", x.meta, x.storage)
    with pytest.raises(InvalidError, match="another ShapeEnv"):
        Buf("A", [ShapeEnv().size("n")], offset=other)
    with pytest.raises(InvalidError, match="two buffers are called `A`"):
        Kernel([], buffers=[Buf("A", [1]), Buf("A", [1]), Buf("B", [1], storage="A")])


def test_converted_layouts_alias_as_their_tensors_do():
    torch = pytest.importorskip("torch")
    from symshape.torch import convert

    def race(first, second):
        A, B, i = (
            Buf.from_layout("A", convert(first)),
            Buf.from_layout("B", convert(second)),
            Var("i"),
        )
        return check_kernel(Kernel(For(i, 0, 4, Store(B, i, A[i]), axis="parallel"))).verdict

    real, meta = torch.zeros(8), torch.zeros(8, device="meta")
    assert race(real[:4], real[1:5]) == race(meta[:4], meta[1:5]) == "refuted"
    assert race(*(torch.from_numpy(real.numpy()[at : at + 4]) for at in (0, 1))) == "refuted"
    assert race(real[:4], real[4:]) == "proved"
    with pytest.raises(InvalidError, match="differ in size"):
        race(real[:4], real.view(torch.int8)[:4])
