"""`Indices`: a tensor of integers with what is promised of them, as a call from Python gives it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from symshape_solver import ONE, TRUE, Condition, Poly, all_of, compare

from ...errors import InvalidError
from ...layout.overlap import last_address
from ...symbolic.env import ShapeEnv
from ...symbolic.values import SymInt, common_env, poly_of, sym_int
from ...tensor.tensor import SymTensor, without_torch_tensors
from ..semantics.dtypes import IntType, element_named
from ..semantics.promises import Ends, Placement, Table
from .relations import read_relation

Size = SymInt | int


@dataclass(frozen=True, eq=False)
class Indices:
    """It promises that a tensor's integers lie from `min` to `max`, all differ, or never fall.

    A row runs along the last dimension. `min` and `max` may list an end for each column, `sorted`
    is said of each row, and `unique_rows` says that no two rows are equal.
    """

    tensor: Any
    min: Size | Sequence[Size | None] | None = None
    max: Size | Sequence[Size | None] | None = None
    unique: bool = False
    sorted: bool = False
    unique_rows: bool = False
    _: KW_ONLY
    _relations: tuple[tuple[str, Mapping[str, Any]], ...] = field(default=(), repr=False)
    _first: Any = field(default=None, repr=False)  # the tensor that the promises were made of
    _whole: Any = field(default=None, repr=False)  # that or its copy, if `tensor` is a view of it

    def where(self, relation: str, /, **names: Indices | Size) -> Indices:
        """Add a promise such as `start[i] + length[i] <= start[i + 1]`, for every `i` in range.

        `names` has the other tensors, and any numbers. The one name that is left is this tensor's.
        """
        if not isinstance(relation, str):
            raise InvalidError(f"`where` takes text, not {type(relation).__name__}")
        if self._whole is not None:
            raise InvalidError("`where` is for the tensor that was promised; call `viewed_as` last")
        for name, value in names.items():
            if not isinstance(value, Indices | SymInt | int):
                kind = type(value).__name__
                raise InvalidError(f"`{name}` must be an Indices or an integer, not {kind}")
        return replace(self, _relations=(*self._relations, (relation, names)))

    def viewed_as(self, view: Any) -> Indices | None:
        """Move the promises to a view. One of another storage or dtype has none."""
        whole = self.tensor if self._whole is None else self._whole
        old, new = _symbolic(whole), _symbolic(view)
        shared, distance = old._storage._shared_with(new._storage)
        if new._dtype != old._dtype or distance.bytes != 0:
            return None
        if shared is not TRUE and not (new._env or old._env or ShapeEnv())._holds(shared):
            return None
        return replace(self, tensor=view, _first=self._subject, _whole=whole)

    def copied_to(self, copy: Any) -> Indices | None:
        """Move them to a tensor of the same shape and values, unless its dtype may change those.

        A copy of a part keeps the range, and the order and uniqueness of a vector.
        """
        own, new = _symbolic(self.tensor), _symbolic(copy)
        whole = own if self._whole is None else _symbolic(self._whole)
        env = common_env(*self._ends(), env=own._env or new._env or whole._env) or ShapeEnv()
        table, dtype = _table(self, _symbolic(self._subject)), element_named(new._dtype)
        if not isinstance(dtype, IntType) or len(own.shape) != len(new.shape):
            return None
        (low, high), (least, most) = table.ends(None), dtype.span
        alike = (compare(a, "==", b) for a, b in zip(_layout(own)[0], _layout(new)[0], strict=True))
        if not env._holds(all_of((*alike, compare(low, ">=", least), compare(high, "<=", most)))):
            return None
        if _layout(own) == _layout(whole):
            return replace(self, tensor=copy, _first=self._subject, _whole=None)
        if not env._holds(_is_part(own, whole)):
            return None
        strides = tuple(own._geometry.strides)
        is_vector = len(strides) == len(table.sizes) == 1
        keeps_order = is_vector and env._holds(compare(strides[0], ">=", 1))
        start, stop = (None if e is None else sym_int(e, env) for e in table.stated_ends(None))
        return Indices(copy, start, stop, self.unique and keeps_order, self.sorted and keeps_order)

    @property
    def _subject(self) -> Any:
        return self.tensor if self._first is None else self._first

    def _ends(self) -> Iterator[Any]:
        for ends in (self.min, self.max):
            yield from ends if isinstance(ends, tuple | list) else (ends,)

    def _symbolic_parts(self) -> Iterator[Any]:
        """Yield each value that may belong to a `ShapeEnv`, but for its own tensor."""
        yield from self._ends()
        yield from _symbolic(self._subject).shape
        for value in (value for _, names in self._relations for value in names.values()):
            yield from value._symbolic_parts() if isinstance(value, Indices) else (value,)


class Tables:
    """It makes one table for all the `Indices` that promise the same of one tensor."""

    def __init__(self, env: ShapeEnv) -> None:
        self.env = env
        self._tables: dict[object, Table] = {}
        self._read: set[object] = set()

    def placement(self, given: Indices) -> Placement:
        _, strides, offset = _layout(
            _symbolic(given.tensor if given._whole is None else given._whole)
        )
        return Placement(self._of(given), strides, offset)

    def _of(self, given: Indices) -> Table:
        new = _table(given, _symbolic(given._subject))
        key = id(given._subject), new.low, new.high, new.unique, new.sorted, new.unique_rows
        table = self._tables.setdefault(key, new)
        for text, names in given._relations:
            if (table, text, id(names)) not in self._read:
                self._read.add((table, text, id(names)))
                self._relate(table, text, names)
        return table

    def _relate(self, table: Table, text: str, names: Mapping[str, Any]) -> None:
        own: dict[str, None] = {}

        def table_named(name: str) -> Table:
            if isinstance(other := names.get(name), Indices):
                if other._whole is not None:
                    raise InvalidError(f"`{name}` is a view; name the tensor that was promised")
                return self._of(other)
            own[name] = None
            if name in names or len(own) > 1:
                raise InvalidError(f"in `{text[:80]}`, give the tensor `{name}=` as an Indices")
            return table

        numbers = {n: poly_of(v) for n, v in names.items() if not isinstance(v, Indices)}
        relation = read_relation(text, table_named, self.env._current().ranges, numbers)
        if all(element.table is not table for element in relation.elements):
            raise InvalidError(f"`{text[:80]}` does not name the tensor that it is promised of")
        table.relations.append(relation)


def _table(given: Indices, tensor: SymTensor) -> Table:
    dtype = element_named(tensor._dtype)
    if not isinstance(dtype, IntType):
        raise InvalidError(f"Indices takes integers, not {tensor._dtype}")
    flags = bool(given.unique), bool(given.sorted), bool(given.unique_rows)
    return Table(tuple(tensor._geometry.sizes), dtype, _end(given.min), _end(given.max), *flags)


def _end(given: Any) -> Ends:
    if isinstance(given, tuple | list):
        return tuple(None if end is None else integer(end, "an end") for end in given)
    return None if given is None else integer(given, "an end")


def _symbolic(tensor: Any) -> SymTensor:
    (symbolic,) = without_torch_tensors((tensor,))
    if not isinstance(symbolic, SymTensor):
        raise InvalidError(f"Indices takes a tensor, not {type(tensor).__name__}")
    return symbolic


def _layout(tensor: SymTensor) -> tuple[tuple[Poly, ...], tuple[Poly, ...], Poly]:
    geometry = tensor._geometry
    return tuple(geometry.sizes), tuple(geometry.strides), geometry.offset


def _is_part(view: SymTensor, whole: SymTensor) -> Condition:
    """The whole is contiguous, and the view lies between its ends."""
    (sizes, strides, start), (lengths, steps, first) = _layout(whole), _layout(view)
    needs, count = [compare(first, ">=", start)], ONE
    for size, stride in zip(reversed(sizes), reversed(strides), strict=True):
        needs.append(compare((stride - count) * (size - 1), "==", 0))
        count *= size
    return all_of((*needs, compare(first + last_address(lengths, steps), "<", start + count)))


def integer(value: Any, role: str) -> Poly:
    try:
        return poly_of(value)
    except TypeError:
        raise InvalidError(f"{role} must be an integer, not {type(value).__name__}") from None
