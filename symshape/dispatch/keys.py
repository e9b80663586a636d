"""The keys, with the names and numbers that PyTorch 2.13 gives them.

A *functionality* is a layer of the dispatcher, and a higher number runs earlier. Six of them exist
once per *backend*, so that `SparseCUDA` is the functionality `Sparse` on the backend `CUDABit`. A
*runtime key* has a slot in an operator's table. An *alias* stands for several runtime keys.
"""

from __future__ import annotations

from difflib import get_close_matches
from enum import Enum

from ..errors import InvalidError


class _Numbered(Enum):
    """It is not an `IntEnum`, or a key would equal the backend that has its number."""

    _value_: int
    __hash__ = object.__hash__  # members are singletons, and `Enum`'s own hash runs in Python

    def __int__(self) -> int:
        return self._value_

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


class BackendComponent(_Numbered):
    InvalidBit = 0
    CPUBit = 1
    CUDABit = 2
    HIPBit = 3
    XLABit = 4
    MPSBit = 5
    IPUBit = 6
    XPUBit = 7
    HPUBit = 8
    VEBit = 9
    LazyBit = 10
    MTIABit = 11
    MAIABit = 12
    PrivateUse1Bit = 13
    PrivateUse2Bit = 14
    PrivateUse3Bit = 15
    MetaBit = 16
    EndOfBackendKeys = MetaBit


class DispatchKey(_Numbered):
    Undefined = 0
    CatchAll = Undefined

    # Functionalities, from the last to run to the first
    Dense = 1
    FPGA = 2
    Vulkan = 3
    Metal = 4
    Quantized = 5
    CustomRNGKeyId = 6
    MkldnnCPU = 7
    Sparse = 8
    SparseCsr = 9
    NestedTensor = 10
    BackendSelect = 11
    Fake = 12
    Python = 13
    FuncTorchDynamicLayerBackMode = 14
    Functionalize = 15
    Conjugate = 16
    Negative = 17
    ZeroTensor = 18
    ADInplaceOrView = 19
    AutogradOther = 20
    AutogradFunctionality = 21
    AutogradNestedTensor = 22
    Tracer = 23
    AutocastCPU = 24
    AutocastMTIA = 25
    AutocastMAIA = 26
    AutocastXPU = 27
    AutocastIPU = 28
    AutocastHPU = 29
    AutocastXLA = 30
    AutocastMPS = 31
    AutocastCUDA = 32
    AutocastPrivateUse1 = 33
    FuncTorchBatched = 34
    BatchedNestedTensor = 35
    FuncTorchVmapMode = 36
    Batched = 37
    VmapMode = 38
    FuncTorchGradWrapper = 39
    DeferredInit = 40
    PythonTLSSnapshot = 41
    FuncTorchDynamicLayerFrontMode = 42
    TESTING_ONLY_GenericWrapper = 43
    TESTING_ONLY_GenericMode = 44
    PreDispatch = 45
    PythonDispatcher = 46
    EndOfFunctionalityKeys = 47

    # For each per-backend functionality, a marker and then its key on each backend
    StartOfDenseBackends = 48
    CPU = 49
    CUDA = 50
    HIP = 51
    XLA = 52
    MPS = 53
    IPU = 54
    XPU = 55
    HPU = 56
    VE = 57
    Lazy = 58
    MTIA = 59
    MAIA = 60
    PrivateUse1 = 61
    PrivateUse2 = 62
    PrivateUse3 = 63
    Meta = 64
    EndOfDenseBackends = Meta

    StartOfQuantizedBackends = 65
    QuantizedCPU = 66
    QuantizedCUDA = 67
    QuantizedHIP = 68
    QuantizedXLA = 69
    QuantizedMPS = 70
    QuantizedIPU = 71
    QuantizedXPU = 72
    QuantizedHPU = 73
    QuantizedVE = 74
    QuantizedLazy = 75
    QuantizedMTIA = 76
    QuantizedMAIA = 77
    QuantizedPrivateUse1 = 78
    QuantizedPrivateUse2 = 79
    QuantizedPrivateUse3 = 80
    QuantizedMeta = 81
    EndOfQuantizedBackends = QuantizedMeta

    StartOfSparseBackends = 82
    SparseCPU = 83
    SparseCUDA = 84
    SparseHIP = 85
    SparseXLA = 86
    SparseMPS = 87
    SparseIPU = 88
    SparseXPU = 89
    SparseHPU = 90
    SparseVE = 91
    SparseLazy = 92
    SparseMTIA = 93
    SparseMAIA = 94
    SparsePrivateUse1 = 95
    SparsePrivateUse2 = 96
    SparsePrivateUse3 = 97
    SparseMeta = 98
    EndOfSparseBackends = SparseMeta

    StartOfSparseCsrBackends = 99
    SparseCsrCPU = 100
    SparseCsrCUDA = 101
    SparseCsrHIP = 102
    SparseCsrXLA = 103
    SparseCsrMPS = 104
    SparseCsrIPU = 105
    SparseCsrXPU = 106
    SparseCsrHPU = 107
    SparseCsrVE = 108
    SparseCsrLazy = 109
    SparseCsrMTIA = 110
    SparseCsrMAIA = 111
    SparseCsrPrivateUse1 = 112
    SparseCsrPrivateUse2 = 113
    SparseCsrPrivateUse3 = 114
    SparseCsrMeta = 115
    EndOfSparseCsrBackends = SparseCsrMeta

    StartOfNestedTensorBackends = 116
    NestedTensorCPU = 117
    NestedTensorCUDA = 118
    NestedTensorHIP = 119
    NestedTensorXLA = 120
    NestedTensorMPS = 121
    NestedTensorIPU = 122
    NestedTensorXPU = 123
    NestedTensorHPU = 124
    NestedTensorVE = 125
    NestedTensorLazy = 126
    NestedTensorMTIA = 127
    NestedTensorMAIA = 128
    NestedTensorPrivateUse1 = 129
    NestedTensorPrivateUse2 = 130
    NestedTensorPrivateUse3 = 131
    NestedTensorMeta = 132
    EndOfNestedTensorBackends = NestedTensorMeta

    StartOfAutogradFunctionalityBackends = 133
    AutogradCPU = 134
    AutogradCUDA = 135
    AutogradHIP = 136
    AutogradXLA = 137
    AutogradMPS = 138
    AutogradIPU = 139
    AutogradXPU = 140
    AutogradHPU = 141
    AutogradVE = 142
    AutogradLazy = 143
    AutogradMTIA = 144
    AutogradMAIA = 145
    AutogradPrivateUse1 = 146
    AutogradPrivateUse2 = 147
    AutogradPrivateUse3 = 148
    AutogradMeta = 149
    EndOfAutogradFunctionalityBackends = AutogradMeta

    # Aliases
    Autograd = 150
    CompositeImplicitAutograd = 151
    FuncTorchBatchedDecomposition = 152
    CompositeImplicitAutogradNestedTensor = 153
    CompositeExplicitAutograd = 154
    CompositeExplicitAutogradNonFunctional = 155

    @property
    def is_alias(self) -> bool:
        return self._value_ >= DispatchKey.Autograd._value_

    @property
    def functionality(self) -> DispatchKey:
        """It is `Sparse` for `SparseCUDA` and for `Sparse`, and `Undefined` for an alias."""
        if self in _PARTS:
            return _PARTS[self][0]
        is_functionality = self._value_ < DispatchKey.EndOfFunctionalityKeys._value_
        return self if is_functionality else DispatchKey.Undefined

    @property
    def backend(self) -> BackendComponent:
        """It is `CUDABit` for `SparseCUDA`, and `InvalidBit` for a key that is not per backend."""
        return _PARTS[self][1] if self in _PARTS else BackendComponent.InvalidBit


BACKENDS = tuple(BackendComponent)[1:]
FUNCTIONALITIES = tuple(DispatchKey)[: DispatchKey.EndOfFunctionalityKeys.value]

# PER_BACKEND[functionality][backend] is their runtime key. `InvalidBit` gives the marker.
PER_BACKEND = {
    DispatchKey[name]: {
        backend: DispatchKey(DispatchKey[f"StartOf{name}Backends"].value + backend.value)
        for backend in BackendComponent
    }
    for name in "Dense Quantized Sparse SparseCsr NestedTensor AutogradFunctionality".split()
}
_PARTS = {
    key: (functionality, backend)
    for functionality, keys in PER_BACKEND.items()
    for backend, key in keys.items()
}

# In the order of their slots in a table
RUNTIME_KEYS = tuple(
    key
    for functionality in FUNCTIONALITIES
    for key in (
        [PER_BACKEND[functionality][backend] for backend in BACKENDS]
        if functionality in PER_BACKEND
        else [functionality]
    )
)


def as_key(key: DispatchKey | str) -> DispatchKey:
    """Wherever a key is wanted, its name will do."""
    if isinstance(key, DispatchKey):
        return key
    if not isinstance(key, str):
        kind = type(key)
        raise TypeError(
            f"expected a DispatchKey or its name, not {kind.__module__}.{kind.__name__}"
        )
    if key not in DispatchKey.__members__:
        names = {name.lower(): name for name in DispatchKey.__members__}
        close = get_close_matches(key.lower(), names, n=1)
        advice = f"; did you mean {names[close[0]]}?" if close else ""
        raise InvalidError(f"`{key}` is not a dispatch key{advice}")
    return DispatchKey[key]
