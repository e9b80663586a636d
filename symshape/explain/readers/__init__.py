"""A reader for each message of PyTorch and JAX, under the phrase that marks it.

Read `passage.py` first. A reader that knows its message and cannot read it yields it as unreadable.
If it yielded nothing, the verdicts on the other lines would pass for the whole text's.
"""

from . import dynamo, jax, run_time, tracing
from .passage import Reader

READERS: dict[str, Reader] = tracing.READERS | dynamo.READERS | run_time.READERS | jax.READERS
# These may occur inside another message, and so do not end it.
INNER_READERS: dict[str, Reader] = dynamo.INNER_READERS | run_time.INNER_READERS
