"""The parts that answers of every operation share."""

from typing import Any

Answer = dict[str, Any]


def error_answer(kind: str, message: str) -> Answer:
    return {"error": {"kind": kind, "message": message}}


def unknown_verdict(reason: str) -> Answer:
    return {"verdict": "unknown", "true_at": None, "false_at": None, "by": None, "reason": reason}


def with_id(query: object, result: Answer) -> Answer:
    return {"id": query["id"], **result} if isinstance(query, dict) and "id" in query else result
