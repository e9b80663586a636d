"""`Call`: the tensors that a rule was given, their device, and the results that it builds."""

from symshape_solver import FALSE, TRUE, ZERO, Condition

from ..dispatch import DispatchKeySet
from .devices import device_of, index_of, keys_for
from .dtypes import item_size
from .geometry import Dims, Geometry, Recipe, is_not_one
from .memory.storage import Storage
from .reasoning.cases import SizeCase, merge_strides
from .reasoning.context import CallContext
from .reasoning.flattening import flat_condition, flat_strides
from .tensor import SymTensor, require_tensors

_CPU = keys_for("cpu")


class Call(CallContext):
    """A rule starts by making one. It reads and checks arguments as any `CallContext` does."""

    __slots__ = ("device_index", "keys")
    tensors: tuple[SymTensor, ...]

    def __init__(self, name: str, *tensors: SymTensor, any_device: bool = False) -> None:
        require_tensors(name, tensors)
        CallContext.__init__(self, name, tensors)
        self.device_index = tensors[0]._storage._device_index if tensors else 0
        self.keys = self._common_keys() if tensors and not any_device else _CPU

    def _common_keys(self) -> DispatchKeySet:
        keys = self.tensors[0]._keys
        index = self.device_index
        if all(t._keys is keys and t._storage._device_index == index for t in self.tensors):
            return keys
        placed = [t for t in self.tensors if t.ndim or t.device != "cpu"] or self.tensors
        if len(devices := dict.fromkeys(tensor._device_name for tensor in placed)) > 1:
            raise self.error(f"the tensors are on different devices, {' and '.join(devices)}")
        self.device_index = placed[0]._storage._device_index
        return placed[0]._keys

    def on(self, device: object, layout: object = None) -> DispatchKeySet:
        """Put the results on this device, and give their keys."""
        keys, self.device_index = keys_for(device, layout), index_of(device)
        return keys

    def follow_cpu_layouts(self, *, always: bool = False) -> None:
        """Assume the CPU's layout, the only one known, where each backend's kernel chooses its own.

        The backends agree on plain operands, unless `always` says otherwise.
        """
        device = device_of(self.keys)
        plain = not always and all(tensor._geometry.is_plain for tensor in self.tensors)
        if device != "cpu" and not plain and self.env is not None:
            self.env._take_for_granted(f"{self.name} has the CPU's layout on {device}")

    def new(
        self,
        geometry: Geometry,
        dtype: str | None = None,
        keys: DispatchKeySet | None = None,
        *,
        storage: Storage | None = None,
    ) -> SymTensor:
        """By default it has storage of its own, and the first argument's dtype."""
        if geometry.recipe is not None:
            geometry = self._without_needless_recipe(geometry)
        dtype = str(dtype or self.tensors[0]._dtype)
        storage = storage or Storage._holding(geometry, item_size(dtype), self.device_index)
        return SymTensor._make(self.env, geometry, dtype, storage, keys or self.keys)

    def view_or_copy(self, shares: Condition, view: Geometry, copy: Geometry) -> SymTensor:
        """Build a view of the first tensor where `shares` holds, and a copy elsewhere."""
        storage, shares = self.tensors[0]._storage, flat_condition(self.known, shares)
        if shares is FALSE:
            return self.new(copy)
        if shares is TRUE:
            return self.new(view, storage=storage)
        known = self.known_with_elements(view.sizes) or self.known
        test = known.settle(shares)

        def exact(case: SizeCase) -> Dims:
            return case.exact(view if case.holds(test) else copy)

        strides = merge_strides(known, test, view.sizes, view.strides, copy.strides)
        geometry = Geometry(
            view.sizes,
            flat_strides(known, view.sizes, strides),
            known.choose(test, view.offset, ZERO),
            Recipe(exact),
            view.positive and copy.positive,
        )
        return self.new(geometry, storage=self.new(copy)._storage._replaced_where(shares, storage))

    def _without_needless_recipe(self, geometry: Geometry) -> Geometry:
        sizes, strides, known = geometry.sizes, geometry.strides, self.known
        if self.env is None and ZERO not in sizes:  # constants leave just one case
            strides = SizeCase(self.branch).exact(geometry)
        elif not all(known.proves(is_not_one(size)) for size in sizes):
            return geometry
        return Geometry(sizes, strides, geometry.offset, None, geometry.positive)
