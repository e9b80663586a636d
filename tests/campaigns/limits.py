"""Try each limit of a query under caps on memory and time: `python -m tests.campaigns.limits`.

The largest input that a limit allows must get an answer or one of our errors. Ten times as much
must be refused. With a small budget, the answer must come at most half a second of CPU time late,
and so must those to the `HEAVY` inputs. Each runs in a process of its own.

`--deadlines` leaves out the slow runs, and tries only the small budget.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from math import isqrt, log

from symshape import answer
from symshape.queries.answer import adapter
from symshape_solver import MAX_TIMEOUT_MS, import_z3

MEMORY_CAP = 2**31  # of address space
CPU_CAP_SECONDS = 120
SMALL_BUDGET_MS, GRACE_MS = 500, 500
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


def nest(depth, head, *body):
    heads = (f"{' ' * i}{head.format(i)}" for i in range(depth))
    return [*heads, *(" " * depth + line for line in body)]


def check(lines):
    body = "".join(f"    {line}\n" for line in lines)
    return {"op": "check", "source": f'def f(A: "int64[a]", b: int, c: int):\n{body}'}


def pasted(text, **more):
    return {"op": "explain", "text": text, **more}


def updates(count):
    offsets = (f"(tl.program_id(0) + {i * i}) * n + {i}" for i in range(count))
    return triton(*(f"tl.atomic_add(x + {at}, tl.load(x + {at}))" for at in offsets))


_FOR = "for i{} in range(a):"
_JIT_FOR = "for i{} in range(n):"
_ADVANCED = ("p += 1", "tl.store(x + p, 0)")
_LOGGED = "eval Ne(s0, {}) [guard added]\n"
_RECOMPILE = "- 0/0: x.size()[{}] % 6 == 0  # if n % 6 == 0:  # m.py:3 in f\n"
_LIST = "triggered by the following guard failure(s):"
_BROADCAST = "Incompatible shapes for broadcasting: "
_ENDLESS = {
    "cannot reshape array of shape": "(size a) ",
    "must have equal types": "has type f[a] but the corresponding ",
    "vmap got inconsistent sizes": "had size ",
    "Incompatible reduction dimensions: lhs.shape=(": ") lhs_names=a rhs.shape=(",
    "broadcast shape; got operand of shape (": "), target broadcast shape (",
    "Cannot divide evenly the sizes of shapes": ". The remainder ",
    "The values of": " a = L[] related to the values of a = L[] ",
    "Not all values of a in the specified range": "<=1 ",
}

# These are within the limits, but a reader could take far longer over them than their size says.
HEAVY = {
    "a counter in a nest": lambda: deps(["p = 0", *nest(64, _FOR, "p += 1", "A[p] = 0")]),
    "nested `or`": lambda: deps([f"A[{nested('({} or c) + 1', 45)}] = 0"]),
    "nested chains": lambda: deps([f"A[{nested('(b < {} < c)', 60)}] = 0"]),
    "nested branches": lambda: deps(["p = 0", *nest(90, "if b > {}:", "p += 1"), "A[p] = 0"]),
    "branches in a row": lambda: deps(["p = b", *["if p > c: p += p % 3"] * 45, "A[p] = 0"]),
    "large powers": lambda: deps([f"A[(a + b + c - d + {i})**8] = 0" for i in range(200)]),
    "many reads": lambda: deps(f"k = A[{i} + b * c - d]" for i in range(2000)),
    "many findings": lambda: check(f"k = A[{i} + b // c]" for i in range(500)),
    "many scalars": lambda: deps(["p = 0", _FOR.format(0), *[" p = p + A[i0]"] * 1000]),
    "many loops": lambda: deps(line for i in range(400) for line in nest(1, _FOR, f"A[{i}] = 0")),
    "many kernels": lambda: {"op": "check", "source": check(["A[b] = A[c]"])["source"] * 2000},
    "a Triton counter in a nest": lambda: triton("p = 0", *nest(19, _JIT_FOR, *_ADVANCED)),
    "a Triton branch in a nest": lambda: triton("p = 0", *nest(60, "if n > p + {}:", *_ADVANCED)),
    "many Triton updates": lambda: updates(300),
    "many Triton loads": lambda: triton(*(f"tl.load(x + n * {i})" for i in range(4000))),
    "the longest nest that is parsed": lambda: deps(["k=A[b]+b*c-d"] * 14_000),
    "the longest Triton kernel that is parsed": lambda: triton(*["n=n+n*n-n"] * 13_000),
    "the longest error that is scanned": lambda: {"op": "explain", "text": "(" * 1_800_000},
    "the most guards that are minimised": lambda: LIMITS["guards"][1](2200),
    "many logged guards": lambda: {
        "op": "explain",
        "text": "".join(map(_LOGGED.format, range(30_000))),
    },
    "many pasted lines": lambda: {"op": "explain", "text": "a b\n" * 100_000},
    "many recompiles": lambda: pasted("".join(map(_RECOMPILE.format, range(20_000)))),
    "many joined reasons": lambda: pasted("- 0/0: n == 1  # f" + "; n == 1  # f" * 100_000),
    "many listed reasons": lambda: pasted(_LIST + "\n- a b" * 100_000),
    "many quoted reasons": lambda: pasted("GuardManager check failed=[" + "'a', \"" * 200_000),
    "many markers": lambda: pasted("Expected RuntimeError: ' size mismatch " * 40_000),
    "many assertions cut short": lambda: pasted("Expected u0 + " * 100_000),
    "the longest JAX shapes": lambda: pasted((_BROADCAST + "(a + 1, b), " * 2000) * 70),
    "messages that never end": lambda: pasted(
        "".join(k + v * 2000 for k, v in _ENDLESS.items()) * 3
    ),
    "many names in assumptions": lambda: pasted(
        "".join(map(_RECOMPILE.format, range(900))),
        assume=[f"x.size()[{i}] < x.size()[{i + 1}]" for i in range(899)],
    ),
    "the longest error that is not ASCII": lambda: pasted("上一个 " * 400_000),
}


def capped(name, times, timeout_ms):
    if name in HEAVY:
        query = HEAVY[name]()
    else:
        most, make = LIMITS[name]
        query = make(most * times)
    query |= {"timeout_ms": timeout_ms} if timeout_ms else {}
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_SECONDS, CPU_CAP_SECONDS))
    adapter(query["op"])  # imports are not what is measured
    import_z3()
    start = time.process_time()
    kind = answer(query).get("error", {}).get("kind", "answered")
    seconds = time.process_time() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return kind, seconds, f"{kind}, {seconds:.2f} s, {megabytes} MB"


def tried(name, times=1, timeout_ms=None):
    with ProcessPoolExecutor(1) as pool:
        try:
            return pool.submit(capped, name, times, timeout_ms).result()
        except BrokenProcessPool:
            return "killed", CPU_CAP_SECONDS, "killed"


def row(name, deadlines_only):
    """Return the cells, and whether all is well."""
    kind, seconds, hurried = tried(name, timeout_ms=SMALL_BUDGET_MS)
    passes = kind in ("answered", "limit") and seconds * 1000 <= SMALL_BUDGET_MS + GRACE_MS
    if deadlines_only or name in HEAVY:
        return [hurried, "", ""], passes
    # With too little time, an input may be left unread before it is found to be past a limit.
    (within, _, at), (beyond, _, past) = tried(name), tried(name, 10, MAX_TIMEOUT_MS)
    return [hurried, at, past], passes and within in ("answered", "limit") and beyond == "limit"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*LIMITS, *HEAVY])
    parser.add_argument("--deadlines", action="store_true")
    options, failures = parser.parse_args(), 0
    print(f"| Input | With {SMALL_BUDGET_MS} ms | At the limit | At ten times |")
    print("|---|---|---|---|")
    for name in options.names:
        cells, passes = row(name, options.deadlines)
        failures += not passes
        print(f"| {name} | {' | '.join(cells)} |{'' if passes else ' FAILED'}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
