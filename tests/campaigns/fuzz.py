"""Fuzz one reader with atheris: `python -m tests.campaigns.fuzz expressions -max_total_time=300`.

Further arguments go to libFuzzer. An input that fails is saved in the current directory.
"""

import sys
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import atheris

_READERS = [f"symshape.{name}" for name in ("explain", "loops", "guards", "ir", "syntax")]

with atheris.instrument_imports(include=_READERS):
    import symshape.queries.explain
    import symshape.queries.loops
    import symshape.queries.triton  # noqa: F401

from tests.campaigns.fuzz_targets import TARGETS, mutated  # noqa: E402


def main():
    targets = {target.__name__: target for target in TARGETS}
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(f"name one of {', '.join(targets)}")
    target = targets[sys.argv[1]]
    samples = TARGETS[target]()

    def mutate(data, most, seed):
        """Random bytes are seldom Python, so most changes are of whole tokens."""
        rng = Random(seed)
        if rng.random() < 0.2:
            return atheris.Mutate(data, most)
        return mutated(data.decode(errors="replace"), samples, rng).encode()[:most]

    with TemporaryDirectory() as corpus:
        for number, sample in enumerate(samples):
            Path(corpus, str(number)).write_text(sample, "utf-8")
        atheris.Setup(
            [sys.argv[0], corpus, "-timeout=30", *sys.argv[2:]],
            lambda data: target(data.decode(errors="surrogateescape")),
            custom_mutator=mutate,
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
