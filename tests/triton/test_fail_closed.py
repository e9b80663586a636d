"""What the reader does not understand is never proved, and a proof lists what it rests on."""

import pytest

from symshape import ShapeEnv, SymTensor, UnsupportedError, answer
from symshape.triton import check

from .kernels import query, verdicts

STRAYS_IF = "if {}:\n  tl.store(x - 1, 0)"
TUNED = "@triton.autotune({}, key=[])"
CONFIGS = "configs = [triton.Config({'B': 0})]\n"


def without(asked, name):
    del asked["args"][name]
    return asked


@pytest.mark.parametrize(
    ("body", "above"),
    [
        (STRAYS_IF.format("MODE == 1"), "from settings import MODE"),
        (STRAYS_IF.format("not MODE"), "from settings import MODE"),
        (STRAYS_IF.format("MODE is None"), "from settings import MODE"),
        (STRAYS_IF.format("MODE"), "MODE = 0\nfrom settings import *"),
        (STRAYS_IF.format("MODE"), "MODE = 0\ndef f():\n  global MODE\n  MODE = 1"),
        (STRAYS_IF.format("MODE"), "MODE = 0\nglobals().update(MODE=1)"),
        (STRAYS_IF.format("MODE[0]"), "MODE = [0]\nother = MODE\nother[0] = 1"),
        (STRAYS_IF.format("x.dtype.element_ty == tl.float16"), ""),
        ("tl.load(x, flags=1)", ""),
        ("tl.brand_new_operation()", ""),
        ("helper(x)", "from elsewhere import helper"),
        ("helper(n.to(tl.int64))", "from elsewhere import helper"),
        ("helper(x)", "@wrapped\n@triton.jit\ndef helper(x):\n  pass"),
        (STRAYS_IF.format("MODE['a'][0]"), "MODE = {'a': [0]}\nMODE['a'][0] = 1"),
        (STRAYS_IF.format("MODE[0][0]"), "MODE = [[0]]\nfor m in MODE: m.append(m.pop() + 1)"),
        ("tl.load(x + min(i, n - 1))", "from elsewhere import *"),
        ('tl.inline_asm_elementwise("st.u8 [$1], 0;", "=r,l", [n], tl.int32, True, 1)', ""),
        ("a = tl.load(c)\nfor k in range(n):\n  tl.load(x + tl.load(c) - a)\n  tl.store(c, k)", ""),
        ("tl.load(x + tl.load(c, volatile=True) - tl.load(c, volatile=True))", ""),
    ],
)
def test_what_is_not_understood_is_unknown(body, above):
    assert verdicts(query(body, above=above, c="tensor(1, dtype=int64)"))[0] == "u"


@pytest.mark.parametrize(
    ("above", "message"),
    [
        ("@halved", "this decorator is not understood"),
        ("@triton.autotune([], key=[], magic=1)", "this option is not understood"),
        ("from elsewhere import found\n" + TUNED.format("found()"), "cannot work out this list"),
        (CONFIGS + "configs.append(other)\n" + TUNED.format("configs"), "cannot work out"),
        (CONFIGS + "extend(configs)\n" + TUNED.format("configs"), "cannot work out"),
        (
            CONFIGS + "for c in configs: c.kwargs['B'] = 9\n" + TUNED.format("configs"),
            "cannot work",
        ),
        (CONFIGS + "configs[0].kwargs.update(B=9)\n" + TUNED.format("configs"), "cannot work"),
        ("@triton.heuristics({'B': lambda a: a['x'].is_cuda})", "cannot work out these heuristics"),
    ],
)
def test_a_wrapper_that_is_not_understood_is_refused(above, message):
    asked = without(query("tl.load(x + B)", above="ABOVE = 0", B=0), "B")
    error = answer(asked | {"source": asked["source"].replace("ABOVE = 0", above)})["error"]
    assert error["kind"] == "unsupported" and message in error["message"]


def test_a_fault_that_pruning_may_remove_is_unknown():
    configs = "[triton.Config({'B': b}) for b in (0, 9)], prune_configs_by={'top_k': 1}"
    assert (
        verdicts(without(query("tl.load(x + B)", above=TUNED.format(configs), B=0), "B")) == "upp"
    )


@pytest.mark.parametrize(
    "pruner", ["return [triton.Config({'B': 9})]", "configs[0].kwargs['B'] = 9\n  return configs"]
)
def test_a_pruner_that_may_make_a_configuration_proves_nothing(pruner):
    configs = "[triton.Config({'B': 0})] * 2, prune_configs_by={'early_config_prune': prune}"
    above = f"def prune(configs, named, **more):\n  {pruner}\n{TUNED.format(configs)}"
    assert verdicts(without(query("tl.load(x + B)", above=above, B=0), "B"))[0] == "u"


@pytest.mark.parametrize(("mode", "expected"), [("'n'", "r"), ("n", "p")])
def test_a_quoted_constexpr_is_text_even_if_it_names_a_symbol(mode, expected):
    assert verdicts(query(STRAYS_IF.format("MODE == 'n'"), MODE=mode))[0] == expected


def test_a_file_must_be_right_in_every_version():
    body = "tl.load(x + tl.minimum(tl.load(at), 200) * 4)"
    result = answer(query(body, x="tensor(256)", at="tensor(1, dtype=uint8)"))["in_bounds"]
    assert result["counterexample"]["triton"] == "3.8"
    assert result["message"].startswith("under Triton 3.8, ")


@pytest.mark.parametrize(("dtype", "expected"), [("float8_e4m3fn", "r"), ("float8_e5m2", "p")])
def test_a_float8_has_two_names(dtype, expected):
    body = "if x.dtype.element_ty == tl.float8e4nv:\n  tl.load(x - 1)"
    assert verdicts(query(body, x=f"tensor(n, dtype={dtype})"))[0] == expected


def test_a_promise_in_a_condition_needs_its_load_in_bounds():
    body = "if tl.load(at + n + pid) > 3:\n  tl.store(x, 0)"
    assert verdicts(query(body, at="tensor(n, dtype=int32, min=0, max=3)")) == "ruu"


@pytest.mark.parametrize(
    ("body", "name", "fact"),
    [
        (
            "tl.store(x + i, tl.load(y + i, i < n), i < n)",
            "race_free",
            "`y` and `x` share no memory",
        ),
        ("tl.load(x + tl.load(y) % 1)", "in_bounds", "`y` holds int32 or int64"),
        ("tl.assume(tl.load(y) > 0)", "well_formed", "the `tl.assume` at line 8 holds"),
        ("tl.load(x + pid * 2**30 * 4 % n)", "in_bounds", "no integer overflows"),
        ("tl.load(x + tl.arange(0, 3), False)", "in_bounds", "the launch is well formed"),
    ],
)
def test_a_proof_lists_what_it_rests_on(body, name, fact):
    finding = answer(query(body, y="tensor(n)"))[name]
    assert finding["verdict"] == "proved" and fact in finding["given"]


def test_a_helper_that_is_given_no_address_is_listed():
    finding = answer(query("helper()", above="from elsewhere import helper"))["in_bounds"]
    assert "`helper` at line 8 makes no address of its own" in finding["given"]


def test_a_plain_proof_rests_on_nothing():
    result = answer(query("tl.store(x + i, 0, i < n)"))
    assert [part["given"] for part in result.values() if isinstance(part, dict)] == [[]] * 5


@pytest.fixture(scope="module")
def triton():
    return pytest.importorskip("tests.triton.replay", reason="needs Triton").triton


def test_require_asks_for_what_a_proof_rests_on(triton):
    tl = triton.language

    @triton.jit
    def first_of_row(x, n):
        tl.store(x + tl.program_id(0) * n, 0.0)

    env = ShapeEnv()
    m, n = env.size("m", min=1, max=2**20), env.size("n", min=1, max=2**20)
    report = check(first_of_row, (m,), SymTensor.empty(m, n), n)
    assert report.in_bounds.verdict == "proved"
    with pytest.raises(AssertionError, match="no_overflow: refuted"):
        report.require("in_bounds")


@pytest.mark.parametrize(("key", "verdict"), [(["n"], "proved"), ([], "refuted")])
def test_an_autotuner_reuses_its_choice_where_the_key_is_the_same(triton, key, verdict):
    tl = triton.language

    def fitting(configs, named, **_):
        return [config for config in configs if config.kwargs["B"] <= named["n"]]

    configs = [triton.Config({"B": block}) for block in (1, 8)]

    @triton.autotune(configs, key, prune_configs_by={"early_config_prune": fitting})
    @triton.jit
    def head(x, n, B: tl.constexpr):
        tl.load(x + tl.arange(0, B))

    env = ShapeEnv()
    n = env.size("n", min=1, max=99, hint=50)
    assert check(head, (1,), SymTensor.empty(n), n).in_bounds.verdict == verdict
    assert not list(env.guards)


def test_two_closures_of_one_name_stay_apart(triton):
    tl = triton.language

    def shifting(by):
        by = tl.constexpr(by)

        @triton.jit
        def shifted(x):
            return x + by

        return shifted

    near, far = shifting(0), shifting(9)

    @triton.jit
    def both(x):
        tl.load(near(x))
        tl.load(far(x))

    assert check(both, (1,), SymTensor.empty(2)).in_bounds.verdict != "proved"


def test_a_heuristic_sees_a_tensor_as_torch_would_show_it(triton):
    torch, tl = pytest.importorskip("torch"), triton.language

    @triton.heuristics(
        {"BY": lambda a: 9 * (isinstance(a["x"], torch.Tensor) and a["x"].dtype == torch.float32)}
    )
    @triton.jit
    def shifted(x, BY: tl.constexpr):
        tl.load(x + BY)

    assert check(shifted, (1,), SymTensor.empty(2)).in_bounds.verdict == "refuted"


def test_a_live_wrapper_that_is_not_triton_s_is_refused(triton):
    @triton.jit
    def nothing(x):
        pass

    class Halving(triton.runtime.Heuristics):
        def run(self, x, **named):
            return self.fn.run(x[:1], **named)

    with pytest.raises(UnsupportedError, match="Halving is not understood"):
        check(Halving(nothing, ["x"], {}), (1,), SymTensor.empty(2))


@pytest.mark.parametrize("misuse", ["q = p + 1", "q = p[None]", "tl.store(x, p)"])
def test_a_block_pointer_is_no_tensor(misuse):
    body = f"p = tl.make_block_ptr(x, (n,), (1,), (0,), (4,), (0,))\n{misuse}"
    assert answer(query(body))["well_formed"]["verdict"] == "unknown"
