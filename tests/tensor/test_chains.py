"""Random chains of operators against real tensors, at the hints and at other accepted sizes."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symshape.tensor import OverlapError

from .chains import Chain, addresses, torch
from .programs import COMPOSITES, IMAGES, LAYOUTS, VIEWS

randoms = st.integers(0, 2**32).map(Random)
half = settings(max_examples=settings().max_examples // 2)
fewer = settings(max_examples=settings().max_examples // 5)
each_kind = pytest.mark.parametrize(
    "kinds", [VIEWS, LAYOUTS, IMAGES, COMPOSITES], ids=["views", "layouts", "images", "composites"]
)


@each_kind
@given(randoms)
def test_sizes_strides_offsets_and_aliasing_are_pytorchs(kinds, random):
    chain = Chain(random, kinds, 4)
    chain.compare()
    chain.check_guards_are_needed()
    chain.check_refusals()


@each_kind
@fewer
@given(randoms)
def test_without_hints(kinds, random):
    Chain(random, kinds, 4, hinted=False).compare()


@fewer
@given(randoms)
def test_layout_properties_are_pytorchs(random):
    chain = Chain(random, LAYOUTS, 3)
    name, tensor = chain.tensors.popitem()
    last = torch.channels_last_3d if tensor.ndim == 5 else torch.channels_last
    strided_like = tensor.is_channels_last_3d if tensor.ndim == 5 else tensor.is_channels_last
    for point in chain.points(8):
        real = chain.at(point)[name]
        dense = torch.ops.aten.is_non_overlapping_and_dense(real)
        assert tensor.is_contiguous().evaluate(point) == real.is_contiguous(), chain
        assert tensor.is_non_overlapping_and_dense.evaluate(point) == dense, chain
        assert strided_like.evaluate(point) == torch.ops.aten.is_strides_like_format(real, last)
        if real.numel():
            packed = real.is_contiguous(memory_format=last)
            assert tensor.is_contiguous(memory_format=last).evaluate(point) == packed, chain


@half
@given(randoms)
def test_disjointness_agrees_with_the_enumerated_addresses(random):
    chain = Chain(random, VIEWS, 3)
    a, b = (random.choice(list(chain.tensors)) for _ in range(2))
    check = chain.tensors[a].is_disjoint_from(chain.tensors[b])
    if check.verdict == "refuted":
        with torch.device("meta"):  # the sizes may be too large to allocate
            real, (first, second) = chain.at(check.counterexample.at), check.counterexample.indices
        assert torch._C._is_alias_of(real[a], real[b]), chain
        assert real[a][first].storage_offset() == real[b][second].storage_offset(), chain
        return
    assert check.verdict == "proved", chain
    for real in map(chain.at, chain.points(8)):
        if torch._C._is_alias_of(real[a], real[b]):
            assert not {*addresses(real[a]).values()} & {*addresses(real[b]).values()}, chain


@half
@given(randoms)
def test_internal_overlap_agrees_with_the_enumerated_addresses(random):
    chain = Chain(random, VIEWS, 3)
    name, tensor = chain.tensors.popitem()
    check = tensor.is_non_overlapping()
    if check.verdict == "refuted":
        found = addresses(chain.at(check.counterexample.at)[name])
        first, second = check.counterexample.indices
        assert first != second and found[first] == found[second], chain
        return
    assert check.verdict == "proved", chain
    for point in chain.points(8):
        found = addresses(chain.at(point)[name])
        assert len({*found.values()}) == len(found), chain


def is_safe_write(destination, source):
    written, read = addresses(destination), addresses(source)
    if len({*written.values()}) < len(written):
        return False
    if not torch._C._is_alias_of(destination, source):
        return True
    return written == read or not {*written.values()} & {*read.values()}


@half
@given(randoms)
def test_a_write_is_accepted_only_where_it_is_safe(random):
    chain = Chain(random, VIEWS, 2)
    name, tensor = chain.tensors.popitem()
    view, dim = f"{name}[..., None]", random.randrange(max(tensor.ndim, 1))
    ends = [(":-1", "1:"), (":", ":"), ("1::2", ":-1:2"), (":1", "-1:"), ("1:2", "2:3")]
    cuts = [f"{view}[{':, ' * dim}{end}]" for end in random.choice(ends)]
    destination, source = (eval(cut, chain.symbolic) for cut in cuts)
    chain.lines |= dict(zip(("destination", "source"), cuts, strict=True))
    if destination.size(dim).hint != source.size(dim).hint:
        return
    assert destination.size(dim) == source.size(dim)  # a guard, which rules out broadcasting
    try:
        destination.add_(source)
    except OverlapError as error:
        real = chain.at(error.counterexample.at)
        assert not is_safe_write(real["destination"], real["source"]), chain
    else:
        for real in map(chain.at, chain.points(8)):
            assert is_safe_write(real["destination"], real["source"]), chain
