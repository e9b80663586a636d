"""Small kernels for the tests, as `triton` queries."""

from symshape import answer
from symshape.notation.arguments import symbols
from symshape.notation.launch import launch_query

CHECKS = ("in_bounds", "race_free", "no_overflow")
HEADER = "import triton\nimport triton.language as tl\n"


def query(body, grid="cdiv(n, 4)", declared="n=1..1000", above="", assume=(), **arguments):
    """The kernel has the arguments given, or else `x`, a vector of n. Capitals are constexprs."""
    arguments = {"x": "tensor(n)", "n": "n", **arguments}
    names = ", ".join(name + ": tl.constexpr" * name.isupper() for name in arguments)
    lines = ["pid = tl.program_id(0)", "i = pid * 4 + tl.arange(0, 4)", *body.split("\n")]
    source = f"{HEADER}{above}\n@triton.jit\ndef kernel({names}):\n"
    source += "".join(f"    {line}\n" for line in lines)
    launch = f"kernel[{grid},]({', '.join(map(str, arguments.values()))})"
    known = {"symbols": symbols(declared.split()), "assume": list(assume), "timeout_ms": 60_000}
    return {"op": "triton", "source": source, **known, **launch_query(launch, source, "source")}


def verdicts(asked):
    """One letter for each check: proved, refuted or unknown."""
    result = answer(asked)
    assert "error" not in result, result
    return "".join(result[check]["verdict"][0] for check in CHECKS)
