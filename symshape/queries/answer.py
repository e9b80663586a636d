"""`symshape.answer`."""

from typing import Any

from ..errors import LimitError, SymshapeError
from .operations import Answer, run
from .schema import validate


def answer(query: dict[str, Any]) -> Answer:
    """Answer one query of the JSON contract. A bad query gets an `error`; nothing is raised."""
    try:
        result = run(validate(query))
    except SymshapeError as error:
        result = error_answer(error.kind, str(error))
    except (RecursionError, MemoryError, OverflowError):
        result = error_answer(LimitError.kind, "the query is too large or nests too deep")
    except Exception as error:  # a batch or a service must outlive a bug
        result = error_answer("internal", f"a bug in symshape: {error!r}")
    return with_id(query, result)


def error_answer(kind: str, message: str) -> Answer:
    return {"error": {"kind": kind, "message": message}}


def with_id(query: object, result: Answer) -> Answer:
    return {"id": query["id"], **result} if isinstance(query, dict) and "id" in query else result
