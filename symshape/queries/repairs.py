"""What the adapters share about repairs: the hints that go in, and the text that comes out."""

from ..guards.guard_set import GuardSet, conjunction
from .context import Context
from .schema import Query


def declared(query: Query, context: Context) -> GuardSet:
    """Return the query's symbols with their hints, which a repair accepts where they are safe."""
    hints = {name: symbol.get("hint") for name, symbol in query.get("symbols", {}).items()}
    given = {name: hint for name, hint in hints.items() if hint is not None}
    return GuardSet(context.facts.ranges, given, (), ())


def repair_text(repair: GuardSet | None) -> str | None:
    return None if repair is None else conjunction(repair)
