"""A short, seeded run of each fuzzing target, without atheris."""

from random import Random

import pytest

from .fuzz_targets import TARGETS, mutated


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.__name__)
def test_mutated_samples_raise_only_our_errors(target):
    rng, samples = Random(0), TARGETS[target]()
    for _ in range(100):
        target(mutated(rng.choice(samples), samples, rng))
