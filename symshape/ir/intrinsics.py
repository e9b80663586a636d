"""Mathematical functions: `intrinsics.exp(x)` is `Intrinsic("exp", (x,))`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from ..errors import InvalidError
from .dtypes import Dtype, promote
from .expr import Expr, as_expr

ARITY = {
    **dict.fromkeys(
        """sin cos tan asin acos atan sinh cosh tanh sigmoid exp expm1 abs log fast_tanh
        fast_sigmoid fast_log log_vml log2 log10 log1p erf erfc sqrt rsqrt ceil floor round trunc
        frac lgamma isnan relu next_power_of_2""".split(),
        1,
    ),
    **dict.fromkeys(("atan2", "pow", "fmod", "remainder"), 2),
}
_KEEP_INTEGERS = frozenset(("abs", "relu", "fmod", "remainder"))


@dataclass(frozen=True, eq=False, repr=False)
class Intrinsic(Expr):
    """Integers become float32, except in `abs`, `relu`, `fmod` and `remainder`.

    `next_power_of_2` takes only integers, and gives an int64.
    """

    _children = ("args",)
    name: str
    args: tuple[Expr, ...]

    def __post_init__(self) -> None:
        args = tuple(map(as_expr, self.args))
        if self.name not in ARITY:
            raise InvalidError(f"`{self.name}` is not an intrinsic")
        if len(args) != ARITY[self.name]:
            raise InvalidError(f"`{self.name}` takes {ARITY[self.name]} arguments, not {len(args)}")
        dtype = reduce(promote, [arg.dtype for arg in args], args[0].dtype)
        if self.name == "isnan":
            dtype = Dtype("bool", dtype.lanes)
        elif self.name == "next_power_of_2":
            if not dtype.is_index:
                raise InvalidError(f"`next_power_of_2` takes one integer, not {dtype}")
            dtype = Dtype("int64")
        elif not dtype.is_float and self.name not in _KEEP_INTEGERS:
            dtype = Dtype("float32", dtype.lanes)
        self._set(args=args, dtype=dtype)


def __getattr__(name: str) -> Callable[..., Intrinsic]:
    if name not in ARITY:
        raise AttributeError(f"there is no intrinsic {name!r}")
    return lambda *args: Intrinsic(name, args)


def __dir__() -> list[str]:
    return sorted(ARITY)
