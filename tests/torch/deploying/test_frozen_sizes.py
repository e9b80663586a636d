"""A later trace that takes a size for a constant would lose its checks, so it must fail."""

import pytest
import torch.nn.functional as F

from symshape.torch import decompose

from ..checking import export_rows, reloaded
from .outcomes import graph_alone, refused_rows


def pool(x):
    return F.max_pool1d(x.t()[None], 2, padding=1) + 1


def test_an_operator_that_fixes_a_size_stops_pytorchs_own_passes():
    program = reloaded(export_rows(pool, 1, 6, 4))
    assert refused_rows(graph_alone(program), pool, range(9)) == [0, 7, 8]
    assert refused_rows(graph_alone(decompose(program)), pool, range(9)) == [0, 7, 8]
    with pytest.raises(RuntimeError, match="needs_symshape_torch_decompose"):
        program.run_decompositions()
