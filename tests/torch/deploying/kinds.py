"""Operators that a later trace could specialise, by kind. Each takes an `n` by 4 input."""

import math

import torch
import torch.nn.functional as F


def length(x):
    return x.shape[0]


def signal(x):
    return x.t()[None]


def write_the_tail(x):
    y = x.clone()
    y[-3:] = 7
    y[:5] += 1
    return y


def write_through_a_copy(x):
    y = x.clone().t()
    y.contiguous().add_(1)  # which writes to `y` itself, if that has one column
    return y


def ramp(x, mode="linear", **options):
    table = torch.arange(4.0).view(1, 1, 4)
    return F.interpolate(table, size=length(x), mode=mode, **options)


def grid(x):
    table = torch.arange(12.0).view(1, 1, 3, 4)
    size = (length(x), (length(x) + 1) // 2)
    return F.interpolate(table, size=size, mode="bilinear", align_corners=True).view(-1)


def pool_channels_last(x):
    images = x.view(1, -1, 2, 2).permute(0, 3, 1, 2)
    pooled = F.adaptive_max_pool2d(images, (3, 2)), F.adaptive_avg_pool2d(images, (2, 2))
    return torch.cat([each.permute(0, 2, 3, 1).view(-1) for each in pooled])


def pool_a_squeezed_batch(x):
    return F.adaptive_avg_pool1d((x[:, :, None] * x[:, 0]).squeeze(0), 3)


def transpose_after_a_squeeze(x):
    y = x[None] + 1
    squeezed = y.squeeze(0)
    y.transpose_(1, 2)
    return squeezed.reshape(-1)


# Every route keeps these right at every size from 1.
KINDS = {
    "tail": lambda x: x[-4:].mean(0),
    "short tail": lambda x: x[-2:] * 2,
    "head": lambda x: x[:16].cumsum(0),
    "middle": lambda x: x[3:-2] + 1,
    "strided slice": lambda x: x[2:11:3] + 1,
    "end of either sign": lambda x: x[: 6 - length(x)] + 1,
    "start of either sign": lambda x: x[-(length(x) % 3) :] + 1,
    "written slices": write_the_tail,
    "index of either sign": lambda x: x[length(x) // 2 - 1] + 1,
    "differences": lambda x: (x[1:] - x[:-1]).sum(0),
    "pad": lambda x: F.pad(x, (0, 0, 0, -length(x) % 8)).view(-1, 8, 4).mean(1),
    "pad or trim": lambda x: F.pad(x, (0, 0, 0, 9 - length(x)), value=2.0),
    "transposed copy": lambda x: x.t().contiguous().view(-1) + 1,
    "swapped sizes": lambda x: (x + 1).t().reshape(length(x), 4) * 2,
    "interpolation": lambda x: ramp(x, align_corners=False),
    "interpolation of the input": lambda x: F.interpolate(signal(x), 6, mode="linear"),
    "doubling": lambda x: F.interpolate(signal(x), scale_factor=2.0),
    "adaptive mean": lambda x: F.adaptive_avg_pool1d(signal(x), 3),
    "adaptive maximum": lambda x: F.adaptive_max_pool2d(signal(x), (2, 3)),
    "ceil_mode": lambda x: F.avg_pool2d(F.pad(x, (0, 0, 0, 1))[None], 2, ceil_mode=True),
    "unfold": lambda x: F.pad(x, (0, 0, 0, 2)).unfold(0, 3, 2).sum(2),
    "split": lambda x: x.split([length(x) // 2, length(x) - length(x) // 2])[1] + 1,
    "parts at indices": lambda x: torch.cat(x.tensor_split([2, 9])[::-1]),
    "diagonal": lambda x: x.diagonal(-2).sum() + x.diagonal() + x.trace(),
    "gate": lambda x: F.glu(torch.cat([x, x + 1]), 0),
    "narrow": lambda x: x.narrow(0, length(x) // 3, (length(x) + 1) // 2) + 1,
    "repeat": lambda x: x.repeat((length(x) + 7) // 8, 1),
    "roll": lambda x: x.roll(1, 0) + x.roll(-3, 0),
    "variance": lambda x: x.var(0).nan_to_num(-1, -1, -1),
    "min and max": lambda x: x * torch.sym_min(length(x), 5) + torch.sym_max(length(x) - 2, 0),
    "negative quotient": lambda x: x * ((length(x) - 9) // 4) + length(x) // 2 // -2,
    "negative remainder": lambda x: x * ((length(x) - 2) % 5) + length(x) % -3,
    "ceiling": lambda x: x[: -(-length(x) // 8)].flatten() + math.ceil((3 - length(x)) / 2),
    "triangle": lambda x: (x @ x.t()).tril().softmax(1),
}

# These rely on the layout of a tensor that a rewritten operator takes or gives.
LAYOUTS = {
    "pooled channels last": pool_channels_last,
    "transposed in place": transpose_after_a_squeeze,
}

# Once PyTorch has traced these again, it refuses some sizes.
HAZARDS = {
    "squeeze": lambda x: x.squeeze(0).sum(0),
    "aligned interpolation": lambda x: ramp(x, align_corners=True),
    "aligned grid": grid,
    "transform of a fixed length": lambda x: torch.fft.rfft(x, n=16, dim=0).abs(),
    "squeezed and reshaped": lambda x: x.squeeze().reshape(-1, 2) + 1,
    "uneven parts": lambda x: torch.cat(x.tensor_split(3)[::-1]),
    "long roll": lambda x: x.roll(3, 0),
    "write through a copy": write_through_a_copy,
    "broadcast at some sizes": lambda x: x[: length(x) % 2 * (length(x) - 1) + 1] + x,
    "circular pad": lambda x: F.pad(signal(x), (length(x) % 2, 1), mode="circular"),
    "cross on the first axis of 3": lambda x: torch.cross(x[:, :3], x[:, 1:]),
    "pool of a squeezed batch": pool_a_squeezed_batch,
    "diagonal or its matrix": lambda x: x.squeeze(0).diag(),
    "window past the end": lambda x: F.max_pool2d(x[None], 2, 2, 1, ceil_mode=True),
}
