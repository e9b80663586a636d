"""`check_launches`. The oracle for the traces is the wrapper itself, run on real tensors."""

import builtins
import functools
import math
import runpy
import sys
from itertools import product
from pathlib import Path
from unittest.mock import patch

import pytest

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

import triton.language as tl  # noqa: E402
from triton.runtime.autotuner import Autotuner  # noqa: E402
from triton.runtime.jit import KernelInterface  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402

from symshape import ShapeEnv, SymInt, SymTensor  # noqa: E402
from symshape.errors import InvalidError  # noqa: E402
from symshape.torch import check_launches  # noqa: E402
from symshape.torch.launches.paths import conditions_of, union  # noqa: E402
from symshape.torch.launches.tracing import Call, trace_all  # noqa: E402
from symshape.triton import Indices  # noqa: E402
from symshape_solver import Budget, Point  # noqa: E402


@triton.jit
def fill(x_ptr, n, value, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x_ptr + at, value, mask=at < n)


@triton.jit
def take(x_ptr, index_ptr, out_ptr):
    at = tl.program_id(0)
    tl.store(out_ptr + at, tl.load(x_ptr + tl.load(index_ptr + at)))


def launch(x, n, value=1.0):
    fill[(triton.cdiv(n, 16),)](x, n, value, 16)


def vector(low=0, high=5000):
    return SymTensor.empty(ShapeEnv().size("n", min=low, max=high))


def chunked(x):
    for start in range(0, len(x), 3):
        launch(x[start : start + 3], x.shape[1])


def refusing(x):
    assert x.shape[0] != 2
    launch(x, x.numel() // x.shape[1])


def late_grid(x):
    for extra in (1, 2):
        fill[lambda meta: (len(x) + extra,)](x, 1, 1.0, 16)  # noqa: B023


WRAPPERS = {
    "ceil": lambda x: launch(x, math.ceil(x.shape[0] / 3) + int(x.shape[1] / 2)),
    "negative": lambda x: launch(x, int((1 - len(x)) / 2) + math.ceil(len(x) / -2) + 9),
    "float": lambda x: launch(x, math.floor(float(len(x)) / 2), (len(x) + 1) ** -0.5),
    "round": lambda x: launch(x, round(float(len(x)))),
    "extremes": lambda x: launch(x, max(2, min(len(x), x.size(1))) + max(x.shape)),
    "power": lambda x: launch(x, triton.next_power_of_2(x.shape[1]) + len(x).bit_length()),
    "shift": lambda x: launch(x, 3 << (len(x) - 1).bit_length()),
    "compared with floats": lambda x: launch(x, (len(x) > 2.5) + 2 * (float(x.size(1)) <= 3.0)),
    "isinstance": lambda x: launch(x, 1 if isinstance(x.shape[0], int) else 2),
    "identity": lambda x: launch(x, 1 if (len(x) > 2) is True else 2),
    "member": lambda x: launch(x, 1 if len(x) in (1, 4) else [3, 4][x.shape[1] % 2]),
    "layout": lambda x: launch(x.t().contiguous(), 1 + x.t().is_contiguous()),
    "strides": lambda x: x.numel() and launch(x, (x.t() + 1).stride(0) + x.t().clone().stride(1)),
    "allocation": lambda x: launch(torch.zeros(x.shape[::-1], device=x.device), x.shape.numel()),
    "chunked": chunked,
    "refusing": refusing,
    "late grid": late_grid,
}


def real_launches(wrapper, *sizes):
    made = set()

    def indexed(kernel, grid):
        def record(x, n, *_):
            made.add((tuple(grid({}) if callable(grid) else grid), tuple(x.shape), n))

        return record

    with patch.object(KernelInterface, "__getitem__", indexed):
        try:
            wrapper(torch.empty(sizes))
        except (AssertionError, ZeroDivisionError):
            return made, True
    return made, False


@pytest.mark.parametrize("name", WRAPPERS)
def test_traces_have_the_real_launches_at_every_size(name):
    env = ShapeEnv()
    x = SymTensor.empty(env.size("m", max=5), env.size("n", max=5))
    traces = trace_all(Call(WRAPPERS[name], (x,), {}, False), env, Budget(60_000))
    assert not traces.gaps
    for m, n in product(range(6), repeat=2):
        at, traced = Point({"m": m, "n": n}), set()
        for site in traces.sites.values():
            for each in site.launches:
                if union(site.routes, site.facts).evaluate(at) and each.case.evaluate(at):
                    sizes = each.grid, each.views["x_ptr"].sizes
                    grid, shape = (tuple(size.evaluate(at) for size in part) for part in sizes)
                    traced.add((grid, shape, each.arguments["n"].number.evaluate(at)))
        routes = [route for routes in traces.refused.values() for route in routes]
        is_refused = any(all(c.evaluate(at) for c in conditions_of(route)) for route in routes)
        assert (traced, is_refused) == real_launches(WRAPPERS[name], m, n), (m, n)


@pytest.mark.parametrize("rare", [0, 1, 4097])
def test_a_fault_at_one_size_is_found(rare):
    report = check_launches(lambda x: launch(x, len(x) + (len(x) == rare)), vector())
    (faulty,) = (each for each in report.launches if each.report.verdict == "refuted")
    assert faulty.report.in_bounds.counterexample.at == {"n": rare}
    assert faulty.line.file == __file__
    with pytest.raises(AssertionError, match=f"where n == {rare}: refuted"):
        report.require()


def test_paths_that_differ_in_launch_options_are_checked_once():
    def wrapper(x):
        fill[(triton.cdiv(len(x), 16),)](x, len(x), 0.0, 16, num_warps=8 if len(x) > 99 else 4)

    report = check_launches(wrapper, vector())
    assert (report.verdict, report.paths) == ("proved", 2)
    assert [each.where for each in report.launches] == ["True"]
    report.require()


def swallowing(x):
    try:
        extra = {4097: 1}.get(len(x), 0)
    except Exception:
        extra = 0
    launch(x, len(x) + extra)


def matching(x):
    match len(x):
        case int():
            launch(x, len(x) + 1)
        case _:
            launch(x, len(x))


def keeping():
    kept = []

    def wrapper(x):
        kept.append(torch.empty_like(x))
        launch(kept[0], len(x))

    return wrapper


def with_autocast(x):
    with torch.autocast("cuda"):
        launch(x, len(x) + ((x[None] @ x).dtype == torch.float16))


by_class = functools.singledispatch(lambda value: 0)
by_class.register(int, lambda value: 1)
NUMBERS = (int,)
UNSAFE = {
    "hash": lambda x: launch(x, len(x) + (len(x) in {4097})),
    "cache": lambda x: launch(x, functools.cache(lambda n: n + (n == 4097))(len(x))),
    "text": lambda x: launch(x, len(x) + (f"{len(x)}" == "4097")),
    "text of a shape": lambda x: launch(x, len(x) + ("4097" in str(x.shape))),
    "type": lambda x: launch(x, len(x) + (type(len(x)) is int)),
    "type by name": lambda x: launch(x, len(x) + (type(len(x)) in NUMBERS)),
    "range": lambda x: launch(x, len(x) + (len(range(len(x))) == 4097)),
    "float": lambda x: launch(x, len(x) + (len(x) * 0.5 == 2048.5)),
    "logarithm": lambda x: launch(x, len(x) + (math.log2(len(x) + 1) == 12)),
    "operator": lambda x: launch(x, len(x) + len(x.unique())),
    "run": lambda x: (launch(x, len(x)), fill.run(x, 9, 0.0, 16, grid=(1,), warmup=False)),
    "dispatch": lambda x: launch(x, len(x) + by_class(len(x))),
    "autocast": with_autocast,
    "swallowing": swallowing,
    "matching": matching,
    "keeping": keeping(),
}


@pytest.mark.parametrize("name", UNSAFE)
def test_what_is_not_followed_is_not_covered(name):
    report = check_launches(UNSAFE[name], vector())
    assert report.verdict == "unknown"
    assert report.uncovered
    assert "not covered" in str(report)


@pytest.mark.parametrize(
    "test", [lambda x: x.sum() > 0, lambda x: x[0].item() < 1, lambda x: torch.equal(x, x + 1)]
)
def test_a_branch_on_data_takes_both_sides(test):
    for bad in (True, False):
        wrapper = lambda x: launch(x, len(x) + (bool(test(x)) is bad))  # noqa: B023, E731
        assert check_launches(wrapper, vector(1)).verdict == "refuted"


@triton.jit
def scaled(x_ptr, scale, FIXED: tl.constexpr):
    if scale > 2.0 or FIXED > 2.0:
        tl.store(x_ptr - 1, scale)


def test_a_float_that_varies_is_not_taken_for_one_value():
    for wrapper in (
        lambda x: scaled[(1,)](x, len(x) * 0.5, 0.0),
        lambda x: scaled[(1,)](x, 0.0, len(x) * 0.5),
        lambda x: scaled[(1,)](x, x.sum().item(), 0.0),
    ):
        assert check_launches(wrapper, vector(1)).verdict != "proved"


@triton.jit
def lowest(x_ptr):
    tl.store(x_ptr, float("-inf"))


def test_a_kernel_sees_its_own_builtins():
    report = check_launches(lambda x: lowest[(int(float(1)),)](x), vector(1))
    assert report.verdict == "proved"


def test_refused_sizes_are_listed():
    def wrapper(x):
        if len(x) % 16:
            raise ValueError(f"{len(x)} is odd")
        fill[(len(x) // 16,)](x, 2**20, 0.0, 16)

    report = check_launches(wrapper, vector())
    assert report.verdict == "proved"
    ((where, cause),) = report.refused
    assert where == "n % 16 != 0"
    assert cause.endswith("ValueError: n is odd")


def test_what_one_path_learns_of_a_layout_stays_there():
    def wrapper(x):
        if len(x) == 1:
            assert x.is_contiguous()
        launch(x[0], x.size(1) + (not x.is_contiguous()))

    x = SymTensor.empty(vector(1).size(0), 8)[:, :4]
    assert check_launches(wrapper, x).verdict == "refuted"
    assert x.env.prove(x.is_contiguous()).verdict == "sometimes"


def test_no_launch_is_an_error():
    with pytest.raises(InvalidError, match="launches no Triton kernel"):
        check_launches(torch.relu, vector())
    with pytest.raises(InvalidError, match="no backward"):
        check_launches(lambda x: launch(x, len(x)), vector(), backward=True)


class Faulty(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        launch(out := torch.empty_like(x), len(x))
        return out

    @staticmethod
    def backward(ctx, grad):
        launch(grad, len(ctx.saved_tensors[0]) + 1)
        return grad


@torch.library.custom_op("symshape_tests::faulty", mutates_args=())
def faulty(x: torch.Tensor, extra: int = 0) -> torch.Tensor:
    launch(out := torch.empty_like(x), len(x) + extra)
    return out


faulty.register_autograd(lambda ctx, grad: (faulty(grad, 1), None))


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(5000))

    def forward(self, x):
        assert self.weight.is_cuda
        return Faulty.apply(x * self.weight[: len(x)])


@pytest.mark.parametrize(
    "function", [Faulty.apply, faulty, torch.ops.symshape_tests.faulty, Layer()]
)
def test_backward(function):
    assert check_launches(function, vector()).verdict == "proved"
    assert check_launches(function, vector(), backward=True).verdict == "refuted"


def test_an_apply_that_was_bound_earlier():
    alias = Faulty.apply
    report = check_launches(lambda x: alias(x), vector(), backward=True)
    if torch.__version__ < "2.14":
        assert report.verdict == "refuted"
    else:
        assert report.verdict == "unknown" and "`Faulty.apply(...)`" in str(report)


def through_a_buffer(x):
    buffer = x.new_empty(len(x) + 1)
    buffer[1:].copy_(x)
    return Faulty.apply(buffer)


@pytest.mark.parametrize("function", [through_a_buffer, lambda x: Faulty.apply(x.sort().values)])
def test_a_backward_is_reached_through_other_operators(function):
    assert check_launches(function, vector(), backward=True).verdict == "refuted"


@triton.jit
def clear_tiles(tiles):
    tiles.store([tl.program_id(0) * 16, 0], tl.zeros((16, 16), tl.float32))


def test_a_descriptor_made_in_the_wrapper():
    def wrapper(x, extra):
        tiles = TensorDescriptor(x, [len(x) + extra, 16], x.stride(), [16, 16])
        clear_tiles[(triton.cdiv(len(x), 16),)](tiles)

    x = SymTensor.empty(vector(1).size(0), 16)
    assert [check_launches(wrapper, x, n).verdict for n in (0, 1)] == ["proved", "refuted"]


def test_symbols_and_real_tensors_as_arguments():
    n, index = vector(1, 9).size(0), torch.zeros(9, dtype=torch.int64)

    def wrapper(x, index, count):
        take[(count,)](x, index, torch.empty(n, device="cuda"))

    assert check_launches(wrapper, torch.ones(4), Indices(index, 0, 3), n).verdict == "proved"
    assert check_launches(wrapper, torch.ones(4), Indices(index, 0, 4), n).verdict == "refuted"
    assert not len(n.env.guards)


TABLE = torch.full((5000,), 10**6)


def overwritten(index):
    launch(index, len(index), 7)
    return index


def written_through_a_view(index):
    index[1:].add_(1)
    return index


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        (lambda index: index[1:], True),
        (lambda index: index.view(1, -1).squeeze(0).contiguous(), True),
        (lambda index: index.to(torch.int32).clone(), True),
        (lambda index: index.flip(0), True),
        (lambda index: index.to(torch.int8), False),
        (lambda index: index + 1, False),
        (lambda index: torch.empty_like(index), False),
        (lambda index: TABLE[index], False),
        (overwritten, False),
        (written_through_a_view, False),
    ],
)
def test_promises_follow_a_tensor_until_it_is_written(change, is_kept):
    def wrapper(x, index):
        index = change(index)
        take[(len(index),)](x, index, x.new_empty(len(index)))

    x = vector(1)
    index = Indices(SymTensor.empty(x.size(0), dtype="int64"), min=0, max=x.size(0) - 1)
    assert check_launches(wrapper, x, index).verdict == ("proved" if is_kept else "unknown")


def test_an_autotuner_that_hands_its_arguments_on():
    class Logging(Autotuner):
        def run(self, *args, **kwargs):
            self.count = len(args)
            return super().run(*args, **kwargs)

    class Editing(Autotuner):
        def run(self, *args, **kwargs):
            kwargs["n"] += 1
            return super().run(*args, **kwargs)

    def wrapper(x, kind):
        configs = [triton.Config({"BLOCK": size}) for size in (16, 32)]
        tuned = kind(fill, fill.arg_names, configs, [], None, None)
        tuned[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, n=len(x), value=0.0)

    report = check_launches(wrapper, vector(), Logging)
    assert report.verdict == "proved"
    assert any("Logging.run" in fact for fact in report.given)
    assert check_launches(wrapper, vector(), Editing).verdict == "unknown"


def test_everything_is_restored():
    def interrupted(x):
        launch(x, int(len(x)), float(x.sum().int().item()))  # noqa: RUF046
        if len(x) > torch.cuda.get_device_properties(x.device).multi_processor_count:
            raise KeyboardInterrupt

    def state():
        owners = builtins, math, torch.cuda, SymInt, KernelInterface, triton.runtime.driver
        own = torch.empty, triton.next_power_of_2.fn, sys.gettrace(), "int" in globals()
        return [dict(vars(owner)) for owner in owners], own, dict(vars(x.env))

    x = vector()
    before = state()
    with pytest.raises(KeyboardInterrupt):
        check_launches(interrupted, x)
    assert state() == before
    assert torch.is_grad_enabled()


def test_a_module_that_is_imported_in_a_trace_sees_no_stand_in(tmp_path, monkeypatch):
    (tmp_path / "imported_late.py").write_text("import torch\nSEEN = len, torch.empty\n")
    monkeypatch.syspath_prepend(tmp_path)

    def wrapper(x):
        import imported_late  # noqa: F401

        launch(x, len(x))

    assert check_launches(wrapper, vector()).verdict == "proved"
    assert (len, torch.empty) == sys.modules.pop("imported_late").SEEN


def test_the_example(capsys):
    runpy.run_path(
        str(Path(__file__).parents[3] / "examples/triton/row_sums.py"), run_name="__main__"
    )
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "row_sums: refuted"
    assert "in_bounds: refuted: at m=1 n=1024," in lines[2]
    assert lines[3] == "    it is proved after `assert n % 1024 != 0`"
    assert lines[-2] == "mended_row_sums: proved"
