"""A kernel and its launch while they are being written."""

from collections import Counter
from contextlib import contextmanager
from random import Random
from textwrap import dedent, indent

from ..cases import Case, kernel_source


class Draft:
    """`slip` is the number of the one place that goes wrong, counted in the order of writing."""

    def __init__(self, seed, slip, for_query):
        self.for_query = for_query  # A query has no tuples, and a `SymTensor` has no float8.
        self.random, self._slip, self.places = Random(seed), slip, 0
        self.is_huge = self.chance(0.3)
        self.sizes, self.grid = {}, ["1"]
        self.heuristics, self.autotune, self.unspecialised = {}, None, []
        self._parameters, self._arguments, self._defaults = [], [], []
        self._lines, self._above, self._depth, self._names = [], [], 0, Counter()

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def slips(self):
        self.places += 1
        return self.places - 1 == self._slip

    def either(self, right, *wrong):
        return self.pick(*wrong) if self.slips() else right

    def fresh(self, stem):
        self._names[stem] += 1
        return f"{stem}{self._names[stem]}"

    def size(self, name, *huge, least=None):
        """`huge` has the greatest values to choose from when the draft is about overflow."""
        most = self.pick(*huge) if self.is_huge and huge else self.pick(9, 17, 64, 100, 1000)
        self.sizes[name] = (self.pick(0, 1, 1, 1, 2) if least is None else least, most)

    def parameter(self, name, value=None, annotation=None, default=None):
        written = f"{name}: {annotation}" if annotation else name
        if default is None:
            self._parameters.append(written)
        else:
            self._defaults.append(f"{written} = {default}")
        if value is not None:
            self._arguments.append(f"{name}={value}")
        return name

    def tensor(self, name, *shape, annotation=None, **options):
        written = [*map(str, shape), *(f"{key}={value}" for key, value in options.items())]
        return self.parameter(name, f"tensor({', '.join(written)})", annotation)

    def line(self, *lines):
        self._lines += [indent(line, "    " * self._depth) for line in lines]

    def let(self, stem, expression):
        name = self.fresh(stem)
        self.line(f"{name} = {expression}")
        return name

    @contextmanager
    def under(self, header):
        self.line(f"{header}:")
        self._depth += 1
        yield
        self._depth -= 1

    def define(self, text):
        self._above.append(dedent(text).strip("\n"))

    def helper(self, parameters, *body, decorator="triton.jit"):
        name = self.fresh("helper")
        self.define(f"@{decorator}\ndef {name}({parameters}):\n" + indent("\n".join(body), "    "))
        return name

    def case(self):
        wrappers = [self.autotune] if self.autotune else []
        if self.heuristics:
            rules = (f'"{name}": lambda args: {rule}' for name, rule in self.heuristics.items())
            wrappers.append(f"triton.heuristics({{{', '.join(rules)}}})")
        by_call = self.chance(0.15)
        source = kernel_source(
            self._parameters + self._defaults,
            "\n".join(self._lines),
            "\n".join(self._above),
            "" if by_call else "\n".join(f"@{wrapper}" for wrapper in wrappers),
            "@triton.jit"
            + (f"(do_not_specialize={self.unspecialised})" if self.unspecialised else ""),
        )
        if by_call:
            source += "".join(f"kernel = {wrapper}(kernel)\n" for wrapper in reversed(wrappers))
        grid = ", ".join(self.grid)
        grid = f"lambda meta: ({grid},)" if "meta[" in grid else grid
        return Case(source, grid, ", ".join(self._arguments), self.sizes)
