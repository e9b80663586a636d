"""Promises about several elements together, and loads of what the kernel also writes."""

import pickle

import pytest

from symshape import InvalidError, ShapeEnv, SymTensor, answer
from symshape.notation.form import query_of_form
from symshape.triton import Indices, check

from .kernels import query, verdicts
from .oracle.cases import Case, kernel_source
from .oracle.comparison import compare
from .oracle.generator.draft import Draft
from .oracle.generator.promised import PROMISED
from .oracle.process import with_the_compiler


def ints(*sizes, **promises):
    options = "".join(f", {key}={value}" for key, value in promises.items())
    return f"tensor({', '.join(map(str, sizes))}, dtype=int32{options})"


CHUNKS = """s, c = tl.load(t + 2 * pid), tl.load(t + 2 * pid + 1).to(tl.int64)
start, end = tl.load(cu + s), tl.load(cu + s + 1)
k = start + c * 64 + tl.arange(0, 64)
tl.store(x + k, 0, k < end)"""
STATES = """first = tl.load(at + pid)
for c in range(tl.cdiv(tl.load(cu + pid + 1) - tl.load(cu + pid), 64)):
  tl.store(x + first + c, 0)"""
HEADS = """s, head = pid // h, pid % h
for k in range(tl.cdiv(tl.load(cu + s + 1) - tl.load(cu + s), 64)):
  tl.store(x + ((tl.load(at + s) + k) * h + head) * 4 + tl.arange(0, 4), 0)"""
EXTENTS = "for k in range(tl.load(size + pid)):\n  tl.store(x + tl.load(at + pid) + k, 0)"
SCATTER = "tl.store(x + tl.load(at + pid), 0)"
COUNTER = "c = tl.load(at + pid)\ntl.load(x + c)\ntl.debug_barrier()\ntl.store(at + {}, c + 1)"
BATCH = """row = tl.program_id(1)
p = at + row * (m + 1) + pid
for k in range(tl.load(p), tl.load(p + 1)):
  tl.store(x + {} + k, 0)"""

CU, COLUMNS = ints("m + 1", min=0, max="n", sorted=True), {"min": 0, "max": "(m - 1, None)"}
APART, INSIDE = "at[i] + size[i] <= at[i + 1]", "at[i] + size[i] <= n"
SUMS = "at[i + 1] == at[i] + cdiv(cu[i + 1] - cu[i], 64)"
INDEX = {"min": 0, "max": "n - 1"}


def asked(body, grid="m", **arguments):
    return query(body, grid, "n=1..100000 m,c=1..1000", **arguments)


def extents(*relations, least=0):
    at = ints("m", min=0, where=list(relations))
    return asked(EXTENTS, at=at, size=ints("m", min=least))


def batch(row):
    at = ints("c", "m + 1", min=0, max="n", sorted=True)
    return asked(BATCH.format(row), "m, c", x="tensor(c, n)", at=at, m="m")


LAUNCHES = {
    "chunks": ("ppp", asked(CHUNKS, "c", cu=CU, t=ints("c", 2, **COLUMNS, unique_rows=True))),
    "a chunk twice": ("prp", asked(CHUNKS, "c", cu=CU, t=ints("c", 2, **COLUMNS))),
    "prefix sums": ("ppp", asked(STATES, cu=CU, at=ints("m + 1", min=0, max="n", where=[SUMS]))),
    "prefix sums for each head": (
        "ppp",
        asked(
            HEADS,
            "m * c",
            x="tensor(n, c, 4)",
            cu=CU,
            at=ints("m + 1", min=0, max="n", where=[SUMS]),
            h="c",
        ),
    ),
    "extents": ("ppp", extents(APART, INSIDE)),
    "extents that overlap": ("prp", extents(INSIDE)),
    "extents that go back": ("prp", extents(APART, INSIDE, least=-9)),
    "the last extent": ("rpp", extents(APART, "at[i] <= n", "size[i] <= n")),
    "a batch": ("ppp", batch("row * n")),
    "rows are not sorted together": ("prp", batch("0")),
    "rising": (
        "ppp",
        asked(
            "tl.load(x + tl.load(at + pid) - pid)", at=ints("m", **INDEX, sorted=True, unique=True)
        ),
    ),
    "twice": (
        "ppp",
        asked(
            "tl.store(x + tl.load(at + pid), tl.load(x + tl.load(again + pid)))",
            **dict.fromkeys(("at", "again"), ints("m", **INDEX, unique=True, storage="s")),
        ),
    ),
    "beside what is promised": (
        "rpp",
        asked(
            "tl.load(x + tl.load(wider + pid + 1))",
            at=ints("m", **INDEX, storage="s"),
            wider=ints("m + 1", storage="s"),
        ),
    ),
    "a counter": ("ppp", asked(COUNTER.format("pid"), at=ints("m", **INDEX))),
    "another's counter": ("urp", asked(COUNTER.format("0"), at=ints("m", **INDEX))),
    "a load after the store": (
        "upp",
        asked("tl.store(at + pid, n)\ntl.load(x + tl.load(at + pid))", at=ints("m", **INDEX)),
    ),
    "a counter in a loop": (
        "upp",
        asked(
            "for k in range(n):\n  " + COUNTER.format("pid").replace("\n", "\n  "),
            at=ints("m", **INDEX),
        ),
    ),
}


@pytest.mark.parametrize("name", LAUNCHES)
def test_verdicts(name):
    expected, launch = LAUNCHES[name]
    assert verdicts(launch) == expected


@pytest.mark.parametrize(
    "at",
    [
        ints("m", **INDEX, where=["at[i] < at[i]"]),
        ints("m", **INDEX, where=["at[i] < at[i + 1]", "at[i + 1] < at[i]"]),
        ints("m + 2", min=0, max=1, where=["at[i] < at[i + 1]"]),
        ints("m + 4", 2, min=0, max=1, unique_rows=True),
        ints("m + 1", strides="(0,)", **INDEX, sorted=True, unique=True),
    ],
)
def test_promises_that_nothing_keeps_prove_nothing(at):
    assert verdicts(asked(SCATTER, at=at)) == "uuu"


@pytest.mark.parametrize(("pitch", "expected"), [("chunks", "pp"), ("(chunks - 1)", "pr")])
def test_a_row_of_constant_length_is_split_from_a_product(pitch, expected):
    body = f"""chunks, tile = tl.cdiv(n, 64), pid % 2 * 32 + tl.arange(0, 32)
for t in range(chunks):
  tl.store(x + ((pid // 8 * {pitch} + t) * 4 + pid // 2 % 4) * 64 + tile, 0)"""
    assert verdicts(asked(body, "8 * m", x="tensor(m, cdiv(n, 64), 4, 64)"))[:2] == expected


@pytest.mark.parametrize("loop", ["range(m - 1)", "range(m - 1, 0, -1)"])
@pytest.mark.parametrize(
    ("step", "after", "expected"),
    [
        ("a += tl.load(at)", "tl.load(x + a - 1, m < 2)", "r"),
        ("p += tl.load(at)", "tl.load(p - 1, m < 2)", "r"),
        ("if tl.load(at) > 0:\n    tl.debug_barrier()", "tl.load(x - 1, m < 2)", "r"),
        ("a += tl.load(at)", "tl.load(x + a, a < n)", "p"),
    ],
)
def test_a_loop_that_never_runs_loads_nothing_that_is_promised(loop, step, after, expected):
    body = f"a, p = 0, x\nfor k in {loop}:\n  {step}\n{after}"
    at = ints("m - 1", min=0, max="m - 2")
    assert verdicts(asked(body, "1", at=at, m="m"))[0] == expected


@pytest.mark.parametrize(("unique", "expected"), [(True, "p"), (False, "r")])
def test_unique_elements_have_no_stride_of_zero(unique, expected):
    at = ints("m", strides="(c - 1,)", **INDEX, unique=unique)
    body = "tl.store(x + tl.load(at + pid * s), 0)"
    assert verdicts(asked(body, at=at, s="c - 1"))[1] == expected


def test_a_counterexample_is_part_of_a_whole_tensor():
    """Only the far end of the chain rules out a negative start."""
    at = ints(6, max="n - 1", where=["at[i + 1] <= at[i]", "at[i + 1] == at[i]", "at[5] >= 0"])
    assert verdicts(asked("tl.load(x + tl.load(at))", at=at))[0] != "r"


@pytest.mark.parametrize(
    ("launch", "name", "promise"),
    [
        (asked(SCATTER, at=ints("m")), "in_bounds", "`at` has min=0, max=n - 1"),
        (asked(SCATTER, at=ints("m", **INDEX)), "race_free", "`at` has unique=True"),
        (LAUNCHES["a chunk twice"][1], "race_free", "`t` has unique_rows=True"),
        (asked("tl.load(x + n + tl.load(at))", at=ints(1, min=0)), "in_bounds", None),
    ],
)
def test_a_refutation_names_the_promise_that_removes_it(launch, name, promise):
    finding = answer(launch | {"repair": True, "timeout_ms": 10_000})[name]
    assert (finding["verdict"], finding.get("promise")) == ("refuted", promise)


@pytest.mark.parametrize(
    ("at", "complaint"),
    [
        (ints("m", where=["at[i] <"]), "args.at.values.where[0]"),
        (ints("m", where=["at[i] < y[i]"]), "`y` is not a pointer"),
        (ints("m", where=["at[i, 0] < 1"]), "has 1 dimensions"),
        (ints("m", where=["at[i] < k"]), "`k`"),
        (ints("m", where=["at[2 * i] < 1"]), "plus a constant"),
        (ints("m", where=["at[-1] < 1"]), "count from the start"),
        (ints("m", where=["at[1:] < 1"]), "is not an element"),
        (ints("m", where=["n < 1"]), "names no element"),
        (ints("m", 3, max="(1, 2)"), "lists 2 columns"),
        (ints("m", "n", unique_rows=True), "a constant"),
    ],
)
def test_a_promise_that_cannot_be_read_is_an_error(at, complaint):
    assert complaint in answer(asked(SCATTER, at=at))["error"]["message"]


def test_the_playground_spells_them():
    typed = "t = c, 2 : 2, 1; values 0..min(m, n), 0..; unique rows; where t[i, 0] < t[i, 1]"
    assert query_of_form({"op": "triton", "args": typed})["args"]["t"]["values"] == {
        "min": ["0", "0"],
        "max": ["min(m, n)", None],
        "unique_rows": True,
        "where": ["t[i, 0] < t[i, 1]"],
    }


@pytest.fixture
def segments():
    pytest.importorskip("triton")
    body = "for k in range(tl.load(a + tl.program_id(0)), tl.load(b + tl.program_id(0))):\n"
    with Case(
        kernel_source(["x", "a", "b"], body + "  tl.store(x + k, 0)"), "", "", {}
    ).kernel() as k:
        yield k


def test_promises_follow_views_and_copies(segments):
    env = ShapeEnv()
    m, n = env.size("m", min=1, max=99), env.size("n", min=1, max=999)
    x, tensor = SymTensor.empty(n), SymTensor.empty(m + 1, dtype="int64")
    cu = Indices(tensor, 0, n, sorted=True)
    starts, ends = cu.viewed_as(tensor[:-1]), cu.viewed_as(tensor[1:])
    assert check(segments, (m,), x, starts, ends).verdict == "proved"
    narrow = cu.copied_to(tensor.to("int32"))
    assert check(segments, (m,), x, narrow, ends).verdict == "proved"
    assert cu.copied_to(tensor.to("int8")) is None
    part = ends.copied_to(tensor[1:].clone())
    assert check(segments, (m,), x, starts, part).in_bounds.verdict == "proved"

    head = Indices(tensor[:-1], 0, n, sorted=True)
    assert check(segments, (m,), x, head, head.viewed_as(tensor[1:])).in_bounds.verdict != "proved"
    assert head.viewed_as(tensor[1:]).copied_to(tensor[1:].clone()) is None


@pytest.mark.parametrize("device", [None, "cpu", "meta"])
def test_promises_move_only_to_true_views_and_copies(device):
    if device is None:
        tensor = SymTensor.empty(4, dtype="int32")
    else:
        torch = pytest.importorskip("torch")
        tensor = torch.empty(4, dtype=torch.int32, device=device)
    promised = Indices(tensor, 0, 9)
    assert promised.viewed_as(tensor.clone()) is None
    assert promised.copied_to(tensor[1:].clone()) is None
    assert promised.copied_to(tensor.clone()) is not None
    with pytest.raises(InvalidError, match="call `viewed_as` last"):
        promised.viewed_as(tensor[1:]).where("rest[i] >= 1")


def test_a_call_relates_two_tensors(segments):
    env = ShapeEnv()
    m, n = env.size("m", min=1, max=99), env.size("n", min=1, max=999)
    x, ends = SymTensor.empty(n), Indices(SymTensor.empty(m, dtype="int32"), max=n)
    starts = Indices(SymTensor.empty(m, dtype="int32"), min=0)
    related = starts.where("a[i] <= b[i]", b=ends).where("b[i] <= a[i + 1]", b=ends)
    assert check(segments, (m,), x, related, ends).verdict == "proved"
    with pytest.raises(InvalidError, match="give the tensor `b=`"):
        check(segments, (m,), x, starts.where("a[i] <= b[i]"), ends)
    finding = check(segments, (m,), x, Indices(starts.tensor), ends).in_bounds
    assert pickle.loads(pickle.dumps(finding)).promise == "`a` has min=0"


@pytest.mark.parametrize("family", PROMISED, ids=lambda family: family.__name__)
def test_against_ttir(family):
    pytest.importorskip("triton")
    cases = []
    for seed, slip in enumerate((None, None, 0, 1, 2)):
        family(draft := Draft(seed, slip, False))
        cases.append(draft.case())
    results = [with_the_compiler(compare, case, small=6) for case in cases]
    assert not [str(fault) for result in results for fault in result.disagreements]
    assert all(set(result.verdicts.values()) == {"proved"} for result in results[:2])
    assert sum(result.counts["proofs put to a run"] for result in results)
    assert sum(result.counts["refutations replayed"] for result in results)
