"""An export that PyTorch refuses over a true claim, and one that needs two programs."""

import torch
import torch.nn.functional as F
from torch.export import Dim

import symshape.torch


class PoolFrames(torch.nn.Module):
    def forward(self, x):
        x = F.pad(x, (0, -x.shape[1] % 8))
        return x.view(x.shape[0], -1, 8).mean(2)


class PoolFramesWithBranch(torch.nn.Module):
    def forward(self, x):
        if x.shape[1] % 8:
            x = F.pad(x, (0, 8 - x.shape[1] % 8))
        return x.view(x.shape[0], -1, 8).mean(2)


example = (torch.randn(2, 21),)
shapes = {"x": {1: Dim("frames", min=1, max=512)}}

try:
    torch.export.export(PoolFrames(), example, dynamic_shapes=shapes)
except Exception as error:
    print(f"torch.export.export fails: {str(error).splitlines()[0]}")

program = symshape.torch.export(PoolFrames(), example, dynamic_shapes=shapes)
exported = program.module()
for frames in range(1, 513):
    x = torch.randn(2, frames)
    torch.testing.assert_close(exported(x), PoolFrames()(x))
print("symshape.torch.export gives a program that equals eager mode at all 512 sizes\n")
print(symshape.torch.audit(program), end="\n\n")

try:
    symshape.torch.export(PoolFramesWithBranch(), example, dynamic_shapes=shapes)
except symshape.torch.ExportError as error:
    print(error, end="\n\n")
print(symshape.torch.export_all(PoolFramesWithBranch(), example, dynamic_shapes=shapes))
