"""Validate a query, and hand it to the adapter of its operation."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from symshape_solver import DEFAULT_TIMEOUT_MS, Budget

from .context import Context
from .envelope import Answer, answer_to_error, with_id
from .schema import OPERATIONS, validate


def answer(query: dict[str, Any]) -> dict[str, Any]:
    """Answer one query of the JSON contract. A bad query gets an `error`; nothing is raised."""
    try:
        return with_id(query, answer_or_raise(query))
    except Exception as error:
        return with_id(query, answer_to_error(error))


def answer_or_raise(query: object, *, hurried: bool = False) -> Answer:
    """A `hurried` answer is whole, but has `unknown` for all that is not quick."""
    valid = validate(query)
    answer_to = adapter(valid["op"])  # The budget does not pay for its import.
    timeout_ms = valid.get("timeout_ms", DEFAULT_TIMEOUT_MS)
    budget = Budget.already_spent(timeout_ms) if hurried else Budget(timeout_ms)
    # The assumptions of `explain` use the names in its text, so its adapter reads them.
    stated = valid | {"assume": []} if valid["op"] == "explain" else valid
    return answer_to(valid, Context(stated, budget))


@cache
def adapter(op: str) -> Callable[[Any, Context], Answer]:
    """Import it on first use, since the IR takes a while to import."""
    module = import_module(f".{OPERATIONS[op].module}", __package__)
    return getattr(module, op)  # type: ignore[no-any-return]
