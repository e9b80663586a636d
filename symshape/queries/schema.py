"""Define the shape of each query, and explain what is wrong with one that misses its shape."""

import reprlib
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    ValidationError,
    with_config,
)
from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12

from symshape_solver import MAX_TIMEOUT_MS

from ..errors import InvalidError, LimitError, SymshapeError
from ..layout.meta import MAX_RANK
from ..syntax.declarations import MAX_SYMBOLS
from ..syntax.parser import MAX_LENGTH
from ..syntax.places import blamed

MAX_CONDITIONS = 10_000
MAX_RELATIONS = 32

_STRICT = ConfigDict(strict=True, extra="forbid")

Expression = str | int
Conditions = Annotated[list[Expression], Field(max_length=MAX_CONDITIONS)]
Dims = Annotated[list[Expression], Field(max_length=MAX_RANK)]
PictureWidth = Annotated[int, Field(ge=200)]  # in pixels


@with_config(_STRICT)
class Declaration(TypedDict, total=False):
    min: int | None
    max: int | None
    hint: int | None


@with_config(_STRICT)
class StridedView(TypedDict):
    sizes: Dims
    strides: Dims
    offset: NotRequired[Expression]


# Queries are typed dicts, which Pydantic checks in half the time of models.
@with_config(_STRICT)
class Query(TypedDict, total=False):
    id: Any
    symbols: Annotated[dict[str, Declaration], Field(max_length=MAX_SYMBOLS)]
    assume: Conditions
    timeout_ms: Annotated[float, Field(gt=0, le=MAX_TIMEOUT_MS)]
    smtlib: bool
    origin: Any
    note: Any
    expect: Any


class ProveQuery(Query):
    op: Literal["prove"]
    claim: Expression
    explain: NotRequired[bool]


class SimplifyQuery(Query):
    op: Literal["simplify"]
    expr: Expression


class LayoutQuery(Query, StridedView):
    op: Literal["layout"]
    repair: NotRequired[bool]
    picture: NotRequired[bool]
    picture_width: NotRequired[PictureWidth]


class OverlapQuery(Query):
    op: Literal["overlap"]
    a: StridedView
    b: StridedView
    repair: NotRequired[bool]
    picture: NotRequired[bool]
    picture_width: NotRequired[PictureWidth]


class GuardsQuery(Query):
    op: Literal["guards"]
    guards: Conditions
    json: NotRequired[bool]
    explain: NotRequired[bool]


class BufferView(StridedView):
    storage: NotRequired[Annotated[str, Field(min_length=1)]]


def _kind_of_buffer(value: object) -> str | None:
    return _VIEW if isinstance(value, dict) else _SIZES if isinstance(value, list) else None


_VIEW, _SIZES = "<view>", "<sizes>"
Buffer = Annotated[
    Annotated[Dims, Tag(_SIZES)] | Annotated[BufferView, Tag(_VIEW)],
    Discriminator(
        _kind_of_buffer,
        custom_error_type="buffer",
        custom_error_message="should be a list of sizes or a view",
    ),
]


class DepsQuery(Query):
    op: Literal["deps"]
    buffers: dict[str, Buffer]
    source: str
    picture: NotRequired[bool]
    repair: NotRequired[bool]


class CheckQuery(Query):
    op: Literal["check"]
    source: str
    file: NotRequired[str]
    parallel: NotRequired[list[str]]
    graph: NotRequired[bool]
    repair: NotRequired[bool]
    picture: NotRequired[bool]


Ends = Expression | list[Expression | None]  # a list has one for each column


@with_config(_STRICT)
class Values(TypedDict, total=False):
    min: Ends
    max: Ends
    unique: bool
    sorted: bool
    unique_rows: bool
    where: Annotated[list[str], Field(max_length=MAX_RELATIONS)]


class PointerArgument(StridedView):
    dtype: NotRequired[str]
    storage: NotRequired[str]
    values: NotRequired[Values]


def _kind_of_argument(value: object) -> str | None:
    if isinstance(value, dict):
        return _TAGS[0]
    return _TAGS[1] if isinstance(value, str | int | float | None) else None


_TAGS = ("<pointer>", "<scalar>")
Argument = Annotated[
    Annotated[PointerArgument, Tag(_TAGS[0])]
    | Annotated[str | bool | int | float | None, Tag(_TAGS[1])],
    Discriminator(
        _kind_of_argument,
        custom_error_type="argument",
        custom_error_message="should be a view, an expression or a literal",
    ),
]


def _kind_of_grid(value: object) -> str | None:
    return _TEXT if isinstance(value, str) else _SIZES if isinstance(value, list) else None


_TEXT = "<text>"
Grid = Annotated[
    Annotated[Dims, Tag(_SIZES)] | Annotated[str, Field(max_length=MAX_LENGTH), Tag(_TEXT)],
    Discriminator(
        _kind_of_grid,
        custom_error_type="grid",
        custom_error_message="should be a list of sizes, or text",
    ),
]


class TritonQuery(Query):
    op: Literal["triton"]
    source: str
    kernel: str
    grid: Grid
    args: Annotated[dict[str, Argument], Field(max_length=MAX_SYMBOLS)]
    file: NotRequired[str]
    repair: NotRequired[bool]


class ExplainQuery(Query):
    op: Literal["explain"]
    text: str


class QueryKind(NamedTuple):
    shape: type
    module: str  # The adapter is the function in this module that has the operation's name.


OPERATIONS = {
    "prove": QueryKind(ProveQuery, "expressions"),
    "simplify": QueryKind(SimplifyQuery, "expressions"),
    "layout": QueryKind(LayoutQuery, "views"),
    "overlap": QueryKind(OverlapQuery, "views"),
    "guards": QueryKind(GuardsQuery, "expressions"),
    "deps": QueryKind(DepsQuery, "loops"),
    "check": QueryKind(CheckQuery, "loops"),
    "triton": QueryKind(TritonQuery, "triton"),
    "explain": QueryKind(ExplainQuery, "explain"),
}


def validate(query: object) -> Any:
    """Return the query as the typed dict of its operation."""
    if not isinstance(query, dict):
        raise InvalidError(f"a query is a JSON object, not {type(query).__name__}")
    op = query.get("op")
    if not isinstance(op, str) or op not in OPERATIONS:
        problem = f"`op` is {_brief(op)}" if "op" in query else "`op` is missing"
        raise InvalidError(f"{problem}; it must be one of {', '.join(OPERATIONS)}")
    try:
        return _validator(op)(query)
    except ValidationError as error:
        raise _explained(error, OPERATIONS[op].shape) from None


@cache
def _validator(op: str) -> Callable[[object], Any]:
    return TypeAdapter(OPERATIONS[op].shape).validator.validate_python


def _explained(error: ValidationError, shape: type) -> SymshapeError:
    # A misspelt key also leaves a required one missing. The misspelling is the cause.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    kind, tags = problem["type"], (*_TAGS, _VIEW, _SIZES, _TEXT)
    path = [step for step in problem["loc"] if step not in tags]
    if kind in ("extra_forbidden", "invalid_key"):
        key = str(path.pop())
        known = list(_owner(shape, path).__annotations__)
        close = get_close_matches(key, known, 1)
        advice = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(known)}"
        inside = f" in {_place(path)}" if path else ""
        return InvalidError(f"unknown key `{key[:60]}`{inside}; {advice}")
    if kind == "missing":
        return blamed(InvalidError(f"`{_place(path)}` is missing"), _place(path))
    if kind in ("too_long", "string_too_long"):
        length = f"{len(problem['input']):,} {'entries' if kind == 'too_long' else 'characters'}"
        excess = f"{_place(path)} has {length}; the limit is {problem['ctx']['max_length']:,}"
        return blamed(LimitError(excess), _place(path))
    wanted = problem["msg"].removeprefix("Input ")
    wanted = wanted.replace("a valid int", "an int").replace("a valid ", "a ")
    if path[-1] == "str" and path[0] != "symbols":  # the first alternative of `Expression`
        path.pop()
        wanted = "should be an expression, as a string or an integer"
    elif kind == "dict_type":
        wanted = "should be a JSON object"
    place = _place(path)
    return blamed(InvalidError(f"{place} {wanted}, not {_brief(problem['input'])}"), place)


def _owner(shape: type, path: list[int | str]) -> type:
    match path:
        case ["symbols", _]:
            return Declaration
        case ["buffers", _]:
            return BufferView
        case ["args", _, *inner]:
            return Values if inner else PointerArgument
    return StridedView if path else shape


def _place(path: list[int | str]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in path)
    return "".join(steps).removeprefix(".")


def _brief(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 200:
        return "a huge integer"
    return reprlib.repr(value)
