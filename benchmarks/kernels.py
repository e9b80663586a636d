"""Time symshape, isl and plain z3 on `deps` queries: `python -m benchmarks.kernels`.

The measure is CPU time from a query's text to its answer, with each engine in a fresh process and
each query asked once. A whole answer also has the counterexamples and the list of dependences. The
best of several rounds counts, except for z3, which has one.
"""

import json
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pkgutil import resolve_name

from benchmarks.prove import CASES, machine

ENGINES = {
    "symshape": "symshape:answer",
    "isl": "benchmarks.peers.isl:answer",
    "isl, verdicts alone": "benchmarks.peers.isl:verdicts",
    "z3, verdicts alone": "benchmarks.peers.z3_kernels:answer",
}
ROUNDS = 5
CAP_SECONDS = 5.0
WARM_UP = {
    "op": "deps",
    "symbols": {"warm": {"min": 1}},
    "buffers": {"up": ["warm"]},
    "source": "for w in range(warm):\n    up[w//2] += 1",
}


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def ask(engine, cases):
    """For each case, the seconds taken and the answer, or None if the engine refuses it."""
    import z3  # noqa: F401 - or its import would be timed at the first hard query

    answer = resolve_name(ENGINES[engine])
    answer(WARM_UP)
    results = []
    for case in cases:
        start = time.process_time()
        try:
            result = answer(case)
        except Exception:
            result = None
        results.append((min(time.process_time() - start, CAP_SECONDS), result))
    return results


def verdicts(case, result):
    """Pairs of the verdict given and the right one."""
    wanted = {**case["expect"]["parallel"], "": case["expect"]["in_bounds"]}
    given = {**result["parallel"], "": result["in_bounds"]} if result else {}
    return [
        (given.get(key, {}).get("verdict", "unknown"), "proved" if holds else "refuted")
        for key, holds in wanted.items()
    ]


def row(group, engine, cases):
    rounds = [in_fresh_process(ask, engine, cases) for _ in range(1 if "z3" in engine else ROUNDS)]
    seconds, results = zip(*min(rounds, key=lambda r: sum(s for s, _ in r)), strict=True)
    pairs = [pair for both in zip(cases, results, strict=True) for pair in verdicts(*both)]
    right = sum(given == wanted for given, wanted in pairs)
    wrong = sum(given not in (wanted, "unknown") for given, wanted in pairs)
    times = f"{statistics.median(seconds) * 1e3:.1f} ms | {sum(seconds):.2f} s"
    times = times if any(results) else "- | -"
    return f"| {len(cases)} {group} | {engine} | {right} of {len(pairs)} | {wrong} | {times} |"


def long_program(statements):
    """Each statement reads two of many buffers and writes a third."""
    buffers = {f"B{at}": ["n", "m"] for at in range(statements // 2)}
    names = list(buffers)
    lines = []
    for at in range(statements):
        a, b, c = (names[(at * step + step) % len(names)] for step in (1, 3, 7))
        lines += ["for i in range(1, n):", "  for j in range(m):"]
        lines.append(f"    {a}[i, j] = {b}[i - 1, j] + {c}[i, m - 1 - j]")
    symbols = {"n": {"min": 0}, "m": {"min": 0}}
    query = {"op": "deps", "symbols": symbols, "buffers": buffers, "source": "\n".join(lines)}
    return query | {"timeout_ms": 60_000}


def main():
    cases = [json.loads(line) for line in CASES.with_name("kernels.jsonl").read_text().splitlines()]
    print("| Kernels | Engine | Checks right | Wrong | Median | Total |\n|---|---|--:|--:|--:|--:|")
    for group in ("affine", "flat"):
        for engine in ENGINES:
            print(row(group, engine, [c for c in cases if c["id"].startswith(group)]), flush=True)
    short, long = (
        min(in_fresh_process(ask, "symshape", [long_program(n)])[0][0] for _ in range(ROUNDS))
        for n in (100, 1000)
    )
    print(
        f"\n- 100 statements take {short:.2f} s and 1,000 take {long:.2f} s: {long / short:.1f}x."
    )
    print(machine())


if __name__ == "__main__":
    main()
