"""Random calls of `einsum`, indexing by tensors, `out=` and `view(dtype)`, against PyTorch."""

import itertools
from random import Random

import pytest

from symshape import ShapeEnv, SymshapeError, SymTensor
from symshape.tensor import OverlapError
from symshape.tensor.outputs import TAKES_OUT

from ..chains import describe, describe_at, namespace, run, torch

NAMES = ("n", "m", "k")
REFUSALS = (RuntimeError, IndexError, TypeError, ValueError)


def strided(random, sizes, dtype="float32", odd=0.5):
    """Write a tensor of these sizes, which may be permuted, have gaps or be expanded."""
    order = list(range(len(sizes)))
    if random.random() < odd:
        random.shuffle(order)
    kinds = [random.choice("....gse") if random.random() < odd else "." for _ in sizes]
    stored = [
        {".": size, "g": f"2 * {size}", "s": f"{size} + 2", "e": "1"}[kind]
        for size, kind in zip(sizes, kinds, strict=True)
    ]
    text = f"empty([{', '.join(stored[dim] for dim in order)}], dtype=torch.{dtype}).zero_()"
    text += f".permute({[order.index(dim) for dim in range(len(sizes))]})"
    cuts = "".join({"g": "::2, ", "s": "2:, "}.get(kind, ":, ") for kind in kinds)
    return f"{text}[{cuts}...]" + (f".expand([{', '.join(sizes)}])" if "e" in kinds else "")


def outcome(lines, maker, sizes):
    names = namespace(maker, sizes)
    for name, line in lines.items():
        names[name] = run(line, names)
    return names["x"], names["result"]


def agrees(random, lines, *, symbolic):
    """Return None if PyTorch refuses it, and else whether it is accepted here too."""
    env, hints = ShapeEnv(), {name: random.choice([1, 2, 3, 4]) for name in NAMES}
    low = random.choice([0, 1, 1])
    sizes = {name: env.size(name, min=low, hint=hint) for name, hint in hints.items()}
    try:
        outcome(lines, torch, hints)
    except REFUSALS:
        with pytest.raises((SymshapeError, TypeError)):
            print(lines, hints, outcome(lines, SymTensor, sizes if symbolic else hints))
        return None
    try:
        x, result = outcome(lines, SymTensor, sizes if symbolic else hints)
    except SymshapeError as error:
        print(lines, hints, error)
        return False
    scope, points = {}, [hints]
    if symbolic:
        exec(env.guards.to_python(), scope)
        grid = [
            dict(zip(NAMES, p, strict=True)) for p in itertools.product(range(low, 4), repeat=3)
        ]
        accepted = [point for point in grid if scope["check"](**point)]
        points += random.sample(accepted, min(12, len(accepted)))
    for point in points:
        real_x, real = outcome(lines, torch, point)
        assert describe_at(result, point) == describe(real), (lines, point)
        if real.numel() and real_x.numel():
            is_alias = result.is_alias_of(x).evaluate(point)
            assert is_alias == torch._C._is_alias_of(real, real_x), (lines, point)
    return True


def check(write, count, share, symbolic):
    random = Random(count)
    results = [agrees(random, write(random), symbolic=symbolic) for _ in range(count)]
    valid = [result for result in results if result is not None]
    assert len(valid) >= count / 5 and sum(valid) >= share * len(valid)


def an_einsum(random):
    sizes = {label: random.choice([*NAMES, "2", "3"]) for label in "abCd"}
    batch = random.choices([*NAMES, "2"], k=random.choice([0, 0, 0, 1, 2]))
    lines, terms, dtypes = {}, [], random.choice([["float32"]] * 6 + [["int32", "int64"]])
    for name in "xyz"[: random.choice([1, 2, 2, 2, 3])]:
        pick = random.choices if random.random() < 0.2 else random.sample
        labels = pick(list(sizes), k=random.choice([0, 1, 2, 2, 3, 3]))
        shape = [sizes[label] for label in labels]
        if batch and random.random() < 0.8:
            at = random.randint(0, len(labels))
            labels.insert(at, "...")
            shape[at:at] = batch[random.randrange(len(batch)) :]
        shape = [size if random.random() < 0.9 else random.choice(["1", "k"]) for size in shape]
        lines[name] = strided(random, shape, random.choice(dtypes), odd=0.3)
        terms.append(labels)
    present = sorted({label for term in terms for label in term})
    output = "".join(random.sample(present, random.randint(0, len(present))))
    equation = ",".join(map("".join, terms)) + (f"->{output}" if random.random() < 0.8 else "")
    return lines | {"result": f"torch.einsum({equation!r}, {', '.join(lines)})"}


def a_subscript(random):
    sizes = random.choices([*NAMES, "3"], k=random.randint(1, 4))
    shape, items = random.choices([*NAMES, "2"], k=2), []
    for size in sizes[: random.randint(1, len(sizes))]:
        if random.random() < 0.4:
            picked = [random.choice([s, s, "1"]) for s in shape[random.choice([0, 1, 1]) :]]
            items.append(strided(random, picked, random.choice(["int64", "int64", "int32"]), 0.3))
        else:
            lists = ["[0]", "[0, -1]", "[[0], [0]]", f"[{size} - 1]", "[True, False, True]"]
            items.append(random.choice([":", ":", ":", "::2", "0", random.choice(lists)]))
        if random.random() < 0.15:
            items.append(random.choice(["None", "None", "True", "False"]))
    if random.random() < 0.2:
        items.insert(random.randint(0, len(items)), "...")
    return {"x": strided(random, sizes), "result": f"x[{', '.join(items)},]"}


def an_assignment(random):
    lines = a_subscript(random)
    value = strided(random, random.choices([*NAMES, "1", "1", "1"], k=random.randint(0, 3)))
    index = f"__import__('numpy').s_{lines['result'][1:]}"
    return {"x": lines["x"] + ".clone()", "result": f"x.__setitem__({index}, {value}) or x"}


def a_view_as_a_dtype(random):
    dtypes = ["uint8", "float16", "int32", "float32", "int64", "complex64"]
    sizes = random.choices([*NAMES, "4", "1"], k=random.randint(0, 2))
    sizes += random.choice([[], ["k"], ["4 * k"], ["8"], ["8"]])
    x = strided(random, sizes, random.choice(dtypes), odd=0.3)
    return {"x": x, "result": f"x.view(torch.{random.choice(dtypes)})"}


@pytest.mark.parametrize(
    ("write", "constant", "symbolic", "share"),
    [
        (an_einsum, 300, 60, 1),
        (a_subscript, 300, 60, 0.97),
        (an_assignment, 150, 30, 0.97),
        (a_view_as_a_dtype, 200, 80, 1),
    ],
)
def test_a_random_call(write, constant, symbolic, share):
    check(write, constant, share, symbolic=False)
    check(write, symbolic, share, symbolic=True)


def test_a_mask_gives_a_size_from_the_data():
    random = Random(0)
    for _ in range(40):
        sizes = random.choices([*NAMES, "3"], k=random.randint(1, 4))
        first = random.randrange(len(sizes))
        mask = strided(random, sizes[first : random.randint(first + 1, len(sizes))], "bool")
        lines = {"x": strided(random, sizes), "result": f"x[{':, ' * first}~{mask}]"}
        env, point = ShapeEnv(), {name: random.randint(1, 3) for name in NAMES}
        symbols = {name: env.size(name, min=1, hint=hint) for name, hint in point.items()}
        real = outcome(lines, torch, point)[1]
        result = outcome(lines, SymTensor, symbols)[1]
        assert describe_at(result, point | {"u0": real.size(first)}) == describe(real), lines


CALLS = "a; a, a; a, a, a; a, 0; a, 0, True; [a, a]; a, 0, i[0]; a, 0, i; a > 0, a, a; a[0], a[0]"
CALLS += "; a[None], a[None]; a[None], a[None], a[None]; i; i, i; a, 2, 0"


@pytest.mark.parametrize("name", sorted(TAKES_OUT))
def test_out_keeps_its_layout(name):
    """Whatever is accepted here, PyTorch writes into `out` as it is."""
    random, accepted = Random(name), 0
    spaces = (torch, torch.nn.functional, torch.linalg)
    names = {"f": next(getattr(space, name) for space in spaces if hasattr(space, name))}
    for size, arguments in itertools.product((1, 3), CALLS.split("; ")):
        names |= {"a": torch.ones(size, size), "i": torch.zeros(size, size, dtype=torch.int64)}
        try:
            result = run(f"f({arguments})", names)
            run(f"f({arguments}, out=result)", names | {"result": result})
            run(f"f({arguments})", names | {v: SymTensor.from_torch(names[v]) for v in "ai"})
        except (*REFUSALS, AttributeError):
            continue
        parts = result if isinstance(result, tuple) else (result,)
        for dtype in (None, "bool", "int32", "float16", "float64"):
            lines = [
                strided(random, [*map(str, p.shape)], dtype or str(p.dtype)[6:], 1) for p in parts
            ]
            line = f"f({arguments}, out=({', '.join(lines)}))"
            try:
                ours = run(line, namespace(SymTensor, names))
            except SymshapeError:
                assert dtype or ".expand" in line, line
                continue
            real, accepted = run(line, namespace(torch, names)), accepted + 1
            pairs = zip(ours, real, strict=True) if len(parts) > 1 else [(ours, real)]
            for mine, theirs in pairs:
                assert describe_at(mine, {}) == describe(theirs), line
    assert accepted


def test_attention_needs_no_hint_and_no_guard():
    env = ShapeEnv()
    b, h, q, d = map(env.size, "bhqd")
    x = SymTensor.empty(b, h, q, d)
    scores = torch.einsum("...qd,...kd->...qk", x, x)
    assert repr(scores) == repr(SymTensor.empty(b, h, q, q)) and not env.guards
    assert repr(SymTensor.einsum(x, [..., 0, 1], x, [..., 2, 1], [..., 0, 2])) == repr(scores)


def test_an_index_of_rank_0_selects_a_view_somewhere():
    env = ShapeEnv()
    x = SymTensor.empty(env.size("n", min=2), 4)
    row = x[torch.tensor(1)]
    assert row.is_alias_of(x) and row.is_disjoint_from(x[0]).verdict == "refuted"
    assert describe_at(row, {"n": 3, "u0": 1}) == describe(torch.ones(3, 4)[torch.tensor(1)])


def test_writes_are_checked_for_overlap():
    env = ShapeEnv()
    n = env.size("n", min=4, hint=4)
    x, y, rows = SymTensor.empty(n, n), SymTensor.empty(n, n), SymTensor.empty(n, dtype="int64")
    assert torch.add(x, y, out=x) is x and torch.addmm(x, y, y, out=x) is x
    x[x > 0] += 1
    x[rows] = y
    x[:2, rows] = x[2:4]
    x[:2].view(torch.int8)[[0]] = x[2].view(torch.int8)
    assert not env.guards
    for write in (
        lambda: torch.mm(x, y, out=x),
        lambda: torch.add(x.t(), 1, out=x),
        lambda: torch.add(x, 1, out=y[0].expand(n, n)),
        lambda: torch.sum(x, 0, out=x[0]),
        lambda: x.index_put_((rows,), x),
        lambda: rows.index_put_((rows,), 0),
        lambda: x.view(torch.int8)[0, 1:5].copy_(x[0, :4]),
    ):
        with pytest.raises(OverlapError):
            write()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("torch.einsum('ij,jk', x, x)", "sizes 4 and 3 of label `j`"),
        ("torch.einsum('ij->k', x)", "`k` is on no operand"),
        ("torch.einsum('i.j', x)", "no letter"),
        ("torch.einsum('ijk', x)", "3 labels, for a tensor of rank 2"),
        ("torch.einsum('ii', x)", "repeated on the sizes 3 and 4"),
        ("torch.einsum('ij,ij', x)", "for 2 operands, not 1"),
        ("torch.einsum('ij,kj', x, x.double())", "dtypes differ"),
        ("x[[0, 3]]", "index 3 is outside"),
        ("x[:, [[0], [0, 1]]]", "differ in length"),
        ("x[x.t() > 0]", "the mask has the size 4"),
        ("x.t().view(torch.int8)", "last stride of 1"),
        ("x[:, 1:].view(torch.int64)", "last size 3 is not a multiple of 2"),
        ("x.view('float8')", "not a dtype"),
        ("torch.add(x, 1, out=x.t())", "the result has the size 3, and `out` has 4"),
        ("torch.exp(x, out=x.long())", "the result is float32"),
        ("x.reshape(-1, out=x)", "unexpected keyword"),
        ("x.add(1, out=(x, x))", "expected a SymTensor"),
    ],
)
def test_bad_input(line, message):
    with pytest.raises((SymshapeError, TypeError), match=message):
        run(line, namespace(SymTensor, {"x": SymTensor.empty(3, 4)}))
