"""Attributes and items of values. One that is not listed here is unknown."""

import math
from dataclasses import replace

from symshape_solver import TRUE

from ...errors import InvalidError
from ...syntax.typos import did_you_mean
from . import blocks
from .data import lost
from .dtypes import IN_TRITON, INT32, FloatType, IntType
from .integers import settled_type
from .live import from_python
from .operations import ROWS, canonical
from .operators import held, pointee, resolved
from .reading import Reading
from .shapes import numel
from .values import (
    HostTensor,
    Integer,
    Items,
    Method,
    Named,
    Namespace,
    Nothing,
    Pointers,
    Real,
    Slice,
    Specialisable,
    Table,
    Tensor,
    Text,
    Tiled,
    Type,
    Unknown,
    Value,
    is_static,
)

_WIDTH = "primitive_bitwidth"


def imported(path: str) -> Value:
    """Resolve a name of Triton's or of Python's. A call looks it up in the table."""
    name = canonical(path)
    if name.startswith("tl.") and name[3:] in IN_TRITON:
        return Type(IN_TRITON[name[3:]])
    if name in ("math.inf", "math.pi", "math.e"):
        return Real(getattr(math, name.removeprefix("math.")))
    return Named(path)


def attribute(r: Reading, owner: Value, name: str) -> Value:
    found: Value | None = None
    match owner:
        case Named(path):
            return imported(f"{path}.{name}")
        case Namespace(module) if name in vars(module):
            return from_python(vars(module)[name], name)
        case Specialisable() if name == "value":
            return attribute(r, resolved(r, owner), name)
        case Integer() | Real() | Text() | Nothing() | Type() if name == "value":
            return owner
        case Specialisable(when, _, tensor):
            r.forbid(when, f"an argument of 1 is a constexpr, which has no `.{name}`")
            return attribute(r, tensor, name)
        case Integer() | Real() if name == "to":
            r.forbid(TRUE, f"a constexpr has no `.{name}`")
            return attribute(r, held(r, owner), name)
        case Type():
            found = _of_type(r, owner, name)
        case Items(items, fields) if name in fields:
            return items[fields.index(name)]
        case HostTensor(view) if name == "shape":
            return Items(tuple(map(Integer, view.sizes)))
        case HostTensor(view) if name == "ndim":
            return Integer.of(len(view.sizes))
        case HostTensor() if f"tensor.{name}" in ROWS:
            return Method(f"tensor.{name}", owner)
        case Tiled():
            found = _of_tiled(r, owner, name)
        case _ if isinstance(owner, Tensor):
            found = _of_tensor(r, owner, name)
    return lost(r, r.cause(f"`.{name}`"), owner) if found is None else found


def _of_tensor(r: Reading, tensor: Tensor, name: str) -> Value | None:
    if name in ("dtype", "type"):
        element = pointee(r, tensor) if isinstance(tensor, Pointers) else tensor.element
        shape = tensor.shape if name == "type" else ()
        return None if element is None else Type(element, isinstance(tensor, Pointers), shape)
    if name == "T":
        return blocks.permuted(r, tensor, (1, 0))
    if name == "shape":
        return Items(tuple(map(Integer, tensor.shape)))
    if name == "numel":
        return Integer(numel(tensor.shape))
    method = method_row(name)
    return None if method is None else Method(method, tensor)


def _of_tiled(r: Reading, tiled: Tiled, name: str) -> Value | None:
    if name == "dtype" and (element := pointee(r, tiled.base)):
        return Type(element) if tiled.is_descriptor else Type(element, True, tiled.block, True)
    if not tiled.is_descriptor:
        return Method(f"tl.{name}", tiled) if name in ("advance", "store") else None
    if name == "block_shape":
        return Items(tuple(map(Integer, tiled.block)))
    if name == "shape":
        return Items(tuple(replace(extent, element=INT32) for extent in tiled.extents))
    return Method(f"descriptor.{name}", tiled) if f"descriptor.{name}" in ROWS else None


def method_row(name: str) -> str | None:
    row = f"tl.{'cast' if name == 'to' else name}"
    return row if row in ROWS and ROWS[row].is_method else None


def method_advice(name: str) -> str:
    methods = (row.removeprefix("tl.") for row in ROWS if ROWS[row].is_method)
    return did_you_mean(name, ("to", *methods), ".")


def _of_type(r: Reading, of: Type, name: str) -> Value | None:
    element, is_plain = of.element, not (of.is_pointer or of.shape)
    if of.is_of_tile:
        return replace(of, is_pointer=False) if name == "element_ty" and of.is_pointer else None
    if name == "scalar" or (name == "element_ty" and of.shape):
        return Type(element, of.is_pointer)
    if name == "element_ty" and of.is_pointer:
        return Type(element)
    if name == _WIDTH and is_plain:
        if isinstance(element, IntType) and r.can_decide(element.narrow):
            return Integer.of(settled_type(r, element).bits)
        if isinstance(element, FloatType) and element.bits:
            return Integer.of(element.bits)
    if name == "itemsize" and is_plain and isinstance(bits := _of_type(r, of, _WIDTH), Integer):
        return Integer.of(bits.number.constant // 8)
    if name == "int_bitwidth" and isinstance(element, IntType):
        return _of_type(r, of, _WIDTH)
    return Method(f"dtype.{name}", of) if f"dtype.{name}" in ROWS else None


def item(r: Reading, owner: Value, index: Value) -> Value:
    index = resolved(r, index)
    match owner, index:
        case Tiled(), _:
            raise r.unmodelled("an index into a block pointer or a descriptor")
        case Items(items), Slice(part):
            return Items(items[part])
        case Items(items), Integer() if (at := r.concrete(index.number)) is not None:
            if not -len(items) <= at < len(items):
                raise InvalidError(f"there is no item {at}")
            return items[at]
        case Items(), Integer() if not r.can_decide(index.value):
            raise r.unmodelled("an index that varies")
        case Table(entries), Text(key):
            if key not in entries:
                raise InvalidError(f"there is no item {key!r:.60}")
            return entries[key]
    if isinstance(owner, Specialisable):
        r.forbid(owner.when, "an argument of 1 is a constexpr, which cannot be indexed")
        owner = owner.tensor
    parts = index.items if isinstance(index, Items) else (index,)
    if isinstance(owner, Tensor) and is_static(index):
        keeps = [isinstance(part, Slice) and part.value == slice(None) for part in parts]
        if all(keep or isinstance(part, Nothing) for keep, part in zip(keeps, parts, strict=True)):
            return blocks.indexed(r, owner, keeps)
        if not any(isinstance(part, Unknown) for part in parts):
            rank = len(owner.shape)
            raise InvalidError(f"a block of rank {rank} is indexed by None and by its `:`s")
    return lost(r, r.cause("this indexing"), owner, index)
