"""Operators that a later trace gets wrong whatever form they are given."""

import pytest
import torch.nn.functional as F

from symshape.torch import ExportError, decompose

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


def stretch(x):
    return F.interpolate(x.t()[None], scale_factor=1.1, mode="linear")


def test_a_scale_that_leaves_a_length_as_it_was_is_refused_once_decomposed():
    program = reloaded(export_rows(stretch, 1, 24, 14))
    with pytest.raises(ExportError, match="interpolation by a scale") as caught:
        decompose(program)
    assert caught.value.failing_at == {"x.shape[0]": 2}
    lost = refused_rows(graph_alone(program.run_decompositions()), stretch, range(1, 25))
    assert set(range(2, 10)) <= set(lost) and 14 not in lost
    longer = decompose(export_rows(stretch, 10, 24, 14))
    assert not refused_rows(longer.module(), stretch, range(10, 25))
