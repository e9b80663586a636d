import os

from hypothesis import HealthCheck, settings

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
