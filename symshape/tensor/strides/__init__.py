"""The strides that PyTorch gives a result, at every size. Read `formats.py` first."""
