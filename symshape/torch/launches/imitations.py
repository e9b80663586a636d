"""Triton takes any object with `data_ptr()` and `dtype` for a tensor. This finds which one."""

import inspect
from typing import Any

import torch

from ...symbolic.values import SymInt
from ...tensor.tensor import SymTensor
from ...triton.semantics.dtypes import element_named
from ...triton.semantics.live import class_in_triton
from .paths import Path
from .tensors import Traced

_DTYPES = tuple(each for each in vars(torch).values() if isinstance(each, torch.dtype))


def is_imitation(value: Any) -> bool:
    if isinstance(value, torch.Tensor | SymTensor | int | float | str | tuple | list):
        return False
    return inspect.getattr_static(value, "data_ptr", None) is not None


def pointer_of(value: Any) -> tuple[object, object]:
    """This is all that Triton reads of it."""
    return _address(value), value.dtype


def imitated(value: Any, path: Path) -> Traced:
    """The object must hold the tensor, or else the memory at its address may have been freed."""
    (address, dtype), name = pointer_of(value), type(value).__name__
    held = [each for each in getattr(value, "__dict__", {}).values() if type(each) is Traced]
    found = [each for each in held if _address(each) == address]
    if len(set(map(_extent, found))) != 1:
        path.abandon(f"`{name}.data_ptr()` is not the address of one tensor that the object holds")
    if class_in_triton(dtype) == "dtype" and (element := element_named(value.dtype.name)):
        same = (d for d in _DTYPES if element_named(str(d).removeprefix("torch.")) == element)
        dtype = next(same, None)
    if not isinstance(dtype, torch.dtype) or dtype.itemsize != found[0].dtype.itemsize:
        path.abandon(f"`{name}.dtype` is not a dtype of the size of its tensor's elements")
    tensor: Traced = found[0] if dtype == found[0].dtype else found[0].view(dtype)
    return tensor


def _address(value: Any) -> object:
    address = value.data_ptr()
    return address._poly if type(address) is SymInt else address


def _extent(tensor: Traced) -> object:
    geometry = tensor._tensor._geometry
    return tuple(geometry.sizes), tuple(geometry.strides), tensor.dtype
