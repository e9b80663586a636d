"""Time symshape and its peers on `prove` queries: `python -m benchmarks.prove`.

The measure is CPU time, over all threads, from a query's text to its verdict. Each engine has a
fresh process and is asked each query once. Imports and one trivial query are not timed. A query
that outlasts the cap counts as the cap and as undecided, and its process is replaced. The engines
take turns for several rounds, and each one's best round counts, since a shared machine is noisy.

Each peer runs twice. None takes text, so `plain` builds every query's terms anew. `cached` keeps
terms, analyzers and values at the hints from query to query, as symshape does by itself.
"""

import argparse
import gc
import json
import multiprocessing
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from pkgutil import resolve_name

from pebble import ProcessExpired, ProcessPool

from benchmarks.peers.expressions import Answer, Query, forget

PEERS = {
    "pytorch": "benchmarks.peers.pytorch:answer",
    "tvm": "benchmarks.peers.tvm_analyzer:answer",
    "tvm+z3": "benchmarks.peers.tvm_analyzer:answer_with_z3",
    "z3": "benchmarks.peers.plain_z3:answer",
}
ENGINES = {"symshape": "symshape:answer", **PEERS}
MODES = ("plain", "cached")
PACKAGES = ("symshape", "torch", "apache-tvm", "z3-solver")
CASES = Path(__file__).parent.parent / "tests" / "cases" / "models_prove.jsonl"
CAP_SECONDS = 5.0
RUN_LENGTH = 100  # queries a message: waking a process for each one would time cold CPU caches
# Neither always nor never true, so that an engine loads what it needs for a second attempt.
WARM_UP = {
    "op": "prove",
    "symbols": {"warm": {"min": 1, "hint": 4}},
    "assume": ["warm != 3"],
    "claim": "warm % 2 == 0",
}


@dataclass(frozen=True)
class Outcome:
    verdict: str  # or "cut off", or "error"
    seconds: float
    stage: str = ""


@cache
def load(entry_point: str) -> Callable[[Query], Answer]:
    """Import and warm up an engine, once in each worker."""
    if entry_point == ENGINES["symshape"]:
        import_module("z3")  # symshape would import it at its first hard query
    answer: Callable[[Query], Answer] = resolve_name(entry_point)
    answer(WARM_UP)
    gc.freeze()  # so that no query pays for the collector to scan the imported modules
    return answer


def ask(entry_point: str, queries: Sequence[Query], plain: bool) -> list[Outcome]:
    answer = load(entry_point)
    outcomes = []
    for query in queries:
        if plain:
            forget()
        start = time.process_time_ns()
        try:
            result = answer(query)
        except Exception as error:  # one query that an engine cannot take should not end the run
            print(f"{query.get('id')}: {error!r}", file=sys.stderr)
            result = {}
        seconds = (time.process_time_ns() - start) / 1e9
        verdict = result.get("verdict", "error") if seconds < CAP_SECONDS else "cut off"
        outcomes.append(Outcome(verdict, min(seconds, CAP_SECONDS), result.get("by", "")))
    return outcomes


def measure(entry_point: str, cases: Sequence[Query], *, plain: bool) -> list[Outcome]:
    queries = [{key: case[key] for key in case if key != "expect"} for case in cases]
    context = multiprocessing.get_context("spawn")
    with ProcessPool(1, initializer=load, initargs=[entry_point], context=context) as pool:

        def run(some: Sequence[Query]) -> list[Outcome]:
            patience = CAP_SECONDS * (1 if len(some) == 1 else 4)
            try:
                outcomes: list[Outcome] = pool.schedule(
                    ask, [entry_point, some, plain], timeout=patience
                ).result()
            except (TimeoutError, ProcessExpired):
                if len(some) == 1:
                    return [Outcome("cut off", CAP_SECONDS)]
                return [outcome for query in some for outcome in run([query])]
            return outcomes

        starts = range(0, len(queries), RUN_LENGTH)
        return [outcome for at in starts for outcome in run(queries[at : at + RUN_LENGTH])]


def median(outcomes: Sequence[Outcome]) -> float:
    return statistics.median(outcome.seconds for outcome in outcomes)


def total(outcomes: Sequence[Outcome]) -> float:
    return sum(outcome.seconds for outcome in outcomes)


def row(engine: str, cases: Sequence[Query], outcomes: Sequence[Outcome]) -> str:
    verdicts = [outcome.verdict for outcome in outcomes]
    expected = [case.get("expect", {}).get("verdict") for case in cases]
    pairs = list(zip(verdicts, expected, strict=True))
    proved = [got == want for got, want in pairs if want in ("always", "never")]
    decided = [(got, want) for got, want in pairs if got in ("always", "never", "sometimes")]
    cells = [
        engine,
        f"{sum(proved) / len(proved):.1%} ({sum(proved)} of {len(proved)})" if proved else "-",
        f"{len(decided)} of {len(cases)}",
        sum(want not in (got, None) for got, want in decided),
        f"{median(outcomes) * 1e3:.3f} ms",
        f"{total(outcomes):.2f} s",
        verdicts.count("cut off"),
        verdicts.count("error"),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def comparison(results: dict[str, list[Outcome]]) -> list[str]:
    if "symshape" not in results:
        return []
    ours = results["symshape"]
    lines = []
    for mode in MODES:
        peers = {name: outcomes for name, outcomes in results.items() if name.endswith(mode)}
        for figure in (median, total) if peers else ():
            best, name = min((figure(outcomes), name) for name, outcomes in peers.items())
            ratio = best / figure(ours)
            lines.append(f"- The best {figure.__name__} ({name}) is {ratio:.1f} times symshape's.")
    # A query with no stage was not settled, and may have been through z3.
    cheap = sum(
        o.stage != "" and o.verdict != "unknown" and not o.stage.startswith("z3") for o in ours
    )
    return [*lines, f"- symshape settled {cheap / len(ours):.1%} of the queries without z3."]


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    versions = [f"{p} {d.version}" for p in PACKAGES for d in metadata.distributions(name=p)]
    cpu = next(models, platform.processor() or platform.machine())
    return f"- {cpu}; Python {platform.python_version()}, {', '.join(versions)}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.prove", description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="ask every Nth query")
    parser.add_argument("--cases", type=Path, default=CASES, metavar="FILE", help="JSON Lines")
    options = parser.parse_args()
    if min(options.every, options.rounds) < 1:
        parser.error("--every and --rounds must be at least 1")
    try:
        cases = [json.loads(s) for s in options.cases.read_text().splitlines() if s.strip()]
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {options.cases}: {error}")
    cases = [case for case in cases if case.get("op") == "prove"][:: options.every]
    if not cases:
        parser.error(f"{options.cases} has no `prove` query")

    os.environ["PYTHONHASHSEED"] = "0"  # for the workers: the order of SymPy's sets depends on it
    results: dict[str, list[Outcome]] = {}
    for engine in options.engines * options.rounds:
        for mode in MODES if engine in PEERS else ("",):
            name = f"{engine}, {mode}" if mode else engine
            print(f"running {name}", file=sys.stderr)
            try:
                outcomes = measure(ENGINES[engine], cases, plain=mode == "plain")
            except BrokenExecutor:
                sys.exit(f"{engine} did not start: install the `bench` extra, or choose --engines")
            results[name] = min(outcomes, results.get(name, outcomes), key=total)
    print("| Engine | Provable proved | Decided | Wrong | Median | Total | Cut off | Errors |")
    print("|---" + "|--:" * 7 + "|")
    for engine, outcomes in results.items():
        print(row(engine, cases, outcomes))
    print("", *comparison(results), machine(), sep="\n")


if __name__ == "__main__":
    main()
