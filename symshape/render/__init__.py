"""Pictures, for the playground, the command and notebooks. The user's names stay text in them.

Read `svg.py`, the canvas, first. `views.py` picks the sizes for a memory map, `addresses.py` what
of it to show, and `memory.py` draws it. `graph.py` draws dependences; `dot.py` writes them as DOT.
"""

from .dot import dependence_graph, flow_graph
from .graph import dependence_picture
from .svg import Picture
from .views import memory_map

__all__ = ["Picture", "dependence_graph", "dependence_picture", "flow_graph", "memory_map"]
