"""Pictures. They reason about nothing, and the user's names stay text in them.

`dot.py` has the dependence graphs.
"""

from .dot import dependence_graph, flow_graph

__all__ = ["dependence_graph", "flow_graph"]
