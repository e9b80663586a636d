"""Time symshape alone on files of queries: `python -m benchmarks.operations [FILE...]`.

The measure is CPU time from a query's text to its answer. Each round is a fresh process that asks
each query once, and a query's best round counts, since a shared machine is noisy.
"""

import gc
import json
import statistics
import sys
import time
from importlib import import_module
from pathlib import Path

from benchmarks.kernels import in_fresh_process
from benchmarks.prove import CASES, machine
from symshape import answer

ROUNDS = 3
FILES = ("*_prove", "*_layout", "*_overlap", "*_simplify", "*_guards", "kernels", "triton")


def ask(queries):
    import_module("z3")  # or its import would be timed at the first hard query
    answer({**queries[-1], "timeout_ms": 0.001})  # this imports the operation, and solves nothing
    gc.freeze()
    seconds = []
    for query in queries:
        start = time.process_time()
        answer(query)
        seconds.append(time.process_time() - start)
    return seconds


def row(path):
    queries = [json.loads(line) for line in path.read_text().splitlines()]
    queries = [{key: query[key] for key in query if key != "expect"} for query in queries]
    rounds = [in_fresh_process(ask, queries) for _ in range(ROUNDS)]
    times = sorted((1000 * min(each) for each in zip(*rounds, strict=True)), reverse=True)
    share = f"{sum(times[: len(times) // 100]) / sum(times):.0%}" if len(times) >= 500 else ""
    figures = f"{statistics.median(times):.3g} ms | {times[0]:,.0f} ms | {sum(times):,.0f} ms"
    return f"| `{path.stem}` | {len(times):,} | {figures} | {share} |"


def main(*files):
    usual = (path for name in FILES for path in sorted(CASES.parent.glob(f"{name}.jsonl")))
    print("| Cases | Queries | Median | Worst | Total | Slowest 1% |\n|---|--:|--:|--:|--:|--:|")
    for path in map(Path, files) if files else usual:
        print(row(path), flush=True)
    print("", machine(), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
