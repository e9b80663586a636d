"""Operators at the edges of their arguments: rank 0, no dimensions, and the sizes 0 and 1.

Wherever the guards accept a call, PyTorch runs it and gives the same tensor.
"""

import itertools

import pytest

from symshape import ShapeEnv, SymshapeError, SymTensor

from ..chains import describe, describe_at, namespace, run, torch

HINTS = {"n": 3, "m": 2, "k": 2}
POINTS = [HINTS, *(dict(zip(HINTS, p, strict=True)) for p in itertools.product(range(3), repeat=3))]
INPUTS = {
    "s": "empty(())",
    "v": "empty(n)",
    "x": "empty(n, m)",
    "t": "empty(m, n).t()",
    "y": "empty(n, m, k)",
    "image": "empty(n, m, k, k)",
    "at": "empty((), dtype=torch.long).zero_()",
    "few": "empty(k, dtype=torch.long).zero_()",
    "grid": "empty(k, m, dtype=torch.long).zero_()",
}
TORCH_ERRORS = (RuntimeError, IndexError, ValueError, AssertionError, ZeroDivisionError)
# PyTorch lets these through, against its own documentation, and the manual lists them.
STRICTER = {
    "s.mT",
    "F.adaptive_avg_pool2d(x, 1)",
    "F.adaptive_avg_pool3d(y, 1)",
    "F.scaled_dot_product_attention(image, image, image, s.expand(1, 1), is_causal=True)",
}


def results(line, maker, sizes):
    names, code = namespace(maker, sizes), compile(line, line, "eval")
    names |= {name: run(INPUTS[name], names) for name in code.co_names if name in INPUTS}
    result = run(code, names)
    return result if isinstance(result, tuple) else (result,)


def disagreement(line):
    """None if the line agrees with PyTorch wherever it is accepted, and is not refused in vain."""
    try:
        results(line, torch, HINTS)
        runs = True
    except TORCH_ERRORS as error:
        if "look up dimensions by name" in str(error):  # how 2.12 says that it has no signature
            return None
        runs = False
    except TypeError:  # PyTorch has no such signature, so there is no tensor to compare with
        return None
    env = ShapeEnv()
    sizes = {name: env.size(name, hint=hint) for name, hint in HINTS.items()}
    try:
        ours = results(line, SymTensor, sizes)
    except (SymshapeError, TypeError):
        return "refused" if runs and line not in STRICTER else None
    for point in POINTS:
        if env.guards.failed_guard(point) is None:
            try:
                expected = [describe(real) for real in results(line, torch, point)]
            except TORCH_ERRORS as error:
                if torch.__version__ >= "2.14" and "group_norm" in line and "got 0" in str(error):
                    continue  # `SymTensor` follows 2.13, which accepts an empty sample
                return f"PyTorch refuses it at {point}: {str(error)[:80]}"
            if (found := [describe_at(tensor, point) for tensor in ours]) != expected:
                return f"at {point}, {found} != {expected}"
    return None


def expanded(templates, **choices):
    lines = (
        template.format(**dict(zip(choices, values, strict=True)))
        for template in templates.strip().replace("\n", "; ").split("; ")
        for values in itertools.product(*choices.values())
    )
    return list(dict.fromkeys(lines))


REDUCTIONS = (
    "sum nansum prod amax amin argmax argmin all any count_nonzero mean nanmean logsumexp max min"
    " var std norm softmax log_softmax cumsum cumprod"
).split()
DIMS = ["None", "()", "[]", "0", "-1", "(0,)", "(0, -1)"]
FAMILIES = {
    name: expanded(
        "{a}.{f}(); {a}.{f}(dim={d}); {a}.{f}(dim={d}, keepdim=True)", a="sxt", f=[name], d=DIMS
    )
    for name in REDUCTIONS
}
FAMILIES["norms"] = expanded(
    "{a}.norm({p}, {d}); torch.linalg.vector_norm({a}, {p}, {d})",
    a="sx",
    p=["0", "1", "-1", "float('inf')", "-float('inf')", "'fro'", "'nuc'"],
    d=["None", "()", "0", "(0, 1)"],
)
FAMILIES["picking"] = expanded(
    """
{a}.index_select({d}, {i}); {a}.gather({d}, {i}); F.embedding({i}, {a}); {a}.topk(k, {d})
F.embedding({i}, {a}, 1); F.embedding({i}, {a}, padding_idx=-2); F.embedding({i}, {a}, 0)
""",
    a="svxy",
    d=["0", "-1"],
    i=["at", "few", "grid"],
)
FAMILIES["views"] = expanded(
    """
{a}.flip(()); {a}.flip(0); {a}.squeeze(()); {a}.movedim((), ()); {a}.movedim(0, -1); {a}.T; {a}.mT
{a}.tile(()); {a}.repeat(()); {a}.repeat(k, k); {a}.repeat_interleave(k); {a}.ravel()
{a}.repeat_interleave(k, 0); {a}.repeat_interleave(2, 0, output_size=6); {a}.unflatten(0, ())
{a}.unflatten(0, (-1, 1)); {a}.reshape(-1); {a}.reshape(n, -1); {a}.view(-1, 1); {a}.flatten()
{a}.split([], 0); {a}.split(k); {a}.chunk(2); {a}.unbind(); {a}.narrow(0, n, 0); {a}.narrow(0, k, 0)
{a}.unfold(0, k, 1); {a}.diagonal(k); {a}.tril(k); {a}.expand(k, -1, -1); {a}.select(0, k); {a}[k:]
torch.cat([{a}, v]); torch.cat([{a}, {a}], -1); torch.stack([{a}]); torch.cat([v, v], 1)
F.pad({a}, ()); F.pad({a}, (k, 0)); F.pad({a}, (-k, k)); F.pad({a}, (k, k), 'circular')
F.pad({a}, (k, 0), 'reflect'); F.pad({a}, (k, 0), 'replicate'); F.pad({a}, (1, 1), 'reflect', 2.0)
""",
    a="svxty",
)
FAMILIES["products"] = expanded(
    """
{a} @ {b}; F.linear({a}, {b}); F.linear({a}, {b}, v); F.linear({a}, {b}, s); torch.outer({a}, {b})
torch.addmm({a}, {b}, {b}.t()); {a}.masked_fill({b} > 0, 1.0); {a}.lerp({b}, s); {a}.copy_({b})
F.scaled_dot_product_attention({a}, {b}, {b}); F.scaled_dot_product_attention({a}, {b}, {b}, t)
F.scaled_dot_product_attention({a}, {a}, {a}, s.expand(1, 1), is_causal=True)
""",
    a=["s", "v", "x", "y", "image"],
    b=["s", "v", "x", "y", "image"],
)
FAMILIES["attention"] = expanded(
    "F.scaled_dot_product_attention(empty({q}), empty({key}, 2), empty({key}, {width}))",
    q=["1, n, 2", "n, 2", "1, 1, n, 2"],
    key=["m, k", "2, m, k"],
    width=["2", "n"],
)
FAMILIES["layers"] = expanded(
    """
F.layer_norm({a}, {a}.shape[-1:]); F.rms_norm({a}, {a}.shape[-1:]); F.group_norm({a}, 1)
F.group_norm({a}, 2); F.batch_norm({a}, None, None); F.batch_norm({a}, None, None, training=True)
F.batch_norm({a}, empty(m), empty(m)); F.batch_norm({a}, empty(m), None, training=True)
F.max_pool{r}d({a}, 1); F.avg_pool{r}d({a}, 1); F.max_pool{r}d({a}, 2, 1, 1, ceil_mode=True)
F.adaptive_avg_pool{r}d({a}, 1); F.adaptive_avg_pool{r}d({a}, 2); F.adaptive_max_pool{r}d({a}, 1)
F.avg_pool{r}d({a}, 1, divisor_override=0); F.interpolate({a}, size=k); F.dropout({a}, 1.0)
F.interpolate({a}, size=1, mode='area'); F.interpolate({a}, size=2, align_corners=True)
F.interpolate({a}, size=2, antialias=True); F.interpolate({a}, size=2, recompute_scale_factor=True)
F.conv1d({a}, empty(2, m, 1), padding=1); F.conv_transpose1d({a}, empty(m, 2, 2))
F.conv2d({a}, empty(k, m, 1, 1)); F.conv_transpose2d({a}, empty(m, 1, 2, 2))
""",
    a=["x", "y", "image"],
    r="123",
)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_accepted_call_is_one_that_pytorch_runs_alike(family):
    found = {line: problem for line in FAMILIES[family] if (problem := disagreement(line))}
    assert not found, "\n".join(f"{line}: {problem}" for line, problem in found.items())
