"""Gives each dynamic size a symbol with its true range, and the hint of this trace.

PyTorch traces each size as if it were at least 2. Here a size has its declared range, so that no
branch on 0 or 1 goes unseen.
"""

from functools import partial
from math import inf
from typing import Any

import sympy
from torch.utils._sympy.functions import Mod, PythonMod
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges

from symshape_solver import End

from ...guards.repair import show_range
from .. import seam
from ..error import ExportError
from ..knowledge import ASSUMED_MINIMUM, interval
from ..lending import Lender, declared_range
from ..origins import spelled
from .sizes import Linear
from .trace import Setting, Trace


class SymbolMaker(Lender):
    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self._setting, self.trace = setting, Trace()

    def hint(self, env: Any, size: Any, hint: Any) -> Any:
        moved = self._setting.at or self.trace.enlarged
        if moved and type(hint) is int and isinstance(size, sympy.Expr):
            value = size.xreplace(env.backed_var_to_val)
            return int(value) if value.is_Integer else hint
        return hint

    def create_symbol(self, env: Any, arguments: dict[str, Any], stock: Any) -> Any:
        trace, value, source = self.trace, arguments["val"], arguments["source"].name
        trace.env = trace.env or env
        if env is not trace.env or type(value) is not int:
            return super().create_symbol(env, arguments, stock)
        named = declared_range(arguments)
        label = env.source_name_to_debug_name.get(source, source)
        leaf, *axis = source.partition(".size()[")
        source = self._setting.renamings.get(leaf, leaf) + "".join(axis)
        span = named or self._setting.bounded_hints.get(source)
        is_size = ".size()[" in source
        if span is None and (value < ASSUMED_MINIMUM or not is_size):  # as PyTorch would have it
            if is_size:  # size-oblivious tracing would keep a `Dim.AUTO` of size 1 dynamic
                stock = partial(stock, do_not_specialize_zero_one=False)
            size = super().create_symbol(env, arguments, stock)
            if size.is_Symbol:
                span = interval(env.var_to_range[size])
                trace.sizes.add(size, Linear(spelled(source)), span, value, spelled(source))
            return size

        form = Linear.of(label) if named and "[" not in label else Linear(spelled(source))
        low, high = span or (0, inf)
        if low == high:
            return stock()
        if named and not low <= value <= high:
            allowed = show_range(label, low, high)
            raise ExportError(f"the example has {spelled(source)} == {value}, outside {allowed}")
        if low <= value <= high:
            value = self._moved(form, value, high)
        if self._setting.without_zero and low == 0:
            low = 1
        # SymPy would fold `n == 0` to False for a positive symbol.
        size = stock(val=value, positive=low > 0 or None, do_not_specialize_zero_one=True)
        if not size.is_Symbol or size in trace.sizes.forms or not low <= value <= high:
            return size
        low = max(low, 0)
        env.var_to_range[size] = value_range(low, high)
        self.knowledge(env).floors[size] = int(low)
        if is_size and (value - form.shift) % form.scale == 0:
            self._relate(env, size, form, value)
        trace.sizes.add(size, form, (low, high), value, spelled(source))
        if named:
            trace.sizes.named.add(form.root)
        if span:
            trace.sizes.declared.add(form.root)
        if trace.sizes.ranges[form.root][0] == 0:  # `Dim("n")` is the same as `Dim("n", min=0)`
            trace.sizes.open_below.add(form.root)
        return size

    def _moved(self, form: Linear, value: int, high: End) -> int:
        root = int(form.root_at(value))
        if form.root in self._setting.at:
            return value + form.scale * (self._setting.at[form.root] - root)
        if self._setting.enlarged and root < ASSUMED_MINIMUM <= form.root_at(high):
            self.trace.enlarged = True
            return value + form.scale * (ASSUMED_MINIMUM - root)
        return value

    def _relate(self, env: Any, size: Any, form: Linear, value: int) -> None:
        """State now what the `Dim`s say, which PyTorch states only after it has traced."""
        sizes = self.trace.sizes
        for other, (root, scale, shift) in sizes.forms.items():
            if root == form.root:
                if sizes.hints[root] == form.root_at(value):  # else PyTorch refuses the example
                    tie = sympy.Eq(scale * (size - form.shift), form.scale * (other - shift))
                    seam.add_guard(env, tie, solve=1 in (scale, form.scale) or scale == form.scale)
                return
        if form.scale > 1:
            modulo = Mod if size.is_nonnegative else PythonMod
            seam.add_guard(env, sympy.Eq(modulo(size, form.scale), form.shift % form.scale))


def value_range(low: End, high: End) -> Any:
    return ValueRanges(int(low), int_oo if high == inf else int(high))
