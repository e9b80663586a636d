"""What the tests and the load benchmark ask."""

import json
from pathlib import Path

QUICK = {"op": "prove", "symbols": {"n": {"min": 0}}, "claim": "n >= 0"}
HOPELESS = {
    "op": "prove",
    "symbols": {name: {"min": 1} for name in "xyz"},
    "claim": "x**3 + y**3 == z**3",
}
_AMPLE_MS = 30_000


def cases(step=1):
    """Every `step`th of each case file, with budgets that keep the clock out of the answers."""
    found = [
        json.loads(line)
        for path in sorted((Path(__file__).parents[1] / "cases").glob("*.jsonl"))
        for line in path.read_text("utf-8").splitlines()[::step]
    ]
    return [{**case, "timeout_ms": 100 if is_hopeless(case) else _AMPLE_MS} for case in found]


def is_hopeless(case):
    return case.get("expect", {}).get("unknown_ok", False)


def essence(answer):
    """Where the clock ran out, two answers need agree only in that."""
    return "unknown" if answer.get("verdict") == "unknown" else answer
