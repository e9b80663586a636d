"""Each reader of users' text, with samples to mutate. Any error but ours is a fault."""

import io
import json
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from symshape import GuardSet, ShapeEnv, SymshapeError, answer, parse_kernels
from symshape.cli.files import read_python
from symshape.notation import arguments
from symshape.syntax.text import check_text, decoded
from tests.explain.samples import SAMPLES

ROOT = Path(__file__).parents[2]
SYMBOLS = {name: {"min": 1} for name in ("n", "m", "N", "M", "K", "s0", "s1")}
_TOKEN = re.compile(r"[\w.]+|\s+|[^\w\s]")
_ODD = (
    "0 -1 1.5 1e999 2**31 2**999 None True '' () [] {} ... x[0] x[::2] *x -x (x,) x.y f(x) f(k=x)"
    " // % ** << @ / and or not is in lambda:0 null 99999999999999999999 tl.float32 tl.int8"
    " tl.sum tl.max tl.zeros tl.full tl.reshape tl.expand_dims tl.dot tl.cast tl.where tl.split"
    " allocate free barrier prange int32 float32 float len range min return while break"
).split()


def mutated(text, samples, rng):
    """With a few tokens replaced, dropped or added."""
    tokens = _TOKEN.findall(text) or [""]
    for _ in range(rng.randint(1, 2)):
        at, other = rng.randrange(len(tokens)), _TOKEN.findall(rng.choice(samples))
        start = rng.randrange(len(other))
        alike = [
            token for token in (*other, *_ODD) if token[0].isalnum() == tokens[at][:1].isalnum()
        ]
        choices = [""], [rng.choice(_ODD)], [rng.choice(alike)], [rng.choice(alike)]
        tokens[at : at + 1] = rng.choice((*choices, other[start : start + rng.randint(1, 12)]))
    return "".join(tokens)


def _cases(name):
    lines = (ROOT / "tests" / "cases" / f"{name}.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def _asked(query):
    result = answer(query | {"timeout_ms": 100})
    assert result.get("error", {}).get("kind") != "internal", result
    json.dumps(result, allow_nan=False)
    return result


def expressions(text):
    result = _asked({"op": "simplify", "symbols": SYMBOLS, "expr": text})
    if "expr" in result:  # what we print, we can read
        again = _asked({"op": "simplify", "symbols": SYMBOLS, "expr": result["expr"]})
        assert again.get("error", {}).get("kind") not in ("syntax", "invalid"), again


def pasted_errors(text):
    _asked({"op": "explain", "text": text})


def stated_names(text):
    """The first line is a name to declare, the second an assumption, and the rest is pasted."""
    declaration, assumption, pasted = [*text.split("\n", 2), "", ""][:3]
    with suppress(SymshapeError):
        stated = {"symbols": arguments.symbols([declaration]), "assume": [assumption]}
        _asked({"op": "explain", "text": pasted, **stated})


def saved_files(text):
    """Each `|` starts a part in another encoding."""
    encodings = ("utf-16", "utf-8", "utf-16-le", "utf-16-be", "cp1252")
    parts = enumerate(text.split("|"), len(text))
    content = b"".join(part.encode(encodings[at % 5], "replace") for at, part in parts)
    with suppress(SymshapeError):
        check_text(read := decoded(io.BytesIO(content)).read(), "file")
        assert "\0" not in read and read.encode().decode() == read
    with TemporaryDirectory() as folder, suppress(SymshapeError):
        (path := Path(folder, "kernel.py")).write_bytes(content)
        read_python(str(path), 1000)


def ir_text(text):
    try:
        kernels = parse_kernels(text)
    except SymshapeError:
        return
    for kernel in kernels:
        parse_kernels(str(kernel))
    _asked({"op": "check", "source": text, "graph": True})


def loop_nests(text):
    buffers = {"A": ["N*M"], "B": ["N", "M"], "C": ["N"], "idx": ["N"]}
    _asked({"op": "deps", "symbols": SYMBOLS, "buffers": buffers, "source": text})


def triton(text):
    head = "@triton.jit\ndef kernel(x, y, at, n, m, B: tl.constexpr):\n"
    rows = {"sizes": ["m", "n"], "strides": ["n", 1]}
    at = {"sizes": ["n"], "strides": [1], "values": {"min": 0, "max": "m - 1"}}
    args = {"x": rows, "y": rows, "at": at, "n": "n", "m": "m", "B": 4}
    launch = {"kernel": "kernel", "grid": ["m", "cdiv(n, B)"], "args": args}
    _asked({"op": "triton", "symbols": SYMBOLS, "source": head + text, **launch})


def stored_guards(text):
    with suppress(SymshapeError):
        guards = GuardSet.from_json(text)
        assert GuardSet.from_json(guards.to_json()).to_json() == guards.to_json()
        compile(guards.to_python(), "<guards>", "exec")
        guards.to_smtlib(), guards.to_c()


def _expression_samples():
    return [
        "(n + 7)//8*8 - max(n, m) % 4 if n**2 >= m and not m == 3 else abs(-n)",
        "Eq(Mod(s0, 8), 0) & Ne(FloorDiv(s0*s1, 2), Max(1, s1)) | ~(s0 < 2)",
        "CeilToInt(IntTrueDiv(s0, 3)) + math.floor(s1/2) + torch.sym_min(n, 0x10) << 2",
        "Piecewise((1, n > 2), (0, True)) + floordiv(n, 2) + TruncToInt(ToFloat(m)*0.5)",
        "1 <= n < m <= 9 or `n` != cdiv(m, 4)",
    ]


def _error_samples():
    return [
        "Could not guard on data-dependent expression Eq(u0, 0) (unhinted: Eq(u0, 0)).  "
        "(Size-like symbols: u0)",
        "Constraints violated (batch)! Not all values of batch = L['x'].size()[0] in the specified"
        " range batch <= 64 satisfy the generated guard (L['x'].size()[0] % 8) == 0.",
        "Symbolic dimension comparison 'b' >= 'floordiv(b, 2)' is inconclusive.",
        *SAMPLES,
    ]


def _stated_samples():
    return [
        "L['x'].size()[0]=1..64\nx.shape[0] % 8 == 0\n- 0/0: (x.size()[0] % 16) == 0  # m.py:3",
        "len(xs)=1..\nn < len(xs)\n- 0/0: len(xs) == 12; 4 <= n  # m.py:3 in f",
        "u0=0..\nu0 <= s7\nExpected u0 < 10 but received 12\n{s7: VR[2, 9]}",
    ]


def _file_samples():
    return [
        "Guard failed: größe >= 0\r\n|Guard failed: x.size()[0] >= 10\r\n| 以上",
        "# -*- coding: cp1252 -*-\n# café\n|A[0] = 1\n",
        "# coding: utf-16 idna hex punycode unicode_escape utf-7 \\ud800\n",
    ]


def _triton_samples():
    from tests.triton.test_language import KERNELS

    start = "pid = tl.program_id(0)\ni = pid * B + tl.arange(0, B)\n"
    bodies = (start + body for _, body, *_ in KERNELS.values())
    return ["".join(f"    {line}\n" for line in body.split("\n")) for body in bodies]


def _guard_samples():
    env = ShapeEnv()
    n, m = env.size("n", hint=32, min=1), env.size("m", hint=8, max=99)
    env.assume(n >= m)
    assert n % 4 == 0 and n // m > 1
    return [env.guards.to_json()]


TARGETS = {
    expressions: _expression_samples,
    pasted_errors: _error_samples,
    stated_names: _stated_samples,
    saved_files: _file_samples,
    ir_text: lambda: [path.read_text() for path in sorted(ROOT.glob("examples/kernels/*.py"))],
    loop_nests: lambda: [case["source"] for case in _cases("kernels")],
    triton: _triton_samples,
    stored_guards: _guard_samples,
}
