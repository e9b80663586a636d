import pytest

pytest.importorskip("torch", reason="PyTorch is not installed (the `torch` extra)")
