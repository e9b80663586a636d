"""Other engines behind the interface of `symshape.answer`, for `prove` queries. One file a peer.

Read `expressions.py` first. Peers may cache terms and prepared facts, but never an answer.
"""
