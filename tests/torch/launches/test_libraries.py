"""Wrappers with the habits of libraries: launchers of their own, streams, logarithms, warm-ups."""

import math

import pytest

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

import triton.language as tl  # noqa: E402
from triton.runtime.autotuner import Autotuner  # noqa: E402

from symshape.torch import check_launches  # noqa: E402

from .test_launches import fill, launch, vector  # noqa: E402


class Cached(triton.KernelInterface):
    def __init__(self, fn):
        self.fn, self.cache = fn, {}

    def run(self, *args, **kwargs):
        key = tuple(getattr(each, "dtype", each) for _, each in enumerate(args))
        if key not in self.cache:
            compiled = self.fn.run(*args, **kwargs)
            self.cache[key] = compiled
        else:
            compiled = self.cache[key]
            compiled[kwargs["grid"]](*args)


class Regridding(Cached):
    def run(self, *args, **kwargs):
        kwargs.update(grid=(9,))
        self.fn.run(*args, **kwargs)


class Lengthening(Cached):
    def run(self, *args, **kwargs):
        args = (args[0], args[1] + 1, *args[2:])
        self.fn.run(*args, **kwargs)


class Adding(Cached):
    def run(self, *args, **kwargs):
        self.fn.run(*args, **kwargs)
        fill[(1,)](args[0], 99, 0.0, 16)


class Inventing(Autotuner):
    def run(self, *args, **kwargs):
        config = triton.Config({"BLOCK": 3})
        self.fn.run(*args, **kwargs, **config.all_kwargs())


class Choosing(Autotuner):
    def run(self, *args, **kwargs):
        config = self.configs[-1]
        self.fn.run(*args, **kwargs, **config.all_kwargs())


@pytest.mark.parametrize(
    ("launcher", "extra", "verdict"),
    [(Cached, 0, "proved"), (Cached, 1, "refuted")]
    + [(each, 0, "unknown") for each in (Regridding, Lengthening, Adding)],
)
def test_a_launcher_is_followed_only_if_it_hands_the_launch_on(launcher, extra, verdict):
    kernel = launcher(fill)
    report = check_launches(lambda x: kernel[(9,)](x, len(x) + extra, 1.0, 16), vector())
    assert report.verdict == verdict
    assert any("Cached.run" in fact for fact in report.given) == (launcher is Cached)


@pytest.mark.parametrize(
    ("tuner", "blocks", "pruning", "verdict"),
    [
        (Choosing, (16, 32), None, "proved"),
        (Choosing, (3, 32), None, "refuted"),
        (Choosing, (16, 3), {"early_config_prune": lambda each, *_, **__: each[:1]}, "unknown"),
        (Inventing, (16, 32), None, "unknown"),
    ],
)
def test_a_tuner_of_its_own_may_choose_any_configuration(tuner, blocks, pruning, verdict):
    configs = [triton.Config({"BLOCK": block}) for block in blocks]
    kernel = tuner(fill, fill.arg_names, configs, ["n"], None, None, prune_configs_by=pruning)
    assert check_launches(lambda x: kernel[(9,)](x, len(x), 1.0), vector()).verdict == verdict


@pytest.mark.parametrize(
    "rounded",
    [
        lambda n: math.ceil(math.log2(n)),
        lambda n: math.floor(math.log2(n)),
        lambda n: int(math.log2(n)),
        lambda n: triton.next_power_of_2(math.ceil(math.sqrt(n))),
    ],
)
def test_a_rounded_logarithm_or_root_is_python_s(rounded):
    def each_size(x):
        value = rounded(len(x))
        traced[len(range(len(x)))] = value
        launch(x, len(x))

    traced = {}
    assert check_launches(each_size, vector(1, 18)).verdict == "proved"
    assert traced == {n: rounded(n) for n in range(1, 19)}


def test_a_fault_that_needs_the_value_of_a_root_is_unknown():
    def wrapper(x):
        launch(x, len(x) + (math.ceil(math.sqrt(len(x))) > 3))

    assert check_launches(wrapper, vector(5, 9)).verdict == "unknown"


def test_the_current_stream_and_profiling_marks():
    def wrapper(x, stream=None):
        with torch.cuda.stream(stream or torch.cuda.current_stream()), torch.cuda.nvtx.range("a"):
            launch(x, len(x))
        torch.cuda.current_stream().synchronize()

    assert check_launches(wrapper, vector()).verdict == "proved"
    assert "second stream" in check_launches(wrapper, vector(), "other").uncovered[0].cause


@pytest.mark.parametrize(
    ("warm", "real", "verdict"), [(0, 0, "proved"), (1, 1, "refuted"), (1, 0, "unknown")]
)
def test_a_kernel_that_was_warmed_up(warm, real, verdict):
    kernel = triton.JITFunction(fill.fn)  # the interpreter compiles nothing

    def wrapper(x):
        compiled = kernel.warmup(x, len(x) + warm, 1.0, BLOCK=16, num_warps=2, grid=(1,))
        compiled._init_handles()
        assert compiled.n_regs + compiled.metadata.shared > 0
        compiled[(9, 1, 1)](x, len(x) + real, 1.0, 16)

    report = check_launches(wrapper, vector())
    assert report.verdict == verdict, str(report)


def test_an_operator_gets_the_defaults_of_its_own_body():
    @torch.library.custom_op("symshape_tests::typed", mutates_args=("x",))
    def typed(x: torch.Tensor, dtype: torch.dtype = torch.float16) -> None:
        launch(x, len(x) + (dtype == torch.float16))

    report = check_launches(typed, vector())
    assert (report.function, report.verdict) == ("typed", "refuted")


@pytest.mark.parametrize(
    ("version", "extra", "verdict"),
    [("3.8.0", 0, "proved"), ("3.8.0", 1, "refuted"), ("3.9.0", 0, "unknown")],
)
def test_before_3_9_a_scalar_can_be_indexed_as_a_vector(version, extra, verdict, monkeypatch):
    @triton.jit
    def clear(x_ptr):
        tl.store(x_ptr + tl.program_id(0)[:, None], 0.0)

    monkeypatch.setattr(triton, "__version__", version)
    assert check_launches(lambda x: clear[(len(x) + extra,)](x), vector()).verdict == verdict
