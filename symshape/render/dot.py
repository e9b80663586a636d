"""Graphs of accesses, in Graphviz's DOT."""

from collections.abc import Iterable, Mapping

from graphviz import Digraph, escape

from ..analysis.dependence.checker import MemDependencyChecker
from ..analysis.dependence.dependences import Dependence
from ..ir import Load
from ..ir.expr import Node

_EDGE_STYLES = {"flow": "solid", "anti": "dashed", "output": "dotted"}
_MAX_LABEL = 60


def flow_graph(checker: MemDependencyChecker) -> str:
    """Each access is a node, with an edge to it from each access that it depends on."""
    graph = _graph("flow")
    for access in checker.history:
        label = f"{access.id}. {access.type.value}: {access.buf.name}{list(access.bounds)}"
        graph.node(str(access.id), escape(label), shape="box" if access.is_write else "ellipse")
        graph.edges((str(other.id), str(access.id)) for other in access.dependencies)
    return str(graph.source)


def dependence_graph(dependences: Iterable[Dependence] | Mapping[str, Iterable[Dependence]]) -> str:
    """Each edge has its kind, its loop and its distance. A mapping gives a box for each kernel."""
    graph = _graph("dependences")
    ids: dict[Node, str] = {}
    kernels = dependences if isinstance(dependences, Mapping) else {"": dependences}
    for number, (name, edges) in enumerate(kernels.items()):
        with graph.subgraph(name=f"cluster_{number}" if name else None) as part:
            part.attr(label=escape(name))
            for edge in edges:
                for node in (edge.source, edge.sink):
                    if node not in ids:
                        ids[node] = str(len(ids))
                        shape = "ellipse" if isinstance(node, Load) else "box"
                        part.node(ids[node], escape(_node_label(node)), shape=shape)
                style = {"style": _EDGE_STYLES[edge.kind], "color": "red" if edge.loop else "black"}
                part.edge(ids[edge.source], ids[edge.sink], escape(edge_label(edge)), **style)
    return str(graph.source)


def _node_label(node: Node) -> str:
    text = str(node)
    text = text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 3] + "..."
    return f"line {node.position.line}: {text}" if node.position else text


def edge_label(edge: Dependence) -> str:
    carried = f", loop {edge.loop}" if edge.loop else ""
    distance = "" if edge.distance is None else f", distance {edge.distance}"
    aliased = "" if edge.sink_buffer is edge.buffer else ", aliased"
    return f"{edge.kind}{'' if edge.certain else '?'}{carried}{distance}{aliased}"


def _graph(name: str) -> Digraph:
    font = {"fontname": "monospace", "fontsize": "11"}
    return Digraph(name, graph_attr=font, node_attr=font, edge_attr=font)
