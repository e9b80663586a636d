"""PyTorch writes the size of a `2*Dim("k")` as `2*k`, and then has no way to see an odd one."""

from torch.export import ExportedProgram

from ..programs import internals
from ..programs.inputs import Inputs


def reveal_multiples(program: ExportedProgram) -> None:
    """Give such a size its own symbol back, unless another input shares its root."""
    env, inputs = internals.env_of(program), Inputs(program)
    for expr in dict.fromkeys(inputs.exprs.values()):
        sharing = {each for each in inputs.exprs.values() if each.free_symbols & expr.free_symbols}
        symbols = [symbol for symbol, value in env.replacements.items() if value == expr]
        if not expr.is_Symbol and len(sharing) == len(symbols) == 1:
            internals.forget_replacement(env, symbols[0])
            program.range_constraints[symbols[0]] = program.range_constraints.pop(expr)
            for root in expr.free_symbols:
                program.range_constraints.pop(root, None)
