"""Try each limit of a query under caps on memory and time: `python -m tests.campaigns.limits`.

The largest input that a limit allows must get an answer or one of our errors. Ten times as much
must be refused. Each runs in a process of its own.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from math import isqrt, log

from symshape import answer

MEMORY_CAP = 2**31  # of address space
CPU_CAP_SECONDS = 120
_FOUR = {name: {"min": 1} for name in "abcd"}


def prove(claim, symbols=_FOUR, **more):
    return {"op": "prove", "symbols": symbols, "claim": claim, **more}


def nested(template, depth):
    before, after = template.split("{}")
    return before * depth + "a" + after * depth


def names(count):
    return [f"s{i}" for i in range(count)]


def sizes(count):
    return {name: {"min": 1} for name in names(count)}


def view(rank):
    return {"sizes": names(rank), "strides": names(rank)[::-1]}


def deps(lines):
    return {"op": "deps", "symbols": _FOUR, "buffers": {"A": ["a"]}, "source": "\n".join(lines)}


def loops(depth):
    heads = [f"{' ' * i}for i{i} in range(a):" for i in range(depth)]
    return deps([*heads, f"{' ' * depth}A[i0 + i{depth - 1}] += 1"])


def triton(*body, above=""):
    head = f"{above}\n@triton.jit\ndef kernel(x, n, B: tl.constexpr = 1):\n"
    args = {"x": {"sizes": ["a"], "strides": [1]}, "n": "a"}
    launch = {"kernel": "kernel", "grid": ["a"], "args": args}
    source = head + "".join(f"    {line}\n" for line in body)
    return {"op": "triton", "symbols": _FOUR, "source": source, **launch}


def calls(depth):
    links = (f"@triton.jit\ndef f{i}(k):\n    return f{i + 1}(k + 1)\n" for i in range(depth - 1))
    last = f"@triton.jit\ndef f{depth - 1}(k):\n    return k\n"
    return triton("tl.load(x + f0(n))", above="".join(links) + last)


def unrolled(operations):
    """Each turn of the innermost loop has about fifty."""
    depth = int(log(operations / 50, 4))
    heads = (f"{' ' * i}for i{i} in tl.static_range(4):" for i in range(depth))
    return triton(*heads, f"{' ' * depth}k = {' + '.join(['i0'] * 24)}") | {"timeout_ms": 30_000}


def configurations(count):
    tuned = f"@triton.autotune([triton.Config({{'B': b}}) for b in range({count})], key=[])"
    return triton("tl.load(x + B, mask=B < n)", above=tuned)


# What is counted: about the most that is allowed, and a query with that many.
LIMITS = {
    "characters in an expression": (100_000, lambda n: prove("a*b+" * (n // 4 - 1) + "a>c")),
    "characters in a name": (1000, lambda n: prove("x" * n + " > 0", {"x" * n: {}})),
    "brackets": (100, lambda n: prove(nested("({})", n) + " > b")),
    "nested operations": (198, lambda n: prove("-" * n + "a > b")),
    "nested divisions": (99, lambda n: prove(nested("({} + c)//b", n) + " < d")),
    "nested maxima": (49, lambda n: prove(nested("max(b - 2*{}, c)", n) + " < d")),
    "nested connectives": (49, lambda n: prove(nested("(b > c or c > d and {})", n))),
    "symbols": (10_000, lambda n: prove("+".join(names(n)[:10_000]) + " > 10000", sizes(n))),
    "assumptions": (10_000, lambda n: prove("a > b", assume=[f"a != {i}*b" for i in range(n)])),
    "guards": (
        10_000,
        lambda n: {"op": "guards", "symbols": _FOUR, "guards": [f"a != {i}*b" for i in range(n)]},
    ),
    "rank of a layout": (64, lambda n: {"op": "layout", "symbols": sizes(n), **view(n)}),
    "rank of an overlap": (
        64,
        lambda n: {"op": "overlap", "symbols": sizes(n), "a": view(n), "b": view(n)},
    ),
    "bits": (999, lambda n: prove(f"a*b != 2**{n} + 1")),
    "degree": (512, lambda n: prove(f"a**{n} != b**{n} + 1")),
    "terms": (14, lambda n: prove(f"(a + b + c - d)**{n} != 5")),
    "comparisons": (12, lambda n: prove(nested("(({} > b) == (c > d))", n))),
    "fractions": (8, lambda n: prove(nested("trunc({}/b)", n) + " > c")),
    "characters in a loop nest": (
        1_000_000,
        lambda n: deps(f"k = A[{i:6} + b * c - d]" for i in range(n // 26)),
    ),
    "pairs of accesses": (
        250_000,
        lambda n: deps(
            ["for i in range(b):", *(f" A[i + {i}] = A[c*i - {i}]" for i in range(isqrt(n // 2)))]
        ),
    ),
    "loops": (64, loops),
    "depth of an index": (145, lambda n: deps([f"A[{'-' * n}b] = 0"])),
    "characters in a Triton kernel": (
        999_000,
        lambda n: triton(*(f"tl.store(x + {i:6}, 0)" for i in range(n // 28))),
    ),
    "operations once unrolled": (200_000, unrolled),
    "calls": (19, calls),
    "configurations": (1000, configurations),
    "characters in a pasted error": (8_000_000, lambda n: {"op": "explain", "text": "(" * n}),
}


def capped(name, count):
    query = LIMITS[name][1](count)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_SECONDS, CPU_CAP_SECONDS))
    start = time.process_time()
    kind = answer(query).get("error", {}).get("kind", "answered")
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return kind, f"{kind}, {time.process_time() - start:.2f} s, {megabytes} MB"


def tried(name, count):
    with ProcessPoolExecutor(1) as pool:
        try:
            return pool.submit(capped, name, count).result()
        except BrokenProcessPool:
            return "killed", "killed"


def main():
    failures = 0
    print("| Limit | At it | At ten times |\n|---|---|---|")
    for name in sys.argv[1:] or LIMITS:
        most = LIMITS[name][0]
        (within, at), (beyond, past) = tried(name, most), tried(name, 10 * most)
        failed = within not in ("answered", "limit") or beyond != "limit"
        failures += failed
        print(f"| {name} | {at} | {past} |{' FAILED' * failed}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
