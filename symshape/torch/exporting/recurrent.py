"""LSTM, GRU and RNN with a dynamic time axis.

PyTorch finds the shapes of these operators, and decomposes them, by running every step. That fixes
the length. Inside `keeping_time_axis` the shapes come from one step, and the decomposition is a
`scan`.

A trace outside it would still unroll the example's steps, and ONNX and AOTInductor would then give
wrong values at other lengths. So `hide_lengths` makes the length look like data, and that trace
fails.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch._decomp import decomposition_table
from torch._dispatch.python import no_python_dispatcher
from torch._higher_order_ops.scan import scan_op
from torch._subclasses.fake_tensor import FakeTensor, unset_fake_temporarily
from torch.export import CustomDecompTable, ExportedProgram
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils._pytree import tree_map_only
from torch.utils._sympy.numbers import int_oo

from ...errors import UnsupportedError
from ..hardening.steps import Steps, traced
from ..programs import internals
from .nodes import graph_modules

_aten = torch.ops.aten
_HINT = "needs_symshape_torch_decompose"  # a node's name, which PyTorch's error quotes
_CPU = torch.device("cpu")
_active: ContextVar[bool] = ContextVar("symshape_keeps_time_axis", default=False)


class _Call(NamedTuple):
    """The arguments of each of the operators. An LSTM's `hx` is a pair."""

    input: Any
    hx: Any
    params: Sequence[Any]
    has_biases: bool
    layers: int
    dropout: float
    train: bool
    bidirectional: bool
    batch_first: bool

    @property
    def states(self) -> list[Any]:
        return list(self.hx) if isinstance(self.hx, Sequence) else [self.hx]

    @property
    def directions(self) -> int:
        return 2 if self.bidirectional else 1

    def swapped(self, sequence: Any) -> Any:
        """Go between the caller's order of axes and the order that has time first."""
        return sequence.transpose(0, 1) if self.batch_first else sequence


@contextmanager
def keeping_time_axis() -> Iterator[None]:
    """Export or decompose in this context. Other threads keep PyTorch's own rules."""
    with ExitStack() as patches:
        patches.callback(_active.reset, _active.set(True))
        for operator in _CELLS:
            kernels = operator.py_kernels
            patches.callback(operator._dispatch_cache.clear)
            patches.callback(kernels.update, dict(kernels))
            stock = decomposition_table[operator]
            patches.callback(decomposition_table.__setitem__, operator, stock)
            decomposition_table[operator] = rule = partial(_rule, operator, stock)
            kernels.update({key: rule for key, kernel in kernels.items() if kernel is stock})
            operator._dispatch_cache.clear()
        yield


def with_loops(table: Mapping[Any, Any] | None) -> Any:
    """Mend a table of decompositions that was filled in outside `keeping_time_axis`."""
    if table is None:
        return None
    table = table.materialize() if isinstance(table, CustomDecompTable) else dict(table)
    rules: dict[Any, Any] = {each: decomposition_table[each] for each in _CELLS if each in table}
    return table | {each: rule for each, rule in rules.items() if table[each] is rule.args[1]}


def loop_settings(program: ExportedProgram) -> dict[str, Any]:
    """Inductor writes C++ that does not compile if it reuses the buffer that a `scan` fills."""
    loops = any(
        module.graph.find_nodes(op="call_function", target=target)
        for module in graph_modules(program.graph_module)
        for target in (scan_op, *_CELLS)
    )
    return {"allow_buffer_reuse": False} if loops else {}


def _rule(operator: Any, stock: Any, *args: Any) -> Any:
    call = _Call(*args)
    if not _active.get() or call.input.dim() != 3 or not _is_dynamic(_length(call)):
        return stock(*args)
    if _is_autocast(call):  # the dtypes then depend on the kernel that the machine picks
        return stock(*args)
    check: Any = torch._check
    check(_length(call) > 0, lambda: "Expected sequence length to be larger than 0 in RNN")
    for state in call.states:
        check(
            state.shape[1] == call.input.shape[0 if call.batch_first else 1],
            lambda: "the input and the state of an RNN must have the same batch size",
        )
    if isinstance(call.input, FakeTensor) and not get_proxy_mode():  # no step is being recorded
        return _placeholders(operator, stock, call)
    return _scanned(_CELLS[operator], call)


def _is_autocast(call: _Call) -> bool:
    device = call.input.device.type
    return torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)


def _length(call: _Call) -> Any:
    return call.input.shape[1 if call.batch_first else 0]


def _is_dynamic(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_number


def _placeholders(operator: Any, stock: Any, call: _Call) -> tuple[Any, ...]:
    """PyTorch's own step, on a batch of one, checks the weights and gives the dtypes."""
    one_step = call._replace(
        input=call.input.new_empty(1, 1, call.input.shape[2]),
        hx=tree_map_only(torch.Tensor, lambda h: h.new_empty(h.shape[0], 1, h.shape[2]), call.hx),
    )
    with torch.no_grad():
        output, *finals = stock(*one_step)
        batch = call.states[0].shape[1]
        results = [call.swapped(output.new_empty(_length(call), batch, output.shape[2]))]
        results += [each.new_empty(each.shape[0], batch, each.shape[2]) for each in finals]
    if call.input.real_tensor is not None:  # a later branch on data follows the real values
        with unset_fake_temporarily(), no_python_dispatcher(), torch.no_grad():
            reals = operator(*tree_map_only(FakeTensor, lambda each: each.real_tensor, tuple(call)))
        for result, real in zip(results, reals, strict=True):
            result.real_tensor = real
    return tuple(_NoBackward.apply(results, call.input, *call.states, *call.params))  # type: ignore[no-untyped-call]


class _NoBackward(torch.autograd.Function):
    """The results require a gradient where the real ones do."""

    @staticmethod
    def forward(context: Any, results: list[Any], *sources: Any) -> tuple[Any, ...]:
        return tuple(results)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise UnsupportedError("cannot export the gradient of an RNN whose length is dynamic")


def _scanned(cell: Callable[..., list[Any]], call: _Call) -> tuple[Any, ...]:
    """Each pass, over one layer in one direction, has its own run of the parameters."""
    count = len(call.params) // (call.layers * call.directions)
    sequence, finals = call.swapped(call.input), []
    for layer in range(call.layers):
        if layer and call.train and call.dropout:
            sequence = F.dropout(sequence, call.dropout)
        outputs = []
        for backwards in range(call.directions):
            at = layer * call.directions + backwards
            from_input, from_state, *rest = call.params[at * count : (at + 1) * count]
            input_bias, *state_bias = rest[:2] if call.has_biases else [None]
            gates = F.linear(sequence.contiguous(), from_input, input_bias)
            *final, output = _scan(
                cell,
                [state[at] for state in call.states],
                gates.flip(0) if backwards else gates,
                [from_state, *state_bias],
                rest[2:] if call.has_biases else rest,
            )
            outputs.append(output.flip(0) if backwards else output)
            finals.append(final)
        sequence = torch.cat(outputs, 2)
    return call.swapped(sequence), *map(torch.stack, zip(*finals, strict=True))


def _scan(cell: Any, states: list[Any], gates: Any, linear: list[Any], projection: Any) -> Any:
    """`scan` lets no two of its inputs or outputs share memory, hence the copies."""

    def step(*tensors: Any) -> list[Any]:
        before, (from_input, *weights) = tensors[: len(states)], tensors[len(states) :]
        hidden, *others = cell(from_input, F.linear(before[0], *weights[: len(linear)]), *before)
        hidden = F.linear(hidden, weights[len(linear)]) if projection else hidden
        return [hidden, *others, hidden.clone()]

    def copies(tensors: list[Any]) -> list[Any]:
        return [each.clone(memory_format=torch.contiguous_format) for each in tensors]

    shared = [*copies([*linear, *projection]), *_symbols_of(gates)]
    return scan_op(step, copies(states), [gates], shared)


def _symbols_of(tensor: Any) -> Iterable[Any]:
    """Inductor wants each symbol of the length and the batch among the loop's arguments."""
    found: dict[Any, Any] = {}
    for size in filter(_is_dynamic, tensor.shape):
        env, expr = size.node.shape_env, size.node.expr
        for symbol in sorted(expr.free_symbols - found.keys(), key=str):
            hint = int(env.backed_var_to_val[symbol]) if symbol in env.backed_var_to_val else None
            found[symbol] = size if symbol == expr else env.create_symintnode(symbol, hint=hint)
    return found.values()


def _lstm_cell(from_input: Any, from_state: Any, hidden: Any, memory: Any) -> list[Any]:
    admit, keep, candidate, emit = (from_input + from_state).chunk(4, 1)
    memory = keep.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
    return [emit.sigmoid() * memory.tanh(), memory]


def _gru_cell(from_input: Any, from_state: Any, hidden: Any) -> list[Any]:
    reset, keep, _ = (from_input + from_state).sigmoid().chunk(3, 1)
    candidate = (from_input.chunk(3, 1)[2] + reset * from_state.chunk(3, 1)[2]).tanh()
    return [candidate + keep * (hidden - candidate)]


_CELLS: dict[Any, Callable[..., list[Any]]] = {
    _aten.lstm.input: _lstm_cell,
    _aten.gru.input: _gru_cell,
    _aten.rnn_tanh.input: lambda from_input, from_state, _: [(from_input + from_state).tanh()],
    _aten.rnn_relu.input: lambda from_input, from_state, _: [(from_input + from_state).relu()],
}


def hide_lengths(program: ExportedProgram) -> None:
    for node in _layers(program):
        length = _length(_Call._make(traced(node.args)))
        if _is_dynamic(length) and length.node.has_hint():
            _hide_length(program, node)


def show_lengths(program: ExportedProgram) -> None:
    """Undo `hide_lengths`, on a copy that is about to be traced in `keeping_time_axis`."""
    for node in _layers(program):
        if not (chain := _chain(node.all_input_nodes[0])):
            continue
        node.update_arg(0, chain[0].args[0])
        for each in chain:
            if not each.users:
                node.graph.erase_node(each)
        for output in [each for each in node.users if each.args[1] == 0]:
            (copy,) = output.users
            if copy.target is _aten.transpose.int:
                (copy,) = copy.users
            copy.target, copy.args = _aten.alias.default, copy.args[:1]


def _chain(sequence: Node) -> list[Node]:
    """List the steps by which `_hide_length` made this sequence, last first, if it did."""
    chain = [sequence]
    for target in (_aten.index_select.default, _aten.arange.default, _aten.item.default):
        if chain[-1].target is not target:
            return []
        chain.append(chain[-1].all_input_nodes[-1])
    is_ours = sequence.name.startswith(_HINT) and chain[-1].target is _aten.scalar_tensor.default
    return chain if is_ours else []


def _layers(program: ExportedProgram) -> Iterator[Node]:
    """The caller may change the graph around each."""
    for module in graph_modules(program.graph_module):
        find = partial(module.graph.find_nodes, op="call_function")
        if nodes := [node for operator in _CELLS for node in find(target=operator)]:
            yield from nodes
            module.recompile()


def _hide_length(program: ExportedProgram, node: Node) -> None:
    """The operator gets the first `tensor(length).item()` steps, which are all of them."""
    call = _Call._make(node.args)
    axis, example = int(call.batch_first), traced(call.input)
    env, steps = example.fake_mode.shape_env, Steps(node.graph, example.fake_mode).before(node)

    def first(sequence: Node, dim: int, count: Node) -> Node:
        indices = steps.tensor(_aten.arange.default, count, device=example.device)
        return steps.tensor(_aten.index_select.default, sequence, dim, indices)

    def swapped(sequence: Node) -> Node:
        return steps.tensor(_aten.transpose.int, sequence, 0, 1) if axis else sequence

    with env.ignore_fresh_unbacked_symbols():
        unknown = env.create_unbacked_symint()
    env._constrain_range(symbol := unknown.node.expr, 1, int_oo)
    program.range_constraints[symbol] = env.var_to_range[symbol]
    length = steps.size(call.input, axis)
    as_data = steps.tensor(_aten.scalar_tensor.default, length, dtype=torch.int64, device=_CPU)
    hidden = steps.add(_aten.item.default, (as_data,), unknown)
    hidden.meta["unbacked_bindings"] = {symbol: ()}
    node.update_arg(0, sequence := first(call.input, axis, hidden))
    sequence.name = f"{_HINT}_{symbol}"

    output, *finals = traced(node)
    with internals.computing_shapes(example.fake_mode):
        output = call.swapped(output.new_empty(unknown, output.shape[1 - axis], output.shape[2]))
    node.meta["val"] = (output, *finals)
    for user in [each for each in node.users if each.args[1] == 0]:
        whole = steps.before(user).add(getitem, (node, 0), output)
        steps.replace(user, swapped(first(swapped(whole), 0, length)))  # with eager's strides
