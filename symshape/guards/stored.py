"""The JSON form of a guard set."""

import json
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from symshape_solver import Interval, all_of, conjuncts, defined, has_bits

from ..errors import InvalidError, SymshapeError, UnsupportedError, placed
from ..syntax import normalise
from ..syntax.declarations import check_symbol
from ..syntax.parser import parse
from ..syntax.printer import to_python
from ..syntax.tree import Tree, name
from .guard import Guard, SourceLine
from .naming import parameter_names
from .python_source import is_identifier

FORMAT_VERSION = 2  # it adds shifts, bitwise operators and `next_power_of_2` to the conditions


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _Symbol(_Strict):
    name: str
    alias: str | None = None  # what the conditions call it, where the name is no identifier
    min: int | None = None
    max: int | None = None
    hint: int | None = None


class _Source(_Strict):
    file: str
    line: int


class _Guard(_Strict):
    condition: str
    sources: list[_Source] = []


class _Document(_Strict):
    format: Literal["symshape.guards"]
    version: Literal[1, 2]
    symbols: list[_Symbol]
    assumptions: list[_Guard]
    guards: list[_Guard]


def dumps(
    ranges: Mapping[str, Interval],
    hints: Mapping[str, int],
    assumptions: Sequence[Guard],
    guards: Sequence[Guard],
) -> str:
    aliases = parameter_names(ranges, lambda name: name.isascii() and is_identifier(name))

    def stored(guard: Guard) -> _Guard:
        return _Guard(
            condition=to_python(guard._tree, aliases),
            sources=[_Source(file=file, line=line) for file, line in guard.sources],
        )

    document = _Document(
        format="symshape.guards",
        # Older releases can then open every set that they could have written.
        version=2 if has_bits(guard._condition for guard in (*assumptions, *guards)) else 1,
        symbols=[
            _Symbol(
                name=symbol,
                alias=None if aliases[symbol] == symbol else aliases[symbol],
                min=low if isinstance(low, int) else None,
                max=high if isinstance(high, int) else None,
                hint=hints.get(symbol),
            )
            for symbol, (low, high) in ranges.items()
        ],
        assumptions=[stored(guard) for guard in assumptions],
        guards=[stored(guard) for guard in guards],
    )
    return json.dumps(document.model_dump(exclude_none=True), indent=2) + "\n"


def loads(
    text: str | bytes,
) -> tuple[dict[str, Interval], dict[str, int], list[Guard], list[Guard]]:
    document = _validated(text)
    ranges: dict[str, Interval] = {}
    for symbol in document.symbols:
        ranges[symbol.name] = check_symbol(symbol.name, symbol.min, symbol.max, symbol.hint, ranges)
    originals = {symbol.alias or symbol.name: symbol.name for symbol in document.symbols}
    if len(originals) < len(ranges):
        raise InvalidError("symbols: two symbols have the same alias")

    def renamed(node: Tree) -> Tree:
        if node.op == "name":
            return name(originals[node.value])
        return Tree(node.op, *map(renamed, node.args), value=node.value)

    def loaded(key: str, entries: list[_Guard]) -> list[Guard]:
        guards = []
        for at, entry in enumerate(entries):
            try:
                holds, needs = normalise.claim(renamed(parse(entry.condition, originals)))
            except SymshapeError as error:
                raise placed(error, f"{key}[{at}]") from None
            implicit = conjuncts(defined(holds))
            condition = all_of(
                (*(need for need in conjuncts(needs) if need not in implicit), holds)
            )
            guards.append(
                Guard(condition, tuple(SourceLine(s.file, s.line) for s in entry.sources))
            )
        return guards

    hints = {symbol.name: symbol.hint for symbol in document.symbols if symbol.hint is not None}
    assumptions = loaded("assumptions", document.assumptions)
    return ranges, hints, assumptions, loaded("guards", document.guards)


def _validated(text: str | bytes) -> _Document:
    try:
        data = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"the stored guards are not JSON: {error}") from None
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UnsupportedError(
            f"the stored guards have format version {version}, and this symshape reads up to "
            f"{FORMAT_VERSION}; upgrade it"
        )
    try:
        return _Document.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the top level"
        raise InvalidError(f"these are not stored guards: {place}: {problem['msg']}") from None
