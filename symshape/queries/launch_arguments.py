"""Read the `args` of a `triton` query as the values that a kernel is given."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from symshape_solver import Poly

from ..errors import InvalidError, SymshapeError
from ..syntax.places import blamed, blaming, in_field
from ..triton.launch.relations import read_relation
from ..triton.semantics.dtypes import IN_TRITON, FloatType, IntType, element_named
from ..triton.semantics.live import from_python
from ..triton.semantics.promises import Ends, Placement, Table
from ..triton.semantics.values import HostTensor, Integer, Text, Type, Value
from ..triton.semantics.views import ArgumentView
from . import schema
from .context import Context

_QUOTED = re.compile(r"""(['"])(.*)\1""", re.DOTALL)


class ArgumentReader:
    def __init__(self, context: Context, args: Mapping[str, Any]) -> None:
        self.context, self.args = context, args
        self.storages: dict[str, object] = defaultdict(object)
        self._views: dict[str, ArgumentView] = {}
        self._placements: dict[object, Placement] = {}

    def argument(self, name: str, is_constexpr: bool) -> Value:
        place, value = _place(name), self.args[name]
        if isinstance(value, dict):
            return HostTensor(self._pointers[name])
        if not isinstance(value, str):
            return from_python(value, place)
        if is_constexpr and (quoted := _QUOTED.fullmatch(value)):
            return Text(quoted[2])
        if not is_constexpr or not re.fullmatch(r"[\w.-]*", value):
            return Integer(self.context.integer_with(place, value, {}))
        with suppress(SymshapeError):
            return Integer(self.context.integer_with(place, value, {}))
        element = IN_TRITON.get(value.removeprefix("tl."))
        return Text(value) if element is None else Type(element)

    @cached_property
    def _pointers(self) -> dict[str, ArgumentView]:
        """They are read together, since a relation promises something of each that it names."""
        given = {name: value for name, value in self.args.items() if isinstance(value, dict)}
        self._views = {name: self._view(_place(name), self.args[name]) for name in given}
        for name in (name for name in given if given[name].get("values")):
            with blaming(_place(name)):
                table = self._table(name)
            for at, text in enumerate(given[name]["values"].get("where", ())):
                try:
                    relation = read_relation(text, self._table, self.context.facts.ranges, {})
                except SymshapeError as error:
                    raise in_field(error, f"{_place(name)}.values.where[{at}]") from None
                table.relations.append(relation)
        return self._views

    def _table(self, name: str) -> Table:
        """Arguments that promise the same of one tensor have one table."""
        if (view := self._views.get(name)) is None:
            raise InvalidError(f"`{name[:60]}` is not a pointer among the arguments")
        if view.promised:
            return view.promised.table
        if isinstance(view.dtype, FloatType):
            raise InvalidError(f"`{name}` does not hold integers")
        place, values = _place(name), self.args[name].get("values", {})
        low, high = (self._ends(f"{place}.values.{key}", values.get(key)) for key in ("min", "max"))
        unique, ordered, rows = (
            values.get(key, False) for key in ("unique", "sorted", "unique_rows")
        )
        try:
            table = Table(view.sizes, view.dtype, low, high, unique, ordered, rows)
        except InvalidError as error:
            raise in_field(error, place) from None
        layout = view.storage, view.sizes, view.strides, view.offset, view.dtype
        key = *layout, low, high, unique, ordered, rows
        promised = self._placements.setdefault(key, Placement(table, view.strides, view.offset))
        self._views[name] = replace(view, promised=promised)
        return promised.table

    def _ends(self, place: str, given: schema.Ends | None) -> Ends:
        def end(place: str, text: schema.Expression | None) -> Poly | None:
            return None if text is None else self.context.integer(place, text)[1]

        if isinstance(given, list):
            return tuple(end(f"{place}[{at}]", text) for at, text in enumerate(given))
        return end(place, given)

    def _view(self, place: str, given: schema.PointerArgument) -> ArgumentView:
        context, values = self.context, given.get("values", {})
        sizes, strides = (
            tuple(context.size(f"{place}.{key}[{at}]", text)[1] for at, text in enumerate(texts))
            for key, texts in (("sizes", given["sizes"]), ("strides", given["strides"]))
        )
        if len(sizes) != len(strides):
            problem = f"{place} has {len(sizes)} sizes but {len(strides)} strides"
            raise blamed(InvalidError(problem), place)
        dtype = element_named(given["dtype"]) if "dtype" in given else None
        if "dtype" in given and not (dtype and (isinstance(dtype, IntType) or not values)):
            wanted = "an integer dtype, such as int32" if values else "a dtype, such as float32"
            problem = f"{place}.dtype should be {wanted}, not `{given['dtype'][:60]}`"
            raise blamed(InvalidError(problem), f"{place}.dtype")
        offset = context.integer(f"{place}.offset", given.get("offset", 0))[1]
        storage = self.storages[given["storage"]] if "storage" in given else object()
        return ArgumentView(sizes, strides, offset, storage, dtype)


def _place(name: str) -> str:
    return f"args.{name[:60]}"
