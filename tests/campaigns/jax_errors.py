"""Explain the errors of the installed JAX: `python -m tests.campaigns.jax_errors`.

Each export below fails. Its traceback must give one claim, whose witnesses JAX confirms with plain
sizes, and the export must succeed under the constraints that we advise.
"""

import ast
import sys
import traceback

import jax
import jax.numpy as jnp
from jax import export, lax

from symshape import answer


def padded(x):
    return jnp.pad(x, (0, -x.shape[0] % 12))


CASES = {
    "add": (jnp.add, "a + 1, 3", "b + 1, 3"),
    "add across ranks": (jnp.add, "a, 2*c", "b + 1"),
    "halves": (lambda x: x + jnp.concatenate([x[::2], x[1::2]]), "a"),
    "pad and fold": (lambda x: padded(x).reshape(-1, 12), "a"),
    "fold": (lambda x: x.reshape(-1, 4), "a, 3"),
    "fold by a symbol": (lambda x, y: x.reshape(-1, y.shape[0]), "a, a", "b"),
    "dot": (jnp.matmul, "3, a", "b, 3"),
    "batched dot": (jnp.matmul, "a + 1, 3, 3", "b + 1, 3, 3"),
    "einsum": (lambda x, y: jnp.einsum("ij,jk->ik", x, y), "3, a + 1", "b + 1, 3"),
    "concatenate": (lambda x, y: jnp.concatenate([x, y], 1), "a, 3", "b, 4"),
    "stack": (lambda x, y: jnp.stack([x, y]), "a, 3", "b, 3"),
    "broadcast_to": (lambda x, y: jnp.broadcast_to(x, y.shape), "a + 1", "2, b"),
    "broadcast_in_dim": (lambda x, y: lax.broadcast_in_dim(x, y.shape, (1,)), "a + 1", "2, b"),
    "select": (lambda x, y: lax.select(x > 0, x, y), "a", "b"),
    "vmap": (jax.vmap(lambda x, y, z: x), "a", "a", "b"),
    "scan": (lambda x, y: lax.scan(lambda c, _: (c, c), 0.0, (x, y)), "a", "b"),
    "carry": (lambda x, y: lax.scan(lambda c, _: (y, c), x, None, length=2), "a", "b"),
    "cond": (lambda x, y: lax.cond(x[0] > 0, lambda: x, lambda: y), "a", "b"),
    "squeeze": (lambda x: jnp.squeeze(x, 0), "a"),
    "split": (lambda x: jnp.split(x, 2), "a"),
    "slice": (lambda x: lax.slice(x, (0,), (4,)), "a"),
}


def failure(function, shapes):
    try:
        jax.eval_shape(function, *(jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes))
    except Exception as error:
        return "".join(traceback.format_exception(error))
    return None


def symbolic(specs, constraints=()):
    scope = export.SymbolicScope(constraints)
    return [export.symbolic_shape(spec, scope=scope) for spec in specs]


def fault(function, *specs):
    claims = answer({"op": "explain", "text": failure(function, symbolic(specs))})["claims"]
    if len(claims) != 1 or claims[0]["verdict"] not in ("always", "sometimes"):
        return f"found {claims}"
    (finding,) = claims
    for key in finding.keys() & {"true_at", "false_at"}:
        sizes = dict.fromkeys("abc", 2) | finding[key]
        shapes = [eval(f"({spec},)", sizes) for spec in specs]
        if (failure(function, shapes) is None) != (key == "true_at"):
            return f"JAX disagrees with {key} {finding[key]}"
    constraints = ast.literal_eval(finding["advice"][0].partition("constraints=")[2])
    if error := failure(function, symbolic(specs, constraints)):
        return f"it still fails with {constraints}: {error[-300:]}"
    return None


def main():
    faults = {name: fault(*case) for name, case in CASES.items()}
    for name, found in faults.items():
        print(f"{name}: {found or 'ok'}")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
