"""Finds promises about loaded integers under which a refuted check is proved.

Each guess is one that the counterexample's values break. Guesses count only if the whole check is
proved again under them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from symshape_solver import ZERO, Budget, OutOfTime, Poly

from ...errors import ContradictionError
from ...syntax.printer import show
from ..launch.launches import Launch
from ..semantics.dtypes import IntType
from ..semantics.promises import Placement, Table
from ..semantics.records import PointerAccess, Property
from ..semantics.values import HostTensor
from ..semantics.views import ArgumentView
from .claims import Fault
from .deciding import Decider
from .witnesses import contents

_MAX_PROMISES = 4
_MAX_TRIALS = 40
_KEYWORDS = {"low": "min", "high": "max"}


class _Guess(NamedTuple):
    """It sets a field of a pointer's table, in one `column` or else in all."""

    pointer: str
    field: str
    value: Poly | bool
    column: int | None = None


def find_promise(decider: Decider, name: Property, fault: Fault, budget: Budget) -> str | None:
    """Return them in words, as "`ids` has min=0, max=n - 1", or None if none were found."""
    trials = iter(range(_MAX_TRIALS))

    def outcome(guesses: tuple[_Guess, ...]) -> Fault | bool:
        with suppress(ContradictionError):
            launches = [_promising(launch, guesses) for launch in decider.launches]
            judgement = Decider(decider.kernel, launches, decider.facts, budget).decide(name)
            return judgement.counterexample or judgement.verdict == "proved"
        return False

    # The search is by breadth, so that it finds the fewest promises.
    pending: list[tuple[tuple[_Guess, ...], Fault]] = [((), fault)]
    seen: set[frozenset[_Guess]] = set()
    with suppress(OutOfTime):
        for made, left in pending:
            for guess in _guesses(name, left) if len(made) < _MAX_PROMISES else ():
                if frozenset(more := (*made, guess)) in seen:
                    continue
                seen.add(frozenset(more))
                if budget.spent or next(trials, None) is None:
                    return None
                if (found := outcome(more)) is True:
                    return _in_words(_promising(fault.claim.model.launch, more).views, more)
                if found is not False:
                    pending.append((more, found))
    return None


def _guesses(name: Property, fault: Fault) -> Iterator[_Guess]:
    model, event = fault.claim.model, fault.claim.events[0].event
    if isinstance(event, PointerAccess):
        sizes = model.views[event.pointer].sizes
    else:
        sizes = tuple(dict.fromkeys(size for view in model.views.values() for size in view.sizes))
    for pointer, held in contents(fault).items():
        view = model.views[pointer]
        is_shared = sum(other.storage is view.storage for other in model.views.values()) > 1
        if pointer not in model.launch.arguments or is_shared or not _can_promise(view):
            continue
        table, values = _table(view), [value for _, value in sorted(held.items())]
        if min(values) < 0:
            yield _Guess(pointer, "low", ZERO)
        is_table = len(table.sizes) > 1 and (table.columns or 0) > 1
        placement = Placement(table, view.strides, ZERO)
        for end in (end for size in sizes for end in (size, size - 1)):
            for offset, value in held.items():
                if value > end.evaluate(fault.point):
                    column = placement.column(ZERO + offset) if is_table else None
                    yield _Guess(pointer, "high", end, column)
        if name.endswith("race_free"):
            if table.sizes and not table.sorted and values != sorted(values):
                yield _Guess(pointer, "sorted", True)
            if len(set(values)) < len(values):
                if is_table and not table.unique_rows:
                    yield _Guess(pointer, "unique_rows", True)
                if not table.unique:
                    yield _Guess(pointer, "unique", True)


def _can_promise(view: ArgumentView) -> bool:
    is_integer = view.dtype is None or isinstance(view.dtype, IntType)
    return is_integer and (view.promised is None or view.is_whole)


def _table(view: ArgumentView) -> Table:
    dtype = view.dtype if isinstance(view.dtype, IntType) else None
    return view.promised.table if view.promised else Table(view.sizes, dtype)


def _promising(launch: Launch, guesses: tuple[_Guess, ...]) -> Launch:
    """Return the launch with these promises too. Its relations then name the new tables."""
    views, arguments = launch.views, dict(launch.arguments)
    old = {name: _table(view) for name, view in views.items() if view.promised}
    old |= {guess.pointer: _table(views[guess.pointer]) for guess in guesses}
    new = {table: replace(table, relations=[]) for table in old.values()}
    for pointer, field, value, column in guesses:
        table = new[old[pointer]]
        changed: Any = value
        if column is not None:
            ends = (table.stated_ends(at)[1] for at in range(table.columns or 0))
            changed = tuple(value if at == column else end for at, end in enumerate(ends))
        new[old[pointer]] = replace(table, **{field: changed})
    for before, after in new.items():
        for relation in before.relations:
            named = tuple(e._replace(table=new.get(e.table, e.table)) for e in relation.elements)
            after.relations.append(relation._replace(elements=named))
    for name in old.keys() & arguments.keys():
        view = views[name]
        placement = view.promised or Placement(old[name], view.strides, view.offset)
        promised = replace(placement, table=new[old[name]])
        arguments[name] = HostTensor(replace(view, promised=promised))
    return replace(launch, arguments=arguments)


def _in_words(views: Mapping[str, ArgumentView], guesses: tuple[_Guess, ...]) -> str:
    parts = []
    for pointer in dict.fromkeys(guess.pointer for guess in guesses):
        table, fields = _table(views[pointer]), {g.field for g in guesses if g.pointer == pointer}
        options = (
            f"{_KEYWORDS.get(field, field)}={_shown(getattr(table, field))}"
            for field in ("low", "high", "unique", "sorted", "unique_rows")
            if field in fields
        )
        parts.append(f"`{pointer}` has {', '.join(options)}")
    return ", and ".join(parts)


def _shown(value: object) -> str:
    if isinstance(value, Poly):
        return show(value)
    return f"({', '.join(map(_shown, value))})" if isinstance(value, tuple) else str(value)
