"""A library can put its own kernels behind PyTorch's operators, and we would not see them run."""

import re

import torch

from .paths import Path

_PYTORCHS = re.compile(r"^CUDA: registered at .*\btorch[/\\]_native[/\\]", re.MULTILINE)


def refuse_overrides(path: Path) -> None:
    """One operator may call any other, so it does not matter which is replaced."""
    for key in torch.library._impls:
        if key.endswith("/CUDA") and key.startswith("aten/"):
            name = key.removesuffix("/CUDA").replace("/", "::")
            if not _PYTORCHS.search(torch._C._dispatch_dump(name)):
                path.note_gap(f"a library has replaced `{name}` on the GPU")
