"""A hook is never run, so nothing is proved unless its text tells all that it does."""

import pytest

from .kernels import query, verdicts

ABOVE = """
from elsewhere import helper, table
NAME = "at"
def zeroing(name):
    return lambda named: named[name].zero_()
def hook(named, reset_only=False):
    {body}
@triton.autotune([triton.Config({{"B": 1}}, {own})] * 2, key=[], {shared})
"""
PLACES = [{"own": "pre_hook=hook"}, {"shared": "pre_hook=hook"}, {"shared": "post_hook=hook"}]


def in_bounds(body="pass", own="", shared=""):
    """The kernel strays if `at` holds a zero."""
    asked = query(
        "tl.load(x + tl.load(at) - B)",
        above=ABOVE.format(body=body, own=own, shared=shared).rstrip(),
        at="tensor(1, dtype=int32, min=1, max=1)",
        B="1",
    )
    del asked["args"]["B"]
    return verdicts(asked)[0]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "body",
    [
        "pass",
        "named['x'].zero_()",
        "if not reset_only and named.get('x').numel() > len(NAME): print(named['n'])",
        "size = triton.cdiv(named['n'], 4)",
    ],
)
def test_a_harmless_hook_keeps_the_proof(body, place):
    assert in_bounds(body, **place) == "p"


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "body",
    [
        "named['at'].zero_()",
        "named[NAME].zero_()",
        "for name in named: named[name].zero_()",
        "named['x'].resize_(0)",
        "named['x'].data = named['at']",
        "named['at'][:] = 0",
        "at = named['at']; at -= 1",
        "named['x'] = named['at']; named['x'].zero_()",
        "named = {'x': named['at']}; named['x'].zero_()",
        "len = named['at'].fill_; len(0)",
        "min([0], key=named['at'].apply)",
        "helper(named)",
        "table.get('x')",
        "import elsewhere",
        "named['k'][1,](named['x'])",
    ],
)
def test_any_other_hook_leaves_it_unknown(body, place):
    assert in_bounds(body, **place) == "u"


@pytest.mark.parametrize(("name", "verdict"), [("x", "p"), ("at", "u")])
def test_a_tensor_is_zeroed_by_its_name(name, verdict):
    assert in_bounds(own=f"pre_hook=zeroing('{name}')") == verdict
    assert in_bounds(shared=f"reset_to_zero=['{name}']") == verdict


def test_a_hook_from_another_module():
    assert in_bounds(own="pre_hook=helper") == in_bounds(shared="post_hook=helper") == "u"


ZEROING = "def hook(named, *_, **__):\n    named['at'].zero_()\n"
TWO = "[triton.Config({})] * 2"
COUNTING = "count = tl.load(at)\ntl.load(x + count - 1)\ntl.debug_barrier()\ntl.store(at, 0)"


def all_given(above, below="", body="tl.load(x + tl.load(at) - 1)"):
    promised = "tensor(1, dtype=int32, min=1, max=1)"
    asked = query(body, grid="1", above=above, at=promised, y="tensor(1)")
    return verdicts({**asked, "source": asked["source"] + below})[0]


@pytest.mark.parametrize(
    ("above", "options", "verdict"),
    [
        ("", TWO, "p"),
        ("", "imported()", "p"),
        ("", "imported(), reset_to_zero=['y'], **more", "p"),
        (ZEROING, f"{TWO}, pre_hook=hook", "u"),
        (ZEROING, "[triton.Config({}, pre_hook=hook)]", "u"),
        (ZEROING, "imported(), post_hook=hook, **more", "u"),
        (ZEROING, "[triton.Config(each, pre_hook=hook) for each in imported()]", "u"),
        (ZEROING + "more = {'pre_hook': hook}\n", f"{TWO}, **more", "u"),
        ("", f"{TWO}, reset_to_zero=['at']", "u"),
        ("", f"{TWO}, reset_to_zero={{'at': 0}}", "u"),
    ],
)
def test_hooks_count_when_every_argument_is_given(above, options, verdict):
    above = f"from elsewhere import imported, more\n{above}@triton.autotune({options}, key=[])"
    assert all_given(above) == verdict


@pytest.mark.parametrize(
    "below",
    [
        "kernel.fn.add_pre_run_hook(hook)",
        "kernel.fn.pre_run_hooks.append(hook)",
        "kernel.pre_hook = hook",
        "for each in [kernel]: each.post_hook = hook",
        "setattr(kernel, 'pre_hook', hook)",
    ],
)
def test_a_hook_that_is_added_later(below):
    assert all_given(f"{ZEROING}@triton.autotune({TWO}, key=[])", below) == "u"


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("[triton.Config({})]", "p"),
        (TWO, "u"),
        (f"{TWO}, restore_value=['at']", "p"),
        (f"{TWO}, restore_value=['at'], post_hook=lambda *_, **__: None", "u"),
    ],
)
def test_a_trial_run_may_break_a_promise(options, verdict):
    assert all_given(f"@triton.autotune({options}, key=[])", body=COUNTING) == verdict
