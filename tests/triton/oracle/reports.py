"""Ask symshape about a case, through `check` or through the `triton` query."""

import re
from typing import NamedTuple

from symshape import UndecidedError, UnsupportedError, answer
from symshape.errors import SymshapeError
from symshape.notation.launch import launch_query
from symshape.triton import check

from .faults import CHECKS


class Witness(NamedTuple):
    """The parts of a counterexample that a replay needs."""

    at: dict[str, int]
    programs: list[tuple[int, ...]]
    iterations: list[dict[str, int]]
    config: dict[str, object]
    contents: dict[str, dict[int, int]]
    pointer: str | None
    offset: int | None
    undefined: dict[int, int]
    message: str


class Claim(NamedTuple):
    verdict: str
    reason: str | None = None
    witness: Witness | None = None


def gave_up(reason):
    return dict.fromkeys(CHECKS, Claim("unknown", str(reason)))


def claims_of_check(kernel, grid, args, kwargs, timeout_ms):
    try:
        report = check(kernel, grid, *args, timeout_ms=timeout_ms, **kwargs)
    except (UnsupportedError, UndecidedError) as refusal:
        return gave_up(refusal)
    claims = {}
    for name in CHECKS:
        # A release that lacks a check can still be compared on the others.
        if (finding := getattr(report, name, None)) is not None:
            example, witness = finding.counterexample, None
            if example is not None:
                parts = [getattr(example, part) for part in Witness._fields[:-1]]
                witness = Witness(*parts, str(example))
            claims[name] = Claim(str(finding.verdict), finding.reason, witness)
    return claims


def claims_of_query(case, timeout_ms):
    """The query reads the wrappers from the source. It cannot spell every launch."""
    grid = case.grid.removeprefix("lambda meta: ")
    grid = re.sub(r'meta\["(\w+)"\]', r"\1", grid)
    try:
        launch = launch_query(f"kernel[{grid}]({case.arguments})", case.source, "source")
    except SymshapeError as refusal:
        return gave_up(refusal)
    symbols = {name: {"min": low, "max": high} for name, (low, high) in case.sizes.items()}
    known = {"op": "triton", "source": case.source, "symbols": symbols, "timeout_ms": timeout_ms}
    result = answer(known | launch)
    if error := result.get("error"):
        if error["kind"] == "internal":
            raise RuntimeError(error["message"])
        return gave_up(error["message"])
    return {name: _claim(result[name]) for name in CHECKS if name in result}


def _claim(finding):
    if (example := finding.get("counterexample")) is None:
        return Claim(finding["verdict"], finding.get("reason"))
    witness = Witness(
        example["at"],
        [*map(tuple, example.get("programs", ()))],
        example.get("iterations", []),
        example.get("config", {}),
        {name: dict(held) for name, held in example.get("loaded", {}).items()},
        example.get("pointer"),
        example.get("offset"),
        dict(example.get("undefined", ())),
        finding["message"],
    )
    return Claim(finding["verdict"], witness=witness)
