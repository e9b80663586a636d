"""From a kernel and the user's arguments to each launch that they can make.

Read `launches.py` first. A live kernel's wrappers are run, in `live.py`. Those in a file are read,
in `files.py`. Either way, `binding.py` then gives the kernel its arguments as Triton would.
"""
