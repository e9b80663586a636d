"""Check Triton kernels, and time that beside plain z3: `python -m benchmarks.triton_kernels`.

symshape's time is CPU time from a query's text to its whole answer, the best of several fresh
processes. z3's is its own alone. Each refutation is replayed under Triton's interpreter.
"""

import json
import time
from importlib import import_module
from importlib.metadata import version
from unittest.mock import patch

from benchmarks.kernels import in_fresh_process
from benchmarks.peers import z3_triton
from benchmarks.prove import CASES, machine
from benchmarks.third_party import launches
from symshape import answer

ROUNDS = 3
CHECKS = ("in_bounds", "race_free", "no_overflow")  # z3 is timed on these alone
FURTHER_CHECKS = ("lane_race_free", "well_formed")


def ask(queries):
    import z3  # noqa: F401 - or its import would be timed at the first hard query

    source = "@triton.jit\ndef warm_up(p):\n    tl.load(p)"
    answer({"op": "triton", "source": source, "kernel": "warm_up", "grid": [1], "args": {"p": 0}})
    results = []
    for query in queries:
        start = time.process_time()
        result = answer(query)
        results.append((time.process_time() - start, result))
    return results


def confirm(queries, results):
    from tests.triton.replay import replays

    for query, result in zip(queries, results, strict=True):
        for check in CHECKS:
            if example := result[check].get("counterexample"):
                assert replays(query, check, example, installed(query)), (query["kernel"], check)


def installed(query):
    """The kernel itself, if it is another package's."""
    if "origin" not in query:
        return None
    with patch("torch.utils._triton.has_triton", return_value=True):  # or PyTorch hides its own
        module = import_module(query["origin"].replace("/", "."))
    module.rsqrt = lambda x: x  # the interpreter has no libdevice, and no address depends on it
    return getattr(module, query["kernel"])


def compare_launches(queries):
    from benchmarks.third_party.wrappers import compare

    compare([query for query in queries if query["origin"].startswith("liger")])


def table(queries):
    rounds = [in_fresh_process(ask, queries) for _ in range(ROUNDS)]
    seconds, results = zip(*min(rounds, key=lambda r: sum(s for s, _ in r)), strict=True)
    in_fresh_process(confirm, queries, results)
    every = (*CHECKS, *FURTHER_CHECKS)
    print(f"\n| Kernel | {' | '.join(every)} | Time | z3 |\n|---|{'---|' * len(every)}--:|--:|")
    decided, further_decided, peer_decided, peer_total = 0, 0, 0, 0.0
    for query, time_taken, result in zip(queries, seconds, results, strict=True):
        peer_seconds, theirs = z3_triton.answer(query)
        ours = [result[check]["verdict"] for check in CHECKS]
        assert all(a == b or "unknown" in (a, b) for a, b in zip(ours, theirs, strict=True)), query
        decided += 3 - ours.count("unknown")
        further = [result[check]["verdict"] for check in FURTHER_CHECKS]
        further_decided += len(further) - further.count("unknown")
        peer_decided += 3 - theirs.count("unknown")
        peer_total += peer_seconds
        times = f"{time_taken * 1e3:,.0f} ms | {peer_seconds * 1e3:,.0f} ms"
        name = query.get("id", query["kernel"]).rpartition("/")[2]
        print(
            f"| `{name}` | {' | '.join(ours + further)} | {times}{'*' * ('unknown' in theirs)} |",
            flush=True,
        )
    print(
        f"\nOf {3 * len(queries)} checks, symshape decides {decided} in {sum(seconds):.2f} s,"
        f" and z3 {peer_decided} in {peer_total:.2f} s. A * marks where z3 left one undecided."
        f" symshape also decides {further_decided} of {2 * len(queries)} further checks."
    )
    for query, result in zip(queries, results, strict=True):
        for check in every if "origin" in query else ():
            if detail := result[check].get("message") or result[check].get("reason"):
                print(f"- `{query['kernel']}`, {check}: {detail}")


def main():
    others = launches.queries()
    in_fresh_process(compare_launches, others)
    table(others)
    table([json.loads(line) for line in CASES.with_name("triton.jsonl").read_text().splitlines()])
    print(f"\n{machine()}\n- liger-kernel {version('liger-kernel')}, triton {version('triton')}.")


if __name__ == "__main__":
    main()
