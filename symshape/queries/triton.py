"""The `triton` operation: the three checks of one launch of a kernel."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any

from symshape_solver import Poly

from ..errors import InvalidError, ParseError, SymshapeError, placed
from ..ir.source import Source
from ..symbolic.env import ShapeEnv
from ..triton.checks.deciding import Decider
from ..triton.checks.reporting import report
from ..triton.findings import Counterexample, Finding, conjunction
from ..triton.launch.files import kernel_named, launches
from ..triton.semantics.constexprs import next_power_of_2
from ..triton.semantics.dtypes import IN_TRITON, IntType, element_named
from ..triton.semantics.files import FileModule
from ..triton.semantics.live import from_python
from ..triton.semantics.values import HostTensor, Integer, Text, Type, Value
from ..triton.semantics.views import TensorView
from . import schema
from .context import Context
from .envelope import Answer

_QUOTED = re.compile(r"""(['"])(.*)\1""", re.DOTALL)
_POWER = re.compile(r"\b(?:triton\.)?next_power_of_2\s*\(")


def triton(query: schema.Triton, context: Context) -> Answer:
    decider = decider_of(query, context)
    known = ShapeEnv._for_query(context.facts, context.budget).guards
    findings = report(decider, known, lambda: context.budget)._findings
    answer: Answer = {n: _finding(f, query.get("repair", False)) for n, f in findings.items()}
    if query.get("smtlib"):
        answer["smtlib"] = "(reset)\n".join(decider.to_smtlib())
    return answer


def decider_of(query: schema.Triton, context: Context) -> Decider:
    module = FileModule(Source(query["source"], query.get("file", "source")))
    kernel, reader = kernel_named(module, query["kernel"]), _Reader(context)
    constexprs = {parameter.name for parameter in kernel.parameters if parameter.is_constexpr}
    given = {
        name: reader.argument(f"args.{name[:60]}", value, name in constexprs)
        for name, value in query["args"].items()
    }
    context.check_consistent()

    def grid(arguments: Mapping[str, Value]) -> list[Poly]:
        integers = {
            name: value.number
            for name, value in arguments.items()
            if isinstance(value, Integer) and name not in context.facts.ranges
        }
        return [reader.integer(f"grid[{at}]", g, integers) for at, g in enumerate(query["grid"])]

    found = launches(kernel, given, grid, context.facts, context.budget)
    return Decider(kernel, found, context.facts, context.budget)


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.storages: dict[str, object] = {}

    def argument(self, place: str, value: Any, is_constexpr: bool) -> Value:
        if isinstance(value, dict):
            return HostTensor(self.view(place, value))  # type: ignore[arg-type]
        if not isinstance(value, str):
            return from_python(value, place)
        if is_constexpr and (quoted := _QUOTED.fullmatch(value)):
            return Text(quoted[2])
        if not is_constexpr or not re.fullmatch(r"[\w.-]*", value):
            return Integer(self.integer(place, value, {}))
        with suppress(SymshapeError):
            return Integer(self.integer(place, value, {}))
        element = IN_TRITON.get(value.removeprefix("tl."))
        return Text(value) if element is None else Type(element)

    def view(self, place: str, given: schema.Pointer) -> TensorView:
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
        storage = self.storages.setdefault(given.get("storage", f"\0{place}"), object())
        order = values.get("unique", False), values.get("sorted", False)
        try:
            return TensorView(sizes, strides, offset, storage, dtype, low, high, *order)
        except InvalidError as error:
            raise placed(error, place) from None

    def integer(self, place: str, text: schema.Expression, known: dict[str, Poly]) -> Poly:
        """It may name what is `known`, and call `next_power_of_2`."""
        while isinstance(text, str) and (call := _POWER.search(text)):
            depths = accumulate((c == "(") - (c == ")") for c in text[call.end() :])
            end = next((at for at, depth in enumerate(depths, call.end()) if depth < 0), None)
            if end is None:
                raise ParseError(f"{place}: the bracket after `next_power_of_2` is never closed")
            name, size = f"_power_{len(known)}", self.integer(place, text[call.end() : end], known)
            known = {**known, name: next_power_of_2(size)}
            text = text[: call.start()] + name + text[end + 1 :]
        return self.context.integer_with(place, text, known)


def _finding(finding: Finding, repair: bool) -> Answer:
    answer: Answer = {"verdict": finding.verdict, "given": list(finding.given)}
    if finding.reason:
        answer["reason"] = finding.reason
    if example := finding.counterexample:
        answer["counterexample"], answer["message"] = _counterexample(example), str(example)
        places = dict.fromkeys(example.positions)
        answer["places"] = [{"line": place.line, "column": place.column} for place in places]
        if repair:
            answer["repair"] = conjunction(finding.repair) if finding.repair else None
    return answer


def _counterexample(example: Counterexample) -> Answer:
    answer: Answer = {
        "at": example.at,
        "programs": list(map(list, example.programs)),
        "lanes": list(map(list, example.lanes)),
        "iterations": list(example.iterations),
        "lines": [position.line for position in example.positions],
    }
    if example.value is not None:
        answer["value"] = example.value
    if example.triton:
        answer["triton"] = example.triton
    if example.pointer is not None:
        answer |= {"pointer": example.pointer, "offset": example.offset}
    if example.config:
        answer["config"] = dict(example.config)
    if example.contents:
        answer["loaded"] = {p: list(map(list, at.items())) for p, at in example.contents.items()}
    return answer
