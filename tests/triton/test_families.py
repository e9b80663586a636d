"""Unrolled stores are paired a family at a time, and a fault among them is still found."""

from collections import Counter
from itertools import combinations, product
from random import Random

from symshape import answer
from symshape.analysis.questions.analyser import Analyser

PROGRAMS, STRIDES = 3, range(1, 4)


def checked(lines):
    source = "@triton.jit\ndef k(x, s):\n" + "".join(f"    {line}\n" for line in lines)
    args = {"x": {"sizes": [10**6], "strides": [1]}, "s": "s"}
    launch = {"op": "triton", "source": source, "kernel": "k", "grid": [PROGRAMS], "args": args}
    return answer(launch | {"symbols": {"s": {"min": 1, "max": 3}}, "timeout_ms": 600_000})


def store(pitch, offset, scale, lanes, live, value):
    address = f"x + (tl.program_id(0) * {pitch} + {offset}) * {scale} + tl.arange(0, {lanes})"
    return f"tl.store({address}, {value}, mask=tl.arange(0, {lanes}) < {live})"


def test_the_verdicts_are_those_of_enumeration():
    seen = Counter()
    for seed in range(40):
        rng = Random(seed)
        step, lanes, scale = rng.choice((1, 2, 4)), rng.choice((2, 4)), rng.choice(("1", "s"))
        offsets = [step * at for at in rng.sample(range(8), rng.randint(5, 7))]
        pitch = max(offsets) - min(offsets) + rng.choice((-1, 0, 1, lanes, lanes))
        lives = [rng.choice((1, lanes)) if seed % 2 else lanes for _ in offsets]
        expected = {"race_free": "proved", "lane_race_free": "proved"}
        for s in STRIDES if scale == "s" else (1,):
            writes = [
                ((program * pitch + offset) * s + lane, program, lane)
                for program, (offset, live) in product(
                    range(PROGRAMS), zip(offsets, lives, strict=True)
                )
                for lane in range(live)
            ]
            for (address, program, lane), (other, rival, its_lane) in combinations(writes, 2):
                if address == other and (program, lane) != (rival, its_lane):
                    expected["race_free" if program != rival else "lane_race_free"] = "refuted"
        stores = zip(offsets, lives, strict=True)
        lines = [store(pitch, offset, scale, lanes, live, offset) for offset, live in stores]
        found = checked(lines)
        assert {name: found[name]["verdict"] for name in expected} == expected, lines
        seen.update(expected.items())
    assert len(seen) == 4 and min(seen.values()) >= 5


def test_stores_that_are_plainly_apart_are_not_paired_one_by_one(monkeypatch):
    calls, conflict = Counter(), Analyser.conflict
    monkeypatch.setattr(Analyser, "conflict", lambda *a: calls.update("c") or conflict(*a))
    blocks = (f"x + (tl.program_id(0) * 100 + {at}) * 4 * s + tl.arange(0, 4)" for at in range(100))
    found = checked([f"tl.store({block}, tl.load({block}) + 1)" for block in blocks])
    assert {finding["verdict"] for finding in found.values()} == {"proved"}
    assert calls.total() <= 220
