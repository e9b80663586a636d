"""How time and memory grow: `python -m benchmarks.scaling`.

Each measurement has a fresh process, so that no cache carries over. The best of three counts.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import symshape
from symshape.queries.answer import adapter

Query = dict[str, Any]

CASES = Path(__file__).parent.parent / "tests" / "cases" / "models_prove.jsonl"
STREAMED = 100_000


def symbols(count: int) -> Query:
    return {f"s{i}": {"min": 0, "hint": 8 + i} for i in range(count + 1)}


def chained(count: int) -> list[Query]:
    """The proof needs every assumption."""
    facts = [f"s{i} < s{i + 1}" for i in range(count)]
    return [{"symbols": symbols(count), "assume": facts, "claim": f"s0 + {count} <= s{count}"}]


def on_few_symbols(count: int) -> list[Query]:
    """Like a deep network's guards."""
    facts = [f"(s{i % 2} - 1)//{2 + i // 2} + 1 != 1" for i in range(count)]
    sizes = {name: {"min": 1, "hint": 10**6} for name in ("s0", "s1")}
    return [{"symbols": sizes, "assume": facts, "claim": f"s0*s1 > {count**2 // 4}"}]


def unrelated(count: int) -> list[Query]:
    facts = [f"s{i}//2 != 0" for i in range(count)]
    return [{"symbols": symbols(count), "assume": facts, "claim": "s0*s1 > 4"}]


def stores(count: int) -> list[Query]:
    """Each program of a Triton kernel writes its own blocks, with one store for each."""
    line = "    tl.store(x + (tl.program_id(0) * {} + {}) * 16 + tl.arange(0, 16), 0)\n"
    source = "@triton.jit\ndef k(x):\n" + "".join(line.format(count, at) for at in range(count))
    tensor = {"sizes": [f"{16 * count}*n"], "strides": [1]}
    launch = {"source": source, "kernel": "k", "grid": ["n"], "args": {"x": tensor}}
    return [{"op": "triton", "symbols": {"n": {"min": 1, "max": 1000}}, **launch}]


def recorded(count: int) -> Iterator[Query]:
    """The recorded queries over and over, with new names each time, so that none repeats."""
    lines = CASES.read_text().splitlines()
    for at, line in enumerate(islice(cycle(lines), count)):
        lap = at // len(lines)
        yield json.loads(re.sub(r"\b([sui][0-9]+)\b", rf"\1_{lap}", line))


def seconds_for(make: Callable[[int], Any], count: int) -> float:
    queries = [{"op": "prove", "timeout_ms": 60_000, **query} for query in make(count)]
    import z3  # noqa: F401 - imports are not what is measured

    symshape.answer({"op": "prove", "claim": "True"})
    adapter(queries[0]["op"])
    start = time.process_time()
    answers = [symshape.answer(query) for query in queries]
    seconds = time.process_time() - start
    findings = (f for each in answers for f in ([each] if "verdict" in each else each.values()))
    if any(finding["verdict"] == "unknown" for finding in findings):
        raise AssertionError("a query was not decided")
    return seconds


def fresh(make: Callable[[int], Any], count: int) -> float:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return min(pool.map(seconds_for, [make] * 3, [count] * 3))


def stream() -> str:
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(json.dumps(query) + "\n" for query in recorded(STREAMED))
        file.flush()
        start = time.perf_counter()
        command = [sys.executable, "-m", "symshape", "batch", "--jobs", "1", file.name]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss  # in KiB, but bytes on macOS
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return f"{STREAMED:,} queries, one worker: {seconds:.0f} s, largest process {megabytes:.0f} MB"


def main() -> None:
    print(stream(), end="\n\n")  # first, while there is no other child to count
    print("| Growing | From | To | Time | Ratio |\n|---|--:|--:|--:|--:|")
    for title, make, count in (
        ("assumptions in one chain", chained, 100),
        ("assumptions on two symbols", on_few_symbols, 100),
        ("unrelated assumptions", unrelated, 100),
        ("stores in a Triton kernel", stores, 100),
        ("queries", recorded, 1982),
    ):
        small, large = fresh(make, count), fresh(make, 10 * count)
        times = f"{small * 1e3:,.0f} to {large * 1e3:,.0f} ms"
        print(f"| {title} | {count:,} | {10 * count:,} | {times} | {large / small:.1f} |")


if __name__ == "__main__":
    main()
