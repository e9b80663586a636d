"""`symshape.answer`."""

from collections.abc import Callable
from typing import Any

from symshape_solver import DEFAULT_TIMEOUT_MS, Budget

from ..errors import LimitError, SymshapeError
from .context import Context
from .envelope import Answer, error_answer, with_id
from .operations import OPERATIONS
from .schema import validate


def answer(query: dict[str, Any]) -> dict[str, Any]:
    """Answer one query of the JSON contract. A bad query gets an `error`; nothing is raised."""
    return _answer(query, Budget)


def answer_hurriedly(query: dict[str, Any]) -> Answer:
    """As if its time were already up: a whole answer, with `unknown` for all that is not quick."""
    return _answer(query, Budget.already_spent)


def _answer(query: object, budget: Callable[[float], Budget]) -> Answer:
    try:
        valid = validate(query)
        context = Context(valid, budget(valid.get("timeout_ms", DEFAULT_TIMEOUT_MS)))
        result = OPERATIONS[valid["op"]](valid, context)
    except SymshapeError as error:
        result = error_answer(error.kind, str(error))
    except (RecursionError, MemoryError, OverflowError):
        result = error_answer(LimitError.kind, "the query is too large or nests too deep")
    except Exception as error:  # a batch or a service must outlive a bug
        result = error_answer("internal", f"a bug in symshape: {error!r}")
    return with_id(query, result)
