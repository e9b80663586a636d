"""Random loop nests as text, and what the interpreter's log says of them."""

import itertools
from collections import defaultdict

from symshape.ir import Buf
from symshape.ir.interpreter import Machine

HEADER = 'def kernel(A: "int64[n*m + 4]", B: "int64[n + 2, m + 2]", idx: "int64[n + 2]"):\n'
SIZES = [{"n": n, "m": m} for n, m in itertools.product(range(5), range(4))]


def random_nest(rng, *, loaded=True):
    def index(names):
        x, y, k = rng.choice(names), rng.choice(names), rng.randint(1, 3)
        forms = [x, x, x, f"{x} + {k}", f"{x} - 1", f"2*{x}", f"2*{x} + 1", f"{x} + {y}", f"{k}"]
        forms += [f"{x}*m + {y}", f"{x}//2", f"{x} % {k + 1}", f"n - 1 - {x}", f"min({x}, {y})"]
        forms += [f"{x} % (m + 1)", *[f"idx[{x}]"] * loaded]
        return rng.choice(forms)

    def element(names):
        return f"A[{index(names)}]" if rng.random() < 0.6 else f"B[{index(names)}, {index(names)}]"

    def block(names, depth):
        for _ in range(rng.randint(1, 2 + (depth == 0))):
            draw, known = rng.random(), names or ["0"]
            if depth < 2 and draw < (0.8, 0.35)[depth]:
                name, outer = "ij"[depth], rng.choice(known)
                limits = ("n", "n", "m", "1, n", "0, n, 2", f"{outer} + 1", "n - 1, -1, -1", "2")
                yield f"for {name} in range({rng.choice(limits)}):"
                yield from ("    " + line for line in block([*names, name], depth + 1))
            elif draw < 0.5:
                other = element(known) if loaded and rng.random() < 0.2 else rng.choice("nm1")
                yield f"if {index(known)} {rng.choice(('<', '==', '>=', '!='))} {other}:"
                yield f"    {element(known)} = {element(known)}"
                if rng.random() < 0.3:
                    yield from ("else:", f"    {element(known)} = 1")
            elif draw < 0.58:
                yield rng.choice((f"s = {index(known)}", "s += 1", f"A[s] = {element(known)}"))
            else:
                yield f"{element(known)} {rng.choice(('=', '=', '+='))} {element(known)}"

    return HEADER + "".join(f"    {line}\n" for line in ("s = 0", *block([], 0)))


def events(kernel, at, contents=None):
    """Every access, out of bounds or not. `contents` has row-major lists, by name."""
    log = []
    machine = Machine(at, log.append, steps=2_000_000)
    given = {buf: contents[buf.name] for buf in kernel.buffers if buf.name in (contents or {})}
    machine.bind(kernel, {}, given)
    machine.run(kernel.body)
    return log


def runs(kernel, rng):
    """The logs at small sizes, with random contents."""
    for at in SIZES:
        lengths = {"A": at["n"] * at["m"] + 4, "idx": at["n"] + 2}
        yield events(kernel, at, {n: rng.choices(range(-1, 3), k=k) for n, k in lengths.items()})


def same_element(log):
    """The accesses of each element, in order."""
    touched = defaultdict(list)
    for event in log:
        if isinstance(event.target, Buf):
            touched[event.target, event.element].append(event)
    return touched.values()


def carrier(first, second):
    """The outermost common loop in which they differ, and by how many iterations."""
    for mine, theirs in zip(first.iterations, second.iterations, strict=False):
        if mine.loop is not theirs.loop:
            break
        if mine.number != theirs.number:
            return mine.loop, theirs.number - mine.number
    return None, None


def dependences(log):
    """Each as (kind, source, sink, loop, distance)."""
    kinds = {("store", "load"): "flow", ("load", "store"): "anti", ("store", "store"): "output"}
    return {
        (kinds[first.kind, second.kind], first.node, second.node, *carrier(first, second))
        for touches in same_element(log)
        for first, second in itertools.combinations(touches, 2)
        if (first.kind, second.kind) in kinds
    }


def racy_loops(log):
    """Those that carry a dependence, or the value of a scalar."""
    loops, assigned = {loop for *_, loop, _ in dependences(log)}, {}
    for event in log:
        if event.kind == "assign":
            assigned[event.target] = event
        elif event.kind == "use" and event.target in assigned:
            loops.add(carrier(assigned[event.target], event)[0])
    return loops - {None}
