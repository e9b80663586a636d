"""The accesses that symshape's model makes at one size, found by running its sites' loops."""

from itertools import count

from symshape.analysis.trace.sites import counter_name
from symshape.triton.checks.models import Models
from symshape.triton.launch.live import Launcher, LiveKernel
from symshape.triton.semantics.values import Integer
from symshape.triton.semantics.variables import Read
from symshape_solver import Budget, Point

_MAX_STEPS = 20_000
_last = {}


class _CannotSay(Exception):
    pass


def modelled_accesses(kernel, grid, args, kwargs, at, program, contents, config):
    """Each as its argument, line, kind and offset. None if the model leaves them open."""
    model = _model(kernel, grid, args, kwargs, Point(at), config)
    if model is None or any("in_bounds" in omission.checks for omission in model.record.omissions):
        return None
    run = _Run(model, contents)
    try:
        return {
            (access.pointer, access.position.line, access.effect, offset)
            for access, placed in model.accesses
            for offset in run.offsets(placed, dict(at), program)
        }
    except _CannotSay:
        return None


def _model(kernel, grid, args, kwargs, sizes, config):
    if _last.get("args") is not args or _last["kernel"] is not kernel:
        launcher, budget = Launcher(LiveKernel(kernel), grid, args, kwargs), Budget(60_000)
        facts = launcher.arguments.env._current()
        configs = [
            Models(launcher.kernel, each, facts, budget) for each in launcher.launches(budget)
        ]
        _last.update(kernel=kernel, args=args, configs=configs)
    for models in _last["configs"]:
        if models.launch.case.evaluate(sizes) and _has_config(models.launch, sizes, config):
            for model in models.cases:
                if all(fact.evaluate(sizes) for fact in model.case.facts.conditions):
                    return model
    raise AssertionError(f"no case covers {dict(sizes)} with {config}")


def _has_config(launch, sizes, config):
    chosen = {n: v for n, v in launch.config.items() if n in config and isinstance(v, Integer)}
    return all(value.number.evaluate(sizes) == config[name] for name, value in chosen.items())


class _Run:
    def __init__(self, model, contents):
        self.model, self.analyser = model, model.analyser
        self.contents, self.steps = contents, count()

    def value(self, part, values):
        """Opaque values must make no difference, as on the side of a choice that is not taken."""
        results = {
            part.evaluate(self.point(part, values, guess)) for guess in (0, 1, -7, 2**20 + 3)
        }
        if len(results) > 1:
            raise _CannotSay
        return results.pop()

    def point(self, part, values, guess):
        values, views = dict(values), self.model.views
        for at, name in enumerate(self.analyser.unknowns_in(0, part)):
            meaning = self.analyser.meaning(name)
            if isinstance(meaning, Read):
                pointer = list(views)[meaning.target]
                (address,) = self.analyser.loaded(name, 0).indices
                offset = (address - views[pointer].offset).evaluate(Point(values))
                values[name] = int(self.contents[pointer](offset))
            elif meaning.cause.startswith(("a masked-off", "a division by zero")):
                values[name] = guess * (at + 1)
            else:
                raise _CannotSay
        return Point(values)

    def offsets(self, placed, values, program, depth=0):
        site = placed.site
        if next(self.steps) > _MAX_STEPS:
            raise _CannotSay
        if depth == len(site.loops):
            if all(self.value(condition, values) for condition in site.path):
                yield self.value(self.model.offset(placed), values)
            return
        for number in self.counters(placed, values, program, depth):
            inner = values | {counter_name(depth + 1): number}
            yield from self.offsets(placed, inner, program, depth + 1)

    def counters(self, placed, values, program, depth):
        if depth < len(self.model.launch.grid):
            return [program[depth]]
        loop, span = placed.site.loops[depth], placed.loops[depth]
        if span.name in ("quotient", "rest"):  # only one value solves the digits' equation
            meanings = self.model.variables.meanings
            name = next(
                n for n in placed.values if placed.values[n] == loop.value and meanings[n] is span
            )
            division = self.model.variables.divisions[name]
            x, d = (self.value(placed[part], values) for part in division[:2])
            return [divmod(x, d)[span.name == "rest"]]
        first = self.value(loop.first, values)
        return range(first, first + self.value(loop.trips, values))
