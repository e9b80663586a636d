"""Record the questions that `torch.export` asks: `python -m benchmarks.record FOLDER [MODEL...]`.

It writes a file of queries for each operation, as in `tests/cases`. A claim's assumptions are the
latest guards on its symbols at the time. Its expected verdict is plain z3's, and it is left out if
that has none.
"""

import json
import random
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import sympy
import torch
from torch.export import Dim
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from benchmarks.peers import plain_z3
from benchmarks.quotient_models import MODELS
from symshape import SymshapeError
from symshape.syntax.parser import parse
from symshape.syntax.printer import to_python

MAX_ASSUMPTIONS = 12
MAX_LENGTH = 1500
MAX_QUERIES = {"prove": 120, "layout": 16, "simplify": 16, "overlap": 6, "guards": 1}  # a model


def text(value):
    """PyTorch's expression in Python's syntax, with nothing simplified."""
    expr = sympy.S(value.node.expr if isinstance(value, torch.SymInt) else value)
    return to_python(parse(str(expr), {symbol.name for symbol in expr.free_symbols}))


def is_integral(expr):
    return not any(
        "Float" in type(part).__name__ or "True" in type(part).__name__
        for part in sympy.preorder_traversal(expr)
    )


def setting(env, symbols, guards):
    related = [g.expr for g in guards if g.expr.free_symbols & symbols and is_integral(g.expr)]
    assumed = related[-MAX_ASSUMPTIONS:]
    declared = {}
    for symbol in sorted(symbols.union(*(each.free_symbols for each in assumed)), key=str):
        # PyTorch narrows a range as it adds guards, so its final one may say too much.
        declared[symbol.name] = {"min": 2, "hint": int(env.backed_var_to_val[symbol])}
    return {"symbols": declared, "assume": list(dict.fromkeys(map(text, assumed)))}


def view_of(tensor):
    sizes, strides = (list(map(text, values)) for values in (tensor.shape, tensor.stride()))
    return {"sizes": sizes, "strides": strides, "offset": text(tensor.storage_offset())}


def halves(view, dim):
    """The two parts that `chunk(2, dim)` gives."""
    size, stride = view["sizes"][dim], view["strides"][dim]
    first = f"({size} + 1)//2"
    a, b = (view["sizes"].copy() for _ in "ab")
    a[dim], b[dim] = first, f"({size})//2"
    offset = f"{view['offset']} + ({first})*({stride})"
    return {"a": {**view, "sizes": a}, "b": {**view, "sizes": b, "offset": offset}}


def queries(module, example, dims):
    """Those that have an expression in floats are left out."""
    asked, evaluate = {}, ShapeEnv._maybe_evaluate_static

    def recording(env, expr, **options):
        if isinstance(expr, sympy.logic.boolalg.Boolean) and expr.free_symbols:
            asked.setdefault(expr, (env, len(env.guards)))
        return evaluate(env, expr, **options)

    recording.cache_clear = evaluate.cache_clear
    with patch.object(ShapeEnv, "_maybe_evaluate_static", recording):
        shapes = (dict.fromkeys(dims, Dim.AUTO),)
        program = torch.export.export(module, (example,), dynamic_shapes=shapes)
    for claim, (env, count) in asked.items():
        with suppress(SymshapeError, KeyError):
            given = setting(env, claim.free_symbols, env.guards[:count])
            yield {"op": "prove", **given, "claim": text(claim)}
    everything = set(env.backed_var_to_val)
    with suppress(SymshapeError):
        guards = [text(guard.expr) for guard in env.guards if is_integral(guard.expr)]
        yield {"op": "guards", **setting(env, everything, []), "guards": guards}
    for node in program.graph.nodes:
        if isinstance(tensor := node.meta.get("val"), torch.Tensor) and tensor.ndim > 1:
            with suppress(SymshapeError):
                given, view = setting(env, everything, env.guards), view_of(tensor)
                yield {"op": "layout", **given, **view}
                yield {"op": "overlap", **given, **halves(view, 1)}
                for expr in (*view["sizes"], *view["strides"]):
                    if "(" in expr:
                        yield {"op": "simplify", **given, "expr": expr}


def record(folder, models):
    """`models` has a module, an example and its dynamic dimensions under each name."""
    lines = defaultdict(list)
    for name, model in models.items():
        found = defaultdict(dict)
        for query in queries(*model):
            parts = (query.get("claim", ""), query.get("expr", ""), *query["assume"])
            if max(map(len, parts)) <= MAX_LENGTH:
                found[query["op"]][json.dumps(query)] = query
        for op, unique in found.items():
            kept = random.Random(0).sample(range(len(unique)), min(len(unique), MAX_QUERIES[op]))
            for at, query in enumerate(unique.values()):
                if at in kept:
                    case = {"id": f"{name}/{op}-{at:04}", **query}
                    if op == "prove":
                        case["expect"] = plain_z3.answer(query)
                    if case.get("expect") == {"verdict": "unknown"}:
                        continue
                    lines[op].append(json.dumps(case, separators=(",", ":")) + "\n")
        print(name, {op: len(unique) for op, unique in found.items()}, flush=True)
    for op, cases in lines.items():
        (Path(folder) / f"quotients_{op}.jsonl").write_text("".join(cases))


def main(folder, *names):
    models = {}
    for name in names or MODELS:
        network, k, (batch, height, width) = MODELS[name]
        models[name] = network(k), torch.randn(batch, 3, height, width), (0, 2, 3)
    record(folder, models)


if __name__ == "__main__":
    main(*sys.argv[1:])
