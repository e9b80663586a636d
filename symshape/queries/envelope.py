"""Write the parts that the answers of every operation share."""

from typing import Any

from ..errors import LimitError, SymshapeError
from ..syntax.places import details_of

Answer = dict[str, Any]


def error_answer(kind: str, message: str, **details: Any) -> Answer:
    return {"error": {"kind": kind, "message": message, **details}}


def answer_to_error(error: Exception) -> Answer:
    """Any exception has an answer, since a batch or a service must outlive a bug."""
    if isinstance(error, SymshapeError):
        return error_answer(error.kind, str(error), **details_of(error))
    if isinstance(error, RecursionError | MemoryError | OverflowError):
        return error_answer(LimitError.kind, "the query is too large or nests too deep")
    return error_answer("internal", f"a bug in symshape: {error!r}")


def unknown_verdict(reason: str) -> Answer:
    unknown = {"verdict": "unknown", "true_at": None, "false_at": None, "by": None}
    return {**unknown, "reason": reason, "given": []}


def with_given(answer: Answer, given: list[str]) -> Answer:
    """Add the facts that the answer rests on and that the query does not state."""
    answer["given"] = (
        [*dict.fromkeys((*given, *answer["given"]))] if "given" in answer else [*given]
    )
    return answer


def with_id(query: object, result: Answer) -> Answer:
    return {"id": query["id"], **result} if isinstance(query, dict) and "id" in query else result
