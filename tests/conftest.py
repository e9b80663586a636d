import gc
import os
import time

import pytest
from hypothesis import HealthCheck, settings

from symshape_solver import budget

# Seeded, so that a failure repeats. For a longer hunt, raise SYMSHAPE_EXAMPLES.
settings.register_profile(
    "symshape",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("SYMSHAPE_EXAMPLES", "150")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("symshape")

# Triton reads this when it is first imported, which PyTorch may do in any test.
os.environ["TRITON_INTERPRET"] = "1"

# Budgets count CPU time here, so that a busy machine does not change the answers.
budget.monotonic = time.process_time


@pytest.fixture(autouse=True, scope="module")
def _short_collections():
    """A collection of all that earlier files left behind would outlast a question's budget."""
    gc.collect()
    gc.freeze()
