"""A new operator, with a decomposition for every backend and a rule of its own for one."""

from symshape import ShapeEnv, SymTensor
from symshape.dispatch import DispatchKey

swiglu = SymTensor.define("swiglu")


@swiglu.register(DispatchKey.CompositeImplicitAutograd)
def from_parts(x):
    gate, value = x.unflatten(-1, (2, -1)).unbind(-2)
    return gate.silu() * value


@swiglu.register(DispatchKey.CUDA)
def fused_kernel(x):
    """This kernel starts each row on a multiple of 8 elements."""
    rows, half = x.size(0), x.size(1) // 2
    return x.new_empty(rows, (half + 7) // 8 * 8)[:, :half]


env = ShapeEnv()
rows, hidden = env.size("rows", min=2), env.size("hidden", min=1)
for device in ("cpu", "cuda"):
    x = SymTensor.empty(rows, 2 * hidden, device=device)
    print(f"{device}: contiguous {env.prove(x.swiglu().is_contiguous())}")
print(swiglu.table(["AutogradCPU", "AutogradCUDA", "CPU", "CUDA"]))
