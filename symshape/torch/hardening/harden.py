"""`harden()`: all the steps, in their order."""

from collections.abc import Sequence

from torch.export import ExportedProgram

from symshape_solver import Condition, Point

from ..exporting.nodes import graph_modules
from ..programs import internals
from ..programs.domain import Domain
from .checks import add_checks, check_squeezes_of_data
from .division import spell_out_divisions
from .hazards import hazards
from .hints import Numbers, move_example, plainest_point
from .operators import generalise_operators
from .rounding import replace_rounding
from .steps import Steps


def harden(
    program: ExportedProgram, domain: Domain, region: Sequence[Condition] | None = None
) -> None:
    """Change the program in place. It does the same as before on the domain, and refuses the rest.

    If the traced shapes are true only in a `region`, so is what a later trace builds on them.
    """
    modules = graph_modules(program.graph_module)
    graphs = [module.graph for module in modules]
    mode, env = internals.fake_mode_of(program), internals.env_of(program)
    if env is None:
        return
    steps = [Steps(graph, mode, trusts_shapes=region is None) for graph in graphs]
    asked = list(region or ())
    for step in steps:
        replace_rounding(step)
        asked += generalise_operators(step, domain)
        check_squeezes_of_data(step, domain)
    if domain.inputs.ranges:
        numbers, example = Numbers(graphs, domain), Point(domain.inputs.example)
        point = plainest_point(numbers, domain, example, region or ())
        internals.forget_answers(env)
        if point is not example:
            move_example(graphs, env, domain.values(point))
            domain.inputs.example = domain.sizes_at(point)
        add_checks(program, steps[0], domain, hazards(graphs, numbers, domain, point, asked))
    for module, step in zip(modules, steps, strict=True):
        spell_out_divisions(step, domain)
        if step.added:
            module.recompile()
