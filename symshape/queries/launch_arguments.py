"""Read the `args` and the `grid` of a `triton` query as the values that a kernel is given."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from ..errors import InvalidError, SymshapeError, placed
from ..triton.semantics.dtypes import IN_TRITON, IntType, element_named
from ..triton.semantics.live import from_python
from ..triton.semantics.values import HostTensor, Integer, Text, Type, Value
from ..triton.semantics.views import ArgumentView
from . import schema
from .context import Context

_QUOTED = re.compile(r"""(['"])(.*)\1""", re.DOTALL)


class ArgumentReader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.storages: dict[str, object] = defaultdict(object)

    def argument(self, place: str, value: Any, is_constexpr: bool) -> Value:
        if isinstance(value, dict):
            return HostTensor(self.view(place, value))  # type: ignore[arg-type]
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

    def view(self, place: str, given: schema.PointerArgument) -> ArgumentView:
        context, values = self.context, given.get("values", {})
        sizes, strides = (
            tuple(context.size(f"{place}.{key}[{at}]", text)[1] for at, text in enumerate(texts))
            for key, texts in (("sizes", given["sizes"]), ("strides", given["strides"]))
        )
        if len(sizes) != len(strides):
            raise InvalidError(f"{place} has {len(sizes)} sizes but {len(strides)} strides")
        dtype = element_named(given["dtype"]) if "dtype" in given else None
        if "dtype" in given and not (dtype and (isinstance(dtype, IntType) or not values)):
            wanted = "an integer dtype, such as int32" if values else "a dtype, such as float32"
            raise InvalidError(f"{place}.dtype should be {wanted}, not `{given['dtype'][:60]}`")
        low, high = (
            None if text is None else context.integer(f"{place}.values.{key}", text)[1]
            for key, text in (("min", values.get("min")), ("max", values.get("max")))
        )
        offset = context.integer(f"{place}.offset", given.get("offset", 0))[1]
        storage = self.storages[given["storage"]] if "storage" in given else object()
        order = values.get("unique", False), values.get("sorted", False)
        try:
            return ArgumentView(sizes, strides, offset, storage, dtype, low, high, *order)
        except InvalidError as error:
            raise placed(error, place) from None
