"""Broadcasting of symbolic sizes."""

from collections.abc import Iterable, Sequence

from symshape_solver import ONE, ZERO, Poly, any_of, compare

from ..geometry import Dims, Geometry, Recipe
from ..reasoning.cases import SizeCase
from ..reasoning.context import CallContext


def broadcast(call: CallContext, shapes: Iterable[Dims], names: Sequence[str] = ()) -> Dims:
    """An error calls the dimensions by their `names`, if they have any."""
    result: Dims = ()
    for shape in shapes:
        if not result or shape == result:
            result = shape
            continue
        rank = max(len(result), len(shape))
        pairs = zip(*((ONE,) * (rank - len(s)) + s for s in (result, shape)), strict=True)
        result = tuple([_common_size(call, a, b, dim, names) for dim, (a, b) in enumerate(pairs)])
    return result


def _common_size(call: CallContext, a: Poly, b: Poly, dim: int, names: Sequence[str]) -> Poly:
    if a == b or b == ONE:
        return a
    if a == ONE:
        return b
    equal, a_is_one, b_is_one = compare(a, "==", b), compare(a, "==", 1), compare(b, "==", 1)
    ways = ((equal, a if b.terms else b), (b_is_one, a), (a_is_one, b))
    for condition, size in ways:
        if call.known.proves(condition):
            return size
    fits = any_of((equal, a_is_one, b_is_one))
    if not call.holds(fits):  # some guard is needed, so take the simple one that the hints suggest
        for condition, size in ways:
            if call.hint(condition) and call.branch(condition):
                return size
        name = names[dim] if names else f"dimension {dim}"
        call.require(fits, f"the sizes {{}} and {{}} of {name} do not broadcast", a, b)
    for condition, size in ways:
        if call.holds(condition):
            return size
    return call.known.choose(a_is_one, b, a)


def require_expandable(call: CallContext, size: Poly, target: Poly, dim: int) -> None:
    if size in (target, ONE):
        return
    ways = compare(size, "==", target), compare(size, "==", 1)
    if call.holds(any_of(ways)) or any(call.hint(way) and call.branch(way) for way in ways):
        return
    problem = f"the size {{}} does not expand to {{}} in dimension {dim}"
    call.require(any_of(ways), problem, size, target)


def require_broadcasts_to(call: CallContext, sizes: Dims, target: Dims) -> None:
    added = len(target) - len(sizes)
    if added < 0:
        raise call.error(f"a tensor of rank {len(sizes)} does not expand to rank {len(target)}")
    for dim, size in enumerate(sizes, added):
        require_expandable(call, size, target[dim], dim)


def expanded(call: CallContext, source: Geometry, sizes: Dims) -> Geometry:
    require_broadcasts_to(call, source.sizes, sizes)
    if sizes == source.sizes:
        return source
    added, known = len(sizes) - source.rank, call.known
    strides = [ZERO] * added
    for size, stride, target in zip(source.sizes, source.strides, sizes[added:], strict=True):
        if size != target:
            stride = known.choose(compare(size, "==", 1), ZERO, stride, compare(target, "==", 1))
        strides.append(stride)

    def exact(case: SizeCase, old: Dims) -> Dims:
        """Only a size that changes gets the stride 0. A new dimension starts with size 1."""
        new = [
            stride if case.test(size, "==", target) else ZERO
            for size, stride, target in zip(source.sizes, old, sizes[added:], strict=True)
        ]
        for dim in reversed(range(added)):
            kept = new and case.test(sizes[dim], "==", 1)
            new.insert(0, sizes[dim + 1] * new[0] if kept else ZERO)
        return tuple(new)

    return Geometry(sizes, tuple(strides), source.offset, Recipe(exact, (source,)), positive=False)
