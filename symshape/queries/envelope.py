"""The parts that answers of every operation share."""

from typing import Any

Answer = dict[str, Any]


def error_answer(kind: str, message: str) -> Answer:
    return {"error": {"kind": kind, "message": message}}


def unknown_verdict(reason: str) -> Answer:
    unknown = {"verdict": "unknown", "true_at": None, "false_at": None, "by": None}
    return {**unknown, "reason": reason, "given": []}


def with_given(answer: Answer, given: list[str]) -> Answer:
    """Add the facts that it rests on and that the query does not state."""
    answer["given"] = [*given, *[fact for fact in answer.get("given", ()) if fact not in given]]
    return answer


def with_id(query: object, result: Answer) -> Answer:
    return {"id": query["id"], **result} if isinstance(query, dict) and "id" in query else result
