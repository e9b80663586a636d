"""Runs a deployed model at many sizes, with eager PyTorch as the oracle."""

import torch
from torch.utils._pytree import tree_leaves

from ..checking import rows
from .kinds import KINDS

# PyTorch 2.12 branches on `ceil_mode`, and that keeps its passes from the other kinds beside it.
_APART = {"ceil_mode"} if torch.__version__ < "2.13" else set()


def all_kinds(x):
    return {name: function(x) for name, function in KINDS.items() if name not in _APART}


def refused(run, eager, inputs):
    """Yield the inputs at which it raises. At the others it must give eager's values."""
    for arguments in inputs:
        try:
            result = run(*arguments)
        except Exception:  # each route has its own errors
            yield arguments
            continue
        shapes = [list(each.shape) for each in arguments]
        expected = eager(*arguments)
        if isinstance(expected, dict):  # so that a failure names its kind
            result = dict(zip(expected, tree_leaves(result), strict=True))
        else:
            result, expected = tree_leaves(result), tree_leaves(expected)
        torch.testing.assert_close(
            result, expected, atol=1e-4, rtol=1e-4, msg=lambda text, at=shapes: f"at {at}: {text}"
        )


def refused_rows(run, eager, sizes):
    torch.manual_seed(0)
    return [len(x) for (x,) in refused(run, eager, [(rows(n),) for n in sizes])]


def graph_alone(program):
    """Give the program's module without the checks that PyTorch makes outside the graph."""
    module = program.module(check_guards=False)
    module.validate_inputs = False
    return module
