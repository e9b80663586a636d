"""Which tensors share memory, and which writes are safe. Read `storage.py` first."""
