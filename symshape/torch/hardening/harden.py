"""`harden()`: all the steps, in their order."""

from collections.abc import Iterable

from torch.export import ExportedProgram
from torch.fx import GraphModule

from symshape_solver import Condition, Point

from ..programs import internals
from ..programs.domain import Domain
from .checks import add_checks, check_squeezes_of_data
from .division import make_divisions_exact
from .hazards import hazards
from .hints import Numbers, move_example, plainest_point
from .operators import generalise_operators
from .rounding import replace_rounding
from .steps import Steps


def harden(
    program: ExportedProgram, domain: Domain, asked: Iterable[Condition] = (), *, tie: bool = True
) -> None:
    """Change the program in place. It does the same as before on the domain, and refuses the rest.

    `asked` are questions on whose answers some operator's result is known to depend.
    Without `tie`, the checks would be lost in ONNX.
    """
    modules = [each for each in program.graph_module.modules() if isinstance(each, GraphModule)]
    graphs = [module.graph for module in modules]
    mode, env = internals.fake_mode_of(program), internals.env_of(program)
    if env is None:
        return
    steps = [Steps(graph, mode) for graph in graphs]
    for step in steps:
        replace_rounding(step)
        generalise_operators(step, domain)
        check_squeezes_of_data(step, domain)
    if domain.inputs.ranges:
        numbers, example = Numbers(graphs, domain), Point(domain.inputs.example)
        point = plainest_point(numbers, domain, example)
        if point is not example:
            move_example(graphs, env, domain.values(point))
        internals.forget_answers(env)
        add_checks(program, steps[0], domain, hazards(graphs, numbers, domain, point, asked), tie)
    for module, step in zip(modules, steps, strict=True):
        make_divisions_exact(step, domain)
        if step.added:
            module.recompile()
